"""A structure's predicted error, as a multiple of its usual one: log-linear in the predictors of an assessment."""

import math
from dataclasses import dataclass

import numpy as np

from modelgraph.arrays import Array
from modelgraph.io.archive import stored

PRIOR_SLOPES = np.array([0.1, 0.1, 0.4, 0.3, 0.3, 1.5, 0.5])
"""For each of PREDICTORS. With few cases the slopes stay near these."""
PRIOR_WIDTH = 1.0  # each slope's standard deviation, as a multiple of itself
NOISE = 0.5  # the standard deviation of a log error about its prediction, allowing for a fit's nodes erring together
MOST_WIDENING = 12.0
FLOOR_PERCENTILE = 10  # of a predictor on clean cases. Beyond it, a fit is not taken to be any better.


@stored("error_model")
@dataclass(frozen=True, eq=False)
class ErrorModel:
    centres: Array
    """(nodes, predictors): their medians on clean cases."""
    slopes: Array
    limits: Array
    """The least and the most that each predictor may differ from its centre."""

    def widening(self, predictors: Array) -> Array:
        """(..., nodes) from (..., nodes, predictors)."""
        return np.minimum(np.exp(self.deviations(predictors) @ self.slopes), MOST_WIDENING)

    def deviations(self, predictors: Array) -> Array:
        return np.clip(predictors - self.centres, *self.limits)


def fit_error_model(predictors: Array, log_ratios: Array, clean: Array) -> tuple[ErrorModel, float]:
    """By ridge regression with slopes of at least 0, from (fits, nodes) log errors over the usual ones; NaN for none.

    Also gives the sum of the squared residuals.
    """
    from scipy.optimize import nnls

    centres = np.median(predictors[clean], 0)
    floors = np.percentile(predictors[clean] - centres, FLOOR_PERCENTILE, (0, 1))
    model = ErrorModel(centres, PRIOR_SLOPES, np.array([floors, np.full(len(floors), np.inf)]))
    known, prior = ~np.isnan(log_ratios), np.diag(NOISE / (PRIOR_WIDTH * PRIOR_SLOPES))
    targets = np.clip(log_ratios[known], -math.log(MOST_WIDENING), math.log(MOST_WIDENING))
    slopes, norm = nnls(np.vstack([model.deviations(predictors)[known], prior]), np.r_[targets, prior @ PRIOR_SLOPES])
    return ErrorModel(centres, slopes, model.limits), norm**2
