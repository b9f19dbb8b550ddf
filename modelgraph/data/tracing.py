"""Nodes with `points`: finding each case's clicks, and placing corresponding points along them.

The clicks are set aside while the other landmarks are put in one order, and then follow those into the world.
"""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace

import numpy as np

from modelgraph.arrays import Array
from modelgraph.data.wording import listing
from modelgraph.errors import InputError, suggest
from modelgraph.io.landmarks.marks import Cases, Curve, Landmarks
from modelgraph.io.table import heading
from modelgraph.spec import Graph
from modelgraph.spec.tracing import clicked, kept_indices, outline_name

Runs = dict[str, range]
"""By case: which of its points are one outline's clicks."""


class Traces:
    """Of one source. `fit`'s own results have their points already, and stay as they are."""

    def __init__(self, graph: Graph, source: str) -> None:
        self.graph, self.source = graph, source
        own = {name: node for name, node in graph.generic.items() if graph.source_of(node) == source}
        traced = {name: node for name, node in own.items() if node.clicks is not None}
        self.indices = {name: clicked(graph, node, node.clicks) for name, node in traced.items()}
        self.nodes = dict(sorted(traced.items(), key=lambda item: self.indices[item[0]][:1]))
        self.count = 1 + max(max(graph.landmarks_of(node) or [0]) for node in own.values()) if traced else 0
        """Of the source's landmarks once the points are placed; 0 if it has no traced node."""
        listed = [self.indices[name] if name in traced else graph.landmarks_of(node) for name, node in own.items()]
        self.read = None if None in listed else {index for indices in listed for index in indices or ()}
        """The indices that nodes read; None for all."""
        self.clicks: dict[str, dict[str, Array]] = {}
        """By node and case."""
        self.seen: dict[str, None] = {}
        """The names of the files' outlines."""

    def without_clicks(self, cases: Cases, first: int) -> Cases:
        """`cases` are a piece of the source's landmarks, which starts at the index `first`.

        Where a range of indices stood for an outline, as many missing landmarks take its place.
        """
        if not any(marks.curves or self.nodes for marks in cases.values() if marks.axes != "fit"):
            return cases
        self.seen |= dict.fromkeys(curve.name for marks in cases.values() for curve in marks.curves)
        for name in self.nodes:
            if name not in self.clicks and (runs := self._runs(name, cases, first)):
                self.clicks[name] = {case: cases[case].points[run] for case, run in runs.items()}
                stand_ins = [f"{name} {place}" for place in range(len(self.indices[name]))]
                absent = range(self.indices[name][0] - first, 0) if stand_ins else range(0)
                cases = {case: _replaced(marks, runs.get(case, absent), stand_ins) for case, marks in cases.items()}
        if not any(name not in self.clicks and not indices for name, indices in self.indices.items()):
            for outline in self._unused(cases, first):
                runs = _named(cases, outline)
                cases = {case: _replaced(marks, runs.get(case, range(0)), []) for case, marks in cases.items()}
        return cases

    def _unused(self, cases: Cases, first: int) -> Iterator[str]:
        """The outlines whose counts vary, but that no node reads by index or by name."""
        if self.read is None:
            return
        names = self.graph.sources[self.source].indices
        by_name = self.read <= set(names.values())
        for outline in {curve.name for marks in cases.values() for curve in marks.curves}:
            runs = _named(cases, outline)
            called = {heading(name) for case, run in runs.items() for name in cases[case].names[run.start : run.stop]}
            beyond = all(first + run.start > max(self.read, default=-1) for run in runs.values())
            varies = len({len(runs.get(case, ())) for case in cases}) > 1
            if varies and (called.isdisjoint(map(heading, names)) if by_name and called else beyond):
                yield outline

    def _runs(self, name: str, cases: Cases, first: int) -> Runs:
        """Empty if the clicks are not in this piece, or if their indices pick them as they pick any landmarks."""
        node, indices = self.nodes[name], self.indices[name]
        if wanted := outline_name(self.graph, node, node.clicks):
            return _named(cases, wanted)
        if not indices and (runs := _named(cases, name)):
            return runs
        if not indices and any(marks.curves for marks in cases.values()):
            return {case: range(*marks.curves[0][1:]) for case, marks in cases.items() if len(marks.curves) == 1}
        start = indices[0] - first if indices else 0
        if start < 0 or indices != list(range(first + start, first + start + len(indices))):
            return {}
        curves = Counter(curve.name for marks in cases.values() for curve in marks.curves if curve.start == start)
        if curves:
            runs = _named(cases, curves.most_common(1)[0][0])
        else:
            runs = {case: range(start, len(marks.points)) for case, marks in cases.items()}
        sizes = Counter(len(runs.get(case, ())) for case in cases)
        usual, count = sizes.most_common(1)[0] if sizes else (0, 0)
        # A few odd counts beyond the end of the range are slips in other landmarks.
        slips = not curves and 2 * count > len(cases) and (usual == 0 or 0 < len(indices) < usual)
        return runs if len(sizes) > 1 and not slips else {}

    def with_clicks(self, cases: Cases, warn: Callable[[str], None]) -> Cases:
        """Each case's other landmarks, and after them a curve of clicks for each node."""
        if not self.nodes or not cases or any(marks.axes == "fit" for marks in cases.values()):
            return cases
        count = len(next(iter(cases.values())).points)
        if (last := max(kept_indices(self.graph, self.source), default=-1)) >= count:
            message = f"there is no landmark {last}: besides their outlines the files have {count}, counted from 0."
            raise InputError(self.graph.fault(("sources", self.source), message))
        for name in self.nodes:
            if name not in self.clicks:
                picked = self._picked(name, count)
                self.clicks[name] = {case: marks.points[picked] for case, marks in cases.items()}
            if lacking := [case for case in cases if case not in self.clicks[name]]:
                warn(f'the outline of "{name}" is not in {listing(lacking)}, so it counts as missing there.')
        return {case: self._extended(case, marks) for case, marks in cases.items()}

    def _picked(self, name: str, count: int) -> list[int]:
        node, indices = self.nodes[name], self.indices[name]
        if wanted := outline_name(self.graph, node, node.clicks):
            message = f'the files have no outline or landmark named "{wanted}".{suggest(wanted, self.seen)}'
        elif not indices and self.seen:
            message = f"must name its outline, as the files have several: {listing(self.seen)}."
        elif max(indices, default=0) >= count:
            message = f"there is no landmark {max(indices)}: the files have {count}, counted from 0."
        else:
            return indices or list(range(count))
        raise InputError(self.graph.fault(("nodes", name, "landmarks"), message))

    def _extended(self, case: str, marks: Landmarks) -> Landmarks:
        parts = [marks.points, *(self.clicks[name].get(case, marks.points[:0]) for name in self.nodes)]
        ends = np.cumsum(list(map(len, parts))).tolist()
        return replace(marks, points=np.vstack(parts), curves=tuple(map(Curve, self.nodes, ends, ends[1:])))

    def resampled(self, cases: Cases, points: Mapping[str, Array]) -> Mapping[str, Array]:
        """`points` are those of `cases`, in the world. A node and its mirror are matched together."""
        traced = [case for case in points if cases[case].axes != "fit"]
        if not self.nodes or not traced:
            return points
        from modelgraph.shape.correspondence.curves import corresponding_points

        kept, dimension = sorted(kept_indices(self.graph, self.source)), points[traced[0]].shape[1]
        shapes = np.full((len(traced), self.count, dimension), np.nan)
        shapes[:, kept] = [points[case][kept] for case in traced]
        mirror = np.array([-1.0, 1, 1])[:dimension]
        for name, node in self.nodes.items():
            if node.mirror_of not in self.nodes:
                twins = {name: 1.0} | {other: mirror for other in self.nodes if self.nodes[other].mirror_of == name}
                curves = [
                    points[case][slice(*cases[case].curves[list(self.nodes).index(twin)][1:])] * signs
                    for twin, signs in twins.items()
                    for case in traced
                ]
                placed = corresponding_points(curves, node.points or 0, node.outline == "closed")
                for (twin, signs), own in zip(twins.items(), np.split(placed, len(twins)), strict=True):
                    shapes[:, self.graph.landmarks_of(self.nodes[twin])] = own * signs
        return {**points, **dict(zip(traced, shapes, strict=True))}


def _named(cases: Cases, name: str) -> Runs:
    curves = ((case, curve) for case, marks in cases.items() for curve in marks.curves)
    return {case: range(curve.start, curve.stop) for case, curve in curves if heading(curve.name) == heading(name)}


def _replaced(marks: Landmarks, run: range, stand_ins: list[str]) -> Landmarks:
    """With missing landmarks of these names in place of a run of its points."""
    start, stop = run.start, run.start + len(run)
    blanks, shift = np.full((len(stand_ins), marks.points.shape[1]), np.nan), len(stand_ins) - len(run)
    names, grouped = (own and (*own[:start], *stand_ins, *own[stop:]) for own in (marks.names, marks.grouped))
    before = [curve for curve in marks.curves if curve.stop <= start]
    after = [Curve(name, first + shift, last + shift) for name, first, last in marks.curves if first >= stop]
    points = np.vstack([marks.points[:start], blanks, marks.points[stop:]])
    return replace(marks, points=points, names=names, grouped=grouped, curves=(*before, *after))
