"""Ridge regression with a model for each fold, from one pass over the samples."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from modelgraph.appearance.protocol import FOLDS
from modelgraph.arrays import Array
from modelgraph.kernels.lapack import solved

PENALTY_STEP = 2.5
PENALTY_RANGE = (1e-3, 1e3)  # the range, as a multiple of the Gram matrix's mean diagonal


class Ridge:
    """Of centred features. Weights come as a stack: one without each fold, then the one from all the samples."""

    def __init__(self, features: Array, targets: Array, folds: Array, prior: Array | None = None) -> None:
        """The samples are in order of `folds`. `prior` is a stack of Gram matrices of others, whose targets are 0."""
        self.bias, self.runs = targets.mean(0).astype(np.float32), runs_of(folds)
        targets = (targets - self.bias).astype(np.float32, copy=False)
        self.features, self.targets = [features[run] for run in self.runs], [targets[run] for run in self.runs]
        self.grams, self.crosses = grams_of(self.features), grams_of(self.features, self.targets)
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

    def held_out(self, weights: Array) -> Array:
        """Each sample's prediction, less the bias, by the model that has not seen its fold."""
        return np.vstack([features @ own for features, own in zip(self.features, weights, strict=False)])

    def best_penalty(self, penalty: float, scales: Array) -> float:
        """Walk downhill from `penalty` on the held-out error of two folds, with targets weighted by `scales`."""
        folds = [fold for fold, own in enumerate(self.features) if len(own)][:2]

        def error(trial: float) -> float:
            residuals = (self.features[fold] @ self._solution(trial, fold) - self.targets[fold] for fold in folds)
            return sum(float(np.linalg.norm(residual * scales, axis=1).sum()) for residual in residuals)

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


def grams_of(lefts: Sequence[Array], rights: Sequence[Array] = ()) -> Array:
    """The stack of leftᵀ·right, from each fold's samples. Without `rights`, of leftᵀ·left."""
    rights = rights or lefts
    stack = np.empty((len(lefts) + 1, lefts[0].shape[1], rights[0].shape[1]), np.float32)
    for left, right, own in zip(lefts, rights, stack, strict=False):
        np.matmul(left.T, right, out=own)
    stack[:-1].sum(0, out=stack[-1])
    np.subtract(stack[-1], stack[:-1], out=stack[:-1])
    return stack


def _penalised(grams: Array, penalty: float) -> Array:
    diagonals = np.einsum("...ii->...i", grams)
    diagonals += penalty * diagonals.mean(-1, keepdims=True) + 1e-6
    return grams
