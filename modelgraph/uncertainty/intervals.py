"""A measure's 95% interval, from how far the held-out residuals move it."""

from typing import NamedTuple

import numpy as np

from modelgraph.arrays import Array
from modelgraph.uncertainty.calibration import conformal


class Sampled(NamedTuple):
    """One source of a fit, in the world."""

    points: Array
    residuals: Array
    """Those of the held-out cases, scaled to this fit's uncertainty."""
    grades: Array
    """Each landmark's place in EVIDENCE."""
    units: str
    scaled: bool
    """Whether its lengths can be trusted."""


def half_width(shifts: Array) -> float:
    """`shifts` are the measure's changes under each held-out case's residuals."""
    # Too few cases cannot show a 95% bound, so Student's, to within 2%, takes over.
    count = len(shifts)
    few = (1.96 + 2.6 / count) * np.sqrt((shifts**2).mean() * (1 + 1 / count)) if count < 40 else 0
    return max(conformal(np.abs(shifts)), few)
