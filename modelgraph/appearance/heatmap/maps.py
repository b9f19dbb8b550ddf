"""An outside detector's probability maps, from files or arrays, as a few weighted points each."""

import zipfile
from collections.abc import Sequence
from functools import lru_cache
from os import PathLike
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import PIL.Image
import PIL.ImageSequence

from modelgraph.arrays import Array
from modelgraph.errors import InputError
from modelgraph.io.image_files import read_image
from modelgraph.io.npy import read_npy

POINTS = 400  # kept of a map, so that the cost of a look does not grow with its resolution
BACKGROUND = 0.05  # of a map's peak
MAX_VALUES = 2**30  # in one file


class Masses(NamedTuple):
    places: Array
    """(landmarks, points, d): as shares of the field of view along x, y[, z], so the resolution does not matter."""
    weights: Array
    """(landmarks, points): a map's sum to 1, or to less if its peak is below the node's usual one."""


def read_masses(given: Any, case: str | None, indices: Array, grid: tuple[int, ...]) -> Masses:
    """`given` is a pattern, a path or a stack. `grid` is the shape of the case's image."""
    wanted = tuple(indices.tolist())
    if not isinstance(given, str | PathLike):
        return _masses(_chosen(np.asarray(given), wanted, grid, "the maps"))
    pattern = str(given)
    if "{case}" in pattern and case is None:
        raise InputError(f"the maps {pattern} need the name of the case. Pass `case`, or the maps themselves.")
    names = [pattern.replace("{landmark}", str(index)) for index in wanted] if "{landmark}" in pattern else [pattern]
    paths = tuple(Path(name.replace("{case}", case or "")) for name in names)
    if missing := [path for path in paths if not path.is_file()]:
        raise InputError(f"{missing[0]}: there is no such file of maps.")
    stamps = tuple((stat.st_mtime_ns, stat.st_size) for stat in map(Path.stat, paths))
    return _from_files(paths, stamps, "{landmark}" in pattern, wanted, grid)


@lru_cache(256)  # training looks at each case once for every scale
def _from_files(
    paths: tuple[Path, ...], stamps: object, apart: bool, wanted: tuple[int, ...], grid: tuple[int, ...]
) -> Masses:
    if not apart:
        return _masses(_chosen(_read(paths[0]), wanted, grid, str(paths[0])))
    return _masses([_chosen(_read(path), (0,), grid, str(path), single=True)[0] for path in paths])


def _read(path: Path) -> Array:
    try:
        if path.suffix.lower() == ".npy":
            return np.lib.format.open_memmap(path, "r")
        if path.suffix.lower() == ".npz":
            return _only_array(path)
        if path.suffix.lower() in (".tif", ".tiff"):
            with PIL.Image.open(path) as pages:
                _within_limit(getattr(pages, "n_frames", 1) * pages.width * pages.height)
                return np.array([np.asarray(page.convert("F")) for page in PIL.ImageSequence.Iterator(pages)])
    except (OSError, ValueError, EOFError, zipfile.BadZipFile, PIL.Image.DecompressionBombError) as error:
        raise InputError(f"{path}: cannot be read as maps: {error}") from error
    return read_image(path).pixels


def _only_array(path: Path) -> Array:
    with zipfile.ZipFile(path) as archive:
        if len(members := archive.infolist()) != 1:
            raise ValueError(f"it holds {len(members)} arrays. Save one stack, with the landmarks first.")
        _within_limit(members[0].file_size // 4)
        with archive.open(members[0]) as member:
            return read_npy(member, members[0].file_size)


def _within_limit(values: int) -> None:
    if values > MAX_VALUES:
        raise ValueError(f"a file may hold at most {MAX_VALUES:,} values. Lower the maps' resolution.")


def _chosen(
    stack: Array, wanted: tuple[int, ...], grid: tuple[int, ...], name: str, single: bool = False
) -> list[Array]:
    """A stack has a map for each of the source's landmarks, or else for each of the node's."""
    shape = stack.shape
    if stack.ndim == len(grid) or (shape[:1] == (1,) and stack.ndim == len(grid) + 2):
        stack = stack[None] if stack.ndim == len(grid) else stack[0]
    if stack.dtype.kind not in "biuf" or stack.ndim != len(grid) + 1 or min(stack.shape[1:]) < 2:
        raise InputError(f"{name}: expected numbers as (landmarks, {'z, ' * (len(grid) > 2)}y, x), not {shape}.")
    if _distortion(stack.shape[1:], grid) > _distortion(stack.shape[:-1], grid) + 0.05:
        raise InputError(f"{name}: has the shape {shape}, with the landmarks last. Put them on the first axis.")
    if single and len(stack) > 1:
        raise InputError(f"{name}: holds {len(stack)} maps, but a pattern with {{landmark}} needs one in each file.")
    if len(stack) <= max(wanted) and len(stack) != len(wanted):
        raise InputError(
            f"{name}: holds {len(stack)} maps. Give one for each of the node's {len(wanted)} landmarks, "
            f"or for each of the source's, which are at least {max(wanted) + 1}."
        )
    maps = [stack[index] for index in wanted] if len(stack) > max(wanted) else list(stack)
    if not all(np.isfinite(one).all() for one in maps):
        raise InputError(f"{name}: has values that are NaN or infinite.")
    if all(np.median(_sample(one)) < -1 for one in maps):
        raise InputError(f"{name}: is mostly negative, as logits are. Save probabilities.")
    return maps


def _distortion(shape: Sequence[int], grid: Sequence[int]) -> float:
    """How far a shape is from the image's proportions, and from the square that detectors often resize to."""
    return float(min(np.ptp(np.log(np.divide(shape, grid))), np.ptp(np.log(shape))))


def _sample(values: Array) -> Array:
    return values.ravel()[:: 1 + 2 * (values.size // 4000)].astype(float)


def _masses(maps: Sequence[Array]) -> Masses:
    found = [_points(one) for one in maps]
    count, peaks = max(1, *(len(weights) for _, weights, _ in found)), np.array([peak for *_, peak in found])
    masses = Masses(np.zeros((len(maps), count, maps[0].ndim)), np.zeros((len(maps), count)))
    sureness = np.minimum(peaks / (np.median(peaks) or peaks.max() or 1), 1)
    for index, (places, weights, _) in enumerate(found):
        masses.places[index, : len(weights)] = places
        masses.weights[index, : len(weights)] = sureness[index] * weights / weights.sum()
    return masses


def _points(values: Array) -> tuple[Array, Array, float]:
    """What stands out of a map's background, merged on a grid until few points are left; and its peak's height."""
    sample = _sample(values)
    base = np.median(sample)
    peak = float(values.max() - base)
    level = base + max(BACKGROUND * peak, 6 * np.median(np.abs(sample - base)))
    where = np.flatnonzero(values > level)
    weights, pixels = values.ravel()[where] - level, np.array(np.unravel_index(where, values.shape), float)
    cell = 1.0
    while len(weights) > POINTS:
        cell *= max(1.3, (len(weights) / POINTS) ** (1 / values.ndim))
        cells = np.ravel_multi_index(tuple((pixels // cell).astype(int)), values.shape)
        owner = np.unique(cells, return_inverse=True)[1]
        totals = np.bincount(owner, weights)
        weights, pixels = totals, np.array([np.bincount(owner, weights * axis) / totals for axis in pixels])
    return ((pixels.T + 0.5) / values.shape)[:, ::-1], weights, peak if len(weights) else 0.0
