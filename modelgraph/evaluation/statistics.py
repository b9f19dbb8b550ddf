"""From scored cases to summary figures."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from modelgraph.arrays import Array
from modelgraph.evaluation.cases import CaseScore, LandmarkErrors, known, mean_of, present
from modelgraph.evaluation.scores import NodeScore

DETECTION_MM = (2, 2.5, 3, 4)
LOST = 2.5  # times the median error, beyond which a fit is lost


def summarise(cases: Sequence[CaseScore]) -> dict[str, Any]:
    """Errors are of the cases that were fitted. In a rate, a failed case counts as a miss."""
    fitted = [case for case in cases if not case.failed]
    share = len(fitted) / max(len(cases), 1)
    whole = _of_landmarks([list(case.sources.values()) for case in fitted], share)
    whole |= _of_outlines([node for case in fitted for node in case.nodes.values()])
    whole["review"] = mean_of([case.record.status == "review" for case in cases])
    whole["fit_seconds"] = float(np.median([case.record.seconds for case in fitted])) if fitted else np.nan
    return {
        "cases": len(cases),
        "failed": len(cases) - len(fitted),
        **present(whole),
        **_of_review(fitted),
        "sources": {
            name: present(_of_landmarks([[case.sources[name]] for case in fitted if name in case.sources], share))
            for name in _names(case.sources for case in fitted)
        },
        "nodes": {
            name: present(_of_node([case.nodes[name] for case in fitted if name in case.nodes], share))
            for name in _names(case.nodes for case in fitted)
        },
        "failures": {case.case: case.record.message for case in cases if case.failed},
    }


def _names(groups: Iterable[Iterable[str]]) -> list[str]:
    return list(dict.fromkeys(name for group in groups for name in group))


def _of_review(cases: Sequence[CaseScore]) -> dict[str, int]:
    """How many fits are lost and how many sound, and how many of each were flagged."""
    errors = np.array([case.error for case in cases])
    if np.isnan(errors).all():  # labelled by masks alone
        errors = np.array([mean_of([node.curve for node in case.nodes.values()]) for case in cases])
    if not len(known(errors)):
        return {}
    flagged, limit = np.array([case.record.status == "review" for case in cases]), LOST * np.nanmedian(errors)
    lost, sound = errors > limit, errors <= limit
    kinds = {"lost": lost, "lost_flagged": lost & flagged, "sound": sound, "sound_flagged": sound & flagged}
    return {key: int(among.sum()) for key, among in kinds.items()}


def _of_errors(case_means: Sequence[float], in_mm: Array, share: float) -> dict[str, float]:
    figures = {}
    if len(means := known(case_means)):
        figures = {"mean": means.mean(), "median": np.median(means), "p95": np.percentile(means, 95)}
        figures["worst"] = means.max()
    figures["mean_mm"] = mean_of(in_mm)
    return figures | {f"within_{limit}_mm": share * mean_of(in_mm <= limit) for limit in DETECTION_MM}


def _of_landmarks(cases: Sequence[Sequence[LandmarkErrors]], share: float) -> dict[str, float]:
    sources = [source for case in cases for source in case]
    means = [mean_of(*(source.errors for source in case)) for case in cases]
    return _of_errors(means, known(*(source.errors_mm for source in sources)), share) | {
        "start": mean_of([mean_of(*(source.start for source in case)) for case in cases]),
        "radius95_coverage": share * mean_of(*((s.errors <= s.radius95)[~np.isnan(s.errors)] for s in sources)),
    }


def _of_outlines(nodes: Sequence[NodeScore]) -> dict[str, float]:
    return {key: mean_of([getattr(node, key) for node in nodes]) for key in ("curve", "hausdorff", "dice")}


def _of_node(nodes: Sequence[NodeScore], share: float) -> dict[str, float]:
    in_mm = known(*(node.errors_mm for node in nodes))
    return _of_errors([mean_of(node.errors) for node in nodes], in_mm, share) | _of_outlines(nodes)
