"""2D images to maps of oriented gradients."""

import math

import numpy as np

from modelgraph.arrays import Array
from modelgraph.kernels.jit import kernel

ORIENTATIONS = 8
BORDER = 2  # of zeros round a map, which the blur reads
BLOCK = 16  # rows resampled between transposing writes


@kernel
def halve(image: Array, out: Array) -> None:
    """The mean of each 2×2 block."""
    for y in range(out.shape[0]):
        upper, lower, row = image[2 * y], image[2 * y + 1], out[y]
        for x in range(len(row)):
            total = np.float32(upper[2 * x]) + np.float32(upper[2 * x + 1])
            row[x] = np.float32(0.25) * (total + np.float32(lower[2 * x]) + np.float32(lower[2 * x + 1]))


@kernel
def resample_rows(image: Array, left: int, top: float, step: float, sigma: float, rows: Array, out: Array) -> None:
    """out[x, j] = the Gaussian mean of image[y, left + x] round y = top + j·step. Twice makes a 2D resampling."""
    width, count = out.shape
    reach = 2.3 * sigma
    for first in range(0, count, BLOCK):
        block = min(BLOCK, count - first)
        for j in range(block):
            centre, row = top + (first + j) * step, rows[j]
            low, high = math.ceil(centre - reach), math.floor(centre + reach)
            total = 0.0
            for y in range(low, high + 1):
                total += math.exp(-0.5 * ((y - centre) / sigma) ** 2)
            for x in range(width):
                row[x] = 0
            for y in range(low, high + 1):
                weight = np.float32(math.exp(-0.5 * ((y - centre) / sigma) ** 2) / total)
                source = image[min(max(y, 0), len(image) - 1)][left:]
                for x in range(width):
                    row[x] += weight * np.float32(source[x])
        for x in range(width):
            column = out[x][first:]
            for j in range(block):
                column[j] = rows[j, x]


@kernel
def _rooted_gradient(image: Array, y: int, along: Array, across: Array) -> None:
    """The gradient of row `y`, without its ends, scaled to the length √|gradient|."""
    before, after, above, below = image[y], image[y][2:], image[y - 1][1:], image[y + 1][1:]
    for x in range(len(before) - 2):
        gx, gy = after[x] - before[x], below[x] - above[x]
        scale = np.float32(1) / np.sqrt(np.sqrt(gx * gx + gy * gy + np.float32(1e-30)))
        along[x], across[x] = gx * scale, gy * scale


@kernel
def orient(image: Array, rows: Array, out: Array) -> None:
    """Share each gradient between its two nearest of 8 directions, and sum 2×2. `image` has a margin of one pixel.

    With u along a direction and v across it, that direction's share is max(0, u − |v|).
    """
    width, zero = image.shape[1] - 2, np.float32(0)
    a, b, c, d, share = rows[0], rows[1], rows[2], rows[3], rows[4]
    for y in range(out.shape[0] - 2 * BORDER):
        _rooted_gradient(image, 2 * y + 1, a, b)
        _rooted_gradient(image, 2 * y + 2, c, d)
        for k in range(ORIENTATIONS):
            cos, sin = np.float32(math.cos(k * math.pi / 4)), np.float32(math.sin(k * math.pi / 4))
            for x in range(width):
                upper = cos * a[x] + sin * b[x] - abs(cos * b[x] - sin * a[x])
                lower = cos * c[x] + sin * d[x] - abs(cos * d[x] - sin * c[x])
                share[x] = (upper if upper > zero else zero) + (lower if lower > zero else zero)
            target = out[y + BORDER][BORDER * ORIENTATIONS + k :]
            for x in range(width // 2):
                target[ORIENTATIONS * x] = share[2 * x] + share[2 * x + 1]


@kernel
def _five_taps(a: Array, b: Array, c: Array, d: Array, e: Array, out: Array) -> None:
    """A Gaussian of 0.8 pixels."""
    for x in range(len(out)):
        out[x] = np.float32(0.0219) * (a[x] + e[x]) + np.float32(0.2285) * (b[x] + d[x]) + np.float32(0.4992) * c[x]


@kernel
def blur(maps: Array, row: Array, out: Array) -> None:
    """Blur interleaved channels in x and y, inside the border."""
    n = ORIENTATIONS
    for y in range(BORDER, len(maps) - BORDER):
        _five_taps(maps[y - 2], maps[y - 1], maps[y], maps[y + 1], maps[y + 2], row)
        _five_taps(row, row[n:], row[2 * n :], row[3 * n :], row[4 * n :], out[y][2 * n : len(row) - 2 * n])
