"""Writing phantoms as a data folder that the example graphs read."""

from collections.abc import Sequence
from importlib import import_module
from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import Image, PngImagePlugin

from modelgraph.demo.film import Size, View
from modelgraph.errors import InputError, suggest
from modelgraph.io.atomic import replacing
from modelgraph.io.landmarks import write_pts
from modelgraph.parallel import spread

KINDS = ("pelvis", "spine", "hand", "heart")
NOTICE = "SYNTHETIC.txt"
SIDES = (32, 8192)


class Written(NamedTuple):
    train: Sequence[str]
    test: Sequence[str]
    spacing: float
    """mm per pixel, which a PNG file cannot carry."""


def phantom(kind: str, index: int, size: Size | None = None, seed: int = 0) -> dict[str, View]:
    """One case, by source. It shows the same anatomy at every size."""
    module = import_module(f"modelgraph.demo.{kind}")
    return module.phantom(np.random.default_rng([seed, index]), size or module.SIZE)


def write_phantoms(kind: str, folder: Path, count: int = 42, size: Size | None = None, seed: int = 0) -> Written:
    """`images/`, `landmarks/` and `splits/`. With several sources, each has a folder for the first two."""
    if kind not in KINDS:
        raise InputError(f'there are no phantoms named "{kind}".{suggest(kind, KINDS)}')
    size = size or import_module(f"modelgraph.demo.{kind}").SIZE
    if not SIDES[0] <= min(size) <= max(size) <= SIDES[1]:
        raise InputError(f"a phantom's sides must be from {SIDES[0]} to {SIDES[1]} pixels, not {size[0]}x{size[1]}.")
    _claim(folder, f"{count} synthetic {kind} phantoms of {size[0]}x{size[1]} pixels from seed {seed}. No patient.\n")
    names = [f"synthetic_{index:03}" for index in range(count)]
    label = PngImagePlugin.PngInfo()
    label.add_text("Description", f"Synthetic {kind} phantom, made by modelgraph")

    def write(index: int) -> float:
        views = phantom(kind, index, size, seed)
        for source, view in views.items():
            home = folder / source if len(views) > 1 else folder
            with replacing(home / "images" / f"{names[index]}.png") as draft:
                Image.fromarray(view.pixels).save(draft, pnginfo=label, compress_level=1)
            write_pts(home / "landmarks" / f"{names[index]}.pts", view.landmarks)
        return view.spacing

    spacing, *_ = spread(write, range(count), f"Drawing synthetic {kind} phantoms")
    train, test = names[: count - count // 5], names[count - count // 5 :]
    for split, cases in [("train", train), ("test", test)]:
        _write_text(folder / "splits" / f"{split}.txt", "".join(f"{case}\n" for case in cases))
    return Written(train, test, spacing)


def _claim(folder: Path, notice: str) -> None:
    """Write only where nothing is, or where the same phantoms were written before."""
    try:
        ours = (folder / NOTICE).is_file() and (folder / NOTICE).read_bytes().split() == notice.encode().split()
        if not ours and folder.exists() and any(folder.iterdir()):
            raise InputError(f"{folder}: holds other files, which are left as they are. Name a new or empty folder.")
    except OSError as error:
        raise InputError(f"{folder}: cannot be used as a folder: {error.strerror}.") from error
    _write_text(folder / NOTICE, notice)


def _write_text(path: Path, text: str) -> None:
    with replacing(path) as draft:
        draft.write_text(text, "utf-8")
