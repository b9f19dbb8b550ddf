"""An evaluation's figures as tables to read."""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

from modelgraph.cli.terminal import print_table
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
from modelgraph.evaluation.statistics import LOST

Figures = Mapping[str, Any]

_ERRORS = {key: (key, ".2f") for key in ("mean", "median", "p95", "worst", "start")}
_OUTLINES = {"curve": ("curve", ".2f"), "hausdorff": ("Hausdorff", ".2f"), "dice": ("Dice", ".3f")}
_IN_MM = {"mean_mm": ("mean mm", ".2f")} | {f"within_{mm}_mm": (f"≤ {mm} mm", ".1%") for mm in (2, 2.5, 3, 4)}
_COVERAGE = {"radius95_coverage": ("in radius95", ".1%")}
_COUNTS = {"cases": ("cases", "d"), "failed": ("failed", "d")}
_REVIEW = {"review": ("review", ".1%")}
_TIMES = {"train_seconds": ("train s", ".1f"), "fit_seconds": ("fit s", ".3f")}
_MEASURES = {"unit": ("unit", ""), "cases": ("cases", "d"), "blank": ("blank", "d")}
_MEASURES |= {"error": ("error", ".4g"), "bias": ("bias", "+.4g"), "worst": ("worst", ".4g")}
_MEASURES |= {"coverage": ("in interval", ".1%")}
_TESTS = {"of": ("of", ""), "subjects": ("subjects", "d"), "median_difference": ("median difference", "+.3g")}
_TESTS |= {"p": ("p", ".2g"), "verdict": ("at 5%", "")}
MOST_FOR_ALL_PAIRS = 5  # graphs. Beyond that, each is shown against the first alone.


def print_figures(graphs: Sequence[Figures]) -> None:
    units = " or ".join(dict.fromkeys(one["units"] for one in graphs))
    whole = [([one["graph"]], one) for one in graphs]
    inner = partial(inner_rows, whole)
    _section(f"Error of a case, in {units}", ["graph"], whole, _COUNTS | _ERRORS | _OUTLINES)
    _section("Landmarks in mm", ["graph"], whole, _IN_MM)
    _section(f"By node, in {units}", ["node", "graph"], inner("nodes"), _ERRORS | _OUTLINES)
    if any(len(one["sources"]) > 1 for one in graphs):
        _section(f"By source, in {units}", ["source", "graph"], inner("sources"), _ERRORS | _IN_MM | _COVERAGE)
    for key, title in [("measures", "Measures"), ("sums", "Sums over each subject")]:
        _section(title, ["measure", "graph"], inner(key), _MEASURES)
        _section(f"{title}: 95% limits of agreement and ICC(2,1)", ["measure", "graph"], inner(key), _lower(AGREEMENT))
    _section("Classes", ["measure", "graph"], inner("classes"), _lower(CLASSES))
    for title, rows, columns in confusion_tables(whole):
        _section(title, ["labelled"], rows, _lower(columns))
    _section(f"Flagged for review. A lost fit has over {LOST} times the median error", ["graph"], whole, _lower(REVIEW))
    _section("Confidence and time", ["graph"], whole, _REVIEW | _COVERAGE | _TIMES)
    tests = [
        ([one["graph"], test["graph"]], test | {"verdict": "significant" if test["significant"] else "not significant"})
        for one in graphs
        for test in one["against"][: None if len(graphs) <= MOST_FOR_ALL_PAIRS else 1]
    ]
    _section("Wilcoxon's signed-rank test", ["graph", "against"], tests, _TESTS)


def _lower(columns: Columns) -> Columns:
    return {
        key: (text if text.isupper() else text[0].lower() + text[1:], form) for key, (text, form) in columns.items()
    }


def _section(title: str, keys: list[str], rows: Sequence[Row], columns: Columns) -> None:
    header, cells = tabulated(keys, rows, columns, "-")
    if cells:
        print(title)
        print_table(header, cells, len(keys))
        print()
