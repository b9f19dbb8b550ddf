"""From a finished fit to a `Result` in the user's coordinates."""

import math
from collections.abc import Mapping
from itertools import permutations, product

import numpy as np

from modelgraph.arrays import Array
from modelgraph.io.image import MIN_SIDE
from modelgraph.measures.measuring import Measures
from modelgraph.model.inputs import as_image
from modelgraph.model.measured import intervals
from modelgraph.model.result import Orientation, Points, Result, StageResult
from modelgraph.shape.pose import ROTATION, SCALE, matrix, procrustes, radius
from modelgraph.solve.fit import Fit, Observation
from modelgraph.solve.fitter import Fitter
from modelgraph.solve.parts import SourceModel
from modelgraph.uncertainty.assessment import assess
from modelgraph.uncertainty.calibration import Calibration, structures, uncalibrated
from modelgraph.uncertainty.conformal import FEWEST_SUBJECTS, radius95
from modelgraph.uncertainty.evidence import EVIDENCE, PINNED, within_reach_of_a_cut
from modelgraph.uncertainty.intervals import Sampled
from modelgraph.uncertainty.review import Doubt, doubts, is_novel, spacing_doubt


def build_result(fitter: Fitter, fit: Fit, calibrations: Mapping[str, Calibration], measures: Measures) -> Result:
    parts, images = fitter.parts, fit.case.images
    grids = {name: fit.case.observations.get(name) or _stand_in(fitter, fit, name) for name in parts.imaged}
    worlds = [{name: parts.in_world(state, name, fit.placements) for name in parts.sources} for state in fit.history]
    for (name, index), point in fit.case.pins.items():
        worlds[-1][name][index] = point
    stages = [
        StageResult(title, {name: grids[name].to_user(own) if name in grids else own for name, own in world.items()})
        for title, world in zip(["start", *(stage.name for stage in fitter.plan.stages)], worlds, strict=True)
    ]
    sources, sampled, orientations, found, subjects = {}, {}, {}, [], []
    for name, assessment in assess(fitter, fit).items():
        source, world = parts.sources[name], worlds[-1][name]
        calibration = calibrations.get(name) or uncalibrated(parts, name)
        prediction = calibration.predicted(assessment, structures(parts, name))
        grades = within_reach_of_a_cut(fitter, fit, name, assessment.grades, radius95(prediction.covariances))
        to_world = matrix(fit.placements[source.frame], source.dimension)[:-1, :-1]
        to_user = _user_axes(grids[name]) @ to_world if name in grids else to_world
        covariances = to_user @ prediction.covariances @ to_user.T
        sources[name] = Points(
            stages[-1].landmarks[name], np.array(EVIDENCE)[grades], covariances, radius95(covariances)
        )
        if not (image := images.get(name)):
            continue
        pose, detection = _pose(source, world, fit.placements[source.frame]), fit.detections[name]
        orientations[name] = Orientation(_degrees(pose, source.dimension), detection.mirrored, detection.inverted)
        novel = is_novel(calibration, assessment)
        spacing = Doubt(0, "") if novel else spacing_doubt(source, image, pose[SCALE])
        own = [spacing, *doubts(parts, fit, name, calibration, assessment._replace(grades=grades), prediction)]
        found += [one._replace(reason=f"{name}: " * (len(parts.sources) > 1) + one.reason) for one in own]
        subjects.append(calibration.subjects)
        if measures.names:
            upright = _nearest_axes(pose, source.dimension) if detection.turned else np.eye(source.dimension)
            residuals = calibration.residuals * prediction.inflation[:, None] @ to_world.T
            scaled = spacing.size <= 1 and (image.units == "mm" or source.units != "mm")
            points = np.where((grades != PINNED)[:, None] & novel, np.nan, world) @ upright
            sampled[name] = Sampled(
                points, residuals @ upright, calibration.effective_size, grades, image.units, scaled
            )
    nodes = {name: sources[node.anatomy.source][node.anatomy.indices] for name, node in parts.nodes.items()}
    found.sort(reverse=True)
    doubt, message = float(found[0].size), _message(found, bool(fit.pins), min(subjects))
    measured = intervals(measures, sampled)
    return Result(
        sources, nodes, images, stages, "review" if doubt > 1 else "ok", message, doubt, measured, orientations
    )


def _message(found: list[Doubt], pinned: bool, subjects: int) -> str:
    reasons = [doubt.reason for doubt in found if doubt.size > 1]
    if reasons and pinned:
        reasons.append("check that the pins agree with the image")
    if not reasons and subjects < FEWEST_SUBJECTS:
        reasons.append(f"radii and intervals are wide, as {subjects} subjects are too few to show a 95% bound")
    return "; ".join(reasons)


def _stand_in(fitter: Fitter, fit: Fit, source: str) -> Observation:
    """For an absent source, so that its landmarks are in the pixels that the graph's `spacing` gives."""
    dimension = fitter.parts.sources[source].dimension
    return as_image(np.zeros((MIN_SIDE,) * dimension), fitter.plan.graph.sources[source], fit.case.name, dimension)


def _user_axes(observation: Observation) -> Array:
    ends = observation.to_user(np.eye(observation.dimension + 1, observation.dimension, -1))
    return (ends[1:] - ends[0]).T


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
    turns = (
        np.eye(dimension)[list(order)] * signs
        for order, signs in product(permutations(range(dimension)), product([1, -1], repeat=dimension))
    )
    rotation = matrix(pose, dimension)[:-1, :-1]
    return max((turn for turn in turns if np.linalg.det(turn) > 0), key=lambda turn: np.vdot(turn, rotation))
