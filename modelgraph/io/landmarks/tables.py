"""Landmarks in tables: long (a row for each landmark) or wide (a row for each case), with a header or without."""

import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from modelgraph.arrays import Array
from modelgraph.errors import InputError, suggest
from modelgraph.io.image_files import case_name
from modelgraph.io.landmarks.marks import Landmarks, named
from modelgraph.io.table import CASE_COLUMNS, Table, number, read_table

_UNITS = r"(?:_(?:in_)?(?P<units>mm|px|pixels?))?"
_LONG = re.compile(r"(?:(?:pos|position|coord|coordinate)_?)?(?P<axis>[xyz])(?:_?(?:pos|coord|coordinate))?" + _UNITS)
_WIDE = [
    re.compile(pattern + _UNITS)
    for pattern in (r"(?P<name>.+_|.*\d)(?P<axis>[xyz])", r"(?P<axis>[xyz])(?P<name>_.+?|\d+)")
]
_NOT_A_POINT = re.compile("spacing|size|scale|resolution|pixel|offset")
_NUMBER_COLUMNS = (
    *("landmark", "landmark_id", "landmark_index", "index", "idx", "point", "point_id", "point_index"),
    *("number", "no", "lm", "keypoint", "id"),
)
_NAME_COLUMNS = ("name", "landmark_name", "label")
_PART_COLUMNS = ("structure", "node", "part", "contour", "curve")
MAX_INDEX = 1_000_000


def read_tabled(path: Path, text: str, many: bool, source: str | None, dimension: int | None) -> dict[str, Landmarks]:
    """With `many`, the table must name its cases. Otherwise it need not, and the one case is ""."""
    table = read_table(path, lambda header: is_long(header) or len(_wide_columns(header)) > 1, text)
    if not table.rows:
        raise InputError(f"{path}: holds no landmarks.")
    if not table.header:
        table = replace(table, header=_supposed_header(table, many, dimension))
    return _long(table, many, source) if is_long(table.header) else _wide(table, many)


def case_of_image(text: str) -> str:
    return case_name(Path(text.replace("\\", "/"))) if text else ""


def whole(text: str) -> int | None:
    """The count that a cell holds, which a spreadsheet may have written as 3.0."""
    return int(match[1]) if (match := re.fullmatch(r"\+?(\d{1,9})([.,]0*)?", text)) else None


def is_long(header: Sequence[str]) -> bool:
    return {"x", "y"} <= {match["axis"] for name in header if (match := _LONG.fullmatch(name))}


def is_from_fit(table: Table) -> bool:
    return {"case", "source", "node", "landmark"} <= set(table.header)


def axis_columns(table: Table) -> tuple[list[int], str | None]:
    """A long table's x, y and perhaps z, and the units that their headings name."""
    found = sorted((m["axis"], i, m["units"]) for i, name in enumerate(table.header) if (m := _LONG.fullmatch(name)))
    if len({axis for axis, _, _ in found}) < len(found):
        names = ", ".join(table.header[place] for _, place, _ in found)
        raise InputError(f"{table.path}: has more than one column for an axis ({names}). Keep one of each.")
    return [place for _, place, _ in found], _units(found[0][2])


def _units(word: str | None) -> str | None:
    return word and ("mm" if word == "mm" else "px")


def _wide_columns(header: Sequence[str]) -> dict[str, list[tuple[str, int, str | None]]]:
    """For each landmark that has an x and a y: each column's axis, place and units."""
    found: dict[str, list[tuple[str, int, str | None]]] = {}
    for place, name in enumerate(header):
        if (match := _WIDE[0].fullmatch(name) or _WIDE[1].fullmatch(name)) and not _NOT_A_POINT.search(match["name"]):
            found.setdefault(match["name"].strip("_"), []).append((match["axis"], place, match["units"]))
    return {name: sorted(axes) for name, axes in found.items() if {"x", "y"} <= {axis for axis, _, _ in axes}}


def _supposed_header(table: Table, many: bool, dimension: int | None) -> list[str]:
    """Where the columns can mean only one thing."""
    first, width = table.texts(0), table.width
    texts = any(number(cell) is None for cell in first)
    if all(number(cell) is None for cell in table.rows[0][-2:]):
        raise InputError(table.fault(0, "no header names the coordinates, as x,y or as x0,y0,x1,y1,… do."))
    if len(set(first)) == len(first) if many else (len(first) == 1 and width > 3):
        lead = ["case"] * (many or texts)
        count = width - len(lead)
        if len(fits := [d for d in ([dimension] if dimension else (2, 3)) if count and count % d == 0]) == 1:
            return lead + [f"{axis}{index}" for index in range(count // fits[0]) for axis in "xyz"[: fits[0]]]
        meaning = "may be 2D or 3D points" if fits else "do not make whole points"
        raise InputError(f"{table.path}: its {count} coordinates a row {meaning}. Add a header: case,x0,y0,x1,y1,…")
    lead = ["case"] * many
    if width - len(lead) > 2:
        labels = table.texts(len(lead))
        counts = set(map(whole, labels))
        run = counts in (set(range(len(counts))), set(range(1, len(counts) + 1))) and (
            many or len(counts) == len(labels)
        )
        if any(number(cell) is None for cell in labels) or (run and len(counts) > 2):
            lead.append("landmark")
    if width - len(lead) not in (2, 3):
        raise InputError(f"{table.path}: has {width} columns and no header. Add one, such as case,landmark,x,y.")
    return lead + list("xyz"[: width - len(lead)])


def _cases(table: Table, many: bool, others: Sequence[str] = ()) -> list[str]:
    """A file for one case may use `id` for its landmarks."""
    column = table.column(*(CASE_COLUMNS + tuple(others) if many else CASE_COLUMNS[:-1]))
    if column is None and many:
        raise InputError(f'{table.path}: has no column "case". For a file for each case, put {{case}} in the pattern.')
    return table.filled(column, "case") if many else table.texts(column)


def _points(table: Table, columns: list[int], dimension: int) -> Array:
    """(rows, points in a row, coordinates). A z that is empty throughout is dropped."""
    points = table.numbers(columns).reshape(len(table.rows), -1, dimension)
    if dimension == 3 and np.isnan(points[..., 2]).all():
        points = points[..., :2]
    if len(rows := np.nonzero(np.isnan(points).sum(2) % points.shape[2])[0]):
        raise InputError(table.fault(rows[0], "a landmark has only some of its coordinates. Give all, or none."))
    return points


def _wide(table: Table, many: bool) -> dict[str, Landmarks]:
    columns = _wide_columns(table.header)
    names, first = list(columns), next(iter(columns.values()))
    for name, axes in columns.items():
        if "".join(axis for axis, _, _ in axes) != "xyz"[: len(first)]:
            raise InputError(f'{table.path}: landmark "{name}" needs one column for each axis, as the others have.')
    if len({re.sub(r"\d+$", "#", name) for name in names}) == 1:  # p1, p10, p2
        names.sort(key=lambda name: (len(name), name))
    places = [place for name in names for _, place, _ in columns[name]]
    points = _points(table, places, len(first))
    cases: dict[str, Landmarks] = {}
    for row, case in enumerate(_cases(table, many, () if 0 in places else table.header[:1])):
        if case in cases:
            raise InputError(
                table.fault(row, f'case "{case}" has a second row. Keep one.' if case else "expected one row.")
            )
        cases[case] = Landmarks(points[row], _units(first[0][2]), names=tuple(names))
    return cases


def _long(table: Table, many: bool, source: str | None) -> dict[str, Landmarks]:
    ours = is_from_fit(table)
    sources = table.texts(table.column("source"))
    if source in sources:
        table = table.only(name == source for name in sources)
    elif ours and (source is not None or len(set(sources)) > 1):
        raise InputError(
            f'{table.path}: has no rows of a source "{source or ""}".{suggest(source or "", set(sources))}'
        )
    columns, units = axis_columns(table)
    points, cases = _points(table, columns, len(columns))[:, 0], _cases(table, many)
    taken = table.column(*CASE_COLUMNS) if many else None
    column = table.column(*(name for name in (*_NUMBER_COLUMNS, *_NAME_COLUMNS) if table.column(name) != taken))
    labels = table.texts(None) if column is None else table.filled(column, "landmark")
    counts = {label: whole(label) for label in set(labels)}
    labels = [label if counts[label] is None else str(counts[label]) for label in labels]
    parts, names = table.texts(table.column(*_PART_COLUMNS, *_NAME_COLUMNS)), table.texts(table.column(*_NAME_COLUMNS))
    distinct = len(set(zip(cases, labels, strict=True)))
    if distinct == len(labels):  # the labels run through the parts
        parts = table.texts(None)
    elif labels == parts and 2 * distinct < len(labels):  # they name outlines, not points
        column = None
    rows_of: dict[str, list[int]] = {}
    for row, case in enumerate(cases):
        rows_of.setdefault(case, []).append(row)
    if column is None:
        return {case: Landmarks(points[rows], units) for case, rows in rows_of.items()}
    numbered, found = None not in counts.values(), {}
    for case, rows in rows_of.items():
        seen: dict[tuple[str, str], int] = {}
        for row in rows:
            if (other := seen.setdefault((parts[row].casefold(), labels[row].casefold()), row)) != row:
                message = f"landmark {labels[row]} is also on line {table.lines[other]}. Keep one row."
                raise InputError(table.fault(row, message))
        if numbered:
            order = {part: place for place, part in enumerate(dict.fromkeys(part for part, _ in seen))}
            rows.sort(key=lambda row: (order[parts[row].casefold()], int(labels[row])))
        called = [names[row] for row in rows]
        if "" in called or len(set(called)) < len(called):
            called = [f"{parts[row]} {labels[row]}".strip() for row in rows]
        found[case] = named(points[rows], called, units)
    if ours and numbered:
        if not any(parts):
            found = _by_index(table, points, list(map(int, labels)), rows_of)
        units = "px" if points.shape[1] == 2 else "mm"
        return {case: replace(marks, units=units, axes="fit") for case, marks in found.items()}
    return found


def _by_index(table: Table, points: Array, indices: list[int], rows_of: dict[str, list[int]]) -> dict[str, Landmarks]:
    """In `fit`'s own table a number is the landmark's index, so a deleted row is a missing landmark."""
    count = max(indices) + 1
    if count > MAX_INDEX or count * len(rows_of) > max(100 * len(indices), MAX_INDEX):
        raise InputError(table.fault(indices.index(count - 1), f"landmark {count - 1} is far beyond the others."))
    found = {}
    for case, rows in rows_of.items():
        found[case] = Landmarks(np.full((count, points.shape[1]), np.nan))
        found[case].points[[indices[row] for row in rows]] = points[rows]
    return found
