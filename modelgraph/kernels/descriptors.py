"""Descriptors read from maps of oriented gradients."""

import math

from modelgraph.arrays import Array
from modelgraph.kernels.channels import ORIENTATIONS
from modelgraph.kernels.jit import kernel
from modelgraph.kernels.lanes import load, reverse, root, splat, store, total


@kernel
def describe(maps: Array, to_map: Array, centres: Array, poses: Array, cells: Array, twice: Array, out: Array) -> None:
    """out[s, p] = the channels at `cells` round `centres[s, p]`, bilinear, as square roots, of unit length.

    The cells and the orientations are turned and scaled by `poses[s]`. `to_map` is a 2×3 similarity into the
    map's pixels, and may reflect. Off the map there is no gradient. `twice` is scratch space: each cell's
    channels go there twice over, so that turning them is a read at an offset.
    """
    n = ORIENTATIONS
    height, span, width = maps.shape[0], maps.shape[1], maps.shape[1] // n
    handed = 1 if to_map[0, 0] * to_map[1, 1] > to_map[0, 1] * to_map[1, 0] else -1
    for s in range(len(centres)):
        cos, sin = math.exp(poses[s, 6]) * math.cos(poses[s, 5]), math.exp(poses[s, 6]) * math.sin(poses[s, 5])
        ux, uy = to_map[0, 0] * cos + to_map[0, 1] * sin, to_map[1, 0] * cos + to_map[1, 1] * sin
        vx, vy = -handed * uy, handed * ux
        turn = handed * math.atan2(uy, ux) * n / (2 * math.pi) + n - (handed < 0)
        whole, part = int(turn) & (n - 1), splat(turn - int(turn))
        for p in range(centres.shape[1]):
            cx = to_map[0, 0] * centres[s, p, 0] + to_map[0, 1] * centres[s, p, 1] + to_map[0, 2]
            cy = to_map[1, 0] * centres[s, p, 0] + to_map[1, 1] * centres[s, p, 1] + to_map[1, 2]
            for c in range(len(cells)):
                x, y = cx + ux * cells[c, 0] + vx * cells[c, 1], cy + uy * cells[c, 0] + vy * cells[c, 1]
                seen = splat(0)
                if 0 <= x < width - 1 and 0 <= y < height - 1:
                    at, fx, fy = int(y) * span + int(x) * n, splat(x - int(x)), splat(y - int(y))
                    upper = load(maps, at) + fx * (load(maps, at + n) - load(maps, at))
                    lower = load(maps, at + span) + fx * (load(maps, at + span + n) - load(maps, at + span))
                    seen = upper + fy * (lower - upper)
                seen = seen if handed > 0 else reverse(seen)
                store(twice, 2 * c * n, seen)
                store(twice, (2 * c + 1) * n, seen)
            first, energy = (s * centres.shape[1] + p) * len(cells) * n, splat(0)
            for c in range(len(cells)):
                near = load(twice, 2 * c * n + whole)
                cell = root(near + part * (load(twice, 2 * c * n + whole + 1) - near))
                store(out, first + c * n, cell)
                energy = energy + cell * cell
            scale = splat(1 / math.sqrt(total(energy) + 1e-12))
            for c in range(len(cells)):
                store(out, first + c * n, load(out, first + c * n) * scale)
