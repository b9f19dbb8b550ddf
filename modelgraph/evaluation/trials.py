"""One graph trained on one fold, and scored on that fold's test cases."""

import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from modelgraph.arrays import Array
from modelgraph.data.dataset import Dataset
from modelgraph.errors import InputError
from modelgraph.evaluation.cases import CaseScore, LandmarkErrors
from modelgraph.evaluation.given import Given, comparable, observed, shapes_of
from modelgraph.evaluation.outcome import Fold
from modelgraph.evaluation.scores import point_errors, score_case
from modelgraph.evaluation.truth import true_measures
from modelgraph.evaluation.variants import Variant
from modelgraph.model import Model, Result
from modelgraph.model.record import CaseRecord
from modelgraph.parallel.processes import in_processes
from modelgraph.progress import track
from modelgraph.solve.fit import Observation
from modelgraph.training.training import train_on


class Data(NamedTuple):
    dataset: Dataset
    faults: Mapping[str, str]
    """What is wrong with each test case that cannot be scored."""


class Trial(NamedTuple):
    variant: int
    number: int
    fold: Fold
    """With the cases that this graph has."""
    seconds: float
    scores: list[CaseScore]
    model: Model | None
    """Kept for the first fold only."""


@dataclass(frozen=True, eq=False)
class Experiment:
    variants: Sequence[Variant]
    data: Sequence[Data]
    """Each variant's."""
    folds: Sequence[Fold]
    subjects: Mapping[str, str]
    cache: bool
    jobs: int | None

    def trials(self, number: int, indices: Iterable[int]) -> Iterator[Trial]:
        """Of one fold. Variants that follow each other with one plan share its training."""
        model, seconds = None, 0.0
        for index in indices:
            (dataset, faults), variant = self.data[index], self.variants[index]
            present = {*dataset.cases, *faults}
            fold = Fold(*([case for case in side if case in present] for side in self.folds[number]))
            if not model or model.plan is not variant.plan:
                started = time.perf_counter()
                model = train_on(variant.plan, dataset.subset(fold.train), self.cache)
                seconds = time.perf_counter() - started
            scorer = Scorer(model, Data(dataset.subset(fold.test), faults), number, self.subjects, variant.given)
            with closing(in_processes(Scorer.score, scorer, fold.test, scorer.failed, self.jobs)) as stream:
                scores = sorted(track(stream, "Fitting", len(fold.test)), key=lambda score: score.case)
            yield Trial(index, number, fold, seconds, scores, replace(model) if number == 0 else None)

    def family_trials(self, step: tuple[int, int]) -> list[Trial]:
        number, family = step
        return list(self.trials(number, (index for index, one in enumerate(self.variants) if one.family == family)))


@dataclass(frozen=True, eq=False)
class Scorer:
    model: Model
    data: Data
    fold: int
    subjects: Mapping[str, str]
    given: Given

    def __reduce__(self) -> tuple[Any, ...]:
        return Scorer, (replace(self.model), self.data, self.fold, self.subjects, self.given)

    def score(self, case: str) -> CaseScore:
        dataset = self.data.dataset
        labelled = {name: source.cases[case] for name, source in dataset.sources.items() if case in source.cases}
        try:
            if case in self.data.faults:
                raise InputError(self.data.faults[case])
            excluded = dataset.excluded.get(case, frozenset())
            images = {name: one.image for name, one in labelled.items() if one.image and not self.given}
            shapes = shapes_of(self.model, case, labelled)
            seen: dict[str, Any] = {"image": images, "exclude": excluded}
            if self.given:
                seen, shapes = observed(self.model, case, shapes, self.given, excluded)
            started = time.perf_counter()
            result = self.model.fit(**seen, case=case)
            record = CaseRecord.of(case, result, self._paths(case, list(images)), time.perf_counter() - started)
            shapes = comparable(self.model, result, shapes, bool(self.given))
            truth = {
                n: image.to_user(points) for n, image in images.items() if (points := labelled[n].points) is not None
            }
            errors = {name: _errors(result, name, points, result.images[name]) for name, points in truth.items()}
            errors |= {name: _errors(result, name, *shape) for name, shape in shapes.items()}
            nodes = score_case(self.model, result, {name: labelled[name] for name in images}, shapes)
            record = replace(record, truth=truth | {name: shape.points for name, shape in shapes.items()})
            units = {name: one.units for name, one in images.items()} | {
                n: one.space.units for n, one in shapes.items()
            }
            measures = true_measures(self.model, {name: labelled[name] for name in units}, units)
            return CaseScore(self.fold, self.subjects[case], record, errors, nodes, measures)
        except Exception as error:  # counted and shown
            return self.failed(case, error)

    def failed(self, case: str, error: Exception) -> CaseScore:
        sources = [name for name, source in self.data.dataset.sources.items() if case in source.cases]
        return CaseScore(self.fold, self.subjects[case], CaseRecord.failure(case, error, self._paths(case, sources)))

    def _paths(self, case: str, sources: list[str]) -> dict[str, str]:
        graph = self.model.graph
        return {n: graph.path(pattern).replace("{case}", case) for n in sources if (pattern := graph.sources[n].images)}


def _errors(result: Result, source: str, truth: Array, seen: Observation) -> LandmarkErrors:
    """A landmark that was given as a pin is not scored."""
    truth = np.where((result.sources[source].evidence == "pinned")[:, None], np.nan, truth)
    found, start = result.sources[source], np.linalg.norm(result.stages[0].landmarks[source] - truth, axis=1)
    return LandmarkErrors(*point_errors(found.landmarks, truth, seen), start, found.radius95)
