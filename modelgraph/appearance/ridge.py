"""Ridge regression with a model for each fold, from one pass over the samples."""

import numpy as np
from scipy.linalg import solve_triangular

from modelgraph.arrays import Array

PENALTY_STEP = 2.5
PENALTIES = (1e-3, 1e3)  # the range, as a multiple of the Gram matrix's mean diagonal


class Ridge:
    def __init__(self, features: Array, targets: Array, folds: Array) -> None:
        self.features, self.folds = features, folds
        self.bias = targets.mean(0).astype(np.float32)
        self.targets = (targets - self.bias).astype(np.float32)
        self.grams, self.crosses = {}, {}
        for fold in np.unique(folds):
            rows = features[folds == fold]
            self.grams[fold], self.crosses[fold] = rows.T @ rows, rows.T @ self.targets[folds == fold]
        self.gram, self.cross = sum(self.grams.values()), sum(self.crosses.values())
        self._solved: dict[tuple[float, int | None], Array] = {}

    def weights(self, penalty: float, without: int | None = None) -> Array:
        if (penalty, without) not in self._solved:
            gram, cross = self.gram - self.grams.get(without, 0), self.cross - self.crosses.get(without, 0)
            gram[np.diag_indices_from(gram)] += penalty * np.trace(gram) / len(gram) + 1e-6
            root = np.linalg.cholesky(gram)
            half = solve_triangular(root, cross, lower=True, check_finite=False)
            self._solved[penalty, without] = np.ascontiguousarray(
                solve_triangular(root, half, lower=True, trans=1, check_finite=False)
            )
        return self._solved[penalty, without]

    def held_out(self, penalty: float) -> Array:
        """Each sample's prediction by the model that has not seen its fold."""
        out = np.empty(self.targets.shape)
        for fold in self.grams:
            out[self.folds == fold] = self.features[self.folds == fold] @ self.weights(penalty, fold) + self.bias
        return out

    def best_penalty(self, penalty: float, scales: Array) -> float:
        """Walk downhill from `penalty` on the held-out error of two folds, with targets weighted by `scales`."""
        judged = [(fold, self.features[self.folds == fold]) for fold in list(self.grams)[:2]]

        def error(trial: float) -> float:
            misses = (rows @ self.weights(trial, fold) - self.targets[self.folds == fold] for fold, rows in judged)
            return sum(float(np.linalg.norm(miss * scales, axis=1).sum()) for miss in misses)

        least = error(penalty)
        for factor in (PENALTY_STEP, 1 / PENALTY_STEP):
            start = penalty
            while PENALTIES[0] < penalty * factor < PENALTIES[1] and (trial := error(penalty * factor)) < least:
                penalty, least = penalty * factor, trial
            if penalty != start:
                break
        return penalty
