"""What evaluating a graph gives, and whether two graphs differ."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from itertools import combinations
from typing import Any, NamedTuple

import numpy as np

from modelgraph.errors import require
from modelgraph.evaluation.agreement import measure_figures
from modelgraph.evaluation.cases import CaseScore, known, mean_of
from modelgraph.evaluation.statistics import summarise
from modelgraph.model import Model
from modelgraph.model.measured import measure_cells
from modelgraph.model.record import CaseRecord
from modelgraph.spec import Graph

SIGNIFICANCE = 0.05
_FAILED = 1e30  # as an error: finite, so that two failures tie


class Fold(NamedTuple):
    train: Sequence[str]
    test: Sequence[str]


@dataclass(frozen=True, eq=False, repr=False)
class Evaluation:
    name: str
    """The graph's, with the swept value if there is one. No two in one run have the same."""
    graph: Graph
    folds: Sequence[Fold]
    cases: Sequence[CaseScore]
    training_seconds: Sequence[float]
    model: Model
    """Of the first fold."""
    swept: Mapping[str, str] = field(default_factory=dict)
    """Each swept key's value."""
    given: Mapping[str, str] = field(default_factory=dict)
    """By node, what was simulated of each test case. Empty if images were fitted."""

    @property
    def records(self) -> list[CaseRecord]:
        return [case.record for case in self.cases]

    @property
    def units(self) -> str:
        """Of the errors: px in 2D, mm in 3D."""
        scored = {name for case in self.cases for name in case.sources}
        sources = self.model.parts.sources
        dimensions = {
            one.dimension for name, one in sources.items() if name in scored or (one.start and not self.given)
        }
        return " and ".join("px" if dimension == 2 else "mm" for dimension in sorted(dimensions))

    def summary(self) -> dict[str, Any]:
        """The figures that `evaluate --json` prints. What does not apply is left out."""
        return {
            "graph": self.name,
            "swept": dict(self.swept),
            **({"given": dict(self.given)} if self.given else {}),
            "units": self.units,
            **summarise(self.cases),
            **measure_figures(self.model.measures, self.cases),
            "train_seconds": float(np.mean(self.training_seconds)),
        }

    def to_frame(self) -> Any:
        """A pandas table with a row for each test case: its scores, and each measure beside that of its labels."""
        measures, rows = self.model.measures, []
        for case in self.cases:
            row = {"case": case.case, "subject": case.subject, "fold": case.fold, "status": case.record.status}
            row |= {"error": case.error, "dice": case.dice, **measure_cells(measures, case.record.intervals)}
            truths = measures.exact_cells(case.true_measures, {})
            rows.append(row | {f"{name}_truth": truths[name] for name in measures.names})
        return require("pandas", "frames").DataFrame(rows)

    def __repr__(self) -> str:
        error, dice = (mean_of([getattr(case, key) for case in self.cases]) for key in ("error", "dice"))
        score = f"Dice {dice:.3f}" if np.isnan(error) else f"mean error {error:.3g} {self.units}"
        return f"<Evaluation of {self.name}: {len(self.cases)} cases, {score}>"


class Difference(NamedTuple):
    """Wilcoxon's signed-rank test over subjects, two-sided."""

    first: str
    second: str
    of: str
    """`error`, or `dice` where there are no landmark errors."""
    subjects: int
    median: float
    """Of each subject's score under the second graph less that under the first."""
    p: float

    @property
    def significant(self) -> bool:
        return self.p < SIGNIFICANCE


def summaries(evaluations: Sequence[Evaluation]) -> list[dict[str, Any]]:
    """Each one's figures, and under `against` how it differs from each one before it."""
    against = defaultdict(list)
    for pair in differences(evaluations):
        median = pair.median if np.isfinite(pair.median) else None
        test = {"median_difference": median, "p": pair.p, "significant": pair.significant}
        against[pair.second].append({"graph": pair.first, "of": pair.of, "subjects": pair.subjects, **test})
    return [one.summary() | {"against": against[one.name]} for one in evaluations]


def differences(evaluations: Sequence[Evaluation]) -> list[Difference]:
    """Of every pair."""
    return [difference(*pair) for pair in combinations(evaluations, 2)]


def difference(first: Evaluation, second: Evaluation) -> Difference:
    """On the sources that both score. A failed case counts as worse than any other."""
    from scipy.stats import wilcoxon

    both = [{name for case in one.cases for name in case.sources} for one in (first, second)]
    sources = sorted(both[0] & both[1] or both[0] | both[1])
    of = "error" if all(len(known([case.error for case in one.cases])) for one in (first, second)) else "dice"

    def by_subject(evaluation: Evaluation) -> dict[str, float]:
        scores = defaultdict(list)
        for case in evaluation.cases:
            if of == "dice":
                scores[case.subject].append(0 if case.failed else case.dice)
            else:
                errors = (case.sources[name].errors for name in sources if name in case.sources)
                scores[case.subject].append(_FAILED if case.failed else mean_of(*errors))
        return {subject: mean_of(values) for subject, values in scores.items()}

    before, after = by_subject(first), by_subject(second)
    changes = known([after[subject] - before[subject] for subject in before if subject in after])
    p = float(wilcoxon(changes[changes != 0]).pvalue) if changes.any() else 1.0
    median = float(np.median(changes)) if len(changes) else np.nan
    return Difference(first.name, second.name, of, len(changes), median if abs(median) < _FAILED**0.5 else np.nan, p)
