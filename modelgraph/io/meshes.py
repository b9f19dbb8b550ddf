"""Surface meshes, with their vertices in the file's order, on which correspondence rests.

trimesh reads STL, and writes. It renumbers an OBJ's vertices by texture and material, so OBJ is read here. An STL
file lists triangles and no vertices: they are numbered as they first appear, so STL files correspond only if they
list corresponding triangles in one order.
"""

import io
import re
from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np

from modelgraph.arrays import Array
from modelgraph.errors import InputError, require
from modelgraph.io.atomic import replacing
from modelgraph.io.ply import read_ply
from modelgraph.io.text import reading
from modelgraph.io.vtk import read_vtk, vtk_bytes

MESH_SUFFIXES = (".ply", ".stl", ".obj", ".vtk")
MAX_BYTES = 500_000_000
_HEAD = 512  # the bytes in which 3D Slicer's mark may stand. Without one, Slicer takes a mesh to be LPS.

Mesh = tuple[Array, Sequence[Sequence[int]] | Array]


def read_mesh(path: Path, merge: bool = True) -> tuple[Array, Array | None]:
    """(n, 3) vertices, and (m, 3) triangles if there are any. A file that says it is LPS becomes RAS.

    Without `merge`, each of an STL file's triangles keeps its own corners, which saves most of the time.
    """
    suffix = _suffix(path)
    with reading(path, suffix[1:].upper()):
        if path.stat().st_size > MAX_BYTES:
            raise InputError(f"{path}: a mesh file may have at most {MAX_BYTES:,} bytes.")
        data = path.read_bytes()
        readers = {".ply": read_ply, ".stl": _merged_stl if merge else _stl, ".obj": _obj, ".vtk": read_vtk}
        vertices, polygons = readers[suffix](data)
        points, faces = np.array(vertices, float), _triangles(polygons)
    if points.ndim != 2 or points.shape[1] != 3 or not len(points):
        raise InputError(f"{path}: has no vertices of three coordinates.")
    if not np.isfinite(points).all():
        raise InputError(f"{path}: has vertices that are NaN or infinite.")
    if faces.size and not 0 <= faces.min() <= faces.max() < len(points):
        raise InputError(f"{path}: a face names a vertex that is not among its {len(points)}.")
    if _space(data) == "LPS":
        points[:, :2] *= -1
    return points, faces if faces.size else None


def stated_space(path: Path) -> str | None:
    """RAS or LPS, if the file says."""
    with reading(path, "a mesh"), path.open("rb") as file:
        return _space(file.read(_HEAD))


def _space(data: bytes) -> str | None:
    return stated[1].decode() if (stated := re.search(rb"SPACE=(RAS|LPS)", data[:_HEAD])) else None


def write_mesh(path: Path, points: Array, faces: Array | None, space: str | None = "RAS") -> None:
    """In the format that the name gives. 2D points lie at z = 0.

    RAS points are stored in the `space` that the file states. With none, they are stored as they are.
    """
    suffix, title = _suffix(path), f"SPACE={space}" if space else "modelgraph"
    points = np.pad(np.asarray(points, float), ((0, 0), (0, 3 - points.shape[1])))
    if space == "LPS":
        points[:, :2] *= -1
    faces = np.zeros((0, 3), int) if faces is None else np.asarray(faces)
    if suffix == ".stl" and not len(faces):
        raise InputError(f"{path}: STL holds triangles alone, and these points have none. Write PLY.")
    if suffix == ".vtk":
        data = vtk_bytes(points, faces, title)
    else:
        mesh = require("trimesh", "meshes").Trimesh(points, faces, process=False)
        if suffix == ".obj":
            data = mesh.export(file_type="obj", header=title).encode()
        elif suffix == ".ply":
            data = re.sub(rb"comment .*", f"comment {title}".encode(), mesh.export(file_type="ply"), count=1)
        else:
            data = title.encode().ljust(80) + mesh.export(file_type="stl")[80:]
    with replacing(path) as draft:
        draft.write_bytes(data)


def same_faces(first: Array | None, second: Array | None) -> bool:
    """Whether two meshes join the same vertices, in whatever order and winding. Corresponding meshes do."""
    if first is None or second is None:
        return first is second
    if np.array_equal(first, second):
        return True
    return np.array_equal(np.unique(np.sort(first), axis=0), np.unique(np.sort(second), axis=0))


def _suffix(path: Path) -> str:
    if path.suffix.lower() not in MESH_SUFFIXES:
        raise InputError(f"{path}: a mesh's name must end in one of {', '.join(MESH_SUFFIXES)}.")
    return path.suffix.lower()


def _triangles(polygons: Iterable[Sequence[int]]) -> Array:
    if isinstance(polygons, np.ndarray) and polygons.shape[1:] == (3,):
        return polygons.astype(np.int64)
    fans = [(ring[0], ring[i - 1], ring[i]) for ring in polygons for i in range(2, len(ring))]
    return np.array(fans, np.int64).reshape(-1, 3)


def _stl(data: bytes) -> Mesh:
    mesh = require("trimesh.exchange.stl", "meshes").load_stl(io.BytesIO(data))
    solids = mesh["geometry"].values() if "geometry" in mesh else [mesh]
    corners = np.vstack([np.zeros((0, 3)), *(solid["vertices"] for solid in solids)])
    return corners, np.arange(len(corners)).reshape(-1, 3)


def _merged_stl(data: bytes) -> Mesh:
    corners = _stl(data)[0]
    _, first, owner = np.unique(corners, axis=0, return_index=True, return_inverse=True)
    return corners[np.sort(first)], np.argsort(np.argsort(first))[owner].reshape(-1, 3)


def _obj(data: bytes) -> Mesh:
    points, faces = [], []
    for line in data.decode("utf-8-sig", "replace").splitlines():
        match line.partition("#")[0].split():
            case ["v", *numbers]:
                x, y, z = map(float, numbers[:3])
                points.append((x, y, z))
            case ["f", *corners]:
                counted = (int(corner.partition("/")[0]) for corner in corners)
                faces.append([index + len(points) if index < 0 else index - 1 for index in counted])
    return np.array(points), faces
