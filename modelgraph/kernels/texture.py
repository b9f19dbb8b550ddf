"""Textures: sampling through a warp, projecting on principal textures, and comparing.

Each step is its own short loop over a block of float32, so that all but the fetch and the histogram vectorise.
"""

import math
from typing import NamedTuple

import numpy as np

from modelgraph.arrays import Array
from modelgraph.kernels.jit import kernel
from modelgraph.kernels.pose import POSE, apply, load
from modelgraph.kernels.tape import Operations, Terms, objective

SIMILARITIES = ("mi", "nmi", "ncc", "ssd")
MI, NMI, NCC, SSD = range(4)
BLOCK = 512  # samples, so that the steps between position and value stay in the first cache
BINS = 32
REACH = 2.5  # standard deviations that the bins cover on each side
WHITE = 65535


class Textures(NamedTuple):
    table: Array
    """A row for each: samples, dimension, shape modes, texture modes, similarity, bins, first slot, first number."""
    slots: Array
    numbers: Array
    """Each one's warp (1 + shape modes, dimension, samples), then its mean and modes (1 + texture modes, samples)."""
    entropies: Array
    """n·log n for every count."""


class Levels(NamedTuple):
    """The image that each texture reads."""

    table: Array
    """A row for each: width, height, depth, first quad."""
    to_level: Array
    """(textures, 3, 4): from model space to a column, row and slice."""
    quads: Array
    """For each pixel, its 2×2 neighbourhood as four 16-bit values, so that one read serves an interpolation."""


class Work(NamedTuple):
    rows: Array
    """(8, samples or more)"""
    indices: Array
    quads: Array
    counts: Array

    @classmethod
    def of(cls, samples: int) -> "Work":
        size = -(-samples // BLOCK) * BLOCK + 80  # rows a multiple of 4 kB apart would share cache sets
        counts = np.zeros(BINS * BINS + 2 * BINS, np.uint32)
        return cls(np.zeros((8, size), np.float32), np.zeros(size, np.uint32), np.zeros(BLOCK, np.uint64), counts)


@kernel
def pack(pixels: Array, width: int, low: float, gain: float, quads: Array) -> None:
    """`pixels` is flat. The last column and row get quads that are never read."""
    a, b, c, d, low, gain = pixels, pixels[1:], pixels[width:], pixels[width + 1 :], np.float32(low), np.float32(gain)
    for i in range(len(d)):
        upper = np.uint32((a[i] - low) * gain) | np.uint32((b[i] - low) * gain) << np.uint32(16)
        lower = np.uint32((c[i] - low) * gain) | np.uint32((d[i] - low) * gain) << np.uint32(16)
        quads[i] = np.uint64(upper) | np.uint64(lower) << np.uint64(32)


@kernel
def _add(first: Array, factor: float, second: Array, out: Array) -> None:
    for i in range(len(out)):
        out[i] = first[i] + np.float32(factor) * second[i]


@kernel
def _accumulate(factor: float, row: Array, out: Array) -> None:
    for i in range(len(out)):
        out[i] += np.float32(factor) * row[i]


@kernel
def _dot(a: Array, b: Array) -> float:
    total = np.float32(0)
    for i in range(len(a)):
        total += a[i] * b[i]
    return total


@kernel
def _along(row: Array, point: tuple[float, float, float]) -> float:
    return row[0] * point[0] + row[1] * point[1] + row[2] * point[2] + row[3]


@kernel
def _fetch(quads: Array, indices: Array, across: Array, down: Array, fetched: Array, out: Array) -> None:
    """Bilinear interpolation."""
    for i in range(len(out)):
        fetched[i] = quads[indices[i]]
    for i in range(len(out)):
        upper, lower = np.uint32(fetched[i]), np.uint32(fetched[i] >> np.uint64(32))
        a, b = np.float32(np.int32(upper & WHITE)), np.float32(np.int32(upper >> 16))
        c, d = np.float32(np.int32(lower & WHITE)), np.float32(np.int32(lower >> 16))
        a, c = a + across[i] * (b - a), c + across[i] * (d - c)
        out[i] = a + down[i] * (c - a)


@kernel
def sample(
    warp: Array, dimension: int, parameters: Array, size: Array, to_level: Array, quads: Array, work: Work, out: Array
) -> bool:
    """The level at pose(warp[0] + Σ coefficient·warp[k]), with zero mean and unit variance. False if it is flat."""
    count, pose, rows = len(out), load(parameters), work.rows
    corners = apply(pose, 0.0, 0.0, 0.0), apply(pose, 1.0, 0.0, 0.0), apply(pose, 0.0, 1.0, 0.0)
    above = apply(pose, 0.0, 0.0, 1.0 if dimension == 3 else 0.0)
    for first in range(0, count, BLOCK):
        n = min(BLOCK, count - first)
        for axis in range(dimension):
            local, grid = rows[axis][:n], warp[axis * count + first :]
            _add(grid, 0.0, grid, local)
            for k in range(len(parameters) - POSE):
                if parameters[POSE + k] != 0:
                    _accumulate(parameters[POSE + k], grid[(k + 1) * dimension * count :], local)
        x, y, z, indices = rows[0], rows[1], rows[dimension - 1], work.indices
        for axis in range(dimension - 1, -1, -1):
            row, fraction = to_level[axis], rows[3 + axis]
            origin = _along(row, corners[0])
            a, b = np.float32(_along(row, corners[1]) - origin), np.float32(_along(row, corners[2]) - origin)
            c, last = np.float32(_along(row, above) - origin), np.float32((size[axis] - 1) * (1 - 1e-6))
            stride = np.uint32(size[axis] if axis < dimension - 1 else 0)
            for i in range(n):
                at = np.float32(origin) + a * x[i] + b * y[i] + c * z[i]
                at = at if at > np.float32(0) else np.float32(0)  # NaN too stays on the image
                at = at if at < last else last
                whole = np.int32(at)
                fraction[i], indices[i] = at - np.float32(whole), indices[i] * stride + np.uint32(whole)
        values = out[first : first + n]
        _fetch(quads, indices, rows[3], rows[4], work.quads, values)
        if dimension == 3:
            _fetch(quads[size[0] * size[1] :], indices, rows[3], rows[4], work.quads, x[:n])
            for i in range(n):
                values[i] += rows[5][i] * (x[i] - values[i])
    total, squares = np.float32(0), np.float32(0)
    for i in range(count):
        total += out[i] - out[0]
    mean = out[0] + total / np.float32(count)
    for i in range(count):
        squares += (out[i] - mean) * (out[i] - mean)
    flat = squares < 0.01 * count
    gain = np.float32(0 if flat else math.sqrt(count / squares))
    for i in range(count):
        out[i] = (out[i] - mean) * gain
    return not flat


@kernel
def _bin(value: float, bins: int) -> int:
    at, last = value * np.float32(bins / (2 * REACH)) + np.float32(bins / 2), np.float32(bins - 1)
    at = at if at > np.float32(0) else np.float32(0)
    return np.int32(at if at < last else last)


@kernel
def _entropies(a: Array, b: Array, bins: int, table: Array, work: Work) -> tuple[float, float]:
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
def dissimilarity(textures: Textures, levels: Levels, t: int, parameters: Array, work: Work) -> float:
    """Of texture `t`'s sample and its reconstruction, from 0 to 1."""
    row, level = textures.table[t], levels.table[t]
    count, dimension, similarity, warp = row[0], row[1], row[4], textures.numbers[row[7] :]
    seen, rebuilt = work.rows[6][:count], work.rows[7][:count]
    if not sample(warp, dimension, parameters, level, levels.to_level[t], levels.quads[level[3] :], work, seen):
        return 1.0
    mean = warp[(1 + row[2]) * dimension * count :]
    _add(mean, 0.0, mean, rebuilt)
    for k in range(1, row[3] + 1):  # the stored mean has no part along the modes
        _accumulate(_dot(seen, mean[k * count :]), mean[k * count :], rebuilt)
    if similarity == NCC:
        return 0.5 - 0.5 * _dot(seen, rebuilt) / math.sqrt(count * _dot(rebuilt, rebuilt) + 1e-30)
    if similarity == SSD:
        _accumulate(-1.0, seen, rebuilt)
        return 1 - 1 / (1 + _dot(rebuilt, rebuilt) / count)
    apart, joint = _entropies(seen, rebuilt, row[5], textures.entropies, work)
    return 1 / (1 + apart - joint) if similarity == MI else (joint + 1e-9) / (apart + 1e-9)


@kernel
def textured_objective(
    operations: Operations,
    priors: Terms,
    evidence: Terms,
    variables: Array,
    x: Array,
    values: Array,
    adjoint: Array,
    scratch: Array,
    gradient: Array,
    textures: Textures,
    levels: Levels,
    weights: Array,
    work: Work,
) -> float:
    """The tape's objective, plus each texture's weighted dissimilarity."""
    energy = objective(operations, priors, evidence, variables, x, values, adjoint, scratch, gradient)
    for t in range(len(weights)):
        if weights[t] != 0:
            slots, parameters = textures.slots[textures.table[t, 6] :], scratch[: POSE + textures.table[t, 2]]
            for i in range(len(parameters)):
                parameters[i] = values[slots[i]]
            energy += weights[t] * dissimilarity(textures, levels, t, parameters, work)
    return energy
