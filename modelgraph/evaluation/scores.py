"""How far one fit is from its labels."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from modelgraph.arrays import Array
from modelgraph.data.dataset import Labelled
from modelgraph.data.mask_files import placed_mask
from modelgraph.evaluation.given import Shape
from modelgraph.io.image import Image
from modelgraph.model import Model, Result
from modelgraph.model.masks import cells_of, encloses, node_regions
from modelgraph.shape.anatomy import Anatomy
from modelgraph.shape.correspondence.remeshing import boundary
from modelgraph.shape.outlines import distances_to
from modelgraph.shape.rasterising import dice, enclosed, region_of
from modelgraph.shape.surfaces import Surface
from modelgraph.solve.fit import Observation

SAMPLES = 2000  # on a surface, for its mean distance from another


class NodeScore(NamedTuple):
    """In the user's coordinates. What does not apply to a node is NaN, and a node made from masks has no errors."""

    errors: Array
    errors_mm: Array
    curve: float = np.nan
    """The mean distance from the landmarks to the true outline; for surfaces and masks, between the two, both ways."""
    hausdorff: float = np.nan
    dice: float = np.nan


def score_case(
    model: Model, result: Result, labels: Mapping[str, Labelled], shapes: Mapping[str, Shape] = {}
) -> dict[str, NodeScore]:
    """For each node whose source is among `labels` or `shapes`, unless the mask there lacks its label."""
    scores: dict[str, NodeScore] = {}
    for source, one in labels.items():
        if one.image and one.mask:
            scores |= _score_masks(model, result, source, placed_mask(one))
        elif one.image and one.points is not None:
            for name, node in model.parts.nodes_of(source).items():
                truth = one.image.to_user(one.points[node.anatomy.indices])
                scores[name] = score_node(node.anatomy, result.nodes[name].landmarks, truth, one.image)
    for source, (points, space) in shapes.items():
        for name, node in model.parts.nodes_of(source).items():
            found = result.nodes[name]
            truth = points[node.anatomy.indices]
            score, pinned = score_node(node.anatomy, found.landmarks, truth, space), found.evidence == "pinned"
            score.errors[pinned] = score.errors_mm[pinned] = np.nan
            scores[name] = score
    return dict(sorted(scores.items()))


def _score_masks(model: Model, result: Result, source: str, mask: Image) -> dict[str, NodeScore]:
    scores, to_user = {}, np.eye(3) if mask.dimension == 2 else (mask.mirror() if mask.mirrored else mask).affine
    for name, region in node_regions(model, result, source, mask).items():
        truth, cells = (
            region_of(mask, model.graph.generic[name].label or ()),
            cells_of(model.parts.nodes[name].anatomy),
        )
        if truth.size and cells is not None:
            # A fit that encloses no pixel still has a distance.
            found = boundary(region, to_user) if region.size else Surface(result.nodes[name].landmarks, cells)
            distances = _surface_distances(found, boundary(truth, to_user))
            scores[name] = NodeScore(np.zeros(0), np.zeros(0), *distances, dice(region, truth))
    return scores


def point_errors(found: Array, truth: Array, image: Observation) -> tuple[Array, Array]:
    """In the user's coordinates, and in mm. The second are NaN if the image has no spacing."""
    in_world = np.linalg.norm(image.to_world(found) - image.to_world(truth), axis=1)
    return np.linalg.norm(found - truth, axis=1), in_world * (1 if image.units == "mm" else np.nan)


def score_node(anatomy: Anatomy, found: Array, truth: Array, image: Observation) -> NodeScore:
    score = NodeScore(*point_errors(found, truth, image))
    if (cells := cells_of(anatomy)) is None or np.isnan(truth + found).any():
        return score
    if cells.shape[1] == 3:
        curve, hausdorff = _surface_distances(Surface(found, cells), Surface(truth, cells))
    else:
        ours, theirs = found[cells], truth[cells]
        curve = distances_to(found, theirs).mean()
        hausdorff = max(distances_to(_along(a), b).max() for a, b in [(ours, theirs), (theirs, ours)])
    score = score._replace(curve=curve, hausdorff=hausdorff)
    if not isinstance(image, Image) or not encloses(cells, image.dimension):
        return score
    return score._replace(dice=dice(*(enclosed(image.to_world(points), cells, image) for points in (found, truth))))


def _surface_distances(first: Surface, second: Surface) -> tuple[float, float]:
    """The mean, with each way counting half, and the greatest."""
    ways = [(first, second), (second, first)]
    spread = [other.nearest(one.samples(min(SAMPLES, 4 * len(one.cells)))[0]).distances for one, other in ways]
    at_points = [other.nearest(one.points[np.unique(one.cells)]).distances for one, other in ways]
    return float(np.mean([way.mean() for way in spread])), float(np.concatenate([*spread, *at_points]).max())


def _along(pieces: Array) -> Array:
    """Points between the landmarks too, where two outlines may part most."""
    return np.concatenate([pieces[:, 1], *(pieces[:, 0] + s * (pieces[:, 1] - pieces[:, 0]) for s in np.arange(4) / 4)])
