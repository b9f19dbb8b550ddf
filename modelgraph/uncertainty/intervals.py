"""A measure's 95% interval, from how far the held-out residuals move it."""

from typing import NamedTuple

from modelgraph.arrays import Array


class Sampled(NamedTuple):
    """One source of a fit, in the world."""

    points: Array
    residuals: Array
    """Those of the held-out cases, scaled to this fit's predicted error."""
    effective_size: float
    """How many independent cases they are worth."""
    grades: Array
    """Each landmark's place in EVIDENCE."""
    units: str
    scaled: bool
    """Whether its lengths can be trusted."""
