"""The files that `evaluate -o` writes."""

import json
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
import yaml

from modelgraph.errors import InputError, refuse
from modelgraph.evaluation.cases import mean_of
from modelgraph.evaluation.outcome import Evaluation, Fold, summaries
from modelgraph.io.folder import REPORT, OutputFolder
from modelgraph.io.names import file_name
from modelgraph.io.spreadsheet import csv_lines
from modelgraph.report.page import write_report
from modelgraph.report.plots import write_plots

SUMMARY = "summary.json"
_HEADERS = {
    "errors.csv": ("graph", "fold", "case", "node", "landmark", "error", "error_mm", "source", "evidence", "radius95"),
    "scores.csv": ("graph", "fold", "case", "status", "message", "node", "error", "curve", "hausdorff", "dice"),
    "measures.csv": (
        "graph",
        "fold",
        "case",
        "measure",
        "truth",
        "value",
        "low",
        "high",
        "unit",
        "evidence",
        "probability",
    ),
    "folds.csv": ("fold", "case", "role"),
}


def check_room(folder: OutputFolder, graph_names: Iterable[str]) -> None:
    """Before the work, so that none of it is wasted."""
    graphs = list(map(_graph_file, graph_names))
    others = [name for name in folder.claimed() if name.startswith("graphs/") and name not in graphs]
    if not folder.overwrite and any((folder.path / name).exists() for name in others):
        raise InputError(
            f"{folder.path}: holds an evaluation of other graphs, such as {Path(others[0]).stem}. "
            "Choose another folder, or discard it with --overwrite."
        )
    plots = [f"plots/{path.name}" for path in (folder.path / "plots").glob("*.png")]
    refuse(folder.in_the_way([*_HEADERS, SUMMARY, REPORT, *graphs, *plots]))


def write_evaluations(folder: OutputFolder, evaluations: Sequence[Evaluation]) -> None:
    """In place of an earlier evaluation's files."""
    for name in folder.claimed():
        folder.remove(name)
    bodies = [chain.from_iterable(map(rows, evaluations)) for rows in (_error_rows, _score_rows, _measure_rows)]
    for (name, header), body in zip(_HEADERS.items(), [*bodies, _fold_rows(evaluations)], strict=True):
        folder.put(name, csv_lines(header, body))
    folder.put(SUMMARY, [json.dumps(summaries(evaluations), indent=2).encode()])
    for one in evaluations:
        text = yaml.safe_dump(one.graph.as_mapping(), sort_keys=False, default_flow_style=None, allow_unicode=True)
        folder.put(_graph_file(one.name), [text.encode()])
    with tempfile.TemporaryDirectory(prefix="modelgraph-") as scratch:
        for plot in [*write_plots(scratch, evaluations), *_topology_plots(Path(scratch), evaluations)]:
            folder.copy_in(f"plots/{plot.name}", plot)
        write_report(page := Path(scratch, REPORT), evaluations[0].model, evaluations[0].records, evaluations)
        folder.copy_in(REPORT, page)


def _topology_plots(folder: Path, evaluations: Sequence[Evaluation]) -> Iterator[Path]:
    for one in evaluations:
        for node in (name for name, link in one.graph.connecting.items() if link.scheme == "topology"):
            from modelgraph.report.topology import write_topology

            yield from write_topology(folder, one.model, node, f"{file_name(one.name)}_")


def _graph_file(name: str) -> str:
    return f"graphs/{file_name(name)}.yaml"


def _fold_rows(evaluations: Sequence[Evaluation]) -> Iterator[list[Any]]:
    """A case is listed if any graph has it."""
    for number, folds in enumerate(zip(*(one.folds for one in evaluations), strict=True)):
        for role, lists in zip(Fold._fields, zip(*folds, strict=True), strict=True):
            yield from ([number, case, role] for case in sorted(set(chain(*lists))))


def _error_rows(evaluation: Evaluation) -> Iterator[list[Any]]:
    """A failed case has its rows, with no errors in them."""
    for case in evaluation.cases:
        for name, node in evaluation.model.parts.nodes.items():
            start, source = [evaluation.name, case.fold, case.case, name], node.anatomy.source
            if case.failed:
                yield from ([*start, index, None, None, source, None, None] for index in node.anatomy.indices)
            elif (score := case.nodes.get(name)) and len(score.errors):
                points = case.record.sources[source][node.anatomy.indices]
                errors = np.column_stack([score.errors, score.errors_mm]).round(4)
                for i, index in enumerate(node.anatomy.indices):
                    yield [*start, index, *errors[i], source, points.evidence[i], points.radius95[i].round(3)]


def _score_rows(evaluation: Evaluation) -> Iterator[list[Any]]:
    for case in evaluation.cases:
        start = [evaluation.name, case.fold, case.case, case.record.status, case.record.message]
        if not case.nodes:
            yield start + [None] * 5
        for name, score in case.nodes.items():
            yield [*start, name, *np.round([mean_of(score.errors), score.curve, score.hausdorff, score.dice], 4)]


def _measure_rows(evaluation: Evaluation) -> Iterator[list[Any]]:
    measures = evaluation.model.measures
    for case in evaluation.cases:
        for name, measure in case.record.intervals.items():
            truth, value = case.true_measures.get(name, np.nan), measure.value
            pair = (truth, value) if measure.category is None else (measures.category(name, truth), measure.category)
            yield [evaluation.name, case.fold, case.case, name, *pair, *measure[1:6]]
