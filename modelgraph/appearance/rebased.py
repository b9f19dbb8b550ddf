"""An appearance model that was trained with one shape model, for a node that has another of the same landmarks."""

from dataclasses import dataclass

import numpy as np

from modelgraph.appearance.protocol import Appearance, Evidence, Opaque, Quadratic
from modelgraph.appearance.view import View
from modelgraph.arrays import Array
from modelgraph.kernels.pose import POSE
from modelgraph.shape.model import ShapeModel


@dataclass(frozen=True, eq=False)
class _Change:
    """The model's own parameters are the node's @ matrix + offset, and the node's are the own @ matrixᵀ − back."""

    matrix: Array
    offset: Array
    back: Array


@dataclass(frozen=True, eq=False)
class _RebasedQuadratic(_Change):
    model: Quadratic

    @property
    def scales(self) -> int:
        return self.model.scales

    def precision(self, scale: int) -> Array:
        return self.matrix @ self.model.precision(scale) @ self.matrix.T

    def look(self, view: View, scale: int, parameters: Array, robust: bool) -> Evidence:
        seen = self.model.look(view, scale, parameters @ self.matrix + self.offset, robust)
        precision = None if seen.precision is None else self.matrix @ seen.precision @ self.matrix.T
        return seen._replace(target=self.matrix @ seen.target - self.back, precision=precision)


@dataclass(frozen=True, eq=False)
class _RebasedOpaque(_Change):
    model: Opaque

    @property
    def odds(self) -> float:
        return self.model.odds

    def energy(self, view: View, parameters: Array) -> float:
        return self.model.energy(view, parameters @ self.matrix + self.offset)


def rebased(model: Appearance, own: ShapeModel, shape: ShapeModel) -> Appearance:
    """The two means must be aligned, so that a pose means the same for both."""
    matrix, shift = np.zeros((shape.size, own.size)), (shape.mean - own.mean).ravel()
    matrix[:POSE, :POSE], matrix[POSE:, POSE:] = np.eye(POSE), shape.basis @ own.basis.T
    offset, back = (np.append(np.zeros(POSE), one.basis @ shift) for one in (own, shape))
    change = matrix, offset, back
    return _RebasedQuadratic(*change, model) if isinstance(model, Quadratic) else _RebasedOpaque(*change, model)
