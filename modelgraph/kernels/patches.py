"""Brightness and roughness of small patches."""

import math

import numpy as np

from modelgraph.arrays import Array
from modelgraph.kernels.jit import kernel


@kernel
def patch_statistics(pixels: Array, origin: Array, centres: Array, offsets: Array, out: Array) -> None:
    """The mean and standard deviation of the pixels nearest to `offsets` round each centre; NaN if it is outside.

    `pixels` is [z, y, x], and points are (x, y, z). The centres count from `origin`.
    """
    depth, height, width = pixels.shape
    x0, y0, z0 = origin[0] + 0.5, origin[1] + 0.5, origin[2] + 0.5
    for i in range(len(centres)):
        cx, cy, cz = x0 + centres[i, 0], y0 + centres[i, 1], z0 + centres[i, 2]
        if not (0 <= cx < width and 0 <= cy < height and 0 <= cz < depth):
            out[0, i] = out[1, i] = math.nan
            continue
        middle, summed, squares = float(pixels[int(cz), int(cy), int(cx)]), 0.0, 0.0
        for k in range(len(offsets)):
            x = min(max(int(cx + offsets[k, 0]), 0), width - 1)
            y = min(max(int(cy + offsets[k, 1]), 0), height - 1)
            z = min(max(int(cz + offsets[k, 2]), 0), depth - 1)
            value = float(pixels[np.uint64(z), np.uint64(y), np.uint64(x)]) - middle
            summed, squares = summed + value, squares + value * value
        mean = summed / len(offsets)
        out[0, i], out[1, i] = middle + mean, math.sqrt(max(squares / len(offsets) - mean * mean, 0.0))


@kernel
def match_brightness(seen: Array, usual: Array, slack: Array, weights: Array) -> tuple[float, float, float, float]:
    """The misfit, gain, offset and correlation. What stays further than `slack` from the usual loses its weight."""
    for _ in range(3):
        count, mean, centre = 1e-30, 0.0, 0.0
        for i in range(len(seen)):
            count, mean, centre = count + weights[i], mean + weights[i] * seen[i], centre + weights[i] * usual[i]
        mean, centre, ours, theirs, shared = mean / count, centre / count, 1e-30, 1e-30, 0.0
        for i in range(len(seen)):
            a, b = seen[i] - mean, usual[i] - centre
            ours, theirs, shared = ours + weights[i] * a * a, theirs + weights[i] * b * b, shared + weights[i] * a * b
        gain, misfit = math.sqrt(theirs / ours), 0.0
        for i in range(len(seen)):
            square = ((gain * (seen[i] - mean) - (usual[i] - centre)) / slack[i]) ** 2
            misfit += square if square < 1 else 1.0
            weights[i] *= square < 1
    return misfit, gain, centre - gain * mean, gain * shared / theirs
