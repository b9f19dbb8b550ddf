"""How fitted measures agree with those of the labels: Bland and Altman's limits, the ICC and confusion tables."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from modelgraph.arrays import Array
from modelgraph.data.dataset import subjects_of
from modelgraph.evaluation.cases import CaseScore, mean_of, present
from modelgraph.measures.measuring import Measures
from modelgraph.measures.sums import Addend, by_subject, summed_names

LIMIT = 1.96  # standard deviations of the differences


class Pairs(NamedTuple):
    """One measure, where both the labels and the fit give it."""

    truth: Array
    value: Array
    low: Array
    high: Array
    unit: str
    blank: int
    """How often the labels give it and the fit does not."""

    @classmethod
    def of(cls, rows: Sequence[tuple[float, Any]]) -> "Pairs":
        """From each truth with its value, interval and unit, or with None."""
        labelled = [(truth, found) for truth, found in rows if np.isfinite(truth)]
        given = [(truth, found) for truth, found in labelled if found and np.isfinite(found[0])]
        truth, value, low, high = np.array([[truth, *found[:3]] for truth, found in given]).reshape(-1, 4).T
        return cls(truth, value, low, high, given[0][1][3] if given else "", len(labelled) - len(given))

    def figures(self) -> dict[str, Any]:
        differences, count = self.value - self.truth, len(self.truth)
        figures = {
            "error": mean_of(abs(differences)),
            "bias": mean_of(differences),
            "worst": abs(differences).max() if count else np.nan,
            "coverage": mean_of((self.low <= self.truth) & (self.truth <= self.high)),
        }
        if count > 2:
            bias, sd = differences.mean(), differences.std(ddof=1)
            figures |= {"sd": sd, "limit_low": bias - LIMIT * sd, "limit_high": bias + LIMIT * sd}
            figures |= zip(("icc", "icc_low", "icc_high"), icc(np.c_[self.truth, self.value]), strict=True)
        return {"unit": self.unit, "cases": count, "blank": self.blank, **present(figures)}


def icc(ratings: Array) -> tuple[float, float, float]:
    """ICC(2,1) of (cases, raters): absolute agreement of single ratings, with its 95% interval from F."""
    from scipy.special import fdtri

    n, k = ratings.shape
    rows, columns = k * ratings.mean(1).var(ddof=1), n * ratings.mean(0).var(ddof=1)
    error = (
        ((ratings - ratings.mean(1, keepdims=True) - ratings.mean(0) + ratings.mean()) ** 2).sum() / (n - 1) / (k - 1)
    )
    with np.errstate(all="ignore"):
        value = (rows - error) / (rows + (k - 1) * error + k * (columns - error) / n)
        a, b = k * value * columns, (n * (1 - value) + k * value * (n - 1)) * error
        freedom = (a + b) ** 2 / (a**2 / (k - 1) + b**2 / (n - 1) / (k - 1))  # Satterthwaite's
        scaled = rows / fdtri(n - 1, freedom, np.array([0.975, 0.025]))
        low, high = n * (scaled - error) / (k * columns + (k * n - k - n) * error + n * scaled)
    return value, low, high


def _pairs(name: str, cases: Sequence[CaseScore]) -> Pairs:
    return Pairs.of([(case.true_measures.get(name, np.nan), case.record.intervals.get(name)) for case in cases])


def case_pairs(measures: Measures, cases: Sequence[CaseScore]) -> dict[str, Pairs]:
    return {name: _pairs(name, cases) for name, one in measures.definitions.items() if not one.classes}


def subject_pairs(measures: Measures, cases: Sequence[CaseScore]) -> dict[str, Pairs]:
    """Of the measures that are summed over each subject's cases."""
    names = summed_names(measures)
    owned = list(zip(subjects_of(measures.graph, [case.case for case in cases]), cases, strict=True))
    found = by_subject(names, (Addend(subject, case.record.status, case.record.intervals) for subject, case in owned))
    exact = ({name: (value, value, value, "") for name, value in case.true_measures.items()} for case in cases)
    true = by_subject(names, (Addend(subject, "ok", own) for (subject, _), own in zip(owned, exact, strict=True)))
    return {name: Pairs.of([(true[s].sums[name].value, found[s].sums[name]) for s in found]) for name in names}


def confusion(measures: Measures, name: str, cases: Sequence[CaseScore]) -> dict[str, Any]:
    """The table counts the cases by their label's class, then by their fit's."""
    pairs, classes = _pairs(name, cases), measures.program.columns[name].data
    table = np.zeros((len(classes), len(classes)), int)
    np.add.at(table, (pairs.truth.astype(int), pairs.value.astype(int)), 1)
    count, stated = len(pairs.truth), []
    for case in cases:
        if np.isfinite(case.true_measures.get(name, np.nan)) and name in case.record.intervals:
            stated.append(case.record.intervals[name].probability)
    with np.errstate(all="ignore"):
        right, by_chance = np.trace(table) / count, table.sum(0) @ table.sum(1) / count**2
        figures = {"accuracy": right, "probability": mean_of(stated), "kappa": (right - by_chance) / (1 - by_chance)}
    places = {one or "(none)": classes.index(one) for one in classes if one or table[-1].any() or table[:, -1].any()}
    counts = {true: {found: int(table[i, j]) for found, j in places.items()} for true, i in places.items()}
    return {"cases": count, "blank": pairs.blank, **present(figures), "confusion": counts}


def measure_figures(measures: Measures, cases: Sequence[CaseScore]) -> dict[str, Any]:
    return {
        "measures": {name: pairs.figures() for name, pairs in case_pairs(measures, cases).items()},
        "sums": {name: pairs.figures() for name, pairs in subject_pairs(measures, cases).items()},
        "classes": {n: confusion(measures, n, cases) for n, one in measures.definitions.items() if one.classes},
    }
