"""Textures: sampling through a warp, projecting on principal textures, and comparing.

Each step is its own short loop over a block of float32, so that all but the fetch and the histogram vectorise.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from modelgraph.arrays import LINE, Array, aligned
from modelgraph.kernels.jit import kernel
from modelgraph.kernels.pose import POSE, Pose, apply, invert, load
from modelgraph.kernels.rows import accumulate, dot

SIMILARITIES = ("mi", "nmi", "ncc", "ssd")
MI, NMI, NCC, SSD = range(4)
BLOCK = 512  # samples, so that the steps between position and value stay in the first cache
BINS = 16
REACH = 2.5  # standard deviations that the bins cover on each side
WHITE = 65535
Axis = tuple[np.float32, np.float32, np.float32, np.float32, np.float32]


class Packed(NamedTuple):
    """A texture model as the kernels read it."""

    samples: int
    dimension: int
    similarity: int
    bins: int
    warp: Array
    basis: Array
    """The mean and the modes, `padded` as the warp is."""
    entropies: Array
    """n·log n for every count."""


class Level(NamedTuple):
    """The part of an image that a fit may look at, smoothed for one step between samples."""

    quads: Array
    """For each pixel, its 2×2 neighbourhood as four 16-bit values, so that one read serves an interpolation."""
    size: Array
    """Width, height and depth."""
    to_level: Array
    """(3, 4): from model space to a column, row and slice."""


class Work(NamedTuple):
    rows: Array
    indices: Array
    quads: Array
    halves: Array
    """`quads` as pairs of 32 bits, of which a vector holds as many as it does floats."""
    counts: Array

    @classmethod
    def of(cls, samples: int) -> "Work":
        size = -(-samples // BLOCK) * BLOCK + 5 * LINE  # rows a multiple of 4 kB apart would share cache sets
        parts = [aligned(count) for count in (8 * size, size, 2 * BLOCK, BINS * BINS + 2 * BINS)]
        for part in parts:
            part.fill(0)
        indices, halves, counts = (part.view(np.uint32) for part in parts[1:])
        return cls(parts[0].reshape(8, size), indices, halves.view(np.uint64), halves, counts)


def padded(rows: Array) -> Array:
    """Flat, with each row filling whole cache lines."""
    flat = np.pad(rows.reshape(-1, rows.shape[-1]), ((0, 0), (0, -rows.shape[-1] % LINE))).ravel()
    return np.positive(flat, out=aligned(len(flat)))


@kernel
def pack(pixels: Array, width: int, low: np.float32, gain: np.float32, quads: Array) -> None:
    """`pixels` is flat. The last column and row get quads that are never read."""
    a, b, c, d = pixels, pixels[1:], pixels[width:], pixels[width + 1 :]
    for i in range(len(d)):
        upper = np.uint32((a[i] - low) * gain) | np.uint32((b[i] - low) * gain) << np.uint32(16)
        lower = np.uint32((c[i] - low) * gain) | np.uint32((d[i] - low) * gain) << np.uint32(16)
        quads[i] = np.uint64(upper) | np.uint64(lower) << np.uint64(32)


@kernel
def _add(first: Array, factor: float, second: Array, out: Array) -> None:
    for i in range(len(out)):
        out[i] = first[i] + np.float32(factor) * second[i]


@kernel
def _axis(pose: Pose, dimension: int, row: Array, size: int) -> Axis:
    """One axis of a level, as a function of the node's own x, y and z."""
    x, y, z = apply(invert(((0.0, 0.0, 0.0), pose[1], 1 / pose[2])), row[0], row[1], row[2])
    origin = row[0] * pose[0][0] + row[1] * pose[0][1] + row[2] * pose[0][2] + row[3]
    last = np.float32((size - 1) * (1 - 1e-6))
    return np.float32(x), np.float32(y), np.float32(z if dimension == 3 else 0), np.float32(origin), last


@kernel
def _locate(axis: Axis, x: np.float32, y: np.float32, z: np.float32) -> tuple[np.int32, np.float32]:
    """The pixel before a point, and how far past it the point is. Beyond the level, its edge continues."""
    at = axis[0] * x + axis[1] * y + axis[2] * z + axis[3]
    at = at if at > np.float32(0) else np.float32(0)  # for NaN too
    at = at if at < axis[4] else axis[4]
    return np.int32(at), at - np.float32(np.int32(at))


@kernel
def _fetch(quads: Array, work: Work, out: Array) -> None:
    """Bilinear interpolation."""
    indices, fetched, halves, across, down = work.indices, work.quads, work.halves, work.rows[3], work.rows[4]
    for i in range(len(out)):
        fetched[i] = quads[indices[i]]
    for i in range(len(out)):
        upper, lower = halves[2 * i], halves[2 * i + 1]
        a, b = np.float32(np.int32(upper & WHITE)), np.float32(np.int32(upper >> 16))
        c, d = np.float32(np.int32(lower & WHITE)), np.float32(np.int32(lower >> 16))
        a, c = a + across[i] * (b - a), c + across[i] * (d - c)
        out[i] = a + down[i] * (c - a)


@kernel
def _normalise(values: Array) -> bool:
    count, shift, total, squares = len(values), values[len(values) // 2], np.float32(0), np.float32(0)
    for i in range(count):
        total += values[i] - shift
        squares += (values[i] - shift) * (values[i] - shift)
    variance, mean = squares / count - (total / count) ** 2, np.float32(shift + total / count)
    gain = np.float32(1 / math.sqrt(variance) if variance > 0.01 else 0)
    for i in range(count):
        values[i] = (values[i] - mean) * gain
    return bool(gain > 0)


@kernel
def sample(texture: Packed, level: Level, parameters: Array, work: Work, out: Array) -> bool:
    """The level at pose(warp[0] + Σ coefficient·warp[k]), with zero mean and unit variance. False if it is flat."""
    (quads, size, to_level), warp, dimension = level, texture.warp, texture.dimension
    pose, shape, length = load(parameters), parameters[POSE:], -(-len(out) // LINE) * LINE
    columns, rows = _axis(pose, dimension, to_level[0], size[0]), _axis(pose, dimension, to_level[1], size[1])
    slices = _axis(pose, dimension, to_level[2], size[2])
    width, plane = np.uint32(size[0]), np.uint32(size[0] * size[1])
    x, y, z, indices = work.rows[0], work.rows[1], work.rows[dimension - 1], work.indices
    across, down, deep = work.rows[3], work.rows[4], work.rows[5]
    for first in range(0, len(out), BLOCK):
        values = out[first : first + BLOCK]
        for axis in range(dimension):
            local, grid = work.rows[axis][: len(values)], warp[axis * length + first :]
            _add(grid, shape[0] if len(shape) else 0.0, grid[dimension * length if len(shape) else 0 :], local)
            for k in range(1, len(shape)):
                if abs(shape[k]) > 1e-5:  # the modes that a topology leaves out stay at zero, but for rounding
                    accumulate(shape[k], grid[(k + 1) * dimension * length :], local)
        for i in range(len(values)):
            (column, across[i]), (row, down[i]) = _locate(columns, x[i], y[i], z[i]), _locate(rows, x[i], y[i], z[i])
            indices[i] = column + row * width
        for i in range(len(values) if dimension == 3 else 0):
            layer, deep[i] = _locate(slices, x[i], y[i], z[i])
            indices[i] += layer * plane
        _fetch(quads, work, values)
        if dimension == 3:
            _fetch(quads[plane:], work, x[: len(values)])
            for i in range(len(values)):
                values[i] += deep[i] * (x[i] - values[i])
    return _normalise(out)


@kernel
def _bin(value: float, bins: int) -> np.int32:
    at, last = value * np.float32(bins / (2 * REACH)) + np.float32(bins / 2), np.float32(bins - 1)
    at = at if at > np.float32(0) else np.float32(0)
    return np.int32(at if at < last else last)


@kernel
def _entropies(a: Array, b: Array, bins: int, table: Array, work: Work) -> tuple[Any, Any]:
    """H(a) + H(b), and H(a, b)."""
    count, cells, counts = len(a), work.indices, work.counts
    for i in range(count):
        cells[i] = _bin(a[i], bins) * BINS + _bin(b[i], bins)
    for i in range(len(counts)):
        counts[i] = 0
    for i in range(count):
        counts[cells[i]] += 1
    joint, apart, margins = np.float32(0), np.float32(0), counts[BINS * BINS :]
    for i in range(bins):
        row, total = counts[i * BINS :], 0
        for j in range(BINS):
            margins[j] += row[j]
            total += row[j]
        margins[BINS + i] = total
    for i in range(BINS * bins):
        joint += table[counts[i]]
    for i in range(2 * BINS):
        apart += table[margins[i]]
    return 2 * math.log(count) - apart / count, math.log(count) - joint / count


@kernel
def dissimilarity(texture: Packed, level: Level, parameters: Array, work: Work) -> float:
    """Of the texture's sample and its reconstruction, from 0 to 1."""
    count, similarity, mean = texture.samples, texture.similarity, texture.basis
    seen, rebuilt = work.rows[6][:count], work.rows[7][:count]
    if not sample(texture, level, parameters, work, seen):
        return 1.0
    length = -(-count // LINE) * LINE
    _add(mean, 0.0, mean, rebuilt)
    for k in range(length, len(mean), length):  # the stored mean has no part along the modes
        accumulate(dot(seen, mean[k:]), mean[k:], rebuilt)
    if similarity == NCC:
        return 0.5 - 0.5 * dot(seen, rebuilt) / math.sqrt(count * dot(rebuilt, rebuilt) + 1e-30)
    if similarity == SSD:
        accumulate(-1.0, seen, rebuilt)
        return 1 - 1 / (1 + dot(rebuilt, rebuilt) / count)
    apart, joint = _entropies(seen, rebuilt, texture.bins, texture.entropies, work)
    return 1 / (1 + apart - joint) if similarity == MI else (joint + 1e-9) / (apart + 1e-9)
