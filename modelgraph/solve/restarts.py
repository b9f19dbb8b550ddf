"""Starting a fit again from where it ended, which both mends it and shows how stable it is."""

from dataclasses import replace

import numpy as np

from modelgraph.arrays import Array
from modelgraph.detection import occlusion
from modelgraph.kernels.pose import POSE
from modelgraph.shape.pose import compose, freedom, procrustes, radius
from modelgraph.solve.fit import Case, Fit
from modelgraph.solve.fitter import Fitter, Schedule
from modelgraph.solve.start import start_fit

PERTURBATION = 0.8  # of the mean shape's error: how far each number of the pose moves the landmarks
_DIRECTION = np.array([1, -1, 1, 1, -1, 1, -1])


def restart_if_poor(fitter: Fitter, fit: Fit, case: Case, schedule: Schedule) -> Fit:
    """With nothing discounted, as a structure far from its start can pass for an occluder."""
    only_cut = all(view.occlusion and view.occlusion.certain for view in fit.views.values())
    if only_cut or not occlusion.needs_restart(mismatches := _mismatches(fit)):
        return fit
    parts, ended = fitter.parts, {}
    for name, detection in fit.detections.items():
        points = parts.in_world(fit.state, name, fit.placements)
        ended[name] = detection._replace(placement=procrustes(parts.sources[name].mean, points))
    again = start_fit(parts, case, ended, False)
    again.detections, again.rivals, again.start_in_doubt = fit.detections, fit.rivals, True
    fitter.run_steps(again, schedule)
    return again if occlusion.restart_wins(_mismatches(again), mismatches) else fit


def _mismatches(fit: Fit) -> list[float]:
    """How much worse than usual each node matches, hidden parts included."""
    return [max(-own[-1], 0) for own in fit.matches.values()]


def stabilised(fitter: Fitter, fit: Fit, schedule: Schedule) -> Fit:
    """The medoid of the fit and two restarts from opposite sides of it, with its `instability`."""
    fits = [fit, *(_perturbed(fitter, fit, schedule, sign * _DIRECTION) for sign in (1, -1))]
    distances = {}
    for name in fit.views:
        points = np.array([fitter.parts.points(one.state, name) for one in fits])
        distances[name] = np.linalg.norm(points[:, None] - points, axis=-1).sum(1) / (len(fits) - 1)
    medoid = int(
        np.argmin(sum(np.nansum(own, 1) / fitter.parts.sources[name].error for name, own in distances.items()))
    )
    return replace(fits[medoid], instability={name: own[medoid] for name, own in distances.items()})


def _perturbed(fitter: Fitter, fit: Fit, schedule: Schedule, direction: Array) -> Fit:
    """From the mean shape, beside where the fit ended."""
    parts, state = fitter.parts, fit.history[0].copy()
    for name in fit.views:
        source = parts.sources[name]
        levers = np.repeat([1, max(radius(source.mean), 4 * source.error)], [3, 4])
        jitter = PERTURBATION * source.error * direction * freedom(source.dimension) / levers
        move = compose(procrustes(parts.points(state, name), parts.points(fit.state, name)), jitter)
        for key, node in parts.nodes_of(name).items():
            pose = state[parts.spans[key]][:POSE]
            pose[:] = np.where(node.shape.free[:POSE], compose(move, pose), pose)
    known = fit.case, fit.detections, fit.views, fit.placements, fit.pins
    return fitter.run_steps(Fit(*known, state, fit.history[:1], False, rivals=fit.rivals), schedule)
