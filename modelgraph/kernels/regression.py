"""One step of a cascade, from a node's descriptors to its predicted moves."""

from modelgraph.arrays import Array
from modelgraph.kernels.jit import kernel
from modelgraph.kernels.rows import accumulate, dot


@kernel
def predict(descriptors: Array, reduction: Array, centre: Array, weights: Array, moves: Array) -> None:
    """moves += (each probe's `reduction @ descriptor`, in a row, − centre) @ weights"""
    kept = reduction.shape[1]
    for p in range(len(descriptors)):
        for k in range(kept):
            accumulate(dot(reduction[p, k], descriptors[p]) - centre[p * kept + k], weights[p * kept + k], moves)


@kernel
def match(descriptors: Array, pattern: Array, norms: Array, scores: Array) -> float:
    """By how many standard deviations each probe matches its pattern better than usual. Returns their mean."""
    total = 0.0
    for p in range(len(descriptors)):
        scores[p] = (dot(pattern[p], descriptors[p]) - norms[0, p]) / norms[1, p]
        total += scores[p]
    return total / len(scores)
