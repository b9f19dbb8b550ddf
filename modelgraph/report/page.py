"""The report: one HTML page that holds all it shows."""

from collections.abc import Mapping, Sequence
from os import PathLike
from pathlib import Path
from typing import Any

from modelgraph.evaluation import Evaluation
from modelgraph.io.atomic import replacing
from modelgraph.model import Model
from modelgraph.model.record import CaseRecord
from modelgraph.report.cases import Budget, Cases
from modelgraph.report.embedding import packed
from modelgraph.report.graph_picture import graph_svg
from modelgraph.report.landmark_errors import landmark_tables
from modelgraph.report.modes import Space, spaces
from modelgraph.report.plots import draw_plots
from modelgraph.report.tables import tables
from modelgraph.report.template import rendered
from modelgraph.report.views import Pins


def write_report(
    path: str | PathLike[str],
    model: Model,
    records: Sequence[CaseRecord],
    evaluations: Sequence[Evaluation] = (),
    note: str = "",
    budget: Budget = Budget(),  # noqa: B008  It is immutable.
    *,
    pins: Mapping[str, Pins] = {},
    checked: Mapping[str, str] = {},
) -> None:
    """`records` are `model`'s. `note` heads the page, and `evaluations` add their fits, tables and plots.

    `pins` are what each case was given, which a failure's record does not tell. `checked` are a review's verdicts.
    """
    others = [one for one in evaluations if one.model is not model]
    share = Budget._make(limit // (1 + len(others)) for limit in budget)
    graphs = [Cases(model, records, share), *(Cases(one.model, one.records, share) for one in others)]
    scores = {case.record: case for one in evaluations for case in one.cases}
    name = next((one.name for one in evaluations if one.model is model), model.graph.name)
    pieces = rendered(
        "report.html",
        "evaluation" if evaluations else "report",
        title=model.graph.name,
        note=note,
        graphs=[cases.about() for cases in graphs],
        graph_names=[name, *(one.name for one in others)],
        entries=(
            entry._replace(row=entry.row | {"graph": number})
            for number, cases in enumerate(graphs)
            for entry in cases.entries(scores, pins, checked)
        ),
        model=model,
        graph_picture=graph_svg(model.plan).encode(errors="replace"),
        evaluations=evaluations,
        tables=[*tables(evaluations), *landmark_tables(evaluations)],
        plots=draw_plots(evaluations),
        spaces=(_space(model, space) for space in spaces(model) if space.modes),
    )
    with replacing(Path(path)) as draft, draft.open("w", encoding="utf-8", errors="replace", newline="\n") as file:
        file.writelines(pieces)


def _space(model: Model, space: Space) -> dict[str, Any]:
    nodes, link = list(model.parts.nodes), model.graph.connecting.get(space.name)
    return space._asdict() | {
        "scheme": link.scheme if link else None,
        "leaves": [nodes.index(leaf) for leaf in space.leaves],
        "mean": packed(space.mean),
        "modes": [mode._asdict() | {"moves": [packed(moves) for moves in mode.moves]} for mode in space.modes],
    }
