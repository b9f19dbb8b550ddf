"""Training a source's appearance models, or taking them from the cache."""

from dataclasses import replace
from itertools import groupby

import numpy as np

from modelgraph.appearance.mirror import mirrored
from modelgraph.appearance.protocol import Appearance, Examples, Learned, Scene
from modelgraph.arrays import Array
from modelgraph.errors import InputError
from modelgraph.io.cache import Cache, digest
from modelgraph.model.masks import cells_of
from modelgraph.parallel.threads import thread_map
from modelgraph.shape.model import ShapeModel
from modelgraph.shape.pose import MIRROR, radius
from modelgraph.spec import Graph
from modelgraph.spec.plugins import appearances
from modelgraph.training.detectors import Starts
from modelgraph.training.shapes import parameters_of
from modelgraph.training.sources import TrainingSource, twins_of


def train_appearances(
    graph: Graph, source: TrainingSource, shapes: dict[str, Learned[ShapeModel]], starts: Starts, cache: Cache
) -> dict[str, Learned[Appearance]]:
    """By node. Those of one kind train together, so that they share work on the pixels."""
    twins, nodes = _twins(graph, source), {name: graph.generic[name] for name in source.anatomies}
    own = [name for name, node in nodes.items() if graph.appearance_of(node) and name not in twins.values()]
    if own and not source.images:
        message = f'needs images, but the source "{source.name}" has none.'
        raise InputError(graph.fault(("nodes", own[0], "appearance"), message))
    examples = [_examples(graph, source, name, shapes[name].model, starts) for name in own]
    keys = {
        one.name: digest(source.content, replace(one, name=""), appearances.code(one.settings.model))
        for one in examples
        if appearances[one.settings.model].cached
    }
    learned = {name: found for name, key in keys.items() if (found := cache.get(key))}
    new = [one for one in examples if one.name not in learned]

    def kind(one: Examples) -> tuple[str, bool]:
        return one.settings.model, one.name in twins

    for (model, with_mirrored), members in groupby(sorted(new, key=kind), kind):
        group, scene = list(members), _scene(graph, source, starts, with_mirrored)
        learned |= zip([one.name for one in group], appearances.trainer(model)(scene, group), strict=True)
    thread_map(lambda one: cache.put(keys[one.name], learned[one.name]), [one for one in new if one.name in keys])
    return learned | {twins[name]: learned[name].map(mirrored) for name in own if name in twins}


def _twins(graph: Graph, source: TrainingSource) -> dict[str, str]:
    """Those within the source. Another's images may look different, so only the shape model is shared with it."""
    return {name: twin for name, twin in twins_of(graph).items() if {name, twin} <= source.anatomies.keys()}


def _both_sides(source: TrainingSource, aligned: Array, name: str, twin: str | None) -> tuple[list[Array], list[Array]]:
    """The rows that show a node and its landmarks in them; then the same for its twin, mirrored."""
    sides = {name: np.ones(len(MIRROR))} | ({twin: MIRROR} if twin else {})
    rows = [source.shown(side) for side in sides]
    return rows, [
        aligned[own][:, source.anatomies[side].indices] * signs[: aligned.shape[2]]
        for own, (side, signs) in zip(rows, sides.items(), strict=True)
    ]


def _scene(graph: Graph, source: TrainingSource, starts: Starts, with_mirrored: bool) -> Scene:
    views = [view.fresh() for view in starts.views]
    views += [view.mirrored() for view in views if with_mirrored]
    size = max(radius(source.mean), 4 * starts.error)
    return Scene(views, np.resize(source.folds, len(views)), starts.error, size, starts.pixel, graph.seed)


def _examples(graph: Graph, source: TrainingSource, name: str, shape: ShapeModel, starts: Starts) -> Examples:
    sides, twin = [], _twins(graph, source).get(name)
    for side, (rows, own) in enumerate(zip(*_both_sides(source, starts.aligned, name, twin), strict=True)):
        true = parameters_of(shape, own, starts.placements[rows])
        sides.append((rows + side * len(source.cases), own, true, np.where(shape.free, true.mean(0), true)))
    views, points, parameters, rests = map(np.concatenate, zip(*sides, strict=True))
    settings = graph.appearance_of(graph.generic[name])
    labelled = ~np.isnan(np.vstack(_both_sides(source, source.labels, name, twin)[1])[..., 0])
    anatomy = source.anatomies[name]
    cells = cells_of(anatomy) if graph.generic[name].label else None
    return Examples(name, settings, shape, views, points, parameters, rests, anatomy.indices, labelled, cells)
