"""Boundaries of regions, and boundaries with a chosen number of evenly spread points."""

import heapq
import math

import numpy as np
from scipy import sparse
from scipy.ndimage import gaussian_filter
from scipy.sparse.csgraph import connected_components

from modelgraph.arrays import Array
from modelgraph.io.image import transformed
from modelgraph.shape.outlines import links, traced
from modelgraph.shape.rasterising import Region
from modelgraph.shape.surfaces import Surface

SMALLEST_PIECE = 0.03  # of the largest piece's length or area: smaller islands and holes are noise
STRAY_DISTANCE = 0.3  # radii from the rest, beyond which an extra piece is not part of a structure
SMOOTHING_SLACK = 0.25  # the most that smoothing changes a voxel's value, so that thin parts stay
MOST_MARCHING_STEPS = 160  # steps of marching cubes along a region's longest side
STEPS_ACROSS = 7  # of a coarse boundary, across the region's mean thickness


def boundary(region: Region, affine: Array, coarse: bool = False) -> Surface:
    """In the world, facing outward. The region must not be empty. If `coarse`, a thick solid gets fewer triangles."""
    from skimage import measure

    sizes, step = np.linalg.norm(affine[:-1, :-1], axis=0)[::-1], 1
    if region.inside.ndim == 3:
        step = math.ceil(max(region.inside.shape) / MOST_MARCHING_STEPS)
        step = max(step, round(_thickness(region, sizes) / STEPS_ACROSS / sizes.min())) if coarse else step
    steps = np.maximum(np.round(step * sizes.min() / sizes), 1).astype(int)
    if (shares := _block_means(region.inside, steps)).max() < 0.75:  # too thin for such steps
        steps, shares = np.ones_like(steps), region.inside.astype(np.float32)
    shares, slack = np.pad(shares, 2), SMOOTHING_SLACK / steps.max()
    field = np.clip(gaussian_filter(shares, 0.7), shares - slack, shares + slack)
    if field.ndim == 2:
        loops = [loop[:-1] for loop in measure.find_contours(field, 0.5, "high")]
        points, cells = np.vstack(loops), _loop_cells([len(loop) for loop in loops])
    else:
        points, cells = measure.marching_cubes(field, 0.5 + 1e-4)[:2]  # a level that no voxel has leaves no pinches
    indices = (points - 2) * steps + (steps - 1) / 2 + region.corner
    whole = Surface(transformed(affine, indices[:, ::-1]), cells.astype(int))
    return without_specks(whole).outward()


def _block_means(inside: Array, steps: Array) -> Array:
    padded = np.pad(inside, [(0, -side % step) for side, step in zip(inside.shape, steps, strict=True)])
    blocks = (padded[tuple(map(slice, first, padded.shape, steps))] for first in np.ndindex(*steps))
    return np.divide(sum(blocks, np.float32(0)), steps.prod(), dtype=np.float32)


def _thickness(region: Region, sizes: Array) -> float:
    """Twice the volume over the area, as for a plate. On average, voxels' faces overstate an area by half."""
    padded = np.pad(region.inside, 1)
    return 3 * region.size / sum(np.count_nonzero(np.diff(padded, axis=axis)) / size for axis, size in enumerate(sizes))


def without_specks(surface: Surface) -> Surface:
    piece = pieces(surface)[surface.cells[:, 0]]
    sizes = np.bincount(piece, surface.sizes)
    return _used(surface.points, surface.cells[sizes[piece] >= SMALLEST_PIECE * sizes.max()])


def without_strays(surface: Surface, template: Surface) -> Surface:
    """Without pieces that the template has no like of, unless they lie beside the rest, as a broken part does."""
    piece = pieces(surface)
    ranked, count = np.argsort(-np.bincount(piece[surface.cells[:, 0]], surface.sizes)), pieces(template).max() + 1
    if len(ranked) <= count:
        return surface
    main = _used(surface.points, surface.cells[np.isin(piece[surface.cells[:, 0]], ranked[:count])])
    near = piece[main.nearest(surface.points, 1).distances < STRAY_DISTANCE * main.moments[1]]
    return _used(surface.points, surface.cells[np.isin(piece[surface.cells[:, 0]], near)])


def _used(points: Array, cells: Array) -> Surface:
    used, renumbered = np.unique(cells, return_inverse=True)
    return Surface(points[used], renumbered.reshape(cells.shape))


def _loop_cells(counts: list[int]) -> Array:
    return links(np.split(np.arange(sum(counts)), np.cumsum(counts)[:-1]), True)


def neighbours(surface: Surface) -> sparse.csr_array:
    """1 where two points share a cell."""
    ends, count = (surface.cells.ravel(), np.roll(surface.cells, 1, 1).ravel()), len(surface.points)
    joined = sparse.csr_array((np.ones(surface.cells.size), ends), (count, count))
    return (joined + joined.T > 0).astype(float)


def pieces(surface: Surface) -> Array:
    """Each point's connected piece."""
    return connected_components(neighbours(surface), directed=False)[1]


def loops(surface: Surface) -> list[Array]:
    """The points of each closed outline, which are stored in order."""
    piece = pieces(surface)
    return [np.flatnonzero(piece == number) for number in range(piece.max() + 1)]


def topology(surface: Surface) -> tuple[int, int]:
    """How many pieces, and for triangles the Euler characteristic."""
    euler = len(surface.points) - neighbours(surface).nnz // 2 + len(surface.cells) * (surface.cells.shape[1] == 3)
    return int(pieces(surface).max()) + 1, euler


def remeshed(surface: Surface, count: int) -> Surface:
    """With `count` points, or the fewest above that which keep its pieces and holes."""
    if surface.points.shape[1] == 2:
        return _resampled(surface, count)
    fine = surface
    while len(fine.points) < 2 * count and len(surface.points) != count:
        fine = _subdivided(fine)
    coarse = _collapsed(fine, count)
    around = neighbours(coarse)
    # A point on a rim has more neighbours than triangles, and stays.
    inner = (np.bincount(coarse.cells.ravel()) == around.sum(1))[:, None]
    for _ in range(5):
        pull = around @ coarse.points / around.sum(1)[:, None] - coarse.points
        slide = pull - coarse.normals * (pull * coarse.normals).sum(1, keepdims=True)
        coarse = Surface(surface.nearest(coarse.points + 0.5 * inner * slide).points, coarse.cells)
    return coarse


def _resampled(surface: Surface, count: int) -> Surface:
    rings = [surface.points[loop] for loop in traced(loops(surface), True)]
    lengths = [np.append(0, np.linalg.norm(np.diff(ring, axis=0), axis=1).cumsum()) for ring in rings]
    shares = np.cumsum([0, *(length[-1] for length in lengths)])
    counts = 3 + np.diff(np.round(shares / shares[-1] * max(count - 3 * len(rings), 0))).astype(int)
    points = [
        np.stack([np.interp(np.arange(n) / n * length[-1], length, axis) for axis in ring.T], 1)
        for ring, length, n in zip(rings, lengths, counts, strict=True)
    ]
    forward = surface.cells[0, 1] == surface.cells[0, 0] + 1
    return Surface(np.vstack(points), _loop_cells(list(counts))[:, :: 1 if forward else -1])


def _subdivided(surface: Surface) -> Surface:
    sides = np.sort(np.stack([surface.cells, np.roll(surface.cells, -1, 1)], -1).reshape(-1, 2), 1)
    edges, middles = np.unique(sides, axis=0, return_inverse=True)
    six = np.hstack([surface.cells, len(surface.points) + middles.reshape(-1, 3)])
    cells = six[:, [0, 3, 5, 1, 4, 3, 2, 5, 4, 3, 4, 5]].reshape(-1, 3)
    return Surface(np.vstack([surface.points, surface.points[edges].mean(1)]), cells)


def _collapsed(surface: Surface, count: int) -> Surface:
    """Merge the ends of the shortest edge, again and again, where that leaves the topology as it is."""
    points, cells = surface.points.tolist(), dict(enumerate(surface.cells.tolist()))
    touching: list[set[int]] = [set() for _ in points]
    for number, cell in cells.items():
        for point in cell:
            touching[point].add(number)

    def around(point: int) -> set[int]:
        return {other for number in touching[point] for other in cells[number]} - {point}

    def edge(a: int, b: int) -> tuple[float, int, int]:
        return math.dist(points[a], points[b]), a, b

    queue = sorted(edge(a, b) for a in range(len(points)) for b in around(a) if a < b)
    left = len(points)
    while left > count and queue:
        _, a, b = entry = heapq.heappop(queue)
        if not (shared := touching[a] & touching[b]) or entry != edge(a, b):
            continue
        near_a, near_b = around(a), around(b)
        on_rim = len(near_a) > len(touching[a]), len(near_b) > len(touching[b])
        if len(near_a & near_b) != len(shared) or len(near_a | near_b) <= 4 or (all(on_rim) and len(shared) > 1):
            continue
        for number in shared:
            for point in cells.pop(number):
                touching[point].remove(number)
        for number in touching[b]:
            cells[number][cells[number].index(b)] = a
        touching[a], touching[b] = touching[a] | touching[b], set()
        share = 0.5 + 0.5 * (on_rim[1] - on_rim[0])
        points[a] = [p + share * (q - p) for p, q in zip(points[a], points[b], strict=True)]
        left -= 1
        for other in around(a):
            heapq.heappush(queue, edge(a, other))
    return _used(np.array(points), np.array(list(cells.values())))
