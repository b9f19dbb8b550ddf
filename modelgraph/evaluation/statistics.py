"""From scored cases to summary figures."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from modelgraph.arrays import Array
from modelgraph.evaluation.cases import CaseScore, LandmarkErrors, known, mean_of
from modelgraph.evaluation.scores import NodeScore

DETECTION_MM = (2, 2.5, 3, 4)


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
        **_present(whole),
        "sources": {
            name: _present(_of_landmarks([[case.sources[name]] for case in fitted if name in case.sources], share))
            for name in _names(case.sources for case in fitted)
        },
        "nodes": {
            name: _present(_of_node([case.nodes[name] for case in fitted if name in case.nodes], share))
            for name in _names(case.nodes for case in fitted)
        },
        "measures": {name: _of_measure(name, fitted) for name in _names(case.true_measures for case in fitted)},
        "failures": {case.case: case.record.message for case in cases if case.failed},
    }


def _names(groups: Iterable[Iterable[str]]) -> list[str]:
    return list(dict.fromkeys(name for group in groups for name in group))


def _present(figures: dict[str, float]) -> dict[str, float]:
    return {key: float(value) for key, value in figures.items() if np.isfinite(value)}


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


def _of_measure(name: str, cases: Sequence[CaseScore]) -> dict[str, Any]:
    labelled = [case for case in cases if np.isfinite(case.true_measures.get(name, np.nan))]
    given = [case for case in labelled if name in case.record.intervals]
    given = [case for case in given if np.isfinite(case.record.intervals[name].value)]
    value, low, high = np.array([case.record.intervals[name][:3] for case in given]).reshape(-1, 3).T
    truth = np.array([case.true_measures[name] for case in given])
    figures = {
        "error": mean_of(abs(value - truth)),
        "bias": mean_of(value - truth),
        "worst": abs(value - truth).max() if given else np.nan,
        "coverage": mean_of((low <= truth) & (truth <= high)),
    }
    unit = given[0].record.intervals[name].unit if given else ""
    return {"unit": unit, "cases": len(given), "blank": len(labelled) - len(given), **_present(figures)}
