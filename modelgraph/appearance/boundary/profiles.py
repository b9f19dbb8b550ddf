"""Reading an image along normals."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from modelgraph.appearance.features.voxels import blurred
from modelgraph.appearance.view import View
from modelgraph.arrays import Array, aligned, spaced_indices
from modelgraph.io.archive import stored
from modelgraph.kernels import profiles, voxels
from modelgraph.kernels.lanes import LANES
from modelgraph.shape.pose import matrix
from modelgraph.shape.surfaces import Surface, unit

WINDOW = 5  # steps to each side of a place, from which it is judged
LINE_GAP = 1.5  # steps between the parallel lines of a profile
TONE_POINTS = 128


class Tones(NamedTuple):
    """Of one structure in one image, so that its brightness and the scanner's gain do not matter."""

    interior: float
    contrast: float


@stored("profile_reader")
@dataclass(frozen=True)
class ProfileReader:
    step: float
    """Between a profile's samples, in the node's own frame."""
    cell: float
    """Of the level that is read."""
    depth: float
    """Below the surface, where a structure shows its own intensity even if the fit is a little off."""

    def tones(self, view: View, pose: Array, surface: Surface) -> Tones:
        some = spaced_indices(len(surface.points), TONE_POINTS)
        points, normals = surface.points[some], surface.normals[some]
        lines = self.lines(view, pose, np.vstack([points - self.depth * normals, points]), np.tile(normals, (2, 1)), 0)
        deep, across = np.split(from_lanes(lines[:, lines.shape[1] // 2], 2 * len(some)), 2)
        interior = float(np.median(deep[:, WINDOW + 1]))
        return Tones(interior, float(np.abs(across - interior).mean()) + 1e-4 * abs(interior) + 1e-20)

    def lines(self, view: View, pose: Array, points: Array, normals: Array, reach: int) -> Array:
        """(vectors, lines, places, LANES): a bundle along each normal, for places up to `reach` steps from its point.

        The points are in the frame of `pose`, and are repeated to fill the last vector.
        """
        level, dimension, half = blurred(view, self.cell), points.shape[1], reach + WINDOW + 1
        if dimension == 2:
            across = [normals[:, ::-1] * [1, -1]]
        else:
            across = [first := unit(np.cross(normals, [1e-3, 2e-3, 1])), np.cross(normals, first)]
        axes = self.step * np.stack([normals, *(LINE_GAP * one for one in across)], 1)
        origins = points - half * axes[:, 0] - axes[:, 1:].sum(1)
        to_values = (level.to_values @ matrix(pose, dimension))[:-1]
        frames = np.zeros((len(points), 4, 3), np.float32)
        frames[:, : dimension + 1, :dimension] = np.hstack([origins[:, None], axes]) @ to_values[:, :-1].T
        frames[:, 0, :dimension] += to_values[:, -1]
        frames, sides = in_lanes(frames.reshape(len(points), -1)), np.array([2 * half + 1, 3, 3 ** (dimension - 2)])
        out = aligned(len(frames), sides[1:].prod(), sides[0], LANES)
        voxels.profiles(level.values if dimension == 3 else np.stack([level.values] * 2), frames, sides, out)
        return out


def in_lanes(rows: Array) -> Array:
    """(n, k) to (vectors, k, LANES)."""
    filled = np.resize(rows, (math.ceil(len(rows) / LANES), LANES, rows.shape[1]))
    return np.ascontiguousarray(filled.swapaxes(1, 2), np.float32)


def from_lanes(vectors: Array, count: int) -> Array:
    """(vectors, …, LANES) to (count, …)."""
    return np.moveaxis(vectors, -1, 1).reshape(-1, *vectors.shape[1:-1])[:count]


def channels_of(lines: Array, tones: Tones) -> Array:
    out = aligned(len(lines), lines.shape[2] - 2, profiles.CHANNELS, LANES)
    profiles.channels(lines, *tones, out)
    return out
