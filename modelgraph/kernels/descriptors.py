"""Descriptors read from maps of oriented gradients."""

import math

import numpy as np

from modelgraph.arrays import Array
from modelgraph.kernels.channels import ORIENTATIONS
from modelgraph.kernels.jit import kernel


@kernel
def describe(maps: Array, to_map: Array, centres: Array, poses: Array, cells: Array, sample: Array, out: Array) -> None:
    """out[s, p] = the channels at `cells` round `centres[s, p]`, bilinear, with unit length.

    The cells and the orientations are turned and scaled by `poses[s]`. `to_map` is a 2×3 similarity into the
    map's pixels, and may reflect. Off the map there is no gradient.
    """
    n = ORIENTATIONS
    height, width = maps.shape[0], maps.shape[1] // n
    handed = 1 if to_map[0, 0] * to_map[1, 1] > to_map[0, 1] * to_map[1, 0] else -1
    one = np.float32(1)
    for s in range(len(centres)):
        cos, sin = math.exp(poses[s, 6]) * math.cos(poses[s, 5]), math.exp(poses[s, 6]) * math.sin(poses[s, 5])
        ux, uy = to_map[0, 0] * cos + to_map[0, 1] * sin, to_map[1, 0] * cos + to_map[1, 1] * sin
        vx, vy = -handed * uy, handed * ux
        turn = math.atan2(uy, ux) * n / (2 * math.pi) + n
        whole, part = int(turn), np.float32(turn - int(turn))
        for p in range(centres.shape[1]):
            cx = to_map[0, 0] * centres[s, p, 0] + to_map[0, 1] * centres[s, p, 1] + to_map[0, 2]
            cy = to_map[1, 0] * centres[s, p, 0] + to_map[1, 1] * centres[s, p, 1] + to_map[1, 2]
            descriptor = out[s, p]
            for c in range(len(cells)):
                x, y = cx + ux * cells[c, 0] + vx * cells[c, 1], cy + uy * cells[c, 0] + vy * cells[c, 1]
                cell = descriptor[c * n :]
                if not (0 <= x < width - 1 and 0 <= y < height - 1):
                    for k in range(n):
                        cell[k] = 0
                    continue
                fx, fy = np.float32(x - int(x)), np.float32(y - int(y))
                upper, lower = maps[int(y)][int(x) * n :], maps[int(y) + 1][int(x) * n :]
                w0, w1, w2, w3 = (one - fx) * (one - fy), fx * (one - fy), (one - fx) * fy, fx * fy
                for k in range(n):
                    sample[k] = w0 * upper[k] + w1 * upper[n + k] + w2 * lower[k] + w3 * lower[n + k]
                for k in range(n):
                    near = whole + handed * k
                    cell[k] = (one - part) * sample[near & (n - 1)] + part * sample[(near + 1) & (n - 1)]
            energy = np.float32(1e-30)
            for i in range(len(descriptor)):
                energy += descriptor[i] * descriptor[i]
            scale = one / np.sqrt(energy)
            for i in range(len(descriptor)):
                descriptor[i] *= scale
