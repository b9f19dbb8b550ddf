"""Outlines as straight pieces."""

from collections.abc import Sequence

import numpy as np

from modelgraph.arrays import Array


def traced(outlines: Sequence[Array], closed: bool) -> list[Array]:
    """Each outline's indices in the order of a pen, which returns to the start of a closed one."""
    return [np.append(run, run[0]) if closed else run for run in outlines]


def links(outlines: Sequence[Array], closed: bool) -> Array:
    """(m, 2): the indices of the ends of each straight piece."""
    return np.concatenate([np.c_[run[:-1], run[1:]] for run in traced(outlines, closed)])


def segments(points: Array, outlines: Sequence[Array], closed: bool) -> Array:
    """(m, 2, d): the ends of each straight piece."""
    return points[links(outlines, closed)]


def distances_to(points: Array, pieces: Array) -> Array:
    """From each point to the nearest of the segments."""
    start, along = pieces[:, 0], pieces[:, 1] - pieces[:, 0]
    offsets = points[:, None] - start
    shares = ((offsets * along).sum(-1) / ((along**2).sum(-1) + 1e-30)).clip(0, 1)
    return np.linalg.norm(offsets - shares[..., None] * along, axis=-1).min(1)
