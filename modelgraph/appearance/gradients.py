"""What a cascade sees of a 2D image: cells of oriented gradients."""

import math
from typing import NamedTuple

import numpy as np

from modelgraph.appearance.view import View
from modelgraph.arrays import Array
from modelgraph.io.image import transformed
from modelgraph.kernels import channels, descriptors
from modelgraph.kernels.channels import BLOCK, BORDER, ORIENTATIONS

GRID = np.stack(np.meshgrid(*[np.arange(4) - 1.5] * 2), -1).reshape(-1, 2)
"""The cells of a descriptor, in cell sizes."""
SMALLEST_CELL = 4  # pixels
SIGMA = math.sqrt(1 / 12 + 0.6**2)  # an area mean and a blur, in resampled pixels


class Level(NamedTuple):
    maps: Array
    """Rows of interleaved channels, two pixels to a cell."""
    to_map: Array
    """From model space to a column and row."""


def describe(view: View, cell: float, centres: Array, poses: Array) -> Array:
    """(starts, probes, features) round `centres` (starts, probes, 2), turned and scaled by each start's pose."""
    level = view.remember(("level", cell), lambda: make_level(view, cell, 2.5 * cell))
    return sample(level, centres, poses, GRID * cell)


def sample(level: Level, centres: Array, poses: Array, cells: Array) -> Array:
    out = np.empty((*centres.shape[:2], len(cells) * ORIENTATIONS), np.float32)
    centres, poses = np.ascontiguousarray(centres), np.ascontiguousarray(poses)
    descriptors.describe(*level, centres, poses, cells, np.empty(ORIENTATIONS, np.float32), out)
    return out


def octave(view: View, number: int) -> Array:
    """The pixels, halved `number` times."""

    def make() -> Array:
        if not number:
            pixels = view.image.pixels
            return np.require(pixels, np.uint8 if pixels.dtype == np.uint8 else np.float32, ["C", "W"])
        larger = octave(view, number - 1)
        out = np.empty((larger.shape[0] // 2, larger.shape[1] // 2), np.float32)
        channels.halve(larger, out)
        return out

    return view.remember(("octave", number), make)


def make_level(view: View, cell: float, margin: float) -> Level:
    """The channels for one cell size, over the view's bounds and a margin."""
    size = np.array(view.image.pixels.shape[::-1])
    steps = cell / 4 * view.zoom / view.image.spacing
    (left, top), (right, bottom) = view.bounds + np.array([[-margin], [margin]])
    corners = transformed(view.to_index, np.array([[left, top], [left, bottom], [right, top], [right, bottom]]))
    low, high = np.clip([corners.min(0), corners.max(0)], -0.5, size - 0.5)
    counts = np.maximum(np.round((high - low) / steps / 2), 1).astype(int)
    first = low - steps / 2  # one resampled pixel outside, for the gradient
    image = _resampled(view, first, steps, 2 * counts + 2)
    maps = np.zeros((2, counts[1] + 2 * BORDER, (counts[0] + 2 * BORDER) * ORIENTATIONS), np.float32)
    channels.orient(image, np.empty((5, image.shape[1]), np.float32), maps[0])
    channels.blur(maps[0], np.empty(maps.shape[2], np.float32), maps[1])
    to_map = view.to_index[:2] / (2 * steps[:, None])
    to_map[:, 2] += BORDER - (first + 1.5 * steps) / (2 * steps)
    return Level(maps[1], to_map)


def _resampled(view: View, first: Array, steps: Array, counts: Array) -> Array:
    """The pixels at first + steps·(x, y), from the smallest octave that is sharp enough."""
    number = int(np.clip(math.log2(steps.min() / 1.2), 0, math.log2(min(view.image.pixels.shape)) - 1))
    pixels, shrink = octave(view, number), 2**number
    (x, y), (dx, dy) = (first + 0.5) / shrink - 0.5, steps / shrink
    sigma_x, sigma_y = (math.sqrt(max((SIGMA * step) ** 2 - 1 / 12, 0.25)) for step in (dx, dy))
    left = min(max(int(x - 3 * sigma_x), 0), pixels.shape[1] - 1)
    width = max(min(int(x + dx * counts[0] + 3 * sigma_x) + 1, pixels.shape[1]) - left, 1)
    columns, out = np.empty((width, counts[1]), np.float32), np.empty((counts[1], counts[0]), np.float32)
    rows = np.empty((BLOCK, max(width, counts[1])), np.float32)
    channels.resample_rows(pixels, left, y, dy, sigma_y, rows, columns)
    channels.resample_rows(columns, 0, x - left, dx, sigma_x, rows, out)
    return out


def even_level(view: View, cell: float) -> Level:
    """With strong edges weakened, so that a border or a label cannot dominate a window over the whole anatomy."""
    level = make_level(view, cell, 0)
    pixels = level.maps.reshape(-1, ORIENTATIONS)
    energy = np.einsum("ij,ij->i", pixels, pixels)
    pixels /= np.sqrt(energy + energy.sum() / max(np.count_nonzero(energy), 1) + 1e-30)[:, None]
    return level
