"""A node that sees through its twin's appearance model, in a mirrored view."""

from dataclasses import dataclass
from functools import cache

import numpy as np

from modelgraph.appearance.protocol import Appearance, Evidence, Opaque, Quadratic
from modelgraph.appearance.view import View
from modelgraph.arrays import Array
from modelgraph.io.archive import stored
from modelgraph.kernels.pose import POSE
from modelgraph.shape.pose import MIRROR


@cache
def signs(size: int) -> Array:
    """Parameters times these are the mirrored shape model's, for the mirrored landmarks."""
    return np.append(MIRROR, np.ones(size - POSE))


def _reflected(precision: Array) -> Array:
    return precision * np.outer(*[signs(len(precision))] * 2)


@stored("mirrored_quadratic")
@dataclass(frozen=True, eq=False)
class MirroredQuadratic:
    twin: Quadratic

    @property
    def scales(self) -> int:
        return self.twin.scales

    def precision(self, scale: int) -> Array:
        return _reflected(self.twin.precision(scale))

    def look(self, view: View, scale: int, parameters: Array, robust: bool) -> Evidence:
        flip = signs(len(parameters))
        seen = self.twin.look(view.mirrored(), scale, parameters * flip, robust)
        precision = None if seen.precision is None else _reflected(seen.precision)
        return seen._replace(target=seen.target * flip, precision=precision)


@stored("mirrored_opaque")
@dataclass(frozen=True, eq=False)
class MirroredOpaque:
    twin: Opaque

    @property
    def odds(self) -> float:
        return self.twin.odds

    def energy(self, view: View, parameters: Array) -> float:
        return self.twin.energy(view.mirrored(), parameters * signs(len(parameters)))


def mirrored(twin: Appearance) -> Appearance:
    return MirroredQuadratic(twin) if isinstance(twin, Quadratic) else MirroredOpaque(twin)
