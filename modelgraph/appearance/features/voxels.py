"""Histograms of signed gradients and of intensities, on a cube of cells."""

from dataclasses import dataclass
from itertools import product
from typing import NamedTuple

import numpy as np

from modelgraph.appearance.features.resampling import resampled
from modelgraph.appearance.view import View
from modelgraph.arrays import Array, aligned
from modelgraph.io.archive import stored
from modelgraph.io.image import transformed
from modelgraph.kernels import pose as poses_kernels
from modelgraph.kernels import voxels
from modelgraph.kernels.lanes import LANES
from modelgraph.kernels.pose import POSE

GRID = np.indices((3, 3, 3)).reshape(3, -1)[::-1].T - 1.0
"""The cells of a descriptor, in cell sizes."""
BLUR = 0.2  # a standard deviation, in cells
TONE_SAMPLES = 16  # samples along each side of the box whose intensities standardise a view


class Level(NamedTuple):
    """The part of an image that a view can reach, blurred for one cell size and along its own stored axes."""

    values: Array
    to_values: Array
    """From model space to an index."""
    cell: float
    tones: Array
    """The mean and deviation that standardise it. Zeros make each descriptor use its own."""


@stored("voxel_histograms")
@dataclass(frozen=True)
class VoxelHistograms:
    blur: float = BLUR
    local: bool = True
    """Whether each descriptor standardises its own intensities, so that a lesion elsewhere does not sway it."""

    grid = GRID
    channels = voxels.CHANNELS
    smallest_cell = 1
    scales_per_level = 1

    def describe(self, view: View, cell: float, centres: Array, poses: Array, grid: Array) -> Array:
        level = blurred(view, cell, self.blur)
        if not self.local:
            level = level._replace(tones=view.remember("tones", lambda: tones(view)))
        return self.sample(level, centres, poses, grid * cell)

    def search_level(self, view: View, cell: float) -> Level:
        """Each window is standardised by itself, as it is not yet known where the anatomy is."""
        return make_level(view, cell, 0, self.blur)

    def sample(self, level: Level, centres: Array, poses: Array, cells: Array) -> Array:
        """`cells` are a full grid, a cell apart, with x fastest. It is read twice as finely, in the pose's frame."""
        sides = 2 * np.round(np.ptp(cells, axis=0) / level.cell).astype(int) + 4
        turns = np.zeros((len(poses), POSE))
        turns[:, 3:] = poses[:, 3:POSE]
        frames = np.tile([*np.eye(3) * level.cell / 2, cells.min(0) - 0.75 * level.cell], (len(poses), 1, 1))
        poses_kernels.place(turns, frames, False)
        frames = frames @ level.to_values[:3, :3].T
        origins = np.ascontiguousarray(transformed(level.to_values, centres) + frames[:, 3:]).reshape(-1, 3)
        out = np.empty((len(origins), len(cells) * voxels.CHANNELS), np.float32)
        work = aligned(4, max(sides.prod(), out.shape[1]), LANES)
        voxels.describe(level.values, origins, frames[:, :3].copy(), sides, level.tones, work, out)
        return out.reshape(*centres.shape[:2], -1)


def tones(view: View) -> Array:
    """Of the middle of the view, where the anatomy is, so that the field of view does not matter."""
    lattice = np.indices((TONE_SAMPLES,) * 3).reshape(3, -1).T / (TONE_SAMPLES - 1) - 0.5
    places = transformed(view.to_index, view.bounds.mean(0) + 0.5 * lattice * np.ptp(view.bounds, axis=0))
    indices = np.clip(np.round(places), 0, np.array(view.image.pixels.shape[::-1]) - 1).astype(int)
    values = view.image.pixels[tuple(indices.T[::-1])].astype(float)
    values = values.clip(*np.percentile(values, [1, 99]))
    return np.array([values.mean(), values.std()])


def blurred(view: View, cell: float, blur: float = BLUR) -> Level:
    """Only the latest level is kept, as a fine one can be as large as the scan."""
    if view.memo.get("level", (None,))[0] != (cell, blur):
        view.memo.pop("level", None)
        view.memo["level"] = (cell, blur), make_level(view, cell, 2 * cell, blur)
    return view.memo["level"][1]


def make_level(view: View, cell: float, margin: float, blur: float) -> Level:
    """Every step is symmetric along each stored axis, so their order and direction change nothing."""
    pixels = view.image.pixels
    size = np.array(pixels.shape[::-1])
    reach = transformed(view.to_index, np.array(list(product(*(view.bounds.T + np.array([-margin, margin]))))))
    low = np.clip(np.floor(reach.min(0)), 0, size - 2).astype(int)
    high = np.clip(np.ceil(reach.max(0)) + 1, low + 2, size).astype(int)
    crop = pixels[tuple(map(slice, low[::-1], high[::-1]))]
    sigmas = np.sqrt(np.maximum((blur * cell * view.zoom / view.image.spacing) ** 2 - 1 / 12, 0.01))
    steps = np.maximum(1.6 * sigmas, 1)
    counts = np.maximum(np.ceil((high - low) / steps), 2).astype(int)
    first = (high - low - 1 - (counts - 1) * steps) / 2
    values = (
        resampled(crop, first, steps, counts, sigmas) if sigmas.max() > 0.4 else np.array(crop, np.float32, order="C")
    )
    to_values = view.to_index.copy()
    to_values[:-1, -1] -= low + first
    to_values[:-1] /= steps[:, None]
    return Level(values, to_values, cell, np.zeros(2))
