"""Tables as people save them: any usual separator, a title above the header, empty rows, decimal commas.

A workbook's sheet is such a table too.
"""

import csv
import io
import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import chain, compress, count, islice
from operator import itemgetter
from pathlib import Path

import numpy as np

from modelgraph.arrays import Array
from modelgraph.errors import InputError
from modelgraph.io.spreadsheet import unguarded
from modelgraph.io.text import decoded, read_bytes, reading
from modelgraph.io.workbooks import is_workbook, read_sheets

SEPARATORS = "\t;|, "
TITLE_ROWS = 30
MISSING = {"", "na", "n/a", "#n/a", "nan", "-nan", "null", "none", "missing", "?", "-", "–", "—", "."}
CASE_COLUMNS = (
    *("case", "case_id", "caseid", "case_name", "image", "image_name", "image_id", "filename", "file_name", "file"),
    *("specimen", "subject", "patient", "id"),
)
_SUMMARIES = ("total", "grand_total", "sum", "average")
_GROUPED = re.compile(r"[+-]?[1-9]\d?([.,])\d{3}")  # 1,234 may be a thousand and more, or one and a bit
_LETTER = re.compile(r"[^\W\d_]")
_NUMBER = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)(e[+-]?\d+)?")

Row = tuple[str, ...]
IsHeader = Callable[[list[str]], bool]


class NotATable(InputError):
    """A fault of a file with no header, which may be in another format altogether."""


@dataclass(frozen=True)
class Table:
    path: Path
    separator: str
    header: Sequence[str]
    """In lower case, with `_` between words. Empty if the table has none."""
    lines: Sequence[int]
    rows: Sequence[Sequence[str]]
    """All of one length. Cells may have spaces round them."""
    above: Sequence[Sequence[str]] = ()
    """The rows over the header."""

    @property
    def width(self) -> int:
        return len(self.rows[0] if self.rows else self.header)

    def fault(self, row: int, message: str) -> str:
        return f"{self.path}:{self.lines[row]}: {message}"

    def column(self, *names: str) -> int | None:
        """The place of the first of these that the header has."""
        if (name := next(filter(self.header.__contains__, names), None)) is None:
            return None
        if self.header.count(name) > 1:
            raise InputError(f'{self.path}: has more than one column "{name}". Keep one.')
        return self.header.index(name)

    def texts(self, column: int | None) -> list[str]:
        if column is None:
            return [""] * len(self.rows)
        cells = list(map(itemgetter(column), self.rows))
        clean = {cell: unguarded(cell.strip()) if "'" in cell else cell.strip() for cell in set(cells)}
        return list(map(clean.__getitem__, cells))

    def filled(self, column: int | None, what: str) -> list[str]:
        if "" in (texts := self.texts(column)):
            raise InputError(self.fault(texts.index(""), f"this row names no {what}."))
        return texts

    def only(self, keep: Iterable[bool]) -> "Table":
        keep = list(keep)
        return replace(self, lines=list(compress(self.lines, keep)), rows=list(compress(self.rows, keep)))

    def numbers(self, columns: Sequence[int]) -> Array:
        """A row for each row; NaN where a cell is empty or says so."""
        picked = map(itemgetter(*columns), self.rows)
        cells = list(chain.from_iterable(picked) if len(columns) > 1 else picked)
        if self.separator != ";":
            with suppress(ValueError):
                return np.fromiter(map(float, cells), float, len(cells)).reshape(-1, len(columns))
        cells = list(map(str.strip, cells))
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
    if _NUMBER.fullmatch(text):
        return float(text)
    text = re.sub(r"(?<=\d)[\s'’](?=\d{3}(\D|$))", "", text.replace("−", "-").lstrip("'"))
    if re.fullmatch(r"[+-]?\d{1,3}(,\d{3})+\.\d*|[+-]?\d{1,3}(\.\d{3})+,\d*", text):
        text = text.replace(min(",.", key=text.index), "")
    text = text.replace(",", ".")
    return float(text) if _NUMBER.fullmatch(text) else None


def folded(text: str) -> str:
    """Without letter case, and with one spelling of each accented or wide character."""
    return unicodedata.normalize("NFKC", text).casefold()


@lru_cache(4096)
def heading(cell: str) -> str:
    return re.sub(r"[\W_]+", "_", folded(cell).replace("%", " percent ")).strip("_")


def read_table(path: Path, is_header: IsHeader | None = None, text: str | None = None) -> Table:
    """The header is the first row that `is_header` accepts or, with no such test, the first that is full.

    What stands above it is a title. Of a workbook, it is the first sheet that has a header.
    """
    tables = read_tables(path, is_header, text).values()
    return next((table for table in tables if table.header), next(iter(tables)))


def read_tables(path: Path, is_header: IsHeader | None = None, text: str | None = None) -> dict[str, Table]:
    """Each sheet of a workbook, by name, or else the file's one table."""
    with reading(path, "a table"):
        if text is None:
            if is_workbook(path, data := read_bytes(path)):
                sheets = read_sheets(path, data) or {"": []}
                return {n: _table(path, "\t", rows, _header_row(rows, is_header)) for n, rows in sheets.items()}
            text = decoded(data)
        separator = _separator(text[:2_000_000], is_header)
        rows = list(_rows(text, separator))
        return {"": _table(path, separator, rows, _header_row(rows, is_header))}


def _separator(head: str, is_header: IsHeader | None) -> str:
    """The first that parts most of the top rows, unless only another shows a header."""
    marks = list(filter(head.__contains__, SEPARATORS))
    if marks in ([], [","]):
        return ","
    tops = {mark: list(islice(filter(any, _rows(head, mark)), TITLE_ROWS)) for mark in marks}
    usual = next((mark for mark, top in tops.items() if 2 * sum(len(row) > 1 for row in top) >= len(top)), ",")
    tried = [usual, *(mark for mark in marks if mark != " ")]
    return next((mark for mark in tried if _header_row(tops.get(mark, []), is_header) is not None), usual)


def _rows(text: str, separator: str) -> Iterator[Row]:
    """As tuples, which the garbage collector does not walk again and again."""
    reader = csv.reader(io.StringIO(text, newline=""), delimiter=separator, skipinitialspace=True)
    return map(tuple, reader if separator != " " else (filter(None, row) for row in reader))


def _header_row(rows: Sequence[Row], is_header: IsHeader | None) -> int | None:
    top = islice(compress(count(), map(any, rows)), TITLE_ROWS)
    if is_header is None:
        widths = {place: _used(rows[place]) for place in top if not _is_comment(rows[place])}
        least = min(sorted(widths.values())[len(widths) // 2 :], default=0)
        return next((place for place, width in widths.items() if width >= least), None)
    for place in top:
        if _LETTER.search("".join(rows[place])) and is_header(list(map(heading, rows[place]))):
            return place
    return None


def _table(path: Path, separator: str, rows: list[Row], at: int | None) -> Table:
    """Without empty rows, comments, repeated headers, a footer and empty margins."""
    start, titles = (0, ()) if at is None else (at + 1, rows[at])
    header, above, body = list(map(heading, titles)), rows[: at or 0], rows[start:]
    lines: Sequence[int] = range(start + 1, len(rows) + 1)
    # A row's first cell clears nearly every row, and is far quicker to test than the whole.
    firsts = set(map(itemgetter(0), filter(None, body)))
    odd = {cell for cell in firsts if cell.strip()[:1] in "#"} | firsts.intersection(titles[:1])
    if odd or not all(body):
        kept = [row and (row[0] not in odd or (_used(row) and row != titles and not _is_comment(row))) for row in body]
        lines, body = list(compress(lines, kept)), list(compress(body, kept))
    if body and _is_footer(header, body[-1]):
        lines, body = lines[:-1], body[:-1]
    while not header and len(body) > 1 and _used(body[0]) == 1 < _used(body[-1]) and number(body[0][0]) is None:
        lines, body = lines[1:], body[1:]  # a title
    if header:
        width = _used(header)
    else:  # a missing last landmark leaves cells empty, but so does a spreadsheet's margin
        width = Counter(map(len, body)).most_common(1)[0][0] if body else 0
        while width and not any(any(row[width - 1 :]) for row in body):
            width -= 1
    if set(map(len, body)) != {width}:
        body = [_fitted(f"{path}:{line}", row, width, header, separator) for line, row in zip(lines, body, strict=True)]
    margin = 0
    while body and not any(header[margin : margin + 1]) and not any(row[margin] for row in body):
        margin += 1
    if margin:
        body, above = [row[margin:] for row in body], [row[margin:] for row in above]
    return Table(path, separator, header[margin:width], lines, body, above)


def _fitted(where: str, row: Row, width: int, header: list[str], separator: str) -> Row:
    if _used(row[width:]) or (not header and len(row) < width):
        hint = " With decimal commas, separate the columns by semicolons." * (separator == "," and len(row) > width)
        fault = InputError if header else NotATable
        expected = "the header has" if header else "most have"
        raise fault(f"{where}: this row has {_used(row)} cells, but {expected} {width}.{hint}")
    return row[:width] + ("",) * (width - len(row))


def _used(cells: Sequence[str]) -> int:
    return next((place for place in range(len(cells), 0, -1) if cells[place - 1].strip()), 0)


def _is_comment(cells: Row) -> bool:
    """A case may be named #12."""
    first = cells[0].strip()
    return first[:1] == "#" and (first[1:2] in ("", " ", "#") or not any(cells[1:]))


def _is_footer(header: list[str], cells: Row) -> bool:
    """Totals, or a note with no figure. A row that names a source is a case's, even if that is named "average"."""
    first = next(filter(str.strip, cells))
    if any(map(str.isdigit, first)) or dict(zip(header, cells, strict=False)).get("source"):
        return False
    return heading(first) in _SUMMARIES or (len(cells) == 1 < len(header) and number(first) is None)
