"""Similarity poses as 7 numbers (translation, rotation vector, log scale), and Procrustes alignment."""

import math
from itertools import permutations, product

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
    tx, ty, tz, x, y, z, scale = pose[:POSE].tolist()
    angle, size = math.hypot(x, y, z) or 1e-30, math.exp(scale)
    cos, sin = size * math.cos(angle), size * math.sin(angle) / angle
    if dimension == 2:
        return np.array([[cos, -sin * z, tx], [sin * z, cos, ty], [0, 0, 1]])
    out = np.array(
        [[cos, -sin * z, sin * y, tx], [sin * z, cos, -sin * x, ty], [-sin * y, sin * x, cos, tz], [0, 0, 0, 1]]
    )
    out[:3, :3] += 2 * size * (math.sin(angle / 2) / angle) ** 2 * np.outer([x, y, z], [x, y, z])
    return out


def axis_turns(dimension: int, hand: int = 1) -> list[Array]:
    """The matrices that take axes to axes: rotations, or with a `hand` of −1 reflections."""
    ways = product(permutations(range(dimension)), product([1, -1], repeat=dimension))
    return [turn for order, signs in ways if hand * np.linalg.det(turn := np.eye(dimension)[list(order)] * signs) > 0]


def place(pose: Array, points: Array, back: bool = False) -> Array:
    """Points (..., d) moved by a pose, or (cases, n, d) by a pose each."""
    out, poses = np.array(points, float, order="C"), np.ascontiguousarray(pose, float).reshape(-1, pose.shape[-1])
    kernels.place(poses, out.reshape(len(poses), -1, out.shape[-1]), back)
    return out


def unplace(pose: Array, points: Array) -> Array:
    return place(pose, points, back=True)


def translation(point: Array) -> Array:
    return np.concatenate([point, np.zeros(POSE - len(point))])


def compose(first: Array, second: Array, back: bool = False) -> Array:
    """first ∘ second, or first⁻¹ ∘ second if `back`, of poses, of a pose and rows of them, or row by row."""
    pairs = np.empty((2, *max(first.shape[:-1], second.shape[:-1]), POSE))
    pairs[0], pairs[1] = first[..., :POSE], second[..., :POSE]
    kernels.combine(pairs[0].reshape(-1, POSE), pairs[1].reshape(-1, POSE), back)
    return pairs[1]


def relative(reference: Array, pose: Array) -> Array:
    """reference⁻¹ ∘ pose"""
    return compose(reference, pose, back=True)


def inverse(pose: Array) -> Array:
    return relative(pose, np.zeros(POSE))


def pose_jacobian(points: Array) -> Array:
    """(7, n·d): how the points move with each number of a pose, at the identity."""
    count, dimension = points.shape
    solid = np.pad(points, ((0, 0), (0, 3 - dimension)))
    moves = [*(np.tile(axis, (count, 1)) for axis in np.eye(3)), *(np.cross(axis, solid) for axis in np.eye(3)), solid]
    return np.array(moves)[:, :, :dimension].reshape(POSE, -1)


def radius(points: Array) -> float:
    """The root mean square distance from the centroid."""
    centred = points - np.ones(len(points)).dot(points) / len(points)
    return math.sqrt(np.vdot(centred, centred) / len(points))


def procrustes(reference: Array, points: Array, align: str = "similarity") -> Array:
    """The pose that carries `reference` onto `points`, or onto each of a stack, with no reflection. NaN is left out.

    The scale is the one that leaves the aligned points' deviation orthogonal to the reference.
    """
    dimension, pose = points.shape[-1], np.zeros((*points.shape[:-2], POSE))
    seen = np.ones((points.shape[-2], 1))
    if np.isnan(points.sum() + reference.sum()):
        seen = ~np.isnan(points + reference).any(-1, keepdims=True)
        reference, points = np.where(seen, reference, 0), np.where(seen, points, 0)
    shares = seen.swapaxes(-1, -2) / seen.sum(-2, keepdims=True)  # products are far quicker than sums over this axis
    ours, theirs = shares @ reference, shares @ points
    centred = seen * (reference - ours)
    cross = points.swapaxes(-1, -2) @ centred
    if align != "translation":
        u, _, vt = np.linalg.svd(cross)
        u[..., -1] *= np.linalg.det(u @ vt)[..., None]
        turn = u @ vt
        if dimension == 2:
            pose[..., 5] = np.arctan2(turn[..., 1, 0], turn[..., 0, 0])
        else:
            from scipy.spatial.transform import Rotation

            pose[..., ROTATION] = Rotation.from_matrix(turn).as_rotvec()
        if align == "similarity":
            tiny = 1e-30  # so that a single point has the scale 1
            pose[..., SCALE] = np.log(((turn * cross).sum((-2, -1)) + tiny) / ((centred**2).sum((-2, -1)) + tiny))
    pose[..., :dimension] = (theirs - place(pose, np.broadcast_to(ours, theirs.shape)))[..., 0, :]
    return pose


def generalised_procrustes(shapes: Array, align: str = "similarity") -> tuple[Array, Array]:
    """Generalised Procrustes: the centred mean, at the shapes' usual size and orientation, and each shape's pose."""
    first, dimension = shapes[np.isnan(shapes).sum((1, 2)).argmin()], shapes.shape[2]
    mean = first - np.nanmean(first, 0)
    for _ in range(50):
        poses = procrustes(mean, shapes, align)
        update = np.nanmean(unplace(poses, shapes), 0)
        update -= update.mean(0)
        turns = poses * freedom(3, "rigid") * ~freedom(3, "translation")
        axes = place(turns, np.tile(np.eye(dimension), (len(poses), 1, 1)))
        turn = procrustes(update, update @ axes.mean(0), "translation" if align == "translation" else "rigid")
        update = place(turn, update) * math.exp(poses[:, SCALE].mean())
        settled = np.allclose(update, mean, rtol=0, atol=1e-7 * radius(update))
        mean = update
        if settled:
            break
    return mean, procrustes(mean, shapes, align)
