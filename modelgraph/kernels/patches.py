"""Brightness and roughness of small patches."""

import math

from modelgraph.arrays import Array
from modelgraph.kernels.jit import kernel


@kernel
def patch_statistics(pixels: Array, centres: Array, offsets: Array, out: Array) -> None:
    """The mean and standard deviation of the pixels nearest to `offsets` round each centre; NaN if it is outside.

    `pixels` is [z, y, x], and points are (x, y, z).
    """
    depth, height, width = pixels.shape
    for i in range(len(centres)):
        cx, cy, cz = centres[i, 0] + 0.5, centres[i, 1] + 0.5, centres[i, 2] + 0.5
        if not (0 <= cx < width and 0 <= cy < height and 0 <= cz < depth):
            out[0, i] = out[1, i] = math.nan
            continue
        middle, summed, squares = float(pixels[int(cz), int(cy), int(cx)]), 0.0, 0.0
        for k in range(len(offsets)):
            x = min(max(int(cx + offsets[k, 0]), 0), width - 1)
            y = min(max(int(cy + offsets[k, 1]), 0), height - 1)
            z = min(max(int(cz + offsets[k, 2]), 0), depth - 1)
            value = float(pixels[z, y, x]) - middle
            summed, squares = summed + value, squares + value * value
        mean = summed / len(offsets)
        out[0, i], out[1, i] = middle + mean, math.sqrt(max(squares / len(offsets) - mean * mean, 0.0))
