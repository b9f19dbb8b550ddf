"""From a table whose header names its coordinates to each case's landmarks."""

import re
from collections.abc import Hashable, Sequence
from functools import lru_cache
from itertools import groupby
from typing import NamedTuple

import numpy as np

from modelgraph.arrays import Array
from modelgraph.errors import InputError
from modelgraph.io.landmarks.marks import Cases, Curve, Landmarks, named
from modelgraph.io.landmarks.tables.columns import Point, long_columns, wide_columns
from modelgraph.io.table import CASE_COLUMNS, Table

_NUMBER_COLUMNS = (
    *("landmark", "landmark_id", "landmark_index", "index", "idx", "point", "point_id", "point_index"),
    *("number", "no", "lm", "keypoint"),
)
_NAME_COLUMNS = ("name", "landmark_name", "label", "bodypart")
_PART_COLUMNS = ("structure", "node", "part", "contour", "curve", "outline")
_NOT_PLACED = re.compile(r"(?i)0([.,]0*)?|-1|false|no?|(in|not )visible|hidden|missing|absent|undefined|unlabell?ed")


def whole(text: str) -> int | None:
    """The count that a cell holds, which a spreadsheet may have written as 3.0."""
    return int(match[1]) if (match := re.fullmatch(r"\+?(\d{1,9})([.,]0*)?", text)) else None


def coded(values: Sequence[Hashable]) -> tuple[list, Array]:
    """The distinct values as they first appear, and each value's place among them."""
    places = {value: place for place, value in enumerate(dict.fromkeys(values))}
    return list(places), np.fromiter(map(places.__getitem__, values), int, len(values))


def rows_by_case(cases: Sequence[str]) -> dict[str, Array]:
    if len(set(cases)) == 1:
        return {cases[0]: np.arange(len(cases))}
    names, owners = coded(cases)
    rows, ends = np.argsort(owners, kind="stable"), np.bincount(owners).cumsum().tolist()
    return {name: rows[start:end] for name, start, end in zip(names, [0, *ends], ends, strict=False)}


def case_column(table: Table, many: bool, others: Sequence[str] = ()) -> list[str]:
    """A file for one case may use `id` for its landmarks."""
    column = table.column(*(CASE_COLUMNS + tuple(others) if many else CASE_COLUMNS[:-1]))
    if column is None and many:
        raise InputError(f'{table.path}: has no column "case". For a file for each case, put {{case}} in the pattern.')
    return table.filled(column, "case") if many else table.texts(column)


def _points(table: Table, columns: Sequence[Point]) -> Array:
    """(rows, points in a row, coordinates). A z that is empty throughout is dropped."""
    points = table.numbers([place for one in columns for place in one.axes]).reshape(len(table.rows), len(columns), -1)
    for place, flag in enumerate(one.flag for one in columns):
        if flag is not None:
            words, own = coded(table.texts(flag))
            points[np.array([bool(_NOT_PLACED.fullmatch(word)) for word in words])[own], place] = np.nan
    if not (blank := np.isnan(points)).any():
        return points
    if points.shape[2] == 3 and blank[..., 2].all() and not blank.all():
        points, blank = points[..., :2], blank[..., :2]
    if len(rows := np.nonzero(blank.sum(2) % points.shape[2])[0]):
        raise InputError(table.fault(rows[0], "a landmark has only some of its coordinates. Give all, or none."))
    return points


def wide_rows(table: Table) -> list[Landmarks]:
    columns = wide_columns(table)
    names, units = tuple(columns), next(iter(columns.values())).units
    return [Landmarks(points, units, None, names) for points in _points(table, list(columns.values()))]


def read_wide(table: Table, many: bool) -> Cases:
    """With no column such as `case`, the first names the cases, unless it holds coordinates."""
    unnamed = all(0 not in point.axes for point in wide_columns(table).values())
    cases: Cases = {}
    for row, (marks, case) in enumerate(
        zip(wide_rows(table), case_column(table, many, table.header[:unnamed]), strict=True)
    ):
        if cases.setdefault(case, marks) is not marks:
            message = f'case "{case}" has a second row. Keep one.' if case else "expected one row."
            raise InputError(table.fault(row, message))
    return cases


def long_points(table: Table) -> Landmarks:
    """A point for each row."""
    columns = long_columns(table)
    return Landmarks(_points(table, [columns])[:, 0], columns.units)


class _Layout(NamedTuple):
    """What the rows of one case say besides their coordinates. Most cases say the same."""

    order: Array
    names: tuple[str, ...]
    curves: tuple[Curve, ...]
    twice: tuple[int, int] | None = None
    """Two rows of one landmark."""


def read_long(table: Table, many: bool) -> Cases:
    marks, rows_of = long_points(table), rows_by_case(case_column(table, many))
    # `id` numbers the landmarks, unless it is all that names the cases.
    ids = () if many and table.column(*CASE_COLUMNS[:-1]) is None else ("id",)
    label = table.column(*_NUMBER_COLUMNS, *ids, *_NAME_COLUMNS)
    part, name = table.column(*_PART_COLUMNS, *_NAME_COLUMNS), table.column(*_NAME_COLUMNS)
    # Only those columns that the table has are read, and each once.
    texts = {c: table.filled(c, "landmark") if c == label else table.texts(c) for c in {label, part, name} - {None}}
    columns = {column: np.array(cells, object) for column, cells in texts.items()}
    cases = {}
    for case, rows in rows_of.items():
        labels, parts, names = (() if c is None else tuple(columns[c][rows].tolist()) for c in (label, part, name))
        order, called, curves, twice = _layout(len(rows), labels, parts, names)
        if twice:
            message = f"landmark {labels[twice[1]]} is also on line {table.lines[rows[twice[0]]]}. Keep one row."
            raise InputError(table.fault(rows[twice[1]], message))
        cases[case] = Landmarks(marks.points[rows[order]], marks.units, None, called, curves=curves)
    return cases


@lru_cache(256)
def _layout(count: int, labels: tuple[str, ...], parts: tuple[str, ...], names: tuple[str, ...]) -> _Layout:
    """Labels are numbers or names, and may start again in each part. A label on most rows names a part."""
    rows, called = list(range(count)), list[str]()
    if labels and not (labels == parts and 2 * len(set(labels)) < count):
        numbers = list(map(whole, labels))
        labels = tuple(label if number is None else str(number) for label, number in zip(labels, numbers, strict=True))
        within = parts if parts and len(set(labels)) < count else [""] * count
        seen: dict[tuple[str, str], int] = {}
        for row in rows:
            if (other := seen.setdefault((within[row].casefold(), labels[row].casefold()), row)) != row:
                return _Layout(np.array(rows), (), (), (other, row))
        if None not in numbers:
            places = coded([part.casefold() for part in within])[1]
            rows.sort(key=lambda row: (places[row], numbers[row]))
        own = names and "" not in names and len(set(names)) == count
        called = [names[row] if own else f"{within[row]} {labels[row]}".strip() for row in rows]
    ordered = named(rows, called)
    order, curves, start = ordered.points.astype(int), [], 0
    for part, run in groupby(parts[row] for row in order if parts):
        if (size := len(list(run))) > 1:
            curves.append(Curve(part, start, start + size))
        start += size
    return _Layout(order, ordered.names, tuple(curves))
