"""A cascade of linear regressions from local features to the landmarks' displacement (Xiong and De la Torre, 2013)."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from modelgraph.appearance.boundary.search import BoundarySearch
from modelgraph.appearance.features import FeatureExtractor
from modelgraph.appearance.protocol import Evidence
from modelgraph.appearance.view import View
from modelgraph.arrays import Array
from modelgraph.io.archive import stored
from modelgraph.kernels import regression as kernels
from modelgraph.shape.model import ShapeModel
from modelgraph.shape.pose import matrix

PIN_REACH = 0.05  # cells, within which a landmark is at a pin


def pattern_of(mean: Array) -> Array:
    """What sets each probe's mean descriptor apart from that of noise, with unit length."""
    pattern = mean - mean.mean(-1, keepdims=True)
    return pattern / (np.linalg.norm(pattern, axis=-1, keepdims=True) + 1e-12)


@stored("probes")
@dataclass(frozen=True, eq=False)
class Probes:
    """Where a node looks at one scale, and the few numbers that it keeps of each descriptor."""

    cell: float
    """The size of the cells that the image is summed over."""
    landmarks: Array
    reduction: Array
    """(probes, kept, descriptor)"""
    centre: Array
    mean: Array
    """(probes, descriptor)"""
    matches: Array
    """The mean and the standard deviation of each probe's match with its pattern."""
    grid: Array
    """Where a descriptor reads them, in cell sizes."""
    features: FeatureExtractor

    def describe(self, view: View, points: Array, parameters: Array) -> Array:
        return self.features.describe(view, self.cell, points.take(self.landmarks, 1), parameters, self.grid)

    @cached_property
    def pattern(self) -> Array:
        return pattern_of(self.mean)

    def cells(self, points: Array, parameters: Array) -> Array:
        """(probes, cells, d): where they read."""
        return points[self.landmarks, None] + self.grid * self.cell @ matrix(parameters, points.shape[1])[:-1, :-1].T

    def imputed(self, descriptors: Array, visible: Array) -> Array:
        """With the mean in place of hidden cells, so that they pull nowhere. `visible` is (probes, cells)."""
        visible = np.repeat(visible.astype(np.float32), descriptors.shape[-1] // visible.shape[1], 1)
        seen, mean = descriptors * visible, self.mean**2
        share = (mean * visible**2).sum(1) / (mean.sum(1) + 1e-12)
        return seen * np.sqrt(share / ((seen**2).sum(1) + 1e-12))[:, None] + (1 - visible) * self.mean


@stored("regression_step")
@dataclass(frozen=True, eq=False)
class Step:
    probes: Probes
    weights: Array
    """From the features to the landmarks' displacement in the node's own frame, as `moves` of its shape model."""
    bias: Array
    precision: Array


@stored("regression")
@dataclass(frozen=True, eq=False)
class Cascade:
    shape: ShapeModel
    steps: Sequence[Step]
    boundary: BoundarySearch | None = None
    """Goes on from the last step."""

    @property
    def scales(self) -> int:
        return len(self.steps)

    def precision(self, scale: int) -> Array:
        return self.steps[scale].precision

    def look(self, view: View, scale: int, parameters: Array, robust: bool) -> Evidence:
        step, start = self.steps[scale], parameters[None]
        probes, points = step.probes, self.shape.instance(start)
        seen = probes.describe(view, points, start)[0]
        if view.pins is not None:  # a probe at a pin is in its place, whatever it sees, or it would push its neighbours
            at_pin = (
                np.linalg.norm(points[0, probes.landmarks, None] - view.pins, axis=2).min(1) < PIN_REACH * probes.cell
            )
            seen[at_pin] = probes.mean[at_pin]
        scores, precision, support, moves = np.empty(len(seen)), None, None, step.bias.copy()
        match, visible_match = kernels.match(seen, probes.pattern, probes.matches, scores), None
        occlusion, hidden = view.occlusion if robust else None, None
        if occlusion and (
            hidden := occlusion.hides(points[0], probes.cells(points[0], parameters), probes.cell, scores)
        ):
            seen, shown = probes.imputed(seen, hidden.cells), hidden.cells.mean(1).sum()
            kernels.match(seen, probes.pattern, probes.matches, scores)
            # What is left of each probe must still match, but a sliver says little.
            visible_match = float(scores.sum() / (shown + 1))
            precision, support = self._down_weighted(step, hidden.weights), hidden.support
        kernels.predict(seen, probes.reduction, probes.centre, step.weights, moves)
        target = displaced(self.shape, parameters, moves)
        if self.boundary and scale == self.scales - 1:
            target = displaced(self.shape, target, self.boundary.moves(view, target, hidden.weights if hidden else 1.0))
        return Evidence(target, precision, support, match, visible_match)

    def _down_weighted(self, step: Step, weights: Array) -> Array:
        """The precision after each landmark's variance has grown as far as it has lost weight."""
        added = np.repeat(step.probes.cell * (1 - weights) / np.sqrt(weights**2 + 1e-3), self.shape.dimension)
        spread = self.shape.jacobian_pinv.compress(added > 0, 1) * added[added > 0]
        precision = np.linalg.solve(np.eye(len(spread)) + step.precision @ (spread @ spread.T), step.precision)
        return (precision + precision.T) / 2


def displaced(shape: ShapeModel, parameters: Array, moves: Array) -> Array:
    """The parameters after the landmarks move by `moves @ shape.jacobian` in the node's own frame."""
    return shape.parameters(shape.instance(parameters, moves), parameters)
