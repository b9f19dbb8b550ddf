"""Why a fit is for review. Each reason is one sentence: what is wrong, and what to do."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from modelgraph.arrays import Array
from modelgraph.io.image import Image
from modelgraph.solve.fit import Fit
from modelgraph.solve.hypotheses import SOUND_QUALITY
from modelgraph.solve.parts import Parts, SourceModel
from modelgraph.uncertainty.assessment import Assessment
from modelgraph.uncertainty.calibration import LOST, Calibration, Prediction, structures
from modelgraph.uncertainty.evidence import PREDICTED, WEAK

FEWEST_SUBJECTS = 5  # whose held-out fits can vouch for a new one
MOST_HIDDEN, MOST_CUT_OFF = 0.5, 0.2  # shares of a structure's landmarks
UNDETECTED_SCORE, SOUND_SCORE = 0.55, 0.85  # of the detector, which is trained to give the anatomy 1
SIZE_LIMIT = 4.5  # standard deviations of the log size
LEAST_SIZE_LIMIT = math.log(1.35)
SAME_SIZE = 0.03  # the difference of two log lengths that rounding may cause
RESIZED_ODDS = 8  # against a larger or smaller field of view, for a picture of the usual proportions but another size
LISTED = 3  # structures in a reason
CERTAIN = 10.0  # the doubt of a reason that has no degree


class Doubt(NamedTuple):
    size: float
    """Above 1, the case is for review."""
    reason: str


def is_novel(calibration: Calibration, assessment: Assessment) -> bool:
    """Whether the image is plainly not of this anatomy."""
    correlation, score = assessment.detection.intensity_correlation, assessment.detection.score
    if not correlation or correlation < calibration.least_correlation:
        return True
    return assessment.quality < calibration.least_quality and score < UNDETECTED_SCORE


def doubts(
    parts: Parts, fit: Fit, name: str, calibration: Calibration, assessment: Assessment, prediction: Prediction
) -> Iterator[Doubt]:
    """Of a source that has an image."""
    names, nodes, grades = np.array(list(parts.nodes_of(name))), structures(parts, name), assessment.grades
    if is_novel(calibration, assessment):
        yield Doubt(2 * CERTAIN, "the anatomy was not found: check that this is the right image")
        return
    if fit.detections[name].mirrored:
        yield Doubt(CERTAIN, "the image looks mirrored, and was fitted so: check left and right")
    rival = assessment.rival
    as_good = rival.gap <= calibration.rival_limit or rival.quality > SOUND_QUALITY or rival.score > SOUND_SCORE
    if rival.distance > LOST * calibration.usual_error and as_good:
        yield Doubt(CERTAIN / 2, "the anatomy fits another way nearly as well: pin a landmark to choose")
    looked = np.array([(grades[own] != PREDICTED).all() for own in nodes])
    hidden = np.array([(grades[own] == WEAK).mean() for own in nodes]) / MOST_HIDDEN
    if hidden.max() > 1:
        yield Doubt(hidden.max(), f"{listed(names, hidden)} mostly hidden or off the image: pin or exclude")
    beyond = np.broadcast_to(assessment.cut_off >= parts.sources[name].error, len(grades))
    cut = np.array([beyond[own].mean() for own in nodes]) / MOST_CUT_OFF * looked * (hidden <= 1)
    yield Doubt(cut.max(), f"{listed(names, cut)} cut off by the image's edge: pin or exclude")
    errors = prediction.structures / calibration.review_limit * looked * (hidden <= 1) * (cut <= 1)
    yield Doubt(errors.max(), f"{listed(names, errors)} probably misplaced: check the fit, and pin what is wrong")
    if calibration.subjects < FEWEST_SUBJECTS:
        yield Doubt(1 + errors.max(), "the model has too few cases to know its own error: check every landmark")


def listed(names: Array, sizes: Array) -> str:
    worst = [names[index] for index in np.argsort(-sizes, kind="stable") if sizes[index] > 1] or [names[sizes.argmax()]]
    *first, last = worst if len(worst) <= LISTED else [*worst[: LISTED - 1], f"{len(worst) - LISTED + 1} others"]
    return f"{', '.join(first)} and {last} are" if first else f"{last} is"


def spacing_doubt(source: SourceModel, image: Image, size: float) -> Doubt:
    """`size` is the log size of the fitted anatomy in the image's world."""
    if (image.units, source.units) != ("mm", "mm"):
        return Doubt(0, "")
    excess, deviation = size - source.sizes[0], source.sizes[1] + SAME_SIZE / 3
    resized = _resizing(source, image)
    if resized and (excess - resized) ** 2 - excess**2 < 2 * math.log(RESIZED_ODDS) * deviation**2:
        return Doubt(
            CERTAIN / 2, f"the image seems resized by {math.exp(resized):.2g}, so the spacing is in doubt: give its own"
        )
    return size_doubt(source, size, "the spacing is in doubt: give its own")


def size_doubt(source: SourceModel, size: float, remedy: str) -> Doubt:
    excess = size - source.sizes[0]
    reason = f"the anatomy is {math.exp(excess):.2g} times its usual size in mm, so {remedy}"
    return Doubt(abs(excess) / max(SIZE_LIMIT * source.sizes[1], LEAST_SIZE_LIMIT), reason)


def _resizing(source: SourceModel, image: Image) -> float:
    """The log factor by which all its sides are outside the training images', if its spacing is only the graph's."""
    sides, (least, most) = image_sides(image), source.image_sides
    beyond = sides - sides.clip(least, most)
    if image.spacing_from != "graph" or np.ptp(beyond) > SAME_SIZE or abs(factor := float(beyond.mean())) < SAME_SIZE:
        return 0
    # A picture that was padded, or turned on a larger canvas, has grown only by its background.
    sample = image.pixels[..., ::4, ::4]
    content = (
        math.log(max((sample != sample.flat[0]).mean(), (sample != sample.flat[-1]).mean(), 1e-9)) / image.dimension
    )
    return 0 if factor > 0 and content < -factor / 2 else factor


def image_sides(image: Image) -> Array:
    """Their log lengths in the world, the shortest first."""
    return np.sort(np.log(image.spacing * image.pixels.shape[::-1]))
