"""Training a node's search for its boundary.

The even and the odd folds each train a network for the others, and the model averages the two.
"""

from dataclasses import replace

import numpy as np

from modelgraph.appearance.boundary.network import averaged, train_network
from modelgraph.appearance.boundary.profiles import ProfileReader, channels_of, from_lanes
from modelgraph.appearance.boundary.search import REACH, BoundarySearch, context
from modelgraph.appearance.protocol import FOLDS, Examples, Learned, Scene
from modelgraph.appearance.view import View
from modelgraph.arrays import Array, spaced_indices
from modelgraph.shape.pose import unplace
from modelgraph.shape.surfaces import Surface, unit

STEP, LEAST_STEP = 0.17, 0.7  # of the mean shape's error, and pixels
INTERIOR_DEPTH = 0.35  # of the mean thickness
WINDOWS = 30_000  # over all the examples
NORMAL_JITTER = 0.2
SIDE_WIDTH = 0.7  # steps over which inside turns to outside
VALIDATION_CASES = 20


class BoundaryTraining:
    """`sample` every view, then `learn`, then `validate` every view, in any order or thread."""

    def __init__(self, scene: Scene, examples: Examples, cell: float, starts: Array) -> None:
        """`starts` are each example's parameters after a cascade that has not seen it."""
        assert examples.cells is not None
        self.scene, self.examples, self.starts = scene, examples, starts
        mean = Surface(examples.shape.mean, examples.cells).outward()
        self.cells, step = mean.cells, max(STEP * scene.error, LEAST_STEP * scene.pixel)
        self.reader = ProfileReader(step, cell, INTERIOR_DEPTH * mean.thickness)
        self.context = context(examples.shape.mean, self.cells)
        self.rows = {view: row for row, view in enumerate(examples.views.tolist())}
        self.sides = scene.folds[examples.views] % 2
        self.samples: dict[int, tuple[Array, Array]] = {}
        self.distances: dict[int, Array] = {}

    def sample(self, view: View, index: int) -> None:
        """Windows at known distances from the true boundary, standardised as a fit would."""
        if (row := self.rows.get(index)) is None:
            return
        examples, pose, random = self.examples, self.starts[row], np.random.default_rng([self.scene.seed, index])
        true, start = (
            Surface(unplace(pose, points), self.cells)
            for points in (examples.points[row], examples.shape.instance(pose))
        )
        chosen = random.integers(len(true.points), size=WINDOWS // len(self.rows) + 1)
        normals = unit(random.normal(true.normals[chosen], NORMAL_JITTER))
        offsets = random.normal(0, REACH / 2, (len(chosen), 1))
        lines = self.reader.lines(view, pose, true.points[chosen] + self.reader.step * offsets * normals, normals, 0)
        tones = self.reader.tones(view, pose, start)
        windows = from_lanes(channels_of(lines, tones), len(chosen)).reshape(len(chosen), -1)
        targets = np.hstack([np.tanh(offsets / SIDE_WIDTH), np.exp(-(offsets**2) / 2)], dtype=np.float32)
        self.samples[row] = np.hstack([windows, self.context[chosen]]), targets

    def learn(self) -> None:
        random, self.searches = np.random.default_rng(self.scene.seed), []
        for side in (0, 1):
            rows = np.flatnonzero(self.sides != side).tolist() or range(len(self.sides))
            inputs, targets = map(np.vstack, zip(*(self.samples[row] for row in rows), strict=True))
            network = train_network(inputs, targets, random)
            self.searches.append(BoundarySearch(self.examples.shape, self.cells, self.reader, network, 1.0, np.inf))
        self.samples.clear()

    def validate(self, view: View, index: int) -> None:
        """The signed distances between the true and the fitted boundary, before the search and after it."""
        if (row := self.rows.get(index)) is None or row not in spaced_indices(len(self.rows), VALIDATION_CASES):
            return
        start, true = self.starts[row], Surface(self.examples.points[row], self.cells)
        moves = self.searches[self.sides[row]].moves(view, start)
        fits = (Surface(self.examples.shape.instance(start, own), self.cells) for own in (None, moves))
        self.distances[row] = np.array([np.append(_heights(one, true), _heights(true, one)) for one in fits])

    def learned(self) -> Learned[BoundarySearch]:
        before, after = np.hstack([self.distances[row] for row in sorted(self.distances)])
        shares = np.linspace(0, 1, 11)
        errors = np.abs(before + shares[:, None] * (after - before)).mean(1) + 0.05 * self.scene.pixel
        halves = [
            replace(one, share=float(shares[errors.argmin()]), error=float(errors.min())) for one in self.searches
        ]
        whole = replace(halves[0], network=averaged([one.network for one in halves]))
        return Learned(whole, [halves[fold % 2] for fold in range(FOLDS)])


def _heights(surface: Surface, other: Surface) -> Array:
    """Of its points above the other."""
    nearest = other.nearest(surface.points, 1)
    return ((surface.points - nearest.points) * unit(other.facing)[nearest.cells]).sum(1)
