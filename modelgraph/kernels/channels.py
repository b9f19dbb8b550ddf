"""2D images to maps of oriented gradients."""

import math

import numpy as np

from modelgraph.arrays import Array
from modelgraph.kernels.jit import kernel
from modelgraph.kernels.lanes import LANES, excess, load, splat, store, total

ORIENTATIONS = LANES
REACH = 2.3  # of a Gaussian, in standard deviations
_ANGLES = np.arange(ORIENTATIONS) * 2 * np.pi / ORIENTATIONS
_DIRECTIONS = np.array([np.cos(_ANGLES), np.sin(_ANGLES)], np.float32)


@kernel
def halve(image: Array, out: Array) -> None:
    """The mean of each 2×2 block."""
    for y in range(out.shape[0]):
        upper, lower, row = image[2 * y], image[2 * y + 1], out[y]
        for x in range(len(row)):
            pair = np.float32(upper[2 * x]) + np.float32(upper[2 * x + 1])
            row[x] = np.float32(0.25) * (pair + np.float32(lower[2 * x]) + np.float32(lower[2 * x + 1]))


@kernel
def gaussian_taps(first: float, step: float, sigma: float, starts: Array, taps: Array) -> None:
    """For each centre first + j·step: where its weights start, and the weights, which sum to 1."""
    for j in range(len(starts)):
        centre = first + j * step
        starts[j] = math.ceil(centre - REACH * sigma)
        # Each weight is the last times a ratio, and each ratio the last times a constant.
        offset, weight, summed = starts[j] - centre, 1.0, 0.0
        ratio, bend = math.exp(-(offset + 0.5) / sigma**2), math.exp(-1 / sigma**2)
        for k in range(taps.shape[1]):
            taps[j, k] = weight if offset + k <= REACH * sigma else 0.0
            summed += taps[j, k]
            weight, ratio = weight * ratio, ratio * bend
        for k in range(taps.shape[1]):
            taps[j, k] /= summed


@kernel
def resample(image: Array, tops: Array, down: Array, lefts: Array, across: Array, row: Array, out: Array) -> None:
    """Separable weighted means, with the image's edge repeated. `row` starts at the column `lefts[0]`."""
    first = min(max(lefts[0], 0), image.shape[1] - 1)
    before = min(max(first - lefts[0], 0), len(row) - 1)
    inside = row[before : before + image.shape[1] - first]
    for y in range(len(out)):
        for x in range(len(inside)):
            inside[x] = 0
        for k in range(down.shape[1]):
            weight, source = down[y, k], image[min(max(tops[y] + k, 0), len(image) - 1)][first:]
            for x in range(len(inside) if weight else 0):
                inside[x] += weight * np.float32(source[x])
        for x in range(before):
            row[x] = inside[0]
        for x in range(before + len(inside), len(row)):
            row[x] = inside[-1]
        target, width = out[y], across.shape[1]
        for x in range(len(target)):
            at = lefts[x] - lefts[0]
            summed = load(row, at) * load(across, x * width)
            for k in range(1, width // LANES):
                summed = summed + load(row, at + k * LANES) * load(across, x * width + k * LANES)
            target[x] = total(summed)


@kernel
def _rooted_gradient(image: Array, y: int, along: Array, across: Array) -> None:
    """The gradient of row `y`, without its ends, scaled to the length √|gradient|."""
    before, after, above, below = image[y], image[y][2:], image[y - 1][1:], image[y + 1][1:]
    for x in range(len(before) - 2):
        gx, gy = after[x] - before[x], below[x] - above[x]
        scale = np.float32(1) / np.sqrt(np.sqrt(gx * gx + gy * gy + np.float32(1e-30)))
        along[x], across[x] = gx * scale, gy * scale


@kernel
def _five_taps(values: Array, a: int, b: int, c: int, d: int, e: int) -> Array:
    """A Gaussian of 0.8 pixels."""
    outer, inner = load(values, a) + load(values, e), load(values, b) + load(values, d)
    return splat(0.0219) * outer + splat(0.2285) * inner + splat(0.4992) * load(values, c)


@kernel
def orient(image: Array, gradients: Array, rows: Array, out: Array) -> None:
    """Share each gradient between its two nearest of 8 directions, sum 2×2, and blur.

    With u along a direction and v across it, that direction's share is max(0, u − |v|). `image` has a margin of one
    pixel. `rows` holds the last five rows, blurred across, then a sixth in the making; it starts as zeros.
    """
    n, height, width = ORIENTATIONS, out.shape[0], out.shape[1] // ORIENTATIONS
    cos, sin, span = load(_DIRECTIONS, 0), load(_DIRECTIONS, n), rows.shape[1]
    fresh = 5 * span + 2 * n
    for y in range(height + 2):
        for half in range(2 if y < height else 0):
            _rooted_gradient(image, 2 * y + 1 + half, gradients[2 * half], gradients[2 * half + 1])
        for x in range(width):
            summed = splat(0)
            for corner in range(4):
                pair, column = corner & 2, 2 * x + (corner & 1)
                gx, gy = splat(gradients[pair, column]), splat(gradients[pair + 1, column])
                summed = summed + excess(cos * gx + sin * gy, cos * gy - sin * gx)
            store(rows, fresh + x * n, summed if y < height else splat(0))
        for x in range(width):
            at = fresh + x * n
            store(rows, y % 5 * span + x * n, _five_taps(rows, at - 2 * n, at - n, at, at + n, at + 2 * n))
        a, b, c, d, e = (y + 1) % 5 * span, (y + 2) % 5 * span, (y + 3) % 5 * span, (y + 4) % 5 * span, y % 5 * span
        for x in range(width if y >= 2 else 0):
            at = x * n
            store(out, (y - 2) * width * n + at, _five_taps(rows, a + at, b + at, c + at, d + at, e + at))


@kernel
def even(maps: Array) -> None:
    """Divide each pixel's channels by √(their energy + the mean energy), which weakens strong edges."""
    mean, count = 1e-30, 1e-30
    for at in range(0, maps.size, ORIENTATIONS):
        energy = total(load(maps, at) * load(maps, at))
        mean, count = mean + energy, count + (energy > 1e-12)
    for at in range(0, maps.size, ORIENTATIONS):
        pixel = load(maps, at)
        store(maps, at, pixel * splat(1 / math.sqrt(total(pixel * pixel) + mean / count)))
