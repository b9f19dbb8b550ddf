"""One DICOM file, through pydicom. Only the fields named here are parsed, so no identifier can leave the file."""

import zlib
from dataclasses import replace
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np

from modelgraph.arrays import Array
from modelgraph.errors import InputError, require
from modelgraph.io.image import LPS, MAX_PIXELS, Header, Image, limit_pixels, limit_voxels, placed_voxels
from modelgraph.io.stacks import stacked

SPACINGS = ("PixelSpacing", "ImagerPixelSpacing", "NominalScannedPixelSpacing", "ImagePlanePixelSpacing")
"""The first is calibrated to the patient. The others are at the detector or the film."""
REGIONS = "SequenceOfUltrasoundRegions"
MAX_BYTES = 8 * MAX_PIXELS
_IMAGE_GROUP = range(0x00280000, 0x00281224)  # size, coding, spacing, rescale and palette
_PIXEL_FIELDS = ("PixelData", "FloatPixelData", "DoubleFloatPixelData")
_GROUPS = ("PerFrameFunctionalGroupsSequence", "SharedFunctionalGroupsSequence")
_TIMES = ("FrameTime", "FrameTimeVector", "CineRate")
_OFFSETS = "GridFrameOffsetVector"
_STEPS = ("SpacingBetweenSlices", "SliceThickness")
_OTHER_FIELDS = ("ImagePositionPatient", "ImageOrientationPatient", "ModalityLUTSequence", REGIONS, _OFFSETS)
_TWO_D, _CENTIMETRES = 1, 3  # an ultrasound region's format and unit


def is_dicom(path: Path) -> bool:
    """By its mark or, in old files that have none, by a first field of the groups that come first."""
    with path.open("rb") as file:
        start = file.read(132)
    return start[128:] == b"DICM" or (
        start[:4] in {bytes([group, 0, n, 0]) for group in (2, 8) for n in (0, 1, 5, 8, 22)}
    )


def read_dicom(path: Path, labels: bool = False) -> Image:
    """Bright is dense, whatever the file's photometric interpretation. No display window is applied."""
    pydicom = require("pydicom", "dicom")
    if _unpacked_size(pydicom, path) > MAX_BYTES:
        raise InputError(f"is too large: a DICOM file may have at most {MAX_BYTES:,} bytes.")
    described = [tag for tag in pydicom.datadict.DicomDictionary if tag in _IMAGE_GROUP]
    fields = [*described, *SPACINGS, *_PIXEL_FIELDS, *_GROUPS, *_TIMES, *_STEPS, *_OTHER_FIELDS]
    data = pydicom.dcmread(path, defer_size=2**16, force=True, specific_tags=fields)
    if "Rows" not in data or not any(field in data for field in _PIXEL_FIELDS):
        raise InputError("is DICOM, but holds no picture, or is cut short.")
    limit_pixels(data.Columns, data.Rows)
    if "TransferSyntaxUID" not in data.file_meta:
        syntaxes = pydicom.uid.ExplicitVRLittleEndian, pydicom.uid.ImplicitVRLittleEndian
        data.file_meta.TransferSyntaxUID = syntaxes[data.original_encoding[0]]
    count = int(data.get("NumberOfFrames") or 1)
    limit_voxels((data.Columns, data.Rows, count))
    sizes, spacing_from = _spacing(data)
    if count == 1:
        image = replace(Image.from_array(_values(pydicom, data, 1, labels)[0]), header=Header("dicom", path))
        return image.with_spacing(sizes.tolist(), spacing_from) if spacing_from else image
    order, affine, placed = _stack(data, count)
    voxels = Image.from_array(_values(pydicom, data, count, labels), 3).pixels
    return placed_voxels(voxels[order], affine, spacing_from if placed else "")


def _of_frame(data: Any, frame: int, macro: str) -> Any:
    """Where an enhanced file keeps a frame's fields of one kind: with the frame, or for all. Else the file's own."""
    for field, index in zip(_GROUPS, (frame, 0), strict=True):
        if index < len(groups := data.get(field) or ()) and groups[index].get(macro):
            return groups[index].get(macro)[0]
    return data


def _spacing(data: Any, frame: int = 0) -> tuple[Array, str]:
    """Along x and y, and the field that gave it."""
    holders = [_of_frame(data, frame, macro) for macro in ("PixelMeasuresSequence", "FramePixelDataPropertiesSequence")]
    for field, holder in product(SPACINGS, [*holders, data]):
        if (sizes := _numbers(holder, field, 2)) is not None and (sizes > 0).all():
            return sizes[::-1], field  # between rows first, then between columns
    # A trace has seconds or speeds on an axis. Two pictures side by side may differ in scale, and so give none.
    scales = [
        np.abs([region.get("PhysicalDeltaX") or 0, region.get("PhysicalDeltaY") or 0])
        for region in data.get(REGIONS) or ()
        if region.get("RegionSpatialFormat", _TWO_D) == _TWO_D
        and region.get("PhysicalUnitsXDirection") == region.get("PhysicalUnitsYDirection") == _CENTIMETRES
    ]
    if scales and scales[0].all() and np.allclose(scales, scales[0], rtol=1e-3):
        return 10 * scales[0], REGIONS
    return np.ones(2), ""


def _stack(data: Any, count: int) -> tuple[Array, Array, bool]:
    """The frames' order, their affine, and whether the file says how far apart they are.

    ITK takes frames as they are stored, and the time between them for a distance, so it does not serve here.
    """
    affines = np.array([_frame_affine(data, frame) for frame in range(count)])
    if _of_frame(data, count - 1, "PlanePositionSequence") is data:
        if REGIONS in data or any(field in data for field in _TIMES):
            raise InputError(f"holds {count} frames in time. Save the one to use as a file of its own.")
        measures = _of_frame(data, 0, "PixelMeasuresSequence")
        if (offsets := _numbers(data, _OFFSETS, count)) is not None:
            offsets -= offsets[0]
        elif steps := [step for field in _STEPS if (step := _numbers(measures, field, 1))]:
            offsets = np.arange(count) * steps[0]
        else:
            return np.arange(count), LPS, False
        affines[:, :3, 3] += offsets[:, None] * affines[0, :3, 2]
    return *stacked(LPS @ affines, keep_direction=True), True


def _frame_affine(data: Any, frame: int) -> Array:
    """From index to LPS, with a unit step along the normal."""
    axes = _numbers(_of_frame(data, frame, "PlaneOrientationSequence"), "ImageOrientationPatient", 6)
    corner = _numbers(_of_frame(data, frame, "PlanePositionSequence"), "ImagePositionPatient", 3)
    across, down = np.eye(2, 3) if axes is None else axes.reshape(2, 3)
    affine = np.eye(4)
    affine[:3, :3] = np.c_[across, down, np.cross(across, down)] * [*_spacing(data, frame)[0], 1]
    affine[:3, 3] = 0 if corner is None else corner
    return affine


def _unpacked_size(pydicom: Any, path: Path) -> int:
    """pydicom inflates a deflated file whole before it reads a field."""
    size = path.stat().st_size
    with path.open("rb") as file:
        if file.read(132)[128:] != b"DICM":
            return size
        meta = pydicom.filereader.read_dataset(file, False, True, stop_when=lambda tag, *_: tag.group != 2)
        if meta.get("TransferSyntaxUID") != pydicom.uid.DeflatedExplicitVRLittleEndian:
            return size
        inflater, size = zlib.decompressobj(-zlib.MAX_WBITS), 0
        while size <= MAX_BYTES and (piece := file.read(2**14)):
            size += len(inflater.decompress(piece))
    return size


def _values(pydicom: Any, data: Any, count: int, labels: bool) -> Array:
    """With the frames first. A mask's values are not changed for display."""
    syntax = data.file_meta.TransferSyntaxUID
    if syntax.is_compressed and not pydicom.pixels.get_decoder(syntax).is_available:
        require("pylibjpeg", "dicom")
    pixels = data.pixel_array[None] if count == 1 else data.pixel_array
    pixels = pixels.astype(pixels.dtype.newbyteorder("="), copy=False)
    if data.PhotometricInterpretation == "PALETTE COLOR":
        return pixels if labels else pydicom.pixels.apply_color_lut(pixels, data)
    if data.get("ModalityLUTSequence"):
        pixels = pydicom.pixels.apply_modality_lut(pixels, data)
    else:
        pixels = _rescaled(pixels, [_of_frame(data, k, "PixelValueTransformationSequence") for k in range(count)])
    if data.PhotometricInterpretation == "MONOCHROME1" and not labels:
        return (pixels.max() + pixels.min(keepdims=True)) - pixels  # whole numbers that overflow wrap back
    return pixels


def _rescaled(pixels: Array, frames: list[Any]) -> Array:
    lines = np.array([[float(one.get("RescaleSlope") or 1), float(one.get("RescaleIntercept") or 0)] for one in frames])
    if (lines == [1, 0]).all():
        return pixels
    slopes, intercepts = lines.T.reshape(2, -1, *[1] * (pixels.ndim - 1))
    axes = tuple(range(1, pixels.ndim))
    ends = np.array([pixels.min(axes, keepdims=True), pixels.max(axes, keepdims=True)]) * slopes + intercepts
    # Whole numbers take half the memory, and a step that overflows wraps back in the next.
    kind = np.int16 if (lines == lines.round()).all() and abs(np.append(ends, lines)).max() < 2**15 else np.float32
    pixels = pixels.astype(kind)
    pixels *= slopes.astype(kind)
    pixels += intercepts.astype(kind)
    return pixels


def _numbers(data: Any, field: str, count: int) -> Array | None:
    """None where the field is absent or holds nothing usable."""
    try:
        values = np.array(data.get(field), float).ravel()
    except ValueError:
        return None
    return values if len(values) == count and np.isfinite(values).all() else None
