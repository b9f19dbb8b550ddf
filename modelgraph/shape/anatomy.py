"""Which landmarks make up each structure, and how they join up."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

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


class Layout(NamedTuple):
    """What measures need to know of a model, or of data that has none."""

    anatomies: Mapping[str, Anatomy]
    dimensions: Mapping[str, int]
    """By source, as are the units."""
    units: Mapping[str, str]
