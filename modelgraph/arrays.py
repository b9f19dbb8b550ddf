"""The arrays that pass between layers."""

import math
from collections.abc import Sequence
from typing import Any, TypeAlias, TypeVar

import numpy as np

Array: TypeAlias = np.ndarray[Any, Any]
T = TypeVar("T")
LINE = 16  # float32 in a cache line


def aligned(*shape: int) -> Array:
    """Empty float32 that start on a cache line, so that no vector straddles two."""
    count = math.prod(shape)
    block = np.empty(count + LINE, np.float32)
    return block[-block.ctypes.data // 4 % LINE :][:count].reshape(shape)


def frozen(array: Array) -> Array:
    """A read-only view. Kernels are compiled for each kind of array, so pixels always come as this kind."""
    view = array.view()
    view.flags.writeable = False
    return view


def spaced_indices(count: int, most: int) -> Array:
    """At most `most` indices into `count` items, evenly spread from the first to the last."""
    return np.unique(np.linspace(0, count - 1, most).astype(int))


def spaced(items: Sequence[T], most: int) -> list[T]:
    return [items[index] for index in spaced_indices(len(items), min(most, len(items)))]
