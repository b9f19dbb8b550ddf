"""Trained parts on disk, found by the content of what they were trained from."""

import dataclasses
import os
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
import platformdirs
import xxhash
from pydantic import BaseModel

from modelgraph.errors import InputError
from modelgraph.io.archive import read_archive, write_archive

T = TypeVar("T")
MAX_BYTES = 2 * 2**30
_PACKAGE = Path(__file__).parent.parent


def digest(*things: Any) -> str:
    """Of arrays, dataclasses, settings and plain values, however nested."""
    hasher = xxhash.xxh3_128()  # every pixel goes through it
    for thing in things:
        if isinstance(thing, np.ndarray):
            hasher.update(f"{thing.dtype}{thing.shape}".encode())
            hasher.update(np.ascontiguousarray(thing).data)
        elif isinstance(thing, BaseModel):
            hasher.update(thing.model_dump_json().encode())
        elif dataclasses.is_dataclass(thing):
            hasher.update(digest(*(getattr(thing, field.name) for field in dataclasses.fields(thing))).encode())
        else:
            hasher.update((digest(*thing) if isinstance(thing, list | tuple) else f"{thing!r},").encode())
    return hasher.hexdigest()


@cache
def _code() -> str:
    """Parts trained by other code are not reused."""
    return digest([path.read_bytes() for path in sorted(_PACKAGE.rglob("*.py"))])


class Cache:
    """In `$MODELGRAPH_CACHE`, else the user's cache folder. A cache that cannot be read or written is a miss."""

    def __init__(self, enabled: bool = True) -> None:
        setting = os.environ.get("MODELGRAPH_CACHE")
        self.enabled = enabled and setting != "off"
        self.folder = Path(setting or platformdirs.user_cache_dir("modelgraph"))
        self._grown = False

    def _path(self, key: str) -> Path:
        return self.folder / f"{digest(key, _code())}.mgpart"

    def fetch(self, key: str, make: Callable[[], T]) -> T:
        if (part := self.get(key)) is None:
            self.put(key, part := make())
        return part

    def get(self, key: str) -> Any:
        with suppress(InputError, OSError):
            if self.enabled:
                os.utime(self._path(key))
                return read_archive(self._path(key))[1]
        return None

    def put(self, key: str, part: Any) -> None:
        with suppress(InputError, OSError):
            if self.enabled:
                self.folder.mkdir(0o700, parents=True, exist_ok=True)  # the parts derive from patients' images
                write_archive(self._path(key), {}, part)
                self._grown = True

    def __enter__(self) -> "Cache":
        return self

    def __exit__(self, *_: object) -> None:
        """Trims the folder, once for all that was put in it."""
        with suppress(OSError):
            entries = [(path.stat(), path) for path in self.folder.glob("*.mgpart")] if self._grown else []
            total = 0
            for stat, path in sorted(entries, key=lambda entry: -entry[0].st_mtime):
                total += stat.st_size
                if total > MAX_BYTES:
                    path.unlink()
