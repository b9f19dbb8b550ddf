"""Reading image files."""

from pathlib import Path

import numpy as np
import PIL.Image

from modelgraph.errors import InputError
from modelgraph.io.image import Image


def read_image(path: Path) -> Image:
    try:
        with PIL.Image.open(path) as picture:
            return Image.from_array(np.asarray(picture if picture.mode[0] in "IF" else picture.convert("L")))
    except (OSError, InputError) as error:
        raise InputError(f"{path}: cannot be read as an image: {error}") from error
