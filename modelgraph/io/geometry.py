"""Where ITK, and so Slicer, lays a 2D image in the patient's space."""

import numpy as np

from modelgraph.arrays import Array
from modelgraph.errors import InputError
from modelgraph.io import itk
from modelgraph.io.image import LPS, Image

_FLIP = LPS.diagonal()[:3]


def plane_of(image: Image) -> Array:
    """From an index (x, y, 1) to LPS. It need not agree with `image.spacing`, which is the one to measure by.

    ITK takes a radiograph's spacing at the detector, and a picture's from its dpi.
    """
    if image.header and image.header.kind == "dicom" and image.header.path:
        try:
            return (LPS @ itk.affine_of(itk.read_header(image.header.path, dicom=True)))[:3, [0, 1, 3]]
        except InputError as error:
            raise InputError(f"{image.header.path}: {error}") from error
    return np.diag([1.0, 1, 0]) if image.plane is None else image.plane


def pixels_at(image: Image, ras: Array, calibrated: bool = False) -> Array:
    """The pixels under points. `calibrated` says that Slicer was given the image's spacing, unless it is DICOM."""
    plane, depths = plane_of(image), ras[np.isfinite(ras).all(1), 2]
    if (not image.header or image.header.kind == "picture") and len(depths) and np.ptp(depths) > 1e-3:
        raise InputError("its image is 2D, but its landmarks are 3D.")
    pixels = (ras * _FLIP - plane[:, 2]) @ np.linalg.pinv(plane[:, :2]).T
    if not calibrated or (image.header and image.header.kind == "dicom"):
        return pixels
    # Slicer stretches the grid from the first stored pixel, which EXIF may have moved.
    first = -np.linalg.pinv(plane[:, :2]) @ plane[:, 2] if image.header and image.header.orientation > 1 else 0
    return first + (pixels - first) * np.linalg.norm(plane[:, :2], axis=0) / image.spacing


def ras_at(image: Image, pixels: Array) -> Array:
    return np.c_[pixels, np.ones(len(pixels))] @ plane_of(image).T * _FLIP
