"""Points on a surface, in no order: a point cloud, or a sample of a mesh."""

from dataclasses import dataclass, field
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from modelgraph.arrays import Array
from modelgraph.errors import InputError
from modelgraph.io.image import reflection, transformed
from modelgraph.io.image_files import is_image
from modelgraph.io.landmarks import read_landmarks
from modelgraph.io.landmarks.tables.columns import names_coordinates
from modelgraph.io.meshes import MESH_SUFFIXES, read_mesh, stated_space
from modelgraph.io.table import read_table

CLOUD_SUFFIXES = (*MESH_SUFFIXES, ".csv", ".tsv", ".xyz", ".asc", ".npy")  # that are taken from a folder
MOST_POINTS = 20_000  # that are kept of a scan. More tell no more of a surface with a few thousand vertices.
FEWEST_POINTS = 10
FLATNESS = 0.01  # the least extent as a share of the middle one, at which a cloud is taken for a plane


@dataclass(frozen=True, eq=False)
class PointSet:
    """What a source with no image shows. It has no points if the fit has only pins or views."""

    given: Array
    """(m, d) in the user's coordinates, in random order, so that any first part is an even sample."""
    affine: Array = field(default_factory=lambda: np.eye(4))
    """From the user's coordinates to the world, as the graph has it."""
    units: str = "mm"
    reoriented: bool = False
    """Whether the fit takes it to be of the other handedness."""
    space: str | None = "RAS"
    """That its file states, though `given` is then RAS. A mesh that is to lie on it must state the same."""
    name: str = "the surface"
    """For messages: its file, if it has one."""

    @property
    def dimension(self) -> int:
        return self.given.shape[1]

    @property
    def points(self) -> Array:
        return self.to_world(self.given)

    @property
    def _from_user(self) -> Array:
        return reflection(self.dimension) @ self.affine if self.reoriented else self.affine

    def to_world(self, points: Array) -> Array:
        return transformed(self._from_user, points)

    def to_user(self, points: Array) -> Array:
        return transformed(np.linalg.inv(self._from_user), points)


def point_set_from(given: Any) -> PointSet:
    """From a path, an (m, 3) array, a `PointSet`, or a mesh with `vertices` and `faces`, such as trimesh's."""
    if isinstance(given, PointSet):
        return given
    if not isinstance(given, str | PathLike):
        points, faces = getattr(given, "vertices", given), getattr(given, "faces", None)
        return PointSet(sampled(np.asarray(points, float), faces, "the surface"))
    if (path := Path(given)).suffix.lower() in MESH_SUFFIXES:
        (points, faces), space = read_mesh(path, merge=False), stated_space(path)
    elif path.suffix.lower() in (".xyz", ".asc"):
        points, faces, space = _first_columns(path), None, None
    elif is_image(path):
        raise InputError(f"{path}: is an image, but this source takes a mesh or a point cloud.")
    else:
        marks = read_landmarks(path, 3)
        points, faces, space = marks.points, None, "RAS" if marks.says_space else None
    return PointSet(sampled(points, faces, path), space=space, name=str(path))


def _first_columns(path: Path) -> Array:
    """Scanners add normals, colours or intensities after x, y and z."""
    table = read_table(path, names_coordinates)
    return table.numbers(range(min(table.width, 3))) if table.rows else np.zeros((0, 3))


def sampled(points: Array, faces: Array | None, name: object) -> Array:
    if points.ndim != 2 or points.shape[1] != 3:
        raise InputError(f"{name}: a surface needs rows of x, y and z, but its shape is {points.shape}.")
    random = np.random.default_rng(0)
    if faces is not None and len(faces):
        # By area, among so many of the faces that a scan of millions costs no more.
        corners = points[faces[random.choice(len(faces), min(len(faces), 5 * MOST_POINTS), replace=False)]]
        areas = np.linalg.norm(np.cross(corners[:, 1] - corners[:, 0], corners[:, 2] - corners[:, 0]), axis=1)
        if areas.sum() > 0:
            corners = corners[random.choice(len(areas), MOST_POINTS, p=areas / areas.sum())]
            points = np.einsum("mk,mkd->md", random.dirichlet(np.ones(3), MOST_POINTS), corners)
    points = points[random.choice(len(points), min(len(points), MOST_POINTS), replace=False)]
    if len(points := points[np.isfinite(points).all(1)]) < FEWEST_POINTS:
        fault = f"has only {len(points)} points" if len(points) else "is empty"
        raise InputError(f"{name}: {fault}, and a surface needs {FEWEST_POINTS} points or more.")
    longest, middle, least = np.linalg.svd(points - points.mean(0), compute_uv=False)
    if least <= FLATNESS * middle + 1e-9 * longest:
        raise InputError(f"{name}: is flat: its points lie in one plane, so they cannot be a solid's surface.")
    return points
