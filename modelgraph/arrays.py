"""The arrays that pass between layers."""

from typing import Any, TypeAlias

import numpy as np

Array: TypeAlias = np.ndarray[Any, Any]


def spaced_indices(count: int, most: int) -> Array:
    """At most `most` indices into `count` items, evenly spread from the first to the last."""
    return np.unique(np.linspace(0, count - 1, most).astype(int))
