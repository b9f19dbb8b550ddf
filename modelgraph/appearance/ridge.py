"""Ridge regression with a model for each fold, from one pass over the samples."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from modelgraph.appearance.protocol import FOLDS
from modelgraph.arrays import Array
from modelgraph.kernels import rows as kernels
from modelgraph.kernels.lapack import solved

PENALTY_STEP = 2.5
PENALTY_RANGE = (1e-3, 1e3)  # the range, as a multiple of the Gram matrix's mean diagonal


class Ridge:
    """Weights come as a stack: one without each fold, then the one from all the samples. Each has its own intercept."""

    def __init__(
        self, features: Array, targets: Array, folds: Array, scales: Array | None = None, prior: Array | None = None
    ) -> None:
        """The samples are in order of `folds`, and the features about centred, for precision's sake.

        `scales` are the square roots of the samples' weights. `prior` is a stack of Gram matrices of other samples,
        whose targets are 0.
        """
        self.runs = runs_of(folds)
        self.features, self.targets = features, targets.astype(np.float32, copy=False)
        self.scales = np.ones((len(folds), 1), np.float32) if scales is None else scales.astype(np.float32)[:, None]
        rows = features if scales is None else features * self.scales
        aims = np.hstack([self.targets * self.scales, self.scales])
        self.grams, crosses = grams_of(rows, rows, self.runs), grams_of(rows, aims, self.runs)
        totals = grams_of(self.scales, aims, self.runs)[:, 0]
        count, sums = totals[:, -1:] + 1e-20, crosses[..., -1]
        self.feature_means, self.target_means = sums / count, totals[:, :-1] / count
        self.crosses = crosses[..., :-1] - sums[..., None] * self.target_means[:, None]
        for gram, own, mean in zip(self.grams, sums, self.feature_means, strict=True):
            kernels.subtract_outer(own, mean, gram)
        if prior is not None:
            self.grams += prior
        self._solved: dict[tuple[float, int], Array] = {}

    def _solution(self, penalty: float, index: int) -> Array:
        if (penalty, index) not in self._solved:
            self._solved[penalty, index] = solved(_penalised(self.grams[index].copy(), penalty), self.crosses[index])
        return self._solved[penalty, index]

    def weights(self, penalty: float) -> Array:
        return np.array([self._solution(penalty, index) for index in range(len(self.grams))])

    def partial_weights(self, penalty: float, columns: Array, targets: Array) -> Array:
        """(stack, parts, columns, outputs): for each row of `columns`, the regression from those features alone.

        `targets` is (parts, targets, outputs), and makes each part's outputs from the targets.
        """
        grams = self.grams[:, columns[:, :, None], columns[:, None, :]]
        crosses = self.crosses[:, columns] @ targets
        return np.linalg.solve(_penalised(grams, penalty), crosses)

    def intercepts(self, weights: Array) -> Array:
        return self.target_means - (self.feature_means[:, None] @ weights)[:, 0]

    def held_out(self, weights: Array) -> Array:
        """Each sample's prediction by the model that has not seen its fold."""
        models = zip(self.runs, weights, self.intercepts(weights), strict=False)
        return np.vstack([self.features[run] @ own + intercept for run, own, intercept in models])

    def best_penalty(self, penalty: float, scales: Array) -> float:
        """Walk downhill from `penalty` on the held-out error of two folds, with targets weighted by `scales`."""
        folds = [(fold, run) for fold, run in enumerate(self.runs) if self.scales[run].any()][:2]

        def error(trial: float) -> float:
            total = 0.0
            for fold, run in folds:
                predicted = (self.features[run] - self.feature_means[fold]) @ self._solution(trial, fold)
                residuals = (predicted + self.target_means[fold] - self.targets[run]) * self.scales[run]
                total += float(np.linalg.norm(residuals * scales, axis=1).sum())
            return total

        least = error(penalty)
        for factor in (PENALTY_STEP, 1 / PENALTY_STEP):
            start = penalty
            while PENALTY_RANGE[0] < penalty * factor < PENALTY_RANGE[1] and (trial := error(penalty * factor)) < least:
                penalty, least = penalty * factor, trial
            if penalty != start:
                break
        return penalty


def runs_of(folds: Array) -> list[slice]:
    """Each fold's rows."""
    return [slice(*ends) for ends in pairwise(folds.searchsorted(np.arange(FOLDS + 1)).tolist())]


def grams_of(left: Array, right: Array, runs: Sequence[slice]) -> Array:
    """The stack of leftᵀ·right: without each fold's rows, then of all."""
    stack = np.empty((len(runs) + 1, left.shape[1], right.shape[1]), np.float32)
    for run, own in zip(runs, stack, strict=False):
        np.matmul(left[run].T, right[run], out=own)
    stack[:-1].sum(0, out=stack[-1])
    np.subtract(stack[-1], stack[:-1], out=stack[:-1])
    return stack


def _penalised(grams: Array, penalty: float) -> Array:
    diagonals = np.einsum("...ii->...i", grams)
    diagonals += penalty * diagonals.mean(-1, keepdims=True) + 1e-6
    return grams
