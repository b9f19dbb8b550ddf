"""An output folder that knows which of its files we wrote, so that no other file is lost."""

import hashlib
import os
import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import Any

from modelgraph.errors import InputError

STATE = ".modelgraph"
LANDMARKS, CASES, REPORT = "landmarks.csv", "cases.csv", "report.html"
_BLOCK = 2**20

# A file is ours if it has `size` bytes with this digest, followed by as much of `tail` as was appended.
# A claim is stored before its write begins, so that this holds wherever the process dies.
_SCHEMA = """
PRAGMA locking_mode = EXCLUSIVE;
PRAGMA journal_mode = WAL;
PRAGMA synchronous = NORMAL;
BEGIN EXCLUSIVE;
CREATE TABLE IF NOT EXISTS claims (name BLOB, size INTEGER, digest BLOB, tail BLOB);
CREATE INDEX IF NOT EXISTS claims_by_name ON claims (name);
COMMIT;
"""


def key_of(name: str) -> bytes:
    """For the database, whatever the locale. A file's name need not be Unicode."""
    return name.encode("utf-8", "surrogateescape")


def name_of(key: bytes) -> str:
    return key.decode("utf-8", "surrogateescape")


class OutputFolder:
    """Files are named by their path below the folder."""

    def __init__(self, path: Path, database: sqlite3.Connection, overwrite: bool) -> None:
        self.path, self.database, self.overwrite = path, database, overwrite
        self._growing: dict[str, tuple[Any, tuple[int, int]]] = {}

    def is_ours(self, name: str) -> bool:
        claims = self.database.execute("SELECT size, digest, tail FROM claims WHERE name = ?", [key_of(name)])
        path = self.path / name
        return os.path.isfile(path) and any(_matches(path, *claim) for claim in claims.fetchall())

    def claimed(self) -> list[str]:
        return [name_of(name) for (name,) in self.database.execute("SELECT DISTINCT name FROM claims")]

    def in_the_way(self, names: Iterable[str]) -> Iterator[str]:
        """A fault for each file that writing would destroy."""
        for name in () if self.overwrite else names:
            if os.path.lexists(self.path / name) and not self.is_ours(name):
                known = self.database.execute("SELECT 1 FROM claims WHERE name = ?", [key_of(name)]).fetchone()
                why = "was changed after modelgraph wrote it" if known else "was not written by this command"
                yield f"{self.path / name}: {why}. Move it, choose another folder, or replace it with --overwrite."

    def put(self, name: str, chunks: Iterable[bytes], growing: bool = False) -> None:
        """Write a whole file, or leave the old one. A `growing` one can then be appended to."""
        path, hasher, key = self.path / name, hashlib.sha256(), key_of(name)
        draft = path.with_name(".draft")  # one name, so that the next run takes over what a killed one left
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            with draft.open("wb") as file:
                for chunk in chunks:
                    file.write(chunk)
                    hasher.update(chunk)
            for fault in self.in_the_way([name]):
                raise InputError(fault)
            claim = [key, draft.stat().st_size, hasher.digest(), b""]
            row = self.database.execute("INSERT INTO claims VALUES (?, ?, ?, ?)", claim).lastrowid
            os.replace(draft, path)
        finally:
            draft.unlink(missing_ok=True)
        self.database.execute("DELETE FROM claims WHERE name = ? AND rowid != ?", [key, row])
        if growing:
            self._growing[name] = hasher, _stamp(path)

    def copy_in(self, name: str, origin: Path) -> None:
        with origin.open("rb") as file:
            self.put(name, iter(lambda: file.read(_BLOCK), b""))

    def append(self, name: str, chunk: bytes) -> None:
        """Does nothing once someone else has touched the file."""
        path, (hasher, stamp) = self.path / name, self._growing[name]
        if not path.exists() or _stamp(path) != stamp:
            return
        claim = [stamp[0], hasher.digest(), chunk, key_of(name)]
        self.database.execute("UPDATE claims SET size = ?, digest = ?, tail = ? WHERE name = ?", claim)
        with path.open("ab") as file:
            file.write(chunk)
        hasher.update(chunk)
        self._growing[name] = hasher, _stamp(path)

    def remove(self, name: str) -> None:
        """If it is ours, with the folders that this empties."""
        if self.is_ours(name):
            (self.path / name).unlink()
            with suppress(OSError):
                for parent in Path(name).parents[:-1]:
                    (self.path / parent).rmdir()
        self.database.execute("DELETE FROM claims WHERE name = ?", [key_of(name)])


def _stamp(path: Path) -> tuple[int, int]:
    status = path.stat()
    return status.st_size, status.st_mtime_ns


def _matches(path: Path, size: int, digest: bytes, tail: bytes) -> bool:
    hasher = hashlib.sha256()
    with path.open("rb") as file:
        for start in range(0, size, _BLOCK):
            hasher.update(file.read(min(_BLOCK, size - start)))
        return hasher.digest() == digest and tail.startswith(file.read(len(tail) + 1))


def state_file(folder: Path, command: str) -> Path:
    return folder / STATE / f"{command}.sqlite"


@contextmanager
def output_folder(path: Path, command: str, overwrite: bool) -> Iterator[OutputFolder]:
    """Held by one run at a time. The lock is SQLite's, and ends with the process."""
    state = state_file(path, command)
    try:
        state.parent.mkdir(parents=True, exist_ok=True)
        with closing(sqlite3.connect(state, timeout=1, isolation_level=None)) as database:
            database.executescript(_SCHEMA)
            yield OutputFolder(path, database, overwrite)
    except OSError as error:
        raise InputError(f"{error.filename or path}: cannot be written: {error.strerror or error}.") from error
    except sqlite3.DatabaseError as error:
        if error.sqlite_errorname == "SQLITE_BUSY":
            raise InputError(f"{path}: another run is writing here. Wait for it, or choose another folder.") from error
        if error.sqlite_errorname in ("SQLITE_CORRUPT", "SQLITE_NOTADB"):
            raise InputError(f"{state}: is damaged. Delete {state.parent}, then run with --overwrite.") from error
        raise InputError(f"{state}: cannot be written: {error}.") from error
