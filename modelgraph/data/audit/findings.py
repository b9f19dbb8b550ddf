"""What an audit finds, and how it is told."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

LISTED = 12


@dataclass(frozen=True)
class Finding:
    case: str | None
    """None for the whole source."""
    text: str
    sure: bool = False


def listing(items: Iterable[object]) -> str:
    names = list(map(str, items))
    return ", ".join(names[:LISTED]) + (f" and {len(names) - LISTED} more" if len(names) > LISTED else "")


def landmarks(indices: Sequence[object]) -> str:
    """The subject of a sentence, with its verb."""
    return f"landmark {indices[0]} is" if len(indices) == 1 else f"landmarks {listing(indices)} are"
