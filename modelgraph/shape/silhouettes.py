"""A surface's outline under a projective camera."""

from typing import NamedTuple

import numpy as np

from modelgraph.arrays import Array
from modelgraph.shape.anatomy import Anatomy


class Silhouette(NamedTuple):
    """The middles of the edges that lie on it."""

    edges: Array
    """(m, 2) vertices."""
    points: Array
    """In pixels, as are the outward normals."""
    normals: Array


def projected(camera: Array, points: Array) -> Array:
    homogeneous = points @ camera[:, :3].T + camera[:, 3]
    return homogeneous[:, :2] / homogeneous[:, 2:]


def silhouette(points: Array, anatomy: Anatomy, camera: Array) -> Silhouette:
    """Of the edges between a face that is turned one way and one that is not, those with nothing beyond them."""
    pixels, faces = projected(camera, points), anatomy.surface
    assert faces is not None
    x, y = pixels[:, 0][faces.T], pixels[:, 1][faces.T]
    facing = np.append((x[1] - x[0]) * (y[2] - y[0]) > (x[2] - x[0]) * (y[1] - y[0]), False)
    face, corner = np.nonzero(facing[:-1, None] & ~facing[anatomy.adjacent_faces])
    edges = np.c_[faces[face, corner], faces[face, (corner + 1) % 3]]
    starts, ends = pixels[edges.T]
    middles, normals = (starts + ends) / 2, (ends - starts)[:, ::-1] * [1, -1]
    outer = _winding_numbers(middles + 1e-3 * normals, starts, ends) == 0
    return Silhouette(edges[outer], middles[outer], normals[outer] / np.linalg.norm(normals[outer], axis=1)[:, None])


def _winding_numbers(points: Array, starts: Array, ends: Array) -> Array:
    """Of these edges round each point, which is how many layers of the surface cover it."""
    point, edge = np.nonzero((starts[:, 1] <= points[:, 1:]) != (ends[:, 1] <= points[:, 1:]))
    along, offset = ends[edge] - starts[edge], points[point] - starts[edge]
    beyond = along[:, 0] * offset[:, 1] / along[:, 1] > offset[:, 0]
    return np.bincount(point, beyond * np.sign(along[:, 1]), len(points))


def planes_through(camera: Array, points: Array, normals: Array) -> tuple[Array, Array]:
    """The planes normal·x = offset that project to the lines with these points and normals, facing the same way."""
    planes = np.c_[normals, -(points * normals).sum(1)] @ camera
    planes /= np.linalg.norm(planes[:, :3], axis=1, keepdims=True)
    return planes[:, :3], -planes[:, 3]
