"""One HTML page that holds all it shows."""

from base64 import b64encode
from collections.abc import Sequence
from hashlib import sha256
from importlib.resources import files
from os import PathLike
from pathlib import Path
from typing import Any

from jinja2 import Environment, StrictUndefined

from modelgraph.evaluation import Evaluation
from modelgraph.io.atomic import replacing
from modelgraph.model import Model
from modelgraph.model.record import CaseRecord
from modelgraph.report import style
from modelgraph.report.cases import Budget, Cases
from modelgraph.report.embedding import data_url, packed, without_folders
from modelgraph.report.graph_picture import graph_svg
from modelgraph.report.modes import Space, spaces
from modelgraph.report.panes import SLICES
from modelgraph.report.plots import draw_plots
from modelgraph.report.tables import tables

SCRIPTS = ("common", "drawing", "pins", "viewer", "list", "case", "modes", "main")


def write_report(
    path: str | PathLike[str],
    model: Model,
    records: Sequence[CaseRecord],
    evaluations: Sequence[Evaluation] = (),
    note: str = "",
    budget: Budget = Budget(),  # noqa: B008  It is immutable.
) -> None:
    """`records` are `model`'s. `note` heads the page, and `evaluations` add tables and plots."""
    cases = Cases(model, records, {case.record: case for one in evaluations for case in one.cases}, budget)
    script = '"use strict";\n' + "\n".join(_asset(f"{name}.js") for name in SCRIPTS)
    environment = Environment(autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True)
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "allow_nan": False}
    environment.filters |= {"without_folders": without_folders, "data_url": lambda data, kind: data_url(kind, data)}
    pieces = environment.from_string(_asset("page.html")).generate(
        model=model,
        note=note,
        disclaimer=style.DISCLAIMER,
        cases=cases,
        graph_picture=graph_svg(model.plan).encode(errors="replace"),
        evaluations=evaluations,
        tables=tables(evaluations),
        plots=draw_plots(evaluations),
        about=_about(model) | {"measures": list(cases.measures)},
        spaces=(_space(model, space) for space in spaces(model) if space.modes),
        css=_asset("page.css"),
        script=script,
        script_hash=b64encode(sha256(script.encode()).digest()).decode(),
    )
    with replacing(Path(path)) as draft, draft.open("w", encoding="utf-8", errors="replace", newline="\n") as file:
        file.writelines(pieces)


def _asset(name: str) -> str:
    return files("modelgraph.report.assets").joinpath(name).read_text("utf-8")


def _about(model: Model) -> dict[str, Any]:
    """Names are never keys, so that the script cannot mistake one for a property of its own."""
    sources, colours = list(model.parts.sources), style.node_colours(model.parts)
    return {
        "sources": [
            {
                "name": name,
                "dimension": source.dimension,
                "imaged": source.start is not None,
                "names": [[index, label] for label, index in model.graph.sources[name].indices.items()],
            }
            for name, source in model.parts.sources.items()
        ],
        "nodes": [
            {
                "name": name,
                "colour": colours[name],
                "source": sources.index(node.anatomy.source),
                "indices": node.anatomy.indices.tolist(),
                "outlines": [run.tolist() for run in node.anatomy.outlines],
                "closed": bool(node.anatomy.closed),
                "faces": node.anatomy.faces.tolist() if node.anatomy.faces is not None else None,
            }
            for name, node in model.parts.nodes.items()
        ],
        "stages": ["start", *(stage.name for stage in model.plan.stages)],
        "slices": list(SLICES.items()),
        "colours": {"weak": style.WEAK, "pinned": style.PINNED, "truth": style.TRUTH},
    }


def _space(model: Model, space: Space) -> dict[str, Any]:
    nodes, link = list(model.parts.nodes), model.graph.connecting.get(space.name)
    return space._asdict() | {
        "scheme": link.scheme if link else None,
        "leaves": [nodes.index(leaf) for leaf in space.leaves],
        "mean": packed(space.mean),
        "modes": [mode._asdict() | {"moves": [packed(moves) for moves in mode.moves]} for mode in space.modes],
    }
