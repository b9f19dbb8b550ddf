"""Fitting to surfaces, outlines and pins: a search for the pose, then the solver's steps from the likely ones."""

import math
from collections.abc import Iterator
from dataclasses import replace
from functools import lru_cache
from typing import TYPE_CHECKING

import numpy as np

from modelgraph.arrays import Array
from modelgraph.errors import InputError
from modelgraph.io.point_sets import PointSet
from modelgraph.io.views import BehindCamera, Outline
from modelgraph.kernels.pose import POSE
from modelgraph.shape.pose import SCALE, compose, place, procrustes, radius, relative, translation
from modelgraph.shape.silhouettes import planes_through
from modelgraph.solve.detail import detail
from modelgraph.solve.fit import Case, Fit, Pair, user_matrix
from modelgraph.solve.fitter import Fitter
from modelgraph.solve.parts import Parts

if TYPE_CHECKING:
    from modelgraph.detection.pose_search import Hypothesis, PoseSearch

SUPPORT_PLANES = 24  # of an outline, for the search
MIRROR_PENALTY = 3.0  # the log odds for data of the right handedness
RIVAL_COSTS = {"surface": 5.0, "views": 12.0}  # above the best hypothesis's, up to which another is fitted too
MOST_HYPOTHESES = 5
EVIDENCE = 60  # how many independent points the data are worth, at most, in choosing between fits
LEAST_SIZE, MOST_SIZE = 0.12, 3  # of the model's radius: what a scan in the model's units may have
UNITS = {"metres": 1e-3, "centimetres": 0.1, "inches": 1 / 25.4, "micrometres": 1e3}


def registered(fitter: Fitter, fit: Fit) -> Fit:
    """It goes on from a fit of the case's images, which may be none."""
    fit.case = _with_fitted_outlines(fitter, fit)
    sources = [name for name, seen in fit.case.observations.items() if isinstance(seen, PointSet)]
    if not sources:
        return fit
    starts = {}
    for name in sources:
        starts[name] = list(_starts(fitter, fit, name))
        fit = _started(fitter.parts, fit, name, *starts[name][0])
    best = _finished(fitter, fit)
    for name in sources:
        others = [_started(fitter.parts, fit, name, *start) for start in starts[name][1:]]
        tried = [(best, fit), *((_finished(fitter, one), one) for one in others)]
        (best, fit), *rest = sorted(tried, key=lambda pair: cost(fitter, pair[0], name))
        best.rivals = tried[0][0].rivals | {name: [one for one, _ in rest]}
    return best


def _finished(fitter: Fitter, start: Fit) -> Fit:
    fit = fitter.run_steps(replace(start.copy(), history=start.history[:1]), fitter.registration)
    fit.path = start.path
    return fit


def cost(fitter: Fitter, fit: Fit, source: str) -> float:
    """A fit's negative log probability, up to a constant."""
    parts, seen = fitter.parts, fit.case.observations[source]
    assert isinstance(seen, PointSet)
    nodes = parts.nodes_of(source)
    distances = np.concatenate(
        [np.zeros(0), *(own.distances for pair, own in fit.planes.items() if pair.node in nodes)]
    )
    misfit = np.log1p((3 * distances / parts.sources[source].error) ** 2).sum() * min(
        EVIDENCE / (len(distances) or 1), 1
    )
    return float(misfit + sum(deformation(parts, fit, name) for name in nodes) / 2 + MIRROR_PENALTY * seen.reoriented)


def user_points(parts: Parts, fit: Fit, source: str) -> Array:
    """A source's landmarks in the user's coordinates, with the detail that a dense surface adds."""
    return fit.case.observations[source].to_user(detailed(parts, fit, source))


def detailed(parts: Parts, fit: Fit, source: str) -> Array:
    """The same in the world."""
    points, seen = parts.points(fit.state, source), fit.case.observations.get(source)
    for name, node in parts.nodes_of(source).items() if isinstance(seen, PointSet) and len(seen.given) else ():
        if planes := fit.planes.get(Pair(name, name)):
            points[node.anatomy.indices] += detail(points[node.anatomy.indices], planes)
    return place(fit.placements[parts.sources[source].frame], points)


def deformation(parts: Parts, fit: Fit, node: str) -> float:
    """The squared Mahalanobis distance of a node's shape."""
    return float((fit.state[parts.spans[node]][POSE:] ** 2 / parts.nodes[node].shape.variances).sum())


def _with_fitted_outlines(fitter: Fitter, fit: Fit) -> Case:
    """A view's fitted nodes become outlines, and the source of any outline is present."""
    graph, parts, case = fitter.plan.graph, fitter.parts, fit.case
    outlines, present = dict(case.outlines), {}
    for name, node in graph.outlines.items():
        source = graph.source_of(node)
        if source in fit.views and source in case.cameras and name not in case.excluded:
            own = parts.nodes[name].anatomy
            points = parts.in_world(fit.state, source, fit.placements)[own.indices][max(own.outlines, key=len)]
            outlines[name] = Outline.through(case.images[source].to_user(points))
        if name in outlines:
            present[graph.sources[source].view_of or ""] = PointSet(np.zeros((0, 3)))
    return case._replace(observations=present | dict(case.observations), outlines=outlines)


def _starts(fitter: Fitter, fit: Fit, source: str) -> Iterator[tuple[Array, Array, bool]]:
    """The likely ones first: the source's pose, what is added to the state, and whether it is mirrored."""
    parts, seen = fitter.parts, fit.case.observations[source]
    assert isinstance(seen, PointSet)
    pins = {key[1]: point for key, point in fit.case.pins.items() if key[0] == source}
    planes = _support_planes(fitter, fit, source)
    if pins and (pose := _pose_of_pins(parts, source, pins, needed=not len(seen.given) and not planes)) is not None:
        yield pose, 0 * fit.state, False
        if not len(seen.given) and not planes:
            return
    search, directions, sizes = _search(parts, source)
    if len(seen.given):
        _check_size(seen, search.surface.points)
        kind, ranked = "surface", search.on_points(seen.points)
    else:
        kind, ranked = "views", search.within_planes(*map(np.concatenate, zip(*planes, strict=True)))

    def penalised(one: "Hypothesis") -> float:
        return one.cost + MIRROR_PENALTY * one.mirrored

    for one in sorted(ranked, key=penalised)[:MOST_HYPOTHESES]:
        if penalised(one) <= min(map(penalised, ranked)) + RIVAL_COSTS[kind]:
            size = math.log(max(1 + one.coefficients @ sizes, 0.5)) + parts.sources[source].sizes[0]
            yield np.append(one.pose[:SCALE], size), one.coefficients @ directions, one.mirrored


def _started(parts: Parts, fit: Fit, source: str, pose: Array, change: Array, mirrored: bool) -> Fit:
    """The first of a frame's sources places it."""
    frame, fit, seen = parts.sources[source].frame, fit.copy(), fit.case.observations[source]
    assert isinstance(seen, PointSet)
    if seen.reoriented != mirrored:
        fit.case = fit.case.seen_as({source: replace(seen, reoriented=mirrored)})
    present = [*fit.views, *(name for name, one in fit.case.observations.items() if isinstance(one, PointSet))]
    if source == next(name for name in present if parts.sources[name].frame == frame):
        fit.placements = fit.placements | {frame: pose}
    fit.state, fit.history[0] = fit.state.copy(), fit.history[0].copy()
    for name, node in parts.nodes_of(source).items():
        own = node.rest + change[parts.spans[name]]
        own[:POSE] = np.where(node.shape.free[:POSE], compose(relative(fit.placements[frame], pose), own), own[:POSE])
        if node.shape.align == "rigid":
            own[SCALE] = -fit.placements[frame][SCALE]
        fit.state[parts.spans[name]] = fit.history[0][parts.spans[name]] = own
    return fit


def _pose_of_pins(parts: Parts, source: str, pins: dict[int, Array], needed: bool) -> Array | None:
    mean, points = parts.points(parts.rest, source)[list(pins)], np.array(list(pins.values()))
    dimension = points.shape[1]
    if min(np.linalg.matrix_rank(own - own.mean(0), 1e-6 * radius(own)) for own in (mean, points)) >= dimension - 1:
        return procrustes(mean, points)
    if len(parts.sources[source].mean) < dimension:
        return translation((points - mean).mean(0))
    if needed:
        more = "3 or more that are not on one line" if dimension == 3 else "2 or more"
        raise InputError(f'too few landmarks of "{source}" are pinned to tell how it lies. Give {more}.')
    return None


def _support_planes(fitter: Fitter, fit: Fit, source: str) -> list[tuple[Array, Array]]:
    """For each outline of the source, planes through its camera's centre that touch its convex hull."""
    graph, found = fitter.plan.graph, dict[str, list[Array]]()
    turns = np.exp(2j * np.pi * np.arange(SUPPORT_PLANES) / SUPPORT_PLANES)[:, None].view(float)
    for name, outline in fit.case.outlines.items():
        if graph.sources[view := graph.source_of(graph.outlines[name])].view_of == source:
            found.setdefault(view, []).append(outline.points)
    planes, to_user = [], user_matrix(fit.case.observations[source])
    for view, own in found.items():
        points = np.vstack(own)
        planes.append(planes_through(fit.case.cameras[view] @ to_user, points[(turns @ points.T).argmax(1)], turns))
    if len(planes) > 1:
        normals, offsets = map(np.concatenate, zip(*planes, strict=True))
        centre = np.append(np.linalg.lstsq(normals, offsets)[0], 1)
        if behind := [view for view in found if fit.case.cameras[view][2] @ to_user @ centre <= 0]:
            raise BehindCamera(behind[0])
    return planes


def _check_size(seen: PointSet, mean: Array) -> None:
    cloud = seen.points
    size = float(np.median(np.linalg.norm(cloud - np.median(cloud, 0), axis=1))) / radius(mean)
    if not LEAST_SIZE < size < MOST_SIZE:
        unit = min(UNITS, key=lambda unit: abs(math.log(size / UNITS[unit] + 1e-300)))
        raise InputError(f"{seen.name}: is {size:.2g} times the model's size, as if it were in {unit}. Scale it to mm.")


@lru_cache(16)
def _search(parts: Parts, source: str) -> tuple["PoseSearch", Array, Array]:
    """At the usual size in the world. For each of its modes, the change of the state, and of the relative size."""
    from modelgraph.detection.pose_search import MODES, PoseSearch
    from modelgraph.shape.surfaces import Surface

    nodes = {name: node for name, node in parts.nodes_of(source).items() if node.anatomy.surface is not None}
    if not nodes:
        raise InputError(f'no node of "{source}" has a surface to fit. Train it from meshes.')
    model = parts.sources[source]
    faces = np.vstack([node.anatomy.indices[node.anatomy.surface] for node in nodes.values()])
    deviations = np.zeros(len(parts.rest))
    for name, node in nodes.items():
        deviations[parts.spans[name]][POSE:] = np.sqrt(node.shape.variances)
    main = np.argsort(-deviations)[: MODES - 1]
    directions, sizes = np.zeros((len(main) + 1, len(deviations))), np.zeros(len(main) + 1)
    directions[np.arange(1, len(main) + 1), main] = deviations[main]
    sizes[0] = model.sizes[1] * any(node.shape.free[SCALE] for node in nodes.values())
    mean, *moved = (np.nan_to_num(parts.points(parts.rest + step, source)) for step in directions)
    zoom = math.exp(model.sizes[0])
    modes = zoom * np.array([sizes[0] * mean, *(points - mean for points in moved)])
    return PoseSearch(Surface(zoom * mean, faces), modes, zoom * model.error), directions, sizes
