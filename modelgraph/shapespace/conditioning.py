"""A population with given covariates: each mode's mean is linear in them, and the rest varies alike for everyone."""

import logging
from collections.abc import Iterable, Mapping
from os import PathLike
from typing import Any, NamedTuple

import numpy as np

from modelgraph.arrays import Array
from modelgraph.errors import InputError, suggest
from modelgraph.io.table import number
from modelgraph.model import Model
from modelgraph.model.inputs import covariates_of
from modelgraph.statistics.terms import Term, contrasts, is_missing

Given = Mapping[str, Any]
"""A value for each of some covariates."""
Table = str | PathLike[str] | None
"""In place of the graph's `covariates`."""
_log = logging.getLogger("modelgraph")


class Condition(NamedTuple):
    known: Array
    """Which rows have all the covariates. The other fields are of those rows."""
    design: Array
    """Each one's covariates less the given ones, so that a regression's intercept is the given population's mean."""
    alike: Array
    """Which are in the given groups."""


def read_given(texts: Iterable[str]) -> dict[str, str]:
    """From the likes of `sex=F,height_m=1.6`."""
    given = {}
    for item in (item for text in texts for item in text.split(",")):
        name, _, value = map(str.strip, item.partition("="))
        if not name or not value or name in given:
            raise InputError(f'--given: cannot read "{item}". Name each covariate once, as in sex=F,height_m=1.6.')
        given[name] = value
    return given


def condition_of(model: Model, cases: Array, given: Given, path: Table) -> Condition:
    """`cases` are the rows' training cases, counted from 0."""
    if not given:
        return Condition(np.ones(len(cases), bool), np.zeros((len(cases), 0)), np.ones(len(cases), bool))
    if model.trained.case_names is None:
        raise InputError("--given needs the training cases. Put the model's .mgcases file beside it.")
    if (table := covariates_of(model.graph, path)) is None:
        raise InputError("--given needs covariates. Name a table in the graph's `covariates`, or by --covariates.")
    names = [model.trained.case_names[case] for case in cases]
    columns, known = {name: table.values(name, names) for name in given}, np.ones(len(cases), bool)
    for name, values in columns.items():
        if (missing := is_missing(values)).any():
            _log.warning(f'{len(set(cases[missing]))} training cases have no "{name}", and are left out.')
        known &= ~missing
    if not known.any():
        raise InputError(f"{table.table.path}: no training case has all of {', '.join(given)}.")
    terms = [Term(name, values[known]) for name, values in columns.items()]
    contrasts(terms, np.arange(known.sum()))  # for their faults
    wanted = [(term, _value(term, str(given[term.name]))) for term in terms]
    design = np.hstack([term.columns - term.coded(np.array([value])) for term, value in wanted])
    alike = np.ones(known.sum(), bool)
    for term, value in wanted:
        alike &= term.is_number or term.values == value
    return Condition(known, design, alike)


def _value(term: Term, text: str) -> float | str:
    if not term.is_number:
        for level in [*term.levels[term.levels == text], *term.levels]:
            if level.casefold() == text.casefold():
                return level
        raise InputError(f'--given: no training case has "{text}" as its "{term.name}".{suggest(text, term.labels)}')
    if (value := number(text)) is None or not np.isfinite(value):
        raise InputError(f'--given: "{term.name}" is a number, which "{text}" is not.')
    low, high = term.levels[[0, -1]]
    cases = f"{term.name}={text} is outside the training cases, which run from {low:g} to {high:g}."
    if not 2 * low - high <= value <= 2 * high - low:
        raise InputError(f"--given: {cases} Check its unit.")
    if not low <= value <= high:
        _log.warning(f"warning: {cases}")
    return value


def regressed(rows: Array, design: Array) -> tuple[Array, Array]:
    """The mean at the given covariates, and residuals scaled so that their sample covariance is unbiased."""
    columns = np.column_stack([np.ones(len(rows)), design])
    weights = np.linalg.pinv(columns) @ rows
    return weights[0], (rows - columns @ weights) * np.sqrt((len(rows) - 1) / (len(rows) - columns.shape[1]))
