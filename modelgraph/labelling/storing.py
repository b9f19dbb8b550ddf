"""Writing a file so that it outlives a crash, and so that what it replaces is kept."""

import hashlib
import os
import shutil
import time
from collections.abc import Callable
from pathlib import Path

from modelgraph.errors import InputError
from modelgraph.io.atomic import replacing

REPLACED = "replaced"


def contents(path: Path) -> bytes | None:
    try:
        return path.read_bytes()
    except FileNotFoundError:
        return None
    except OSError as error:
        raise InputError(f"{path}: cannot be read: {error.strerror}.") from error


def store(path: Path, write: Callable[[Path], object], keep_in: Path | None) -> None:
    """`write` fills a draft. A file that differs from it is first copied below `keep_in`, with the time in its name."""
    with replacing(path) as draft:
        write(draft)
        _sync(draft)
        if keep_in and (old := contents(path)) not in (None, draft.read_bytes()):
            when = f"{time.strftime('%Y-%m-%d_%H%M%S')}_{hashlib.sha256(old or b'').hexdigest()[:8]}"
            store(keep_in / REPLACED / when / path.name, lambda copy: shutil.copyfile(path, copy), None)
    if os.name == "posix":  # only there can a folder be opened
        _sync(path.parent, os.O_RDONLY)


def _sync(path: Path, mode: int = os.O_RDWR) -> None:
    descriptor = os.open(path, mode)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
