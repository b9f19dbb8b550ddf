"""The pixels or voxels that an outline or a surface encloses, each kept within its own box."""

from collections.abc import Sequence
from itertools import product
from typing import NamedTuple

import numpy as np

from modelgraph.arrays import Array
from modelgraph.io.image import Image, transformed
from modelgraph.io.segments import layers_of

NUDGE = 1e-6 * np.sqrt([2, 3, 5])  # pixels, so that no ray meets a vertex or an edge


class Region(NamedTuple):
    corner: Array
    """The box's first pixel, in the order of the array's axes."""
    inside: Array

    @property
    def end(self) -> Array:
        return self.corner + self.inside.shape

    @property
    def box(self) -> tuple[slice, ...]:
        return tuple(map(slice, self.corner, self.end))

    @property
    def size(self) -> int:
        return int(np.count_nonzero(self.inside))

    def within(self, corner: Array, end: Array) -> "Region":
        """In another box."""
        out = np.zeros(np.maximum(end - corner, 0), bool)
        low, high = np.maximum(corner, self.corner), np.minimum(end, self.end)
        if (low < high).all():
            own = self.inside[tuple(map(slice, low - self.corner, high - self.corner))]
            out[tuple(map(slice, low - corner, high - corner))] = own
        return Region(corner, out)


def region_of(mask: Image, values: Sequence[int]) -> Region:
    """In any of the mask's layers."""
    first, *others = layers_of(mask)
    return labelled(first, values, others)


def labelled(pixels: Array, values: Sequence[int], others: Sequence[Array] = ()) -> Region:
    """The pixels that have one of the values, here or in `others`, in the smallest box."""
    inside = np.zeros(pixels.shape, bool)
    for layer, value in product([pixels, *others], values):
        inside |= layer == value
    whole = Region(np.zeros(pixels.ndim, int), inside)
    spans = [np.flatnonzero(inside.any(tuple(set(range(pixels.ndim)) - {axis}))) for axis in range(pixels.ndim)]
    if not len(spans[0]):
        return whole.within(whole.corner, whole.corner)
    return whole.within(np.array([span[0] for span in spans]), np.array([span[-1] + 1 for span in spans]))


def dice(first: Region, second: Region) -> float:
    both = np.count_nonzero(first.inside & second.within(first.corner, first.end).inside)
    return 2 * both / (first.size + second.size or 1)


def is_closed(cells: Array) -> bool:
    """Whether segments (m, 2) or triangles (m, 3) have no free end or edge."""
    sides = np.concatenate([np.delete(np.sort(cells, 1), corner, 1) for corner in range(cells.shape[1])])
    return len(cells) > 0 and not (np.unique(sides, axis=0, return_counts=True)[1] % 2).any()


def enclosed(points: Array, cells: Array, image: Image, margin: int = 0) -> Region:
    """The pixels whose centres closed segments or triangles enclose, by the even-odd rule.

    `points` are in the image's world. A ray runs along x through each row of pixels.
    """
    shape = image.pixels.shape
    points = transformed(image.to_index, points)[:, ::-1] - NUDGE[: len(shape)]
    corner, end = np.clip(np.ceil([points.min(0) - margin, points.max(0) + margin]), 0, shape).astype(int)
    corners = (points - corner)[cells]
    across = corners[..., :-1]
    first, last = np.clip(np.ceil([across.min(1), across.max(1)]), 0, (end - corner)[:-1]).astype(int)
    sides = (last - first) * (np.linalg.det(across[:, 1:] - across[:, :1]) != 0)[:, None]
    counts = sides.prod(1)
    cell = np.repeat(np.arange(len(cells)), counts)
    rank = np.arange(len(cell)) - (counts.cumsum() - counts)[cell]
    rays = first[cell] + np.c_[rank // sides[cell, 1:].prod(1), rank % sides[cell, -1]][:, : len(shape) - 1]
    edges = corners[cell, 1:] - corners[cell, :1]
    shares = np.linalg.solve(edges[..., :-1].transpose(0, 2, 1), (rays - across[cell, 0])[..., None])[..., 0]
    hit = (shares >= 0).all(1) & (shares.sum(1) <= 1)
    columns = np.ceil(corners[cell, 0, -1] + (shares * edges[..., -1]).sum(1)).clip(0, (end - corner)[-1])
    crossings = np.zeros(end - corner + np.eye(len(shape), dtype=int)[-1], bool)
    np.logical_xor.at(crossings, (*rays[hit].T, columns[hit].astype(int)), True)
    return Region(corner, np.logical_xor.accumulate(crossings, -1)[..., :-1])
