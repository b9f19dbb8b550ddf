"""PNG, JPEG, TIFF, BMP and PNM, through Pillow."""

from importlib import import_module
from pathlib import Path
from typing import IO, Any

import numpy as np

from modelgraph.arrays import Array
from modelgraph.errors import InputError
from modelgraph.io.image import Image, limit_pixels

PICTURE_SUFFIXES = (".png", ".jpg", ".jpeg", ".tif", ".tiff", ".bmp", ".pgm", ".ppm")
_PLUGINS = {b"\x89PNG": "Png", b"\xff\xd8": "Jpeg", b"II": "Tiff", b"MM": "Tiff", b"BM": "Bmp", b"P": "Ppm"}
_WHITE_IS_ZERO = 262, 0  # a TIFF tag and its value


def read_picture(path: Path, labels: bool = False) -> Image:
    """Upright as a viewer shows it, in grey, without its alpha. With `labels`, a palette's indices are the values."""
    with path.open("rb") as file:
        picture = _opened(file)
        limit_pixels(path, *picture.size)
        if picture.format == "TIFF" and _is_stack(picture):
            raise InputError(f"{path}: holds several pictures. Save each by itself, or a volume as NIfTI or NRRD.")
        if picture.mode.startswith("RGB") and ";16" in _packing(picture.tile[0]):
            pixels = _deep_colour(file)
        else:
            pixels = np.asarray(_grey(_upright(picture), labels))
        if picture.format == "TIFF" and picture.mode[0] in "IF" and _WHITE_IS_ZERO in picture.tag_v2.items():
            pixels = ~pixels if pixels.dtype.kind == "u" else -pixels
    return Image.from_array(pixels.astype(pixels.dtype.newbyteorder("="), copy=False), name=path)


def _opened(file: IO[bytes]) -> Any:
    """By the format's own class: `PIL.Image.open` would also try formats that run other programs."""
    file.seek(0)
    start = file.read(4)
    kind = next((kind for magic, kind in _PLUGINS.items() if start.startswith(magic)), None)
    if kind is None:
        raise ValueError("it is not PNG, JPEG, TIFF, BMP, PNM or DICOM")
    file.seek(0)
    return getattr(import_module(f"PIL.{kind}ImagePlugin"), f"{kind}ImageFile")(file)


def _is_stack(picture: Any) -> bool:
    """A second page of another size is a preview."""
    size = picture.size
    if not picture.is_animated:
        return False
    picture.seek(1)
    second = picture.size
    picture.seek(0)
    return second == size


def _upright(picture: Any) -> Any:
    from PIL import ImageOps

    ImageOps.exif_transpose(picture, in_place=True)
    return picture


def _grey(picture: Any, labels: bool) -> Any:
    picture.info.pop("transparency", None)
    return picture if picture.mode[0] in "IF" or picture.mode in ("L", "P" * labels) else picture.convert("L")


def _packing(tile: Any) -> str:
    return tile.args if isinstance(tile.args, str) else str(tile.args[0])


def _deep_colour(file: IO[bytes]) -> Array:
    """Pillow keeps only the high byte of 16-bit colour. Told that the byte order is the other, it gives the low one."""

    def unpacked(packing: str) -> Array:
        picture = _opened(file)
        picture.tile = [
            tile._replace(args=packing if isinstance(tile.args, str) else (packing, *tile.args[1:]))
            for tile in picture.tile
        ]
        return np.asarray(_upright(picture)).astype(np.uint16)

    packing = _packing(_opened(file).tile[0])
    if packing == "LA;16B":
        high, low, _, _ = np.moveaxis(unpacked("RGBA"), -1, 0)
        return high << 8 | low
    return unpacked(packing) << 8 | unpacked(packing[:-1] + ("L" if packing.endswith("B") else "B"))
