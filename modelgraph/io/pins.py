"""Reading the landmarks that a user has put right."""

from pathlib import Path

import numpy as np

from modelgraph.errors import InputError
from modelgraph.io.landmarks.tables.columns import is_long, long_columns
from modelgraph.io.landmarks.tables.layouts import whole
from modelgraph.io.table import CASE_COLUMNS, read_table

Key = int | str | tuple[str, int | str] | tuple[str, str, int | str]


def read_pins(path: Path) -> dict[str, dict[Key, tuple[float, ...]]]:
    """Each case's points, by landmark (an index or a name), after its source and its node where those are given."""
    table = read_table(path, is_long)
    case, landmark = table.column(*CASE_COLUMNS), table.column("landmark", "index", "point", "name", "label")
    if case is None or landmark is None:
        raise InputError(f"{path}: a pins file needs a header with case, landmark, x and y (and source and z, if any).")
    columns, units, _ = long_columns(table)
    if units not in (None, "px") and (units != "mm" or len(columns) == 2):
        raise InputError(f"{path}: pins in 2D are in pixels of the image, not in {units}.")
    points = table.numbers(columns)
    sources, nodes = table.texts(table.column("source")), table.texts(table.column("node"))
    pins: dict[str, dict[Key, tuple[float, ...]]] = {}
    for row, (name, label) in enumerate(
        zip(table.filled(case, "case"), table.filled(landmark, "landmark"), strict=True)
    ):
        point = tuple(points[row, : 2 if np.isnan(points[row, -1]) else 3].tolist())
        if not np.isfinite(point).all():
            raise InputError(table.fault(row, "a pin needs a number for each coordinate."))
        index = label if (counted := whole(label)) is None else counted
        # A node made from masks counts its own landmarks from 0, so its name is part of the key.
        key: Key = (sources[row], nodes[row], index) if nodes[row] else (sources[row], index) if sources[row] else index
        if pins.setdefault(name, {}).setdefault(key, point) != point:
            raise InputError(table.fault(row, f'landmark {label} of case "{name}" is pinned twice. Keep one row.'))
    return pins
