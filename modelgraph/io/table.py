"""Tables as people save them: any usual separator, a title above the header, empty rows, decimal commas."""

import csv
import io
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path

import numpy as np

from modelgraph.arrays import Array
from modelgraph.errors import InputError
from modelgraph.io.spreadsheet import unguarded
from modelgraph.io.text import read_text, reading

SEPARATORS = "\t;|, "
TITLE_ROWS = 30
MISSING = {"", "na", "n/a", "#n/a", "nan", "-nan", "null", "none", "missing", "?", "-", "–", "—", "."}
CASE_COLUMNS = (
    *("case", "case_id", "caseid", "case_name", "image", "image_name", "image_id", "filename", "file_name", "file"),
    *("specimen", "subject", "patient", "id"),
)
_SUMMARIES = ("total", "grand_total", "sum", "average")
_GROUPED = re.compile(r"[+-]?[1-9]\d?([.,])\d{3}")  # 1,234 may be a thousand and more, or one and a bit
_NUMBER = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)(e[+-]?\d+)?")

Row = tuple[int, list[str]]


@dataclass(frozen=True)
class Table:
    path: Path
    separator: str
    header: Sequence[str]
    """In lower case, with `_` between words. Empty if the table has none."""
    lines: Sequence[int]
    rows: Sequence[Sequence[str]]
    """All of one length."""

    @property
    def width(self) -> int:
        return len(self.rows[0] if self.rows else self.header)

    def fault(self, row: int, message: str) -> str:
        return f"{self.path}:{self.lines[row]}: {message}"

    def column(self, *names: str) -> int | None:
        """The place of the first of these that the header has."""
        for name in names:
            if self.header.count(name) > 1:
                raise InputError(f'{self.path}: has more than one column "{name}". Keep one.')
            if name in self.header:
                return self.header.index(name)
        return None

    def texts(self, column: int | None) -> list[str]:
        if column is None:
            return [""] * len(self.rows)
        return [unguarded(row[column]) if "'" in row[column] else row[column] for row in self.rows]

    def filled(self, column: int | None, what: str) -> list[str]:
        if "" in (texts := self.texts(column)):
            raise InputError(self.fault(texts.index(""), f"this row names no {what}."))
        return texts

    def only(self, keep: Iterable[bool]) -> "Table":
        kept = [row for row, wanted in enumerate(keep) if wanted]
        return replace(self, lines=[self.lines[row] for row in kept], rows=[self.rows[row] for row in kept])

    def numbers(self, columns: Sequence[int]) -> Array:
        """A row for each row; NaN where a cell is empty or says so."""
        cells = [row[column] for row in self.rows for column in columns]
        if self.separator != ";":
            with suppress(ValueError):
                return np.array([cell or "nan" for cell in cells], float).reshape(-1, len(columns))
        values = list(map(number, cells))
        if None in values:
            at = values.index(None)
            raise InputError(self.fault(at // len(columns), f'"{cells[at][:40]}" is not a number.'))
        if doubtful := self._doubtful(cells):
            message = f'"{doubtful}" may have a decimal mark or a thousands separator. Save with no such separator.'
            raise InputError(self.fault(cells.index(doubtful) // len(columns), message))
        return np.array(values, float).reshape(-1, len(columns))

    def _doubtful(self, cells: list[str]) -> str | None:
        """A cell such as 1,234, unless the others show that its mark is the decimal one."""
        grouped = {match[1]: match[0] for cell in reversed(cells) if (match := _GROUPED.fullmatch(cell))}
        others = [cell for cell in cells if not _GROUPED.fullmatch(cell) and cell.casefold() not in MISSING]
        decimal = {cell[at] for cell in others if (at := max(cell.rfind(","), cell.rfind("."))) >= 0}
        if self.separator != ";" and "," not in decimal:
            decimal.add(".")
        if not others and len(grouped) == 1:
            return None
        return next((cell for mark, cell in grouped.items() if mark not in decimal), None)


def number(cell: str) -> float | None:
    """NaN if the cell says that it is missing, None if it is not a number. The last mark is the decimal one."""
    if (text := cell.strip().casefold()) in MISSING:
        return np.nan
    text = re.sub(r"(?<=\d)[\s'’](?=\d{3}(\D|$))", "", text.replace("−", "-").lstrip("'"))
    if re.fullmatch(r"[+-]?\d{1,3}(,\d{3})+\.\d*|[+-]?\d{1,3}(\.\d{3})+,\d*", text):
        text = text.replace(min(",.", key=text.index), "")
    text = text.replace(",", ".")
    return float(text) if _NUMBER.fullmatch(text) else None


def heading(cell: str) -> str:
    return re.sub(r"[\W_]+", "_", cell.casefold()).strip("_")


def read_table(path: Path, is_header: Callable[[list[str]], bool], text: str | None = None) -> Table:
    """The header is the first row that `is_header` accepts, and what stands above it is a title."""
    text = read_text(path) if text is None else text
    with reading(path, "a table"):
        tops = {mark: list(islice(_rows(text[:2_000_000], mark), TITLE_ROWS)) for mark in SEPARATORS}
        usual = next((mark for mark, top in tops.items() if 2 * sum(len(c) > 1 for _, c in top) >= len(top)), ",")
        for separator in dict.fromkeys(usual + SEPARATORS.strip(" ")):
            for line, cells in tops[separator]:
                if is_header(header := list(map(heading, cells))):
                    rows = [row for row in _rows(text, separator) if row[0] > line and row[1] != cells]
                    return _squared(path, separator, header, rows)
        return _squared(path, usual, [], list(_rows(text, usual)))


def _rows(text: str, separator: str) -> Iterator[Row]:
    reader = csv.reader(io.StringIO(text, newline=""), delimiter=separator, skipinitialspace=True)
    for row in reader:
        if any(cells := [cell.strip() for cell in row]):
            yield reader.line_num, cells if separator != " " else list(filter(None, cells))


def _squared(path: Path, separator: str, header: list[str], rows: list[Row]) -> Table:
    rows = [(line, cells) for line, cells in rows if not _is_comment(cells)]
    if rows and heading(next(filter(None, rows[-1][1]))) in _SUMMARIES:
        rows.pop()
    while (
        not header and len(rows) > 1 and _used(rows[0][1]) == 1 < _used(rows[-1][1]) and number(rows[0][1][0]) is None
    ):
        rows.pop(0)  # a title
    if header:
        width = _used(header)
    else:  # a missing last landmark leaves cells empty, but so does a spreadsheet's margin
        width = min(
            Counter(len(cells) for _, cells in rows).most_common(1)[0][0] if rows else 0,
            max((_used(cells) for _, cells in rows), default=0),
        )
    for line, cells in rows:
        if len(cells) != width:
            if any(cells[width:]) or (not header and len(cells) < width):
                hint = " With decimal commas, separate the columns by semicolons." * (separator == ",")
                expected = f"{'the header has' if header else 'most have'} {width}."
                message = f"this row has {_used(cells)} cells, but {expected}{hint * (len(cells) > width)}"
                raise InputError(f"{path}:{line}: {message}")
            cells[:] = cells[:width] + [""] * (width - len(cells))
    margin = 0
    while rows and not any(header[margin : margin + 1]) and not any(cells[margin] for _, cells in rows):
        margin += 1
    return Table(path, separator, header[margin:width], [line for line, _ in rows], [c[margin:] for _, c in rows])


def _used(cells: list[str]) -> int:
    return max((place + 1 for place, cell in enumerate(cells) if cell), default=0)


def _is_comment(cells: list[str]) -> bool:
    """A case may be named #12."""
    return cells[0][:1] == "#" and (cells[0][1:2] in ("", " ", "#") or not any(cells[1:]))
