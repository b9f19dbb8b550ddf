"""Which landmarks make up each structure, and how they join up."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from modelgraph.arrays import Array
from modelgraph.io.archive import stored


@stored("anatomy")
@dataclass(frozen=True, eq=False)
class Anatomy:
    """Which of a source's landmarks a node has, and how they join up."""

    source: str
    indices: Array
    outlines: Sequence[Array] = ()
    """Runs of the node's own indices. Closed ones enclose by the even-odd rule, so one inside another is a hole."""
    closed: bool = False
    faces: Array | None = None
    """Triangles of the node's own indices."""

    @property
    def surface(self) -> Array | None:
        """The faces, or None if the node has not even one."""
        return self.faces if self.faces is not None and len(self.faces) else None

    @cached_property
    def adjacent_faces(self) -> Array:
        """(f, 3): the face across each one's edge from a corner to the next, or −1 at a border."""
        assert self.faces is not None
        starts, ends, count = self.faces.ravel(), np.roll(self.faces, -1, 1).ravel(), len(self.indices)
        keys, wanted = starts * count + ends, ends * count + starts
        order = np.argsort(keys)
        found = order[np.searchsorted(keys, wanted, sorter=order) % len(keys)]
        return np.where(keys[found] == wanted, found // 3, -1).reshape(-1, 3)


class Layout(NamedTuple):
    """What measures need to know of a model, or of data that has none."""

    anatomies: Mapping[str, Anatomy]
    dimensions: Mapping[str, int]
    """By source, as are the units."""
    units: Mapping[str, str]
