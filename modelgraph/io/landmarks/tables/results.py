"""The landmarks.csv that `fit` writes, in which a number is the landmark's index."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from modelgraph.arrays import Array
from modelgraph.errors import InputError, suggest
from modelgraph.io.landmarks.files import LandmarkFile
from modelgraph.io.landmarks.marks import Cases, Landmarks
from modelgraph.io.landmarks.tables.columns import is_long
from modelgraph.io.landmarks.tables.layouts import case_column, coded, long_points, read_long, rows_by_case, whole
from modelgraph.io.table import Table

MAX_INDEX = 2_000_000


def is_from_fit(table: Table) -> bool:
    return {"case", "source", "node", "landmark"} <= set(table.header) and is_long(table.header)


def read_results(file: LandmarkFile) -> Cases | None:
    """With names for landmarks it is a plain table, but for the choice of the source's rows."""
    if not is_from_fit(file.table) or not file.table.rows:
        return None
    table = rows_of_source(file.table, file.source)
    nodes, labels = table.texts(table.column("node")), table.texts(table.column("landmark"))
    if None in map(whole, set(labels)):
        return read_long(table, file.many)
    if len(set(zip(nodes, labels, strict=True))) > len(set(labels)):  # nodes made from masks each count from 0
        return {case: _as_fitted(marks) for case, marks in read_long(table, file.many).items()}
    return by_index(table, {}, file.many)


def rows_of_source(table: Table, source: str | None) -> Table:
    sources = table.texts(table.column("source"))
    if source is None and len(set(sources)) == 1:
        return table
    if source not in sources:
        raise InputError(
            f'{table.path}: has no rows of a source "{source or ""}".{suggest(source or "", set(sources))}'
        )
    return table.only(name == source for name in sources)


def by_index(table: Table, within: Mapping[str, Array], many: bool = True, left_out: Array | None = None) -> Cases:
    """A deleted row is a missing landmark, as is one `left_out`. `within` is for nodes that count from 0."""
    points, rows_of = long_points(table).points, rows_by_case(case_column(table, many))
    if left_out is not None:
        points[left_out] = np.nan
    labels, own = coded(
        list(zip(table.texts(table.column("node")), table.texts(table.column("landmark")), strict=True))
    )
    indices = np.zeros(len(labels), int)
    for place, (node, text) in enumerate(labels):
        if (index := whole(text)) is None or (node in within and index >= len(within[node])):
            raise InputError(
                table.fault(int(np.argmax(own == place)), f'"{text[:40]}" is not the index of a landmark.')
            )
        indices[place] = within[node][index] if node in within else index
    indices, count = indices[own], indices.max() + 1
    if count * len(rows_of) > max(100 * len(own), MAX_INDEX):
        raise InputError(table.fault(int(indices.argmax()), f"landmark {count - 1} is far beyond the others."))
    cases = {}
    for case, rows in rows_of.items():
        row_of = np.full(count, -1)
        row_of[indices[rows]] = rows
        if len(lost := rows[row_of[indices[rows]] != rows]):
            message = f"landmark {labels[own[lost[0]]][1]} is also on line {table.lines[lost[0]]}. Keep one row."
            raise InputError(table.fault(row_of[indices[lost[0]]], message))
        cases[case] = _as_fitted(Landmarks(np.where(row_of[:, None] < 0, np.nan, points[row_of])))
    return cases


def _as_fitted(marks: Landmarks) -> Landmarks:
    return replace(marks, units="px" if marks.points.shape[1] == 2 else "mm", axes="fit")
