"""A table with a row for each case or subject: sex, age, diagnosis, pixel size."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from modelgraph.arrays import Array
from modelgraph.errors import InputError, suggest
from modelgraph.io.cases import loosely
from modelgraph.io.table import CASE_COLUMNS, MISSING, Table, folded, heading, number, read_table


class Covariates:
    """`subjects` is the regular expression that finds a subject's name in a case's."""

    def __init__(self, table: Table, subjects: str | None = None) -> None:
        self.table, self.subjects = table, subjects
        names = table.filled(table.column(*CASE_COLUMNS, "subject_id", "patient_id", "participant_id") or 0, "case")
        self.rows: dict[str, int] = {}
        for row, name in enumerate(names):
            if table.rows[other := self.rows.setdefault(name, row)] != table.rows[row]:
                raise InputError(table.fault(row, f'"{name}" is also on line {table.lines[other]}. Keep one row.'))
        counts = Counter(map(loosely, self.rows))
        self.loose = {loosely(name): row for name, row in self.rows.items() if counts[loosely(name)] == 1}

    @property
    def columns(self) -> list[str]:
        return list(filter(None, self.table.header))

    def column(self, name: str) -> int:
        if (place := self.table.column(heading(name))) is None:
            raise InputError(f'{self.table.path}: has no column "{name}".{suggest(name, self.columns)}')
        return place

    def _row_of(self, case: str) -> int | None:
        subject = re.search(self.subjects, case) if self.subjects else None
        for name in [case, *([subject[0]] if subject else [])]:
            if (row := self.rows.get(name)) is not None:
                return row
            if "/" not in name and (row := self.loose.get(loosely(name))) is not None:
                return row
        return None

    def row(self, case: str) -> dict[str, str]:
        """The case's own row, else its subject's, else nothing."""
        if (row := self._row_of(case)) is None:
            return {}
        return {name: cell.strip() for name, cell in zip(self.table.header, self.table.rows[row], strict=True) if name}

    def values(self, name: str, cases: Sequence[str]) -> Array:
        """Numbers, with NaN for what is missing. Or, where most cells are words, texts with "" for that."""
        texts = self.table.texts(self.column(name))
        given = [text for text in texts if text.casefold() not in MISSING]
        rows = [-1 if (row := self._row_of(case)) is None else row for case in cases]
        unit = _shared_unit(given)
        if 2 * sum(number(text.removesuffix(unit)) is not None for text in given) > len(given):
            alone = replace(self.table, rows=[[text.removesuffix(unit)] for text in texts])
            return np.append(alone.numbers([0]), np.nan)[rows]
        return np.array([*_levels(texts), ""])[rows]


def _shared_unit(texts: Sequence[str]) -> str:
    """What is typed after every number that has anything, as in 41 years or 0.2mm."""
    units = {found[1] for text in texts if (found := re.fullmatch(r"[-+\d.,]+(\s*(?:%|[^\W\d]{2,})|\s+\D+)", text))}
    return units.pop() if len(units) == 1 else ""


def _levels(texts: Sequence[str]) -> list[str]:
    """Male and male are one level, but the genotypes Aa and aa are two. "none" is a level, as is "-" beside "+"."""
    spelling = dict.fromkeys(MISSING - {"none", "-" if "+" in texts else "none"}, "")
    keys = (text if len(text) == 2 and text.casefold() not in MISSING else folded(text).rstrip(".") for text in texts)
    return [spelling.setdefault(key, text) for key, text in zip(keys, texts, strict=True)]


def read_covariates(path: Path, subjects: str | None = None) -> Covariates:
    """A column such as `case` or `subject` names the rows, else the first."""
    table = read_table(path)
    if not table.rows or table.width < 2:
        raise InputError(f"{path}: covariates need a header such as case,sex,age, and a row for each case or subject.")
    return Covariates(table, subjects)
