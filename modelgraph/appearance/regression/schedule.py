"""The scales at which a source's `regression` nodes look."""

import math
from typing import NamedTuple

import numpy as np

from modelgraph.appearance.features import FeatureExtractor
from modelgraph.appearance.protocol import Scene
from modelgraph.arrays import spaced_indices

# By dimension. A volume's detector is less exact, and its finer scales gain too little for their cost.
FIRST_CELL, LAST_CELL = {2: 2, 3: 3.5}, {2: 0.16, 3: 0.3}  # times the mean shape's error
CELL_RATIO = {2: 1.33, 3: 1.6}  # between successive scales
STRIDE = 3  # the most scales that a node with a limit goes down at once


class Scale(NamedTuple):
    spacing: float
    """Of a descriptor's cells."""
    cell: float
    """Their size, which may be that of a coarser scale, so that a fit sums the image less often."""


def scale_schedule(scene: Scene, features: FeatureExtractor) -> list[Scale]:
    """From a scale that spans the mean shape's error down to what is worth resolving."""
    dimension = features.grid.shape[1]
    last = max(features.smallest_cell * scene.pixel, LAST_CELL[dimension] * scene.error)
    first = max(FIRST_CELL[dimension] * scene.error, 3 * last)
    sizes = np.geomspace(first, last, round(math.log(first / last, CELL_RATIO[dimension])) + 1).tolist()
    return [
        Scale(size, sizes[max(i - (i - len(sizes)) % features.scales_per_level, 0)]) for i, size in enumerate(sizes)
    ]


def chosen(count: int, most: int | None) -> list[int]:
    """Which of `count` scales a node takes. With a limit it starts at the second, and strides."""
    if most is None or most >= count:
        return list(range(count))
    return (1 + spaced_indices(min(count - 1, STRIDE * (most - 1) + 1), most)).tolist()
