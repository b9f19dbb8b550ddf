"""Cutting a set of landmarks into parts: outlines first, then whatever moves together."""

from typing import NamedTuple

import numpy as np
from scipy.cluster.hierarchy import fcluster, linkage

from modelgraph.arrays import Array
from modelgraph.shape.correspondence.remeshing import pieces
from modelgraph.shape.pose import generalised_procrustes, unplace
from modelgraph.shape.surfaces import Surface

SHORTEST_OUTLINE = 8  # landmarks of an outline
JUMP_RATIO = 3.0  # times the steps near it: the step from one structure to the next
MOST_TURNING = np.radians(50)  # the most that an outline usually turns at a landmark
SMALLEST_PART = 3  # landmarks of any other part, so that it has a pose
MOST_PARTS = 8
MOST_LANDMARKS = 3000  # beyond which the set stays whole


class Part(NamedTuple):
    indices: list[int]
    outline: str = "none"


def parts_of(shapes: Array, faces: Array | None = None) -> list[Part]:
    """Of (cases, n, d) landmarks with none missing. A mesh is cut only into its connected pieces."""
    count = shapes.shape[1]
    if faces is not None:
        parts = _grouped(np.arange(count), pieces(Surface(shapes[0], faces)))
        return parts if len(parts) <= 4 * MOST_PARTS else [Part(list(range(count)))]
    if not 2 * SMALLEST_PART <= count <= MOST_LANDMARKS:
        return [Part(list(range(count)))]
    aligned = unplace(generalised_procrustes(shapes)[1], shapes)
    parts, first = [], 0
    while first < count and shapes.shape[2] == 2:
        outline = _outline_from(aligned, first)
        parts += [outline] if outline else []
        first += len(outline.indices) if outline else 1
    loose = np.setdiff1d(np.arange(count), [index for part in parts for index in part.indices])
    return sorted(parts + _moving_together(aligned, loose))


def _apart(gaps: Array) -> Array:
    """From (cases, …, d) differences of two landmarks: their distance, and more if they move separately."""
    return np.linalg.norm(gaps.mean(0), axis=-1) + 2 * np.sqrt(gaps.var(0).sum(-1))


def _outline_from(aligned: Array, first: int) -> Part | None:
    points = aligned[:, first:]
    steps = _apart(np.diff(points, axis=1))
    jumps = (i for i, step in enumerate(steps) if step > JUMP_RATIO * np.median(steps[max(i - 4, 0) : i + 5]))
    last, steps = next(jumps, len(steps)), np.append(steps, np.inf)
    if last + 1 < SHORTEST_OUTLINE:
        return None
    mean, closing = points.mean(0), _apart(points - points[:, :1])
    # A closed outline ends at a landmark that is more tied to its first than to the next in the file.
    ends = [
        end for end in range(SHORTEST_OUTLINE - 1, last + 1) if closing[end] < min(steps[end], 2 * steps[:end].max())
    ]
    for end in sorted(ends, key=lambda end: (steps[end - 1] + closing[end]) / steps[end]):
        if _is_curve(np.vstack([mean[: end + 1], mean[0]]), max(MOST_TURNING, 3 * np.pi / (end + 1))):
            return Part(list(range(first, first + end + 1)), "closed")
    return Part(list(range(first, first + last + 1)), "open") if _is_curve(mean[: last + 1], MOST_TURNING / 2) else None


def _is_curve(line: Array, turning: float) -> bool:
    """Whether it usually turns less than this at a landmark, goes round at most once, and never crosses itself."""
    places = line @ [1, 1j]
    steps = np.diff(places)
    turns = np.angle(steps[1:] * steps[:-1].conj())
    if np.percentile(np.abs(turns), 70) > turning or abs(turns.sum()) > 3 * np.pi:
        return False
    sides = np.sign((steps.conj()[:, None] * (places - places[:-1, None])).imag)
    straddles = sides[:, :-1] * sides[:, 1:] < 0
    return not np.triu(straddles & straddles.T, 2)[:, : len(steps) - (places[0] == places[-1])].any()


def _moving_together(aligned: Array, indices: Array) -> list[Part]:
    """Ward's clusters of the landmarks' displacements over the cases: about √n, and none too small."""
    if len(indices) < 2 * SMALLEST_PART:
        return _grouped(indices, np.zeros(len(indices)))
    moves = (aligned - aligned.mean(0))[:, indices].transpose(1, 0, 2).reshape(len(indices), -1)
    owner = fcluster(linkage(moves, "ward"), min(round(len(indices) ** 0.5), MOST_PARTS), "maxclust")
    while True:
        names, sizes = np.unique(owner, return_counts=True)
        if sizes.min() >= SMALLEST_PART:
            return _grouped(indices, owner)
        centres, smallest = np.array([moves[owner == name].mean(0) for name in names]), sizes.argmin()
        gaps = np.linalg.norm(centres - centres[smallest], axis=1)
        gaps[smallest] = np.inf
        owner[owner == names[smallest]] = names[gaps.argmin()]


def _grouped(indices: Array, owner: Array) -> list[Part]:
    return sorted(Part(indices[owner == name].tolist()) for name in np.unique(owner))
