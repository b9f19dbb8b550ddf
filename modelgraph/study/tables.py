"""The rows of landmarks.csv and cases.csv."""

import logging
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from itertools import combinations_with_replacement
from typing import Any

import numpy as np

from modelgraph.errors import InputError
from modelgraph.io.folder import CASES, LANDMARKS
from modelgraph.io.spreadsheet import csv_bytes
from modelgraph.measures.sums import Addend, sum_rows, summed_names
from modelgraph.model import Model
from modelgraph.model.cases import default_sources
from modelgraph.model.measured import measure_cells
from modelgraph.model.record import CaseRecord
from modelgraph.model.result import Orientation

SUMS = "sums.csv"


class Tables:
    def __init__(self, model: Model) -> None:
        sources = model.parts.sources
        self.axes = "xyz"[: max(source.dimension for source in sources.values())]
        self.pairs = list(combinations_with_replacement(range(len(self.axes)), 2))
        self.labels = {name: landmark_labels(model, name) for name in sources}
        self.model, self.measures = model, model.measures
        self.imaged = {name: source.dimension for name, source in sources.items() if source.start}
        self.others = {name: kind for name, kind in model.inputs.items() if kind != "image"}

    def headers(self) -> dict[str, bytes]:
        covariances = (f"cov_{self.axes[i]}{self.axes[j]}" for i, j in self.pairs)
        landmarks = ["case", "source", "node", "landmark", *self.axes, "evidence", "radius95", *covariances, "name"]
        cases = ["case", "status", "message", *measure_cells(self.measures, {}), "doubt"]
        for source, dimension in self.imaged.items():
            columns = ["image", *(f"spacing_{axis}" for axis in "xyz"[:dimension]), "spacing_from"]
            cases += [f"{source}_{column}" for column in columns] if len(self.imaged) > 1 else columns
        cases += [f"{source}_{kind}" if len(self.model.inputs) > 1 else kind for source, kind in self.others.items()]
        landmarks, cases = [*landmarks, "status", "checked"], [*cases, *orientation_cells(self.model, {}), "checked"]
        for column, count in Counter(cases).items():
            if count > 1:
                raise InputError(f'{CASES} would have two columns named "{column}". Give the measure another name.')
        return {LANDMARKS: csv_bytes([landmarks]), CASES: csv_bytes([cases])}

    def rows(self, record: CaseRecord, checked: str = "") -> dict[str, bytes]:
        landmarks = ([*row, record.status, checked] for row in self._landmark_rows(record))
        return {LANDMARKS: csv_bytes(landmarks), CASES: csv_bytes([[*self._case_row(record), checked]])}

    def _landmark_rows(self, record: CaseRecord) -> Iterator[Iterable[Any]]:
        for source, points in record.sources.items():
            absent = (0, len(self.axes) - points.landmarks.shape[1])  # z, of a 2D source beside a 3D one
            places = np.pad(points.landmarks, [(0, 0), absent], constant_values=np.nan).round(3).tolist()
            covariance = np.pad(points.covariance, [(0, 0), absent, absent], constant_values=np.nan)
            spreads = np.column_stack(
                [points.radius95.round(3), *(covariance[:, i, j].round(6) for i, j in self.pairs)]
            )
            columns = self.labels[source], places, points.evidence.tolist(), spreads.tolist()
            for (node, index, name), place, evidence, spread in zip(*columns, strict=True):
                fitted = [*place, evidence, *spread]
                yield [record.case, source, node, index, *(fitted if node else [None] * len(fitted)), name]

    def _case_row(self, record: CaseRecord) -> list[Any]:
        row: list[Any] = [record.case, record.status, record.message]
        row += measure_cells(self.measures, record.intervals).values()
        row.append(round(record.doubt, 3) if np.isfinite(record.doubt) else None)
        for source, dimension in self.imaged.items():
            grid = record.grids.get(source)
            spacing = [*grid.spacing, grid.spacing_from] if grid and grid.spacing_from else [None] * (dimension + 1)
            row += [record.paths.get(source), *spacing]
        return [*row, *map(record.paths.get, self.others), *orientation_cells(self.model, record.orientations).values()]


def orientation_cells(model: Model, orientations: Mapping[str, Orientation]) -> dict[str, float]:
    """By column. The source's name comes first if there are several, or if a measure has the bare name."""
    cells, first = {}, default_sources(model.inputs)
    for source in (name for name, kind in model.inputs.items() if kind != "outline"):
        one = orientations.get(source)
        values = (round(one.rotation, 1), int(one.mirrored), int(one.inverted)) if one else (np.nan,) * 3
        for name, value in zip(Orientation._fields, values, strict=True):
            bare = first == [source] and name not in model.measures.names
            cells[name if bare else f"{source}_{name}"] = value
    return cells


def sums_table(model: Model, records: Iterable[CaseRecord], verdicts: Mapping[str, str] = {}) -> bytes:
    """Of the measures that are summed over each subject's cases. A case that a reviewer rejected counts as failed."""
    cases, strangers = [], []
    for record in records:
        if subject := re.search(model.graph.subjects or "", record.case):
            status = {"accepted": "ok", "rejected": "failed"}.get(verdicts.get(record.case, ""), record.status)
            cases.append(Addend(subject[0], status, {} if status == "failed" else record.intervals))
        else:
            strangers.append(record.case)
    if strangers:
        left_out = f'{len(strangers)} cases, such as "{strangers[0]}"'
        logging.getLogger(__name__).warning(f"{SUMS} leaves out {left_out}, whose names `subjects` does not match.")
    return csv_bytes(sum_rows(summed_names(model.measures), cases))


def landmark_labels(model: Model, source: str) -> list[tuple[str, int, str]]:
    """The node, index and name of each of a source's landmarks. A shared one goes to the first of its nodes by name."""
    names = {index: name for name, index in model.graph.sources[source].indices.items()}
    labels = [("", index, names.get(index, "")) for index in range(len(model.parts.sources[source].mean))]
    generic = model.graph.generic
    for name, node in reversed(model.parts.nodes_of(source).items()):
        for own, index in enumerate(node.anatomy.indices.tolist()):
            labels[index] = (name, own, "") if generic[name].label else (name, index, names.get(index, ""))
    return labels
