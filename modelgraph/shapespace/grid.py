"""The map: a box of mode coefficients cut into nodes, and sets of those nodes."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations

import numpy as np

from modelgraph.arrays import Array
from modelgraph.kernels.front import join_runs

CHUNK = 1 << 16  # nodes that are worked on at once


@dataclass(frozen=True)
class Grid:
    """A node is its flat index, with the last mode running fastest."""

    modes: int
    resolution: int
    limit: float = 3.0

    @property
    def shape(self) -> tuple[int, ...]:
        return (self.resolution,) * self.modes

    @property
    def count(self) -> int:
        return self.resolution**self.modes

    @cached_property
    def strides(self) -> Array:
        return self.resolution ** np.arange(self.modes, dtype=np.int64)[::-1]

    @cached_property
    def axis(self) -> Array:
        """The coefficient at each place along an axis, in standard deviations."""
        return np.linspace(-self.limit, self.limit, self.resolution)

    @cached_property
    def weights(self) -> Array:
        """Gaussian, along an axis, and 1 in all."""
        density = np.exp(((self.axis**2).min() - self.axis**2) / 2)
        return density / density.sum()

    def places(self, nodes: Array) -> Array:
        return np.stack(np.unravel_index(nodes, self.shape), -1)

    def coefficients(self, nodes: Array) -> Array:
        return self.axis[self.places(nodes)]

    def chunks(self) -> Iterator[Array]:
        """Every node, in whole lines along the last axis."""
        step = max(CHUNK // self.resolution, 1) * self.resolution
        return (np.arange(start, min(start + step, self.count)) for start in range(0, self.count, step))

    def bits(self) -> Array:
        return np.zeros(-(-self.count // 8), np.uint8)


@dataclass(frozen=True, eq=False)
class NodeSet:
    """Nodes of a grid, as sorted runs along its last axis. A run ends before its stop, and within its line."""

    grid: Grid
    starts: Array
    stops: Array

    @classmethod
    def from_bits(cls, grid: Grid, bits: Array) -> "NodeSet":
        runs = []
        for nodes in grid.chunks():
            first = nodes[0] % 8
            flags = np.unpackbits(bits[nodes[0] // 8 : nodes[-1] // 8 + 1], bitorder="little")[first:][: len(nodes)]
            lines, places = np.nonzero(np.diff(flags.reshape(-1, grid.resolution), prepend=0, append=0))
            runs.append(nodes[0] + lines * grid.resolution + places)
        edges = np.concatenate(runs)
        return cls(grid, edges[::2].copy(), edges[1::2].copy())

    def __len__(self) -> int:
        return int((self.stops - self.starts).sum())

    def holds(self, nodes: Array) -> Array:
        return np.searchsorted(self.starts, nodes, "right") > np.searchsorted(self.stops, nodes, "right")

    def section(self, axes: tuple[int, ...], through: Array | None = None) -> Array:
        """A dense cut along some axes, through a node's places. By default, through the mean."""
        grid = self.grid
        places = np.full(grid.modes, grid.resolution // 2) if through is None else np.array(through)
        places[list(axes)] = 0
        steps = np.ix_(*(np.arange(grid.resolution) * grid.strides[axis] for axis in axes))
        return self.holds(places @ grid.strides + sum(steps))

    def dense(self) -> Array:
        return self.section(tuple(range(self.grid.modes)))

    def _along_runs(self, values: Array) -> Array:
        """Each run's Gaussian-weighted sum of a value that depends on the last axis alone."""
        grid = self.grid
        first, sums = self.starts % grid.resolution, np.append(0, np.cumsum(grid.weights * values))
        total = sums[first + self.stops - self.starts] - sums[first]
        for stride in grid.strides[:-1]:
            total *= grid.weights[self.starts // stride % grid.resolution]
        return total

    @cached_property
    def _masses(self) -> Array:
        return self._along_runs(np.ones(1))

    @property
    def share(self) -> float:
        """Of the map, with Gaussian weights."""
        return min(float(self._masses.sum()), 1.0)

    def centre(self) -> int:
        """The node of this set that is nearest to its Gaussian-weighted centroid."""
        grid, masses = self.grid, self._masses + 1e-300
        first = self.starts % grid.resolution
        along = self._along_runs(np.arange(grid.resolution)).sum() / masses.sum()
        last = np.clip(round(along), first, first + self.stops - self.starts - 1)
        squares = (last - along) ** 2
        for stride in grid.strides[:-1]:
            places = self.starts // stride % grid.resolution
            squares += (places - np.average(places, weights=masses)) ** 2
        return int((self.starts - first + last)[squares.argmin()])

    def components(self) -> list["NodeSet"]:
        """Largest share first. Nodes join if they differ by one step along one axis or two."""
        grid, roots = self.grid, np.arange(len(self.starts))
        places = {stride: (self.starts // stride % grid.resolution).astype(np.int16) for stride in grid.strides[:-1]}
        moves = [(stride, 1, places[stride] > 0) for stride in places]
        for a, b in combinations(places, 2):
            moves += [(a + b, 0, (places[a] > 0) & (places[b] > 0))]
            moves += [(a - b, 0, (places[a] > 0) & (places[b] < grid.resolution - 1))]
        for back, slack, valid in moves:
            join_runs(self.starts, self.stops, grid.resolution, -back, slack, valid, roots)
        while ((higher := roots[roots]) != roots).any():
            roots = higher
        order = np.argsort(roots, kind="stable")
        runs = np.split(order, np.flatnonzero(np.diff(roots[order])) + 1) if len(order) else []
        runs.sort(key=lambda own: -self._masses[own].sum())
        return [NodeSet(grid, self.starts[own], self.stops[own]) for own in runs]
