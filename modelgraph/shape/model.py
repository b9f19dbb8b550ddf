"""A statistical shape model: a pose, principal modes and a smooth residual."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from modelgraph.arrays import Array
from modelgraph.io.archive import stored
from modelgraph.kernels import pose as kernels
from modelgraph.kernels.pose import POSE
from modelgraph.shape.pose import freedom, generalised_procrustes, pose_jacobian, procrustes, radius, unplace
from modelgraph.shape.statistics import WHITE_SHARE, mode_count, pca, residual_variance, smooth_fields

FULL_RANK = 400  # coordinates up to which the residual spans every shape
RESIDUAL_MODES = 96  # of a larger node
MOST_VARIATION = 0.35  # shape variation, as a share of the radius, beyond which rotation and size mean little


@stored("shape_model")
@dataclass(frozen=True, eq=False)
class ShapeModel:
    """Parameters are a pose's 7 numbers, then one coefficient for each row of `basis`, in units of length."""

    mean: Array
    """(n, d), centred."""
    basis: Array
    """(k, n·d), orthonormal and orthogonal to the pose: `modes` principal modes, then the residual's."""
    variances: Array
    modes: int
    align: str
    """`similarity`, `rigid`, or `translation` for a node too small to have a rotation and size of its own."""

    @property
    def dimension(self) -> int:
        return self.mean.shape[1]

    @property
    def size(self) -> int:
        return POSE + len(self.basis)

    @cached_property
    def free(self) -> Array:
        """Which parameters can change."""
        return np.append(freedom(self.dimension, self.align), np.ones(len(self.basis), bool))

    @cached_property
    def _coefficients(self) -> Array:
        return 1.0 * (np.arange(self.size) >= POSE)

    @cached_property
    def jacobian(self) -> Array:
        """(size, n·d): how the mean's landmarks move with each parameter."""
        return np.vstack([pose_jacobian(self.mean) * self.free[:POSE, None], self.basis])

    @cached_property
    def jacobian_rows(self) -> Array:
        """Its transpose, from which the rows of a few coordinates are quickly read."""
        return np.ascontiguousarray(self.jacobian.T)

    @cached_property
    def spreads(self) -> Array:
        """The length of each tangent, which makes pose and shape comparable."""
        return np.linalg.norm(self.jacobian, axis=1)

    @cached_property
    def jacobian_pinv(self) -> Array:
        """(size, n·d): the change of parameters that best explains a small displacement of the mean."""
        return np.vstack([np.linalg.pinv(self.jacobian[:POSE].T) * self.free[:POSE, None], self.basis])

    def instance(self, parameters: Array, moves: Array | None = None) -> Array:
        """Landmarks (..., n, d) from parameters (..., size), displaced by `moves @ jacobian` in their own frame."""
        rows = np.ascontiguousarray(parameters, float).reshape(-1, self.size)
        if moves is None:
            out = rows[:, POSE:].dot(self.basis)
        else:
            out = (rows * self._coefficients + moves).dot(self.jacobian)
        out += self.mean.ravel()
        kernels.place(rows, out.reshape(-1, *self.mean.shape), False)
        return out.reshape(*parameters.shape[:-1], *self.mean.shape)

    def moves(self, parameters: Array, points: Array) -> Array:
        """The `moves` with which `instance` comes closest to `points`."""
        moves = (unplace(parameters, points) - self.mean).reshape(len(points), -1) @ self.jacobian_pinv.T
        moves[:, POSE:] -= parameters[:, POSE:]
        return moves

    def parameters(self, points: Array, near: Array | None = None) -> Array:
        """The inverse of `instance`. What is not free stays as in the parameters or poses `near`."""
        shapes = np.ascontiguousarray(points, float).reshape(-1, *self.mean.shape)
        out, local = np.empty((len(shapes), self.size)), np.empty(self.mean.shape)
        out[:, :POSE] = procrustes(self.mean, shapes, self.align) if near is None else near[..., :POSE]
        kernels.project(
            self.mean.ravel(), self.basis, self.jacobian_pinv, shapes, out, local, local.ravel(), np.empty(POSE)
        )
        return out.reshape(*points.shape[:-2], self.size)

    def residual_covariance(self, size: float) -> Array:
        """In parameters, of a smooth displacement with unit variance, over a structure of radius `size`."""
        smooth = smooth_fields(self.mean, size) @ self.jacobian_pinv.T
        return smooth.T @ smooth + WHITE_SHARE * self.jacobian_pinv @ self.jacobian_pinv.T

    def mirrored(self) -> "ShapeModel":
        flip = np.array([-1.0, 1, 1])[: self.dimension]
        return replace(self, mean=self.mean * flip, basis=self.basis * np.tile(flip, len(self.mean)))


def train_shapes_without(
    left_out: Sequence[int | None], shapes: Array, folds: Array, modes: float | str, residual: bool, align: str
) -> list[ShapeModel]:
    """From (cases, n, d) landmarks, one without each of these folds, unless that leaves no case.

    A pose means the same for all. `folds` also size the residual, by how far held-out shapes are from the modes.
    """
    align = align if _has_pose(shapes) else "translation"
    mean, poses = generalised_procrustes(shapes, align)
    aligned, fields = unplace(poses, shapes), _residual_fields(mean, len(shapes)) if residual else None
    kept = [folds != fold if (folds != fold).any() else folds == fold for fold in left_out]
    return [_from_aligned(aligned[rows], folds[rows], modes, fields, align) for rows in kept]


def _from_aligned(aligned: Array, folds: Array, modes: float | str, fields: Array | None, align: str) -> ShapeModel:
    mean = aligned.mean(0)
    deviations = (aligned - mean).reshape(len(aligned), -1)
    moves = pca(pose_jacobian(mean)[freedom(mean.shape[1], align)])[0]
    deviations -= deviations @ moves.T @ moves
    basis, variances = pca(deviations)
    count = mode_count(variances, modes)
    model = ShapeModel(mean, np.ascontiguousarray(basis[:count]), variances[:count], count, align)
    if fields is None or mean.size == len(moves):
        return model
    taken = np.vstack([moves, model.basis])
    most = min(mean.size - len(taken), mean.size if mean.size <= FULL_RANK else RESIDUAL_MODES)
    basis = np.vstack([model.basis, pca(fields - fields @ taken.T @ taken)[0][:most]])
    kernel = ((fields @ basis.T) ** 2).sum(0) + WHITE_SHARE * (mean.size > FULL_RANK)
    scale = residual_variance(deviations, folds, count) * mean.size / kernel.sum()
    return replace(model, basis=basis, variances=np.pad(model.variances, (0, len(kernel) - count)) + scale * kernel)


def _has_pose(shapes: Array) -> bool:
    count, dimension = shapes.shape[1:]
    if count < 3:
        return False
    mean, poses = generalised_procrustes(shapes, "rigid")
    extents = np.linalg.svd(mean, compute_uv=False) / np.sqrt(count)
    variation = np.sqrt(((unplace(poses, shapes) - mean) ** 2).sum(-1).mean())
    sizes = np.sqrt(shapes.var(1).sum(1))
    variation = np.sqrt(max(variation**2 - sizes.var(), 0))
    # In 3D, a turn about the long axis needs a second extent.
    return bool(
        variation < MOST_VARIATION * radius(mean) and (dimension == 2 or extents[1] > max(variation, 1e-3 * extents[0]))
    )


def _residual_fields(mean: Array, cases: int) -> Array:
    """Displacements whose Gram matrix is the residual's kernel; for a large node, only the smoothest of them."""
    if mean.size <= FULL_RANK:
        return np.vstack([smooth_fields(mean, radius(mean)), np.sqrt(WHITE_SHARE) * np.eye(mean.size)])
    return smooth_fields(mean, radius(mean), 2 * RESIDUAL_MODES + cases)
