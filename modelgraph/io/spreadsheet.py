"""Writing CSV in which users' text stays text, whatever spreadsheet opens it."""

import csv
import io
import re
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np

from modelgraph.io.atomic import replacing

# What a spreadsheet would run gets an apostrophe in front. Where the list separator is a semicolon, a cell starts
# after each of those too. Apostrophes that are already there are part of the pattern, so that the change can be undone.
# White space at either end gets one too, as cells are stripped when they are read.
_FORMULA = re.compile(r"(?:^|(?<=[;\t\r\n]))(?='*[ \"]*[=+\-@])|^(?='*\s)|(?<=\s)(?='*\Z)")
_GUARD = re.compile(r"(?:^|(?<=[;\t\r\n]))'(?='*[ \"]*[=+\-@])|^'(?='*\s)|(?<=\s)'(?='*\Z)")


@lru_cache(1024)
def guarded(text: str) -> str:
    return _FORMULA.sub("'", text)


def unguarded(text: str) -> str:
    """A cell's text as it was before it was written."""
    return _GUARD.sub("", text)


def _cell(value: Any) -> Any:
    if isinstance(value, float | np.floating):
        return f"{value + 0.0:.8g}" if value == value else ""
    return guarded(value) if isinstance(value, str) else value


def csv_text(rows: Iterable[Iterable[Any]]) -> str:
    """Numbers get up to eight digits. NaN and None are blank."""
    csv.writer(text := io.StringIO()).writerows(map(_cell, row) for row in rows)
    return text.getvalue()


def csv_bytes(rows: Iterable[Iterable[Any]]) -> bytes:
    return csv_text(rows).encode("utf-8", "backslashreplace")  # a file's name need not be Unicode


def csv_lines(header: Sequence[str], rows: Iterable[Iterable[Any]]) -> Iterator[bytes]:
    return (csv_bytes([row]) for row in chain([header], rows))


def write_table(path: Path, header: Sequence[str], rows: Iterable[Iterable[Any]]) -> None:
    """Whole or not at all."""
    with replacing(path) as draft, draft.open("wb") as file:
        file.writelines(csv_lines(header, rows))
