"""Landmark files of every kind, told apart by their names and content.

A format is a function of a `LandmarkFile` that gives its points as they are written, or None if the file is not of
its kind. `marks` has the rules on names and order, and `data.coordinates` those on units and axes.
"""

from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from modelgraph.errors import InputError
from modelgraph.io.landmarks import (
    arrays,
    coco,
    cvat,
    dlib,
    imagej,
    label_studio,
    labelme,
    ljson,
    meshlab,
    morphologika,
    pts,
    slicer,
    tps,
    yolo,
)
from modelgraph.io.landmarks.files import LandmarkFile
from modelgraph.io.landmarks.marks import Cases, Landmarks
from modelgraph.io.landmarks.pts import write_pts
from modelgraph.io.landmarks.slicer import write_slicer
from modelgraph.io.landmarks.tables import plain, results, trackers
from modelgraph.io.meshes import MESH_SUFFIXES, read_mesh, stated_space
from modelgraph.io.table import NotATable
from modelgraph.io.text import reading
from modelgraph.io.workbooks import WORKBOOK_SUFFIXES

__all__ = [
    "LANDMARK_SUFFIXES",
    "SUPPORTED",
    "LandmarkFile",
    "Landmarks",
    "read_cases",
    "read_landmark_table",
    "read_landmarks",
    "write_pts",
    "write_slicer",
]


class Format(NamedTuple):
    title: str
    suffixes: tuple[str, ...]
    read: Callable[[LandmarkFile], Landmarks | Cases | None]


def _read_mesh(file: LandmarkFile) -> Landmarks:
    points, faces = read_mesh(file.path)
    return Landmarks(points, "mm", faces, axes="ras" if stated_space(file.path) else "image")


_TABLES = (".csv", ".tsv", ".txt", ".dat", ".xyz", *WORKBOOK_SUFFIXES)
FORMATS = (  # in the order in which they are tried. `init` takes the first suffix that fits off a name.
    Format("PTS", (".pts", ".txt"), pts.read_pts),
    Format("TPS", (".tps", ".txt"), tps.read_tps),
    Format("Morphologika", (".txt",), morphologika.read_morphologika),
    Format("YOLO pose", (".txt",), yolo.read_yolo),
    Format("ISBI text", (".txt", ".pts"), plain.read_list),
    Format("Slicer", (".mrk.json", ".json"), slicer.read_markups),
    Format("Slicer", (".fcsv",), slicer.read_fcsv),
    Format("Slicer", _TABLES, slicer.read_control_points),
    Format("DeepLabCut CSV", _TABLES, trackers.read_deeplabcut),
    Format("SLEAP CSV", _TABLES, trackers.read_sleap),
    Format("ImageJ results", _TABLES, imagej.read_results),
    Format("tables (CSV, text, Excel)", _TABLES, results.read_results),
    Format("tables (CSV, text, Excel)", (*_TABLES, ".pts"), plain.read_plain),
    Format("ImageJ .roi", (".roi", ".zip"), imagej.read_rois),
    Format("LabelMe", (".json",), labelme.read_labelme),
    Format("COCO keypoints", (".json",), coco.read_coco),
    Format("Label Studio JSON", (".json",), label_studio.read_label_studio),
    Format("LJSON", (".ljson", ".json"), ljson.read_ljson),
    Format("CVAT XML", (".xml",), cvat.read_cvat),
    Format("dlib XML", (".xml",), dlib.read_dlib),
    Format("MeshLab .pp", (".pp",), meshlab.read_picked_points),
    Format("ShapeWorks .particles", (".particles",), pts.read_particles),
    Format("NumPy", (".npy", ".npz"), arrays.read_arrays),
    Format("meshes (PLY, STL, OBJ, VTK)", MESH_SUFFIXES, _read_mesh),
)
LANDMARK_SUFFIXES = tuple(dict.fromkeys(suffix for one in FORMATS for suffix in one.suffixes))
_READERS = {suffix: [one.read for one in FORMATS if suffix in one.suffixes] for suffix in LANDMARK_SUFFIXES}
SUPPORTED = f"The formats that are read: {', '.join(dict.fromkeys(one.title for one in FORMATS))}."


def read_landmarks(path: Path, dimension: int | None = None) -> Landmarks:
    """One case's landmarks. `dimension` settles what a table with no header leaves open."""
    if not (found := read_cases(LandmarkFile(path, False, None, dimension))):
        raise InputError(f"{path}: holds no landmarks.")
    return next(iter(found.values()))


def read_landmark_table(path: Path, source: str | None = None, dimension: int | None = None) -> Cases:
    """Every case's landmarks, from one file. `source` picks the rows where a column names several."""
    if not (found := read_cases(LandmarkFile(path, True, source, dimension))):
        raise InputError(f"{path}: holds no landmarks.")
    return found


def read_cases(file: LandmarkFile) -> Cases:
    """Without the cases on which nothing is marked yet. A file for one case need not name it."""
    with reading(file.path, "landmarks"):
        found = _read(file)
    if isinstance(found, Landmarks):
        if file.many:
            raise InputError(f"{file.path}: holds one case. For a file for each case, put {{case}} in the pattern.")
        found = {"": found}
    found = {case: marks for case, marks in found.items() if marks.points.size}
    if not file.many and len(found) > 1:
        raise InputError(f"{file.path}: holds {len(found)} cases, not one. Name such a file with no {{case}}.")
    for case, marks in found.items():
        if (shape := marks.points.shape)[1:] not in ((2,), (3,)):
            where = f'{file.path}: case "{case}"' if file.many else file.path
            raise InputError(f"{where}: expected rows of 2 or 3 coordinates, but the shape is {shape}.")
    return found


def _read(file: LandmarkFile) -> Landmarks | Cases:
    """The list of formats is a fault of its own, so that it is told once for many files."""
    unknown = f"{file.path}: its format is not supported."
    try:
        for read in _READERS.get(file.path.suffix.lower(), ()):
            if (found := read(file)) is not None:
                return found
    except NotATable as error:
        cause = str(error).removeprefix(str(file.path)).lstrip(": ")
        raise InputError(f"{unknown} As a table: {'line ' * cause[0].isdigit()}{cause}", SUPPORTED) from error
    file.path.stat()
    raise InputError(unknown, SUPPORTED)
