"""`label` with a graph: the model proposes, the user corrects, and each accepted case trains the next model."""

import logging
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np

from modelgraph.arrays import Array
from modelgraph.data.checking import layout_of
from modelgraph.data.dataset import Dataset, Labelled, SourceData
from modelgraph.data.loading import examine
from modelgraph.errors import InputError, refuse
from modelgraph.labelling.label_files import LabelFiles, has_labels
from modelgraph.labelling.learning_curve import LearningCurve
from modelgraph.labelling.messages import Conflict, Decision, Refit
from modelgraph.labelling.session import Case
from modelgraph.labelling.trainer import Trainer
from modelgraph.labelling.unlabelled import ImageSession, cases_of, dimension_of
from modelgraph.measures.groups import resolve_groups
from modelgraph.measures.measuring import Measures
from modelgraph.model.record import CaseRecord
from modelgraph.report.views import Pins
from modelgraph.spec import Graph


class Labeller(ImageSession):
    def __init__(self, graph: Graph) -> None:
        cases = cases_of(graph)
        dataset = _labels(graph, cases)
        layout = layout_of(graph, dataset)
        counts = {
            name: len(np.asarray(next(iter(data.cases.values())).points)) for name, data in dataset.sources.items()
        }
        super().__init__(Measures(graph, layout, resolve_groups(graph)), cases, counts)
        self.given = {
            (source, case): one.image.to_user(one.points)
            for source, data in dataset.sources.items()
            for case, one in data.cases.items()
            if one.image and one.points is not None
        }
        """The labels that were there at the start, in whatever format."""
        self.labelled = {n for n, case in enumerate(cases) if all((s, case.name) in self.given for s in case.paths)}
        self.in_nodes = {(one.source, index) for one in layout.anatomies.values() for index in one.indices.tolist()}
        self.files, self.curve = LabelFiles(graph, layout.dimensions), LearningCurve(graph)
        self.trainer = Trainer(graph, cases, self.curve.add)
        if self.labelled:
            self.trainer.ask(frozenset(self.labelled))

    def status(self) -> dict[str, Any]:
        trainer = self.trainer
        return {
            "training": trainer.answered < trainer.asked,
            "cases": trainer.model.cases if trainer.model else 0,
            "message": trainer.message,
            "suggested": trainer.suggested,
            "errors": self.curve.errors,
        }

    def close(self) -> None:
        self.trainer.close()

    def open(self, number: int) -> dict[str, Any]:
        """A label is shown as a pin on each landmark, so that only what the user drags can move."""
        if failure := self.failure(number):
            return failure
        case, pins, message = self.case(number), [], ""
        revision = self.files.revision(*case)
        try:
            for source in case.paths:
                for index, point in enumerate(self._label(source, case.name)):
                    pins.append([source, index, None if np.isnan(point).any() else point.tolist()])
        except InputError as error:
            message = f"Its label cannot be used: {error}"
        if pins:
            self.labelled.add(number)  # perhaps by another server
        return self._proposal(number, pins, message) | {"revision": revision}

    def _label(self, source: str, case: str) -> Array:
        if (points := self.files.read(source, case)) is None:
            return self.given.get((source, case), np.empty(0))
        return self._whole(source, points)

    def _whole(self, source: str, points: Any) -> Array:
        shape = self.counts[source], self.views.layout.dimensions[source]
        with suppress(ValueError):
            if (array := np.array(points, float)).shape == shape:
                return array
        raise InputError(f'"{source}" needs {shape[0]} landmarks in {shape[1]}D.')

    def refit(self, number: int, request: Refit) -> dict[str, Any]:
        return self._proposal(number, self.pins(number, request))

    def _proposal(self, number: int, pins: Pins, message: str = "") -> dict[str, Any]:
        case, record = self.case(number), self.unplaced(number)
        if model := self.trainer.model:
            absent = {(source, index) for source, index, point in pins if point is None}
            anatomies = self.views.layout.anatomies
            hidden = [name for name, one in anatomies.items() if all((one.source, i) in absent for i in one.indices)]
            try:
                result = self.fit(model, number, [pin for pin in pins if (pin[0], pin[1]) in self.in_nodes], hidden)
                record = CaseRecord.of(case.name, result, case.paths)
            except InputError as error:
                message = message or f"The model proposes nothing: {error}"
        # What rests on an absent landmark was not measured.
        reads = self.views.measures.reads
        lacking = {name for name in reads for s, i, point in pins if point is None and i in reads[name].get(s, ())}
        intervals = {name: one for name, one in record.intervals.items() if name not in lacking}
        record = replace(record, message=message or record.message, intervals=intervals)
        return self.view(number, record, self.views.row(record, pins) | {"status": self.state(number)})

    def decide(self, number: int, decision: Decision) -> dict[str, Any]:
        case, absent = self.case(number), {(s, i) for s, i, point in self.pins(number, decision) if point is None}
        shown = dict(zip(self.views.sources, decision.points, strict=False))
        labels = {source: self._whole(source, shown.get(source)) for source in case.paths}
        unknown = {(s, i) for s, points in labels.items() for i in np.flatnonzero(np.isnan(points).any(1)).tolist()}
        if decision.verdict != "accepted" or unknown & self.in_nodes - absent:
            raise InputError("place every landmark, or mark it as absent, before you accept the case.")
        with self.files.locked():
            if self.files.revision(*case) != decision.revision:
                raise Conflict(f'The label of "{case.name}" has changed since this page opened it.')
            for source, points in labels.items():
                self.files.write(source, case.name, points)
        self.labelled.add(number)
        self.trainer.ask(frozenset(self.labelled))
        return {"status": "labelled"}


def _labels(graph: Graph, cases: list[Case]) -> Dataset:
    """Those that can be read. A source with none gets one blank case, which tells its layout."""
    imaged = list(dict.fromkeys(source for case in cases for source in case.paths))
    refuse(
        graph.fault(("sources", name), "needs `landmarks` to be labelled. For masks, use `fit` and then `review`.")
        for name in imaged
        if not graph.sources[name].landmarks
    )
    found: dict[str, SourceData] = {}
    if any(has_labels(graph, name) for name in imaged):
        dataset, faults, warnings = examine(graph)
        found = {name: data for name, data in dataset.sources.items() if data.cases}
        refuse([] if found else faults)
        for fault in [*faults, *warnings]:
            logging.getLogger(__name__).warning("warning: %s", fault)
    used = dict.fromkeys(graph.source_of(node) for node in graph.generic.values())
    return Dataset({name: found.get(name) or _blank(graph, name, cases) for name in graph.sources if name in used})


def _blank(graph: Graph, source: str, cases: list[Case]) -> SourceData:
    nodes = [node for node in graph.generic.values() if graph.source_of(node) == source]
    indices = [*graph.sources[source].indices.values(), *(i for n in nodes for i in graph.landmarks_of(n) or ())]
    if not indices:
        raise InputError(
            graph.fault(("sources", source), "has no labels yet, so give it the `names` of its landmarks.")
        )
    points = np.full((max(indices) + 1, dimension_of(graph, source, cases)), np.nan)
    return SourceData({"": Labelled(points)}, "mm" if graph.sources[source].spacing else "px")
