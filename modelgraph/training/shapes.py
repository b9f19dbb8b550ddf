"""Training a source's point distribution models."""

import numpy as np

from modelgraph.appearance.protocol import FOLDS, Learned
from modelgraph.arrays import Array
from modelgraph.io.cache import Cache, digest
from modelgraph.parallel.threads import thread_map
from modelgraph.shape.model import ShapeModel, train_shapes_without
from modelgraph.shape.pose import MIRROR, SCALE, procrustes, unplace
from modelgraph.spec import Graph
from modelgraph.training.sources import TrainingSource, twins_of


def train_shapes(graph: Graph, source: TrainingSource, cache: Cache) -> dict[str, Learned[ShapeModel]]:
    """By node. A node and its mirror share one, from the cases of both."""
    twins = twins_of(graph)

    def train(name: str) -> Learned[ShapeModel]:
        settings, placements = graph.generic[name].shape, source.poses.copy()
        if settings.align == "rigid":
            placements[:, SCALE] = 0
        rows, points = both_sides(source, unplace(placements, source.points), name, twins.get(name))
        given = np.vstack(points), source.folds[np.concatenate(rows)], settings.modes, settings.residual, settings.align
        whole, *held_out = cache.fetch(
            digest("shape", given), lambda: train_shapes_without([None, *range(FOLDS)], *given)
        )
        return Learned(whole, held_out)

    own = [name for name in source.anatomies if not graph.generic[name].mirror_of]
    shapes = dict(zip(own, thread_map(train, own), strict=True))
    return shapes | {twins[name]: shapes[name].map(ShapeModel.mirrored) for name in own if name in twins}


def both_sides(source: TrainingSource, aligned: Array, name: str, twin: str | None) -> tuple[list[Array], list[Array]]:
    """The rows that show a node and its landmarks in them; then the same for its twin, mirrored."""
    sides = {name: np.ones(len(MIRROR))} | ({twin: MIRROR} if twin else {})
    rows = [source.shown(side) for side in sides]
    return rows, [
        aligned[own][:, source.anatomies[side].indices] * signs[: aligned.shape[2]]
        for own, (side, signs) in zip(rows, sides.items(), strict=True)
    ]


def parameters_of(shape: ShapeModel, points: Array, placements: Array) -> Array:
    """Of (cases, n, d) landmarks in model space. A rigid node keeps its size in the world."""
    near = procrustes(shape.mean, points, shape.align)
    if shape.align == "rigid":
        near[:, SCALE] = -placements[:, SCALE]
    return shape.parameters(points, near)
