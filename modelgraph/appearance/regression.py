"""`regression`: at each scale, look round the landmarks and predict where they belong."""

from collections.abc import Sequence
from dataclasses import dataclass
from importlib import import_module
from typing import Any

from modelgraph.appearance.protocol import Evidence
from modelgraph.appearance.view import View
from modelgraph.arrays import Array
from modelgraph.io.archive import stored
from modelgraph.shape.model import ShapeModel


def sight(dimension: int) -> Any:
    """The module that describes images of this dimension: its `describe` and `SMALLEST_CELL`."""
    return import_module("modelgraph.appearance." + {2: "gradients", 3: "voxels"}[dimension])


@stored("probes")
@dataclass(frozen=True, eq=False)
class Probes:
    """Where a node looks at one scale, and the few numbers that it keeps of each descriptor."""

    cell: float
    landmarks: Array
    reduction: Array
    """(probes, descriptor, kept)"""
    centre: Array

    def features(self, view: View, points: Array, parameters: Array) -> Array:
        """(starts, features)"""
        seen = sight(points.shape[-1]).describe(view, self.cell, points[:, self.landmarks], parameters)
        return (seen.transpose(1, 0, 2) @ self.reduction).transpose(1, 0, 2).reshape(len(points), -1) - self.centre


@stored("regression_step")
@dataclass(frozen=True, eq=False)
class Step:
    probes: Probes
    weights: Array
    """From the features to the landmarks' displacement in the node's own frame, as parameters' tangents."""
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
        features = step.probes.features(view, self.shape.instance(start), start)
        return Evidence(displaced(self.shape, start, features @ step.weights + step.bias)[0])


def displaced(shape: ShapeModel, parameters: Array, moves: Array) -> Array:
    """The parameters after the landmarks move by `moves @ shape.tangents` in the node's own frame."""
    return shape.parameters(shape.instance(parameters, moves), parameters)
