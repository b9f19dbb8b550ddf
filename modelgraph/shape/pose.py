"""Similarity poses as 7 numbers (translation, rotation vector, log scale), and Procrustes alignment."""

import math

import numpy as np

from modelgraph.arrays import Array
from modelgraph.kernels import pose as kernels
from modelgraph.kernels.pose import POSE

TRANSLATION, ROTATION, SCALE = slice(0, 3), slice(3, 6), 6
MIRROR = np.array([-1.0, 1, 1, 1, -1, -1, 1])
"""A pose times this is its reflection in x = 0."""


def freedom(dimension: int, align: str = "similarity") -> Array:
    """Which of the 7 numbers a kind of transform may change."""
    solid = dimension == 3
    kinds = {"none": 0, "translation": 3, "rigid": 6}
    return np.array([True, True, solid, solid, solid, True, True]) & (np.arange(POSE) < kinds.get(align, POSE))


def matrix(pose: Array, dimension: int) -> Array:
    """The homogeneous matrix, by Rodrigues' formula."""
    x, y, z = pose[ROTATION]
    angle, cross = math.hypot(x, y, z) or 1e-30, np.array([[0, -z, y], [z, 0, -x], [-y, x, 0]])
    turn = np.eye(3) + math.sin(angle) / angle * cross + 2 * (math.sin(angle / 2) / angle) ** 2 * cross @ cross
    out = np.eye(dimension + 1)
    out[:-1, :-1], out[:-1, -1] = math.exp(pose[SCALE]) * turn[:dimension, :dimension], pose[:dimension]
    return out


def place(pose: Array, points: Array) -> Array:
    affine = matrix(pose, points.shape[-1])
    return points @ affine[:-1, :-1].T + affine[:-1, -1]


def unplace(pose: Array, points: Array) -> Array:
    affine = matrix(pose, points.shape[-1])
    return (points - affine[:-1, -1]) @ affine[:-1, :-1] * math.exp(-2 * pose[SCALE])


def translation(point: Array) -> Array:
    return np.append(point, np.zeros(POSE - len(point)))


def compose(first: Array, second: Array, back: bool = False) -> Array:
    """first ∘ second, or first⁻¹ ∘ second if `back`, of poses or of rows of them."""
    pairs = np.empty((2, *np.broadcast_shapes(first.shape[:-1], second.shape[:-1]), POSE))
    pairs[0], pairs[1] = first[..., :POSE], second[..., :POSE]
    kernels.combine(*pairs.reshape(2, -1, POSE), back)
    return pairs[1]


def relative(reference: Array, pose: Array) -> Array:
    """reference⁻¹ ∘ pose"""
    return compose(reference, pose, back=True)


def inverse(pose: Array) -> Array:
    return relative(pose, np.zeros(POSE))


def tangents(points: Array) -> Array:
    """(7, n·d): how the points move with each number of a pose, at the identity."""
    count, dimension = points.shape
    solid = np.pad(points, ((0, 0), (0, 3 - dimension)))
    moves = [*(np.tile(axis, (count, 1)) for axis in np.eye(3)), *(np.cross(axis, solid) for axis in np.eye(3)), solid]
    return np.array(moves)[:, :, :dimension].reshape(POSE, -1)


def radius(points: Array) -> float:
    """The root mean square distance from the centroid."""
    return float(np.sqrt(points.var(0).sum()))


def procrustes(reference: Array, points: Array, align: str = "similarity") -> Array:
    """The pose that carries `reference` onto `points`, never by a reflection. Points that are NaN are left out.

    The scale is the one that leaves the aligned points' deviation orthogonal to the reference.
    """
    seen = ~np.isnan(points + reference).any(1)
    reference, points, pose = reference[seen], points[seen], np.zeros(POSE)
    centred = reference - reference.mean(0)
    cross = (points - points.mean(0)).T @ centred
    if align != "translation" and cross.any():
        u, _, vt = np.linalg.svd(cross)
        u[:, -1] *= np.linalg.det(u @ vt)
        turn = u @ vt
        if len(turn) == 2:
            pose[5] = math.atan2(turn[1, 0], turn[0, 0])
        else:
            from scipy.spatial.transform import Rotation

            pose[ROTATION] = Rotation.from_matrix(turn).as_rotvec()
        if align == "similarity":
            pose[SCALE] = math.log(max((turn * cross).sum() / (centred**2).sum(), 1e-12))
    pose[: points.shape[1]] = points.mean(0) - place(pose, reference.mean(0))
    return pose


def align_all(shapes: Array, align: str = "similarity") -> tuple[Array, Array]:
    """Generalised Procrustes: the centred mean, at the shapes' usual size and orientation, and each shape's pose."""
    first = shapes[np.isnan(shapes).sum((1, 2)).argmin()]
    mean = first - np.nanmean(first, 0)
    for _ in range(50):
        poses = np.array([procrustes(mean, shape, align) for shape in shapes])
        update = np.nanmean([unplace(pose, shape) for pose, shape in zip(poses, shapes, strict=True)], 0)
        usual = np.mean([matrix(pose, mean.shape[1])[:-1, :-1] / math.exp(pose[SCALE]) for pose in poses], 0)
        update -= update.mean(0)
        turn = procrustes(update, update @ usual.T, "translation" if align == "translation" else "rigid")
        update = place(turn, update) * math.exp(poses[:, SCALE].mean())
        settled = np.allclose(update, mean, rtol=0, atol=1e-7 * radius(update))
        mean = update
        if settled:
            break
    return mean, np.array([procrustes(mean, shape, align) for shape in shapes])
