"""Volumes: NIfTI, NRRD, MetaImage and DICOM series. Only the voxels and their place in the world are kept."""

import math
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from modelgraph.arrays import Array
from modelgraph.errors import InputError, require
from modelgraph.io.atomic import replacing
from modelgraph.io.image import Image

VOLUME_SUFFIXES = (".nii.gz", ".nii", ".nrrd", ".nhdr", ".mha", ".mhd")
MAX_VOXELS = 2**30
LPS = np.diag([-1.0, -1, 1, 1])
"""Between ITK's and DICOM's world and RAS, either way."""
UNEVEN = 0.1  # of the step between slices: how far one may lie from its place in an even stack


def read_volume(path: Path) -> Image:
    """A folder is one DICOM series. A file of one slice is a 2D image."""
    try:
        if path.is_dir():
            pixels, affine, spacing_from = _read_series(path)
        else:
            pixels, affine, spacing_from = (_read_nifti if _is_nifti(path) else _read_itk)(path)
        return _image(pixels, affine, spacing_from)
    except InputError as error:
        raise InputError(f"{path}: {error}") from error
    except OSError as error:
        raise InputError(f"{path}: cannot be read: {error.strerror or error}.") from error


def write_volume(path: Path, image: Image) -> None:
    """As NIfTI, which holds any affine exactly."""
    if not _is_nifti(path):
        raise InputError(f"{path}: volumes are written as .nii.gz or .nii.")
    volume = require("nibabel", "volumes").Nifti1Image(image.pixels.T, image.affine, dtype=image.pixels.dtype)
    volume.header.set_xyzt_units("mm" if image.spacing_from else "unknown")
    with replacing(path) as draft:
        volume.to_filename(draft)


def _is_nifti(path: Path) -> bool:
    return path.name.lower().endswith((".nii", ".nii.gz"))


def _check_size(size: tuple[int, ...]) -> None:
    sides = "×".join(map(str, size))
    if math.prod(size) > MAX_VOXELS:
        raise InputError(f"has {sides} voxels, and the limit is {MAX_VOXELS:,}. Crop or resample it.")
    if math.prod(size[3:]) > 1:
        raise InputError(f"holds several volumes or channels ({sides}). Save the one to use as a file of its own.")


def _image(pixels: Array, affine: Array, spacing_from: str) -> Image:
    pixels = pixels.reshape((1, 1, *pixels.shape)[-3:])
    if not np.isfinite(affine).all() or np.linalg.matrix_rank(affine[:3, :3]) < 3:
        raise InputError("its header gives the voxels no size, or no place in the world.")
    if sum(flat := np.array(pixels.shape) == 1) == 1:
        spacing = np.linalg.norm(affine[:3, :3], axis=0)[~flat[::-1]]
        pixels, affine = pixels.squeeze(), np.diag([*spacing, 1])
    Image.from_array(pixels, len(affine) - 1)
    return Image(np.ascontiguousarray(pixels, pixels.dtype.newbyteorder("=")), affine, spacing_from)


def _read_nifti(path: Path) -> tuple[Array, Array, str]:
    nibabel = require("nibabel", "volumes")
    path.stat()
    try:
        volume = nibabel.load(path, mmap=False)
        _check_size(volume.shape)
        scaled = (volume.dataobj.slope, volume.dataobj.inter) != (1, 0)
        pixels = volume.dataobj.get_unscaled().T
        unit = {"meter": 1e3, "micron": 1e-3}.get(volume.header.get_xyzt_units()[0], 1)
    except InputError:
        raise
    except Exception as error:  # a damaged file fails in gzip, zlib, NumPy or nibabel
        raise InputError(f"is not a NIfTI file, or is damaged: {str(error).splitlines()[0]}") from error
    if scaled:
        pixels = pixels.astype(np.float32)
        pixels *= volume.dataobj.slope
        pixels += volume.dataobj.inter
    return pixels, np.diag([unit, unit, unit, 1.0]) @ volume.affine, "NIfTI header"


@contextmanager
def _itk() -> Iterator[Any]:
    itk = require("SimpleITK", "volumes")
    itk.ProcessObject.SetGlobalWarningDisplay(False)
    try:
        yield itk
    except RuntimeError as error:  # its text is mostly paths in ITK's source
        raise InputError("is not a volume of a known format, or is damaged, or its data file is missing.") from error


def _header(itk: Any, path: Path | str) -> Any:
    reader = itk.ImageFileReader()
    reader.SetFileName(str(path))
    reader.ReadImageInformation()
    _check_size(reader.GetSize())
    if reader.GetNumberOfComponents() > 1:
        raise InputError(f"has {reader.GetNumberOfComponents()} values in each voxel, and a volume must have one.")
    return reader


def _affine(header: Any) -> Array:
    count, affine = header.GetDimension(), np.eye(4)
    axes = (np.reshape(header.GetDirection(), (count, count)) * header.GetSpacing())[:3, :3]
    affine[: len(axes), : len(axes)], affine[: len(axes), 3] = axes, header.GetOrigin()[:3]
    return LPS @ affine


def _read_itk(path: Path) -> tuple[Array, Array, str]:
    with path.open("rb") as file:
        # ITK gives 1 mm where a header says nothing.
        stated = re.search(rb"(?im)^(space directions|spacings|ElementSpacing|ElementSize)\b", file.read(2**16))
    with _itk() as itk:
        header = _header(itk, path)
        known = stated or not path.name.lower().endswith(VOLUME_SUFFIXES)
        return itk.GetArrayFromImage(header.Execute()), _affine(header), "volume header" if known else ""


def _read_series(folder: Path) -> tuple[Array, Array, str]:
    with _itk() as itk:
        if len(series := itk.ImageSeriesReader.GetGDCMSeriesIDs(str(folder))) != 1:
            raise InputError(f"holds {len(series)} DICOM series, and a volume's folder must hold exactly one.")
        files = itk.ImageSeriesReader.GetGDCMSeriesFileNames(str(folder), series[0])
        if len(files) == 1:
            return _read_itk(Path(files[0]))
        size = _header(itk, files[0]).GetSize()
        _check_size((*size[:2], size[2] * len(files)))
        headers = [_header(itk, file) for file in files]
        order, affine = _stacked(headers)
        pixels = np.zeros((len(files), size[1], size[0]), bool)
        for z, index in enumerate(order):
            plane = itk.GetArrayFromImage(headers[index].Execute())[0]
            plane = plane.astype(np.float32) if plane.dtype.kind == "f" else plane
            # Each slice has its own rescale, and so its own type.
            pixels = pixels.astype(np.result_type(pixels, plane), copy=False)
            pixels[z] = plane
        return pixels, affine, "PixelSpacing"


def _stacked(headers: list[Any]) -> tuple[Array, Array]:
    """The slices' order and the stack's affine, from their positions. A tilted gantry gives a shear."""
    if not all(header.HasMetaDataKey(tag) for header in headers for tag in ("0020|0032", "0020|0037", "0028|0030")):
        raise InputError("its slices lack ImagePositionPatient, ImageOrientationPatient or PixelSpacing.")
    affines = np.array([_affine(header) for header in headers])
    sizes = {header.GetSize() for header in headers}
    if sizes != {(*min(sizes)[:2], 1)} or np.ptp(affines[:, :3, :2], axis=0).max() > 1e-3:
        raise InputError("its files differ in size, spacing or orientation, so they are not one stack of slices.")
    order = np.argsort(affines[:, :3, 3] @ np.cross(*affines[0, :3, :2].T))
    affine, positions = affines[order[0]], affines[order, :3, 3]
    affine[:3, 2] = (positions[-1] - positions[0]) / (len(order) - 1)
    misses = np.linalg.norm(positions - np.linspace(positions[0], positions[-1], len(order)), axis=1)
    if misses.max() >= UNEVEN * np.linalg.norm(affine[:3, 2]):
        steps = np.linalg.norm(np.diff(positions, axis=0), axis=1)
        raise InputError(f"its slices are {steps.min():.3g} to {steps.max():.3g} mm apart. Is one missing or repeated?")
    return order, affine
