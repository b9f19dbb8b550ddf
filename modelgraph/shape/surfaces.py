"""Boundaries as points and cells: segments in 2D, triangles in 3D."""

from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from modelgraph.arrays import Array


def cell_normals(points: Array, cells: Array) -> Array:
    """As long as each cell is large, and outward if the cells run anticlockwise."""
    first, *others = points.take(cells.T, 0)
    return (others[0] - first)[:, ::-1] * [1, -1] if len(others) == 1 else np.cross(*(others - first)) / 2


def unit(vectors: Array) -> Array:
    return vectors / (np.linalg.norm(vectors, axis=-1, keepdims=True) + 1e-30)


def summed_at_points(values: Array, cells: Array, count: int) -> Array:
    """For each point, the sum of its cells' rows of `values`."""
    return np.stack([np.bincount(cells.ravel(), np.repeat(v, cells.shape[1]), count) for v in values.T], 1)


class Nearest(NamedTuple):
    points: Array
    cells: Array
    distances: Array


class Surface:
    def __init__(self, points: Array, cells: Array) -> None:
        self.points, self.cells = points, cells

    @cached_property
    def facing(self) -> Array:
        return cell_normals(self.points, self.cells)

    @cached_property
    def normals(self) -> Array:
        """At the points."""
        return unit(summed_at_points(self.facing, self.cells, len(self.points)))

    @cached_property
    def sizes(self) -> Array:
        """Each cell's length or area."""
        return np.linalg.norm(self.facing, axis=1)

    @cached_property
    def centres(self) -> Array:
        return self.points.take(self.cells.T, 0).mean(0)

    @cached_property
    def moments(self) -> tuple[Array, float]:
        """Its centroid, and its root mean square distance from there."""
        centre = np.average(self.centres, 0, self.sizes)
        return centre, float(np.sqrt(np.average(((self.centres - centre) ** 2).sum(1), 0, self.sizes)))

    def samples(self, count: int) -> tuple[Array, Array]:
        """Points spread evenly by length or area, and the normals there."""
        totals, random = self.sizes.cumsum(), np.random.default_rng(0)
        cells = self.cells[np.searchsorted(totals, (np.arange(count) + 0.5) / count * totals[-1])]
        shares = random.dirichlet(np.ones(cells.shape[1]), count)[..., None]
        return (shares * self.points[cells]).sum(1), unit((shares * self.normals[cells]).sum(1))

    @cached_property
    def _tree(self) -> Any:
        from scipy.spatial import KDTree  # slow to import, and a fit needs none

        return KDTree(self.centres, balanced_tree=False)

    @property
    def volume(self) -> float:
        """Or area, of a closed one. It is negative if the cells face inward."""
        return float(((self.centres - self.centres.mean(0)) * self.facing).sum() / self.points.shape[1])

    @property
    def thickness(self) -> float:
        """Its mean, as that of a plate with this volume and area."""
        return 2 * self.volume / float(self.sizes.sum())

    def outward(self) -> "Surface":
        """With all its cells turned over if they enclose a negative volume."""
        return self if self.volume >= 0 else Surface(self.points, self.cells[:, ::-1])

    def nearest(self, points: Array, candidates: int = 8) -> Nearest:
        """The nearest place on the `candidates` cells whose centres are nearest."""
        tried = self._tree.query(points, min(candidates, len(self.cells)))[1].reshape(len(points), -1)
        places = _nearest_on_cells(points[:, None], self.points[self.cells[tried]])
        distances = np.linalg.norm(places - points[:, None], axis=-1)
        best = np.arange(len(points)), distances.argmin(1)
        return Nearest(places[best], tried[best], distances[best])


def _nearest_on_cells(points: Array, corners: Array) -> Array:
    starts = corners if corners.shape[-2] == 3 else corners[..., :1, :]
    edges, offsets = np.roll(corners, -1, -2)[..., : starts.shape[-2], :] - starts, points[..., None, :] - starts
    shares = ((offsets * edges).sum(-1) / ((edges**2).sum(-1) + 1e-30)).clip(0, 1)
    misses = offsets - shares[..., None] * edges
    miss = np.take_along_axis(misses, (misses**2).sum(-1).argmin(-1)[..., None, None], -2)[..., 0, :]
    if corners.shape[-2] == 3:
        normal = unit(np.cross(edges[..., 0, :], edges[..., 1, :]))
        above = ((np.cross(edges, offsets) * normal[..., None, :]).sum(-1) > 0).all(-1)
        miss = np.where(above[..., None], normal * (offsets[..., 0, :] * normal).sum(-1, keepdims=True), miss)
    return points - miss
