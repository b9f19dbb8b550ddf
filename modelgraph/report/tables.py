"""An evaluation's figures, as tables of text."""

from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from modelgraph.evaluation.columns import (
    AGREEMENT,
    CLASSES,
    REVIEW,
    Columns,
    Row,
    confusion_tables,
    inner_rows,
    tabulated,
)
from modelgraph.evaluation.outcome import SIGNIFICANCE, Evaluation, differences
from modelgraph.evaluation.statistics import DETECTION_MM, LOST
from modelgraph.report.embedding import without_folders

ERRORS = {
    "mean": ("Mean", ".2f"),
    "median": ("Median", ".2f"),
    "p95": ("95th percentile", ".2f"),
    "worst": ("Worst", ".2f"),
    "start": ("At the start", ".2f"),
    "curve": ("To the curve", ".2f"),
    "hausdorff": ("Hausdorff", ".2f"),
    "dice": ("Dice", ".3f"),
}
RATES = {
    "mean_mm": ("Mean, mm", ".2f"),
    **{f"within_{limit}_mm": (f"Within {limit} mm", ".1%") for limit in DETECTION_MM},
    "radius95_coverage": ("Within radius95", ".1%"),
}
COUNTS = {"cases": ("Cases", "d"), "failed": ("Failed", "d"), "review": ("For review", ".1%")}
MEASURES = {
    "unit": ("Unit", ""),
    "cases": ("Cases", "d"),
    "blank": ("Left blank", "d"),
    "error": ("Mean absolute error", ".3g"),
    "bias": ("Bias", "+.3g"),
    "worst": ("Worst", ".3g"),
    "coverage": ("Inside the 95% interval", ".1%"),
}
ABOUT_AGREEMENT = "Bland and Altman's 95% limits of fit less label, and ICC(2,1), for absolute agreement."


class Table(NamedTuple):
    title: str
    note: str
    labels: int
    """How many of the first columns are names."""
    header: Sequence[str]
    rows: Sequence[Sequence[str]]


def tables(evaluations: Sequence[Evaluation]) -> list[Table]:
    summaries = {
        (without_folders(evaluation.name), i): evaluation.summary() for i, evaluation in enumerate(evaluations)
    }
    graphs = [([name], summary) for (name, _), summary in summaries.items()]
    by, named = partial(inner_rows, graphs), ["Measure", "Graph"]
    units = " and ".join(dict.fromkeys(evaluation.units for evaluation in evaluations))
    about = f"Over the cases that were fitted, in {units}. A case's error is the mean over its landmarks."
    every = [
        _table("Errors", about, ["Graph"], graphs, COUNTS | ERRORS),
        _table("Detection", "Shares of the landmarks. A failed case counts as a miss.", ["Graph"], graphs, RATES),
        _differences(evaluations),
        _table("Review", f"A lost fit has over {LOST} times the median error.", ["Graph"], graphs, REVIEW),
        _table("Measures", "Against the same measure on the labels.", named, by("measures"), MEASURES),
        _table("Agreement", ABOUT_AGREEMENT, named, by("measures"), AGREEMENT),
        _table("Sums", "Over each subject's cases.", named, by("sums"), MEASURES | AGREEMENT),
        _table("Classes", "The stated probability is the mean over the cases.", named, by("classes"), CLASSES),
        *(_table(title, "", ["Labelled"], rows, columns) for title, rows, columns in confusion_tables(graphs)),
        _table("By node", f"In {units}.", ["Node", "Graph"], by("nodes"), ERRORS),
        Table("Failed cases", "", 3, ["Graph", "Case", "Cause"], [
            [*name, case, without_folders(message)] for name, one in graphs for case, message in one["failures"].items()
        ]),
    ]  # fmt: skip
    return [table for table in every if table.rows]


def _table(title: str, note: str, labels: list[str], rows: Sequence[Row], columns: Columns) -> Table:
    return Table(title, note, len(labels), *tabulated(labels, rows, columns, ""))


def p_value(p: float) -> str:
    return "< 0.001" if p < 0.001 else f"{p:.3f}"


def _differences(evaluations: Sequence[Evaluation]) -> Table:
    rows = [
        [
            without_folders(found.first),
            without_folders(found.second),
            found.of,
            str(found.subjects),
            f"{found.median:+.3g}" if np.isfinite(found.median) else "",
            p_value(found.p),
            "yes" if found.significant else "no",
        ]
        for found in differences(evaluations)
    ]
    note = (
        f"Wilcoxon's signed-rank test over subjects, two-sided. Significant means p < {SIGNIFICANCE}, "
        "with no correction for the number of pairs."
    )
    header = ["From", "To", "Score", "Subjects", "Median change", "p", "Significant"]
    return Table("Paired differences", note, 3, header, rows)
