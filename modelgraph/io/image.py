"""An image in memory, and where it lies in the world."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any, Literal

import numpy as np

from modelgraph.arrays import Array
from modelgraph.errors import InputError

MIN_SIDE = 4
MIN_SLICES = 2
MAX_PIXELS = 80_000_000
"""Of a 2D image file."""
MAX_VOXELS = 2**30
LPS = np.diag([-1.0, -1, 1, 1])
"""Between ITK's and DICOM's world and RAS, either way."""
_THINNEST = {2: MIN_SIDE, 3: MIN_SLICES}
_ENDS = np.array([[-0.5], [0.5]])
_LUMA = np.array([0.299, 0.587, 0.114], np.float32)


class Header:
    """What an image was read from, so that what is written for it can be laid on it.

    `path` is None for an image that came from memory, or was put together from DICOM slices. `affine` is a volume's,
    before any change of spacing or side. `orientation` is the EXIF orientation that was applied to a picture.
    """

    def __init__(
        self,
        kind: Literal["picture", "dicom", "volume"],
        path: Path | None = None,
        affine: Array | None = None,
        orientation: int = 1,
    ) -> None:
        self.kind, self.path, self.affine, self.orientation = kind, path, affine, orientation

    def __repr__(self) -> str:
        """Without the path, so that the cache knows an image wherever its file is."""
        return f"Header({self.kind!r})"


@dataclass(frozen=True, eq=False)
class Image:
    """A picture or a volume.

    Three coordinate systems meet here. An *index* (x, y[, z]) reads `pixels[z, y, x]`. The *world* is in mm
    where the spacing is known, else in px. The *user's* coordinates are indices in 2D, and RAS mm in 3D.
    """

    pixels: Array
    affine: Array
    """From index to world, homogeneous."""
    spacing_from: str = ""
    """What gave the spacing, such as a header field; empty if nothing did."""
    mirrored: bool = False
    plane: Array | None = None
    """Of a 2D image: from an index (x, y, 1) to LPS. Read it by `geometry.plane_of`, which knows DICOM's too."""
    header: Header | None = None

    @classmethod
    def from_array(cls, pixels: Any, dimension: int = 2, name: object = None) -> "Image":
        """Colour, as a last axis of 3 or 4 values, becomes grey. Faults start with `name`."""
        pixels, where = np.asarray(pixels), f"{name}: " if name else ""
        if pixels.dtype.kind not in "biuf":
            raise InputError(f"{where}an image must hold numbers, but this one holds {pixels.dtype}.")
        if pixels.ndim == dimension + 1 and pixels.shape[-1] in (1, 3, 4):
            grey = pixels[..., 0] if pixels.shape[-1] == 1 else pixels[..., :3] @ _LUMA
            pixels = grey if pixels.dtype.kind == "f" else np.rint(grey).astype(pixels.dtype)
        if pixels.ndim != dimension or sorted(pixels.shape)[-2] < MIN_SIDE or min(pixels.shape) < _THINNEST[dimension]:
            expected = f"a {dimension}D image, {MIN_SIDE} pixels or more a side"
            expected += f", in {MIN_SLICES} slices or more" * (dimension == 3)
            raise InputError(f"{where}expected {expected}, not {pixels.shape}.")
        if pixels.dtype.kind == "f" and not np.isfinite(pixels).all():
            raise InputError(f"{where}the image has pixels that are NaN or infinite.")
        return cls(pixels, np.eye(dimension + 1))

    @property
    def dimension(self) -> int:
        return self.pixels.ndim

    @property
    def units(self) -> Literal["mm", "px"]:
        return "mm" if self.spacing_from else "px"

    @cached_property
    def spacing(self) -> Array:
        """World units per pixel along each index axis."""
        return np.array([math.hypot(*axis) for axis in self.affine[:-1, :-1].T.tolist()])

    @cached_property
    def to_index(self) -> Array:
        return np.linalg.inv(self.affine)

    @cached_property
    def bounds(self) -> Array:
        """The lowest and highest world coordinates that the pixels cover."""
        sides = self.affine[:-1, :-1] * self.pixels.shape[::-1]
        centre = transformed(self.affine, (np.array(self.pixels.shape[::-1]) - 1) / 2)
        return centre + np.abs(sides).sum(1) * _ENDS

    def with_spacing(self, spacing: float | Sequence[float], origin: str) -> "Image":
        sizes = np.asarray(spacing, float).ravel()
        if len(sizes) not in (1, self.dimension) or not all(0 < size < math.inf for size in sizes.tolist()):
            raise InputError(f"a spacing is one number above 0, or {self.dimension} of them, not {spacing}.")
        return replace(self, affine=self.affine * np.append(sizes / self.spacing, 1), spacing_from=origin)

    def mirror(self) -> "Image":
        """The same pixels, with left and right swapped in the world. The user's coordinates stay."""
        return replace(self, affine=reflection(self.dimension) @ self.affine, mirrored=not self.mirrored)

    @property
    def _from_user(self) -> Array:
        if self.dimension == 2:
            return self.affine
        return reflection(3) if self.mirrored else np.eye(4)

    def to_world(self, points: Array) -> Array:
        return transformed(self._from_user, points)

    def to_user(self, points: Array) -> Array:
        return transformed(self.to_index if self.dimension == 2 else self._from_user, points)


def limit_pixels(width: int, height: int) -> None:
    if width * height > MAX_PIXELS:
        raise InputError(f"has {width} × {height} pixels, and the limit is {MAX_PIXELS:,}. Scale it down.")


def limit_voxels(size: Sequence[int]) -> None:
    """`size` is along x, y, z and any further axes."""
    sides = "×".join(map(str, size))
    if math.prod(size) > MAX_VOXELS:
        raise InputError(f"has {sides} voxels, and the limit is {MAX_VOXELS:,}. Crop or resample it.")
    if math.prod(size[3:]) > 1:
        raise InputError(f"holds several volumes or channels ({sides}). Save the one to use as a file of its own.")


def placed_voxels(pixels: Array, affine: Array, spacing_from: str, path: Path | None = None) -> Image:
    """A volume from its index-to-RAS affine. One of a single slice is a 2D image that remembers its plane."""
    pixels = np.ascontiguousarray(pixels.reshape((1, 1, *pixels.shape)[-3:]), pixels.dtype.newbyteorder("="))
    if not np.isfinite(affine).all() or np.linalg.matrix_rank(affine[:3, :3]) < 3:
        raise InputError("its header gives the voxels no size, or no place in the world.")
    header, along = Header("volume", path, affine), np.flatnonzero(np.array(pixels.shape[::-1]) > 1)
    if len(along) != 2:
        return Image(Image.from_array(pixels, 3).pixels, affine, spacing_from, header=header)
    plane = (LPS @ affine)[:3, [*along, 3]]
    flat = np.diag([*np.linalg.norm(plane[:, :2], axis=0), 1])
    return Image(Image.from_array(pixels.squeeze()).pixels, flat, spacing_from, plane=plane, header=header)


def reflection(dimension: int) -> Array:
    return np.diag([-1.0] + [1.0] * dimension)


def transformed(affine: Array, points: Array) -> Array:
    return points @ affine[:-1, :-1].T + affine[:-1, -1]
