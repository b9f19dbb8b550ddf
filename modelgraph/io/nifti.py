"""NIfTI through nibabel, which unlike ITK holds a sheared grid and reads NIfTI-2."""

import tempfile
from pathlib import Path
from typing import Any

import numpy as np

from modelgraph.arrays import Array
from modelgraph.errors import InputError, require
from modelgraph.io import itk
from modelgraph.io.atomic import replacing
from modelgraph.io.image import Image, limit_voxels, placed_voxels

SAME = 0.01  # of a voxel: two statements of a header that differ by less are one, rounded twice
# All that places a voxel, and none of the free text, which may name a patient.
_GEOMETRY = (
    *("pixdim", "xyzt_units", "qform_code", "sform_code", "srow_x", "srow_y", "srow_z"),
    *("quatern_b", "quatern_c", "quatern_d", "qoffset_x", "qoffset_y", "qoffset_z"),
)


def is_nifti(path: Path) -> bool:
    return path.name.lower().endswith((".nii", ".nii.gz"))


def read_nifti(path: Path) -> Image:
    nibabel = require("nibabel", "volumes")
    path.stat()
    try:
        return from_nibabel(nibabel.load(path, mmap=False), path)
    except InputError:
        raise
    except Exception as error:  # a damaged file fails in gzip, zlib, NumPy or nibabel
        raise InputError(f"is not a NIfTI file, or is damaged: {str(error).splitlines()[0]}") from error


def from_nibabel(volume: Any, path: Path | None = None) -> Image:
    limit_voxels(volume.shape)
    stored = volume.dataobj
    if (getattr(stored, "slope", 1), getattr(stored, "inter", 0)) == (1, 0):
        pixels = np.asanyarray(stored)
    else:  # nibabel would scale to float64, at twice the memory
        pixels = stored.get_unscaled().astype(np.float32)
        pixels *= stored.slope
        pixels += stored.inter
    return placed_voxels(pixels.T, _affine(volume), "NIfTI header", path)


def _affine(volume: Any) -> Array:
    """A header may place its voxels twice, or not at all. Unless all that it says agrees, ITK chooses."""
    header = volume.header
    if "sform_code" not in header:  # one of nibabel's other formats
        return volume.affine
    unit = {"meter": 1e3, "micron": 1e-3}.get(header.get_xyzt_units()[0], 1)
    if header["sform_code"] or header["qform_code"]:
        affine, count = header.get_best_affine(), min(len(volume.shape), 3)
        sizes = np.linalg.norm(affine[:3, :3], axis=0)
        other = header.get_qform() if header["qform_code"] else affine
        differences = np.r_[(affine - other).ravel(), sizes[:count] - header.get_zooms()[:count]]
        if np.abs(differences).max() <= SAME * sizes.min() or itk.is_sheared(affine) or not sizes.all():
            return np.diag([unit, unit, unit, 1.0]) @ affine
    with tempfile.TemporaryDirectory(prefix="modelgraph-") as scratch:
        _on_grid(np.zeros((2, 2, 2), np.uint8), header).to_filename(path := Path(scratch, "header.nii"))
        return itk.affine_of(itk.read_header(path))


def _on_grid(voxels: Array, header: Any) -> Any:
    volume = require("nibabel", "volumes").Nifti1Image(voxels, None, dtype=voxels.dtype)
    for name in _GEOMETRY:
        volume.header[name] = header[name]
    return volume


def write_nifti(path: Path, image: Image) -> None:
    """A volume, where its own file put it. A NIfTI file's forms are copied, so every reader lays the two alike."""
    nibabel, read = require("nibabel", "volumes"), image.header
    if read and read.path and is_nifti(read.path):
        header = nibabel.load(read.path).header
    else:
        affine, header = image.affine if not read or read.affine is None else read.affine, nibabel.Nifti1Header()
        header.set_sform(affine, "scanner")
        header.set_qform(itk.unsheared(affine), "scanner")  # which ITK takes if the sform is sheared
        header.set_xyzt_units("mm" if image.spacing_from else "unknown")
    with replacing(path) as draft:
        _on_grid(image.pixels.T, header).to_filename(draft)
