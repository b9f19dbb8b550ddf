"""PTS, as menpo, iBUG and BoneFinder write it: a count, then rows of coordinates between braces."""

import re
from pathlib import Path

import numpy as np

from modelgraph.arrays import Array
from modelgraph.errors import InputError
from modelgraph.io.atomic import replacing
from modelgraph.io.landmarks.files import LandmarkFile
from modelgraph.io.landmarks.marks import Landmarks
from modelgraph.io.table import number

_START = re.compile(r'(?i)(^|[\r\n])[ \t]*(\{(?!\s*")|n_points\s*:)')


def read_pts(file: LandmarkFile) -> Landmarks | None:
    path, top = file.path, file.text[:2000]
    if not ("{" in top or ":" in top) or not _START.search(top):
        return None
    head, _, rest = file.text.partition("{")
    body, closed, _ = rest.partition("}")
    if not closed:
        raise InputError(f"{path}: is cut short: its points do not end with }}.")
    lines = enumerate(body.splitlines(), len((head + "{").splitlines()))
    points = coordinates(path, [(line, row) for line, row in lines if row.strip() and row.strip()[0] != "#"])
    if (stated := re.search(r"(?i)n_points\s*:\s*(\d+)", head)) and int(stated[1]) != len(points):
        raise InputError(f"{path}: has {len(points)} landmarks, but says n_points: {stated[1]}.")
    return Landmarks(points)


def read_particles(file: LandmarkFile) -> Landmarks:
    """ShapeWorks writes the same rows, with nothing round them."""
    rows = [(line, row) for line, row in enumerate(file.text.splitlines(), 1) if row.strip()]
    if not rows:
        raise InputError(f"{file.path}: holds no landmarks.")
    return Landmarks(coordinates(file.path, rows), "mm")


def coordinates(path: Path, rows: list[tuple[int, str]]) -> Array:
    """From numbered lines of two or three numbers with spaces between."""
    points: list[list[float | None]] = []
    for line, row in rows:
        try:
            point: list[float | None] = list(map(float, row.split()))
        except ValueError:
            point = [number(cell.rstrip(",;")) for cell in row.split()]
        if None in point or len(point) not in (2, 3) or len(point) != len(points[0] if points else point):
            expected = len(points[0]) if points else "2 or 3"
            raise InputError(f'{path}:{line}: expected {expected} numbers, but found "{row.strip()[:60]}".')
        points.append(point)
    return np.array(points, float)


def write_pts(path: Path, points: Array) -> None:
    rows = "".join(" ".join(f"{value:.4f}" for value in point) + "\n" for point in points)
    with replacing(path) as draft:
        draft.write_text(f"version: 1\nn_points: {len(points)}\n{{\n{rows}}}\n")
