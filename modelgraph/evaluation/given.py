"""What a fit is given of a test case that has shapes alone: observations simulated from its labels."""

import zlib
from collections.abc import Mapping
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from modelgraph.arrays import Array
from modelgraph.compiler import Plan
from modelgraph.data.dataset import Labelled
from modelgraph.errors import InputError, suggest
from modelgraph.io.point_sets import PointSet, sampled
from modelgraph.model import Model, Result
from modelgraph.model.cases import observation_of
from modelgraph.model.model import leaves_of
from modelgraph.shape.anatomy import Anatomy
from modelgraph.shape.pose import place, procrustes
from modelgraph.solve.fit import Observation
from modelgraph.training.simulation import simulated

KINDS = ("cloud", "sparse", "part", "views", "view", "pins")
USUAL = "usual"  # views if there are any, else a cloud if there is a surface, else pins
CLOUD_POINTS, SPARSE_POINTS = 1000, 60
SPARSE_NOISE = 0.5  # mm, as of a tracked probe
MISSING_SHARE = 0.2  # of a part's length

Given = Mapping[str, str]
"""A kind for each generic node that is observed."""


class Shape(NamedTuple):
    """The labels of a source with no image."""

    points: Array
    """In the user's coordinates."""
    space: Observation


def given_in(plan: Plan, text: str) -> Given:
    """From `KIND`, or `NAME=KIND,…` with the names of nodes or sources. With no text, images are fitted if any are."""
    graph = plan.graph
    sources = {name: graph.source_of(node) for name, node in graph.generic.items()}
    bare = [name for name, source in sources.items() if not graph.sources[source].images]
    if not text:
        return dict.fromkeys(bare, USUAL) if len(bare) == len(sources) else {}
    given: dict[str, str] = {}
    for item in text.split(","):
        name, _, kind = (word.strip() for word in item.rpartition("="))
        if kind not in KINDS:
            raise InputError(f'--given {text}: there is no kind "{kind}".{suggest(kind, KINDS)}')
        try:
            nodes = [n for n in sources if sources[n] == name] or leaves_of(plan, [name]) if name else bare
        except InputError as error:
            raise InputError(f"--given {text}: {error}") from error
        if not (nodes := [node for node in bare if node in nodes]):
            raise InputError(f'--given {text}: is for shapes alone, but "{name or graph.name}" has images.')
        if kind.startswith("view") and {one.outline_of for one in graph.outlines.values()}.isdisjoint(nodes):
            raise InputError(f'--given {text}: no node is an `outline_of` "{nodes[0]}".')
        if kind.startswith("view") and any(one.view_of and one.images for one in graph.sources.values()):
            raise InputError(f"--given {text}: its views have images. Leave --given out, to fit those.")
        given |= dict.fromkeys(nodes, kind)
    return given


def shapes_of(model: Model, case: str, labelled: Mapping[str, Labelled]) -> dict[str, Shape]:
    spaces = {
        name: (one.points, observation_of(model.graph, model.parts, name, None, case, None, {}))
        for name, one in labelled.items()
        if not one.image and one.points is not None
    }
    return {name: Shape(space.to_user(points), space) for name, (points, space) in spaces.items()}


def observed(
    model: Model, case: str, shapes: Mapping[str, Shape], given: Given, excluded: frozenset[str]
) -> tuple[dict[str, Any], dict[str, Shape]]:
    """The arguments of `Model.fit`, and the shapes in the random pose in which those show them.

    A case's pose and points depend on its name alone, so they are the same for every graph and fold.
    """
    graph, posed = model.graph, {}
    seen: dict[str, Any] = {"image": {}, "pins": {}, "cameras": {}, "exclude": set()}
    for source, shape in shapes.items():
        posed[source] = shape = _posed(shape, _random(graph.seed, case, graph.frame_of(source)))
        nodes, random = model.parts.nodes_of(source), _random(graph.seed, case, f"points of {source}")
        own = {name: node.anatomy for name, node in nodes.items() if name in given and name not in excluded}
        if not own:
            continue
        seen["exclude"] |= nodes.keys() - own.keys()
        kinds = {name: _kind(model, name, given[name]) for name in own}
        clouds = [_cloud(shape.points, own[name], kind, random) for name, kind in kinds.items() if kind in KINDS[:3]]
        if clouds:
            seen["image"][source] = np.vstack(clouds)
        for kind in (kind for kind in KINDS[3:] if kind in kinds.values()):
            chosen = {name: anatomy for name, anatomy in own.items() if kinds[name] == kind}
            if kind == "pins":
                known = np.flatnonzero(np.isfinite(shape.points).all(1))
                chosen = {n: replace(one, indices=np.intersect1d(one.indices, known)) for n, one in chosen.items()}
            made = simulated(graph, source, chosen, shape.points, kind, random)
            seen["image"] |= {graph.source_of(graph.outlines[name]): one for name, one in made.outlines.items()}
            seen["pins"] |= made.pins
            seen["cameras"] |= made.cameras
    if not seen["image"] and not seen["pins"]:
        raise InputError("it has none of the nodes that are given.")
    return seen, posed


def _random(seed: int, *names: str) -> np.random.Generator:
    return np.random.default_rng([seed, zlib.crc32(ascii(names).encode())])


def _posed(shape: Shape, random: np.random.Generator) -> Shape:
    from scipy.spatial.transform import Rotation

    if shape.space.dimension == 2:
        return shape
    turn = Rotation.from_quat(random.normal(size=4)).as_matrix()
    return shape._replace(points=shape.points @ turn.T + random.normal(0, 100, 3))


def _kind(model: Model, node: str, kind: str) -> str:
    has_surface = model.parts.nodes[node].anatomy.surface is not None
    if kind == USUAL:
        viewed = any(one.outline_of == node for one in model.graph.outlines.values())
        return "views" if viewed else "cloud" if has_surface else "pins"
    if kind != "pins" and not has_surface:
        raise InputError(f'"{node}" has no surface, so it can only be given as pins.')
    return kind


def _cloud(points: Array, anatomy: Anatomy, kind: str, random: np.random.Generator) -> Array:
    cloud = sampled(points[anatomy.indices], anatomy.surface, anatomy.source)
    if kind == "sparse":
        return cloud[:SPARSE_POINTS] + random.normal(0, SPARSE_NOISE, (SPARSE_POINTS, 3))
    if kind == "part":
        heights = cloud @ np.linalg.svd(cloud - cloud.mean(0), full_matrices=False)[2][0] * random.choice([-1, 1])
        cloud = cloud[heights >= heights.min() + MISSING_SHARE * np.ptp(heights)]
    return cloud[:CLOUD_POINTS]


def comparable(model: Model, result: Result, shapes: Mapping[str, Shape], predicted: bool) -> dict[str, Shape]:
    """Those that the fit observed, and with `predicted` the rest too.

    Nothing tells where a source lies if none of its frame is observed, so its labels are moved rigidly onto the fit.
    """
    frames, found = set(map(model.graph.frame_of, result.surfaces)), {}
    for source, shape in shapes.items():
        if source in result.surfaces:
            found[source] = shape
        elif predicted:  # such a result is in the world
            fitted, points = result.sources[source].landmarks, shape.space.to_world(shape.points)
            if model.graph.frame_of(source) not in frames:
                known = np.isfinite(fitted + points).all(1)
                points = place(procrustes(points[known], fitted[known], "rigid"), points)
            found[source] = Shape(points, PointSet(points[:0], np.eye(points.shape[1] + 1), shape.space.units))
    return found
