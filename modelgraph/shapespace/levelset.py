"""Every node of a grid where a field is positive, found by a narrow-band level set.

    ∂φ/∂t = δ_ε(φ)·(μ + b·div(∇φ/|∇φ|))

μ is the field, and φ is positive inside. With b = 0 each node of the band has an equation of its own, which ends
at the sign of μ, so the front takes that step at once. Curvature then works on the front so found, and so cannot
erase a seed before it has grown.
"""

from collections.abc import Callable, Iterator
from typing import Literal

import numpy as np

from modelgraph.arrays import Array
from modelgraph.kernels import front as kernels
from modelgraph.kernels.front import BAND, PAGE
from modelgraph.progress import track
from modelgraph.shapespace.grid import CHUNK, Grid, NodeSet

LATTICE_STEP = 4  # nodes, on a grid that is fine enough
FEW = 1000  # nodes of a grid that is its own lattice
SEED_RADIUS = 4  # nodes
STEPS = 10  # between rebuildings of the band
ROUNDS, QUIET = 200, 3  # of smoothing: the most, and how many with no change end it
STALE = 0.2  # the share of the front's nodes that change sides before φ is re-initialised
_LARGEST = 1e6  # margin

Field = Callable[[Array], Array]
"""From (m, modes) coefficients to margins, which are above 0 inside. NaN is outside."""


def by_grid(grid: Grid, field: Field) -> tuple[NodeSet, int]:
    """The exhaustive check: the nodes inside, and how many were evaluated."""
    inside = grid.bits()
    for nodes in track(grid.chunks(), "Evaluating the grid", None):
        kernels.set_bits(inside, nodes, field(grid.coefficients(nodes)) > 0)
    return NodeSet.from_bits(grid, inside), grid.count


def by_level_set(
    grid: Grid, field: Field, seeds: int | Literal["auto"] = "auto", smoothing: float = 0.0
) -> tuple[NodeSet, int]:
    """The nodes inside, and how many were evaluated. None is evaluated twice."""
    front = _Front(grid, field)
    if seeds == "auto":
        front.start_from_lattice()
    else:
        front.start_from_spheres(seeds)
    if smoothing:
        front.smooth(float(smoothing))
    return NodeSet.from_bits(grid, front.inside), front.evaluations


def lattice_places(grid: Grid) -> Array:
    """The places along an axis that the coarse lattice has, both ends among them."""
    step = min(max((grid.resolution - 1) // 6, 2), LATTICE_STEP) if grid.count > FEW else 1
    return np.linspace(0, grid.resolution - 1, -(-(grid.resolution - 1) // step) + 1).round().astype(np.int64)


def lattice_nodes(grid: Grid) -> Array:
    return np.sum(np.meshgrid(*(lattice_places(grid) * s for s in grid.strides), indexing="ij", copy=False), 0)


class _Front:
    """Keeps a bit for each node, and numbers only for the pages that the band has touched."""

    def __init__(self, grid: Grid, field: Field) -> None:
        self.grid, self.field, self.evaluations = grid, field, 0
        self.axes = grid.strides, grid.resolution
        self.inside, self.queued = grid.bits(), grid.bits()
        self.queue = np.empty(grid.count, np.int32)  # takes memory only as far as it is filled
        self.pages, self.used = np.zeros(-(-grid.count // PAGE), np.int32), 1
        self.margins = np.full(PAGE, np.nan, np.float32)

    def slots(self, nodes: Array) -> Array:
        return self.pages[nodes // PAGE] * PAGE + nodes % PAGE

    def evaluate(self, nodes: Array) -> Array:
        """The margins at these nodes, from the field for those that are new."""
        for chunk in _chunks(nodes):
            if not len(new := _distinct(chunk[np.isnan(self.margins[self.slots(chunk)])])):
                continue
            fresh = _distinct(new[self.pages[new // PAGE] == 0] // PAGE)
            self.pages[fresh] = self.used + np.arange(len(fresh))
            self.used += len(fresh)
            if self.used * PAGE > len(self.margins):
                self.margins = _grown(self.margins, self.used * PAGE * 3 // 2)
            values = self.field(self.grid.coefficients(new))
            self.margins[self.slots(new)] = np.where(np.isnan(values), -1, values.clip(-_LARGEST, _LARGEST))
            self.evaluations += len(new)
        return self.margins[self.slots(nodes)]

    def start_from_lattice(self) -> None:
        """φ starts as the lattice's margins, interpolated, which is seldom a node away from the truth."""
        places, nodes = lattice_places(self.grid), lattice_nodes(self.grid)
        margins = self.evaluate(nodes.ravel()).reshape(nodes.shape)
        everywhere = np.arange(self.grid.resolution)
        weights = np.array([np.interp(everywhere, places, one) for one in np.eye(len(places))], np.float32).T
        start = 0
        for levels in _interpolated(margins, weights):
            kernels.set_bits(self.inside, start + np.arange(levels.size), levels.ravel() > 0)
            start += levels.size
        slopes, doubtful = _survey(margins, places)
        nearest = np.abs(everywhere[:, None] - places).argmin(1)
        middle = [self.grid.strides.sum() * (self.grid.resolution // 2)]
        known = np.concatenate([nodes.ravel(), middle, *map(self._descend, _chunks(nodes[doubtful]))])
        self._advance(known, 1, lambda chunk: slopes[tuple(nearest[self.grid.places(chunk).T])])

    def _descend(self, nodes: Array) -> Array:
        """Walk each node downhill in |μ|, to find what the lattice stepped over. Gives where the walks end."""
        ends, strides = [], self.grid.strides
        while len(nodes):
            places, here = self.grid.places(nodes), self.evaluate(nodes)
            steps = np.hstack([-strides * (places > 0), strides * (places < self.grid.resolution - 1)])
            around = nodes[:, None] + steps
            heights = self.evaluate(around.ravel()).reshape(around.shape) * np.where(here > 0, 1, -1)[:, None]
            best, lowest = around[np.arange(len(nodes)), heights.argmin(1)], heights.min(1)
            going = (lowest > 0) & (lowest < np.abs(here))
            ends.append(best[~going])
            nodes = _distinct(best[going])
        return _distinct(np.concatenate(ends))

    def start_from_spheres(self, count: int) -> None:
        """The paper's start: evenly spread spheres, and a band of four nodes."""
        grid, side = self.grid, round(count ** (1 / self.grid.modes))
        count = min(count, grid.count)
        if side**grid.modes == count:
            shares = (np.indices((side,) * grid.modes).reshape(grid.modes, -1).T + 0.5) / side
        else:
            from scipy.stats.qmc import Halton

            shares = Halton(grid.modes, scramble=False).fast_forward(1).random(count)
        from scipy.spatial import KDTree

        centres = KDTree(shares * (grid.resolution - 1))
        for nodes in grid.chunks():
            gaps = centres.query(grid.places(nodes), distance_upper_bound=SEED_RADIUS + 1e-9)[0]
            kernels.set_bits(self.inside, nodes, np.isfinite(gaps))
        # On a small grid the spheres may leave no front, so their centres are evaluated too.
        self._advance(centres.data.round().astype(np.int64) @ grid.strides, BAND, lambda chunk: np.zeros(len(chunk)))

    def _advance(self, extra: Array, width: int, slopes: Callable[[Array], Array]) -> None:
        """Move the front until the field agrees with it on both sides. `queued` keeps what the band has had."""
        extra = _distinct(extra)
        kernels.set_bits(self.inside, extra, self.evaluate(extra) > 0)
        count = kernels.find_front(*self.axes, self.inside, self.queued, self.queue)
        while count or len(extra):
            count = kernels.widen(*self.axes, width - 1, self.queued, self.queue, count)
            band, extra, count = np.append(self.queue[:count], extra), extra[:0], 0
            band.sort()
            kernels.set_bits(self.inside, band, self.evaluate(band) > 0)
            for chunk in _chunks(band):
                state = self.pages, self.margins, self.inside, self.queued, self.queue
                count = kernels.follow(*self.axes, chunk, slopes(chunk).astype(float), *state, count)

    def smooth(self, smoothing: float) -> None:
        """Re-initialising shifts the front a little, so it is done only once the front has moved."""
        levels, quiet, moved = np.zeros(0, np.float32), 0, np.inf
        for _ in track(range(ROUNDS), "Smoothing", None):
            self.queued[:] = 0
            count = kernels.find_front(*self.axes, self.inside, self.queued, self.queue)
            band = np.sort(self.queue[: kernels.widen(*self.axes, BAND - 1, self.queued, self.queue, count)])
            band = band.astype(np.int64)
            self.evaluate(band)
            levels, flatness = _grown(levels, len(self.margins)), _grown(levels[:0], len(self.margins))
            state = *self.axes, band, self.pages, levels, self.inside
            if moved > STALE * count:
                kernels.reinitialise(*state, np.empty(len(band), np.float32))
                moved = 0
            for _step in range(STEPS):
                kernels.evolve(*state, self.margins, flatness, smoothing)
            changed = kernels.set_bits(self.inside, band, levels[self.slots(band)] > 0)
            moved, quiet = moved + changed, 0 if changed > 1e-4 * count else quiet + 1
            if quiet == QUIET:
                break


def _chunks(nodes: Array) -> Iterator[Array]:
    return (nodes[start : start + CHUNK] for start in range(0, len(nodes), CHUNK))


def _distinct(nodes: Array) -> Array:
    """`np.unique` by sorting, which is far quicker on nodes that are nearly in order."""
    nodes = np.sort(nodes)
    return nodes[np.diff(nodes, prepend=-1) > 0]


def _grown(values: Array, size: int) -> Array:
    return np.pad(values, (0, size - len(values)), constant_values=np.nan)


def _interpolated(values: Array, weights: Array) -> Iterator[Array]:
    """Lattice values on the whole grid, in its order, a slab at a time."""
    if len(weights) ** values.ndim > 4 * CHUNK:
        for row in weights:
            yield from _interpolated(np.tensordot(row, values, 1), weights)
        return
    for _ in range(values.ndim):
        values = np.tensordot(values, weights, (0, 1))
    yield values


def _survey(margins: Array, places: Array) -> tuple[Array, Array]:
    """For each lattice node: the margin's steepest change a node, and whether a crossing may hide beside it.

    One may where |μ| dips along an axis, low enough for the slope nearby to reach 0 before the next lattice node.
    """
    from scipy.ndimage import maximum_filter, minimum_filter

    gaps, slopes = np.diff(places), np.zeros(margins.shape, np.float32)
    for axis in range(margins.ndim):
        changes, own = np.abs(np.diff(np.moveaxis(margins, axis, -1))) / gaps, np.moveaxis(slopes, axis, -1)
        own[..., 1:] = np.maximum(own[..., 1:], changes)
        own[..., :-1] = np.maximum(own[..., :-1], changes)
    slopes = maximum_filter(slopes, 3)
    sizes, dips, alone = np.abs(margins), np.zeros(margins.shape, bool), np.ones(margins.shape, bool)
    for axis in range(margins.ndim):
        dips |= sizes == minimum_filter(sizes, 3, axes=[axis])
        alone &= maximum_filter(margins > 0, 3, axes=[axis]) == minimum_filter(margins > 0, 3, axes=[axis])
    return slopes, dips & alone & (sizes < slopes * gaps.max() * np.sqrt(margins.ndim) / 2)
