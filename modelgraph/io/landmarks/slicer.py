"""3D Slicer's markups, .fcsv and .mrk.json, which are in RAS or LPS and say which."""

import csv
import json
import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from modelgraph.arrays import Array
from modelgraph.errors import InputError
from modelgraph.io.atomic import replacing
from modelgraph.io.image import Image
from modelgraph.io.landmarks.marks import Landmarks, named

LPS = np.array([-1.0, -1.0, 1.0])
"""Times this, RAS is LPS and LPS is RAS."""
_SCHEMA = (
    "https://raw.githubusercontent.com/slicer/slicer/master/Modules/Loadable/Markups/Resources/Schema/"
    "markups-schema-v1.0.3.json#"
)
_COLUMNS = "id,x,y,z,ow,ox,oy,oz,vis,sel,lock,label"


def read_fcsv(path: Path, text: str) -> Landmarks:
    # Some versions leave a carriage return inside each row.
    lines = [line.strip() for line in (text.replace("\r", "") if "\n" in text else text).splitlines()]
    notes = {m[1].lower(): m[2].strip(' ,"') for line in lines if (m := re.match(r'"?#\s*(\w+)\s*=(.*)', line))}
    columns = [name.strip().lower() for name in notes.get("columns", _COLUMNS).split(",")]
    points, labels = [], []
    for place, line in enumerate(lines, 1):
        if line.strip(",") and not line.startswith(("#", '"#')):
            row = dict(zip(columns, next(csv.reader([line])), strict=False))
            try:
                points.append([float(row[axis].strip() or "nan") for axis in "xyz"])
            except (KeyError, ValueError) as error:
                raise InputError(f"{path}:{place}: expected an id and three numbers, with commas between.") from error
            labels.append(row.get("label", "").strip())
    return _landmarks(np.reshape(points, (-1, 3)) * _to_ras(path, notes.get("coordinatesystem", "RAS")), labels)


def read_markups(path: Path, document: dict[str, Any]) -> Landmarks:
    points, labels = [], []
    for markup in document["markups"]:
        units = markup.get("coordinateUnits", "mm")
        size = {"mm": 1, "um": 1e-3}.get(units if isinstance(units, str) else units[0])
        if size is None:
            raise InputError(f'{path}: its coordinateUnits must be "mm" or "um".')
        signs = _to_ras(path, markup.get("coordinateSystem", "LPS"))
        for point in markup.get("controlPoints", ()):
            placed = point.get("positionStatus", "defined") == "defined" and point.get("position")
            points.append(size * signs * np.array(placed or [np.nan] * 3, float))
            labels.append(str(point.get("label", "")).strip())
    return _landmarks(np.array(points), labels)


def _to_ras(path: Path, system: str) -> Array:
    if system.upper() not in ("RAS", "0", "LPS", "1"):
        raise InputError(f'{path}: its coordinate system is "{system[:20]}". Save it in RAS or LPS.')
    return LPS if system.upper() in ("LPS", "1") else np.ones(3)


def _landmarks(points: Array, labels: list[str]) -> Landmarks:
    """Labels such as F-7 count the clicks, and say nothing of which landmark it is."""
    automatic = all(re.fullmatch(r".*-\d+", label) for label in labels)
    return replace(named(points, [""] if automatic else labels, "mm"), axes="slicer")


def _plane(image: Image | None) -> Array:
    """Slicer lays a picture that has no medical header at z = 0 in LPS, one unit to a pixel."""
    return np.diag([1.0, 1.0, 0.0]) if image is None or image.plane is None else image.plane


def on_picture(points: Array, image: Image) -> Array:
    """The pixels under RAS points."""
    plane = _plane(image)
    return (points * LPS - plane[:, 2]) @ np.linalg.pinv(plane[:, :2]).T


def write_slicer(path: Path, points: Array, names: Sequence[str] = (), image: Image | None = None) -> None:
    """A .mrk.json file, from RAS points or from pixels. `image` puts pixels where Slicer shows a DICOM picture."""
    positions = points * LPS if points.shape[1] == 3 else np.c_[points, np.ones(len(points))] @ _plane(image).T
    controls = [
        {"id": str(index + 1), "label": names[index] if index < len(names) and names[index] else str(index)}
        | ({"position": position.round(6).tolist()} if np.isfinite(position).all() else {"positionStatus": "undefined"})
        for index, position in enumerate(positions)
    ]
    markup = {"type": "Fiducial", "coordinateSystem": "LPS", "coordinateUnits": "mm", "controlPoints": controls}
    with replacing(path) as draft:
        draft.write_text(json.dumps({"@schema": _SCHEMA, "markups": [markup]}, indent=1))
