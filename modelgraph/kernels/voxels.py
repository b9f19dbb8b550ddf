"""Descriptors read straight from a volume, so that their cost does not depend on its size.

Eight are made at once, one in each lane of a vector. Scratch arrays count in such vectors.
"""

from modelgraph.arrays import Array
from modelgraph.kernels.jit import inlined, kernel
from modelgraph.kernels.lanes import LANES, clipped, excess, load, magnitude, root, splat, store, trilinear

GRADIENTS, TONES = 6, 4
CHANNELS = GRADIENTS + TONES


@kernel
def resample(values: Array, starts: Array, taps: Array, out: Array) -> None:
    """out[j] = Σ taps[j, k]·values[starts[j] + k], with the first and last row repeated."""
    for j in range(len(out)):
        row = out[j]
        for b in range(len(row)):
            row[b] = 0
        for k in range(taps.shape[1]):
            weight, source = taps[j, k], values[min(max(starts[j] + k, 0), len(values) - 1)]
            for b in range(len(row) if weight else 0):
                row[b] += weight * source[b]


@inlined
def _get(vectors: Array, index: int) -> Array:
    return load(vectors, LANES * index)


@inlined
def _put(vectors: Array, index: int, value: Array) -> None:
    store(vectors, LANES * index, value)


@inlined
def _within(index: Array, side: int) -> Array:
    return clipped(index, splat(0), splat((side - 1) * (1 - 1e-6)))


@inlined
def _depth(index: Array, side: int) -> Array:
    """Above 0 on the volume."""
    return excess(splat(side / 2), index - splat((side - 1) / 2))


@kernel
def _gather(volume: Array, frames: Array, sides: Array, out: Array) -> Array:
    """The volume at origin + axes·(i, j, k), with i fastest. Gives 1 where any of these lie inside it, else 0.

    `frames` are the origin and the three axes, each as x, y, z. Outside the volume, the edge's value continues.
    """
    depth, height, width = volume.shape
    inside, count = splat(0), 0
    for k in range(sides[2]):
        for j in range(sides[1]):
            x = _get(frames, 0) + _get(frames, 6) * splat(j) + _get(frames, 9) * splat(k)
            y = _get(frames, 1) + _get(frames, 7) * splat(j) + _get(frames, 10) * splat(k)
            z = _get(frames, 2) + _get(frames, 8) * splat(j) + _get(frames, 11) * splat(k)
            for _ in range(sides[0]):
                inside = inside + _depth(x, width) * _depth(y, height) * _depth(z, depth)
                _put(out, count, trilinear(volume, _within(x, width), _within(y, height), _within(z, depth)))
                x, y, z, count = x + _get(frames, 3), y + _get(frames, 4), z + _get(frames, 5), count + 1
    return inside / (inside + splat(1e-20))


@kernel
def _standardise(values: Array, count: int, tones: Array) -> None:
    """By the mean and deviation `tones`, or with no deviation given, by the values' own."""
    mean, deviation = splat(tones[0]), splat(tones[1])
    if not tones[1]:
        first, summed, squares = _get(values, 0), splat(0), splat(0)
        for i in range(count):
            summed = summed + (_get(values, i) - first)
        mean = first + summed / splat(count)
        for i in range(count):
            squares = squares + (_get(values, i) - mean) * (_get(values, i) - mean)
        deviation = root(squares / splat(count)) + splat(1e-4) * magnitude(mean) + splat(1e-30)
    gain = splat(1) / deviation
    for i in range(count):
        _put(values, i, clipped((_get(values, i) - mean) * gain, splat(-3), splat(3)))


@kernel
def _channels(values: Array, first: int, row: int, plane: int, out: Array) -> None:
    """Of each cube of 8 values in a row: the gradient's signed parts, at length √|gradient|, then 4 soft bins."""
    zero, huge = splat(0), splat(1e30)
    for i in range(row - 1):
        at, to = first + i, CHANNELS * i
        a, b, c, d = _get(values, at), _get(values, at + row), _get(values, at + plane), _get(values, at + row + plane)
        at += 1
        e, f, g, h = _get(values, at), _get(values, at + row), _get(values, at + plane), _get(values, at + row + plane)
        gx = (e - a) + (f - b) + (g - c) + (h - d)
        gy = (b - a) + (f - e) + (d - c) + (h - g)
        gz = (c - a) + (g - e) + (d - b) + (h - f)
        scale = splat(1) / root(root(gx * gx + gy * gy + gz * gz + splat(1e-4)))
        for part in (gx * scale, gy * scale, gz * scale):
            _put(out, to, clipped(part, zero, huge))
            _put(out, to + 1, clipped(zero - part, zero, huge))
            to += 2
        level = clipped(splat(0.125) * (a + b + c + d + e + f + g + h) + splat(1.5), zero, splat(TONES - 1))
        for tone in range(TONES):
            _put(out, to + tone, excess(splat(1), level - splat(tone)))


@kernel
def _pool(values: Array, sides: Array, row: Array, out: Array) -> None:
    """Each cell's channels, summed with the weights 1, 2, 1 along each axis."""
    nx, ny, nz = sides[0], sides[1], sides[2]
    cx, cy, cz = nx // 2 - 1, ny // 2 - 1, nz // 2 - 1
    for i in range(cx * cy * cz * CHANNELS):
        _put(out, i, splat(0))
    for k in range(nz - 1):
        for j in range(ny - 1):
            _channels(values, (k * ny + j) * nx, nx, nx * ny, row)
            for x in range(cx):
                for channel in range(CHANNELS):
                    at = 2 * x * CHANNELS + channel
                    summed = _get(row, at) + splat(2) * _get(row, at + CHANNELS) + _get(row, at + 2 * CHANNELS)
                    _put(row, x * CHANNELS + channel, summed)
            weight = splat((1 + (j & 1)) * (1 + (k & 1)))
            for z in range(max((k - 1) >> 1, 0), min((k >> 1) + 1, cz)):
                for y in range(max((j - 1) >> 1, 0), min((j >> 1) + 1, cy)):
                    first = (z * cy + y) * cx * CHANNELS
                    for i in range(cx * CHANNELS):
                        _put(out, first + i, _get(out, first + i) + weight * _get(row, i))


@kernel
def _normalise(cells: Array, count: int, seen: Array) -> None:
    """The gradients to the length 0.8 and the tones to 0.6, and then the square roots of their shares of the sum."""
    summed = splat(1e-12)
    for first, last, length in ((0, GRADIENTS, 0.8), (GRADIENTS, CHANNELS, 0.6)):
        energy = splat(1)  # so that the rounding errors of a flat region stay small
        for cell in range(0, count, CHANNELS):
            for i in range(cell + first, cell + last):
                energy = energy + _get(cells, i) * _get(cells, i)
        gain = splat(length) * seen / root(energy)
        for cell in range(0, count, CHANNELS):
            for i in range(cell + first, cell + last):
                _put(cells, i, _get(cells, i) * gain)
                summed = summed + _get(cells, i)
    gain = splat(1) / summed
    for i in range(count):
        _put(cells, i, root(_get(cells, i) * gain))


@kernel
def describe(volume: Array, origins: Array, axes: Array, sides: Array, tones: Array, work: Array, out: Array) -> None:
    """out[n] = (z, y, x, channel) cells of a lattice with `sides` points along the rows of `axes`, from `origins[n]`.

    Each of `axes` serves an equal run of origins. A cell is two steps of the lattice wide. `tones` are the mean and
    deviation that standardise the values. The descriptor has unit length, or is zero if the lattice misses the volume.
    `work` is (4, vectors, LANES), with as many vectors as the lattice has points or the descriptor numbers.
    """
    frames, values, row, cells = work[0], work[1], work[2], work[3]
    for first in range(0, len(out), LANES):
        for lane in range(LANES):
            n = min(first + lane, len(out) - 1)
            own = axes[n // (len(out) // len(axes))]
            for d in range(3):
                frames[d, lane] = origins[n, d]
                for axis in range(3):
                    frames[3 + 3 * axis + d, lane] = own[axis, d]
        seen = _gather(volume, frames, sides, values)
        _standardise(values, sides[0] * sides[1] * sides[2], tones)
        _pool(values, sides, row, cells)
        _normalise(cells, out.shape[1], seen)
        for lane in range(min(LANES, len(out) - first)):
            for i in range(out.shape[1]):
                out[first + lane, i] = cells[i, lane]


@kernel
def profiles(volume: Array, frames: Array, sides: Array, out: Array) -> None:
    """For each vector of `frames` (n, 12, LANES), the values of `_gather` in `out` (n, lattice, LANES)."""
    for n in range(len(out)):
        _gather(volume, frames[n], sides, out[n])
