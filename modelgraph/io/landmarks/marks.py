"""One case's landmarks, as its file gives them."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from modelgraph.arrays import Array


@dataclass(frozen=True, eq=False)
class Landmarks:
    points: Array
    """(n, 2) or (n, 3); NaN where a landmark is missing."""
    units: str | None = None
    """`px` or `mm`, if the format says."""
    faces: Array | None = None
    """A mesh's triangles."""
    names: tuple[str, ...] = ()
    """What the file calls each point, if that tells them apart."""
    axes: Literal["image", "y_up", "slicer", "fit"] = "image"
    """`y_up` counts from the bottom row. `slicer` is RAS, even on a picture. `fit` is as our results are."""
    scale: float | None = None
    """The length of one unit, which TPS may give."""


def named(points: Sequence[Sequence[float]] | Array, names: Sequence[str], units: str | None = None) -> Landmarks:
    """Names that are all numbers give the order. Names that repeat, or are blank, are dropped."""
    points = np.array(points, float)
    if "" in names or len({name.casefold() for name in names}) < len(points):
        return Landmarks(points, units)
    order = list(range(len(points)))
    if all(name.isdecimal() for name in names):
        order.sort(key=lambda place: int(names[place]))
    return Landmarks(points[order], units, names=tuple(names[place] for place in order))
