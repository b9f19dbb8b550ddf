"""Cross-validating fits to surfaces, outlines and pins, for the sources of shapes alone."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import NamedTuple

import numpy as np

from modelgraph.arrays import Array, spaced
from modelgraph.errors import InputError
from modelgraph.model.cases import cameras_of
from modelgraph.parallel.processes import fit_map
from modelgraph.shape.pose import SCALE
from modelgraph.solve.fitter import Fitter
from modelgraph.solve.hypotheses import best_fit
from modelgraph.solve.registration import user_points
from modelgraph.spec import Graph
from modelgraph.training.cross_validation import HeldOutCase
from modelgraph.training.folds import Folds
from modelgraph.training.simulation import simulated
from modelgraph.training.sources import TrainingSource
from modelgraph.uncertainty.registration import Posterior, posterior_of

FITS = {"surface": 12, "part": 20, "pins": 12, "views": 10, "view": 6, "images": 20}
"""Of each kind, over all the sources."""


class _Job(NamedTuple):
    kind: str
    source: TrainingSource
    row: int


def cross_validate_shapes(
    graph: Graph,
    sources: Mapping[str, TrainingSource],
    folds: Folds,
    fitters: Mapping[int, Fitter],
    imaged: Sequence[HeldOutCase],
) -> list[tuple[str, Posterior, Array]]:
    """Each fit's subject, posterior and landmark errors. Views with images are fitted to the `imaged` cases' own."""
    real = {one.case.name: one.case for one in imaged}

    def outcome(number: int) -> tuple[str, Posterior, Array] | None:
        kind, source, row = jobs[number]
        name, fitter, points = source.cases[row], fitters[source.folds[row]], source.points[row]
        with suppress(InputError):  # a case with no camera, or too few landmarks to pin
            if kind == "images":
                case = real[name]._replace(cameras=cameras_of(graph, real[name].observations, name, {}))
            else:
                random = np.random.default_rng([graph.seed, number])
                case = simulated(graph, source.name, source.anatomies, points, kind, random)
            fit = best_fit(fitter, case)
            errors = np.linalg.norm(user_points(fitter.parts, fit, source.name) - source.labels[row], axis=1)
            zoom = np.exp(fit.placements[graph.frame_of(source.name)][SCALE])
            return folds.subject[name], posterior_of(fitter, fit, source.name), errors / zoom
        return None

    jobs: list[_Job] = []
    for kind, count in FITS.items():
        own = [
            _Job(kind, source, row)
            for source in sources.values()
            if not source.images and kind in _kinds(graph, source)
            for row, case in enumerate(source.cases)
            if case in (real if kind == "images" else folds.subject)
        ]
        jobs += spaced(own, count)
    return list(filter(None, fit_map(outcome, range(len(jobs)), "Calibrating")))


def _kinds(graph: Graph, source: TrainingSource) -> set[str]:
    views = {name: one for name, one in graph.sources.items() if one.view_of == source.name}
    surface = any(anatomy.surface is not None for anatomy in source.anatomies.values())
    traced = len(views) > 1 and not all(one.images for one in views.values())
    kinds = {"pins": True, "surface": surface, "part": surface, "view": bool(views), "views": traced}
    return {kind for kind, has in (kinds | {"images": any(one.images for one in views.values())}).items() if has}
