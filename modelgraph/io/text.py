"""Reading files whole, with faults that name the file."""

import codecs
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from modelgraph.errors import InputError

MAX_TEXT_BYTES = 500_000_000


@contextmanager
def reading(path: Path, what: str) -> Iterator[None]:
    """Whatever a parser raises on a bad file becomes a fault that names it. Parsers raise many kinds."""
    try:
        yield
    except InputError:
        raise
    except Exception as error:
        if isinstance(error, OSError) and error.strerror:
            raise InputError(f"{path}: cannot be read: {error.strerror}.") from error
        cause = f"it has no {error}" if isinstance(error, KeyError) else " ".join(str(error).split())[:300]
        raise InputError(f"{path}: cannot be read as {what}: {cause.rstrip('.!') or type(error).__name__}.") from error


def read_bytes(path: Path) -> bytes:
    with reading(path, "a file"), open(path, "rb", buffering=0) as file:
        if os.fstat(file.fileno()).st_size > MAX_TEXT_BYTES:
            raise InputError(f"{path}: is too large: it may have at most {MAX_TEXT_BYTES:,} bytes.")
        return file.read()


def decoded(data: bytes) -> str:
    """By its byte-order mark, else as UTF-8, else in the Western code page of Windows. Line ends stay as they are."""
    from bs4 import UnicodeDammit

    if len(data) < 4 and not data.strip(codecs.BOM_UTF8 + codecs.BOM_UTF16):  # it would log that it failed
        return ""
    return UnicodeDammit(data, user_encodings=["utf-8", "cp1252", "latin-1"]).unicode_markup or ""


def read_text(path: Path) -> str:
    return decoded(read_bytes(path))
