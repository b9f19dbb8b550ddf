"""What we ask of ITK. Slicer and ITK-SNAP place an image as it does, so its geometry is ours."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from modelgraph.arrays import Array
from modelgraph.errors import InputError, require
from modelgraph.io.image import LPS

# Named, as ITK's own guess goes by the extension's letter case and tries every format on each slice of a series.
_READERS = {
    ".png": "PNGImageIO",
    **dict.fromkeys([".nii", ".gz"], "NiftiImageIO"),
    **dict.fromkeys([".nrrd", ".nhdr"], "NrrdImageIO"),
    **dict.fromkeys([".mha", ".mhd"], "MetaImageIO"),
}
SKEW = 1e-4  # the cosine between two axes, above which ITK does not take them for perpendicular


@contextmanager
def library() -> Iterator[Any]:
    itk = require("SimpleITK", "volumes")
    itk.ProcessObject.SetGlobalWarningDisplay(False)
    try:
        yield itk
    except RuntimeError as error:  # its text is mostly paths in ITK's source
        raise InputError("is not a volume of a known format, or is damaged, or its data file is missing.") from error


def read_header(path: Path, dicom: bool = False) -> Any:
    """A reader that knows the file's size, geometry and fields, and has read no voxel."""
    try:
        str(path).encode()
    except UnicodeEncodeError:  # SimpleITK would end the process
        raise InputError("ITK cannot open a path that is not UTF-8. Rename the file or its folder.") from None
    with library() as itk:
        reader = itk.ImageFileReader()
        reader.SetImageIO("GDCMImageIO" if dicom else _READERS[path.suffix.lower()])
        reader.SetFileName(str(path))
        reader.ReadImageInformation()
        return reader


def read_voxels(header: Any) -> Array:
    with library() as itk:
        return itk.GetArrayFromImage(header.Execute())


def affine_of(placed: Any) -> Array:
    """From index to RAS, of a SimpleITK image or header of any dimension."""
    count, affine = placed.GetDimension(), np.eye(4)
    axes = (np.reshape(placed.GetDirection(), (count, count)) * placed.GetSpacing())[:3, :3]
    affine[: len(axes), : len(axes)], affine[: len(axes), 3] = axes, placed.GetOrigin()[:3]
    return LPS @ affine


def is_sheared(affine: Array) -> bool:
    products = affine[:3, :3].T @ affine[:3, :3]
    return bool((np.abs(np.triu(products, 1)) > SKEW * np.sqrt(np.outer(*[products.diagonal()] * 2))).any())


def unsheared(affine: Array) -> Array:
    """As ITK lays a tilted stack: its first slice stays, and the others follow along that one's normal."""
    turn, stretch = np.linalg.qr(affine[:3, :3])
    square = affine.copy()
    square[:3, :3] = turn * np.sign(stretch.diagonal()) * np.linalg.norm(affine[:3, :3], axis=0)
    return square


def write_like(path: Path, pixels: Array, header: Any) -> None:
    """On the grid of the file that `header` was read from."""
    with library() as itk:
        image = itk.GetImageFromArray(pixels.reshape(header.GetSize()[::-1]), isVector=False)
        spacing = np.array(header.GetSpacing())
        image.SetOrigin(header.GetOrigin())
        image.SetSpacing(np.abs(spacing).tolist())  # DICOM's reader may give a negative one
        image.SetDirection((np.reshape(header.GetDirection(), (len(spacing), -1)) * np.sign(spacing)).ravel().tolist())
        itk.WriteImage(image, path, useCompression=True)
