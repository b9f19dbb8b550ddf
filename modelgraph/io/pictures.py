"""PNG, JPEG, BMP and PNM through Pillow, and TIFF through tifffile."""

import io
import struct
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from importlib import import_module
from pathlib import Path
from typing import IO, Any

import numpy as np

from modelgraph.arrays import Array
from modelgraph.io.image import Header, Image, limit_pixels

PICTURE_SUFFIXES = (".png", ".jpg", ".jpeg", ".tif", ".tiff", ".bmp", ".pgm", ".ppm")
ORIENTATION = 0x0112  # the EXIF tag
SCALE = b"sCAL"  # the PNG chunk that ITK takes a spacing from
_FIRST_CHUNK_END, _FILTER_UP, _TRUE_COLOUR = 33, 2, 2  # of PNG
_PLUGINS = {b"\x89PNG": "Png", b"\xff\xd8": "Jpeg", b"BM": "Bmp", b"P": "Ppm"}
# For each EXIF orientation: the steps along y and x that make a picture upright. From 5 on, it is transposed first.
_STEPS = dict(enumerate([(1, 1), (1, -1), (-1, -1), (-1, 1)] * 2, 1))


def read_picture(path: Path, labels: bool = False) -> Image:
    """Upright as a viewer shows it, in grey, without its alpha. With `labels`, the values are the stored ones."""
    with path.open("rb") as file:
        if file.peek(2)[:2] in (b"II", b"MM"):
            from modelgraph.io.tiff import read_tiff

            stored, dots, tag = read_tiff(file, labels)
            stored, orientation = _upright(stored, tag if tag in _STEPS else 1), 1  # as ITK, too, applies this one
        else:
            picture = _opened(file)
            limit_pixels(*picture.size)
            dots, stored, tag = _dots(picture, file), _values(picture, file, labels), picture.getexif().get(ORIENTATION)
            orientation = tag if tag in _STEPS else 1
    pixels = np.ascontiguousarray(_upright(stored, orientation), stored.dtype.newbyteorder("="))
    plane = np.diag([*dots, 0]) @ _to_stored(pixels.shape, orientation)
    return replace(Image.from_array(pixels), plane=plane, header=Header("picture", path, orientation=orientation))


def write_png(path: Path, image: Image, dots: Sequence[float]) -> None:
    """Stored as the image's own file is, so that the two agree in a program that applies EXIF and in one that does not.

    `dots` is the spacing that ITK is to read, along the upright x and y.
    """
    from PIL import Image as Pillow
    from PIL.PngImagePlugin import putchunk

    orientation, exif = image.header.orientation if image.header else 1, Pillow.Exif()
    down, across = _STEPS[orientation]
    pixels = image.pixels[::down, ::across]
    if orientation > 4:
        pixels, dots = pixels.T, dots[::-1]
    if orientation > 1:
        exif[ORIENTATION] = orientation
    Pillow.fromarray(pixels).save(png := io.BytesIO(), "PNG", exif=exif.tobytes() if exif else b"")
    with path.open("wb") as file:
        file.write(png.getbuffer()[:_FIRST_CHUNK_END])
        if tuple(dots) != (1, 1):  # Pillow does not write this chunk
            putchunk(file, SCALE, b"\1%.9g\0%.9g" % tuple(dots))
        file.write(png.getbuffer()[_FIRST_CHUNK_END:])


def write_colour_png(path: Path, pixels: Array) -> None:
    """8-bit RGB, with each row as its difference from the one above. Pillow is slow, as it tries every filter."""
    from imagecodecs import zlibng_encode
    from PIL.PngImagePlugin import putchunk

    rows = pixels.reshape(len(pixels), -1)
    filtered = np.full((len(rows), 1 + rows.shape[1]), _FILTER_UP, np.uint8)
    filtered[0, 1:] = rows[0]
    np.subtract(rows[1:], rows[:-1], filtered[1:, 1:])
    with path.open("wb") as file:
        file.write(b"\x89PNG\r\n\x1a\n")
        putchunk(file, b"IHDR", struct.pack(">IIBBxxx", pixels.shape[1], len(pixels), 8, _TRUE_COLOUR))
        putchunk(file, b"IDAT", bytes(zlibng_encode(filtered.tobytes(), level=1)))
        putchunk(file, b"IEND")


def _opened(file: IO[bytes]) -> Any:
    """By the format's own class: `PIL.Image.open` would also try formats that run other programs."""
    start = file.read(4)
    kind = next((kind for magic, kind in _PLUGINS.items() if start.startswith(magic)), None)
    if kind is None:
        raise ValueError("it is not PNG, JPEG, TIFF, BMP, PNM or DICOM")
    file.seek(0)
    return getattr(import_module(f"PIL.{kind}ImagePlugin"), f"{kind}ImageFile")(file)


def _values(picture: Any, file: IO[bytes], labels: bool) -> Array:
    tile = picture.tile[0]
    if picture.format == "PNG" and picture.mode.startswith("RGB") and ";16" in tile.args:
        from imagecodecs import png_decode  # Pillow keeps only the high byte of 16-bit colour

        file.seek(0)
        pixels = png_decode(file.read())
        return pixels[..., 0] if pixels.shape[-1] == 2 else pixels
    picture.info.pop("transparency", None)
    kept = picture.mode[0] in "IF" or picture.mode in ("L", "P" * labels)
    pixels = np.asarray(picture if kept else picture.convert("L"))
    if labels and kept and tile.codec_name.startswith("ppm"):  # Pillow stretches a PGM's range to that of its type
        return np.rint(pixels * (tile.args[-1] / (255 if picture.mode == "L" else 65535))).astype(pixels.dtype)
    return pixels


def _dots(picture: Any, file: IO[bytes]) -> Sequence[float]:
    """The spacing that ITK reads, which is a printer's. It is worked out here, as a picture needs no ITK."""
    if picture.format == "JPEG":
        unit, density = {1: 25.4, 2: 10}.get(picture.info.get("jfif_unit")), picture.info.get("jfif_density")
        return [unit / dots for dots in density] if unit and all(density) else (1, 1)
    if picture.format == "PNG":  # Pillow skips the chunk
        file.seek(0)
        before, found, after = file.read(picture.tile[0].offset).partition(SCALE)
        with suppress(ValueError):
            across, down = map(float, after[1 : int.from_bytes(before[-4:])].split(b"\0"))
            return (across, down) if found and across > 0 and down > 0 else (1, 1)
    return 1, 1


def _upright(stored: Array, orientation: int) -> Array:
    down, across = _STEPS[orientation]
    return (stored.swapaxes(0, 1) if orientation > 4 else stored)[::down, ::across]


def _to_stored(shape: tuple[int, ...], orientation: int) -> Array:
    """From an upright index (x, y, 1) to the stored one."""
    down, across = _STEPS[orientation]
    rows = [[across, 0, (across < 0) * (shape[1] - 1)], [0, down, (down < 0) * (shape[0] - 1)]]
    return np.array([*(rows[::-1] if orientation > 4 else rows), [0, 0, 1]], float)
