"""Gaussian means of an image, on a coarser grid along its own axes."""

import math

import numpy as np

from modelgraph.arrays import Array, aligned, frozen
from modelgraph.kernels import channels, voxels
from modelgraph.kernels.channels import REACH
from modelgraph.kernels.lanes import LANES


def gaussian_taps(first: float, step: float, count: int, sigma: float) -> tuple[Array, Array]:
    """For each centre first + i·step: where its weights start, and the weights, in whole vectors."""
    starts = np.empty(count, np.int64)
    taps = aligned(count, (int(2 * REACH * sigma) // LANES + 1) * LANES)
    channels.gaussian_taps(first, step, sigma, starts, taps)
    return starts, taps


def resampled(pixels: Array, firsts: Array, steps: Array, counts: Array, sigmas: Array) -> Array:
    """Gaussian means at first + i·step along each axis. The arguments are in the order x, y[, z]."""
    padded = [math.ceil(counts[0] / LANES) * LANES, *counts[1:]]
    (lefts, across), (tops, down), *through = map(gaussian_taps, firsts, steps, padded, sigmas)
    row = np.empty(lefts[-1] - lefts[0] + across.shape[1], np.float32)
    planes = pixels[None] if pixels.ndim == 2 else pixels
    values, whole = np.empty((len(planes), counts[1], counts[0]), np.float32), aligned(counts[1], padded[0])
    kind = pixels.dtype if pixels.dtype in (np.uint8, np.int16) else np.float32
    for plane, own in zip(planes, values, strict=True):
        channels.resample(frozen(np.ascontiguousarray(plane, kind)), tops, down, lefts, across, row, whole)
        own[:] = whole[:, : counts[0]]
    if not through:
        return values[0]
    out = np.empty(counts[::-1], np.float32)
    voxels.resample(values.reshape(len(values), -1), *through[0], out.reshape(len(out), -1))
    return out
