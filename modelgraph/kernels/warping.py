"""Resampling an image through a displacement field."""

from modelgraph.arrays import Array
from modelgraph.kernels.jit import inlined, kernel


@inlined
def _linear(values: Array, z: float, y: float, x: float) -> float:
    """Trilinear, with the edge repeated."""
    depth, height, width = values.shape
    z, y, x = min(max(z, 0.0), depth - 1.0), min(max(y, 0.0), height - 1.0), min(max(x, 0.0), width - 1.0)
    k, j, i = int(z), int(y), int(x)
    below, right, total = min(j + 1, height - 1), min(i + 1, width - 1), 0.0
    for layer in range(k, min(k + 2, depth)):
        upper = values[layer, j, i] * (i + 1 - x) + values[layer, j, right] * (x - i)
        lower = values[layer, below, i] * (i + 1 - x) + values[layer, below, right] * (x - i)
        total += (1 - abs(z - layer)) * (upper + (y - j) * (lower - upper))
    return total


@kernel
def warp(pixels: Array, field: Array, row: Array, out: Array) -> None:
    """out[z, y, x] = pixels at that index plus `field` (3, …), which is along x, y, z on a lattice that spans them.

    `row` is (3, the lattice's width) of scratch space.
    """
    depth, height, width = out.shape
    _, layers, rows, columns = field.shape
    for z in range(depth):
        for y in range(height):
            for axis in range(3):
                for i in range(columns):
                    row[axis, i] = _linear(
                        field[axis], z * (layers - 1) / max(depth - 1, 1), y * (rows - 1) / (height - 1), i
                    )
            for x in range(width):
                at = x * (columns - 1) / (width - 1)
                i = min(int(at), columns - 2)
                near, far = i + 1 - at, at - i
                dx, dy = near * row[0, i] + far * row[0, i + 1], near * row[1, i] + far * row[1, i + 1]
                out[z, y, x] = _linear(pixels, z + near * row[2, i] + far * row[2, i + 1], y + dy, x + dx)
