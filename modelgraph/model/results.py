"""From a finished fit to a `Result` in the user's coordinates."""

import math
from typing import Literal, NamedTuple

import numpy as np

from modelgraph.arrays import Array
from modelgraph.io.image import MIN_SIDE
from modelgraph.io.point_sets import PointSet
from modelgraph.measures.measuring import Measures
from modelgraph.model.inputs import as_image
from modelgraph.model.measured import intervals
from modelgraph.model.result import Orientation, Points, Result, StageResult
from modelgraph.model.state import TrainedState
from modelgraph.shape.pose import ROTATION, SCALE, axis_turns, matrix, procrustes, radius
from modelgraph.solve.fit import Fit, Observation, user_matrix
from modelgraph.solve.fitter import Fitter
from modelgraph.solve.parts import SourceModel
from modelgraph.solve.registration import detailed
from modelgraph.uncertainty.assessment import Assessment, assess
from modelgraph.uncertainty.calibration import Calibration, structures, uncalibrated
from modelgraph.uncertainty.conformal import FEWEST_SCORES, radius95
from modelgraph.uncertainty.evidence import EVIDENCE, PINNED, SEEN, WEAK, cut_distances
from modelgraph.uncertainty.intervals import Sampled
from modelgraph.uncertainty.registration import (
    RegistrationCalibration,
    posterior_of,
    registration_doubts,
    residual_draws,
)
from modelgraph.uncertainty.review import Doubt, doubts, is_novel, size_doubt, spacing_doubt


class _Judged(NamedTuple):
    """One source of a fit, with its lengths in model space."""

    grades: Array
    covariances: Array
    doubts: list[Doubt] = []
    orientation: Orientation | None = None
    sampled: Sampled | None = None


def build_result(fitter: Fitter, fit: Fit, trained: TrainedState, measures: Measures) -> Result:
    parts, images = fitter.parts, fit.case.images
    grids = {name: _stand_in(fitter, fit, name) for name in parts.imaged if name not in fit.case.observations}
    grids |= fit.case.observations
    worlds = [{name: parts.in_world(state, name, fit.placements) for name in parts.sources} for state in fit.history]
    surfaces = {name: seen for name, seen in grids.items() if isinstance(seen, PointSet)}
    worlds[-1] |= {name: detailed(parts, fit, name) for name in surfaces}
    for (name, index), point in fit.case.pins.items():
        worlds[-1][name][index] = point
    stages = [
        StageResult(title, {name: grids[name].to_user(own) if name in grids else own for name, own in world.items()})
        for title, world in zip(["start", *(stage.name for stage in fitter.plan.stages)], worlds, strict=True)
    ]
    sources, judged, assessments = {}, {}, assess(fitter, fit) if images else {}
    for name, source in parts.sources.items():
        to_world = matrix(fit.placements[source.frame], source.dimension)[:-1, :-1]
        known = fitter, fit, name, worlds[-1][name], to_world if measures.names else None
        if surfaces and name not in images:
            judged[name] = _of_registration(*known, trained.registration)
        else:
            judged[name] = _of_image(
                *known, trained.calibrations.get(name) or uncalibrated(parts, name), assessments[name]
            )
        to_user = user_matrix(grids[name])[:-1, :-1] @ to_world if name in grids else to_world
        grades, covariances = np.array(EVIDENCE)[judged[name].grades], to_user @ judged[name].covariances @ to_user.T
        sources[name] = Points(stages[-1].landmarks[name], grades, covariances, radius95(covariances))
    nodes = {name: sources[node.anatomy.source][node.anatomy.indices] for name, node in parts.nodes.items()}
    prefixed = ((f"{name}: " * (len(sources) > 1), doubt) for name, one in judged.items() for doubt in one.doubts)
    found = sorted((doubt._replace(reason=prefix + doubt.reason) for prefix, doubt in prefixed), reverse=True)
    subjects = min((getattr(trained.calibrations.get(name), "subjects", 0) for name in images), default=FEWEST_SCORES)
    doubt, message = float(found[0].size), _message(found, bool(fit.pins), subjects)
    measured = intervals(measures, {name: one.sampled for name, one in judged.items() if one.sampled})
    orientations = {name: one.orientation for name, one in judged.items() if one.orientation}
    status: Literal["ok", "review"] = "review" if doubt > 1 else "ok"
    return Result(sources, nodes, images, stages, status, message, doubt, measured, orientations, surfaces)


def _of_image(
    fitter: Fitter,
    fit: Fit,
    name: str,
    world: Array,
    to_world: Array | None,
    calibration: Calibration,
    assessment: Assessment,
) -> _Judged:
    """Or of a source that is predicted from others' images. `to_world` is None if nothing is measured."""
    parts, source = fitter.parts, fitter.parts.sources[name]
    prediction = calibration.predicted(assessment, structures(parts, name))
    beyond = cut_distances(fitter, fit, name, assessment.grades) < radius95(prediction.covariances)
    grades = np.where(beyond & (assessment.grades == SEEN), WEAK, assessment.grades)
    if not (image := fit.case.images.get(name)):
        return _Judged(grades, prediction.covariances)
    pose, detection = _pose(source, world, fit.placements[source.frame]), fit.detections[name]
    orientation = Orientation(_degrees(pose, source.dimension), detection.mirrored, detection.inverted)
    novel, sampled = is_novel(calibration, assessment), None
    spacing = Doubt(0, "") if novel else spacing_doubt(source, image, pose[SCALE])
    found = [spacing, *doubts(parts, fit, name, calibration, assessment._replace(grades=grades), prediction)]
    if to_world is not None:
        upright = _nearest_axes(pose, source.dimension) if detection.turned else np.eye(source.dimension)
        residuals = calibration.residuals * prediction.inflation[:, None] @ to_world.T
        scaled = spacing.size <= 1 and (image.units == "mm" or source.units != "mm")
        points = np.where((grades != PINNED)[:, None] & novel, np.nan, world) @ upright
        sampled = Sampled(points, residuals @ upright, calibration.effective_size, grades, image.units, scaled)
    return _Judged(grades, prediction.covariances, found, orientation, sampled)


def _of_registration(
    fitter: Fitter, fit: Fit, name: str, world: Array, to_world: Array | None, calibration: RegistrationCalibration
) -> _Judged:
    """Of a source with no image, in a fit to surfaces, outlines or pins."""
    source, posterior = fitter.parts.sources[name], posterior_of(fitter, fit, name)
    widening, seen = calibration.widening(posterior), fit.case.observations.get(name)
    judged = _Judged(posterior.grades, widening[:, None, None] ** 2 * posterior.covariances)
    if not isinstance(seen, PointSet):
        return judged
    pose, sampled = _pose(source, world, fit.placements[source.frame]), None
    found = list(registration_doubts(fitter, fit, name, posterior, calibration))
    if seen.units == "mm":
        found.append(size_doubt(source, pose[SCALE], "check its units"))
    if to_world is not None:
        # The pose is arbitrary, so measures that read the axes take those of the training shapes.
        upright = matrix(np.append(pose[:SCALE], 0), source.dimension)[:-1, :-1]
        residuals = residual_draws(fitter.parts, fit, name) * widening[:, None] @ to_world.T
        sampled = Sampled(world @ upright, residuals @ upright, len(residuals), posterior.grades, seen.units, True)
    orientation = Orientation(_degrees(pose, source.dimension), seen.reoriented, False)
    return judged._replace(doubts=found, orientation=orientation, sampled=sampled)


def _message(found: list[Doubt], pinned: bool, subjects: int) -> str:
    reasons = [doubt.reason for doubt in found if doubt.size > 1]
    if reasons and pinned:
        reasons.append("check that the pins agree with the image")
    if not reasons and subjects < FEWEST_SCORES:
        reasons.append(f"radii and intervals are wide, as {subjects} subjects are too few to show a 95% bound")
    return "; ".join(reasons)


def _stand_in(fitter: Fitter, fit: Fit, source: str) -> Observation:
    """For an absent source, so that its landmarks are in the pixels that the graph's `spacing` gives."""
    dimension = fitter.parts.sources[source].dimension
    return as_image(np.zeros((MIN_SIDE,) * dimension), fitter.plan.graph.sources[source], fit.case.name, dimension)


def _pose(source: SourceModel, world: Array, placement: Array) -> Array:
    """The rotation and size of the fitted landmarks, or the start's if they are too few to have any."""
    if (known := ~np.isnan(world[:, 0])).sum() <= 2:
        return placement
    pose = procrustes(source.mean[known], world[known], "rigid")
    pose[SCALE] = math.log((radius(world[known]) + 1e-9) / (radius(source.mean[known]) + 1e-9))
    return pose


def _degrees(pose: Array, dimension: int) -> float:
    return math.degrees(pose[ROTATION][2] if dimension == 2 else np.linalg.norm(pose[ROTATION]))


def _nearest_axes(pose: Array, dimension: int) -> Array:
    """The rotation by quarter turns that is nearest to the pose's. Rows of points times it are turned back."""
    rotation = matrix(pose, dimension)[:-1, :-1]
    return max(axis_turns(dimension), key=lambda turn: np.vdot(turn, rotation))
