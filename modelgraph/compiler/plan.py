"""What a fit does, with every name resolved."""

from collections.abc import Mapping
from dataclasses import dataclass
from math import prod
from typing import Literal

from modelgraph.spec import Graph

# What an `alpha: auto` stands for. Training tunes the prior weight λ = α / (1 − α) of each role.
Role = Literal["connection", "shape"]
PriorWeights = Mapping[str, float]
"""Each role's λ."""


@dataclass(frozen=True)
class Factor:
    """One step of a weight's derivation: α, 1 − α or 1 / (1 − α) of a node, or the β given to it."""

    form: Literal["α", "1 − α", "1 / (1 − α)", "β"]
    node: str
    setting: float | Role

    def value(self, weights: PriorWeights) -> float:
        number = weights[self.setting] / (1 + weights[self.setting]) if isinstance(self.setting, str) else self.setting
        if self.form == "1 − α":
            return 1 - number
        return 1 / (1 - number) if self.form == "1 / (1 − α)" else number


@dataclass(frozen=True)
class Term:
    """A leaf of a stage's energy: a generic node's image evidence, distance or deformation, or a connection."""

    kind: Literal["image", "distance", "shape", "connection"]
    node: str
    factors: tuple[Factor, ...]

    def weight(self, weights: PriorWeights) -> float:
        return prod((factor.value(weights) for factor in self.factors), start=1.0)


@dataclass(frozen=True)
class Problem:
    """One minimisation. Each generic node in it is free, driven by one connecting node, or held."""

    node: str
    free: tuple[str, ...]
    driven: Mapping[str, str]
    held: tuple[str, ...]
    terms: tuple[Term, ...]
    method: str
    iterations: int | None = None
    tolerance: float | None = None
    distances: tuple[Term, ...] = ()
    """Each node's from a surface, an outline or landmarks. Such a term counts only in a fit that is given those."""

    @property
    def moved(self) -> tuple[str, ...]:
        return (*self.free, *self.driven)

    @property
    def roles(self) -> list[str]:
        """The roles whose λ changes this problem's minimum."""
        settings = (f.setting for term in self.terms for f in term.factors if f.form == "α")
        return sorted({setting for setting in settings if isinstance(setting, str)})


@dataclass(frozen=True)
class PlannedStage:
    name: str
    problems: tuple[Problem, ...]
    scales: Literal["coarse", "fine", "all"]
    predicts: tuple[str, ...] = ()

    def run_of(self, count: int) -> range:
        """Which of `count` scales this stage visits."""
        if self.predicts:
            return range(1)
        half = (count + 1) // 2
        return {"all": range(count), "coarse": range(half), "fine": range(count - half, count)}[self.scales]


@dataclass(frozen=True)
class Plan:
    graph: Graph
    leaves: Mapping[str, tuple[str, ...]]
    """The generic nodes that each node stands for, sorted by name."""
    stages: tuple[PlannedStage, ...]
