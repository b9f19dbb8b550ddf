"""The first of a scale's two regressions: each probe reads, from its own descriptor, how far off it is.

A descriptor is thus reduced to the few numbers that bear on position, which PCA would not single out.
"""

import math

import numpy as np

from modelgraph.appearance.protocol import FOLDS
from modelgraph.appearance.ridge import Ridge, grams_of, runs_of
from modelgraph.arrays import Array

NEIGHBOURS = 2  # other probes whose displacement, less its own, a probe also reads
POOLED_GRAM_WEIGHT = 0.7  # weight of the Gram matrix of all the node's probes: it shows noise that a few cases do not
RIDGE_PENALTY = 0.09  # as a multiple of the Gram matrix's mean diagonal
ROBUST_EXPONENT = 0.25  # a start's row is scaled by (1 + its relative squared displacement) to minus this power


class ProbeRegressions:
    """One node's probes at one scale. `learn` each of them, in any order or thread."""

    def __init__(self, descriptors: Array, shifts: Array, places: Array, folds: Array) -> None:
        """`descriptors` and `shifts` are by start and probe, with the starts in order of `folds`. NaN is no label."""
        starts, count, size = descriptors.shape
        self.descriptors, self.folds, self.mean = descriptors, folds, descriptors.mean(0)
        self.labelled = ~np.isnan(shifts[..., 0])
        self.targets = np.nan_to_num(_targets(places, shifts.astype(np.float32)))
        turns = np.arange(starts) % count
        pooled = (descriptors[np.arange(starts), turns] - self.mean[turns]) * math.sqrt(POOLED_GRAM_WEIGHT)
        self.prior = grams_of(pooled, pooled, runs_of(folds))
        self.reductions = np.empty((FOLDS + 1, count, self.targets.shape[2], size), np.float32)
        """Without each fold, then from all, as are the intercepts and the mean descriptors."""
        self.intercepts = np.empty(self.reductions.shape[:3], np.float32)
        self.means = np.empty((FOLDS + 1, count, size), np.float32)
        self.out_of_fold = np.empty_like(self.targets)
        """Each start's predictions, by the reduction that has not seen it."""

    def learn(self, probe: int) -> None:
        features, targets = self.descriptors[:, probe] - self.mean[probe], self.targets[:, probe]
        squares, labelled = np.einsum("sk,sk->s", targets, targets), self.labelled[:, probe]
        # Far starts and stray labels would otherwise decide a least-squares fit.
        scales = labelled * (1 + squares / (squares[labelled].mean() + 1e-12)) ** -ROBUST_EXPONENT
        ridge = Ridge(features, targets, self.folds, scales, self.prior)
        weights = ridge.weights(RIDGE_PENALTY)
        self.reductions[:, probe], self.out_of_fold[:, probe] = weights.swapaxes(1, 2), ridge.held_out(weights)
        self.intercepts[:, probe] = ridge.intercepts(weights) - self.mean[probe] @ weights
        self.means[:, probe] = self.mean[probe] + ridge.feature_means


def _targets(places: Array, shifts: Array) -> Array:
    nearest = np.argsort(np.linalg.norm(places[:, None] - places, axis=-1), axis=1)[:, 1 : 1 + NEIGHBOURS]
    return np.concatenate([shifts, *(shifts[:, other] - shifts for other in nearest.T)], 2)
