"""What held-out fits teach about a model's errors, and from that a new fit's predicted error and covariances."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from modelgraph.arrays import Array
from modelgraph.io.archive import stored
from modelgraph.solve.parts import Parts
from modelgraph.uncertainty.assessment import PREDICTORS, Assessment
from modelgraph.uncertainty.conformal import conformal_bound, effective_sample_size, radius95
from modelgraph.uncertainty.error_model import PRIOR_SLOPES, ErrorModel, fit_error_model
from modelgraph.uncertainty.evidence import PINNED

LOST = 2.5  # times the usual error
RISK = 0.3  # the probability of being lost at which a structure is for review
ADDED_WEIGHTS = (2, 4, 8)  # those that are tried: terms are not independent, so the posterior is too sure
SHRINKAGE_CASES = 3  # cases' worth of the whole source's variance in each landmark's
RIVAL_GAP = 0.25  # in log odds: the least within which another fit is nearly as good
RIGHT_RIVAL = 0.75  # of its distance from a rival: the error above which a fit should have been that one
RARE = 0.5  # share of the cases. Landmarks that fewer have are calibrated apart.
NOVEL_QUALITY = 4.0  # below the usual, for an image that is plainly not this anatomy
NOVEL_CORRELATION = 6  # likewise, in standard deviations of the intensity correlation, if that is below 0 too


class Outcome(NamedTuple):
    """Of one held-out fit, in one source."""

    subject: str
    degraded: bool
    residuals: Array
    """(n, d) in model space: fitted less true, and NaN where there is no label."""
    assessment: Assessment


class Prediction(NamedTuple):
    covariances: Array
    """(n, d, d) in model space, scaled so that `radius95` covers its share."""
    inflation: Array
    """Each landmark's predicted error, as a multiple of its usual one."""
    structures: Array
    """The same for each structure, in which a pin has none."""


@stored("calibration")
@dataclass(frozen=True, eq=False)
class Calibration:
    """Of one source, in model space."""

    residuals: Array
    """(cases, n, d) of the clean held-out fits, each landmark's divided by its inflation."""
    covariances: Array
    """(n, d, d) of a usual fit."""
    error_model: ErrorModel
    added_weight: float
    """Of the covariance that missing evidence adds."""
    cut_factor: float
    """On `cut_off`, for a standard deviation. The posterior misses what is cut off, as the visible landmarks'
    precision was learned with the others in sight."""
    review_limit: float
    """The inflation at which a structure is lost with the probability RISK."""
    review_factor: float
    """On the radii of structures beyond that limit, which are calibrated apart."""
    rival_limit: float
    """The gap in log odds up to which a fit with a rival is lost with that probability."""
    least_quality: float
    least_correlation: float
    subjects: int
    effective_size: float
    """How many independent cases the residuals are worth."""
    mean_error: float
    usual_error: float
    """The lower quartile of the held-out fits' errors, which is a sound fit's even if half are lost."""

    def predicted(self, assessment: Assessment, nodes: Sequence[Array]) -> Prediction:
        """`nodes` are each structure's landmarks."""
        widening, usual = np.ones(len(self.covariances)), _spread(self.covariances)
        if assessment.predictors is not None:
            widening = _by_landmark(self.error_model.widening(assessment.predictors), nodes, len(usual))
        covariances = widening[:, None, None] ** 2 * self.covariances + self.added_weight * assessment.added
        covariances += np.multiply.outer((self.cut_factor * assessment.cut_off) ** 2, np.eye(covariances.shape[1]))
        covariances[assessment.grades == PINNED] = 0
        spread = _spread(covariances)
        own = np.array([spread[indices].sum() / usual[indices].sum() for indices in nodes])
        factors = _by_landmark(np.where(own > self.review_limit, self.review_factor, 1), nodes, len(usual))
        return Prediction(factors[:, None, None] ** 2 * covariances, factors * spread / usual, own)


def _by_landmark(values: Array, nodes: Sequence[Array], count: int) -> Array:
    """A shared landmark takes the least of its structures' values, and one in no structure 1."""
    found = np.full(count, np.inf)
    np.minimum.at(found, np.concatenate(nodes), np.repeat(values, list(map(len, nodes))))
    return np.where(found < np.inf, found, 1)


def _spread(covariances: Array) -> Array:
    return np.sqrt(np.einsum("...ii", covariances))


def structures(parts: Parts, source: str) -> list[Array]:
    return [node.anatomy.indices for node in parts.nodes_of(source).values()]


def uncalibrated(parts: Parts, name: str) -> Calibration:
    """With no held-out fit, a landmark is taken to be as far off as the mean shape's."""
    source, count = parts.sources[name], len(PREDICTORS)
    covariances = np.tile(source.error**2 * np.eye(source.dimension), (len(source.mean), 1, 1))
    model = ErrorModel(np.zeros((len(parts.nodes_of(name)), count)), PRIOR_SLOPES, np.zeros((2, count)))
    return Calibration(
        np.zeros((0, *source.mean.shape)),
        covariances,
        model,
        3,
        1.5,
        LOST,
        1,
        RIVAL_GAP,
        -np.inf,
        -np.inf,
        0,
        0,
        np.nan,
        0,
    )


def calibrate(parts: Parts, outcomes: Mapping[str, Sequence[Outcome]]) -> dict[str, Calibration]:
    """By source, for those with held-out fits."""
    return {name: _calibrated(parts, name, own) for name, own in outcomes.items() if own}


def _calibrated(parts: Parts, name: str, outcomes: Sequence[Outcome]) -> Calibration:
    nodes, floor = structures(parts, name), 1e-3 * parts.sources[name].error
    residuals, clean = np.array([one.residuals for one in outcomes]), np.array([not one.degraded for one in outcomes])
    subjects = np.array([one.subject for one in outcomes])
    lengths = np.ma.masked_invalid(np.linalg.norm(residuals, axis=-1)) + floor
    errors = np.ma.stack([lengths[:, own].mean(1) for own in nodes], 1)
    ratios = (errors / np.ma.median(errors[clean], 0)).filled(np.nan)
    sound = clean & (lengths.mean(1) <= LOST * np.ma.median(lengths[clean].mean(1))).filled(False)
    calibration = replace(uncalibrated(parts, name), covariances=_covariances(residuals[sound], floor)[0])
    calibration = _with_cut_factor(calibration, outcomes, parts.sources[name].error)
    calibration = _with_error_model(calibration, outcomes, nodes, ratios, clean)

    predictions = [calibration.predicted(one.assessment, nodes) for one in outcomes]
    predicted = np.array([one.structures for one in predictions])
    limit = LOST / max(float(np.nanquantile(ratios / predicted, 1 - RISK)), 1)
    normalised = residuals / np.array([one.inflation for one in predictions])[..., None]
    # A fit's usual error is that of the better half, even if that too is for review.
    passing = max(limit, np.median(predicted[sound].max(1)))
    # Mondrian conformal prediction: structures that pass and those for review each cover by themselves.
    flagged = np.array([_by_landmark(own, nodes, residuals.shape[1]) > passing for own in predicted])
    passed = np.where(flagged[..., None], np.nan, normalised)
    covariances = _conformal_covariances(passed[clean], subjects[clean], sound[clean], floor)
    scores = np.where(flagged, np.linalg.norm(normalised, axis=-1) / radius95(covariances), np.nan)
    review_factor = conformal_bound(scores.ravel(), effective_sample_size(scores, subjects)) if flagged.any() else 1
    # An interval is for the whole measure, so it takes the fits in which every structure passes.
    kept = clean & (predicted.max(1) <= passing)
    qualities, correlations = np.array(
        [(o.assessment.quality, o.assessment.detection.intensity_correlation) for o in outcomes]
    ).T
    return replace(
        calibration,
        residuals=normalised[kept].astype(np.float32),
        covariances=covariances,
        added_weight=calibration.added_weight
        * (_spread(covariances).sum() / _spread(calibration.covariances).sum()) ** 2,
        review_limit=limit,
        review_factor=float(np.fmax(review_factor, 1)),
        rival_limit=_rival_limit([one for one in outcomes if not one.degraded]),
        least_quality=float(np.median(qualities[clean])) - NOVEL_QUALITY,
        least_correlation=min(float(correlations[clean].mean() - NOVEL_CORRELATION * correlations[clean].std()), 0.01),
        subjects=len(set(subjects)),
        effective_size=effective_sample_size(lengths[kept].mean(1).filled(np.nan)[:, None], subjects[kept]),
        mean_error=float(lengths[clean].mean()),
        usual_error=float(np.quantile(lengths[clean].mean(1).compressed(), 0.25)),
    )


def _rival_limit(outcomes: Sequence[Outcome]) -> float:
    """The gap that best parts the fits whose rival was the right one from the others, at the odds of RISK."""
    rivals = [(one.assessment.rival, np.nanmean(np.linalg.norm(one.residuals, axis=1))) for one in outcomes]
    ranked = sorted((rival.gap, error > RIGHT_RIVAL * rival.distance) for rival, error in rivals if rival.distance)
    gaps, lost = np.array([(RIVAL_GAP, RISK), *ranked]).T
    return max(float(gaps[(lost - RISK).cumsum().argmax()]), RIVAL_GAP)


def _with_cut_factor(calibration: Calibration, outcomes: Sequence[Outcome], error: float) -> Calibration:
    """The landmarks that are cut off are calibrated apart."""
    plain = radius95(error**2 * np.eye(calibration.covariances.shape[1]))
    scores = (
        np.array(
            [
                np.where(one.assessment.cut_off >= error, np.linalg.norm(one.residuals, axis=1), np.nan)
                for one in outcomes
            ]
        )
        / plain
    )
    if np.isnan(scores).all():
        return calibration
    size = effective_sample_size(scores, np.array([one.subject for one in outcomes]))
    return replace(calibration, cut_factor=conformal_bound(scores.ravel(), size))


def _with_error_model(
    calibration: Calibration, outcomes: Sequence[Outcome], nodes: Sequence[Array], ratios: Array, clean: Array
) -> Calibration:
    """The predictors explain what the posterior leaves, at the weight of the posterior that fits best."""
    predictors, fits = np.array([one.assessment.predictors for one in outcomes]), []
    for weight in ADDED_WEIGHTS:
        plain = replace(calibration, added_weight=weight)
        explained = [plain.predicted(one.assessment, nodes).structures for one in outcomes]
        model, misfit = fit_error_model(predictors, np.log(ratios / explained), clean)
        fits.append((misfit, replace(plain, error_model=model)))
    return min(fits, key=lambda one: one[0])[1]


def _covariances(residuals: Array, floor: float) -> tuple[Array, Array]:
    """Each landmark's, shrunk toward the source's variance; and for each case, those of the other cases."""
    known, plain = ~np.isnan(residuals[..., 0]), np.nan_to_num(residuals)
    squares, dimension = plain[..., None] * plain[..., None, :], residuals.shape[2]
    variance = (plain**2).sum() / (known.sum() * dimension) + floor**2
    totals, counts = squares.sum(0) + SHRINKAGE_CASES * variance * np.eye(dimension), known.sum(0) + SHRINKAGE_CASES
    return totals / counts[:, None, None], (totals - squares) / (counts - known)[..., None, None]


def _conformal_covariances(residuals: Array, subjects: Array, sound: Array, floor: float) -> Array:
    """Their shape is that of the sound fits' residuals, and their size such that `radius95` covers all the fits'."""
    covariances, of_others = _covariances(residuals[sound], floor)
    # Each residual is judged by the covariance of the other cases, as a new one will be.
    radii = np.tile(radius95(covariances), (len(residuals), 1))
    radii[sound] = radius95(of_others)
    scores = np.linalg.norm(residuals, axis=-1) / radii
    labelled = (~np.isnan(scores)).mean(0)
    factors = np.ones(len(labelled))
    for group in (labelled > 0, (labelled > 0) & (labelled < RARE)):
        if group.any():
            own = scores[:, group]
            factors[group | (labelled == 0)] = conformal_bound(own.ravel(), effective_sample_size(own, subjects))
    return factors[:, None, None] ** 2 * covariances
