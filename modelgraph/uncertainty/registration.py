"""The error of a fit to surfaces, outlines or pins: its posterior, widened as far as held-out fits show it must be."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from modelgraph.arrays import Array
from modelgraph.io.archive import stored
from modelgraph.io.point_sets import PointSet
from modelgraph.shape.pose import matrix, radius
from modelgraph.solve.curvature import DAMPING
from modelgraph.solve.fit import Fit
from modelgraph.solve.fitter import Fitter
from modelgraph.solve.matching import LEAST_NOISE
from modelgraph.solve.parts import Parts
from modelgraph.solve.registration import cost, deformation, user_points
from modelgraph.uncertainty.conformal import conformal_bound, effective_sample_size, radius95
from modelgraph.uncertainty.evidence import PINNED, PREDICTED, SEEN, WEAK
from modelgraph.uncertainty.posterior import FREE_PRECISION, least_of_copies, parameter_covariance
from modelgraph.uncertainty.review import CERTAIN, MOST_HIDDEN, Doubt, listed

UNCALIBRATED_FACTOR = 2.0
SEEN_WITHIN, WEAK_WITHIN = 3, 5  # times the spacing of the data
PART_FROM = 0.03  # share of the landmarks that a surface may leave without support, and count as whole
LEAST_SPACING = 0.02  # of a node's radius
DRAWS = 400  # from the posterior, for measures' intervals
FAR_SHARE = 0.3  # of the data that may lie over the mean shape's error from the fit
MOST_DEFORMATION = 2.5  # times the greatest in held-out fits, of the squared Mahalanobis distance for each mode
RIVAL_GAP = 2.0  # in log odds, within which another fit is nearly as good


class Posterior(NamedTuple):
    """Of one source, in model space."""

    kind: str
    """What it was fitted to: a `surface`, a `part` of one, `views`, one `view`, views' `images`, `pins`, or ""."""
    grades: Array
    covariances: Array
    deformation: float
    """The greatest of its nodes' squared Mahalanobis distances, for each mode."""


@stored("registration_calibration")
@dataclass(frozen=True, eq=False)
class RegistrationCalibration:
    factors: Mapping[str, float] = field(default_factory=dict)
    """On the radii, by kind."""
    deformation: float = 2.0

    def widening(self, posterior: Posterior) -> Array:
        return (posterior.grades != PINNED) * self.factors.get(posterior.kind, UNCALIBRATED_FACTOR)


def calibrate_registration(outcomes: Sequence[tuple[str, Posterior, Array]]) -> RegistrationCalibration:
    """From held-out fits: each one's subject, its posterior, and its landmarks' errors in model space."""
    scores, subjects = defaultdict[str, list[float]](list), defaultdict[str, list[str]](list)
    for subject, posterior, errors in outcomes:
        own = (errors / radius95(posterior.covariances))[(posterior.grades != PINNED) & np.isfinite(errors)]
        scores[posterior.kind] += own.tolist()
        subjects[posterior.kind] += [subject] * len(own)
    factors = {
        kind: conformal_bound(np.array(own), effective_sample_size(np.array(own)[:, None], np.array(subjects[kind])))
        for kind, own in scores.items()
        if own
    }
    return RegistrationCalibration(factors, max([1, *(posterior.deformation for _, posterior, _ in outcomes)]))


def posterior_of(fitter: Fitter, fit: Fit, source: str) -> Posterior:
    parts, kind = fitter.parts, _kind(fitter, fit, source)
    model, covariances, deformations = parts.sources[source], {}, [0.0]
    grades = np.full(len(model.mean), PREDICTED)
    for name, node in parts.nodes_of(source).items():
        spread = _spread(parts, fit, [name])[0].reshape(*node.shape.mean.shape, -1)
        outside = (LEAST_NOISE * model.error) ** 2 * np.eye(model.dimension)  # of the shape model's span
        covariances[name] = spread @ spread.swapaxes(1, 2) + outside
        if kind not in ("pins", ""):
            own = np.minimum(_grades(parts, fit, name), WEAK if kind in ("views", "images") else PREDICTED)
            grades[node.anatomy.indices] = np.minimum(grades[node.anatomy.indices], own)
        deformations.append(deformation(parts, fit, name) / max(len(node.shape.variances), 1))
    grades[[index for own, index in fit.case.pins if own == source]] = PINNED
    if kind == "surface" and (grades[~np.isnan(parts.points(fit.state, source)[:, 0])] == PREDICTED).mean() > PART_FROM:
        kind = "part"
    return Posterior(kind, grades, least_of_copies(parts, source, covariances), max(deformations))


def residual_draws(parts: Parts, fit: Fit, source: str) -> Array:
    """(DRAWS, n, d) from the posterior, in model space."""
    nodes, draws = parts.nodes_of(source), np.zeros((DRAWS, *parts.sources[source].mean.shape), np.float32)
    spreads = _spread(parts, fit, list(nodes))
    normal = np.random.default_rng(0).standard_normal((DRAWS, spreads[0].shape[1]), np.float32)
    for node, spread in zip(nodes.values(), spreads, strict=True):
        draws[:, node.anatomy.indices] = (normal @ spread.T).reshape(DRAWS, *node.shape.mean.shape)
    return draws


def _spread(parts: Parts, fit: Fit, names: list[str]) -> list[Array]:
    """Each node's rows of a matrix S, for which S·Sᵀ is the covariance of all their coordinates."""
    spans = np.split(
        np.arange(sum(parts.nodes[name].shape.size for name in names)),
        np.cumsum([parts.nodes[name].shape.size for name in names[:-1]], dtype=int),
    )
    covariance = np.diag(
        np.concatenate([parts.nodes[name].deviations ** 2 * parts.nodes[name].shape.free for name in names])
    )
    # A frame that nothing places stays at the origin, so its radii are those of the shape there.
    placed = parts.frame(names[0]) in {parts.sources[name].frame for name in fit.case.observations}
    free = DAMPING if placed else FREE_PRECISION
    for energy in {fit.energies[name] for name in names if name in fit.energies}:
        own = [index for index, name in enumerate(names) if fit.energies.get(name) is energy]
        rows = np.concatenate([spans[index] for index in own])
        covariance[np.ix_(rows, rows)] = parameter_covariance(energy, [names[index] for index in own], free)
    variances, axes = np.linalg.eigh(covariance)
    root, found = axes * np.sqrt(variances.clip(0)), []
    for name, span in zip(names, spans, strict=True):
        shape = parts.nodes[name].shape
        local = (shape.jacobian_rows @ root[span]).astype(np.float32).reshape(*shape.mean.shape, -1)
        turn = matrix(fit.state[parts.spans[name]], shape.dimension)[:-1, :-1].astype(np.float32)
        found.append((turn @ local).reshape(shape.mean.size, -1))
    return found


def _kind(fitter: Fitter, fit: Fit, source: str) -> str:
    graph, seen = fitter.plan.graph, fit.case.observations.get(source)
    views = {graph.source_of(graph.outlines[name]) for name in fit.case.outlines}
    if isinstance(seen, PointSet) and len(seen.given):
        return "surface"
    if views := {view for view in views if graph.sources[view].view_of == source}:
        return "view" if len(views) == 1 else "images" if views & fit.views.keys() else "views"
    return "pins" if seen else ""


def _grades(parts: Parts, fit: Fit, name: str) -> Array:
    """By each landmark's distance from the nearest place that was matched and is no stray."""
    from scipy.spatial import KDTree

    points = parts.nodes[name].shape.instance(fit.state[parts.spans[name]])
    matches = (own for pair, own in fit.planes.items() if pair.node == name and len(own.gaps))
    places = np.vstack(
        [points[:0], *(own.places(points)[own.precisions > np.median(own.precisions) / 4] for own in matches)]
    )
    if len(places) < 2:
        return np.full(len(points), PREDICTED)
    tree = KDTree(places)
    spacing = max(np.median(tree.query(places, 2)[0][:, 1]), LEAST_SPACING * radius(points))
    return SEEN + np.searchsorted([SEEN_WITHIN, WEAK_WITHIN], tree.query(points)[0] / spacing)


def registration_doubts(
    fitter: Fitter, fit: Fit, source: str, posterior: Posterior, calibration: RegistrationCalibration
) -> Iterator[Doubt]:
    """Of a source that was observed with no image of its own."""
    parts, seen = fitter.parts, fit.case.observations[source]
    assert isinstance(seen, PointSet)
    nodes, error = parts.nodes_of(source), parts.sources[source].error
    what = "the surface" if len(seen.given) else "the landmarks" if posterior.kind == "pins" else "the outlines"
    far = np.concatenate([own.distances for pair, own in fit.planes.items() if pair.node in nodes]) > error
    misfit = max(far.mean() / FAR_SHARE, posterior.deformation / (MOST_DEFORMATION * calibration.deformation))
    yield Doubt(misfit + CERTAIN * (misfit > 1), f"the model does not fit {what}: check the anatomy and the units")
    if seen.reoriented and misfit <= 1:
        cause = "the other side's anatomy, or coordinates of the other handedness"
        yield Doubt(CERTAIN, f"{what} fit{'s' * (what[-1] != 's')} only mirrored: check for {cause}")
    reach = (
        radius95(posterior.covariances)
        * calibration.widening(posterior)
        * np.exp(fit.placements[parts.sources[source].frame][-1])
    )
    for rival in fit.rivals.get(source, ()):
        apart = np.linalg.norm(user_points(parts, rival, source) - user_points(parts, fit, source), axis=1) > 2 * reach
        if apart.mean() > 0.5 and cost(fitter, rival, source) - cost(fitter, fit, source) < RIVAL_GAP:
            yield Doubt(CERTAIN / 2, "the anatomy fits another way nearly as well: pin a landmark to choose")
            break
    if posterior.kind == "part":
        names = np.array([name for name in nodes if name not in fit.case.excluded])
        lacking = np.array([(posterior.grades[nodes[name].anatomy.indices] == PREDICTED).mean() for name in names])
        yield Doubt(
            lacking.max() / MOST_HIDDEN,
            f"{listed(names, lacking / MOST_HIDDEN)} mostly missing from the surface: check the fit, or exclude",
        )
