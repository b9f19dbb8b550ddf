"""TIFF, through tifffile."""

from collections.abc import Sequence
from typing import IO, Any

import numpy as np
import tifffile
from tifffile import COMPRESSION, PHOTOMETRIC, RESUNIT

from modelgraph.arrays import Array
from modelgraph.errors import InputError
from modelgraph.io.image import limit_pixels

_MILLIMETRES: dict[int, float] = {RESUNIT.INCH: 25.4, RESUNIT.CENTIMETER: 10}


def read_tiff(file: IO[bytes], labels: bool) -> tuple[Array, Sequence[float], int]:
    """Grey or RGB pixels as they are stored, the spacing that ITK reads, and the orientation tag."""
    with tifffile.TiffFile(file) as tiff:
        if not tiff.pages:
            raise ValueError("it holds no picture, or is cut short")
        page = tiff.pages.first
        limit_pixels(page.imagewidth, page.imagelength)
        # A second page of another size is a preview. ImageJ lists only the first page of a large stack.
        repeated = tiff.pages.is_multipage and tiff.pages[1].shape == page.shape
        channels = page.photometric == PHOTOMETRIC.MINISBLACK and page.samplesperpixel > 2
        if repeated or channels or page.imagedepth > 1 or tiff.series[0].size > page.size:
            raise InputError("holds several pictures. Save each by itself, or a volume as NIfTI or NRRD.")
        samples = np.moveaxis(page.asarray(squeeze=False), 0, -1).reshape(page.imagelength, page.imagewidth, -1)
        samples = samples.astype(np.uint8) if samples.dtype == bool else samples
        unit = _MILLIMETRES.get(page.resolutionunit) if "XResolution" in page.tags else None
        dots = [unit / count if unit and count else 1 for count in page.resolution]
        return _shown(page, samples, labels), dots, page.tags.valueof("Orientation", 1)


def _shown(page: Any, samples: Array, labels: bool) -> Array:
    first = samples[..., 0]
    match page.photometric:
        case PHOTOMETRIC.RGB:
            return samples[..., :3]
        case PHOTOMETRIC.YCBCR if page.compression in (COMPRESSION.JPEG, COMPRESSION.OJPEG):  # decoded to RGB
            return samples[..., :3]
        case PHOTOMETRIC.SEPARATED:
            return (~samples[..., :3] * (~samples[..., 3:4] / np.iinfo(samples.dtype).max)).astype(np.float32)
        case PHOTOMETRIC.PALETTE if not labels:
            return page.colormap.T[first]
        case PHOTOMETRIC.MINISWHITE if not labels:
            return -first if first.dtype.kind == "f" else ~first
    return first
