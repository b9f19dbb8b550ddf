"""What an appearance model is given and what it gives back."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Generic, NamedTuple, Protocol, TypeVar, runtime_checkable

from modelgraph.appearance.view import View
from modelgraph.arrays import Array
from modelgraph.io.archive import stored
from modelgraph.shape.model import ShapeModel

FOLDS = 5
T = TypeVar("T", covariant=True)
U = TypeVar("U")


class Evidence(NamedTuple):
    """A Gaussian on a node's parameters: on its pose as seen from the target's, then on its shape coefficients."""

    target: Array
    precision: Array | None = None
    """(size, size), if it is not the model's nominal one at this scale."""
    support: Array | None = None
    """For each landmark, from 0 (the image does not show it) to 1 (it looks as in training)."""
    match: float | None = None
    """How much the image there looks as in training: more is better, at best in standard deviations from the mean."""
    visible_match: float | None = None
    """The same of the visible part alone, if some is hidden."""
    offset: Array | float = 0.0
    """The Gaussian's mean of the pose as seen from the target's, for evidence that is linearised about the target."""


@runtime_checkable
class Quadratic(Protocol):
    """A `@stored` dataclass whose evidence is a Gaussian."""

    @property
    def scales(self) -> int:
        """How many scales it has. It is never asked for a later one."""

    def precision(self, scale: int) -> Array:
        """The nominal precision of its evidence, with nothing hidden."""

    def look(self, view: View, scale: int, parameters: Array, robust: bool) -> Evidence: ...


@runtime_checkable
class Opaque(Protocol):
    """A `@stored` dataclass that gives only the value of its energy, at one scale."""

    @property
    def odds(self) -> float:
        """Its reference weight: the one at which half a squared Mahalanobis distance counts as much as this energy."""

    def energy(self, view: View, parameters: Array) -> float: ...


Appearance = Quadratic | Opaque


@dataclass(frozen=True, eq=False)
class Scene:
    """The training images of one source. Nothing in it depends on the graph's nodes."""

    views: Sequence[View]
    """Placed as a fit would start."""
    folds: Array
    """Each view's fold; a subject has one."""
    error: float
    """The mean shape's mean landmark error, in model space."""
    radius: float
    pixel: float
    """A pixel's size in model space."""
    seed: int


@dataclass(frozen=True, eq=False)
class Examples:
    """One node's training examples, in the model space of their views."""

    name: str
    settings: Any
    shape: ShapeModel
    views: Array
    """Each example's index in the scene."""
    points: Array
    parameters: Array
    rests: Array
    """The parameters that a fit of each example starts from."""
    indices: Array
    """The node's landmarks in the source's files."""
    labelled: Array
    """(examples, n): which points are labels. The others are imputed, and must not be learned from."""
    cells: Array | None = None
    """The segments or triangles of a node whose points lie on the boundary of a mask."""


@stored("learned")
@dataclass(frozen=True, eq=False)
class Learned(Generic[T]):
    model: T
    held_out: Sequence[T]
    """For each fold, a model that has not seen it. These tune the weights and calibrate the uncertainty."""

    def without(self, fold: int | None) -> T:
        return self.model if fold is None else self.held_out[fold]

    def map(self, change: Callable[[T], U]) -> "Learned[U]":
        return Learned(change(self.model), list(map(change, self.held_out)))


Trainer = Callable[[Scene, Sequence[Examples]], Sequence[Learned[Appearance]]]
"""Trains all the nodes of a source that use one model, so that they can share work on the pixels."""
