"""One DICOM picture, through pydicom. Only the fields named here are parsed, so no identifier can leave the file."""

import zlib
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from modelgraph.arrays import Array
from modelgraph.errors import InputError, require
from modelgraph.io.image import MAX_PIXELS, Image, limit_pixels
from modelgraph.io.volumes import read_volume

SPACINGS = ("PixelSpacing", "ImagerPixelSpacing")
"""The first is calibrated to the patient, where there are both. The second is at the detector."""
MAX_BYTES = 8 * MAX_PIXELS
_IMAGE_GROUP = range(0x00280000, 0x00281224)  # size, coding, spacing, rescale and palette
_OTHER_FIELDS = (
    *("ImagerPixelSpacing", "ImagePositionPatient", "ImageOrientationPatient", "ModalityLUTSequence"),
    *("PixelData", "FloatPixelData", "DoubleFloatPixelData"),
)


def is_dicom(path: Path) -> bool:
    """By its mark or, in old files that have none, by a first field of the groups that come first."""
    with path.open("rb") as file:
        start = file.read(132)
    return start[128:] == b"DICM" or (
        start[:4] in {bytes([group, 0, n, 0]) for group in (2, 8) for n in (0, 1, 5, 8, 22)}
    )


def read_dicom(path: Path) -> Image:
    """Bright is dense, whatever the file's photometric interpretation. No display window is applied."""
    pydicom = require("pydicom", "dicom")
    if _unpacked_size(pydicom, path) > MAX_BYTES:
        raise InputError(f"{path}: is too large: a DICOM picture may have at most {MAX_BYTES:,} bytes.")
    fields = [tag for tag in pydicom.datadict.DicomDictionary if tag in _IMAGE_GROUP] + list(_OTHER_FIELDS)
    data = pydicom.dcmread(path, defer_size=2**16, force=True, specific_tags=fields)
    if "Rows" not in data or not any(field in data for field in _OTHER_FIELDS[-3:]):
        raise InputError(f"{path}: is DICOM, but holds no picture, or is cut short.")
    if int(data.get("NumberOfFrames") or 1) > 1:
        return read_volume(path)
    limit_pixels(path, data.Columns, data.Rows)
    if "TransferSyntaxUID" not in data.file_meta:
        syntaxes = pydicom.uid.ExplicitVRLittleEndian, pydicom.uid.ImplicitVRLittleEndian
        data.file_meta.TransferSyntaxUID = syntaxes[data.original_encoding[0]]
    image = Image.from_array(_values(pydicom, data), name=path)
    for field in SPACINGS:
        if (sizes := _numbers(data, field, 2)) is not None and (sizes > 0).all():
            image = image.with_spacing(sizes[::-1].tolist(), field)  # between rows first, then between columns
            break
    axes, corner = _numbers(data, "ImageOrientationPatient", 6), _numbers(data, "ImagePositionPatient", 3)
    plane = np.c_[np.eye(3, 2) if axes is None else axes.reshape(2, 3).T, np.zeros(3) if corner is None else corner]
    return replace(image, plane=plane @ image.affine)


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


def _values(pydicom: Any, data: Any) -> Array:
    syntax = data.file_meta.TransferSyntaxUID
    if syntax.is_compressed and not pydicom.pixels.get_decoder(syntax).is_available:
        require("pylibjpeg", "dicom")
    pixels = data.pixel_array
    pixels = pixels.astype(pixels.dtype.newbyteorder("="), copy=False)
    if data.PhotometricInterpretation == "PALETTE COLOR":
        return pydicom.pixels.apply_color_lut(pixels, data)
    if data.get("ModalityLUTSequence"):
        pixels = pydicom.pixels.apply_modality_lut(pixels, data)
    else:
        slope, intercept = float(data.get("RescaleSlope") or 1), float(data.get("RescaleIntercept") or 0)
        if (slope, intercept) != (1, 0):
            pixels = pixels * np.float32(slope) + np.float32(intercept)
            if slope.is_integer() and intercept.is_integer() and np.abs(pixels).max() < 2**15:
                pixels = pixels.astype(np.int16)  # half the memory
    if data.PhotometricInterpretation == "MONOCHROME1":
        return pixels.max() - (pixels - pixels.min())
    return pixels


def _numbers(data: Any, field: str, count: int) -> Array | None:
    """None where the field is absent or holds nothing usable."""
    try:
        values = np.array(data.get(field), float).ravel()
    except ValueError:
        return None
    return values if len(values) == count and np.isfinite(values).all() else None
