"""Arithmetic on rows that stays in float32, so that a vector holds twice as many."""

from typing import Any

import numpy as np

from modelgraph.arrays import Array
from modelgraph.kernels.jit import kernel


@kernel
def accumulate(factor: float, row: Array, out: Array) -> None:
    for i in range(len(out)):
        out[i] += np.float32(factor) * np.float32(row[i])


@kernel
def dot(a: Array, b: Array) -> Any:
    total = np.float32(0)
    for i in range(len(a)):
        total += a[i] * b[i]
    return total


@kernel
def subtract_outer(left: Array, right: Array, out: Array) -> None:
    for i in range(len(left)):
        accumulate(-left[i], right, out[i])
