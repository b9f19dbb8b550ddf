"""Measures summed over each subject's cases, as the slices of a volume are."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from modelgraph.measures.measuring import Measures

_STATUSES = ("ok", "review", "failed")


class Sum(NamedTuple):
    """The interval's ends are the sums of the cases' ends, since the errors of one subject's slices go together."""

    value: float
    low: float
    high: float
    unit: str


class Addend(NamedTuple):
    """One case."""

    subject: str
    status: str
    measures: Mapping[str, Sequence[Any]]
    """Each starts with the fields of a `Sum`."""


class Subject(NamedTuple):
    cases: int
    status: str
    """That of its worst case."""
    sums: dict[str, Sum]


def summed_names(measures: Measures) -> list[str]:
    return [name for name, definition in measures.definitions.items() if definition.sum]


def by_subject(names: Sequence[str], cases: Iterable[Addend]) -> dict[str, Subject]:
    """A sum is NaN if any of the subject's cases lacks the measure, as the rest would pass for a small volume."""
    groups = defaultdict(list)
    for case in cases:
        groups[case.subject].append(case)
    return {
        subject: Subject(
            len(own),
            max((case.status for case in own), key=_STATUSES.index),
            {name: _sum([case.measures.get(name) for case in own]) for name in names},
        )
        for subject, own in sorted(groups.items())
    }


def _sum(terms: Sequence[Any]) -> Sum:
    if None in terms or len({term[3] for term in terms}) > 1:
        return Sum(np.nan, np.nan, np.nan, "")
    return Sum._make([*np.sum([term[:3] for term in terms], 0).tolist(), terms[0][3]])


def sum_rows(names: Sequence[str], cases: Iterable[Addend]) -> Iterator[list[Any]]:
    """A table with its header."""
    yield ["subject", "cases", "status", *(name + end for name in names for end in ("", "_low", "_high", "_unit"))]
    for name, subject in by_subject(names, cases).items():
        yield [name, subject.cases, subject.status, *(cell for one in subject.sums.values() for cell in one)]
