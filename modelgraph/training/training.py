"""The steps of a training, in order."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from os import PathLike
from typing import Any

from modelgraph.compiler import Plan, compile_graph
from modelgraph.data.dataset import Dataset
from modelgraph.data.loading import load_dataset
from modelgraph.io.cache import Cache
from modelgraph.measures.groups import resolve_groups
from modelgraph.measures.measuring import Measures
from modelgraph.model.model import Model, TrainedState, import_classes
from modelgraph.parallel.threads import serial_blas
from modelgraph.spec import Graph, load_graph
from modelgraph.training.calibration import calibrate
from modelgraph.training.folds import Folds
from modelgraph.training.frames import in_frames
from modelgraph.training.rehearsal import rehearse
from modelgraph.training.sources import SourceTraining


def train(
    graph: Graph | str | PathLike[str] | Mapping[str, Any],
    cases: Iterable[str] | None = None,
    *,
    images: Any = None,
    landmarks: Any = None,
    exclude: Mapping[str, Iterable[str]] | None = None,
    cache: bool = True,
) -> Model:
    """Train on `cases`, or on every labelled case.

    `images` and `landmarks` stand in for the graph's files: a sequence or `{case: array}`, under `{source: …}` if
    there are several sources. `exclude` names, for each case, the nodes that it does not show.
    """
    graph = graph if isinstance(graph, Graph) else load_graph(graph)
    if images is not None:
        graph = _with_images(graph, images)
    plan = compile_graph(graph)
    return train_on(plan, load_dataset(graph, cases, images, landmarks, exclude), cache)


def _with_images(graph: Graph, images: Any) -> Graph:
    """A source whose images come as arrays is one with images, though it names no files."""
    mapping = graph.as_mapping()
    given = images if isinstance(images, Mapping) and images.keys() <= graph.sources.keys() else graph.sources
    if not (bare := [name for name in given if not graph.sources[name].images]):
        return graph
    for name in bare:
        mapping["sources"][name]["images"] = "{case}"
    return load_graph(mapping)


def train_on(plan: Plan, dataset: Dataset, cache: bool = True) -> Model:
    graph = plan.graph
    import_classes(graph)
    with Cache(cache) as store, serial_blas():
        if any(source.masks for source in graph.sources.values()):
            from modelgraph.data.masks import with_points

            dataset = with_points(graph, dataset, store)
        dataset = dataset.without_unusable(graph)
        sources = {name: SourceTraining(graph, name, dataset, store) for name in dataset.sources}
        parts, truth = in_frames(graph, sources, dataset.cases)
        groups = resolve_groups(graph)
        Measures(graph, parts.layout, groups)  # for their faults, before the long part
        folds = Folds(plan, parts, truth, sources, dataset)
        settled, outcomes = rehearse(folds)
        models = {name: one for source in sources.values() for name, one in source.appearances.without(None).items()}
        parts = replace(parts, connections=folds.connections(None)[0]).with_appearances(models)
        calibrations = calibrate(graph, parts.sources, outcomes)
        return Model(plan, TrainedState(parts, settled, calibrations, groups, truth.states, truth.placements))
