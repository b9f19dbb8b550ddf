"""The population that a space stands for: a Gaussian over all its modes, sampled by quasi-Monte Carlo."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.special import ndtri
from scipy.stats.qmc import Sobol

from modelgraph.arrays import Array
from modelgraph.parallel.threads import thread_map
from modelgraph.shapespace.conditioning import regressed
from modelgraph.shapespace.space import Space

SAMPLES = 1 << 16
MOST_NUMBERS = 1 << 24  # in a sample, so that hundreds of modes take fewer shapes
FOR_SPREAD = 1 << 14
RESAMPLES, SAMPLES_EACH = 200, 1 << 10  # of the bootstrap


@dataclass(frozen=True)
class Spread:
    """How a number varies."""

    name: str
    unit: str
    mean: float
    sd: float
    population_range: tuple[float, float]
    """The middle 95% of the population."""
    map_range: tuple[float, float]
    """The least and greatest on the map's coarse lattice."""
    cases_range: tuple[float, float]
    mode_variance: tuple[float, ...]
    """The share of its variance that each mode explains by itself."""
    map_variance: float
    """The share that the mapped modes explain together."""


def sample(space: Space, seed: int) -> Array:
    """Coefficients of every mode, from a scrambled Sobol sequence."""
    count = np.clip(MOST_NUMBERS >> (len(space.modes) - 1).bit_length(), FOR_SPREAD, SAMPLES)
    return ndtri(Sobol(len(space.modes), seed=seed).random(count).clip(1e-12, 1 - 1e-12))


def bootstrap(
    space: Space, draws: Array, holds: Callable[[Array], Array], share: float, seed: int
) -> tuple[float, float]:
    """A 95% interval for a share, from Gaussians fitted to the training cases drawn with replacement.

    Every Gaussian is sampled with the same few draws, whose own error is taken off.
    """
    random, draws = np.random.default_rng(seed), draws[:SAMPLES_EACH]
    cases, owners = np.unique(space.cases, return_inverse=True)

    def resampled(drawn: Array) -> float | None:
        counts = np.bincount(drawn, minlength=len(cases))[owners]
        chosen, design = (np.repeat(rows, counts, 0) for rows in (space.coefficients, space.design))
        if design.size and np.linalg.matrix_rank(design - design.mean(0), 1e-9) < design.shape[1]:
            return None  # a group was not drawn, so its mean is unknown
        mean, residuals = regressed(chosen, design)
        variances, axes = np.linalg.eigh(np.atleast_2d(np.cov(residuals.T)))
        return holds(mean + draws @ (axes * np.sqrt(variances.clip(0)) @ axes.T)).mean()

    found = thread_map(resampled, random.integers(len(cases), size=(RESAMPLES, len(cases))), "Resampling the cases")
    shares = [one for one in found if one is not None]
    low, high = (np.percentile(shares or [0, 1], [2.5, 97.5]) + share - holds(draws).mean()).clip(0, 1)
    return float(min(low, share)), float(max(high, share))


def spread_of(name: str, unit: str, draws: Array, values: Array, twins: Array, mapped: Array, cases: Array) -> Spread:
    """`values` are at `draws`. `twins` share their mapped modes and no others. What is undefined is left out."""
    known = np.isfinite(values + twins)
    if not known.any():
        return Spread(name, unit, np.nan, np.nan, _range(values), _range(mapped), _range(cases), (), np.nan)
    draws, values, twins = draws[known], values[known], twins[known]
    centred, variance = values - values.mean(), values.var() or np.inf
    # Sobol's first-order indices, from the Hermite polynomials of degree 1 to 4 in each coefficient.
    before, polynomial, alone = np.ones(1), draws, np.zeros(draws.shape[1])
    for degree in range(1, 5):
        alone += (centred @ polynomial / len(values)) ** 2 / variance
        before, polynomial = polynomial, (draws * polynomial - np.sqrt(degree) * before) / np.sqrt(degree + 1)
    together = float(np.clip(1 - ((values - twins) ** 2).mean() / 2 / variance, 0, 1))
    ranges = _range(values, 2.5), _range(mapped), _range(cases)
    return Spread(name, unit, float(values.mean()), float(values.std()), *ranges, tuple(alone.tolist()), together)


def _range(values: Array, tail: float = 0) -> tuple[float, float]:
    known = values[np.isfinite(values)]
    low, high = np.percentile(known, [tail, 100 - tail]) if len(known) else (np.nan, np.nan)
    return float(low), float(high)
