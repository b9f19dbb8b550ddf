"""Summary figures as cells of text, for the terminal and the page."""

from collections.abc import Mapping, Sequence
from typing import Any

Row = tuple[list[str], Mapping[str, Any]]
"""The names that head it, and its figures."""
Columns = Mapping[str, tuple[str, str]]
"""For each figure's key, its heading and format."""


def tabulated(
    labels: list[str], rows: Sequence[Row], columns: Columns, blank: str
) -> tuple[list[str], list[list[str]]]:
    """The header and the cells. Columns that no row has are left out, and with none there are no cells."""
    shown = {key: column for key, column in columns.items() if any(key in figures for _, figures in rows)}
    cells = [
        [
            *names,
            *(blank if figures.get(key) is None else format(figures[key], form) for key, (_, form) in shown.items()),
        ]
        for names, figures in rows
    ]
    return [*labels, *(heading for heading, _ in shown.values())], cells if shown else []
