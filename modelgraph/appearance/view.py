"""An image as seen from model space."""

import math
from collections.abc import Callable, Hashable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple, Protocol, TypeVar

import numpy as np

from modelgraph.arrays import Array, frozen
from modelgraph.io.image import Image
from modelgraph.shape.pose import MIRROR, SCALE, matrix

T = TypeVar("T")
Memo = dict[Hashable, Any]
"""Work on one image's pixels that several nodes share."""


def pixel_work(memo: Memo) -> Memo:
    """The part of a memo that holds for every view of the same pixels: the entries whose keys start with "pixels"."""
    return {key: value for key, value in memo.items() if isinstance(key, tuple) and key[0] == "pixels"}


class Hidden(NamedTuple):
    """How much of one node an image shows. All are from 0 to 1."""

    cells: Array
    """(probes, cells): how visible each is."""
    weights: Array
    """The weight that is left to each landmark's evidence."""
    support: Array
    """Whether each landmark itself is visible."""


class Occlusion(Protocol):
    @property
    def certain(self) -> bool:
        """Whether it is only the image's edge, and no suspicion."""

    def hides(self, landmarks: Array, cells: Array, cell: float, matches: Array) -> Hidden | None:
        """Of a node whose probes read `cells` (probes, cells, d) of this size, and match by these z-scores."""

    def from_cut(self, points: Array) -> Array:
        """How far points are from where the image ends short of the training images, if it does."""

    def mirrored(self) -> "Occlusion": ...


@dataclass(frozen=True, eq=False)
class View:
    """Model space is where the anatomy has its usual size and orientation, about the origin. Fits happen there."""

    image: Image
    placement: Array
    """The pose from model space to the image's world."""
    bounds: Array
    """(2, d): the box in model space that a fit may look at."""
    case: str | None = None
    files: dict[str, Any] = field(default_factory=dict)
    """What else the user gave for this case, by node: a heatmap's maps, say."""
    memo: Memo = field(default_factory=dict)
    occlusion: Occlusion | None = None
    """None if nothing was found to hide the anatomy."""
    pins: Array | None = None
    """(k, d) in model space: where the user holds landmarks."""

    @cached_property
    def to_index(self) -> Array:
        """The homogeneous matrix from model space to the image's (x, y[, z]) index."""
        return self.image.to_index @ matrix(self.placement, self.image.dimension)

    @property
    def pixels(self) -> Array:
        """In a form that kernels take. A volume keeps its type, as a copy would be large."""
        pixels = self.image.pixels
        kept = pixels.dtype.isnative and pixels.dtype.kind in "iu" and (pixels.ndim == 3 or pixels.dtype == np.uint8)
        return self.remember(
            ("pixels",), lambda: frozen(np.ascontiguousarray(pixels, pixels.dtype if kept else np.float32))
        )

    @property
    def zoom(self) -> float:
        """World units per unit of model space."""
        return math.exp(self.placement[SCALE])

    def remember(self, key: Hashable, make: Callable[[], T]) -> T:
        if key not in self.memo:
            self.memo[key] = make()
        return self.memo[key]

    def fresh(self) -> "View":
        """A copy whose remembered work is dropped with it."""
        return replace(self, memo={})

    def mirrored(self) -> "View":
        """With left and right swapped in model space."""

        def make() -> View:
            bounds = np.sort(self.bounds * MIRROR[: self.image.dimension], 0)
            occlusion = self.occlusion.mirrored() if self.occlusion else None
            image, pins = self.image.mirror(), None if self.pins is None else self.pins * MIRROR[: len(bounds.T)]
            return View(image, self.placement * MIRROR, bounds, self.case, self.files, {}, occlusion, pins)

        return self.remember("mirrored", make)

    def shows(self, points: Array) -> Array:
        """Which points in model space are on the image."""
        indices = points @ self.to_index[:-1, :-1].T + self.to_index[:-1, -1]
        return ((indices > -1) & (indices < self.image.pixels.shape[::-1])).all(-1)
