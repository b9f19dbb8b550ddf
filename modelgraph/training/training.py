"""The steps of a training, in order."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from os import PathLike
from typing import Any

from modelgraph.arrays import spaced
from modelgraph.compiler import Plan, compile_graph
from modelgraph.data.checking import layout_of
from modelgraph.data.dataset import Dataset, subjects_of
from modelgraph.data.in_memory import graph_for_arrays
from modelgraph.data.loading import load_dataset
from modelgraph.io.cache import Cache
from modelgraph.measures.groups import resolve_groups
from modelgraph.measures.measuring import Measures
from modelgraph.model.files import import_classes
from modelgraph.model.model import Model, file_patterns
from modelgraph.model.state import TrainedState
from modelgraph.parallel.threads import serial_blas, thread_map
from modelgraph.solve.fitter import Fitter
from modelgraph.solve.parts import Parts
from modelgraph.spec import Graph
from modelgraph.training.appearances import train_appearances
from modelgraph.training.connections import train_connection
from modelgraph.training.cross_validation import cross_validate, held_out_cases
from modelgraph.training.detectors import train_detectors
from modelgraph.training.frames import TrainedSource, TrainingStates, assemble, frame_placements
from modelgraph.training.shapes import train_shapes
from modelgraph.training.sources import TrainingSource, stratified_folds, training_source
from modelgraph.training.tuning import TUNING_CASES, tune_weights
from modelgraph.uncertainty.calibration import calibrate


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
    graph = plan.graph
    import_classes(graph)
    with Cache(cache) as store, serial_blas():
        if any(source.masks for source in graph.sources.values()):
            from modelgraph.data.masks import with_points  # slow to import

            dataset = with_points(graph, dataset, store)
        dataset = dataset.without_unusable(graph)
        fold_of = stratified_folds(graph, dataset)
        sources = {name: training_source(graph, name, dataset, fold_of) for name in dataset.sources}
        placements = frame_placements(graph, sources, dataset.cases)
        groups = resolve_groups(graph)
        Measures(graph, layout_of(graph, dataset), groups)  # for their faults, before the long part
        trained = {name: _train_source(graph, source, store) for name, source in sources.items()}

        def connected(without: int | None) -> tuple[Parts, TrainingStates]:
            parts, states = assemble(graph, trained, placements, fold_of, without)
            connections = {name: train_connection(plan, parts, name, states, without) for name in graph.connecting}
            return replace(parts, connections=connections), states

        folds = sorted({fold_of[case] for source in sources.values() if source.images for case in source.cases})
        (parts, states), *of_folds = thread_map(connected, [None, *folds])
        fitters = {fold: Fitter(plan, own) for fold, (own, _) in zip(folds, of_folds, strict=True)}
        weights, calibrations = [], {}
        if cases := held_out_cases(dataset, sources, fold_of, fitters, file_patterns(graph)):
            tuning = spaced(cases, min(TUNING_CASES[one.method] for stage in plan.stages for one in stage.problems))
            schedule = tune_weights(tuning)
            others = spaced([one for one in cases if one not in tuning], 2 * len(tuning))
            outcomes = cross_validate([*tuning, *others], schedule)
            subjects = dict(zip(outcomes, subjects_of(graph, list(outcomes)), strict=True))
            weights, calibrations = cases[0].fitter.as_tuned(schedule), calibrate(parts.sources, outcomes, subjects)
        learned = TrainedState(parts, weights, calibrations, groups, states.states, states.placements, dataset.cases)
        return Model(plan, learned)


def _train_source(graph: Graph, source: TrainingSource, cache: Cache) -> TrainedSource:
    shapes = train_shapes(graph, source, cache)
    starts = train_detectors(graph, source, cache)
    return TrainedSource(source, shapes, starts, train_appearances(graph, source, shapes, starts, cache))
