"""A result's regions on the grid of the image that was fitted."""

from dataclasses import replace
from itertools import combinations

import numpy as np
from scipy.ndimage import distance_transform_edt

from modelgraph.arrays import Array
from modelgraph.errors import InputError
from modelgraph.io.image import Image
from modelgraph.model.model import Model
from modelgraph.model.result import Result
from modelgraph.shape.anatomy import Anatomy
from modelgraph.shape.outlines import links
from modelgraph.shape.rasterising import Region, enclosed, is_closed
from modelgraph.shape.surfaces import Surface

TOUCHING = 0.5  # pixels between two mean shapes, below which they are neighbours
CLOSING = (1.5, 6)  # the least and greatest radius, in pixels, of a ball that cannot enter a gap between neighbours


def cells_of(anatomy: Anatomy) -> Array | None:
    """The triangles or segments that join a node's points."""
    if anatomy.surface is not None:
        return anatomy.surface
    return links(anatomy.outlines, anatomy.closed) if anatomy.outlines and len(anatomy.indices) > 1 else None


def encloses(cells: Array | None, dimension: int) -> bool:
    return cells is not None and cells.shape[1] == dimension and is_closed(cells)


def label_values(model: Model, source: str) -> dict[str, int]:
    """The value that each node with a region has in a label image.

    A node made from masks keeps its label; one with several takes the first that no smaller node has. Other nodes
    count from 1 in the order of their names.
    """
    dimension = model.parts.sources[source].dimension
    names = [name for name, node in model.parts.nodes_of(source).items() if encloses(cells_of(node.anatomy), dimension)]
    labels = {name: model.graph.generic[name].label or (number,) for number, name in enumerate(names, 1)}

    def value(own: tuple[int, ...]) -> int:
        taken = {label for other in labels.values() if len(other) < len(own) for label in other}
        return next((label for label in own if label not in taken), own[0])

    return {name: value(own) for name, own in labels.items()}


def label_image(model: Model, result: Result, source: str) -> Image:
    """Where regions overlap, the smaller one shows."""
    values, image = label_values(model, source), result.images[source]
    if not values:
        raise InputError(f'no node of "{source}" has a closed outline or surface, so there is no mask to write.')
    pixels = np.zeros(image.pixels.shape, np.min_scalar_type(max(values.values())))
    for name, region in sorted(node_regions(model, result, source, image).items(), key=lambda item: -item[1].size):
        pixels[region.box][region.inside] = values[name]
    return replace(image.mirror() if image.mirrored else image, pixels=pixels)


def node_regions(model: Model, result: Result, source: str, image: Image) -> dict[str, Region]:
    """On the grid of `image`. Nodes of different labels never overlap, and neighbours have no gap between them."""
    regions, fitted, usual = {}, {}, {}
    for name in label_values(model, source):
        anatomy, landmarks = model.parts.nodes[name].anatomy, result.nodes[name].landmarks
        if np.isfinite(landmarks).all() and (cells := cells_of(anatomy)) is not None:
            fitted[name] = Surface(image.to_world(landmarks), cells)
            regions[name] = enclosed(fitted[name].points, cells, image, 3 * CLOSING[1])
            usual[name] = Surface(model.parts.sources[source].mean[anatomy.indices], cells)
    labels = {name: set(model.graph.generic[name].label or ()) for name in regions}
    pixel = float(image.spacing.prod() ** (1 / image.dimension))
    for a, b in combinations(regions, 2):
        corner, end = np.maximum(regions[a].corner, regions[b].corner), np.minimum(regions[a].end, regions[b].end)
        if not labels[a] or labels[a] & labels[b] or (corner >= end).any():
            continue
        seam, radius = usual[b].nearest(usual[a].points).distances < TOUCHING * pixel, 0.0
        if seam.any():
            gaps = fitted[b].nearest(fitted[a].points[seam]).distances
            radius = float(np.clip(np.quantile(gaps, 0.9), CLOSING[0] * pixel, CLOSING[1] * pixel))
        others = [regions[c].within(corner, end).inside for c in regions if not labels[c] & (labels[a] | labels[b])]
        pair = regions[a].within(corner, end).inside, regions[b].within(corner, end).inside
        for name, inside in zip((a, b), _shared(pair, others, radius, image.spacing[::-1]), strict=True):
            own = regions[name]
            own.inside[Region(corner - own.corner, inside).box] = inside
    return regions


def _shared(pair: tuple[Array, Array], others: list[Array], radius: float, spacing: Array) -> tuple[Array, Array]:
    """The pair's overlap, and the gap that a ball of `radius` cannot enter, go to whichever is nearer."""
    first, second = pair
    disputed = first & second
    if not (radius or disputed.any()) or not (first & ~second).any() or not (second & ~first).any():
        return pair
    to_first, to_second = (distance_transform_edt(~one | disputed, spacing) for one in pair)
    reached = np.minimum(to_first, to_second) <= radius
    if radius and not reached.all():
        closed = distance_transform_edt(reached | disputed, spacing) > radius
        between = np.maximum(to_first, to_second) <= 2 * radius
        disputed = disputed | (closed & between & ~np.any([first, second, *others], 0))
    nearer = to_first <= to_second + 1e-6 * spacing.min()
    return np.where(disputed, nearer, first), np.where(disputed, ~nearer, second)
