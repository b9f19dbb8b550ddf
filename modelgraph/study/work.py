"""Fitting one case, in whichever process or machine gets it."""

import hashlib
import json
import os
import time
import zlib
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

from modelgraph.errors import InputError
from modelgraph.io.image import Image
from modelgraph.model import Model, Result
from modelgraph.model.record import CaseRecord
from modelgraph.study.formats import files_of, rendered
from modelgraph.study.tables import Tables

_DETACHED = (".raw", ".zraw", ".raw.gz")  # where the voxels of a .mhd or .nhdr header are


class Task(NamedTuple):
    """All that decides a case's results, apart from the model. Every field is plain JSON."""

    case: str
    paths: Mapping[str, str]
    """Each source's image, surface or outline, as an absolute path."""
    spacing: list[float] | None
    pins: list[Any]
    """[source, landmark, point] for each."""
    exclude: list[str]
    kinds: list[str]
    given: Mapping[str, str] = {}
    """The same paths as the user gave them, which is how results show them."""
    checked: str = ""
    """A reviewer's verdict: "accepted" or "rejected"."""
    covariates: Mapping[str, Any] = {}
    """Only those that a fit reads, so that no diagnosis is stored."""
    cameras: Mapping[str, str] = {}
    """Each view's, as an absolute path."""

    @property
    def conditions(self) -> tuple[Any, ...]:
        """What decides the landmarks, apart from the model and the images."""
        return self.spacing, self.pins, self.exclude, self.covariates


class Done(NamedTuple):
    task: Task
    status: str
    message: str
    stamp: str
    content: str
    record: bytes
    """Compressed JSON."""
    rows: dict[str, bytes]
    files: dict[str, bytes]


@dataclass(frozen=True, eq=False)
class Job:
    """What all cases share."""

    model: Model

    @cached_property
    def tables(self) -> Tables:
        return Tables(self.model)

    def __reduce__(self) -> tuple[Any, ...]:
        return Job, (replace(self.model),)  # without what it has prepared for fits in this process

    def stamp(self, task: Task) -> str:
        """Quick, and changes whenever an input may have."""
        marks: list[Any] = [sorted(task.paths)]
        with suppress(OSError):
            for path in self._inputs(task):
                status = path.stat()
                marks.append((str(path), status.st_size, status.st_mtime_ns, status.st_ctime_ns))
        return hashlib.sha256(ascii(marks).encode()).hexdigest()

    def content(self, task: Task) -> str:
        """Changes only if an input has, so that copied or moved images are not fitted again."""
        hasher = hashlib.sha256(ascii(sorted(task.paths)).encode())
        with suppress(OSError):
            for path in self._inputs(task):
                with path.open("rb") as file:
                    hasher.update(hashlib.file_digest(file, "sha256").digest())
        return hasher.hexdigest()

    def _inputs(self, task: Task) -> list[Path]:
        files = []
        for path in (Path(task.paths[source]) for source in sorted(task.paths)):
            files += sorted(path.iterdir()) if path.is_dir() else [path]
            if path.suffix.lower() in (".mhd", ".nhdr"):
                files += map(path.with_suffix, _DETACHED)
        files += [
            Path(pattern.replace("{case}", task.case)) for pattern in sorted(set(self.model.file_patterns.values()))
        ]
        files += [Path(task.cameras[view]) for view in sorted(task.cameras)]
        return [path for path in files if path.is_file()]

    def result(self, task: Task, images: Mapping[str, Image] = {}) -> Result:
        """`images` are those of its files that have been read already."""
        if not task.paths and not task.pins:
            raise InputError("it is in the list of cases, but has no image.")
        pins: Mapping[Any, Sequence[float]] = {(source, landmark): point for source, landmark, point in task.pins}
        return self.model.fit(
            {**task.paths, **images},
            case=task.case,
            spacing=task.spacing,
            pins=pins,
            exclude=task.exclude,
            covariates=task.covariates,
            cameras=task.cameras,
        )

    def fit(self, task: Task) -> Done:
        # Taken first: an image that changes during its fit then counts as changed.
        stamp, content = self.stamp(task), self.content(task)
        try:
            started = time.perf_counter()
            result = self.result(task)
            record = CaseRecord.of(task.case, result, task.paths, time.perf_counter() - started)
            files = rendered(files_of(self.model, task.case, task.paths, task.kinds), result, task.case)
            return self.done(task, record, stamp, content, files)
        except Exception as error:  # whatever went wrong, it must not cost the other cases
            return self.failed(task, error)

    def failed(self, task: Task, error: Exception) -> Done:
        return self.done(task, CaseRecord.failure(task.case, error, task.paths), "", "", {})

    def done(self, task: Task, record: CaseRecord, stamp: str, content: str, files: dict[str, bytes]) -> Done:
        shown, message = {**task.paths, **task.given}, record.message
        for source, path in task.paths.items():
            message = message.replace(path, shown[source])
        for path in task.cameras.values():
            message = message.replace(path, os.path.join(*Path(path).parts[-2:]))
        record = replace(record, paths=shown, message=message)
        packed = zlib.compress(json.dumps(record.as_mapping(), separators=(",", ":")).encode(), 1)
        rows = self.tables.rows(record, task.checked)
        return Done(task, record.status, record.message, stamp, content, packed, rows, files)


def unpacked(record: bytes) -> CaseRecord:
    return CaseRecord.from_mapping(json.loads(zlib.decompress(record)))
