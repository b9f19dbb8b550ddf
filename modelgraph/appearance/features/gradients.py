"""Histograms of oriented gradients (Dalal and Triggs, 2005), on rings of cells as in DAISY (Tola et al., 2010)."""

import cmath
import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from modelgraph.appearance.features.resampling import gaussian_taps
from modelgraph.appearance.view import View
from modelgraph.arrays import Array, aligned, frozen
from modelgraph.io.archive import stored
from modelgraph.kernels import channels, descriptors
from modelgraph.kernels.channels import ORIENTATIONS
from modelgraph.kernels.lanes import LANES

_RINGS = ((4, 0.9, 0.5), (8, 2.2, 0), (8, 3.8, 0.5))  # each one's count, radius and phase
GRID = np.array(
    [cmath.rect(radius, (k + phase) * math.tau / count) for count, radius, phase in _RINGS for k in range(count)]
)[:, None].view(float)
"""The cells of a descriptor, in cell sizes: dense at the probe, and sparse where they only give context."""


class Level(NamedTuple):
    maps: Array
    """Rows of interleaved channels, two pixels to a cell."""
    to_map: Array
    """From model space to a column and row."""


@stored("gradient_histograms")
@dataclass(frozen=True)
class GradientHistograms:
    blur: float = math.sqrt(1 / 12 + 0.6**2)
    """An area mean and a Gaussian, as one standard deviation in resampled pixels."""

    grid = GRID
    channels = ORIENTATIONS
    smallest_cell = 3
    scales_per_level = 2  # the finer scale hardly misses its own sharpness

    def describe(self, view: View, cell: float, centres: Array, poses: Array, grid: Array) -> Array:
        key = "gradients", self.blur, cell
        level = view.remember(key, lambda: make_level(view, cell, (np.abs(grid).max() + 1) * cell, self.blur))
        return self.sample(level, centres, poses, grid * cell)

    def search_level(self, view: View, cell: float) -> Level:
        """With strong edges weakened, so that a border or a label cannot dominate a window."""
        level = make_level(view, cell, 0, self.blur)
        channels.even(level.maps)
        return level

    def sample(self, level: Level, centres: Array, poses: Array, cells: Array) -> Array:
        out = np.empty((*centres.shape[:2], len(cells) * ORIENTATIONS), np.float32)
        centres, poses = np.ascontiguousarray(centres), np.ascontiguousarray(poses)
        descriptors.describe(*level, centres, poses, cells, np.empty((len(cells), 2 * ORIENTATIONS), np.float32), out)
        return out


def octave(view: View, number: int) -> Array:
    """The pixels, halved `number` times."""

    def make() -> Array:
        out = np.empty([side >> number for side in view.pixels.shape], np.float32)
        channels.halve(octave(view, number - 1), out)
        return frozen(out)

    return view.remember(("pixels", "octave", number), make) if number else view.pixels


def make_level(view: View, cell: float, margin: float, blur: float) -> Level:
    """The channels for one cell size, over the view's bounds and a margin."""
    (left, top), (right, bottom) = view.bounds.tolist()
    rows = view.to_index[:2].tolist()
    centre = [a * (left + right) / 2 + b * (top + bottom) / 2 + shift for a, b, shift in rows]
    reach = [abs(a) * ((right - left) / 2 + margin) + abs(b) * ((bottom - top) / 2 + margin) for a, b, _ in rows]
    steps, sizes = (cell / 4 * view.zoom / view.image.spacing).tolist(), view.image.pixels.shape[::-1]
    # The smallest octave that is sharp enough.
    number = int(min(max(math.log2(min(steps) / 1.2), 0), math.log2(min(sizes)) - 1))
    to_map, taps, counts = view.to_index[:2].copy(), [], []
    for axis, (step, size) in enumerate(zip(steps, sizes, strict=True)):
        low, high = (min(max(centre[axis] + side * reach[axis], -0.5), size - 0.5) for side in (-1, 1))
        # Resampled pixels lie at low + (i − ½)·step. The first and last serve the gradient, and the rest pair up.
        counts.append(max(round((high - low) / step / 2), 1))
        whole = math.ceil((2 * counts[-1] + 2) / LANES) * LANES
        taps.append(_taps((low - step / 2 + 0.5) / 2**number - 0.5, step / 2**number, whole, blur))
        to_map[axis, 2] -= low + step
        to_map[axis] /= 2 * step
    (lefts, across), (tops, down) = taps
    image = aligned(len(tops), len(lefts))
    row = np.empty(lefts[-1] - lefts[0] + across.shape[1], np.float32)
    channels.resample(octave(view, number), tops, down, lefts, across, row, image)
    maps, rows = aligned(counts[1], counts[0] * ORIENTATIONS), aligned(5, counts[0] * ORIENTATIONS)
    rows.fill(0)
    channels.orient(image, np.empty((4, len(lefts)), np.float32), rows, maps)
    return Level(maps, to_map)


def _taps(first: float, step: float, count: int, blur: float) -> tuple[Array, Array]:
    return gaussian_taps(first, step, count, math.sqrt(max((blur * step) ** 2 - 1 / 12, 0.25)))
