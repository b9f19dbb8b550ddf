"""What held-out cases taught about a model's errors, and about how a sound fit looks."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from modelgraph.arrays import Array
from modelgraph.io.archive import stored
from modelgraph.solve.parts import SourceModel

COVERAGE = 0.95
UNUSUAL = {"handedness": 2.8, "search": 3.4, "match": 3.6}  # standard deviations to a review; 4 for other scores
UNDECIDED = 0.85  # of the way from the usual handedness to none
CLEAR = 2  # standard deviations that this must be, for the anatomy to have a handedness
FAILED, LOST = 2.5, 6  # times the median error
FLAGGED = 0.03  # the greatest share of the sound held-out fits that may be
OPTIMISM = 3  # over the count of cases: held-out ones still shape the training starts, so new ones err more
POOLED = 6  # cases' effective_size of the whole source's variance in each landmark's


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


@dataclass(frozen=True, eq=False)
class Outcome:
    """Of one held-out fit, by source."""

    residuals: dict[str, Array]
    scores: dict[str, dict[str, float]]


def calibrate(
    sources: dict[str, SourceModel], outcomes: Mapping[str, Outcome], subjects: Mapping[str, str]
) -> dict[str, Calibration]:
    """`outcomes` are by case."""
    calibrations = {}
    for name, source in sources.items():
        if own := {case: one for case, one in outcomes.items() if name in one.residuals}:
            residuals, told = (
                np.array([o.residuals[name] for o in own.values()]),
                [o.scores[name] for o in own.values()],
            )
            # A subject's cases are neither one case nor independent.
            effective_size = math.sqrt(len(own) * len({subjects[case] for case in own}))
            calibrations[name] = _calibrated(source, residuals, told, effective_size)
    return calibrations


def _calibrated(
    source: SourceModel, residuals: Array, told: list[dict[str, float]], effective_size: float
) -> Calibration:
    """`effective_size` is how many independent cases these amount to."""
    residuals = residuals * (1 + OPTIMISM / effective_size)
    lengths = np.ma.masked_invalid(np.linalg.norm(residuals, axis=-1))
    errors = lengths.mean(1).filled(lengths.mean()) + 1e-3 * source.error
    # Fits that failed must not teach what a sound one looks like.
    norms = _norms([one for one, error in zip(told, errors, strict=True) if error <= FAILED * np.median(errors)])
    calibration = Calibration(residuals.astype(np.float32), np.zeros(0), norms, 0.0)
    doubts = [calibration.doubts(one) for one in told]
    match = np.clip([one.get("match", 0) for one in doubts], -0.5, 2)
    slope = (match - match.mean()) @ np.log(errors) / (len(match) * match.var() + 0.2)
    calibration = replace(calibration, slope=float(np.clip(slope, 0, 1.5)))
    # A fit that is lost and says so is for review, and must not make every sound one's radius useless.
    kept = (errors <= LOST * np.median(errors)) | [max(one.values(), default=0) <= 1 for one in doubts]
    widening = np.array([calibration.widening(one) for one in doubts])[kept, None]
    residuals, lengths = residuals[kept], lengths[kept]

    known, plain = ~np.ma.getmaskarray(lengths), np.nan_to_num(residuals) / widening[..., None]
    squares = plain[..., None] * plain[..., None, :]
    variance = (plain**2).sum() / (known.sum() * source.dimension) + (1e-3 * source.error) ** 2
    totals, counts = squares.sum(0) + POOLED * variance * np.eye(source.dimension), known.sum(0) + POOLED
    # Each residual is judged by the covariance of the other cases, as a new case will be.
    others = (totals - squares) / (counts - known)[..., None, None]
    # A case's landmarks err together, so the finite-sample allowance counts cases, not landmarks.
    coverage = COVERAGE * (1 + 0.3 / effective_size)
    factor = conformal((lengths.filled(np.nan) / widening / radius95(others)).ravel(), coverage)
    covariances = factor**2 * totals / counts[:, None, None]
    return replace(calibration, residuals=calibration.residuals[kept], covariances=covariances)


def _norms(told: list[dict[str, float]]) -> dict[str, tuple[float, float]]:
    norms = {}
    for name in sorted({name for one in told for name in one}):
        values = np.array([one[name] for one in told if name in one])
        if np.ptp(values) > 1e-9:
            usual, high = np.percentile(values, [50, 90])
            # The upper tail alone matters, but few cases show too little of it.
            deviation = max((high - usual) / 1.28, 0.8 * values.std()) * (1 + 7 / len(values))
            norms[name] = float(usual), UNUSUAL.get(name, 4) * float(deviation)
    doubts = [
        max(((one[n] - usual) / limit for n, (usual, limit) in norms.items() if n in one), default=0) for one in told
    ]
    slack = max(1.0, float(np.quantile(doubts, 1 - FLAGGED)))
    norms = {name: (usual, limit * slack) for name, (usual, limit) in norms.items()}
    if "handedness" in norms:
        norms["handedness"] = _sided(*norms["handedness"], float(np.std([one["handedness"] for one in told])))
    return norms


def _sided(usual: float, limit: float, deviation: float) -> tuple[float, float]:
    """Anatomy with a clear handedness must not pass where it looks about as much mirrored as not, which is at 0."""
    undecided = -UNDECIDED * usual
    return usual, min(limit, undecided) if undecided > CLEAR * deviation else limit
