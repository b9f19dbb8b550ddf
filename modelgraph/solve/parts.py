"""What training learns, node by node."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from modelgraph.appearance.protocol import Appearance, Opaque, Quadratic
from modelgraph.arrays import Array
from modelgraph.connections.protocol import Member, Scheme
from modelgraph.detection.occlusion_detector import OcclusionDetector
from modelgraph.detection.protocol import Detector
from modelgraph.io.archive import stored
from modelgraph.shape.anatomy import Anatomy, Layout
from modelgraph.shape.model import ShapeModel
from modelgraph.shape.pose import place


@stored("source")
@dataclass(frozen=True, eq=False)
class SourceModel:
    frame: str
    units: str
    """Of its world: `mm`, `px`, or what the files of a source of shapes alone have."""
    mean: Array
    """Every landmark's, in the source's own model space."""
    offset: Array
    """The pose of that space in the frame's."""
    bounds: Array
    error: float
    """The mean shape's mean landmark error at the start of a fit."""
    sizes: Array
    """The mean and standard deviation of the anatomy's log size."""
    image_sides: Array
    """(2, d): the least and the greatest of the training images' log sides in the world, the shortest side first."""
    start: Detector | None
    """None for a source of shapes alone."""
    occlusion_detector: OcclusionDetector | None

    @property
    def dimension(self) -> int:
        return self.mean.shape[1]


@stored("node")
@dataclass(frozen=True, eq=False)
class NodeModel:
    anatomy: Anatomy
    shape: ShapeModel
    rest: Array
    """Its mean parameters in its frame's model space."""
    deviations: Array
    """How far each parameter usually is from that."""
    appearance: Appearance | None = None


@stored("size_ratio")
@dataclass(frozen=True)
class SizeRatio:
    """A Gaussian on the log of one node's size in the world over another's."""

    nodes: Sequence[str]
    mean: float
    variance: float


@stored("connection")
@dataclass(frozen=True, eq=False)
class Connection:
    members: Sequence[Member]
    groups: Sequence[Sequence[Member]]
    """The generic nodes of each member."""
    scheme: Scheme | None
    in_world: bool
    """Whether the scheme sees sizes and places in the world, as it does not remove them."""
    size_ratios: Sequence[SizeRatio] = ()


@stored("parts")
@dataclass(frozen=True, eq=False)
class Parts:
    sources: dict[str, SourceModel]
    nodes: dict[str, NodeModel]
    connections: dict[str, Connection]

    @cached_property
    def spans(self) -> dict[str, slice]:
        """Each generic node's place in the state: the one flat vector of every pose and shape coefficient."""
        ends = np.cumsum([node.shape.size for node in self.nodes.values()])
        return {
            name: slice(end - node.shape.size, end) for end, (name, node) in zip(ends, self.nodes.items(), strict=True)
        }

    @cached_property
    def rest(self) -> Array:
        return np.concatenate([node.rest for node in self.nodes.values()])

    @cached_property
    def quadratic(self) -> dict[str, Quadratic]:
        """The appearance models that give Gaussian evidence, by node."""
        return {name: node.appearance for name, node in self.nodes.items() if isinstance(node.appearance, Quadratic)}

    @cached_property
    def opaque(self) -> dict[str, Opaque]:
        """Those that give only a value."""
        others = {name: node.appearance for name, node in self.nodes.items() if name not in self.quadratic}
        return {name: appearance for name, appearance in others.items() if isinstance(appearance, Opaque)}

    @cached_property
    def scales(self) -> int:
        """Sources go through their scales together, for as long as any node has one."""
        return max((appearance.scales for appearance in self.quadratic.values()), default=1)

    @property
    def imaged(self) -> list[str]:
        """The sources that have images."""
        return [name for name, source in self.sources.items() if source.start]

    @property
    def layout(self) -> Layout:
        return Layout(
            {name: node.anatomy for name, node in self.nodes.items()},
            {name: source.dimension for name, source in self.sources.items()},
            {name: source.units for name, source in self.sources.items()},
        )

    def frame(self, node: str) -> str:
        return self.sources[self.nodes[node].anatomy.source].frame

    def nodes_of(self, source: str) -> dict[str, NodeModel]:
        return {name: node for name, node in self.nodes.items() if node.anatomy.source == source}

    def in_world(self, state: Array, source: str, placements: Mapping[str, Array]) -> Array:
        return place(placements[self.sources[source].frame], self.points(state, source))

    def points(self, state: Array, source: str) -> Array:
        """A source's landmarks in model space: the mean of a shared one's copies, and NaN for those in no node."""
        totals, copies = np.zeros(self.sources[source].mean.shape), np.zeros((len(self.sources[source].mean), 1))
        for name, node in self.nodes_of(source).items():
            totals[node.anatomy.indices] += node.shape.instance(state[self.spans[name]])
            copies[node.anatomy.indices] += 1
        return totals / np.where(copies, copies, np.nan)
