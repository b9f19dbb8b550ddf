"""Summary figures as cells of text, for the terminal and the page."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

Row = tuple[list[str], Mapping[str, Any]]
"""The names that head it, and its figures."""
Columns = Mapping[str, tuple[str, str]]
"""For each figure's key, its heading and format."""


REVIEW = {
    "lost": ("Lost", "d"),
    "lost_flagged": ("Lost and flagged", "d"),
    "sound": ("Sound", "d"),
    "sound_flagged": ("Sound and flagged", "d"),
}
AGREEMENT = {
    "bias": ("Bias", "+.3g"),
    "limit_low": ("Lower limit", "+.3g"),
    "limit_high": ("Upper limit", "+.3g"),
    "icc": ("ICC", ".3f"),
    "icc_low": ("95% from", ".3f"),
    "icc_high": ("to", ".3f"),
}
CLASSES = {
    "cases": ("Cases", "d"),
    "blank": ("Left blank", "d"),
    "accuracy": ("Right", ".1%"),
    "probability": ("Stated probability", ".1%"),
    "kappa": ("Kappa", ".2f"),
}


def inner_rows(summaries: Sequence[Row], key: str) -> list[Row]:
    """A row for each of the graphs' nodes, measures and so on, with those of one name together."""
    names = dict.fromkeys(name for _, one in summaries for name in one[key])
    return [([name, *graph], one[key][name]) for name in names for graph, one in summaries if name in one[key]]


def confusion_tables(summaries: Sequence[Row]) -> Iterator[tuple[str, list[Row], Columns]]:
    """The title, rows and columns of each."""
    for (name, graph), figures in inner_rows(summaries, "classes"):
        counts = figures["confusion"]
        rows: list[Row] = [([true], found) for true, found in counts.items()]
        yield f"Confusion table of {name}, in {graph}", rows, {found: (f"Fitted {found}", "d") for found in counts}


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
