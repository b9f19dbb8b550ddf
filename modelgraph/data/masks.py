"""Corresponding points from label masks, so that a graph trains with no landmarks."""

import logging
from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from modelgraph.arrays import Array
from modelgraph.data.dataset import Dataset, SourceData
from modelgraph.data.mask_files import masks_of
from modelgraph.errors import refuse
from modelgraph.io.cache import Cache, digest
from modelgraph.io.image import Image
from modelgraph.parallel.threads import thread_map
from modelgraph.shape.anatomy import Anatomy
from modelgraph.shape.correspondence.orientation import turned, turns_of
from modelgraph.shape.correspondence.registration import balanced
from modelgraph.shape.correspondence.remeshing import boundary, loops, without_strays
from modelgraph.shape.correspondence.templates import (
    Case,
    corresponding,
    joined,
    learn_templates,
    template_cases,
    typical,
)
from modelgraph.shape.rasterising import dice, enclosed, region_of
from modelgraph.shape.surfaces import Surface
from modelgraph.spec import Graph

SURFACE_POINTS = (450, 2000)  # the fewest and the most
SURFACE_STEP = 0.6, 2  # the most between points, as a share of the mean thickness, unless that is under so many pixels
OUTLINE_POINTS = (24, 100)  # the fewest on each loop, and the most on a node
OUTLINE_STEP = 6  # pixels between points
LEAST_DICE = 0.85  # the least Dice between a mask and its points that passes without a warning

Labels = Mapping[str, tuple[int, ...]]
"""By node."""


def with_points(graph: Graph, dataset: Dataset, cache: Cache | None = None) -> Dataset:
    """Every case in `dataset` may shape the points, so it must hold training cases only."""
    sources = {
        name: _with_points(graph, name, dataset, cache or Cache(False)) if graph.sources[name].masks else data
        for name, data in dataset.sources.items()
    }
    return replace(dataset, sources=sources)


def _with_points(graph: Graph, source: str, dataset: Dataset, cache: Cache) -> SourceData:
    data = dataset.sources[source]
    nodes = {name: node for name, node in sorted(graph.generic.items()) if graph.source_of(node) == source}
    masks = masks_of(data)
    shown = {
        case: {name: node.label or () for name, node in nodes.items() if name not in dataset.excluded.get(case, ())}
        for case in masks
    }
    settings = [(name, node.points, node.mirror_of) for name, node in nodes.items()]
    key = digest(list(masks.values()), list(shown.values()), settings)
    placed = cache.fetch(key, lambda: _placed(graph, source, list(masks.values()), list(shown.values())))
    points, overlaps, anatomies = placed
    _warn_of_unfaithful(list(masks), list(anatomies), overlaps)
    cases = {case: replace(data.cases[case], points=own) for case, own in zip(masks, points, strict=True)}
    anatomies = {name: replace(anatomy, source=source) for name, anatomy in anatomies.items()}
    return replace(data, cases=cases, anatomies=anatomies)


def _warn_of_unfaithful(cases: list[str], names: list[str], overlaps: Array) -> None:
    for name, own in zip(names, overlaps.T, strict=True):
        if poor := [f"{cases[i]} ({own[i]:.2f})" for i in np.argsort(own) if own[i] < LEAST_DICE]:
            logging.getLogger("modelgraph").warning(
                f'warning: node "{name}": its points follow {len(poor)} of the masks poorly, by Dice: '
                f"{', '.join(poor[:5])}. Check those masks, give the node more `points`, or a node to each piece."
            )


def _placed(
    graph: Graph, source: str, masks: list[Image], shown: list[Labels]
) -> tuple[Array, Array, dict[str, Anatomy]]:
    """Each case's points, the Dice of each case's nodes with its mask, and how the points join up."""
    nodes = {name: node for name, node in sorted(graph.generic.items()) if graph.source_of(node) == source}
    regions = thread_map(
        lambda i: {name: region_of(masks[i], own) for name, own in shown[i].items()}, range(len(masks))
    )
    having = {name: [i for i, own in enumerate(regions) if name in own and own[name].size] for name in nodes}
    refuse(_absent(graph, name, masks) for name in nodes if not having[name])

    def traced(index: int) -> Case:
        return {name: boundary(own, masks[index].affine, True) for name, own in regions[index].items() if own.size}

    cases = thread_map(traced, range(len(masks)))
    turns = turns_of(cases)

    def case(index: int) -> Case:
        """A copy, so that what is worked out from each surface is not kept for all."""
        return {name: turned(own, turns[index]) for name, own in cases[index].items()}

    sampled = sorted({own[i] for own in having.values() for i in template_cases(len(own))})
    sample = thread_map(case, sampled)
    pixel = float(np.median([mask.spacing.min() for mask in masks]))
    counts = {
        name: node.points or _usual_count([one[name] for one in sample if name in one], pixel)
        for name, node in nodes.items()
    }
    templates = learn_templates(
        sample, counts, {name: node.mirror_of for name, node in nodes.items() if node.mirror_of}
    )

    def place(index: int) -> tuple[Array, list[float]]:
        surfaces = {name: without_strays(own, templates[name].surface) for name, own in case(index).items()}
        overlaps = dict.fromkeys(templates, np.nan)
        fits = corresponding(templates, surfaces) if surfaces else {}
        for name, fit in fits.items():
            fits[name] = turned(balanced(fit, surfaces[name]), turns[index].T)
            overlaps[name] = dice(enclosed(fits[name].points, fit.cells, masks[index]), regions[index][name])
        return joined(templates, fits), list(overlaps.values())

    points, overlaps = zip(*thread_map(place, range(len(masks)), f"Placing points on {source}"), strict=True)
    return np.array(points), np.array(overlaps), _anatomies(source, {name: t.surface for name, t in templates.items()})


def _anatomies(source: str, surfaces: Case) -> dict[str, Anatomy]:
    anatomies, first = {}, 0
    for name, surface in surfaces.items():
        count, dimension = surface.points.shape
        joins = (loops(surface), True) if dimension == 2 else ((), False, surface.cells)
        anatomies[name] = Anatomy(source, first + np.arange(count), *joins)
        first += count
    return anatomies


def _usual_count(surfaces: list[Surface], pixel: float) -> int:
    if surfaces[0].points.shape[1] == 3:
        area, thickness = np.median([(one.sizes.sum(), one.thickness) for one in surfaces], 0)
        step = max(SURFACE_STEP[0] * thickness, SURFACE_STEP[1] * pixel)
        return int(np.clip(area / step**2, *SURFACE_POINTS))
    outline = typical(surfaces)
    wanted = min(round(outline.sizes.sum() / pixel / OUTLINE_STEP), OUTLINE_POINTS[1])
    return max(wanted, OUTLINE_POINTS[0] * len(loops(outline)))


def _absent(graph: Graph, name: str, masks: list[Image]) -> str:
    values = np.unique(np.concatenate([np.unique(masks[i].pixels) for i in template_cases(len(masks))])).astype(int)
    listed = ", ".join(map(str, values[:20])) + (", …" if len(values) > 20 else "")
    wanted = " or ".join(map(str, graph.generic[name].label or ()))
    return graph.fault(("nodes", name, "label"), f"no training mask shows label {wanted}. The masks hold {listed}.")
