"""Covariates as the columns of a linear model, and what can be wrong with them."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from modelgraph.arrays import Array
from modelgraph.errors import InputError, refuse
from modelgraph.statistics.permutation import Contrast, Stratum, basis, stratum_of, without

MOST_INFLATION = 10  # of a term's variance by the others, beyond which it is named as nearly confounded
_log = logging.getLogger("modelgraph")


@dataclass(frozen=True, eq=False)
class Term:
    name: str
    values: Array
    """Each case's number, or the name of its group."""
    logarithmic: bool = False

    @property
    def is_number(self) -> bool:
        return self.values.dtype.kind == "f"

    @cached_property
    def levels(self) -> Array:
        """The groups; or a number's least, middle and greatest value."""
        distinct = np.unique(self.values)
        return np.linspace(distinct[0], distinct[-1], 3) if self.is_number and len(distinct) > 2 else distinct

    @property
    def labels(self) -> list[str]:
        return [f"{level:.4g}" if self.is_number else str(level) for level in self.levels]

    def coded(self, values: Array) -> Array:
        """Columns that are centred, and of length 1, over the cases."""
        raw, own = self._raw(values[:, None]), self._raw(self.values[:, None])
        return (raw - own.mean(0)) / np.linalg.norm(own - own.mean(0), axis=0)

    def _raw(self, column: Array) -> Array:
        if self.is_number:
            return np.log(column) if self.logarithmic else column
        return column == self.levels[1:]

    @cached_property
    def columns(self) -> Array:
        return self.coded(self.values)


def is_missing(values: Array) -> Array:
    return ~np.isfinite(values) if values.dtype.kind == "f" else values == ""


def contrasts(terms: Sequence[Term], subjects: Array) -> dict[str, Contrast]:
    """Each term given all the others. Refuses those that cannot be tested."""
    refuse(fault for term in terms if (fault := _fault(term)))
    found = {
        term.name: Contrast(term.columns, _others(term, terms), stratum_of(term.columns, subjects)) for term in terms
    }
    for name, one in found.items():
        if one.residual_df < 1:
            rows = f"{len(subjects)} cases of {subjects.max() + 1} subjects"
            raise InputError(f'too few cases: {rows} cannot test "{name}" with these terms. Take fewer terms.')
    refuse(
        f'"{term.name}" is confounded with {_explaining(term, terms, found[term.name].stratum)}: '
        "nothing of it is left to test. Leave one of them out."
        for term in terms
        if not found[term.name].df
    )
    return found


def explained_shares(terms: Sequence[Term], values: Array) -> dict[str, float]:
    """Each term's sum of squares given the others, as a share of that of all the cases' centred `values`."""
    cases, total = Stratum(np.arange(len(values))), (values**2).sum()
    return {term.name: Contrast(term.columns, _others(term, terms), cases).squares(values) / total for term in terms}


def warn_of_doubts(terms: Sequence[Term], tests: Mapping[str, Contrast]) -> None:
    for term in terms:
        contrast = tests[term.name]
        if (left := _left(term, contrast.known, contrast.stratum)) < 1 / MOST_INFLATION:
            others = _explaining(term, terms, contrast.stratum)
            _log.warning(f'warning: "{term.name}" is nearly confounded with {others}: only {left:.1%} of it is tested.')
        if not term.is_number:
            levels, counts = np.unique(term.values, return_counts=True)
            if lone := ", ".join(f'"{level}"' for level in levels[counts == 1][:5]):
                _log.warning(f'warning: "{term.name}" has groups of one case, which may be mistyped: {lone}.')


def _fault(term: Term) -> str:
    distinct = np.unique(term.values)
    if len(distinct) == 1 or (term.is_number and np.ptp(distinct) <= 1e-9 * abs(distinct).max()):
        return f'"{term.name}" is constant: it is {term.labels[0]} in all {len(term.values)} cases.'
    if not term.is_number and len(distinct) == len(term.values):
        return f'"{term.name}" is not a number, and each case is in a group of its own, such as "{distinct[0]}".'
    return ""


def _others(term: Term, terms: Sequence[Term]) -> Array:
    return np.hstack([term.columns[:, :0], *(other.columns for other in terms if other is not term)])


def _left(term: Term, known: Array, stratum: Stratum) -> float:
    """The share of the term's variation that the orthonormal columns `known` leave."""
    own = basis(stratum(term.columns))
    return float((without(known, own) ** 2).sum() / own.shape[1])


def _explaining(term: Term, terms: Sequence[Term], stratum: Stratum) -> str:
    """The fewest of the other terms, strongest first, that leave little of it."""
    others = [other for other in terms if other is not term]
    others.sort(key=lambda other: _left(term, basis(stratum(other.columns)), stratum))
    for count in range(1, len(others) + 1):
        if _left(term, basis(stratum(_others(term, others[:count]))), stratum) < 1 / MOST_INFLATION:
            break
    return " and ".join(f'"{other.name}"' for other in others[:count])
