"""Ridge regression with a model for each fold, from one pass over the samples."""

import numpy as np
from scipy.linalg import lapack

from modelgraph.arrays import Array

PENALTY_STEP = 2.5
PENALTIES = (1e-3, 1e3)  # the range, as a multiple of the Gram matrix's mean diagonal


class Ridge:
    """Of centred features. Weights come as a stack: one without each fold, then the one from all the samples."""

    def __init__(self, features: Array, targets: Array, folds: Array, count: int) -> None:
        self.bias = targets.mean(0).astype(np.float32)
        self.rows = [np.flatnonzero(folds == fold) for fold in range(count)]
        self.features = [features[rows] for rows in self.rows]
        self.targets = [(targets[rows] - self.bias).astype(np.float32) for rows in self.rows]
        self.grams = _without_each([own.T @ own for own in self.features])
        self.crosses = _without_each([own.T @ aim for own, aim in zip(self.features, self.targets, strict=True)])
        self._solved: dict[tuple[float, int], Array] = {}

    def _solution(self, penalty: float, index: int) -> Array:
        if (penalty, index) not in self._solved:
            # LAPACK directly, as NumPy would work in double precision. The transposes are its own order.
            gram = _penalised(self.grams[index].copy(), penalty)
            _, self._solved[penalty, index], failed = lapack.sposv(gram.T, self.crosses[index], lower=1, overwrite_a=1)
            if failed:
                raise np.linalg.LinAlgError("a penalised Gram matrix is not positive definite")
        return self._solved[penalty, index]

    def weights(self, penalty: float) -> Array:
        return np.array([self._solution(penalty, index) for index in range(len(self.grams))])

    def partial_weights(self, penalty: float, columns: Array, targets: Array) -> Array:
        """(stack, parts, columns, outputs): for each row of `columns`, the regression from those features alone.

        `targets` is (parts, targets, outputs), and makes each part's outputs from the targets.
        """
        grams = np.array([gram[columns[:, :, None], columns[:, None, :]] for gram in self.grams])
        crosses = np.array([cross[columns] @ targets for cross in self.crosses])
        return np.linalg.solve(_penalised(grams, penalty), crosses)

    def held_out(self, weights: Array) -> Array:
        """Each sample's prediction, less the bias, by the model that has not seen its fold."""
        out = np.empty((sum(map(len, self.rows)), weights.shape[-1]))
        for rows, features, own in zip(self.rows, self.features, weights, strict=False):
            out[rows] = features @ own
        return out

    def best_penalty(self, penalty: float, scales: Array) -> float:
        """Walk downhill from `penalty` on the held-out error of two folds, with targets weighted by `scales`."""
        judges = [fold for fold, rows in enumerate(self.rows) if len(rows)][:2]

        def error(trial: float) -> float:
            misses = (self.features[fold] @ self._solution(trial, fold) - self.targets[fold] for fold in judges)
            return sum(float(np.linalg.norm(miss * scales, axis=1).sum()) for miss in misses)

        least = error(penalty)
        for factor in (PENALTY_STEP, 1 / PENALTY_STEP):
            start = penalty
            while PENALTIES[0] < penalty * factor < PENALTIES[1] and (trial := error(penalty * factor)) < least:
                penalty, least = penalty * factor, trial
            if penalty != start:
                break
        return penalty


def _without_each(parts: list[Array]) -> list[Array]:
    total = sum(parts[1:], parts[0])
    return [*(np.subtract(total, part, out=part) for part in parts), total]


def _penalised(grams: Array, penalty: float) -> Array:
    diagonals = np.einsum("...ii->...i", grams)
    diagonals += penalty * diagonals.mean(-1, keepdims=True) + 1e-6
    return grams
