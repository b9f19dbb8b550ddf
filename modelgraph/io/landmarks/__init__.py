"""Landmark files of every kind, told apart by their names and content."""

import json
from pathlib import Path
from typing import Any

from modelgraph.errors import InputError
from modelgraph.io.landmarks.annotations import read_coco, read_labelme, read_ljson
from modelgraph.io.landmarks.arrays import read_arrays
from modelgraph.io.landmarks.marks import Landmarks
from modelgraph.io.landmarks.pts import coordinates, is_pts, read_pts, write_pts
from modelgraph.io.landmarks.slicer import read_fcsv, read_markups, write_slicer
from modelgraph.io.landmarks.tables import read_tabled
from modelgraph.io.landmarks.tps import read_tps
from modelgraph.io.meshes import MESH_SUFFIXES, read_mesh
from modelgraph.io.text import read_text, reading

__all__ = ["LANDMARK_SUFFIXES", "Landmarks", "read_landmark_table", "read_landmarks", "write_pts", "write_slicer"]

LANDMARK_SUFFIXES = (
    *(".pts", ".csv", ".tsv", ".txt", ".tps", ".fcsv", ".mrk.json", ".json", ".ljson", ".particles", ".npy", ".npz"),
    *MESH_SUFFIXES,
)


def read_landmarks(path: Path, dimension: int | None = None) -> Landmarks:
    """One case's landmarks. `dimension` settles what a table with no header leaves open."""
    with reading(path, "landmarks"):
        found = _read(path, False, None, dimension)
    if isinstance(found, dict):
        if len(found) != 1:
            raise InputError(f"{path}: holds {len(found)} cases, not one. Name such a file with no {{case}}.")
        found = next(iter(found.values()))
    return _sound(path, found)


def read_landmark_table(path: Path, source: str | None = None, dimension: int | None = None) -> dict[str, Landmarks]:
    """Every case's landmarks, from one file. `source` picks the rows where a column names several."""
    with reading(path, "landmarks"):
        found = _read(path, True, source, dimension)
    if not isinstance(found, dict):
        raise InputError(f"{path}: holds one case. For a file for each case, put {{case}} in the pattern.")
    if not found:
        raise InputError(f"{path}: holds no landmarks.")
    return {case: _sound(f'{path}: case "{case}"', marks) for case, marks in found.items()}


def _sound(where: object, marks: Landmarks) -> Landmarks:
    if not marks.points.size:
        raise InputError(f"{where}: holds no landmarks.")
    if marks.points.shape[1:] not in ((2,), (3,)):
        raise InputError(f"{where}: expected rows of 2 or 3 coordinates, but the shape is {marks.points.shape}.")
    return marks


def _read(path: Path, many: bool, source: str | None, dimension: int | None) -> Landmarks | dict[str, Landmarks]:
    suffix = path.suffix.lower()
    if suffix in MESH_SUFFIXES:
        points, faces = read_mesh(path)
        return Landmarks(points, "mm", faces)
    if suffix in (".npy", ".npz"):
        return read_arrays(path)
    if suffix in (".xlsx", ".xls", ".ods"):
        raise InputError(f'{path}: is a workbook. Save its sheet as CSV (in Excel, "CSV UTF-8").')
    text = read_text(path)
    if suffix in (".json", ".ljson"):
        return _json(path, json.loads(text))
    if suffix == ".tps":
        return read_tps(path, text)
    if suffix == ".fcsv":
        return read_fcsv(path, text)
    if suffix == ".particles":
        return Landmarks(coordinates(path, [row for row in enumerate(text.splitlines(), 1) if row[1].strip()]), "mm")
    return read_pts(path, text) if is_pts(text) else read_tabled(path, text, many, source, dimension)


def _json(path: Path, document: Any) -> Landmarks | dict[str, Landmarks]:
    match document:
        case {"markups": _}:
            return read_markups(path, document)
        case {"shapes": _}:
            return read_labelme(document)
        case {"annotations": _, "images": _}:
            return read_coco(document)
        case {"groups": _} | {"landmarks": {"points": _}}:
            return read_ljson(path, document)
    raise InputError(f"{path}: is JSON, but not Slicer markups, LJSON, LabelMe or COCO keypoints.")
