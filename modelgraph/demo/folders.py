"""Writing phantoms as a data folder that the example graphs read."""

import os
import tempfile
from collections.abc import Sequence
from importlib import import_module
from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import Image, PngImagePlugin

from modelgraph.demo.film import Size, Solid, View
from modelgraph.errors import InputError, refuse, suggest
from modelgraph.io.folder import STATE, OutputFolder, output_folder
from modelgraph.io.landmarks import write_pts
from modelgraph.io.meshes import write_mesh
from modelgraph.parallel.threads import thread_map

KINDS = ("pelvis", "pelvis_outlines", "spine", "hand", "heart", "femur")
NOTICE = "SYNTHETIC.txt"
SIDES = (32, 8192)


class Written(NamedTuple):
    train: Sequence[str]
    test: Sequence[str]
    spacing: float
    """mm per pixel, which a PNG file cannot carry."""


def phantom(kind: str, index: int, size: Size | None = None, seed: int = 0) -> dict[str, View | Solid]:
    """One case, by source. It shows the same anatomy at every size."""
    module = import_module(f"modelgraph.demo.{kind}")
    return module.phantom(np.random.default_rng([seed, index]), size or module.SIZE)


def write_phantoms(kind: str, path: Path, count: int = 42, size: Size | None = None, seed: int = 0) -> Written:
    """`images/`, `landmarks/` and `splits/`. With several sources, each has a folder for the first two.

    They take the place of earlier phantoms, but never of a file that someone else wrote or changed.
    """
    if kind not in KINDS:
        raise InputError(f'there are no phantoms named "{kind}".{suggest(kind, KINDS)}')
    size = size or import_module(f"modelgraph.demo.{kind}").SIZE
    if not SIDES[0] <= min(size) <= max(size) <= SIDES[1]:
        raise InputError(f"a phantom's sides must be from {SIDES[0]} to {SIDES[1]} pixels, not {size[0]}x{size[1]}.")
    if not os.path.exists(path / NOTICE) and any(entry.name != STATE for entry in path.glob("*")):
        raise InputError(f"{path}: holds other files, and synthetic cases must not mix with them. Name a new folder.")
    with output_folder(path, "phantoms", False) as folder, tempfile.TemporaryDirectory(dir=path / STATE) as scratch:
        drafts = Path(scratch)
        written = _draw(kind, drafts, count, size, seed)
        names = sorted(file.relative_to(drafts).as_posix() for file in drafts.rglob("*.*"))
        check_room(folder, names)
        for name in set(folder.claimed()) - set(names):
            folder.remove(name)
        for name in names:
            folder.copy_in(name, drafts / name)
    return written


def check_room(folder: OutputFolder, names: Sequence[str]) -> None:
    fault = "is not as modelgraph wrote it, so it is kept. Move it, or name another folder."
    refuse(f"{folder.path / name}: {fault}" for name in names if any(folder.in_the_way([name])))


def _draw(kind: str, folder: Path, count: int, size: Size, seed: int) -> Written:
    cases = [f"synthetic_{index:03}" for index in range(count)]
    label = PngImagePlugin.PngInfo()
    label.add_text("Description", f"Synthetic {kind} phantom, made by modelgraph")

    def draw(index: int) -> float:
        views = phantom(kind, index, size, seed)
        for source, view in views.items():
            home = folder / source if len(views) > 1 else folder
            if isinstance(view, Solid):
                write_mesh(home / f"{cases[index]}.ply", *view)
                continue
            if view.camera is not None:
                (home / "cameras").mkdir(parents=True, exist_ok=True)
                np.savetxt(home / "cameras" / f"{cases[index]}.txt", view.camera, "%.6f")
            (home / "images").mkdir(parents=True, exist_ok=True)
            Image.fromarray(view.pixels).save(home / "images" / f"{cases[index]}.png", pnginfo=label, compress_level=1)
            write_pts(home / "landmarks" / f"{cases[index]}.pts", view.landmarks)
        return next(view.spacing for view in views.values() if isinstance(view, View))

    spacing, *_ = thread_map(draw, range(count), f"Drawing synthetic {kind} phantoms")
    train, test = cases[: count - count // 5], cases[count - count // 5 :]
    (folder / "splits").mkdir()
    for split, names in [("train", train), ("test", test)]:
        (folder / "splits" / f"{split}.txt").write_text("".join(f"{case}\n" for case in names))
    (folder / NOTICE).write_text(
        f"{count} synthetic {kind} phantoms, drawn by modelgraph from seed {seed}. They show no patient.\n"
        f"{size[0]} x {size[1]} pixels of {spacing:.6g} mm.\n"
    )
    return Written(train, test, spacing)
