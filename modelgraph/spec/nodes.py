"""The three kinds of node."""

from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field, SerializeAsAny, StrictBool

from modelgraph.spec.values import (
    Alpha,
    Count,
    Index,
    Modes,
    Names,
    Positive,
    Selection,
    Settings,
    Text,
    Weight,
    as_list,
    expecting,
)

Method = Literal["gauss_newton", "simplex", "powell"]
Deformation = Literal["mahalanobis", "euclidean"]


class Optimizer(Settings):
    """How an energy is minimised. A bare name stands for `{method: name}`."""

    method: Method | None = None
    """Default: `gauss_newton` if every term is quadratic, else `simplex`."""
    iterations: Count | None = None
    """The most at each scale. Default: 40 for `gauss_newton`, 10 for `powell`, runs of 300 for `simplex`."""
    tolerance: Positive | None = None
    """Stop when the energy can fall by less than this."""


class Shape(Settings):
    """A generic node's shape model."""

    modes: Modes = "all"
    """How many principal modes to keep: a count, a variance share below 1, or `all`."""
    residual: StrictBool = True
    """Whether the shape may leave the span of those modes, at a cost."""
    align: Literal["similarity", "rigid"] = "similarity"
    """What is removed before learning. `rigid` keeps size as shape."""


class Appearance(Settings):
    """Base of each appearance model's settings. A bare name stands for `{model: name}`."""

    model: str
    """Which appearance model."""


class Generic(Settings):
    """One structure, seen in one source."""

    kind: Literal["generic"]
    """The kind of node."""
    source: Text | None = None
    """The source that shows it. Needed only with several sources."""
    landmarks: Selection | None = None
    """Indices from 0 in the source's files, inclusive ranges `a..b`, names, or a list of these. Default: all."""
    label: Annotated[tuple[Count, ...], BeforeValidator(as_list, json_schema_input_type=int | list[int])] | None = None
    """With `masks`: the label value or values of this structure."""
    points: Annotated[Count, Field(ge=4, le=20_000)] | None = None
    """How many corresponding points to place on a mask, or along an `outline` traced with any number of clicks."""
    clicks: Selection | None = None
    """Set by `points`: the `landmarks` as they were written, which give way to the indices of the placed points."""
    outline: Annotated[
        Literal["none", "open", "closed"] | tuple[Index, ...],
        expecting('"none", "open", "closed" or a list of indices', "none", "open", "closed"),
    ] = "none"
    """How the landmarks join up: `none`, `open`, `closed`, or a closed outline's order such as `[0, 1, 3, 2]`."""
    split: Annotated[Count | tuple[Text, ...], expecting("a count or a list of names")] | None = None
    """A count or a list of names: cuts `landmarks` into equal runs, one node each."""
    part_of: Text | None = None
    """Set by `split`: the name that stands for this node and its fellows."""
    mirror_of: Text | None = None
    """Another node whose points correspond to this one's, reflected. The two share their training."""
    outline_of: Text | None = None
    """A 3D node whose silhouette this one is, in a source with `view_of`."""
    shape: Shape = Field(default_factory=Shape)
    """The shape model."""
    appearance: SerializeAsAny[Appearance] | None = None
    """The appearance model. Default: `regression` if the source has images."""
    alpha: Alpha = "auto"
    """Weight of deformation against image evidence."""
    deformation: Deformation = "mahalanobis"
    """How deformation is measured."""
    optimizer: Optimizer = Field(default_factory=Optimizer)
    """Used when a stage optimises this node."""


class Connecting(Settings):
    """How structures sit together. Base of each scheme's settings."""

    kind: Literal["connecting"]
    """The kind of node."""
    connects: Annotated[Names, Field(min_length=1)]
    """Generic or supervising nodes, from any sources."""
    scheme: str = "joint"
    """Which model of the members to learn."""
    coupling: Literal["prior", "drive"] = "prior"
    """`prior`: members keep their parameters and this node adds an energy. `drive`: it generates them."""
    modes: Modes = "all"
    """How many modes the scheme keeps: a count, a variance share below 1, or `all`."""
    align: Literal["none", "rigid", "similarity"] = "similarity"
    """What is removed before learning. With `rigid`, size stays in the model."""
    deformation: Deformation = "mahalanobis"
    """How deformation is measured."""

    def faults(self) -> list[tuple[str, str]]:
        """A key and a message for each setting that cannot work with the others."""
        return []

    def driven_parameters(self, direct: bool) -> tuple[bool | str, bool | str]:
        """How much of a node's pose and of its shape a driver generates: all, none, or a few in words.

        A node is `direct` if it is a member itself, not under one.
        """
        return True, direct

    def with_parts(self, parts: dict[str, list[str]]) -> dict[str, Any]:
        """The settings that change when split nodes give way to their parts."""
        return {"connects": expand(self.connects, parts)}


class Weights(Settings):
    """A node's weights during one stage."""

    alpha: Alpha | None = None
    """In place of the node's `alpha`."""
    beta: dict[str, Weight] = {}
    """In place of those entries of the node's `beta`."""


class Supervising(Settings):
    """What is optimised together."""

    kind: Literal["supervising"]
    """The kind of node."""
    children: Annotated[Names, Field(min_length=1)]
    """Nodes of any kind. A connecting child's members must lie under this node."""
    alpha: Alpha = "auto"
    """Weight of the connecting children against the others."""
    beta: dict[str, Weight] = {}
    """A weight for each child. Where absent: the one that makes all image evidence count the same."""
    optimizer: Optimizer = Field(default_factory=Optimizer)
    """Used when a stage optimises this node."""


def expand(names: tuple[str, ...], parts: dict[str, list[str]]) -> tuple[str, ...]:
    return tuple(part for name in names for part in parts.get(name, [name]))
