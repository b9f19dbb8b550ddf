"""Regressions in which each landmark heeds only the probes near it. With few cases, far probes add mostly noise."""

import numpy as np

from modelgraph.appearance.regression.cascade import Probes
from modelgraph.appearance.ridge import Ridge
from modelgraph.arrays import Array
from modelgraph.shape.model import ShapeModel

NEIGHBOURS = 3  # probes, the nearest included
PENALTY_SHARE = 0.3  # as a share of the penalty for all the probes


def local_weights(ridge: Ridge, penalty: float, shape: ShapeModel, probes: Probes) -> Array:
    """In the form of `ridge.weights`, so that the two blend into one matrix and cost a fit nothing."""
    count, kept, _ = probes.reduction.shape
    gaps = np.linalg.norm(shape.mean[:, None] - shape.mean[probes.landmarks], axis=-1)
    neighbours = np.argsort(gaps[probes.landmarks], axis=1)[:, : min(NEIGHBOURS, max(count // 4, 1))]
    columns = (neighbours[:, :, None] * kept + np.arange(kept)).reshape(count, -1)
    owners = np.repeat(gaps.argmin(1), shape.dimension)
    # Each probe's coordinates, padded to one length by a coordinate that nothing moves.
    owned = np.full((count, np.bincount(owners).max()), len(owners))
    for probe, row in enumerate(owned):
        row[: (owners == probe).sum()] = np.flatnonzero(owners == probe)
    jacobian, jacobian_pinv = (
        np.pad(m, ((0, 0), (0, 1))).T[owned].astype(np.float32) for m in (shape.jacobian, shape.jacobian_pinv)
    )
    parts = ridge.partial_weights(PENALTY_SHARE * penalty, columns, jacobian.transpose(0, 2, 1)) @ jacobian_pinv
    weights = np.zeros((len(parts), count * kept, shape.size), np.float32)
    for probe in range(count):
        weights[:, columns[probe]] += parts[:, probe]
    return weights
