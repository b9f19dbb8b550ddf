"""Reading files whole, with faults that name the file."""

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


def read_text(path: Path) -> str:
    """With its line ends as they are."""
    with reading(path, "text"):
        if path.stat().st_size > MAX_TEXT_BYTES:
            raise InputError(f"{path}: is too large: a text file may have at most {MAX_TEXT_BYTES:,} bytes.")
        try:
            return path.read_bytes().decode("utf-8-sig")
        except UnicodeDecodeError as error:
            raise InputError(f'{path}: is not UTF-8 text. Save it as UTF-8 (in Excel, "CSV UTF-8").') from error
