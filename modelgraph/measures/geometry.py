"""Lengths, angles, areas and fits, for m shapes at once.

Numbers are (m,), points and vectors (m, d), and shapes (m, n, d) or a `Blend`. A set is shapes and indices.
What is undefined, such as the circle through points on a line, is NaN.
"""

from collections.abc import Sequence

import numpy as np

from modelgraph.arrays import Array
from modelgraph.kernels import geometry as kernels
from modelgraph.measures.blend import Blend
from modelgraph.shape.outlines import traced

FLAT = 1e-10  # a variance this much smaller than the set's whole is none
_VOTERS = 7  # points of an outline that say whether it lies inside another


def dot(u: Array, v: Array) -> Array:
    return np.einsum("...i,...i", u, v)


def norm(u: Array) -> Array:
    return np.sqrt(dot(u, u))


def perpendicular(u: Array) -> Array:
    """Turned anticlockwise on a screen, where y runs down."""
    return u[..., ::-1] * [1, -1]


def _unit(u: Array) -> Array:
    return u / norm(u)[..., None]


def angle(*given: Array) -> Array:
    """Between two vectors, or at the second of three points. This form is exact near 0° and 180°."""
    u, v = map(_unit, given if len(given) == 2 else (given[0] - given[1], given[2] - given[1]))
    return np.degrees(2 * np.arctan2(norm(u - v), norm(u + v)))


def signed_angle(u: Array, v: Array) -> Array:
    u, v = _unit(u), _unit(v)
    return np.degrees(np.arctan2(dot(perpendicular(u), v) + 0.0, dot(u, v)))  # −0 would make 180° negative


def project(p: Array, a: Array, b: Array) -> Array:
    along = _unit(b - a)
    return a + dot(p - a, along)[..., None] * along


def distance_to_line(p: Array, a: Array, b: Array) -> Array:
    return norm(p - project(p, a, b))


def signed_distance_to_line(p: Array, a: Array, b: Array) -> Array:
    return dot(p - a, perpendicular(_unit(b - a)))


def intersection(a: Array, b: Array, c: Array, d: Array) -> Array:
    """Of the lines ab and cd. Where they pass each other in 3D, midway between their nearest points."""
    u, v = _unit(b - a), _unit(d - c)
    across = u - dot(u, v)[..., None] * v
    sine_squared = np.where(dot(across, across) > FLAT, dot(across, across), np.nan)
    on_first = a + (dot(c - a, across) / sine_squared)[..., None] * u
    return (on_first + project(on_first, c, d)) / 2


def _moments(shapes: Array, indices: Array, higher: bool = True) -> tuple[Array, ...]:
    if isinstance(shapes, Blend) and (not higher or shapes.saves_on(indices)):
        return shapes.moments(indices, higher)
    count, d = len(shapes) * higher, shapes.shape[2]
    centroids, second, third = np.empty((len(shapes), 3)), np.empty((count, 3, 3)), np.empty((count, 3))
    kernels.moments(np.asarray(shapes), indices.view(np.uint64), centroids, second, third)
    return centroids[:, :d], second[:, :d, :d], third[:, :d]


def mean(shapes: Array, indices: Array) -> Array:
    return _moments(shapes, indices, False)[0]


def extent(axis: int, shapes: Array, indices: Array) -> Array:
    return np.ptp(shapes.coordinates(indices, axis) if isinstance(shapes, Blend) else shapes[:, indices, axis], axis=1)


def _principal(second: Array) -> tuple[Array, Array]:
    """Variances and directions (columns), largest last."""
    variances, directions = np.linalg.eigh(np.nan_to_num(second, posinf=0, neginf=0))
    return np.where(variances > FLAT * variances[:, -1:], variances, np.nan), directions


def axis(shapes: Array, indices: Array) -> Array:
    variances, directions = _principal(_moments(shapes, indices)[1])
    backwards = dot(directions[..., -1], shapes[:, indices[-1]] - shapes[:, indices[0]]) < 0
    return directions[..., -1] * (np.where(backwards, -1, 1) + 0 * variances[:, -1])[:, None]


def _round_fit(shapes: Array, indices: Array, in_plane: bool) -> tuple[Array, Array]:
    """The centre c and radius r that minimise Σ(|p − c|² − r²)², in the points' best plane if asked."""
    centroids, second, third = _moments(shapes, indices)
    total = np.trace(second, axis1=1, axis2=2)
    if in_plane and shapes.shape[2] == 3:
        plane = _principal(second)[1][..., 1:]
        centres, radii = _round_fit((shapes[:, indices] - centroids[:, None]) @ plane, np.arange(len(indices)), False)
        return centroids + (plane @ centres[..., None])[..., 0], radii
    # By Cramer's rule, which is quicker than LAPACK on matrices this small, and lets a singular one through.
    rows = list(second.transpose(1, 0, 2))
    if len(rows) == 2:
        cofactors = [perpendicular(rows[1]), -perpendicular(rows[0])]
    else:
        cofactors = [np.cross(rows[i - 2], rows[i - 1]) for i in range(3)]
    determinant = dot(rows[0], cofactors[0])
    determinant[determinant <= FLAT * total ** len(rows)] = np.nan
    offsets = np.stack([dot(row, third) / (2 * determinant) for row in cofactors], -1)
    return centroids + offsets, np.sqrt(total + dot(offsets, offsets))


def circle_center(shapes: Array, indices: Array) -> Array:
    return _round_fit(shapes, indices, True)[0]


def sphere_center(shapes: Array, indices: Array) -> Array:
    return _round_fit(shapes, indices, False)[0]


def radius(shapes: Array, indices: Array) -> Array:
    """Of the sphere in 3D, or of the circle where the points lie in a plane."""
    radii = _round_fit(shapes, indices, False)[1]
    if shapes.shape[2] == 3 and (flat := np.isnan(radii)).any():
        radii[flat] = _round_fit(shapes[flat], indices, True)[1]
    return radii


def length(shapes: Array, outlines: Sequence[Array], closed: bool) -> Array:
    return np.sum([norm(np.diff(shapes[:, run], axis=1)).sum(1) for run in traced(outlines, closed)], 0)


def enclosed_area(shapes: Array, outlines: Sequence[Array]) -> Array:
    """An outline inside another is a hole, whichever way it runs. In 3D an outline is seen square on."""
    rings, total = [shapes[:, run] for run in outlines], np.zeros(len(shapes))
    for ring in rings:
        a = ring - ring[:, :1]
        if shapes.shape[2] == 3:
            total += norm(np.cross(a[:, :-1], a[:, 1:]).sum(1)) / 2
            continue
        voters = ring[:, np.linspace(0, ring.shape[1], _VOTERS, endpoint=False).astype(int)]
        depth = sum(_within(voters, other).mean(1) > 0.5 for other in rings if other is not ring)
        total += (-1) ** depth * np.abs(dot(perpendicular(a[:, :-1]), a[:, 1:]).sum(1)) / 2
    return total


def _within(points: Array, ring: Array) -> Array:
    a = ring[:, None] - points[:, :, None]
    b = np.roll(a, 1, axis=2)
    crosses = ((a[..., 1] > 0) != (b[..., 1] > 0)) & ((dot(perpendicular(a), b) > 0) == (a[..., 1] > 0))
    return crosses.sum(2) % 2


def over_faces(shapes: Array, faces: Array, enclosed: bool) -> Array:
    """A surface's area, or the volume that it encloses."""
    if isinstance(shapes, Blend) and enclosed and shapes.saves_on(faces):
        return shapes.volume(faces)
    kernels.over_faces(np.asarray(shapes), faces.view(np.uint64), enclosed, out := np.empty(len(shapes)))
    return out


def has_volume(faces: Array) -> bool:
    """Whether every edge is run as often one way as the other, so that the faces enclose a volume."""
    starts, ends = faces.astype(np.int64).ravel(), np.roll(faces, 1, axis=1).astype(np.int64).ravel()
    return np.array_equal(np.sort(starts << 32 | ends), np.sort(ends << 32 | starts))
