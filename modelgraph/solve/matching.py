"""Matching nodes with surfaces, outlines and pins. Each match says that a place on a node lies in a plane."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from modelgraph.arrays import Array
from modelgraph.io.point_sets import PointSet
from modelgraph.io.views import Outline
from modelgraph.shape.pose import matrix, unplace
from modelgraph.shape.silhouettes import Silhouette, planes_through, silhouette
from modelgraph.solve.fit import Fit, Pair, user_matrix
from modelgraph.solve.parts import Parts
from modelgraph.spec import Graph

ANNEALING = (20, 40, 80, 160, 200, 200, 200, 200)
"""How many independent points the data count as, step by step, so that the main modes move before the fine ones.

No data count as more than the last, as what a shape model cannot follow is alike at neighbouring points.
"""
MATCHED = (200, 200, 300, 500, 500, 1000, 1000, 4000)  # points of a cloud, step by step
SCALES = len(ANNEALING)
LEAST_NOISE = 0.15  # of the mean shape's error: what a shape model cannot follow
STRAY_DISTANCE = 4  # standard deviations, at which a point has a quarter of its weight
NORMAL_WEIGHT = 2  # of the mean shape's error: how far apart two places count whose normals differ by a radian


class Planes(NamedTuple):
    """A row for each match, in model space."""

    vertices: Array
    """(m, 3) of the node's landmarks, whose mean by `shares` is the place."""
    shares: Array
    normals: Array
    gaps: Array
    """From the place to its plane, along the normal."""
    distances: Array
    """From the place to what it is matched with."""
    precisions: Array

    def places(self, points: Array) -> Array:
        return np.einsum("mk,mkd->md", self.shares, points[self.vertices])

    def rows(self, chosen: Array) -> "Planes":
        return Planes(*(own[chosen] for own in self))


def matched(graph: Graph, parts: Parts, fit: Fit, scale: int) -> dict[Pair, Planes]:
    found: dict[Pair, list[Planes]] = {}
    for source, seen in fit.case.observations.items():
        if isinstance(seen, PointSet):
            for name, planes in (*_with_cloud(parts, fit, source, seen, scale), *_with_pins(parts, fit, source)):
                found.setdefault(Pair(name, name), []).append(planes)
    for name, outline in fit.case.outlines.items():
        solid, camera = graph.outlines[name].outline_of or "", camera_of(graph, parts, fit, name)
        seen_as = silhouette(_points(parts, fit, solid), parts.nodes[solid].anatomy, camera)
        found[Pair(name, solid)] = [_with_outline(parts, fit, solid, seen_as, camera, outline, scale)]
        if graph.source_of(graph.outlines[name]) in fit.views:
            found[Pair(name, name)] = [_with_silhouette(parts, fit, name, seen_as, scale)]
    return {pair: Planes(*map(np.concatenate, zip(*own, strict=True))) for pair, own in found.items()}


def camera_of(graph: Graph, parts: Parts, fit: Fit, outline: str) -> Array:
    """From model space to the pixels of an outline's view."""
    view = graph.source_of(graph.outlines[outline])
    source = graph.sources[view].view_of or ""
    return (
        fit.case.cameras[view]
        @ user_matrix(fit.case.observations[source])
        @ matrix(fit.placements[parts.sources[source].frame], 3)
    )


def _points(parts: Parts, fit: Fit, node: str) -> Array:
    return parts.nodes[node].shape.instance(fit.state[parts.spans[node]])


def _with_cloud(parts: Parts, fit: Fit, source: str, seen: PointSet, scale: int) -> Iterator[tuple[str, Planes]]:
    """Each point goes to the nearest place on any of the source's surfaces."""
    if not len(seen.given):
        return
    from modelgraph.shape.surfaces import Surface

    cloud = seen.to_world(seen.given[: MATCHED[scale]])
    cloud = unplace(fit.placements[parts.sources[source].frame], cloud)
    found = {}
    for name, node in parts.nodes_of(source).items():
        if node.anatomy.surface is not None and name not in fit.case.excluded:
            surface = Surface(_points(parts, fit, name), node.anatomy.surface)
            places, cells, distances = surface.nearest(cloud, 4)
            vertices = surface.cells[cells]
            corners = surface.points[vertices] - places[:, None]
            sides = np.cross(np.roll(corners, 1, 1), np.roll(corners, 2, 1))
            areas, normals = np.linalg.norm(sides, axis=2) + 1e-30, sides.sum(1)
            normals /= np.linalg.norm(normals, axis=1, keepdims=True) + 1e-30
            found[name] = (
                vertices,
                areas / areas.sum(1, keepdims=True),
                normals,
                ((cloud - places) * normals).sum(1),
                distances,
            )
    distances = np.array([own[-1] for own in found.values()])
    precisions = _precisions(distances.min(0), parts.sources[source].error, len(cloud), scale)
    for index, (name, own) in enumerate(found.items()):
        yield name, Planes(*own, precisions).rows(distances.argmin(0) == index)


def _precisions(distances: Array, error: float, count: int, scale: int) -> Array:
    """By a robust estimate of the noise, and Geman and McClure's weights. The matches come from `count` points."""
    noise = max(1.48 * float(np.median(distances)), LEAST_NOISE * error)
    stray = STRAY_DISTANCE * max(noise, error * ANNEALING[0] / ANNEALING[scale])
    return min(ANNEALING[scale], count) / len(distances) / (noise * (1 + (distances / stray) ** 2)) ** 2


def _with_pins(parts: Parts, fit: Fit, source: str) -> Iterator[tuple[str, Planes]]:
    """A pin is a plane across each axis."""
    model, pins = parts.sources[source], {key[1]: point for key, point in fit.case.pins.items() if key[0] == source}
    if not pins:
        return
    pinned = np.full(model.mean.shape, np.nan)
    pinned[list(pins)] = unplace(fit.placements[model.frame], np.array(list(pins.values())))
    for name, node in parts.nodes_of(source).items():
        if len(own := np.flatnonzero(~np.isnan(pinned[node.anatomy.indices, 0]))):
            gaps = (pinned[node.anatomy.indices] - _points(parts, fit, name))[own].ravel()
            vertices, normals = np.repeat(own, model.dimension), np.tile(np.eye(model.dimension), (len(own), 1))
            precisions = np.full(len(gaps), (LEAST_NOISE * model.error) ** -2)
            yield name, Planes(*_at(vertices, vertices), normals, gaps, np.abs(gaps), precisions)


def _at(first: Array, second: Array) -> tuple[Array, Array]:
    """The vertices and shares of the places halfway between these."""
    return np.c_[first, second, second], np.tile([0.5, 0.5, 0], (len(first), 1))


def _with_outline(
    parts: Parts, fit: Fit, name: str, own: Silhouette, camera: Array, outline: Outline, scale: int
) -> Planes:
    """Both ways. The plane is the one through the camera's centre that touches the outline."""
    points, error = _points(parts, fit, name), parts.sources[parts.nodes[name].anatomy.source].error
    # One pixel's size at the node, which puts distances in the picture into model space.
    pixel = float(
        np.abs(camera[2] @ np.append(points.mean(0), 1)) / np.linalg.svd(_across(camera), compute_uv=False).mean()
    )
    ours, theirs = (np.c_[one.points * pixel, one.normals * NORMAL_WEIGHT * error] for one in (own, outline))
    edges = np.append(np.arange(len(ours)), _nearest(theirs, ours))
    places = np.append(_nearest(ours, theirs), np.arange(len(theirs)))
    normals, offsets = planes_through(camera, outline.points[places], outline.normals[places])
    gaps = offsets - (points[own.edges[edges]].mean(1) * normals).sum(1)
    precisions = _precisions(np.abs(gaps), error, outline.given, scale)
    return Planes(*_at(*own.edges[edges].T), normals, gaps, np.abs(gaps), precisions)


def _across(camera: Array) -> Array:
    """Its first two rows' parts that are square to the line of sight."""
    sight = camera[2, :3] / (np.linalg.norm(camera[2, :3]) + 1e-300)
    return camera[:2, :3] - np.outer(camera[:2, :3] @ sight, sight)


def _with_silhouette(parts: Parts, fit: Fit, name: str, own: Silhouette, scale: int) -> Planes:
    """A node in an image is held to the silhouette of its 3D node."""
    source = parts.nodes[name].anatomy.source
    view, points = fit.views[source], _points(parts, fit, name)
    starts, ends = (
        unplace(view.placement, view.image.to_world(own.points + side * own.normals[:, ::-1] * [1, -1]))
        for side in (0, 1)
    )
    nearest = _nearest(points, starts)
    normals = (ends - starts)[nearest, ::-1] * [1, -1]
    normals /= np.linalg.norm(normals, axis=1, keepdims=True)
    gaps, every = ((starts[nearest] - points) * normals).sum(1), np.arange(len(points))
    precisions = _precisions(np.abs(gaps), parts.sources[source].error, len(points), scale)
    return Planes(*_at(every, every), normals, gaps, np.abs(gaps), precisions)


def _nearest(points: Array, among: Array) -> Array:
    return ((among**2).sum(1) - 2 * points @ among.T).argmin(1)
