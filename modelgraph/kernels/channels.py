"""2D images to maps of oriented gradients."""

import math

import numpy as np

from modelgraph.arrays import Array
from modelgraph.kernels.jit import inlined, kernel
from modelgraph.kernels.lanes import LANES, excess, load, paired, splat, store, total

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


@inlined
def _two(row: Array, lefts: Array, across: Array, x: int, k: int) -> Array:
    """Four lanes each for the pixels `x` and `x + 1`, from eight of their taps."""
    width, at = across.shape[1], k - lefts[0]
    first = load(row, at + lefts[np.uint64(x)]) * load(across, x * width + k)
    return paired(first, load(row, at + lefts[np.uint64(x + 1)]) * load(across, (x + 1) * width + k))


@kernel
def resample(image: Array, tops: Array, down: Array, lefts: Array, across: Array, row: Array, out: Array) -> None:
    """Separable weighted means, with the image's edge repeated.

    `row` starts at the column `lefts[0]`, and the width of `out` is a multiple of 8.
    """
    first = min(max(lefts[0], 0), image.shape[1] - 1)
    before = min(max(first - lefts[0], 0), len(row) - 1)
    inside = row[before : before + image.shape[1] - first]
    for y in range(len(out)):
        for k in range(0, down.shape[1], 4):
            if k and not down[y, k]:
                break
            top, last = tops[y] + k, len(image) - 1
            a, b = image[min(max(top, 0), last)][first:], image[min(max(top + 1, 0), last)][first:]
            c, d = image[min(max(top + 2, 0), last)][first:], image[min(max(top + 3, 0), last)][first:]
            p, q, r, s, kept = down[y, k], down[y, k + 1], down[y, k + 2], down[y, k + 3], k > 0
            for x in range(len(inside)):
                summed = p * np.float32(a[x]) + q * np.float32(b[x]) + r * np.float32(c[x]) + s * np.float32(d[x])
                inside[x] = inside[x] + summed if kept else summed
        for x in range(before):
            row[x] = inside[0]
        for x in range(before + len(inside), len(row)):
            row[x] = inside[-1]
        for k in range(0, across.shape[1], LANES):
            for x in range(0, len(lefts), LANES):  # adding up eight pixels' lanes together halves the work
                first_four = paired(_two(row, lefts, across, x, k), _two(row, lefts, across, x + 2, k))
                last_four = paired(_two(row, lefts, across, x + 4, k), _two(row, lefts, across, x + 6, k))
                at, eight = y * len(lefts) + x, paired(first_four, last_four)
                store(out, at, eight + load(out, at) if k else eight)


@kernel
def _rooted_gradient(image: Array, y: int, along: Array, across: Array) -> None:
    """The gradient of row `y`, without its ends, scaled to the length √|gradient|."""
    before, after, above, below = image[y], image[y][2:], image[y - 1][1:], image[y + 1][1:]
    for x in range(len(before) - 2):
        gx, gy = after[x] - before[x], below[x] - above[x]
        scale = np.float32(1) / np.sqrt(np.sqrt(gx * gx + gy * gy + np.float32(1e-30)))
        along[x], across[x] = gx * scale, gy * scale


@inlined
def _blurred(a: Array, b: Array, c: Array, d: Array, e: Array) -> Array:
    """By a Gaussian of 0.8 pixels."""
    return splat(0.0219) * (a + e) + splat(0.2285) * (b + d) + splat(0.4992) * c


@inlined
def _shares(gradients: Array, pair: int, x: int) -> Array:
    """With u along a direction and v across it, that direction's share of a gradient is max(0, u − |v|)."""
    cos, sin = load(_DIRECTIONS, 0), load(_DIRECTIONS, ORIENTATIONS)
    gx, gy = splat(gradients[pair, np.uint64(x)]), splat(gradients[pair + 1, np.uint64(x)])
    return excess(cos * gx + sin * gy, cos * gy - sin * gx)


@kernel
def orient(image: Array, gradients: Array, rows: Array, out: Array) -> None:
    """Share each gradient between its two nearest of 8 directions, sum 2×2, and blur.

    `image` has a margin of one pixel. `rows` holds the last five rows, blurred across; it starts as zeros.
    """
    n, height, width, span = ORIENTATIONS, out.shape[0], out.shape[1] // ORIENTATIONS, rows.shape[1]
    for y in range(height + 2):
        for half in range(2 if y < height else 0):
            _rooted_gradient(image, 2 * y + 1 + half, gradients[2 * half], gradients[2 * half + 1])
        p, q, r, s, t = (y + 1) % 5 * span, (y + 2) % 5 * span, (y + 3) % 5 * span, (y + 4) % 5 * span, y % 5 * span
        b = c = d = e = splat(0)
        for x in range(width + 2):
            a, b, c, d, e = b, c, d, e, splat(0)
            if x < width and y < height:
                e = _shares(gradients, 0, 2 * x) + _shares(gradients, 0, 2 * x + 1)
                e = e + _shares(gradients, 2, 2 * x) + _shares(gradients, 2, 2 * x + 1)
            if x >= 2:
                at, newest = (x - 2) * n, _blurred(a, b, c, d, e)
                store(rows, t + at, newest)
                if y >= 2:
                    older = load(rows, p + at), load(rows, q + at), load(rows, r + at), load(rows, s + at)
                    store(out, (y - 2) * width * n + at, _blurred(older[0], older[1], older[2], older[3], newest))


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
