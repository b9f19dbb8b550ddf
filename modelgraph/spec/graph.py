"""A whole graph: sources, nodes, stages and what to compute from the shapes."""

import os
from functools import cache, cached_property
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field, PrivateAttr, SerializeAsAny, StrictBool, StrictInt

from modelgraph.errors import InputError, suggest
from modelgraph.spec.definitions import Definition, Written
from modelgraph.spec.document import Key, Places
from modelgraph.spec.nodes import Connecting, Generic, Optimizer, Supervising, Weights
from modelgraph.spec.plugins import Registry, appearances, schemes
from modelgraph.spec.sources import Source
from modelgraph.spec.values import (
    Count,
    Names,
    Positive,
    Regex,
    Selection,
    Settings,
    Text,
    Weight,
    expecting,
    fault,
    fault_at,
    select,
)

MAX_NODES = 2000
KINDS: dict[str, type[Settings]] = {"generic": Generic, "connecting": Connecting, "supervising": Supervising}


class Stage(Settings):
    """One step of a fit. It starts where the last one ended."""

    name: Text | None = None
    """Shown in reports."""
    optimize: Names = ()
    """Generic or supervising nodes whose energy is minimised, each by itself."""
    predict: Names = ()
    """Nodes to place with no image, given the members of `via` that are placed so far."""
    via: Text | None = None
    """The connecting node that predicts."""
    hold: Names = ()
    """Nodes that stay where they are."""
    scales: Literal["coarse", "fine", "all"] | None = None
    """Default: `all` if one of the free nodes is not yet placed, else `fine`."""
    weights: dict[str, Weights] = {}
    """Weights of nodes, for this stage only."""
    optimizer: Optimizer = Field(default_factory=Optimizer)
    """In place of the optimised nodes' own."""


class Group(Settings):
    """A named set of points for measures."""

    landmarks: Selection | None = None
    """Indices, ranges and names in the source's files."""
    file: str | None = None
    """A JSON file of index lists, in place of `landmarks`."""
    key: Text | None = None
    """Which list in that file. Default: the group's name."""
    source: Text | None = None
    """Needed only with several sources."""


class Region(Settings):
    """The shapes that meet a criterion."""

    space: Text
    """A generic or connecting node."""
    where: str
    """Comparisons of measures, joined by `and`, `or` and `not`."""
    modes: Count = 3
    """How many modes the map has."""
    limit: Positive = 3
    """How far the map reaches along each mode, in standard deviations."""
    resolution: Annotated[StrictInt, Field(ge=3)] = 61
    """Grid nodes per axis."""
    method: Literal["level_set", "grid"] = "level_set"
    """`grid` evaluates every node."""
    seeds: Annotated[Count | Literal["auto"], expecting('a count or "auto"', "auto")] = "auto"
    """`auto` starts from a coarse lattice; a count starts from that many evenly spread spheres."""
    smoothing: Weight = 0
    """Weight of the front's curvature against the criterion."""


def _plugged(registry: Registry, key: str, name: Any, what: str) -> Any:
    if name not in registry:
        raise fault_at(key, f'no {what} is named "{name}".{suggest(str(name), registry.names())}')
    return registry[name].settings


def _appearance(value: Any) -> Any:
    if not isinstance(value, dict):
        return value
    name = value.get("model", "regression")
    return _plugged(appearances, "model", name, "appearance model").model_validate({"model": name} | value)


@cache
def _default_appearance() -> Any:
    return _appearance({})


class _Generic(Generic):
    """A generic node whose appearance settings are checked by their own plug-in."""

    appearance: Annotated[Generic.model_fields["appearance"].annotation, BeforeValidator(_appearance)] = None  # type: ignore


def _node(value: Any) -> Any:
    if not isinstance(value, dict):
        raise fault(f"expected a node, such as {{kind: generic}}, but found {value!r:.60}.")
    match kind := value.get("kind"):
        case "generic":
            return _Generic.model_validate(value)
        case "connecting":
            return _plugged(schemes, "scheme", value.get("scheme", "joint"), "scheme").model_validate(value)
        case "supervising":
            return Supervising.model_validate(value)
        case None:
            raise fault(f'"kind" is required. Choose from: {", ".join(KINDS)}.')
    raise fault_at("kind", f'no kind of node is named "{kind}".{suggest(str(kind), KINDS)}')


class Graph(Settings):
    """A graph of statistical models."""

    version: Literal[1] = 1
    """The language version."""
    name: Text = "graph"
    """Shown in reports. Default: the file's stem."""
    description: Text = ""
    """Shown in reports."""
    extends: str | None = None
    """Another graph file, of which this is a variant."""
    root: Text = "."
    """Base of data paths, relative to the file that sets it."""
    sources: Annotated[dict[str, Source], Field(min_length=1)]
    """One entry for each modality or view."""
    subjects: Regex | None = None
    """A regular expression. Cases whose names give the same match never fall on both sides of a fold."""
    covariates: Text | None = None
    """A table with a row for each case or subject: sex, age, diagnosis, pixel size."""
    defaults: dict[Literal["generic", "connecting", "supervising"], dict[str, Any]] = {}
    """Values for every node of a kind."""
    nodes: Annotated[
        dict[str, Annotated[SerializeAsAny[Settings], BeforeValidator(_node)]],
        Field(min_length=1, max_length=MAX_NODES),
    ]
    """The generic, connecting and supervising nodes, by name."""
    stages: Annotated[tuple[Stage, ...], Field(max_length=200)] = ()
    """How to optimise. Default: every node that has no parent, in one pass."""
    groups: dict[str, Group] = {}
    """Named point sets for measures."""
    measures: dict[str, Written] = {}
    """Expressions over landmarks, groups, nodes and other measures, each alone or with more keys."""
    regions: dict[str, Region] = {}
    """Which shapes to look for."""
    start: Literal["search", "mean"] = "search"
    """`search` finds the anatomy anywhere. `mean` starts from its mean position in the image frame."""
    robust: StrictBool = True
    """Whether evidence that looks wrong loses weight."""
    seed: Annotated[StrictInt, Field(ge=0)] = 0
    """Seeds all randomness."""

    _places: Places = PrivateAttr(default_factory=lambda: Places("graph"))

    def __repr__(self) -> str:
        return (
            f"<Graph {self.name}: {len(self.sources)} sources, {len(self.nodes)} nodes, {len(self.measures)} measures>"
        )

    def fault(self, key: Key, message: str) -> str:
        """A message that starts with where `key` was written."""
        return self._places.fault(key, message)

    @cached_property
    def generic(self) -> dict[str, Generic]:
        """Those that are trained. Sorted by name, as are the other kinds, so that the file's order changes nothing."""
        traced = {name for name, source in self.sources.items() if source.view_of and not source.images}
        return {n: one for n, one in self._of_kind(Generic).items() if not (one.outline_of and one.source in traced)}

    @cached_property
    def outlines(self) -> dict[str, Generic]:
        """The nodes with `outline_of`. One whose view has no images has no model: a fit is given its outline."""
        return {name: node for name, node in self._of_kind(Generic).items() if node.outline_of}

    def check_modelled(self, name: str) -> None:
        """Refuses an outline that is only ever given."""
        if name in self.outlines and name not in self.generic:
            whole = self.outlines[name].outline_of
            raise InputError(f'"{name}" has no landmarks or model, as its view has no `images`. It outlines "{whole}".')

    @cached_property
    def connecting(self) -> dict[str, Connecting]:
        return self._of_kind(Connecting)

    @cached_property
    def supervising(self) -> dict[str, Supervising]:
        return self._of_kind(Supervising)

    def _of_kind(self, kind: type) -> dict[str, Any]:
        return {name: node for name, node in sorted(self.nodes.items()) if isinstance(node, kind)}

    @cached_property
    def splits(self) -> dict[str, list[str]]:
        """The nodes that each split name stands for, in the order of their landmarks' runs."""
        parts: dict[str, list[str]] = {}
        for name, node in self.nodes.items():
            if isinstance(node, Generic) and node.part_of:
                parts.setdefault(node.part_of, []).append(name)
        return parts

    @cached_property
    def definitions(self) -> dict[str, Definition]:
        """The measures, with each bare expression as a `value`."""
        return {name: Definition(value=one) if isinstance(one, str) else one for name, one in self.measures.items()}

    def source_of(self, item: Generic | Group) -> str:
        return item.source or next(iter(self.sources))

    def frame_of(self, source: str) -> str:
        frame = self.sources[source].frame
        return f"frame {frame}" if frame else source

    def landmarks_of(self, item: Generic | Group) -> list[int] | None:
        """Indices in the source's files, or None for all of them."""
        if item.landmarks is None:
            return None
        return select(item.landmarks, self.sources[self.source_of(item)].indices)

    def appearance_of(self, node: Generic) -> Any:
        """The node's appearance settings, with the default filled in; None if it does not look at images."""
        if node.appearance is None:
            return _default_appearance() if self.sources[self.source_of(node)].images else None
        return None if node.appearance.model == "none" else node.appearance

    def path(self, pattern: str) -> str:
        return str(Path(self.root, os.path.expanduser(pattern)))

    def as_mapping(self) -> dict[str, Any]:
        """The resolved graph as plain values, which `load_graph` reads back."""
        written = self.model_dump(mode="json", exclude_unset=True, exclude_none=True, serialize_as_any=True)
        return written | {"version": self.version}
