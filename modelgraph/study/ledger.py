"""The finished cases of an output folder. The tables that users read are copies of what is here."""

import json
import os
import sqlite3
from collections.abc import Container, Iterator, Sequence
from typing import Any, NamedTuple

from modelgraph.model.record import CaseRecord
from modelgraph.study.tables import CASES, LANDMARKS
from modelgraph.study.work import Done, Task, unpacked

_SCHEMA = """
CREATE TABLE IF NOT EXISTS model (identity TEXT, description TEXT);
CREATE TABLE IF NOT EXISTS cases (name BLOB PRIMARY KEY, entry TEXT, case_row BLOB, landmark_rows BLOB, record BLOB);
"""
_COLUMNS = {CASES: "case_row", LANDMARKS: "landmark_rows"}


class Entry(NamedTuple):
    task: Task
    status: str
    stamp: str
    content: str
    files: list[str]


class Ledger:
    """Each change is one SQL statement, so it is made whole or not at all."""

    def __init__(self, database: sqlite3.Connection) -> None:
        self.database = database
        database.executescript(_SCHEMA)

    def model(self) -> tuple[str, str] | None:
        """The identity and description of what made the results."""
        return self.database.execute("SELECT * FROM model").fetchone()

    def start_afresh(self, identity: str, description: str) -> None:
        self.database.execute("DELETE FROM cases")
        self.database.execute(
            "REPLACE INTO model (rowid, identity, description) VALUES (1, ?, ?)", [identity, description]
        )

    def entries(self) -> Iterator[Entry]:
        return (_entry(text) for (text,) in self.database.execute("SELECT entry FROM cases ORDER BY name"))

    def entry(self, case: str) -> Entry | None:
        text = self._cell("entry", case)
        return _entry(text) if text else None

    def record(self, case: str) -> CaseRecord:
        return unpacked(self._cell("record", case))

    def _cell(self, column: str, case: str) -> Any:
        row = self.database.execute(f"SELECT {column} FROM cases WHERE name = ?", [os.fsencode(case)]).fetchone()
        return row and row[0]

    def add(self, done: Done, files: Sequence[str]) -> None:
        entry = json.dumps(Entry(done.task, done.status, done.stamp, done.content, list(files)))
        row = [os.fsencode(done.task.case), entry, done.rows[CASES], done.rows[LANDMARKS], done.record]
        self.database.execute("REPLACE INTO cases VALUES (?, ?, ?, ?, ?)", row)

    def forget(self, case: str) -> None:
        self.database.execute("DELETE FROM cases WHERE name = ?", [os.fsencode(case)])

    def rows(self, table: str, without: Container[str] = ()) -> Iterator[bytes]:
        found = self.database.execute(f"SELECT name, {_COLUMNS[table]} FROM cases ORDER BY name")
        return (rows for name, rows in found if os.fsdecode(name) not in without)


def _entry(text: str) -> Entry:
    task, *rest = json.loads(text)
    return Entry(Task(*task), *rest)


class Records(Sequence[CaseRecord]):
    """Every case, read when it is asked for."""

    def __init__(self, ledger: Ledger) -> None:
        self.ledger, self.cases = ledger, [entry.task.case for entry in ledger.entries()]

    def __len__(self) -> int:
        return len(self.cases)

    def __getitem__(self, index: Any) -> Any:
        if isinstance(index, slice):
            return [self.ledger.record(case) for case in self.cases[index]]
        return self.ledger.record(self.cases[index])
