"""What older format versions stored, as today's classes take it."""

from typing import Any

import numpy as np


def migrated(tag: str, fields: dict[str, Any], version: int) -> dict[str, Any]:
    if version == 1 and tag in ("probes", "search"):  # no roots were taken of descriptors
        return (_probes_from_1(fields) if tag == "probes" else fields) | {"rooted": False}
    return fields


def _probes_from_1(fields: dict[str, Any]) -> dict[str, Any]:
    """Descriptors were a square of 4 × 4 cells with 8 channels, or a cube of 3 × 3 × 3."""
    sides = (4, 4) if fields["usual"].shape[1] == 4 * 4 * 8 else (3, 3, 3)
    grid = np.indices(sides).reshape(len(sides), -1)[::-1].T - (sides[0] - 1) / 2
    reduction = np.ascontiguousarray(fields["reduction"].swapaxes(1, 2))
    return fields | {"grid": np.ascontiguousarray(grid), "reduction": reduction}
