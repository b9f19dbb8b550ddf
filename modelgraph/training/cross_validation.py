"""Fitting training cases with the parts that have not seen their fold."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import TypeVar

import numpy as np

from modelgraph.arrays import Array
from modelgraph.data.dataset import Dataset
from modelgraph.parallel.threads import thread_map
from modelgraph.progress import track
from modelgraph.shape.pose import unplace
from modelgraph.solve.fit import Case, Fit
from modelgraph.solve.fitter import Fitter, Schedule
from modelgraph.training.sources import TrainingSource
from modelgraph.uncertainty.calibration import Outcome
from modelgraph.uncertainty.scores import quality_scores

T = TypeVar("T")
LARGE_IMAGE = 2_000_000  # pixels


@dataclass(frozen=True, eq=False)
class HeldOutCase:
    """A training case, and the fitter of its fold."""

    fitter: Fitter
    case: Case
    labels: dict[str, Array]
    """By source, in the world; NaN where missing."""

    def residuals(self, fit: Fit) -> dict[str, Array]:
        """From each labelled landmark to the fitted one, in model space."""
        parts = self.fitter.parts
        return {
            name: parts.points(fit.state, name) - unplace(fit.placements[parts.sources[name].frame], labels)
            for name, labels in self.labels.items()
        }

    def error(self, fit: Fit) -> float:
        """Summed over the landmarks, with each source's in units of its mean shape's error."""
        sources, residuals = self.fitter.parts.sources, self.residuals(fit).items()
        return sum(float(np.nansum(np.linalg.norm(own, axis=1))) / sources[name].error for name, own in residuals)


def held_out_cases(
    dataset: Dataset,
    sources: Mapping[str, TrainingSource],
    fold_of: Mapping[str, int],
    fitters: Mapping[int, Fitter],
    files: Mapping[str, str],
) -> list[HeldOutCase]:
    """Those with an image."""
    rows = {name: {case: row for row, case in enumerate(one.cases)} for name, one in sources.items() if one.images}
    found = []
    for name, fold in fold_of.items():
        if own := {source: row_of[name] for source, row_of in rows.items() if name in row_of}:
            images = {source: sources[source].images[row] for source, row in own.items()}
            case = Case(images, name, excluded=dataset.excluded.get(name, frozenset()), files=files)
            found.append(HeldOutCase(fitters[fold], case, {key: sources[key].labels[row] for key, row in own.items()}))
    return found


def for_each(work: Callable[[HeldOutCase], T], cases: Sequence[HeldOutCase], title: str | None = None) -> list[T]:
    """On every core only for large images: between short kernels, threads lose more to the GIL than they gain."""
    if any(image.pixels.size > LARGE_IMAGE for one in cases for image in one.case.images.values()):
        return thread_map(work, cases, title)
    return list(track(map(work, cases), title, len(cases)) if title else map(work, cases))


def cross_validate(cases: Sequence[HeldOutCase], schedule: Schedule) -> dict[str, Outcome]:
    def outcome(one: HeldOutCase) -> tuple[str, Outcome]:
        fit = one.fitter.run(one.case, schedule)
        return str(one.case.name), Outcome(one.residuals(fit), quality_scores(one.fitter.parts, fit))

    return dict(for_each(outcome, cases, "Calibrating"))
