"""What held-out cases taught about a model's errors, and about how a sound fit looks."""

import math
from dataclasses import dataclass

import numpy as np

from modelgraph.arrays import Array
from modelgraph.io.archive import stored

COVERAGE = 0.95


@stored("calibration")
@dataclass(frozen=True, eq=False)
class Calibration:
    """Of one source, in model space."""

    residuals: Array
    """(cases, n, d): fitted less true; NaN where there was no label."""
    covariances: Array
    """(n, d, d), scaled so that `radius95` covers its share of the residuals."""
    norms: dict[str, tuple[float, float]]
    """Each signal's usual value, and how far above that a fit is for review."""
    slope: float
    """Of the log error against the `match` signal's doubt."""

    def doubts(self, scores: dict[str, float]) -> dict[str, float]:
        """0 is usual, and above 1 is for review."""
        return {name: (scores[name] - usual) / limit for name, (usual, limit) in self.norms.items() if name in scores}

    def widening(self, doubts: dict[str, float]) -> float:
        """How many times the usual error this fit is likely to have."""
        return math.exp(self.slope * min(max(doubts.get("match", 0), -0.5), 2))


def radius95(covariances: Array) -> Array:
    """The radius that holds 95% of a Gaussian, to 2%: a scaled χ² with the same two moments, by Wilson and Hilferty."""
    trace = np.einsum("...ii", covariances)
    ninth = 2 / 9 * np.einsum("...ij,...ij", covariances, covariances) / (trace * trace + 1e-300)
    return np.sqrt(trace * (1 - ninth + 1.645 * np.sqrt(ninth)) ** 3)


def conformal(scores: Array, coverage: float = COVERAGE) -> float:
    """The bound under which a new score falls with that probability, or the greatest if there are too few."""
    scores = np.sort(scores[~np.isnan(scores)])
    return float(scores[min(int(np.ceil(coverage * (len(scores) + 1))), len(scores)) - 1]) if len(scores) else np.nan
