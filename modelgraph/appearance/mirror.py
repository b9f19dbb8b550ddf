"""A node that sees through its twin's appearance model, in a mirrored view."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from modelgraph.appearance.protocol import Evidence
from modelgraph.appearance.view import View
from modelgraph.arrays import Array
from modelgraph.io.archive import stored
from modelgraph.kernels.pose import POSE
from modelgraph.shape.pose import MIRROR


def signs(size: int) -> Array:
    """Parameters times these are the mirrored shape model's, for the mirrored landmarks."""
    return np.append(MIRROR, np.ones(size - POSE))


def _reflected(precision: Array) -> Array:
    return precision * np.outer(*[signs(len(precision))] * 2)


@stored("mirrored")
@dataclass(frozen=True, eq=False)
class Mirrored:
    twin: Any

    @property
    def scales(self) -> int:
        return self.twin.scales

    @property
    def odds(self) -> float:
        return self.twin.odds

    def precision(self, scale: int) -> Array:
        return _reflected(self.twin.precision(scale))

    def look(self, view: View, scale: int, parameters: Array, robust: bool) -> Evidence:
        flip = signs(len(parameters))
        seen = self.twin.look(view.mirrored(), scale, parameters * flip, robust)
        precision = None if seen.precision is None else _reflected(seen.precision)
        return seen._replace(target=seen.target * flip, precision=precision)

    def energy(self, view: View, parameters: Array) -> float:
        return self.twin.energy(view.mirrored(), parameters * signs(len(parameters)))
