"""Where a 3D shape lies, given points on it or planes that touch it.

Iterative closest points (Chen and Medioni, 1992) runs from many poses at once, with the few main modes free.
"""

from collections.abc import Callable, Iterator
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.ndimage import distance_transform_edt
from scipy.spatial import KDTree
from scipy.spatial.transform import Rotation

from modelgraph.arrays import Array, spaced_indices
from modelgraph.shape.pose import radius
from modelgraph.shape.statistics import farthest_points
from modelgraph.shape.surfaces import Surface

MODES = 10
GRID_CELLS = 300_000  # in the table of nearest vertices
PATCHES = 10  # of the surface, that a fragment may be
TWISTS = np.radians([0, 30, 60])  # about the longest axis, of each way in which principal axes may match
MOST_STRETCH = 2.2  # between the extents along two axes that are matched
ANY_ROTATIONS = 240  # starts for planes, which have no principal axes
SUPPORT_VERTICES = 400
STRAY_GAP = 2.5  # times the median gap to a point's neighbours
ROUNDS = ((None, 32, 2, 4), (32, 64, MODES, 5), (8, 200, MODES, 5))  # starts kept, points, modes, iterations
EVIDENCE = 40  # how many independent points the data are worth, at most, against the modes' prior


class Hypothesis(NamedTuple):
    cost: float
    """Its negative log probability, up to a constant."""
    pose: Array
    """Rigid, from the shape's space to the data's."""
    coefficients: Array
    """Of the modes."""
    mirrored: bool
    """Whether the pose is in the data's mirror image."""


class _Starts(NamedTuple):
    """A row each. A point p of the data lies at turn @ p + shift in the shape's space, and a turn may reflect."""

    turns: Array
    shifts: Array
    coefficients: Array


Match = Callable[[_Starts, int, Array], tuple[Array, Array, Array, Array]]
"""From the starts, a count of data and the modes, to each datum's vertex, normal, signed and whole distance."""


class PoseSearch:
    def __init__(self, surface: Surface, modes: Array, error: float) -> None:
        """`modes` (k, n, 3) are one standard deviation each, the greatest first. `error` is the mean shape's."""
        self.surface, self.modes, self.error = surface, modes, error
        self.vertices = np.unique(surface.cells)

    @cached_property
    def _grid(self) -> tuple[Array, float, Array]:
        """A corner, a cell's size, and the vertex nearest to each cell."""
        points = self.surface.points[self.vertices]
        corner, sides = points.min(0) - 4 * self.error, np.ptp(points, axis=0) + 8 * self.error
        cell = float(sides.prod() / GRID_CELLS) ** (1 / 3)
        owners = np.full((sides // cell).astype(int) + 1, -1)
        owners[tuple(((points - corner) // cell).astype(int).T)] = self.vertices
        return corner, cell, owners[tuple(distance_transform_edt(owners < 0, None, False, True))]

    @cached_property
    def _samples(self) -> Array:
        return self.surface.samples(600)[0]

    def on_points(self, cloud: Array) -> list[Hypothesis]:
        """The best first. The cloud is in random order, and may be of a part."""
        gaps = KDTree(cloud := cloud[:1000]).query(cloud, 4)[0][:, -1]
        cloud = cloud[gaps <= STRAY_GAP * np.median(gaps)]
        (corner, cell, owners), reach = self._grid, self.surface.sizes.mean() * 2 + self._grid[1] ** 2

        def match(starts: _Starts, count: int, modes: Array) -> tuple[Array, Array, Array, Array]:
            placed = moved = cloud[:count] @ starts.turns.swapaxes(1, 2) + starts.shifts[:, None]
            for _ in range(1 + starts.coefficients.any()):  # the table is of the mean, so the modes are undone
                cells = np.clip(((moved - corner) / cell).astype(int), 0, np.array(owners.shape) - 1)
                vertices = owners[cells[..., 0], cells[..., 1], cells[..., 2]]
                moved = placed - _displacements(starts, modes, vertices)
            normals, gaps = self.surface.normals[vertices], moved - self.surface.points[vertices]
            along = np.einsum("smd,smd->sm", gaps, normals)
            return vertices, normals, along, np.maximum(along**2, np.einsum("smd,smd->sm", gaps, gaps) - reach) ** 0.5

        turns, shifts = map(np.concatenate, zip(*self._by_principal_axes(cloud), strict=True))
        return self._ranked(turns, shifts, match, len(cloud))

    def _by_principal_axes(self, cloud: Array) -> Iterator[tuple[Array, Array]]:
        """Turns and shifts that lay the cloud on the whole surface, and on each patch that is as large as itself."""
        patches, size = [self._samples], radius(cloud)
        for anchor in self._samples[farthest_points(self._samples, 0, PATCHES, PATCHES)]:
            near = self._samples[np.argsort(np.linalg.norm(self._samples - anchor, axis=1))]
            counts = np.arange(1, len(near) + 1)
            radii = np.sqrt(np.abs((near**2).sum(1).cumsum() / counts - ((near.cumsum(0).T / counts) ** 2).sum(0)))
            patch = near[: max(np.searchsorted(np.maximum.accumulate(radii), size), 10)]
            if min(np.linalg.norm(patch.mean(0) - other.mean(0)) for other in patches) > 0.15 * size:
                patches.append(patch)
        ways = Rotation.from_euler("z", TWISTS[:, None]).as_matrix()[:, None] @ Rotation.create_group("O").as_matrix()
        ways = np.vstack([*ways, *-ways])
        ours, our_axes = np.linalg.eigh(np.cov(cloud.T))
        for patch in patches:
            theirs, their_axes = np.linalg.eigh(np.cov(patch.T))
            stretch = np.abs(np.log(ways**2 @ ours / theirs.clip(1e-3 * theirs[-1]))).max(1) / 2
            turns = their_axes @ ways[stretch <= stretch.min() + np.log(MOST_STRETCH)] @ our_axes.T
            yield turns, patch.mean(0) - turns @ cloud.mean(0)

    def within_planes(self, normals: Array, offsets: Array) -> list[Hypothesis]:
        """The best first. The planes normal·x = offset face outward, and each touches the shape's convex hull."""
        tried = self.vertices[farthest_points(self.surface.points[self.vertices], 0, 1, SUPPORT_VERTICES)]

        def match(starts: _Starts, count: int, modes: Array) -> tuple[Array, Array, Array, Array]:
            turned = normals @ starts.turns.swapaxes(1, 2)
            shapes = self.surface.points[tried] + np.tensordot(starts.coefficients[:, : len(modes)], modes[:, tried], 1)
            heights = turned @ (shapes - starts.shifts[:, None]).swapaxes(1, 2)
            return tried[heights.argmax(2)], turned, (along := offsets - heights.max(2)), np.abs(along)

        turns = Rotation.random(ANY_ROTATIONS, np.random.default_rng(0)).as_matrix()
        turns = np.vstack([turns, -turns])
        centred = _Starts(turns, np.zeros((len(turns), 3)), np.zeros((len(turns), 0)))
        centres = match(centred, len(normals), self.modes[:0])[2] @ np.linalg.pinv(normals, 1e-6).T
        return self._ranked(turns, -np.einsum("sij,sj->si", turns, centres), match, len(normals))

    def _ranked(self, turns: Array, shifts: Array, match: Match, data: int) -> list[Hypothesis]:
        starts, costs = _Starts(turns, shifts, np.zeros((len(turns), len(self.modes)))), np.zeros(len(turns))
        for kept, count, modes, iterations in ROUNDS:
            starts = _Starts(*(own[self._distinct(starts, costs, kept)] for own in starts)) if kept else starts
            for _ in range(iterations):
                starts = self._improved(starts, self.modes[:modes], *match(starts, count, self.modes[:modes]))
            distances = match(starts, count, self.modes[:modes])[3]
            costs = min(data, EVIDENCE) * np.log1p((3 * distances / self.error) ** 2).mean(1)
            costs += (starts.coefficients**2).sum(1) / 2
        found = []
        for index in self._distinct(starts, costs, len(costs)):
            turn, shift, coefficients = (own[index] for own in starts)
            back = np.diag([np.sign(np.linalg.det(turn)), 1, 1]) @ turn.T
            pose = np.r_[-back @ shift, Rotation.from_matrix(back).as_rotvec(), 0]
            found.append(Hypothesis(float(costs[index]), pose, coefficients, bool(np.linalg.det(turn) < 0)))
        return found

    def _distinct(self, starts: _Starts, costs: Array, most: int) -> list[int]:
        """The cheapest, by non-maximum suppression."""
        marks = (self._samples[spaced_indices(len(self._samples), 12)] - starts.shifts[:, None]) @ starts.turns
        order, kept = np.argsort(costs), list[int]()
        while len(order) and len(kept) < most:
            kept.append(order[0])
            order = order[np.linalg.norm(marks[order] - marks[order[0]], axis=2).mean(1) > 2 * self.error]
        return kept

    def _improved(
        self, starts: _Starts, modes: Array, vertices: Array, normals: Array, along: Array, distances: Array
    ) -> _Starts:
        """One Gauss-Newton step on the point-to-plane distances, with Cauchy's weights."""
        count, scales = len(modes), np.maximum(1.5 * np.median(distances, 1, keepdims=True), self.error / 3)
        weights = min(EVIDENCE / along.shape[1], 1) / (scales**2 + distances**2 / 4)
        by_mode = np.einsum("ksmd,smd->smk", modes[:, vertices], normals)
        jacobian = np.concatenate([-normals, np.cross(normals, self.surface.points[vertices]), by_mode], 2)
        weighted = (jacobian * weights[..., None]).swapaxes(1, 2)
        damping = np.repeat([radius(self._samples) ** -2, 1, 1], [3, 3, count])
        gradient = weighted @ along[..., None]
        gradient[:, 6:, 0] -= starts.coefficients[:, :count]
        step = np.linalg.solve(weighted @ jacobian + np.diag(damping), gradient)[..., 0]
        turn, coefficients = Rotation.from_rotvec(step[:, 3:6]).as_matrix(), starts.coefficients.copy()
        coefficients[:, :count] += step[:, 6:]
        return _Starts(turn @ starts.turns, np.einsum("sij,sj->si", turn, starts.shifts) + step[:, :3], coefficients)


def _displacements(starts: _Starts, modes: Array, vertices: Array) -> Array:
    return np.einsum("sk,ksmd->smd", starts.coefficients[:, : len(modes)], modes[:, vertices])
