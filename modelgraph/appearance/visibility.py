"""Which parts of model space one image shows."""

from typing import NamedTuple

import numpy as np

from modelgraph.arrays import Array


class Visibility(NamedTuple):
    corner: Array
    patch: float
    clearance: Array
    """On a grid of patches, the distance to the nearest hidden one; negative inside it."""

    def at(self, points: Array) -> Array:
        """The clearance at points (..., d)."""
        last = np.array(self.clearance.shape) - 1
        indices = np.minimum(np.maximum((points - self.corner) / self.patch + 0.5, 0), last).astype(int)
        return self.clearance[tuple(indices[..., axis] for axis in range(len(last)))]

    def mirrored(self) -> "Visibility":
        corner = self.corner.copy()
        corner[0] = -corner[0] - self.patch * (len(self.clearance) - 1)
        return Visibility(corner, self.patch, self.clearance[::-1])
