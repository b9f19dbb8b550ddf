"""Descriptors of appearance models and schemes: what the compiler must know, with no numba."""

import re
from dataclasses import dataclass
from functools import cache
from importlib import import_module
from importlib.metadata import entry_points
from itertools import chain, product
from pathlib import Path
from pkgutil import resolve_name
from typing import Annotated, Any, Literal

from pydantic import Field, StrictBool

from modelgraph.errors import InputError, suggest
from modelgraph.spec.nodes import Appearance, Connecting
from modelgraph.spec.values import Count, Index, Modes, Pattern, Positive, Settings, Text, Weight, expecting


@dataclass(frozen=True)
class AppearancePlugin:
    settings: type[Appearance]
    trainer: str
    """`module:function` that trains it; see `modelgraph.appearance.protocol.Trainer`."""
    quadratic: bool = True
    """Whether its evidence is a Gaussian. If not, it gives only a value, which Gauss-Newton cannot use."""
    knows_shape: bool = False
    """Whether its evidence is already a plausible shape, so that under a connection it needs no shape prior."""
    cached: bool = False
    """Whether a trained node may be reused, as it depends only on its settings, images and landmarks."""
    mirrors: bool = True
    """Whether a node can see through its twin's model in a mirrored image, as `mirror_of` needs."""
    files: str | None = None
    """The setting, if any, that is a pattern of files that it reads for each case. `View.files` then has it by node."""


@dataclass(frozen=True)
class SchemePlugin:
    settings: type[Connecting]
    trainer: str
    """`module:function` that trains it; see `modelgraph.connections.protocol.Trainer`."""
    whole_shapes: bool = False
    """Whether it models every landmark, those under a supervisor too, rather than poses and a few modes."""


class Regression(Appearance):
    """A coarse-to-fine cascade that predicts where the landmarks belong."""

    model: Literal["regression"]
    """Which appearance model."""
    scales: Annotated[Count, Field(le=16)] | None = None
    """The most scales to train; few are spread further apart. Default: until the held-out error stops falling."""
    starts: Annotated[Count, Field(ge=100, le=200_000)] | None = None
    """About how many perturbed starts each scale learns from, up to 20,000. Default: 1200 in 2D, and 700 in 3D."""


class Texture(Appearance):
    """Principal textures, sampled through a thin-plate spline."""

    model: Literal["texture"]
    """Which appearance model."""
    modes: Modes = 3
    """How many texture modes to keep."""
    similarity: Literal["mi", "nmi", "ncc", "ssd"] = "mi"
    """How a sample is compared with its reconstruction."""
    step: Positive | None = None
    """Pixels between samples. Default: from the node's size."""
    margin: Weight | None = None
    """Pixels sampled beyond the mean shape's bounding box. Default: from the node's size."""


class Heatmap(Appearance):
    """Probability maps from an outside detector."""

    model: Literal["heatmap"]
    """Which appearance model."""
    maps: Pattern
    """Pattern with `{case}`: a stack with one map for each landmark, or one file each with `{landmark}`."""


class NoAppearance(Appearance):
    """No image evidence: the node is placed by its connections."""

    model: Literal["none"]
    """Which appearance model."""


class Joint(Connecting):
    """One Gaussian over all the members' landmarks."""

    scheme: Literal["joint"] = "joint"
    """Which model of the members to learn."""

    def driven_parameters(self, direct: bool) -> tuple[bool | str, bool | str]:
        return True, True


class TopologyParameters(Settings):
    """Which of each member's parameters a topology models."""

    pose: Annotated[
        StrictBool | tuple[Literal["x", "y", "z", "angle", "scale"], ...],
        expecting("true, false or a list from x, y, z, angle and scale"),
    ] = True
    """All of the pose, none of it, or a list from `x`, `y`, `z`, `angle` and `scale`."""
    shape_modes: Index = 1
    """How many leading shape modes."""


class Topology(Connecting):
    """The members' parameters as points, aligned, with a PCA of the points and one of the transforms."""

    scheme: Literal["topology"]
    """Which model of the members to learn."""
    align: Literal["none", "rigid", "similarity", "affine"] = "similarity"  # type: ignore[assignment]
    """The transform that aligns the topologies."""
    parameters: TopologyParameters = Field(default_factory=TopologyParameters)
    """Which of each member's parameters are modelled."""
    transform_modes: Modes = "all"
    """How many modes of the aligning transform to keep."""

    def driven_parameters(self, direct: bool) -> tuple[bool | str, bool | str]:
        pose, modes = self.parameters.pose, self.parameters.shape_modes
        shape = direct and modes > 0 and f"{modes} mode{'s' * (modes > 1)}"
        return pose if isinstance(pose, bool) else ", ".join(pose) or False, shape

    def faults(self) -> list[tuple[str, str]]:
        empty = not self.parameters.pose and not self.parameters.shape_modes
        return [("parameters", "lists nothing to model. Give a pose or shape_modes.")] if empty else []


class Pairs(Connecting):
    """A Gaussian for each edge, on one member's pose and shape relative to the other's."""

    scheme: Literal["pairs"]
    """Which model of the members to learn."""
    edges: Annotated[
        Literal["chain", "star", "tree"] | tuple[tuple[Text, Text], ...],
        expecting('"chain", "star", "tree" or a list of pairs', "chain", "star", "tree"),
    ] = "tree"
    """`chain` (in the order of `connects`), `star` (round the first), `tree` (learned) or a list of pairs."""

    def with_parts(self, parts: dict[str, list[str]]) -> dict[str, Any]:
        """An edge to a split name joins each of its parts; one between two equal splits joins them part by part."""
        if isinstance(self.edges, str):
            return super().with_parts(parts)
        edges: list[tuple[str, str]] = []
        for edge in self.edges:
            firsts, seconds = (parts.get(name, [name]) for name in edge)
            edges += zip(firsts, seconds, strict=True) if len(firsts) == len(seconds) else product(firsts, seconds)
        return super().with_parts(parts) | {"edges": tuple(edges)}

    def faults(self) -> list[tuple[str, str]]:
        import networkx as nx

        if len(self.connects) < 2:
            return [("connects", "pairs needs two members or more.")]
        if isinstance(self.edges, str):
            return []
        links = nx.MultiGraph(list(self.edges))
        found = [f'"{n}" is not in connects.{suggest(n, self.connects)}' for n in links if n not in self.connects]
        found += [f'"{a}" and "{b}" are joined twice.' for a, b, repeat in links.edges(keys=True) if repeat]
        found += [f'"{name}" is in no edge.' for name in self.connects if name not in links]
        found += [f'an edge joins "{name}" to itself.' for name in nx.nodes_with_selfloops(links)]
        if not found and self.coupling == "drive" and not nx.is_forest(links):
            cycle = " - ".join(edge[0] for edge in nx.find_cycle(links))
            found.append(f"the cycle {cycle} would drive a member twice. Drop an edge, or use coupling: prior.")
        return [("edges", message) for message in found]


APPEARANCES = {
    "regression": AppearancePlugin(
        Regression, "modelgraph.appearance.regression.training:train", knows_shape=True, cached=True
    ),
    "texture": AppearancePlugin(Texture, "modelgraph.appearance.texture:train", quadratic=False, cached=True),
    "heatmap": AppearancePlugin(Heatmap, "modelgraph.appearance.heatmap.model:train", mirrors=False, files="maps"),
    "none": AppearancePlugin(NoAppearance, ""),
}
SCHEMES = {
    "joint": SchemePlugin(Joint, "modelgraph.connections.joint:train", whole_shapes=True),
    "topology": SchemePlugin(Topology, "modelgraph.connections.topology:train"),
    "pairs": SchemePlugin(Pairs, "modelgraph.connections.pairs:train"),
}


class Registry:
    """The built-in descriptors, and those that other packages offer under an entry point group."""

    def __init__(self, built_in: dict[str, Any], group: str, kind: type) -> None:
        self.built_in, self.group, self.kind = built_in, group, kind

    def names(self) -> list[str]:
        return [*self.built_in, *entry_points(group=self.group).names]

    def __contains__(self, name: object) -> bool:
        return isinstance(name, str) and (name in self.built_in or name in self.names())

    def __getitem__(self, name: str) -> Any:
        return self.built_in.get(name) or _installed(self.group, name, self.kind)

    def code(self, name: str) -> list[bytes]:
        """The source of a plug-in from another package: its whole package, or the modules beside it."""
        if name in self.built_in:
            return []
        top = import_module(re.split("[.:]", self[name].trainer)[0])
        folders = [Path(folder).rglob("*.py") for folder in getattr(top, "__path__", ())]
        return [path.read_bytes() for path in sorted(chain(*folders or [Path(str(top.__file__)).parent.glob("*.py")]))]

    def trainer(self, name: str) -> Any:
        plugin = self[name]
        return resolve_name(plugin.trainer) if name in self.built_in else _loaded(name, plugin.trainer)


@cache
def _installed(group: str, name: str, kind: type) -> Any:
    target = entry_points(group=group)[name].value
    if not isinstance(plugin := _loaded(name, target), kind):
        raise InputError(f'the plug-in "{name}" does not load: {target} is no {kind.__name__}.')
    return plugin


def _loaded(name: str, target: str) -> Any:
    try:
        return resolve_name(target)
    except (ImportError, AttributeError, ValueError) as error:
        raise InputError(f'the plug-in "{name}" does not load: {error}') from error


appearances = Registry(APPEARANCES, "modelgraph.appearances", AppearancePlugin)
schemes = Registry(SCHEMES, "modelgraph.schemes", SchemePlugin)
