"""One test case beside its labels."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from modelgraph.arrays import Array
from modelgraph.evaluation.scores import NodeScore
from modelgraph.model.record import CaseRecord


class LandmarkErrors(NamedTuple):
    """One source's landmarks, each once however many nodes share it. NaN where there is no label."""

    errors: Array
    """In the user's coordinates."""
    errors_mm: Array
    start: Array
    """The errors before the first stage."""
    radius95: Array


@dataclass(frozen=True, eq=False)
class CaseScore:
    """One test case. If it failed, it has no scores, and its errors are NaN."""

    fold: int
    subject: str
    record: CaseRecord
    sources: Mapping[str, LandmarkErrors] = field(default_factory=dict)
    nodes: Mapping[str, NodeScore] = field(default_factory=dict)
    true_measures: Mapping[str, float] = field(default_factory=dict)

    @property
    def case(self) -> str:
        return self.record.case

    @property
    def failed(self) -> bool:
        return self.record.status == "failed"

    @property
    def error(self) -> float:
        """The mean over its labelled landmarks. NaN if it was labelled by masks alone."""
        return mean_of(*(source.errors for source in self.sources.values()))

    @property
    def start_error(self) -> float:
        return mean_of(*(source.start for source in self.sources.values()))

    @property
    def dice(self) -> float:
        return mean_of([node.dice for node in self.nodes.values()])


def known(*values: Any) -> Array:
    """All the values that are not NaN, in one flat array."""
    joined = np.concatenate([np.empty(0), *map(np.ravel, values)])
    return joined[~np.isnan(joined)]


def present(figures: Mapping[str, float]) -> dict[str, float]:
    return {key: float(value) for key, value in figures.items() if np.isfinite(value)}


def mean_of(*values: Any) -> float:
    numbers = known(*values)
    return float(numbers.mean()) if len(numbers) else np.nan
