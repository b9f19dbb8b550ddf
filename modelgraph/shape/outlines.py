"""Outlines as curves and as regions."""

from collections.abc import Sequence

import numpy as np

from modelgraph.arrays import Array


def segments(points: Array, outlines: Sequence[Array], closed: bool) -> Array:
    """(m, 2, d): the ends of each straight piece."""
    runs = [np.append(run, run[0]) if closed else run for run in outlines]
    return np.concatenate([np.stack([points[run[:-1]], points[run[1:]]], 1) for run in runs])


def distances_to(points: Array, pieces: Array) -> Array:
    """From each point to the nearest of the segments."""
    start, along = pieces[:, 0], pieces[:, 1] - pieces[:, 0]
    offsets = points[:, None] - start
    shares = ((offsets * along).sum(-1) / ((along**2).sum(-1) + 1e-30)).clip(0, 1)
    return np.linalg.norm(offsets - shares[..., None] * along, axis=-1).min(1)


def filled(points: Array, outlines: Sequence[Array], shape: tuple[int, ...]) -> Array:
    """Which pixels' centres the closed outlines enclose, by the even-odd rule. `points` are in pixels."""
    crossings = np.zeros((shape[0], shape[1] + 1), bool)
    for (x0, y0), (x1, y1) in segments(points, outlines, True):
        rows = np.arange(*np.clip(np.ceil(sorted([y0, y1])), 0, shape[0]).astype(int))
        if len(rows):
            columns = np.ceil(x0 + (rows - y0) / (y1 - y0) * (x1 - x0)).clip(0, shape[1]).astype(int)
            crossings[rows, columns] ^= True
    return np.logical_xor.accumulate(crossings, 1)[:, :-1]
