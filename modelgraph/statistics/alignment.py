"""Landmarks as rows of shape coordinates: of each structure by itself, or of their layout."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import NamedTuple

import numpy as np

from modelgraph.arrays import Array
from modelgraph.shape.anatomy import Anatomy
from modelgraph.shape.pose import generalised_procrustes, place, procrustes, unplace

Points = Mapping[str, Array]
"""By source, (cases, n, d) in the world; NaN where missing."""


class Structure(NamedTuple):
    name: str
    anatomy: Anatomy
    frame: str
    units: str
    reference: Array
    """Its Procrustes mean, at the cases' mean size."""

    def of(self, points: Points) -> Array:
        return points[self.anatomy.source][:, self.anatomy.indices]


def by_frame(structures: Sequence[Structure]) -> list[list[Structure]]:
    return [list(own) for _, own in groupby(sorted(structures, key=lambda one: one.frame), lambda one: one.frame)]


def arranged(structures: Sequence[Structure], points: Points) -> list[Structure]:
    """With each reference moved to its usual place among the others of its frame."""
    moved = []
    for own in by_frame(structures):
        if len(own) > 1:
            mean = generalised_procrustes(np.concatenate([one.of(points) for one in own], 1))[0]
            places = np.split(mean, np.cumsum([len(one.reference) for one in own])[:-1])
            own = [
                one._replace(reference=place(procrustes(one.reference, at, "rigid"), one.reference))
                for one, at in zip(own, places, strict=True)
            ]
        moved += own
    return moved


@dataclass(frozen=True, eq=False)
class Alignment:
    """Position, orientation and size are removed from each structure.

    Or, for a `layout`, each structure is replaced by its reference in that pose, and they are removed from each frame.
    """

    structures: Sequence[Structure]
    """With those of one frame together."""
    layout: bool = False

    @property
    def units(self) -> str:
        return " and ".join(dict.fromkeys(one.units for one in self.structures))

    @property
    def starts(self) -> Array:
        """Where each point's coordinates begin in a row."""
        widths = np.concatenate([np.full(*one.reference.shape) for one in self.structures])
        return widths.cumsum() - widths

    def __call__(self, points: Points) -> Array:
        pieces = []
        for own in by_frame(self.structures) if self.layout else [[one] for one in self.structures]:
            shapes = [one.of(points) for one in own]
            if self.layout:
                shapes = [_posed(one.reference, shape) for one, shape in zip(own, shapes, strict=True)]
            joined, reference = np.concatenate(shapes, 1), np.vstack([one.reference for one in own])
            pieces.append(unplace(procrustes(reference, joined), joined).reshape(len(joined), -1))
        return np.hstack(pieces)

    def sizes(self, points: Points) -> Array:
        """Centroid size, with each structure about its own centroid, so that its pose plays no part."""
        return np.sqrt(sum(len(one.reference) * one.of(points).var(1).sum(1) for one in self.structures))

    def split(self, rows: Array) -> dict[str, Array]:
        """(..., n, d) for each structure."""
        pieces = np.split(rows, np.cumsum([one.reference.size for one in self.structures])[:-1], -1)
        return {
            one.name: piece.reshape(*rows.shape[:-1], *one.reference.shape)
            for one, piece in zip(self.structures, pieces, strict=True)
        }


def _posed(reference: Array, shapes: Array) -> Array:
    return place(procrustes(reference, shapes), np.broadcast_to(reference, shapes.shape))
