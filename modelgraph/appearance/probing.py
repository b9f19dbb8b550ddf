"""The first of a scale's two regressions: each probe reads, from its own descriptor, how far off it is.

A descriptor is thus reduced to the few numbers that bear on position, which PCA would not single out.
"""

import numpy as np

from modelgraph.appearance.protocol import FOLDS
from modelgraph.appearance.ridge import Ridge, grams_of
from modelgraph.arrays import Array

NEIGHBOURS = 2  # other probes whose displacement, less its own, a probe also reads
POOLING = 0.7  # weight of the Gram matrix of all the node's probes: it shows noise that a few cases do not
PENALTY = 0.15
MILDNESS = 0.25  # a start's row is scaled by (1 + its relative squared displacement) to minus this power


def readings(descriptors: Array, usual: Array, places: Array, shifts: Array, folds: Array) -> tuple[Array, Array]:
    """The reductions (stack, probes, kept, descriptor), and what they read in held-out starts (starts, features).

    `descriptors` and `shifts` are by start and probe, `usual` is the descriptors' mean, and `places` the probes'.
    """
    starts, count, size = descriptors.shape
    targets = _targets(places, (shifts - shifts.mean(0)).astype(np.float32))
    squares = (targets**2).sum(-1, keepdims=True)
    # Far starts and stray labels would otherwise decide a least-squares fit.
    scales = (1 + squares / (squares.mean(0) + 1e-12)) ** -np.float32(MILDNESS)
    turns = np.arange(starts) % count
    pooled = (descriptors[np.arange(starts), turns] - usual[turns]) * np.float32(np.sqrt(POOLING))
    prior = grams_of([pooled[folds == fold] for fold in range(FOLDS)])
    reductions, read = np.empty((FOLDS + 1, count, targets.shape[2], size), np.float32), np.empty_like(targets)
    for probe in range(count):
        features, scale = descriptors[:, probe] - usual[probe], scales[:, probe]
        features *= scale
        ridge = Ridge(features, targets[:, probe] * scale, folds, FOLDS, prior)
        weights = ridge.weights(PENALTY / (1 + POOLING))
        reductions[:, probe], read[:, probe] = weights.swapaxes(1, 2), ridge.held_out(weights) / scale
    return reductions, read.reshape(starts, -1)


def _targets(places: Array, shifts: Array) -> Array:
    nearest = np.argsort(np.linalg.norm(places[:, None] - places, axis=-1), axis=1)[:, 1 : 1 + NEIGHBOURS]
    return np.concatenate([shifts, *(shifts[:, other] - shifts for other in nearest.T)], 2)
