"""Volume files: NIfTI, NRRD and MetaImage. Only the voxels and their place in the world are kept."""

import re
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from modelgraph.errors import InputError
from modelgraph.io import itk
from modelgraph.io.image import Header, Image, limit_voxels, placed_voxels
from modelgraph.io.nifti import is_nifti, read_nifti
from modelgraph.io.segments import with_segments

VOLUME_SUFFIXES = (".nii.gz", ".nii", ".nrrd", ".nhdr", ".mha", ".mhd")
_MILLIMETRES = {"m": 1e3, "cm": 10, "mm": 1, "um": 1e-3, "µm": 1e-3, "μm": 1e-3, "micron": 1e-3, "nm": 1e-6}
_PREFIXES = {"milli": "m", "centi": "c", "micro": "u", "nano": "n", None: ""}


def read_volume(path: Path, labels: bool = False) -> Image:
    """A file of one slice is a 2D image. With `labels`, it may have Slicer's segments and layers."""
    if is_nifti(path):
        return read_nifti(path)
    text = _header_text(path)
    header = itk.read_header(path)
    limit_voxels(header.GetSize())
    fields = {key: header.GetMetaData(key) for key in header.GetMetaDataKeys() if labels and key.startswith("Segment")}
    count = header.GetNumberOfComponents()
    if count > 1 and not fields:
        raise InputError(f"has {count} values in each voxel, and a volume must have one.")
    limit_voxels((*header.GetSize()[:-1], header.GetSize()[-1] * count))
    layers = np.moveaxis(itk.read_voxels(header).reshape(*header.GetSize()[::-1], count), -1, 0)
    # ITK gives 1 mm where a header says nothing, and ignores the unit where it names one.
    stated = re.search(r"(?im)^(space directions|spacings|ElementSpacing|ElementSize)\b", text)
    unit = _unit_of(path)
    spacing_from = "volume header" if stated and unit != 0 else ""
    image = _in_unit(placed_voxels(layers[0], itk.affine_of(header), spacing_from, path), unit or 1)
    return with_segments(image, layers, fields) if fields else image


def from_itk(image: Any) -> Image:
    """Colour becomes grey in a 2D SimpleITK image. The default geometry is no spacing, as ITK gives that to a PNG."""
    import SimpleITK

    limit_voxels(image.GetSize())
    pixels, affine = SimpleITK.GetArrayFromImage(image), itk.affine_of(image)
    if (count := image.GetNumberOfComponentsPerPixel()) > 1:
        if np.prod(image.GetSize()[2:]) > 1:
            raise InputError(f"has {count} values in each voxel, and a volume must have one.")
        pixels = Image.from_array(pixels.reshape(pixels.shape[-3:])).pixels
    unspaced = np.prod(image.GetSize()[2:]) == 1 and image.GetSpacing()[:2] == (1, 1)
    return placed_voxels(pixels, affine, "" if unspaced else "SimpleITK image")


def _unit_of(path: Path) -> float | None:
    """The millimetres in an NRRD file's unit of length: 0 if that is the pixel, and None if it names none."""
    field = re.search(r"(?im)^(?:space )?units: (.*)", _header_text(path))
    if not (names := {name.strip().lower() for name in re.findall(r'"([^"]*)"', field[1] if field else "")} - {""}):
        return None
    sizes = {0 if re.fullmatch("px|pixels?|voxels?", name) else _MILLIMETRES.get(_symbol(name)) for name in names}
    if None in sizes or len(sizes) > 1:
        raise InputError(f"its units are {', '.join(sorted(names)):.60}. All axes need one of m, cm, mm, um and nm.")
    return sizes.pop()


def _symbol(unit: str) -> str:
    spelt = re.fullmatch("(milli|centi|micro|nano)?met(?:er|re)s?", unit)
    return _PREFIXES[spelt[1]] + "m" if spelt else unit.replace("microns", "micron")


def in_unit_of(mask: Image, image: Image) -> Image:
    """Programs built on ITK write an NRRD image's mask with its numbers, but without its unit."""
    paths = [one.header.path for one in (mask, image) if one.header and one.header.path]
    if len(paths) < 2 or any(path.suffix.lower() not in (".nrrd", ".nhdr") for path in paths):
        return mask
    return _in_unit(mask, _unit_of(paths[1]) or 1) if _unit_of(paths[0]) is None else mask


def _in_unit(image: Image, millimetres: float) -> Image:
    """With the lengths of its header taken in another unit. A 2D image's `plane` stays as ITK has it."""
    affine = np.diag([*[millimetres] * image.dimension, 1.0]) @ image.affine
    header = Header("volume", image.header.path, affine) if image.header and image.dimension == 3 else image.header
    return replace(image, affine=affine, header=header)


def _header_text(path: Path) -> str:
    with path.open("rb") as file:
        return re.split(rb"\n\r?\n|ElementDataFile", file.read(2**16))[0].decode(errors="replace")
