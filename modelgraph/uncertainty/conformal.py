"""The one calibration rule: conformal prediction on cross-validation residuals (Vovk, 2015; Barber et al., 2021)."""

import math

import numpy as np

from modelgraph.arrays import Array

COVERAGE = 0.95
FEWEST_SCORES = math.ceil(COVERAGE / (1 - COVERAGE) - 1e-9)
"""Whose greatest score bounds a new one that often."""


def conformal_bound(scores: Array, size: float) -> float:
    """The bound under which a new score falls with the probability COVERAGE, from `size` independent ones' worth.

    It is their quantile at COVERAGE·(1 + 1 / size). Too few have none, and a new score passes their greatest with
    the probability 1 / (size + 1). That tail is then taken to fall as the score's square, as in Chebyshev's inequality.
    """
    if not len(scores := np.sort(scores[~np.isnan(scores)])):
        return math.nan
    if size < FEWEST_SCORES:
        return float(scores[-1]) / math.sqrt((1 - COVERAGE) * (size + 1))
    return float(scores[math.ceil(COVERAGE * (1 + 1 / size) * len(scores) - 1e-9) - 1])


def effective_sample_size(scores: Array, subjects: Array) -> float:
    """Of (cases, k) positive scores, where a subject's go together: by Kish's design effect, on their logarithms."""
    known = ~np.isnan(scores)
    owners = np.unique(np.broadcast_to(subjects[:, None], scores.shape)[known], return_inverse=True)[1]
    values, counts = np.log(scores[known] + 1e-3 * scores[known].mean() + 1e-30), np.bincount(owners)
    if len(counts) in (1, len(values)):
        return float(len(counts))
    means = np.bincount(owners, values) / counts
    within = ((values - means[owners]) ** 2).sum() / (len(values) - len(counts))
    between = counts @ (means - values.mean()) ** 2 / (len(counts) - 1)
    # One-way analysis of variance gives the intraclass correlation.
    typical = (len(values) - counts @ counts / len(values)) / (len(counts) - 1)
    correlation = max((between - within) / (between + (typical - 1) * within + 1e-300), 0)
    return float(len(values) / (1 + (counts @ counts / len(values) - 1) * correlation))


def radius95(covariances: Array) -> Array:
    """The radius that holds 95% of a Gaussian, to 2%: a scaled χ² with the same two moments, by Wilson and Hilferty."""
    trace = np.einsum("...ii", covariances)
    ninth = 2 / 9 * np.einsum("...ij,...ij", covariances, covariances) / (trace * trace + 1e-300)
    return np.sqrt(trace * (1 - ninth + 1.645 * np.sqrt(ninth)) ** 3)
