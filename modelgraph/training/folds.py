"""Training cases to rehearse on, each with a fitter none of whose parts has seen it."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, TypeVar

import numpy as np

from modelgraph.arrays import Array
from modelgraph.compiler.plan import Odds, Plan
from modelgraph.data.dataset import Dataset
from modelgraph.parallel.threads import thread_map
from modelgraph.progress import track
from modelgraph.shape.pose import unplace
from modelgraph.solve.fitter import Fit, Fitter, Round
from modelgraph.solve.parts import Connection, Parts
from modelgraph.solve.placing import Inputs
from modelgraph.training.calibration import Outcome
from modelgraph.training.connections import Truth, train_connections
from modelgraph.training.sources import SourceTraining
from modelgraph.uncertainty.scores import signals

T = TypeVar("T")
LARGE = 2_000_000  # pixels


@dataclass(frozen=True, eq=False)
class Rehearsal:
    """A training case, and the fitter of its fold."""

    fitter: Fitter
    inputs: Inputs
    labels: dict[str, Array]
    """By source, in the world; NaN where missing."""

    def misses(self, fit: Fit, state: Array) -> dict[str, Array]:
        """From each labelled landmark to the fitted one, in model space."""
        parts = self.fitter.parts
        return {
            name: parts.points(state, name) - unplace(fit.case.placements[parts.sources[name].frame], labels)
            for name, labels in self.labels.items()
        }

    def error(self, fit: Fit, state: Array) -> float:
        sources = self.fitter.parts.sources
        misses = self.misses(fit, state).items()
        return sum(float(np.nansum(np.linalg.norm(miss, axis=1))) / sources[name].error for name, miss in misses)

    def outcome(self, fit: Fit) -> Outcome:
        return Outcome(self.misses(fit, fit.state), signals(self.fitter.parts, fit))

    @property
    def heavy(self) -> bool:
        """Whether its fit is mostly in long kernels, as on a large image or in a search without derivatives."""
        methods = {problem.method for stage in self.fitter.plan.stages for problem in stage.problems}
        return methods != {"gauss_newton"} or any(image.pixels.size > LARGE for image in self.inputs.images.values())


def each(work: Callable[[Rehearsal], T], rehearsals: Sequence[Rehearsal], title: str | None = None) -> list[T]:
    """On every core only if that pays: between short kernels, threads lose more to the GIL than they gain."""
    if any(one.heavy for one in rehearsals):
        return thread_map(work, rehearsals, title)
    return list(track(map(work, rehearsals), title, len(rehearsals)) if title else map(work, rehearsals))


@dataclass(frozen=True, eq=False)
class Folds:
    plan: Plan
    parts: Parts
    truth: Truth
    sources: dict[str, SourceTraining]
    dataset: Dataset
    _connections: dict[int | None, dict[str, Connection]] = field(default_factory=dict, init=False)
    _fitters: dict[tuple[int, ...], Fitter] = field(default_factory=dict, init=False)

    @cached_property
    def _fold_of(self) -> dict[str, int]:
        return dict(zip(self.dataset.cases, self.truth.folds.tolist(), strict=True))

    @cached_property
    def _rows(self) -> dict[str, dict[str, int]]:
        return {name: {case: row for row, case in enumerate(s.cases)} for name, s in self.sources.items() if s.images}

    @cached_property
    def cases(self) -> list[str]:
        """Those with an image."""
        return [case for case in self._fold_of if any(case in row_of for row_of in self._rows.values())]

    def connections(self, *without: int | None) -> list[dict[str, Connection]]:
        """Trained without each of these folds; None leaves out none."""
        new = [fold for fold in dict.fromkeys(without) if fold not in self._connections]
        trained = thread_map(lambda fold: train_connections(self.plan, self.parts, self.truth, fold), new)
        self._connections.update(zip(new, trained, strict=True))
        return [self._connections[fold] for fold in without]

    def rehearsals(self, cases: Sequence[str]) -> list[Rehearsal]:
        self.connections(None, *(self._fold_of[case] for case in cases))  # side by side
        return [self._rehearsal(case) for case in cases]

    def outcomes(self, cases: Sequence[str], odds: Mapping[Round, Odds] | None = None) -> list[Outcome]:
        return each(lambda one: one.outcome(one.fitter.run(one.inputs, odds)), self.rehearsals(cases), "Calibrating")

    def _rehearsal(self, case: str) -> Rehearsal:
        sources, fold = self.sources, self._fold_of[case]
        rows = {name: row_of[case] for name, row_of in self._rows.items() if case in row_of}
        images = {name: sources[name].images[row] for name, row in rows.items()}
        inputs = Inputs(images, case, excluded=self.dataset.excluded.get(case, frozenset()))
        # Sources with different cases have different folds, so a case may need a mix of them.
        folds = dict.fromkeys(sources, fold) | {name: int(sources[name].folds[row]) for name, row in rows.items()}
        if (key := (fold, *folds.values())) not in self._fitters:
            self._fitters[key] = Fitter(self.plan, self._without(folds, self._connections[fold]))
        return Rehearsal(self._fitters[key], inputs, {name: sources[name].labels[row] for name, row in rows.items()})

    def _without(self, folds: dict[str, int], connections: dict[str, Connection]) -> Parts:
        sources = {}
        models: dict[str, Any] = {}
        for name, source in self.sources.items():
            sources[name] = replace(self.parts.sources[name], start=source.start.held_out[folds[name]])
            models |= source.appearances.without(folds[name])
        return replace(self.parts, sources=sources, connections=connections).with_appearances(models)
