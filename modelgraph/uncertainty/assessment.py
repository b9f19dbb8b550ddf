"""What a fit itself shows of its error, with no label."""

from typing import NamedTuple

import numpy as np

from modelgraph.arrays import Array
from modelgraph.detection.protocol import Detection
from modelgraph.shape.pose import unplace
from modelgraph.solve.fit import Fit
from modelgraph.solve.fitter import Fitter
from modelgraph.solve.hypotheses import log_odds, quality
from modelgraph.uncertainty.evidence import SEEN, cut_distances, node_grades, source_grades
from modelgraph.uncertainty.posterior import added_covariances, least_of_copies

PREDICTORS = ("mismatch", "visible mismatch", "undetected", "drift", "instability", "off the image", "rival")
"""Of a structure's log error. Each is worse when higher, and the second, third and last are the whole source's."""
CUT_REACH = 8  # times the mean shape's error: how far from a cut its effect fades, as landmarks slide along outlines
NEGLIGIBLE = 0.05  # of the mean shape's error: a drift or instability that says nothing


class Rival(NamedTuple):
    """The best fit from another hypothesis that ends elsewhere."""

    quality: float = -np.inf
    gap: float = np.inf
    """How much lower its log odds are."""
    distance: float = 0.0
    score: float = 0.0
    """The detector's."""


NO_RIVAL = Rival()


class Assessment(NamedTuple):
    """Of one source. Lengths are in model space."""

    grades: Array
    added: Array
    """(n, d, d): what missing evidence adds to each landmark's posterior covariance."""
    predictors: Array | None = None
    """(nodes, PREDICTORS). None for a source with no image."""
    quality: float = 0.0
    detection: Detection = Detection(np.zeros(0), intensity_correlation=1.0)
    rival: Rival = NO_RIVAL
    cut_off: Array | float = 0.0
    """For each landmark, the mean shape's error if it is beyond an edge that cuts the anatomy, and less if near one."""


def assess(fitter: Fitter, fit: Fit) -> dict[str, Assessment]:
    parts, of_nodes = fitter.parts, node_grades(fitter, fit)
    lacking = [name for name, own in of_nodes.items() if own.max() > SEEN and parts.nodes[name].appearance]
    added, found = added_covariances(fit, lacking), {}
    for name in parts.sources:
        known = source_grades(fitter, fit, name, of_nodes), least_of_copies(parts, name, added)
        if name not in fit.views:
            found[name] = Assessment(*known)
            continue
        rivals = (_rival(fitter, fit, other, name) for other in fit.rivals.get(name, ()))
        rival = next((one for one in rivals if one.distance > parts.sources[name].error), NO_RIVAL)
        predictors = _predictors(fitter, fit, name, of_nodes, rival.gap)
        error = parts.sources[name].error
        cut_off = np.clip(error - cut_distances(fitter, fit, name, known[0]) / CUT_REACH, 0, error)
        found[name] = Assessment(*known, predictors, quality(fitter, fit, name), fit.detections[name], rival, cut_off)
    return found


def _predictors(fitter: Fitter, fit: Fit, name: str, grades: dict[str, Array], rival_gap: float) -> Array:
    parts, nodes = fitter.parts, fitter.parts.nodes_of(name)
    negligible = NEGLIGIBLE * parts.sources[name].error
    # Coarse and fine scales are separate regressions, so how far the fine ones move a landmark is their disagreement.
    drift = np.linalg.norm(parts.points(fit.path[len(fit.path) // 2], name) - parts.points(fit.state, name), axis=1)
    shown = fit.views[name].shows(parts.points(fit.state, name))
    moved = fit.instability.get(name, 0 * drift)
    visible = [
        (seen.match if seen.visible_match is None else seen.visible_match, (grades[key] == SEEN).sum() + 1e-9)
        for key in nodes
        if (seen := fit.evidence.get(key)) and seen.match is not None
    ]
    matches, counts = np.array(visible or [(0, 1)]).T
    rows = [
        [
            -fit.match(key),
            -matches @ counts / counts.sum(),
            -fit.detections[name].score,
            np.log1p(drift[node.anatomy.indices].mean() / negligible),
            np.log1p(moved[node.anatomy.indices].mean() / negligible),
            1 - shown[node.anatomy.indices].mean(),
            max(1 - rival_gap, 0),
        ]
        for key, node in nodes.items()
    ]
    return np.array(rows)


def _rival(fitter: Fitter, fit: Fit, rival: Fit, name: str) -> Rival:
    parts = fitter.parts
    source = parts.sources[name]
    seen = rival.case.observations[name].to_user(parts.in_world(rival.state, name, rival.placements))
    theirs = unplace(fit.placements[source.frame], fit.case.observations[name].to_world(seen))
    ours, distances = parts.points(fit.state, name), []
    for key, node in parts.nodes_of(name).items():
        first, second = ours[node.anatomy.indices], theirs[node.anatomy.indices]
        if fitter.plan.graph.generic[key].label:  # points on a mask's boundary may slide along it
            from scipy.spatial import KDTree

            second = second[KDTree(second).query(first)[1]]
        distances.append(np.linalg.norm(first - second, axis=1).mean())
    gap = log_odds(fitter, fit, name) - log_odds(fitter, rival, name)
    return Rival(quality(fitter, rival, name), gap, float(np.mean(distances)), rival.detections[name].score)
