"""What the tables of an earlier fit say besides its landmarks."""

from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from modelgraph.arrays import Array
from modelgraph.data.labels import Labels
from modelgraph.data.wording import listing
from modelgraph.io.folder import CASES
from modelgraph.io.table import Table, heading, read_table


class FittedSpacing(NamedTuple):
    sizes: Array
    origin: str
    """What gave it."""
    doubted: bool


def _by_case(path: Path) -> Table | None:
    return read_table(path, lambda header: "case" in header) if path.is_file() else None


def fitted_spacings(landmarks: Path, source: str) -> dict[str, FittedSpacing]:
    """By case, from the cases.csv beside a fit's landmarks."""
    if (table := _by_case(landmarks.with_name(CASES))) is None:
        return {}
    x, y, origin = (table.column(heading(f"{source}_spacing_{e}"), f"spacing_{e}") for e in ("x", "y", "from"))
    if x is None or y is None:
        return {}
    doubts = ("spacing is in doubt" in message for message in table.texts(table.column("message")))
    spacings = map(FittedSpacing, table.numbers([x, y]), table.texts(origin), doubts)
    return dict(zip(table.texts(table.column("case")), spacings, strict=True))


def fitted_mirrored(landmarks: Path, source: str) -> set[str]:
    """The cases that were fitted as mirror images."""
    if (table := _by_case(landmarks.with_name(CASES))) is None:
        return set()
    flags = table.texts(table.column(heading(f"{source}_mirrored"), "mirrored"))
    return {case for case, flag in zip(table.texts(table.column("case")), flags, strict=True) if flag == "1"}


def unchecked(labels: Labels) -> Iterator[str]:
    """Warnings about fits that serve as labels, though they were doubted and nobody has accepted them."""
    used = {case for case, marks in labels.cases.items() if marks.axes == "fit" and case not in labels.accepted}
    for pattern in labels.pieces if used else ():
        table = _by_case(path := Path(str(pattern)))
        table = table if table and "status" in table.header else _by_case(path.with_name(CASES))
        rows = (
            zip(*(table.texts(table.column(name)) for name in ("case", "status", "checked")), strict=True)
            if table
            else ()
        )
        doubted = {case for case, *said in rows if said == ["review", ""] or said[1] == "rejected"} & used
        if doubted:
            yield (
                f"{len(doubted)} of its cases are fits that were rejected, or for review and never checked: "
                f"{listing(sorted(doubted))}. Check them with `modelgraph review`, or leave them out."
            )
