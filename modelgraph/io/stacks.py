"""DICOM slices as a volume: a folder of files, or one file's frames."""

import re
from pathlib import Path
from typing import Any

import numpy as np

from modelgraph.arrays import Array
from modelgraph.errors import InputError
from modelgraph.io import itk
from modelgraph.io.image import Image, limit_voxels, placed_voxels

UNEVEN = 0.1  # of the step between slices: how far one may lie from its place in an even stack
_CLASS, _SERIES = "0008|0016", "0020|000e"
_PLACE = ("0020|0032", "0020|0037", "0028|0030")


def series_in(files: list[Path]) -> list[Any]:
    """The headers of the one series among DICOM files. Those that hold no picture, as reports do, are left out."""
    headers, unread = [], {}
    for file in files:
        try:
            headers.append(itk.read_header(file, dicom=True))
        except InputError as error:
            unread[file] = error
    kinds = {_field(header, _CLASS).encode() for header in headers}
    for file, fault in unread.items():  # so that a damaged first or last slice is not dropped unnoticed
        with file.open("rb") as opened:
            named = set(re.findall(rb"\d[\d.]{9,}", opened.read(512)))
        if not kinds or not named or named & kinds:
            raise InputError(f"{file.name}: {fault}")
    if (count := len({_field(header, _SERIES) for header in headers})) != 1:
        raise InputError(f"holds {count} DICOM series, and a volume's folder must hold exactly one.")
    return headers


def _field(header: Any, tag: str) -> str:
    return header.GetMetaData(tag).strip(" \0") if header.HasMetaDataKey(tag) else ""


def read_series(headers: list[Any]) -> Image:
    sizes = {header.GetSize() for header in headers}
    width, height, _ = min(sizes)
    limit_voxels((width, height, len(headers)))
    if not all(_field(header, tag) for header in headers for tag in _PLACE):
        raise InputError("its slices lack ImagePositionPatient, ImageOrientationPatient or PixelSpacing.")
    if sizes != {(width, height, 1)} or any(header.GetNumberOfComponents() > 1 for header in headers):
        raise InputError("its files differ in size, or have colour or several frames, so they are not one stack.")
    order, affine = stacked(np.array([itk.affine_of(header) for header in headers]))
    pixels = np.zeros((len(headers), height, width), bool)
    for z, index in enumerate(order):
        plane = itk.read_voxels(headers[index])[0]
        plane = plane.astype(np.float32) if plane.dtype.kind == "f" else plane
        # Each slice has its own rescale, and so its own type.
        pixels = pixels.astype(np.result_type(pixels, plane), copy=False)
        pixels[z] = plane
    return placed_voxels(pixels, affine, "PixelSpacing")


def stacked(affines: Array, keep_direction: bool = False) -> tuple[Array, Array]:
    """The slices' order and the stack's affine, from each slice's own. A tilted gantry gives a shear.

    The order is along the slices' normal or, with `keep_direction`, against it if they mostly come so.
    """
    if np.ptp(affines[:, :3, :2], axis=0).max() > 1e-3:
        raise InputError("its slices differ in spacing or orientation, so they are not one stack.")
    heights = affines[:, :3, 3] @ np.cross(*affines[0, :3, :2].T)
    order = np.argsort(-heights if keep_direction and heights[-1] < heights[0] else heights)
    affine, positions = affines[order[0]].copy(), affines[order, :3, 3]
    affine[:3, 2] = (positions[-1] - positions[0]) / (len(order) - 1)
    steps, step = np.linalg.norm(np.diff(positions, axis=0), axis=1), np.linalg.norm(affine[:3, 2])
    if steps.min() <= UNEVEN * step:
        raise InputError(
            "several of its slices lie in one place: they are repeated, or of several times, echoes or segments. "
            "Save the one volume to use by itself."
        )
    if np.linalg.norm(positions - np.linspace(positions[0], positions[-1], len(order)), axis=1).max() >= UNEVEN * step:
        raise InputError(f"its slices are {steps.min():.3g} to {steps.max():.3g} mm apart. Is one missing?")
    return order, affine
