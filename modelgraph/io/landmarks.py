"""Reading landmark files."""

import csv
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from modelgraph.arrays import Array
from modelgraph.errors import InputError


@dataclass(frozen=True, eq=False)
class Landmarks:
    points: Array
    """(n, 2) or (n, 3); NaN where a landmark is missing."""
    units: str | None = None
    """`px` or `mm`, if the format says."""
    faces: Array | None = None
    """A mesh's triangles."""


def read_landmarks(path: Path) -> Landmarks:
    """One case's landmarks."""
    try:
        text = path.read_text("utf-8-sig")
        if path.suffix.lower() == ".csv":
            rows = list(csv.DictReader(text.splitlines()))
            return Landmarks(np.array([[row[axis] for axis in "xyz" if axis in row] for row in rows], float))
        return Landmarks(np.loadtxt(text[text.index("{") + 1 : text.index("}")].splitlines(), ndmin=2))
    except (OSError, ValueError) as error:
        raise InputError(f"{path}: cannot be read as landmarks: {error}") from error


def read_landmark_table(path: Path) -> dict[str, Landmarks]:
    """Every case's landmarks, from one file with the columns case, x, y."""
    cases: dict[str, list[list[str]]] = {}
    try:
        for row in csv.DictReader(path.read_text("utf-8-sig").splitlines()):
            cases.setdefault(row["case"], []).append([row[axis] for axis in "xyz" if axis in row])
        return {case: Landmarks(np.array(points, float)) for case, points in cases.items()}
    except (OSError, ValueError, KeyError) as error:
        raise InputError(f"{path}: cannot be read as a table of landmarks: {error}") from error
