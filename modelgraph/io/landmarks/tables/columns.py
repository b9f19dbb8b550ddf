"""What a table's headings say: which columns hold coordinates, in which units, and whether each point is placed."""

import re
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

from modelgraph.errors import InputError
from modelgraph.io.table import Table

_READ = {
    "mm": "mm",
    **dict.fromkeys(("px", "pixel", "pixels"), "px"),
    **dict.fromkeys(("percent", "pct"), "percent"),
    **dict.fromkeys(("fraction", "norm", "normalized", "normalised"), "fraction"),
}
_REFUSED = ("cm", "um", "μm", "micron", "microns", "in", "inch", "inches")
_UNITS = rf"(?:_(?:in_)?(?P<units>{'|'.join([*_READ, *_REFUSED])}))?"
_LONG = re.compile(r"(?:(?:pos|position|coord|coordinate)_?)?(?P<axis>[xyz])(?:_?(?:pos|coord|coordinate))?" + _UNITS)
FLAGS = ("visibility", "visible", "is_visible", "vis", "defined", "placed", "labelled", "labeled", "present", "v")
"""Columns that say whether a point is placed. Beside a `u`, the last is a coordinate."""
_AXIS = rf"(?P<axis>[xyz]|{'|'.join(FLAGS)})"
_WIDE = [re.compile(p + _UNITS) for p in (rf"(?P<name>.+?_|.*\d){_AXIS}", rf"{_AXIS}(?P<name>_.+?|\d+)")]
_NOT_A_POINT = re.compile("spacing|size|scale|resolution|pixel|offset")


class Point(NamedTuple):
    """Where a table has one landmark."""

    axes: list[int]
    """The columns of x, y and perhaps z."""
    units: str | None
    flag: int | None
    """A column that says whether it is placed."""


class _Column(NamedTuple):
    axis: str
    place: int
    units: str | None


def names_coordinates(header: Sequence[str]) -> bool:
    return is_long(header) or sum(map(_is_point, _wide(tuple(header)).values())) > 1 or bool(slicer_axes(header))


def slicer_axes(header: Sequence[str]) -> str:
    """`ras` or `lps`, if those letters head three columns."""
    return next((axes for axes in ("ras", "lps") if set(axes) <= set(header)), "")


def is_long(header: Sequence[str]) -> bool:
    return bool(_long(tuple(header)))


def long_columns(table: Table) -> Point:
    columns = _long(tuple(table.header))
    if len({column.axis for column in columns}) < len(columns):
        names = ", ".join(table.header[column.place] for column in columns)
        raise InputError(f"{table.path}: has more than one column for an axis ({names}). Keep one of each.")
    return _point(table, columns, table.column(*FLAGS[: -1 if "u" in table.header else None]))


def wide_columns(table: Table) -> dict[str, Point]:
    """By landmark. Names that differ only in a last number go in its order."""
    found = _wide(tuple(table.header))
    names = list(found)
    if len({re.sub(r"\d+$", "#", name) for name in names}) == 1:
        names.sort(key=lambda name: (len(name), name))
    points: dict[str, Point] = {}
    for name in names:
        axes = [column for column in found[name] if column.axis not in FLAGS]
        points[name] = _point(table, axes, next((one.place for one in found[name] if one.axis in FLAGS), None))
        if "".join(column.axis for column in axes) != "xyz"[: max(2, len(points[names[0]].axes))]:
            raise InputError(f'{table.path}: landmark "{name}" needs one column for each axis, as the others have.')
    return points


def _point(table: Table, columns: list[_Column], flag: int | None) -> Point:
    if (word := columns[0].units) in _REFUSED:
        raise InputError(f"{table.path}: its coordinates are in {word}. Give them in px or in mm.")
    return Point([column.place for column in columns], _READ.get(word or ""), flag)


@lru_cache(64)
def _long(header: tuple[str, ...]) -> list[_Column]:
    """Columns in px or mm go before others, such as x_norm."""
    found = sorted(_Column(m["axis"], i, m["units"]) for i, name in enumerate(header) if (m := _LONG.fullmatch(name)))
    lengths = [column for column in found if _READ.get(column.units or "px") in ("px", "mm")]
    return next((columns for columns in (lengths, found) if _is_point(columns)), [])


@lru_cache(64)
def _wide(header: tuple[str, ...]) -> dict[str, list[_Column]]:
    found: dict[str, list[_Column]] = {}
    for place, name in enumerate(header):
        if (match := _WIDE[0].fullmatch(name) or _WIDE[1].fullmatch(name)) and not _NOT_A_POINT.search(match["name"]):
            found.setdefault(match["name"].strip("_"), []).append(_Column(match["axis"], place, match["units"]))
    # x5 or apex_x with no y is kept, to be refused. But age_y and x_ray are no coordinates.
    return {
        name: sorted(columns)
        for name, columns in found.items()
        if _is_point(columns) or (columns[0].axis in "xy" and (name.isdecimal() or f"{name}_x" in header))
    }


def _is_point(columns: list[_Column]) -> bool:
    return {"x", "y"} <= {column.axis for column in columns}
