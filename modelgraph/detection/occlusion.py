"""What a fit does about a suspected occluder. `occlusion_detector` only raises the suspicion.

1. A node accepts the suspicion if its probes there also fail to match. Hidden cells are then imputed, and the hidden
   landmarks' evidence is down-weighted.
2. The coarse scales run twice, as an occluder also misleads the start.
3. A structure far from its start can pass for an occluder, so a poor fit is restarted with nothing discounted.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from modelgraph.appearance.view import Hidden
from modelgraph.arrays import Array

OCCLUSION_RADIUS = 4.5  # cells from a hidden place within which a probe may see it
FULL_WEIGHT_RADIUS = 1.8  # cells from it beyond which a landmark's prediction has its full weight
EDGE_RAMP = (0.2, 0.6)  # cells from it at which a cell starts to count as visible, and over which it comes to
LEAST_MISMATCH = 0.7  # standard deviations by which probes must fail to match before they count as hidden
CUT_OFF_SHARE = 0.6  # of a probe's cells. With more on the image, it is no worse off than some were in training.
POOR_MATCH = 2  # standard deviations by which a node matches worse than usual, for a restart
RESTART_SHARE = 0.2  # of the mismatch, the most that a restart may leave. One that only flees an occluder leaves more.


class OcclusionMap(NamedTuple):
    """Which parts of model space one image may not show."""

    corner: Array
    patch: float
    clearance: Array
    """On a grid of patches, the distance to the nearest hidden one; negative inside it."""
    off_image: "OcclusionMap | None" = None
    """The same for what the training images show and this one cuts off, which is hidden whatever the probes say."""
    certain: bool = False

    def at(self, points: Array) -> Array:
        """The clearance at points (..., d)."""
        last = np.array(self.clearance.shape) - 1
        indices = np.minimum(np.maximum((points - self.corner) / self.patch + 0.5, 0), last).astype(int)
        return self.clearance[tuple(indices[..., axis] for axis in range(len(last)))]

    def mirrored(self) -> "OcclusionMap":
        corner = self.corner.copy()
        corner[0] = -corner[0] - self.patch * (len(self.clearance) - 1)
        return OcclusionMap(
            corner, self.patch, self.clearance[::-1], self.off_image and self.off_image.mirrored(), self.certain
        )

    def from_cut(self, points: Array) -> Array:
        cut = self if self.certain else self.off_image
        return cut.at(points) if cut else np.full(len(points), np.inf)

    def hides(self, landmarks: Array, cells: Array, cell: float, matches: Array) -> Hidden | None:
        if (clearance := self.at(landmarks) / cell).min() >= OCCLUSION_RADIUS:
            return None
        visible = np.clip((self.at(cells) / cell - EDGE_RAMP[0]) / EDGE_RAMP[1], 0, 1)
        hidden = (1 - visible.mean(1)) ** 2
        # Unusual anatomy can look like an occluder to the detector, but it still matches the probes.
        if not (
            visible.mean(1).min() < CUT_OFF_SHARE if self.certain else hidden @ matches < -LEAST_MISMATCH * hidden.sum()
        ):
            return self.off_image and self.off_image.hides(landmarks, cells, cell, matches)
        return Hidden(visible, np.clip(clearance / FULL_WEIGHT_RADIUS, 0, 1), 1.0 * (clearance > 0))


def runs_twice(scale: int, scales: int) -> bool:
    """Whether a fit whose start is in doubt repeats this scale."""
    return 2 * scale < scales


def needs_restart(mismatches: Sequence[float]) -> bool:
    """`mismatches` say how much worse than usual each node matches, hidden parts included."""
    return max(mismatches, default=0) >= POOR_MATCH


def restart_wins(restarted: Sequence[float], first: Sequence[float]) -> bool:
    return sum(restarted) < RESTART_SHARE * sum(first)
