"""From what a user passes for an image to an `Image` as a source's models expect it."""

import re
from collections.abc import Sequence
from os import PathLike
from pathlib import Path
from typing import Any

from modelgraph.errors import InputError
from modelgraph.io.image import Image
from modelgraph.io.image_files import read_image
from modelgraph.spec import Source

Spacing = float | Sequence[float]


def as_image(
    given: Any, source: Source, case: str | None, dimension: int | None, spacing: Spacing | None = None
) -> Image:
    """`given` is a path, an array or an `Image`. A header's spacing beats the graph's, and `spacing` beats both."""
    if isinstance(given, str | PathLike):
        image = read_image(Path(given))
    else:
        image = given if isinstance(given, Image) else Image.from_array(given, dimension or 2)
    if dimension and image.dimension != dimension:
        where = f"{given}: " if isinstance(given, str | PathLike) else ""
        raise InputError(f"{where}the image is {image.dimension}D, but the landmarks are {dimension}D.")
    if spacing is not None:
        image = image.with_spacing(spacing, "option")
    elif source.spacing is not None and not image.spacing_from:
        image = image.with_spacing(source.spacing, "graph")
    return image.mirror() if is_mirrored(source, case) and not image.mirrored else image


def is_mirrored(source: Source, case: str | None) -> bool:
    return bool(source.mirror and case and re.search(source.mirror, case))
