"""The cases of an analysis: their landmarks, from labels or fits, and why some are left out."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from modelgraph.arrays import Array
from modelgraph.data.checking import layout_of
from modelgraph.data.loading import load_dataset
from modelgraph.data.remeasuring import Placed, measure_table
from modelgraph.errors import InputError, refuse, suggest
from modelgraph.io.cache import Cache
from modelgraph.io.folder import CASES, LANDMARKS
from modelgraph.io.table import NotATable, read_table
from modelgraph.model import Model, Result
from modelgraph.shape.anatomy import Anatomy, Layout
from modelgraph.spec import Graph

_REASONS = {"failed": "the fit failed", "review": "the fit awaits review", "rejected": "the fit was rejected"}

Placements = Mapping[str, Mapping[str, Placed]]
"""By case, then by source."""


@dataclass(frozen=True, eq=False)
class Cohort:
    cases: Array
    points: Mapping[str, Array]
    """By source, (cases, n, d) in the world; NaN where missing, or only predicted."""
    units: Mapping[str, str]
    anatomies: Mapping[str, Anatomy]
    left_out: Mapping[str, str]
    """The reason for each case that is not among `cases`."""

    def only(self, keep: Array, reason: str) -> "Cohort":
        if keep.all():
            return self
        left_out = {**self.left_out, **dict.fromkeys(self.cases[~keep].tolist(), reason)}
        points = {source: own[keep] for source, own in self.points.items()}
        return Cohort(self.cases[keep], points, self.units, self.anatomies, left_out)

    def showing(self, nodes: Iterable[str]) -> "Cohort":
        """The cases that have every landmark of these nodes."""
        cohort = self
        for name in nodes:
            anatomy = self.anatomies[name]
            own = cohort.points[anatomy.source][:, anatomy.indices]
            cohort = cohort.only(np.isfinite(own.sum((1, 2))), f'it lacks landmarks of "{name}"')
        return cohort


def counted(left_out: Mapping[str, str]) -> list[str]:
    """A line for each reason."""
    lines = []
    for reason, count in Counter(left_out.values()).items():
        names = [case for case in left_out if left_out[case] == reason]
        lines.append(f"{count} left out ({reason}): {', '.join(names[:5])}{', …' * (count > 5)}")
    return lines


def cohort_of(given: Graph | Model, nodes: Sequence[str], landmarks: Any, cases: Sequence[str] | None) -> Cohort:
    """`landmarks` is None for the graph's labels, a table or a folder of results, some `Result`s, or arrays."""
    if isinstance(landmarks, str | PathLike):
        layout, placed, statuses = _from_table(given, Path(landmarks))
    elif results := _results(landmarks):
        layout, placed, statuses = _from_results(results)
    else:
        (layout, placed), statuses = _from_labels(given, landmarks, cases), {}
    known = dict.fromkeys([*placed, *statuses], "ok") | statuses
    refuse(f'there is no case "{case}".{suggest(case, known)}' for case in cases or () if case not in known)
    wanted = sorted(known if cases is None else set(cases))
    left_out = {case: _REASONS[known[case]] for case in wanted if known[case] in _REASONS}
    names = [case for case in wanted if case not in left_out]
    points, units, alike = {}, {}, np.ones(len(names), bool)
    for source in dict.fromkeys(layout.anatomies[node].source for node in nodes):
        own = [placed.get(case, {}).get(source) for case in names]
        count = 1 + max(one.indices.max() for one in layout.anatomies.values() if one.source == source)
        blank = np.full((count, layout.dimensions[source]), np.nan)
        points[source] = np.array([one.points[:count] if one else blank for one in own]).reshape(-1, *blank.shape)
        counts = Counter(one.units for one in own if one and one.units)
        units[source] = max(counts, key=counts.__getitem__, default="px")
        alike &= np.array([one is None or one.units == units[source] for one in own], bool)
    cohort = Cohort(np.array(names, str), points, units, layout.anatomies, left_out)
    return cohort.only(alike, "its spacing is in doubt, or its unit is not that of the others")


def _from_labels(given: Graph | Model, arrays: Any, cases: Sequence[str] | None) -> tuple[Layout, Placements]:
    if isinstance(given, Model) and arrays is None:
        raise InputError("a model has no labels. Give --landmarks, or the graph.")
    graph = given.graph if isinstance(given, Model) else given
    dataset = load_dataset(graph, cases, landmarks=arrays)
    if any(source.masks for source in graph.sources.values()):
        from modelgraph.data.masks import with_points

        with Cache(True) as cache:
            dataset = with_points(graph, dataset, cache)
    placed: dict[str, dict[str, Placed]] = {case: {} for case in dataset.cases}
    for name, data in dataset.sources.items():
        for case, one in data.cases.items():
            assert one.points is not None
            placed[case][name] = Placed(one.points, data.units)
    return layout_of(graph, dataset), placed


def _from_table(given: Graph | Model, path: Path) -> tuple[Layout, Placements, dict[str, str]]:
    path = path / LANDMARKS if path.is_dir() else path
    measured = measure_table(given, path)
    statuses = {case: one for case, one in _statuses(path).items() if case in measured.cases or one == "failed"}
    return measured.measures.layout, measured.cases, statuses


def _statuses(landmarks: Path) -> dict[str, str]:
    """From a fit's table of cases or, where that is gone, its landmarks. A verdict outranks the status."""
    for path in (landmarks.with_name(CASES), landmarks):
        if path.suffix.lower() == ".csv" and path.is_file():
            with suppress(NotATable):
                table = read_table(path, lambda header: {"case", "status"} <= set(header))
                if table.header:
                    columns = (table.texts(table.column(name)) for name in ("case", "status", "checked"))
                    return {
                        case: (verdict or status).casefold() for case, status, verdict in zip(*columns, strict=True)
                    }
    return {}


def _results(given: Any) -> dict[str, Result]:
    """By case. Empty if `given` holds anything else."""
    if isinstance(given, Mapping):
        return {str(case): one for case, one in given.items() if isinstance(one, Result)}
    results = [one for one in given if isinstance(one, Result)] if isinstance(given, Sequence) else []
    named = {one.case or str(place): one for place, one in enumerate(results)}
    if len(named) < len(results):
        raise InputError("some results have the same case's name. Give them as {case: result}.")
    return named


def _from_results(results: Mapping[str, Result]) -> tuple[Layout, Placements, dict[str, str]]:
    placed: dict[str, dict[str, Placed]] = {case: {} for case in results}
    for case, result in results.items():
        for name, image in result.images.items():
            own = result.sources[name]
            points = np.where((own.evidence == "predicted")[:, None], np.nan, image.to_world(own.landmarks))
            placed[case][name] = Placed(points, image.units)
    model = next(iter(results.values())).model
    assert model
    return model.parts.layout, placed, {case: result.status for case, result in results.items()}
