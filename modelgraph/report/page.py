"""One HTML page that holds all it shows."""

from collections.abc import Sequence
from html import escape
from os import PathLike
from pathlib import Path

from modelgraph.evaluation import Evaluation
from modelgraph.io.atomic import replacing
from modelgraph.model import Model
from modelgraph.model.record import CaseRecord


def write_report(
    path: str | PathLike[str],
    model: Model,
    records: Sequence[CaseRecord],
    evaluations: Sequence[Evaluation] = (),
    note: str = "",
) -> None:
    rows = "".join(f"<li>{escape(record.case)}: {record.status}</li>" for record in records)
    with replacing(Path(path)) as draft:
        draft.write_text(f"<!doctype html><meta charset=utf-8><p>{escape(note)}</p><ul>{rows}</ul>", "utf-8")
