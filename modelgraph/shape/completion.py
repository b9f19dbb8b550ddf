"""Inferring the landmarks that some shapes lack."""

import numpy as np

from modelgraph.arrays import Array
from modelgraph.shape.pose import generalised_procrustes, place, pose_jacobian, radius, unplace
from modelgraph.shape.statistics import WHITE_SHARE, pca, residual_variance, smooth_fields


def completed(shapes: Array, folds: Array, random: np.random.Generator | None = None) -> Array:
    """(cases, n, d) with each NaN replaced by its most probable value, given the rest of that shape.

    With `random` it is a draw from that distribution, so that models of the shapes keep their variance there.
    """
    missing = np.isnan(shapes).reshape(len(shapes), -1)
    if not missing.any():
        return shapes
    mean, poses = generalised_procrustes(shapes)
    aligned = unplace(poses, shapes) - mean
    deviations = np.nan_to_num(aligned).reshape(len(shapes), -1)
    smooth = smooth_fields(mean, radius(mean))
    # A pose found from part of a shape is biased, so it is corrected along with the shape.
    moves = pca(pose_jacobian(mean))[0] * 0.1 * radius(mean) * np.sqrt(len(mean))
    for iteration in range(3):
        residual = residual_variance(deviations, folds)
        noise = np.sqrt(WHITE_SHARE * residual)
        before = deviations.copy()
        for fold in np.unique(folds[missing.any(1)]):
            # A shape's own guess must not vouch for itself, so the modes come from the other folds.
            modes, variances = pca(before[folds != fold])
            fields = np.vstack([modes * np.sqrt(variances)[:, None], np.sqrt(residual) * smooth, moves])
            for case in np.flatnonzero((folds == fold) & missing.any(1)):
                seen = fields[:, ~missing[case]]
                normal = seen @ seen.T + noise**2 * np.eye(len(seen))
                weights = np.linalg.solve(normal, seen @ deviations[case, ~missing[case]])
                if random and iteration == 2:
                    weights += np.linalg.solve(np.linalg.cholesky(normal).T, random.normal(0, noise, len(normal)))
                deviations[case, missing[case]] = weights @ fields[:, missing[case]]
    return np.where(np.isnan(shapes), place(poses, mean + deviations.reshape(shapes.shape)), shapes)
