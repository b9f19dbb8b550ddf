"""The finished cases of an output folder. The tables that users read are copies of what is here."""

import json
import os
from collections.abc import Container, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from modelgraph.io.folder import OutputFolder, key_of, name_of
from modelgraph.model.record import CaseRecord
from modelgraph.study.tables import CASES, LANDMARKS
from modelgraph.study.work import Done, Task, unpacked

_SCHEMA = """
CREATE TABLE IF NOT EXISTS model (identity TEXT, description TEXT);
CREATE TABLE IF NOT EXISTS columns (headers BLOB);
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
    """Each change is one SQL statement, so it is made whole or not at all.

    A path that was given as a relative one is stored relative to the folder. It can then be followed from any working
    folder, and discloses none of those above.
    """

    def __init__(self, folder: OutputFolder) -> None:
        self.database, self.home = folder.database, os.path.realpath(folder.path)
        self.database.executescript(_SCHEMA)

    def model(self) -> tuple[str, str] | None:
        """The identity and description of what made the results."""
        return self.database.execute("SELECT * FROM model").fetchone()

    def start_afresh(self, identity: str, description: str) -> None:
        self.database.execute("DELETE FROM cases")
        self.name_model(identity, description)

    def name_model(self, identity: str, description: str) -> None:
        self.database.execute(
            "REPLACE INTO model (rowid, identity, description) VALUES (1, ?, ?)", [identity, description]
        )

    def headers(self) -> bytes | None:
        """Those that the stored rows were made for."""
        return next((headers for (headers,) in self.database.execute("SELECT headers FROM columns")), None)

    def set_headers(self, headers: bytes) -> None:
        self.database.execute("REPLACE INTO columns (rowid, headers) VALUES (1, ?)", [headers])

    def entries(self) -> Iterator[Entry]:
        return (self._entry(text) for (text,) in self.database.execute("SELECT entry FROM cases ORDER BY name"))

    def entry(self, case: str) -> Entry | None:
        text = self._cell("entry", case)
        return self._entry(text) if text else None

    def record(self, case: str) -> CaseRecord:
        """With paths that can be opened from here."""
        paths = self._entry(self._cell("entry", case)).task.paths
        return replace(unpacked(self._cell("record", case)), paths=paths)

    def _entry(self, text: str) -> Entry:
        fields, *rest = json.loads(text)
        task = Task(*fields)
        return Entry(task._replace(paths=self._located(task.paths), cameras=self._located(task.cameras)), *rest)

    def _located(self, paths: Mapping[str, str]) -> dict[str, str]:
        return {source: os.path.normpath(os.path.join(self.home, path)) for source, path in paths.items()}

    def _cell(self, column: str, case: str) -> Any:
        row = self.database.execute(f"SELECT {column} FROM cases WHERE name = ?", [key_of(case)]).fetchone()
        return row and row[0]

    def add(self, done: Done, files: Sequence[str]) -> None:
        task = done.task
        relative = {
            s: os.path.relpath(task.paths[s], self.home) for s, path in task.given.items() if not os.path.isabs(path)
        }
        cameras = {view: os.path.relpath(path, self.home) for view, path in task.cameras.items() if view in relative}
        task = task._replace(paths={**task.paths, **relative}, cameras={**task.cameras, **cameras})
        entry = json.dumps(Entry(task, done.status, done.stamp, done.content, list(files)))
        row = [key_of(done.task.case), entry, done.rows[CASES], done.rows[LANDMARKS], done.record]
        self.database.execute("REPLACE INTO cases VALUES (?, ?, ?, ?, ?)", row)

    def forget(self, case: str) -> None:
        self.database.execute("DELETE FROM cases WHERE name = ?", [key_of(case)])

    def rows(self, table: str, without: Container[str] = ()) -> Iterator[bytes]:
        found = self.database.execute(f"SELECT name, {_COLUMNS[table]} FROM cases ORDER BY name")
        return (rows for name, rows in found if name_of(name) not in without)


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
