"""What an audit finds, and how it is told."""

from collections.abc import Sequence
from dataclasses import dataclass

from modelgraph.data.wording import listing


@dataclass(frozen=True)
class Finding:
    case: str | None
    """None for the whole source."""
    text: str
    sure: bool = False


def landmarks(indices: Sequence[object]) -> str:
    """The subject of a sentence, with its verb."""
    return f"landmark {indices[0]} is" if len(indices) == 1 else f"landmarks {listing(indices)} are"
