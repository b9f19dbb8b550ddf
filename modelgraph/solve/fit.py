"""One case as it is given, and on its way through a fit."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol

import numpy as np

from modelgraph.appearance.protocol import Evidence
from modelgraph.appearance.view import View
from modelgraph.arrays import Array
from modelgraph.detection.protocol import Detection
from modelgraph.io.image import Image
from modelgraph.io.views import Outline

if TYPE_CHECKING:
    from modelgraph.solve.energy import Energy
    from modelgraph.solve.matching import Planes

Landmark = tuple[str, int]
"""A source, and an index in its files."""


class Pair(NamedTuple):
    """What a distance term is between."""

    observed: str
    """The node whose term it is: `node` itself, or its outline in a view."""
    node: str
    """The one that it moves."""


class Observation(Protocol):
    """What one source shows of a case. It sets the coordinates of that source's pins and results."""

    @property
    def dimension(self) -> int: ...

    @property
    def units(self) -> str:
        """Of its world."""

    def to_world(self, points: Array) -> Array: ...

    def to_user(self, points: Array) -> Array: ...


def user_matrix(observation: Observation) -> Array:
    """The homogeneous matrix from its world to the user's coordinates."""
    origin, *ends = observation.to_user(np.eye(observation.dimension + 1, observation.dimension, -1))
    return np.vstack([np.c_[(ends - origin).T, origin], np.eye(len(origin) + 1)[-1]])


class Case(NamedTuple):
    observations: Mapping[str, Observation]
    """Of the sources that are present."""
    name: str | None = None
    pins: Mapping[Landmark, Array] = {}
    """In the world."""
    excluded: frozenset[str] = frozenset()
    """Nodes that the observations do not show."""
    files: Mapping[str, Any] = {}
    """By node, what else its appearance model reads for this case."""
    cameras: Mapping[str, Array] = {}
    """By view, the 3×4 matrix to its pixels from the user's coordinates in its 3D source."""
    outlines: Mapping[str, Outline] = {}
    """By node. A node with an image has its own once that is fitted."""

    @property
    def images(self) -> dict[str, Image]:
        """The observations that detectors and appearance models read."""
        return {name: one for name, one in self.observations.items() if isinstance(one, Image)}

    def seen_as(self, changed: Mapping[str, Observation]) -> "Case":
        """With other observations of some sources, such as mirrored ones. Pins keep the user's coordinates."""
        new = {**self.observations, **changed}
        pins = {key: new[key[0]].to_world(self.observations[key[0]].to_user(at)) for key, at in self.pins.items()}
        return self._replace(observations=new, pins=pins)


@dataclass(eq=False)
class Fit:
    case: Case
    """With its images as they are fitted: mirrored or inverted if the detections say so."""
    detections: dict[str, Detection]
    """By source, the hypothesis that it started from."""
    views: dict[str, View]
    placements: dict[str, Array]
    """Each frame's pose, from model space to the world."""
    pins: dict[Landmark, Array]
    """In model space."""
    state: Array
    history: list[Array]
    """The state at the start and after each stage."""
    start_in_doubt: bool
    path: tuple[Array, ...] = ()
    """The state after each minimisation."""
    evidence: dict[str, Evidence] = field(default_factory=dict)
    """Each node's latest."""
    matches: dict[str, tuple[float, ...]] = field(default_factory=dict)
    """Each node's, at every look."""
    energies: dict[str, "Energy"] = field(default_factory=dict)
    """For each node, the energy that last moved it."""
    planes: dict[Pair, "Planes"] = field(default_factory=dict)
    """The latest matches with surfaces, outlines and landmarks."""
    distances: dict[Pair, Evidence] = field(default_factory=dict)
    """The evidence that those give."""
    rivals: dict[str, list["Fit"]] = field(default_factory=dict)
    """By source, the fits from its other hypotheses, the best first."""
    instability: dict[str, Array] = field(default_factory=dict)
    """By source, each landmark's mean distance from where restarts ended, if there were any."""

    def match(self, node: str) -> float:
        """Its mean over the later half of the node's looks, or 0 if it gave none."""
        later = (own := self.matches.get(node, (0.0,)))[len(own) // 2 :]
        return sum(later) / len(later)

    def visible_match(self, node: str) -> float:
        """The same, or if some of the node is hidden, the last match of the rest."""
        seen = self.evidence.get(node)
        return self.match(node) if seen is None or seen.visible_match is None else seen.visible_match

    def copy(self) -> "Fit":
        """One that can go on by itself. It shares the work on the pixels."""
        own = {name: getattr(self, name).copy() for name in ("history", "evidence", "matches", "energies")}
        return replace(self, **own)

    def released(self) -> "Fit":
        """Itself, without the work on the pixels, which is done again if it is needed."""
        self.energies.clear()
        for view in self.views.values():
            view.memo.clear()
        return self
