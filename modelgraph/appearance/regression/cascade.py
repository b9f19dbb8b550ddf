"""`regression`: at each scale, look round the landmarks and predict where they belong."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from importlib import import_module
from typing import Any

import numpy as np

from modelgraph.appearance.protocol import Evidence
from modelgraph.appearance.view import View
from modelgraph.appearance.visibility import Visibility
from modelgraph.arrays import Array
from modelgraph.io.archive import stored
from modelgraph.kernels import regression as kernels
from modelgraph.shape.model import ShapeModel
from modelgraph.shape.pose import matrix

MISMATCH = 0.7  # standard deviations by which probes must fail to match before they count as hidden
FELT = 4.5  # cells from a hidden place within which a probe may see it
TRUSTED = 1.8  # cells from it beyond which a landmark's prediction has its full weight


@cache
def sight(dimension: int) -> Any:
    """The module that describes images of this dimension: `describe`, `GRID` and the like."""
    return import_module("modelgraph.appearance.features." + {2: "gradients", 3: "voxels"}[dimension])


def pattern_of(usual: Array) -> Array:
    """What sets each probe's mean descriptor apart from that of noise, with unit length."""
    pattern = usual - usual.mean(1, keepdims=True)
    return pattern / (np.linalg.norm(pattern, axis=1, keepdims=True) + 1e-12)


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
    usual: Array
    """(probes, descriptor): the mean."""
    matches: Array
    """The mean and the standard deviation of each probe's match with its pattern."""
    grid: Array
    """Where a descriptor reads them, in cell sizes."""

    def describe(self, view: View, points: Array, parameters: Array) -> Array:
        centres = points.take(self.landmarks, 1)
        return sight(points.shape[-1]).describe(view, self.cell, centres, parameters, self.grid)

    @cached_property
    def pattern(self) -> Array:
        return pattern_of(self.usual)

    def visible(self, hiding: Visibility, points: Array, parameters: Array) -> Array:
        """(probes, cells), from 0 to 1. A cell feels an occluder's edge from most of a cell away."""
        dimension = points.shape[1]
        grid = self.grid * self.cell @ matrix(parameters, dimension)[:-1, :-1].T
        return np.clip((hiding.at(points[self.landmarks, None] + grid) / self.cell - 0.2) / 0.6, 0, 1)

    def mended(self, descriptors: Array, visible: Array) -> Array:
        """With the usual values in place of hidden cells, so that they pull nowhere. `visible` is (probes, cells)."""
        visible = np.repeat(visible.astype(np.float32), descriptors.shape[-1] // visible.shape[1], 1)
        seen, usual = descriptors * visible, self.usual**2
        share = (usual * visible**2).sum(1) / (usual.sum(1) + 1e-12)
        return seen * np.sqrt(share / ((seen**2).sum(1) + 1e-12))[:, None] + (1 - visible) * self.usual


@stored("regression_step")
@dataclass(frozen=True, eq=False)
class Step:
    probes: Probes
    weights: Array
    """From the features to the landmarks' displacement in the node's own frame, as parameters' jacobian."""
    bias: Array
    precision: Array


@stored("regression")
@dataclass(frozen=True, eq=False)
class Cascade:
    shape: ShapeModel
    steps: Sequence[Step]

    @property
    def scales(self) -> int:
        return len(self.steps)

    def precision(self, scale: int) -> Array:
        return self.steps[scale].precision

    def look(self, view: View, scale: int, parameters: Array, robust: bool) -> Evidence:
        step, start = self.steps[scale], parameters[None]
        probes, points = step.probes, self.shape.instance(start)
        seen = probes.describe(view, points, start)[0]
        scores, hiding = np.empty(len(seen)), view.visibility if robust else None
        match: float | None = kernels.match(seen, probes.pattern, probes.matches, scores)
        precision, support, moves = None, None, step.bias.copy()
        if hiding and (clearance := hiding.at(points[0]) / probes.cell).min() < FELT:
            visible = probes.visible(hiding, points[0], parameters)
            hidden = (1 - visible.mean(1)) ** 2
            # Unusual anatomy can look like an occluder to the atlas, but it still matches the probes.
            if hidden @ scores < -MISMATCH * hidden.sum():
                seen, shown = probes.mended(seen, visible), visible.mean(1)
                kernels.match(seen, probes.pattern, probes.matches, scores)
                # What is left of each probe must still match, but a sliver says little.
                match = float(scores.sum() / (shown.sum() + 1)) if shown.sum() > 0.5 else None
                precision, support = self._loosened(step, np.clip(clearance / TRUSTED, 0, 1)), 1.0 * (clearance > 0)
        kernels.predict(seen, probes.reduction, probes.centre, step.weights, moves)
        return Evidence(displaced(self.shape, parameters, moves), precision, support, match)

    def _loosened(self, step: Step, trust: Array) -> Array:
        """The precision after each landmark's variance has grown as far as it is not trusted."""
        added = np.repeat(step.probes.cell**2 * (1 - trust) ** 2 / (trust**2 + 1e-3), self.shape.dimension)
        jacobian_pinv = self.shape.jacobian_pinv[:, added > 0]
        loosened = np.linalg.solve(
            np.eye(len(jacobian_pinv)) + step.precision @ (jacobian_pinv * added[added > 0]) @ jacobian_pinv.T,
            step.precision,
        )
        return (loosened + loosened.T) / 2


def displaced(shape: ShapeModel, parameters: Array, moves: Array) -> Array:
    """The parameters after the landmarks move by `moves @ shape.jacobian` in the node's own frame."""
    return shape.parameters(shape.instance(parameters, moves), parameters)
