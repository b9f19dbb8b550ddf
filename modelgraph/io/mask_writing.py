"""Writing a mask so that it lies on the image that it was made for, when ITK reads both."""

from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

from modelgraph.errors import InputError
from modelgraph.io import itk
from modelgraph.io.image import Image, transformed
from modelgraph.io.nifti import is_nifti, write_nifti
from modelgraph.io.pictures import write_png

SUFFIXES = {2: ".png", 3: ".nii.gz"}


def write_mask(path: Path, mask: Image) -> None:
    """As PNG or NIfTI. Where that cannot hold the place that ITK gives the image, an NRRD file beside it does."""
    header = _itk_header(mask)
    if mask.dimension == 3:
        write_nifti(path, mask)
    elif header:
        write_png(path, mask, np.linalg.norm(itk.affine_of(header)[:, :2], axis=0).tolist())
    else:
        write_png(path, mask, [1, 1] if mask.plane is None else np.linalg.norm(mask.plane[:, :2], axis=0).tolist())
    if header and not _coincide(header, itk.read_header(path)):
        itk.write_like(exact_name(path), mask.pixels, header)


def _coincide(first: Any, second: Any) -> bool:
    """Whether their corners do. A slice's thickness does not count."""
    corners = []
    for header in (first, second):
        last = np.array([*header.GetSize(), 1][:3]) - 1
        corners.append(transformed(itk.affine_of(header), np.vstack([np.zeros(3), np.diag(last)])))
    return bool(np.abs(corners[0] - corners[1]).max() < 0.01 * np.abs(first.GetSpacing()).min())


def exact_name(path: Path) -> Path:
    return path.with_name(path.name.removesuffix(".png" if path.suffix == ".png" else ".nii.gz") + ".nrrd")


def _itk_header(mask: Image) -> Any:
    """Of the mask's image, unless its place is sure to be held, or ITK cannot read it and so gives it none."""
    read = mask.header
    if not read or not read.path or read.kind == "picture" or (mask.dimension == 3 and is_nifti(read.path)):
        return None
    with suppress(InputError):
        return itk.read_header(read.path, read.kind == "dicom")
    return None
