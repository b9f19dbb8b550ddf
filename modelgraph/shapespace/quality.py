"""How good a shape model is: compactness, generalisation and specificity."""

from dataclasses import dataclass

import numpy as np
from scipy.spatial.distance import cdist

from modelgraph.arrays import Array
from modelgraph.shape.statistics import pca
from modelgraph.shapespace.space import Space

MOST_FOLDS = 20  # with no more cases than this, each is left out in turn
MOST_COUNTS = 60  # mode counts at which specificity is found
SAMPLES = 500


@dataclass(frozen=True, eq=False)
class Quality:
    """For each count of modes. Distances are the root mean square over the landmarks, averaged over shapes."""

    counts: Array
    compactness: Array
    """The share of the variance that those modes hold."""
    generalisation: Array
    """From a case that was left out to its projection. NaN without the training shapes, or with given covariates."""
    specificity: Array
    """From a random shape to the nearest training shape."""


def quality_of(space: Space, seed: int = 0) -> Quality:
    random, most = np.random.default_rng(seed), len(space.modes)
    counts = np.unique(np.geomspace(1, most, MOST_COUNTS).round().astype(int))
    counts = np.arange(1, most + 1) if most <= MOST_COUNTS else counts
    compactness = space.variances.cumsum()[counts - 1] / space.variances.sum()
    if not space.exact or not space.names or space.given:
        blank = np.full(len(counts), np.nan)
        return Quality(counts, compactness if space.exact else blank, blank, blank)
    # In the span of the training shapes distances are the same, and there are far fewer coordinates.
    span = pca(space.shapes - space.mean)[0].T / np.sqrt(sum(len(p.indices) for p in space.pieces.values()))
    shapes, modes = (space.shapes - space.mean) @ span, space.modes @ span
    cases, owners = np.unique(space.cases, return_inverse=True)
    folds, misses = (random.permutation(len(cases)) % MOST_FOLDS)[owners], []
    for fold in np.unique(folds):
        known = shapes[folds != fold]
        held, axes = shapes[folds == fold] - known.mean(0), pca(known - known.mean(0))[0]
        explained = np.insert((held @ axes.T) ** 2, 0, 0, axis=1).cumsum(1)[:, counts.clip(max=len(axes))]
        misses.append(np.sqrt(((held**2).sum(1, keepdims=True) - explained).clip(0)))
    draws = random.standard_normal((SAMPLES, most))
    specificity = [cdist(draws[:, :count] @ modes[:count], shapes).min(1).mean() for count in counts]
    return Quality(counts, compactness, np.vstack(misses).mean(0), np.array(specificity))
