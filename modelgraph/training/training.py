"""The steps of a training, in order."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from os import PathLike
from typing import Any

import numpy as np

from modelgraph.arrays import Array
from modelgraph.compiler import Plan, compile_graph
from modelgraph.data.checking import layout_of
from modelgraph.data.dataset import Dataset
from modelgraph.data.in_memory import graph_for_arrays
from modelgraph.data.loading import load_dataset
from modelgraph.io.cache import Cache
from modelgraph.measures.groups import resolve_groups
from modelgraph.measures.measuring import Measures
from modelgraph.model.files import import_classes
from modelgraph.model.model import Model
from modelgraph.model.state import TrainedState
from modelgraph.parallel.threads import serial_blas, thread_map
from modelgraph.solve.fitter import Fitter
from modelgraph.solve.parts import Parts
from modelgraph.spec import Graph
from modelgraph.training.appearances import train_appearances
from modelgraph.training.augmentation import with_warped_copies
from modelgraph.training.connections import train_connection
from modelgraph.training.cross_validation import cross_validate, held_out_cases
from modelgraph.training.detectors import train_detectors
from modelgraph.training.folds import Folds, stratified_folds
from modelgraph.training.frames import TrainedSource, TrainingStates, assemble, frame_placements
from modelgraph.training.shape_validation import cross_validate_shapes
from modelgraph.training.shapes import train_shapes
from modelgraph.training.sources import training_source
from modelgraph.training.tuning import tune_weights
from modelgraph.uncertainty.calibration import calibrate
from modelgraph.uncertainty.registration import calibrate_registration


def train(
    graph: Graph | str | PathLike[str] | Mapping[str, Any],
    cases: Iterable[str] | None = None,
    *,
    images: Any = None,
    landmarks: Any = None,
    masks: Any = None,
    exclude: Mapping[str, Iterable[str]] | None = None,
    cache: bool = True,
) -> Model:
    """Train on `cases`, or on every labelled case.

    `images`, `landmarks` and `masks` stand in for the graph's files: a sequence or `{case: array}`, under
    `{source: …}` if there are several sources. `exclude` names, for each case, the nodes that it does not show.
    """
    graph = graph_for_arrays(graph, images, masks)
    plan = compile_graph(graph)
    return train_on(plan, load_dataset(graph, cases, images, landmarks, exclude, masks), cache)


def train_on(plan: Plan, dataset: Dataset, cache: bool = True) -> Model:
    """Every part is trained once from all the cases, and once without each fold."""
    graph = plan.graph
    import_classes(graph)
    with Cache(cache) as store, serial_blas():
        dataset = _with_points(graph, dataset, store).without_unusable(graph)
        groups = resolve_groups(graph)
        Measures(graph, layout_of(graph, dataset), groups)  # for their faults, before the long part
        folds = stratified_folds(graph, dataset)
        dataset, originals = with_warped_copies(graph, dataset)
        folds = folds.with_copies(originals)
        sources = {name: training_source(graph, name, dataset, folds.fold) for name in dataset.sources}
        placements = frame_placements(graph, sources, dataset.cases)

        shapes = train_shapes(graph, sources, store)
        starts = {name: train_detectors(graph, source, store) for name, source in sources.items()}
        appearances = {name: train_appearances(graph, sources[name], shapes, starts[name], store) for name in sources}
        trained = {name: TrainedSource(sources[name], shapes, starts[name], appearances[name]) for name in sources}
        parts, states, fitters = _connected(plan, trained, placements, folds)

        weights, calibrations = [], {}
        if cases := held_out_cases(graph, dataset, sources, folds, fitters):
            schedule, schedules = tune_weights(cases)
            outcomes = cross_validate(cases, schedules, graph.seed)
            weights, calibrations = cases[0].fitter.as_tuned(schedule), calibrate(parts, outcomes)
        registration = calibrate_registration(cross_validate_shapes(graph, sources, folds, fitters, cases))
    real = states[np.searchsorted(dataset.cases, names := list(folds.subject))]
    state = TrainedState(parts, weights, calibrations, groups, real.states, real.placements, names, registration)
    return Model(plan, state)


def _with_points(graph: Graph, dataset: Dataset, cache: Cache) -> Dataset:
    if not any(source.masks for source in graph.sources.values()):
        return dataset
    from modelgraph.data.masks import with_points  # slow to import

    return with_points(graph, dataset, cache)


def _connected(
    plan: Plan, sources: Mapping[str, TrainedSource], placements: dict[str, Array], folds: Folds
) -> tuple[Parts, TrainingStates, dict[int, Fitter]]:
    """The whole model's parts and states, and a fitter without each fold."""

    def without(fold: int | None) -> tuple[Parts, TrainingStates]:
        parts, states = assemble(plan.graph, sources, placements, folds.fold, fold)
        connections = {name: train_connection(plan, parts, name, states, fold) for name in plan.graph.connecting}
        return replace(parts, connections=connections), states

    tested = sorted({int(fold) for source in sources.values() for fold in source.data.folds})
    whole, *of_folds = thread_map(without, [None, *tested])
    return *whole, {fold: Fitter(plan, parts) for fold, (parts, _) in zip(tested, of_folds, strict=True)}
