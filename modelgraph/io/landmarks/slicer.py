"""3D Slicer's markups, as .fcsv, .mrk.json or a table, which are in RAS or LPS and say which."""

import csv
import json
import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from modelgraph.arrays import Array
from modelgraph.errors import InputError, suggest
from modelgraph.io.atomic import replacing
from modelgraph.io.geometry import ras_at
from modelgraph.io.image import Image
from modelgraph.io.landmarks.files import LandmarkFile
from modelgraph.io.landmarks.marks import LPS, Curve, Landmarks, named
from modelgraph.io.landmarks.tables.columns import is_long, slicer_axes

_SCHEMA = (
    "https://raw.githubusercontent.com/slicer/slicer/master/Modules/Loadable/Markups/Resources/Schema/"
    "markups-schema-v1.0.3.json#"
)
_COLUMNS = "id,x,y,z,ow,ox,oy,oz,vis,sel,lock,label,desc,associatedNodeID"
_STATUSES = ("undefined", "preview", "defined", "missing")  # of a position. An .fcsv file numbers them from 0.


def read_fcsv(file: LandmarkFile) -> Landmarks:
    """From version 5, the position status follows the columns that the header names."""
    path, text = file.path, file.text
    # Some versions leave a carriage return inside each row.
    lines = [line.strip() for line in (text.replace("\r", "") if "\n" in text else text).splitlines()]
    notes = {m[1].lower(): m[2].strip(' ,"') for line in lines if (m := re.match(r'"?#\s*(\w+)\s*=(.*)', line))}
    columns = [name.strip().lower() for name in notes.get("columns", _COLUMNS).split(",")]
    points, labels = [], []
    for place, line in enumerate(lines, 1):
        if line.strip(",") and not line.startswith(("#", '"#')):
            row = dict(zip([*columns, "status"], next(csv.reader([line])), strict=False))
            try:
                point = [float(row[axis].strip() or "nan") for axis in "xyz"]
            except (KeyError, ValueError) as error:
                raise InputError(f"{path}:{place}: expected an id and three numbers, with commas between.") from error
            points.append([np.nan] * 3 if row.get("status", "").strip() in ("0", "1", "3") else point)
            labels.append(row.get("label", "").strip())
    return _landmarks(np.reshape(points, (-1, 3)) * _to_ras(path, notes.get("coordinatesystem", "RAS")), labels)


def read_control_points(file: LandmarkFile) -> Landmarks | None:
    """The table of the Markups module. Its column `visible` is about the display; `defined` says what is placed."""
    table = file.table
    if is_long(table.header) or not (axes := slicer_axes(table.header)):
        return None
    points = table.numbers([table.header.index(axis) for axis in axes]) * _to_ras(file.path, axes)
    points[[text.lower() in ("0", "false") for text in table.texts(table.column("defined"))]] = np.nan
    return _landmarks(points, table.texts(table.column("label")))


def read_markups(file: LandmarkFile) -> Landmarks | None:
    if not isinstance(file.json, dict) or "markups" not in file.json:
        return None
    path, points, labels, curves = file.path, list[Array](), [], list[Curve]()
    for markup in file.json["markups"]:
        if markup.get("type") in ("Curve", "ClosedCurve"):
            name = markup.get("name") or f"curve {len(curves) + 1}"
            curves.append(Curve(name, len(points), len(points) + len(markup.get("controlPoints", ()))))
        units = markup.get("coordinateUnits", "mm")
        size = {"mm": 1, "um": 1e-3}.get(units if isinstance(units, str) else units[0])
        if size is None:
            raise InputError(f'{path}: its coordinateUnits must be "mm" or "um".')
        signs = _to_ras(path, markup.get("coordinateSystem", "LPS"))
        for point in markup.get("controlPoints", ()):
            status = str(point.get("positionStatus", "defined")).strip().lower()
            if status not in _STATUSES:
                raise InputError(f'{path}: "{status[:20]}" is no positionStatus.{suggest(status, _STATUSES)}')
            placed = status == "defined" and point.get("position")
            points.append(size * signs * np.array(placed or [np.nan] * 3, float))
            labels.append(str(point.get("label", "")).strip())
    found = _landmarks(np.array(points), labels)
    return replace(found, curves=tuple(curves)) if found.names in ((), tuple(labels)) else found


def _to_ras(path: Path, system: str) -> Array:
    if system.upper() not in ("RAS", "0", "LPS", "1"):
        raise InputError(f'{path}: its coordinate system is "{system[:20]}". Save it in RAS or LPS.')
    return LPS if system.upper() in ("LPS", "1") else np.ones(3)


def _landmarks(points: Array, labels: list[str]) -> Landmarks:
    """Labels such as F-7 count the clicks, and say nothing of which landmark it is."""
    automatic = all(re.fullmatch(r".*-\d+", label) for label in labels)
    return named(points, [] if automatic else labels, "mm", axes="slicer")


def write_slicer(path: Path, points: Array, names: Sequence[str] = (), image: Image | None = None) -> None:
    """A .mrk.json file, from RAS points or from pixels. `image` puts pixels where Slicer shows its file."""
    if points.shape[1] == 2:
        points = ras_at(image, points) if image else np.c_[-points, np.zeros(len(points))]
    positions = points * LPS
    controls = [
        {"id": str(index + 1), "label": names[index] if index < len(names) and names[index] else str(index)}
        | ({"position": position.round(6).tolist()} if np.isfinite(position).all() else {"positionStatus": "undefined"})
        for index, position in enumerate(positions)
    ]
    markup = {"type": "Fiducial", "coordinateSystem": "LPS", "coordinateUnits": "mm", "controlPoints": controls}
    with replacing(path) as draft:
        draft.write_text(json.dumps({"@schema": _SCHEMA, "markups": [markup]}, indent=1))
