"""Which files are images, and reading one of any kind."""

from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from modelgraph.errors import InputError
from modelgraph.io.dicom import is_dicom, read_dicom
from modelgraph.io.image import Image
from modelgraph.io.nifti import from_nibabel
from modelgraph.io.pictures import PICTURE_SUFFIXES, read_picture
from modelgraph.io.stacks import read_series, series_in
from modelgraph.io.text import reading
from modelgraph.io.volumes import VOLUME_SUFFIXES, from_itk, read_volume

IMAGE_SUFFIXES = (*VOLUME_SUFFIXES, *PICTURE_SUFFIXES, ".dcm", ".dicom", ".ima")


def image_from(given: Any, dimension: int | None = None, labels: bool = False) -> Image:
    """From a path, an array, an `Image`, or a nibabel or SimpleITK image.

    `dimension` tells whether an array is a volume or a colour picture. Without it, a short last axis is colour.
    """
    if isinstance(given, Image):
        return given
    if isinstance(given, str | PathLike):
        return read_image(Path(given), labels)
    # Told by what they have, so that neither library is imported for an array.
    if (is_nibabel := hasattr(given, "dataobj")) or hasattr(given, "GetDirection"):
        try:
            return from_nibabel(given) if is_nibabel else from_itk(given)
        except InputError as error:
            raise InputError(f"the {'nibabel' if is_nibabel else 'SimpleITK'} image: {error}") from error
    return Image.from_array(given, dimension or 2 + (np.ndim(given) > 2 and np.shape(given)[-1] > 4))


def read_image(path: Path, labels: bool = False) -> Image:
    """A picture is told by its content, a volume by its name. A folder is a DICOM series.

    With `labels`, the image is a mask: its values are the stored ones, not those that a viewer would show.
    """
    with reading(path, "an image"):
        try:
            return _read(path, labels)
        except InputError as error:
            raise InputError(f"{path}: {error}") from error


def _read(path: Path, labels: bool) -> Image:
    if path.is_dir():
        others = (*VOLUME_SUFFIXES, *PICTURE_SUFFIXES)
        files = [file for file in sorted(path.iterdir()) if is_image(file) and not file.name.lower().endswith(others)]
        headers = series_in(files)
        return read_series(headers) if len(headers) > 1 else read_dicom(Path(headers[0].GetFileName()), labels)
    if not path.stat().st_size:
        raise ValueError("the file is empty")
    if path.name.lower().endswith(VOLUME_SUFFIXES):
        return read_volume(path, labels)
    return read_dicom(path, labels) if is_dicom(path) else read_picture(path, labels)


def is_image(path: Path) -> bool:
    """Whether a walk through a folder should take this file: by its extension, or as DICOM under any name."""
    name = path.name.lower()
    if name.startswith(".") or name == "dicomdir" or not path.is_file():
        return False
    try:
        return name.endswith(IMAGE_SUFFIXES) or is_dicom(path)
    except OSError:
        return not path.suffix  # so that an unreadable DICOM file is reported, not passed over


def case_name(path: Path) -> str:
    """The name without its image extension. A DICOM file named 1.2.840.7 has none."""
    suffix = next((suffix for suffix in IMAGE_SUFFIXES if path.name.lower().endswith(suffix)), "")
    return path.name[: len(path.name) - len(suffix)] or path.name
