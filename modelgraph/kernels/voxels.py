"""Descriptors read straight from a volume, so that their cost does not depend on its size."""

from typing import Any

import numpy as np

from modelgraph.arrays import Array
from modelgraph.kernels.jit import kernel

GRADIENTS, TONES = 6, 4
CHANNELS = GRADIENTS + TONES


@kernel
def resample(values: Array, starts: Array, taps: Array, out: Array) -> None:
    """out[a, j, b] = Σ taps[j, k]·values[a, starts[j] + k, b], with the edge repeated."""
    for a in range(out.shape[0]):
        for j in range(out.shape[1]):
            for b in range(out.shape[2]):
                out[a, j, b] = 0
            for k in range(taps.shape[1]):
                weight, source = taps[j, k], min(max(starts[j] + k, 0), values.shape[1] - 1)
                for b in range(out.shape[2] if weight else 0):
                    out[a, j, b] += weight * np.float32(values[a, source, b])


@kernel
def gather(flat: Array, size: Array, start: Array, axes: Array, sides: Array, out: Array) -> int:
    """out[k, j, i], flat = the volume at start + axes·(i, j, k), trilinear. Gives how many of these lie inside it.

    The volume is `flat`, with `size` voxels along x, y and z. Outside it, the edge's value continues.
    """
    width, height, depth = size[0], size[1], size[2]
    one, count, inside = np.uint64(1), 0, 0
    row, plane = np.uint64(width), np.uint64(width * height)
    for k in range(sides[2]):
        for j in range(sides[1]):
            x0 = start[0] + axes[0, 1] * j + axes[0, 2] * k
            y0 = start[1] + axes[1, 1] * j + axes[1, 2] * k
            z0 = start[2] + axes[2, 1] * j + axes[2, 2] * k
            for i in range(sides[0]):
                x, y, z = x0 + axes[0, 0] * i, y0 + axes[1, 0] * i, z0 + axes[2, 0] * i
                inside += (-0.5 < x < width - 0.5) & (-0.5 < y < height - 0.5) & (-0.5 < z < depth - 0.5)
                # Written so that NaN, too, ends inside the volume.
                x = min(x, width - 1.0001) if x > 0 else 0.0
                y = min(y, height - 1.0001) if y > 0 else 0.0
                z = min(z, depth - 1.0001) if z > 0 else 0.0
                fx, fy, fz = np.float32(x - int(x)), np.float32(y - int(y)), np.float32(z - int(z))
                a = np.uint64((int(z) * height + int(y)) * width + int(x))
                b, c, d = a + row, a + plane, a + row + plane
                near, nearer = flat[a] + fx * (flat[a + one] - flat[a]), flat[b] + fx * (flat[b + one] - flat[b])
                far, farther = flat[c] + fx * (flat[c + one] - flat[c]), flat[d] + fx * (flat[d + one] - flat[d])
                near, far = near + fy * (nearer - near), far + fy * (farther - far)
                out[np.uint64(count)] = near + fz * (far - near)
                count += 1
    return inside


@kernel
def _standardise(values: Array, mean: float, deviation: float) -> None:
    """With no deviation given, by the values' own."""
    if not deviation:
        mean = 0.0
        for i in range(len(values)):
            mean += values[i]
        mean /= len(values)
        for i in range(len(values)):
            deviation += (values[i] - mean) ** 2
        deviation = np.sqrt(deviation / len(values)) + 1e-4 * abs(mean) + 1e-30
    for i in range(len(values)):
        values[i] = min(max((values[i] - np.float32(mean)) / np.float32(deviation), np.float32(-3)), np.float32(3))


@kernel
def _channels(values: Array, row: int, plane: int, out: Array) -> None:
    """Of each cube of 8 values: the gradient's signed parts, at length √|gradient|, then 4 soft bins of its mean."""
    a, b, c, d, size = values, values[row:], values[plane:], values[row + plane :], len(values)
    e, f, g, h, count = a[1:], b[1:], c[1:], d[1:], len(d) - 1
    gx, gy, gz, mean, zero = out, out[2 * size :], out[4 * size :], out[9 * size :], np.float32(0)
    for i in range(count):
        gx[i] = (e[i] - a[i]) + (f[i] - b[i]) + (g[i] - c[i]) + (h[i] - d[i])
    for i in range(count):
        gy[i] = (b[i] - a[i]) + (f[i] - e[i]) + (d[i] - c[i]) + (h[i] - g[i])
    for i in range(count):
        gz[i] = (c[i] - a[i]) + (g[i] - e[i]) + (d[i] - b[i]) + (h[i] - f[i])
    for i in range(count):
        mean[i] = np.float32(1) / np.sqrt(np.sqrt(gx[i] * gx[i] + gy[i] * gy[i] + gz[i] * gz[i] + np.float32(1e-4)))
    for axis in range(3):
        rising, falling = out[2 * axis * size :], out[(2 * axis + 1) * size :]
        for i in range(count):
            part = rising[i] * mean[i]
            rising[i], falling[i] = part if part > zero else zero, -part if part < zero else zero
    for i in range(count):
        level = np.float32(0.125) * (a[i] + b[i] + c[i] + d[i] + e[i] + f[i] + g[i] + h[i]) + np.float32(1.5)
        mean[i] = min(max(level, zero), np.float32(TONES - 1))
    for tone in range(TONES):
        share = out[(GRADIENTS + tone) * size :]
        for i in range(count):
            part = np.float32(1) - abs(mean[i] - np.float32(tone))
            share[i] = part if part > zero else zero


@kernel
def _pool(values: Array, outer: Any, side: int, inner: Any, out: Array) -> None:
    """Along the middle axis of (outer, side, inner): every second weighted sum 1, 2, 1."""
    cells, step = side // 2 - 1, np.uint64(inner)
    for o in range(outer):
        for cell in range(cells):
            source, target = np.uint64((o * side + 2 * cell) * inner), np.uint64((o * cells + cell) * inner)
            for i in range(step):
                middle = source + step + i
                out[target + i] = values[middle - step] + np.float32(2) * values[middle] + values[middle + step]


@kernel
def _rescale(values: Array, length: float) -> None:
    energy = np.float32(1)  # so that the rounding errors of a flat region stay small
    for i in range(len(values)):
        energy += values[i] * values[i]
    for i in range(len(values)):
        values[i] *= np.float32(length) / np.sqrt(energy)


@kernel
def describe(
    flat: Array, size: Array, starts: Array, axes: Array, sides: Array, tones: Array, work: Array, out: Array
) -> None:
    """out[s, p] = (z, y, x, channel) cells of the lattice `gather(flat, size, starts[s, p], axes[s], sides)`.

    A cell is two steps of the lattice wide. `tones` are the mean and deviation that standardise the values.
    The descriptor has unit length, or is zero if the lattice misses the volume. `work` is (3, CHANNELS·lattice).
    """
    nx, ny, nz = sides[0], sides[1], sides[2]
    values, cy, cz = work[0][: nx * ny * nz], ny // 2 - 1, nz // 2 - 1
    pooled, cells = work[2][: out.shape[2]], out.shape[2] // CHANNELS
    for s in range(starts.shape[0]):
        for p in range(starts.shape[1]):
            seen = gather(flat, size, starts[s, p], axes[s], sides, values) > 0
            _standardise(values, tones[0], tones[1])
            _channels(values, nx, nx * ny, work[1])
            _pool(work[1], np.int64(CHANNELS), nz, nx * ny, work[2])
            _pool(work[2], CHANNELS * cz, ny, nx, work[1])
            _pool(work[1], CHANNELS * cz * cy, nx, np.int64(1), pooled)
            _rescale(pooled[: GRADIENTS * cells], 0.8 * seen)
            _rescale(pooled[GRADIENTS * cells :], 0.6 * seen)
            for cell in range(cells):
                for channel in range(CHANNELS):
                    out[s, p, cell * CHANNELS + channel] = pooled[channel * cells + cell]
