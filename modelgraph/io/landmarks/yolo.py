"""YOLO pose: a row for each object, of its class, its box and its keypoints, as fractions of the image."""

import re

import numpy as np

from modelgraph.arrays import Array
from modelgraph.errors import InputError
from modelgraph.io.landmarks.files import LandmarkFile
from modelgraph.io.landmarks.marks import Landmarks, Mark, assembled

_CLASS_AND_BOX = re.compile(r"\s*\d+(\.0*)?([ \t]+(0(\.\d*)?|1(\.0*)?|\d(\.\d*)?e(-\d+|\+00))){4}(\s|$)")


def read_yolo(file: LandmarkFile) -> Landmarks | None:
    """The keypoints of several classes are joined, in the order of the classes."""
    if file.many or not _CLASS_AND_BOX.match(file.text):
        return None
    rows = sorted((np.array(row.split(), float) for row in file.text.splitlines() if row.strip()), key=lambda r: r[0])
    if len({row[0] for row in rows}) < len(rows):
        raise InputError(f"{file.path}: is YOLO with two objects of one class, but a case has one. Keep one row.")
    objects = [(int(row[0]), _keypoints(file, row[1:5], row[5:])) for row in rows]
    marks = (Mark(str(place), [point], str(kind)) for kind, own in objects for place, point in enumerate(own))
    return assembled(marks, "fraction")


def _keypoints(file: LandmarkFile, box: Array, values: Array) -> Array:
    """Triples with a visibility or a confidence, or else pairs. A keypoint at (0, 0) is not labelled either."""
    for width in (3, 2):
        if len(values) and len(values) % width == 0:
            rows = values.reshape(-1, width)
            placed = np.asarray(rows[:, :2].any(1) & rows[:, 2:].all(1))
            flagged = width == 3 and np.isin(rows[:, 2], (0, 1, 2)).all()
            scored = width == 3 and len(values) % 2 == 1
            # Only the box tells keypoints from the corners of a polygon.
            boxed = (np.abs(rows[placed, :2] - box[:2]) <= 0.75 * box[2:]).all()
            if flagged or ((scored or width == 2) and boxed):
                return np.where(placed[:, None], rows[:, :2], np.nan)
    raise InputError(f"{file.path}: is YOLO with boxes or polygons, but only YOLO pose has landmarks.")
