"""How far one fit is from its labels."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from modelgraph.arrays import Array
from modelgraph.io.image import Image
from modelgraph.model import Model, Result
from modelgraph.shape.outlines import distances_to, filled, segments
from modelgraph.solve.parts import Anatomy
from modelgraph.training.dataset import Labelled


class NodeScore(NamedTuple):
    """In the user's coordinates. What does not apply to a node is NaN."""

    errors: Array
    errors_mm: Array
    curve: float = np.nan
    hausdorff: float = np.nan
    dice: float = np.nan


def dice(first: Array, second: Array) -> float:
    return float(2 * np.count_nonzero(first & second) / (np.count_nonzero(first) + np.count_nonzero(second) or 1))


def score_case(model: Model, result: Result, labelled: Mapping[str, Labelled]) -> dict[str, NodeScore]:
    """For each node whose source is among `labelled`."""
    scores = {}
    for name, node in model.parts.nodes.items():
        if (one := labelled.get(node.anatomy.source)) and one.image and one.points is not None:
            truth = one.image.to_user(one.points[node.anatomy.indices])
            scores[name] = score_node(node.anatomy, result.nodes[name].landmarks, truth, one.image)
    return scores


def score_node(anatomy: Anatomy, found: Array, truth: Array, image: Image) -> NodeScore:
    in_world = np.linalg.norm(image.to_world(found) - image.to_world(truth), axis=1)
    score = NodeScore(np.linalg.norm(found - truth, axis=1), in_world * (1 if image.units == "mm" else np.nan))
    if not anatomy.outlines or len(found) < 2 or np.isnan(truth).any():
        return score
    ours, theirs = (segments(points, anatomy.outlines, anatomy.closed) for points in (found, truth))
    hausdorff = max(distances_to(_along(a), b).max() for a, b in [(ours, theirs), (theirs, ours)])
    score = score._replace(curve=distances_to(found, theirs).mean(), hausdorff=hausdorff)
    if not anatomy.closed or image.dimension != 2:
        return score
    return score._replace(
        dice=dice(*(filled(points, anatomy.outlines, image.pixels.shape) for points in (found, truth)))
    )


def _along(pieces: Array) -> Array:
    """Points between the landmarks too, where two outlines may part most."""
    return np.concatenate([pieces[:, 1], *(pieces[:, 0] + s * (pieces[:, 1] - pieces[:, 0]) for s in np.arange(4) / 4)])
