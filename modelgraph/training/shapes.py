"""Training the point distribution models."""

from collections.abc import Mapping

import numpy as np

from modelgraph.appearance.protocol import FOLDS, Learned
from modelgraph.arrays import Array
from modelgraph.errors import InputError
from modelgraph.io.cache import Cache, digest
from modelgraph.parallel.threads import thread_map
from modelgraph.shape.model import ShapeModel, train_shapes_without
from modelgraph.shape.pose import MIRROR, SCALE, procrustes, unplace
from modelgraph.spec import Graph
from modelgraph.training.sources import TrainingSource, twins_of


def train_shapes(graph: Graph, sources: Mapping[str, TrainingSource], cache: Cache) -> dict[str, Learned[ShapeModel]]:
    """By node. A node and its mirror share one, from the cases of both."""
    twins = twins_of(graph)

    def side(name: str) -> tuple[Array, Array]:
        source = sources[graph.source_of(graph.generic[name])]
        rows, placements = source.shown(name), source.poses.copy()
        if graph.generic[name].shape.align == "rigid":
            placements[:, SCALE] = 0
        return unplace(placements, source.points)[rows][:, source.anatomies[name].indices], source.folds[rows]

    def train(name: str) -> Learned[ShapeModel]:
        settings, (points, folds) = graph.generic[name].shape, side(name)
        if name in twins:
            others, their_folds = side(twins[name])
            if others.shape[1:] != points.shape[1:]:
                message = f'has {others.shape[1]} landmarks, which cannot mirror the {points.shape[1]} of "{name}".'
                raise InputError(graph.fault(("nodes", twins[name], "mirror_of"), message))
            points, folds = np.vstack([points, others * MIRROR[: points.shape[2]]]), np.append(folds, their_folds)
        given = points, folds, settings.modes, settings.residual, settings.align
        whole, *held_out = cache.fetch(
            digest("shape", given), lambda: train_shapes_without([None, *range(FOLDS)], *given)
        )
        return Learned(whole, held_out)

    own = [name for name, node in graph.generic.items() if not node.mirror_of]
    shapes = dict(zip(own, thread_map(train, own), strict=True))
    return shapes | {twins[name]: shapes[name].map(ShapeModel.mirrored) for name in own if name in twins}


def parameters_of(shape: ShapeModel, points: Array, placements: Array) -> Array:
    """Of (cases, n, d) landmarks in model space. A rigid node keeps its size in the world."""
    near = procrustes(shape.mean, points, shape.align)
    if shape.align == "rigid":
        near[:, SCALE] = -placements[:, SCALE]
    return shape.parameters(points, near)
