"""Fitting a case from the detector's hypotheses, and keeping the best fit.

Further hypotheses are tried only where they may win: one that the detector scores nearly as well, and other
orientations if the fit matches poorly.
"""

from collections.abc import Callable, Sequence

from modelgraph.appearance.view import Memo
from modelgraph.detection.protocol import POSE_PRIOR, RIVAL_SCORE, Detection
from modelgraph.shape.pose import compose, inverse
from modelgraph.solve.fit import Case, Fit
from modelgraph.solve.fitter import Fitter, Schedule
from modelgraph.solve.registration import registered
from modelgraph.solve.restarts import restart_if_poor, stabilised
from modelgraph.solve.start import detect, start_fit

# A fit's quality is in standard deviations of the probes' match, and near 0 for one that looks as in training.
DETECTION_WEIGHT = 2.0  # of the detector's score
HANDEDNESS_WEIGHT = 1.25
SOUND_QUALITY = -0.5  # below which a fit's stability is worth testing
POOR_QUALITY, POOR_SCORE, MIRRORED_HANDEDNESS = -1.2, 0.7, -0.3  # below which other orientations are tried
REORIENTED_PENALTY, DISPLACED_PENALTY = 0.6, 1.2  # the priors for anatomy that lies as in training, and about there
QUALITY_NOISE = 0.4  # as a share of how far below 0 it is
MOST_RIVALS = 3


def best_fit(fitter: Fitter, case: Case, schedule: Schedule | None = None, any_way: bool = True) -> Fit:
    """Frame by frame, its surest source's other hypotheses are tried. Other orientations need `any_way`."""
    parts, schedule, robust = fitter.parts, schedule or fitter.schedule, fitter.plan.graph.robust
    memos: dict[str, Memo] = {name: {} for name in case.images}
    ranked = {name: detect(parts, case, name, memos[name]) for name in case.images}

    restarts = robust and not case.pins  # a pin that the image disagrees with spoils the match, and no restart mends it

    def fitted(detections: dict[str, Detection]) -> Fit:
        return fitter.run_steps(start_fit(parts, case, detections, robust, memos), schedule if detections else {})

    def mended(fit: Fit) -> Fit:
        return restart_if_poor(fitter, fit, case, schedule) if restarts else fit

    best = first = mended(fitted({name: own[0] for name, own in ranked.items()}))
    leaders = {parts.sources[name].frame: name for name in sorted(ranked, key=lambda name: ranked[name][0].rank_score)}
    for name in leaders.values():
        fits = [best, *(fitted(_led_by(fitter, best, name, one)) for one in _rivals(ranked[name], ranked[name][0])[1:])]
        if any_way and all(_may_lie_otherwise(fitter, one, name) for one in fits):
            turned = detect(parts, case, name, memos[name], any_way=True)
            fits += [fitted(_led_by(fitter, best, name, one)) for one in _rivals(turned, ranked[name][0])]
        ordered = sorted(fits, key=lambda one: -log_odds(fitter, one, name))
        best = ordered[0] if _is_clearly_better(fitter, ordered[0], fits[0], name) else fits[0]
        best.rivals = fits[0].rivals | {name: [one for one in ordered if one is not best]}
    best = best if best is first else mended(best)
    sound = all(quality(fitter, best, name, Fit.visible_match) >= SOUND_QUALITY for name in ranked)
    return registered(fitter, best if sound or not restarts else stabilised(fitter, best, schedule))


def _is_clearly_better(fitter: Fitter, fit: Fit, first: Fit, source: str) -> bool:
    """Where nothing matches well, the probes favour one fit by chance, and the detector's choice is the safer."""
    gain = log_odds(fitter, fit, source) - log_odds(fitter, first, source)
    return gain > QUALITY_NOISE * -quality(fitter, fit, source)


def _may_lie_otherwise(fitter: Fitter, fit: Fit, source: str) -> bool:
    """An occluder spoils the probes' match, but the wrong orientation spoils the detector's score too."""
    found = fit.detections[source]
    return found.handedness < MIRRORED_HANDEDNESS or (
        found.score < POOR_SCORE and quality(fitter, fit, source) < POOR_QUALITY
    )


def _rivals(ranked: Sequence[Detection], first: Detection) -> list[Detection]:
    least = RIVAL_SCORE * max(one.score for one in [first, *ranked])
    return [one for one in ranked if one is first or one.score >= least][:MOST_RIVALS]


def _led_by(fitter: Fitter, fit: Fit, leader: str, hypothesis: Detection) -> dict[str, Detection]:
    """The fit's detections, with one source's replaced. The others of its frame go with it."""
    sources, detections = fitter.parts.sources, fit.detections | {leader: hypothesis}
    frame = compose(hypothesis.placement, inverse(sources[leader].offset))
    for name, own in fit.detections.items():
        if name != leader and sources[name].frame == sources[leader].frame:
            detections[name] = hypothesis._replace(
                placement=compose(frame, sources[name].offset), inverted=own.inverted
            )
    return detections


def quality(fitter: Fitter, fit: Fit, source: str, of_node: Callable[[Fit, str], float] = Fit.match) -> float:
    """How much a fit looks as in training, to the probes and the detector. By default, hidden parts count too."""
    detection, nodes = fit.detections[source], fitter.parts.nodes_of(source)
    counts = {name: len(node.shape.mean) for name, node in nodes.items() if name in fit.matches}
    match = sum(count * of_node(fit, name) for name, count in counts.items()) / max(sum(counts.values()), 1)
    return match + DETECTION_WEIGHT * (min(detection.score, 1) - 1) + HANDEDNESS_WEIGHT * min(detection.handedness, 0)


def log_odds(fitter: Fitter, fit: Fit, source: str) -> float:
    """Of a fit against its rivals, in the units of its quality."""
    found = fit.detections[source]
    penalty = REORIENTED_PENALTY * found.reoriented + DISPLACED_PENALTY * (1 - found.pose_prior / POSE_PRIOR)
    return quality(fitter, fit, source) - penalty
