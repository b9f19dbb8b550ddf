"""Lists in messages."""

from collections.abc import Iterable

LISTED = 12


def listing(items: Iterable[object]) -> str:
    names = list(map(str, items))
    return ", ".join(names[:LISTED]) + (f" and {len(names) - LISTED} more" if len(names) > LISTED else "")
