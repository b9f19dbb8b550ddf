"""Fitting training cases with the parts that have not seen their fold."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from modelgraph.arrays import Array, spaced
from modelgraph.data.dataset import Dataset
from modelgraph.detection.degradation import degraded
from modelgraph.model.model import file_patterns
from modelgraph.parallel.processes import fit_map
from modelgraph.shape.pose import MIRROR, unplace
from modelgraph.solve.fit import Case, Fit
from modelgraph.solve.fitter import Fitter, Schedule
from modelgraph.solve.hypotheses import best_fit
from modelgraph.spec import Graph
from modelgraph.training.folds import Folds
from modelgraph.training.sources import TrainingSource
from modelgraph.uncertainty.assessment import assess
from modelgraph.uncertainty.calibration import Outcome

CALIBRATION_CASES = 100
DEGRADED_CASES = 36


@dataclass(frozen=True, eq=False)
class HeldOutCase:
    """A training case, and the fitter of its fold."""

    fitter: Fitter
    case: Case
    labels: dict[str, Array]
    """By source, in the world; NaN where missing."""
    subject: str
    fold: int

    def residuals(self, fit: Fit) -> dict[str, Array]:
        """From each labelled landmark to the fitted one, in model space."""
        parts = self.fitter.parts
        found = {}
        for name, labels in self.labels.items():
            world = labels * MIRROR[: labels.shape[1]] if fit.detections[name].mirrored else labels
            found[name] = parts.points(fit.state, name) - unplace(fit.placements[parts.sources[name].frame], world)
        return found

    def error(self, fit: Fit) -> float:
        """Summed over the landmarks, with each source's in units of its mean shape's error."""
        sources, residuals = self.fitter.parts.sources, self.residuals(fit).items()
        return sum(float(np.nansum(np.linalg.norm(own, axis=1))) / sources[name].error for name, own in residuals)


def held_out_cases(
    graph: Graph, dataset: Dataset, sources: Mapping[str, TrainingSource], folds: Folds, fitters: Mapping[int, Fitter]
) -> list[HeldOutCase]:
    """The real cases with an image, if there are other subjects to learn from."""
    rows = {name: {case: row for row, case in enumerate(one.cases)} for name, one in sources.items() if one.images}
    found, files = [], file_patterns(graph)
    for name, subject in folds.subject.items() if len(set(folds.subject.values())) > 1 else ():
        if own := {source: row_of[name] for source, row_of in rows.items() if name in row_of}:
            images = {source: sources[source].images[row] for source, row in own.items()}
            labels = {source: sources[source].labels[row] for source, row in own.items()}
            case = Case(images, name, excluded=dataset.excluded.get(name, frozenset()), files=files)
            found.append(HeldOutCase(fitters[folds.fold[name]], case, labels, subject, folds.fold[name]))
    return found


def cross_validate(
    cases: Sequence[HeldOutCase], schedules: Mapping[int, Schedule], seed: int
) -> dict[str, list[Outcome]]:
    """By source. Some cases are also fitted degraded, so that there are poor fits to learn from.

    `schedules` are by fold, and tuned on other folds.
    """
    cases = spaced(cases, CALIBRATION_CASES)
    # A node's own files would not be degraded with the image.
    count = 0 if cases[0].case.files else min(DEGRADED_CASES, 2 * len(cases))
    jobs: list[tuple[HeldOutCase, int | None]] = [(one, None) for one in cases]
    jobs += [(cases[index * len(cases) // count], index) for index in range(count)]
    fitters = {one.fitter for one in cases}

    def fitted(job: tuple[HeldOutCase, int | None]) -> dict[str, Outcome]:
        for other in fitters - {job[0].fitter}:  # the jobs come fold by fold
            other.release()
        return _outcomes(*job, schedules[job[0].fold], seed)

    outcomes: dict[str, list[Outcome]] = {}
    for own in fit_map(fitted, sorted(jobs, key=lambda job: job[0].fold), "Calibrating"):
        for name, outcome in own.items():
            outcomes.setdefault(name, []).append(outcome)
    return outcomes


def _outcomes(one: HeldOutCase, degradation: int | None, schedule: Schedule, seed: int) -> dict[str, Outcome]:
    case = one.case
    if degradation is not None:
        random = np.random.default_rng([seed, degradation])
        labelled = {name: own[~np.isnan(own[:, 0])] for name, own in one.labels.items()}
        case = case._replace(
            observations={
                name: degraded(image, labelled[name], random, degradation) for name, image in case.images.items()
            }
        )
    fit = best_fit(one.fitter, case, schedule, any_way=degradation is None)
    assessments = assess(one.fitter, fit)
    return {
        name: Outcome(one.subject, degradation is not None, residuals, assessments[name])
        for name, residuals in one.residuals(fit).items()
    }
