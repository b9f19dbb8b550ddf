"""The steps of a training, in order."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from importlib import import_module
from os import PathLike
from typing import Any

import numpy as np

from modelgraph.appearance.protocol import Learned
from modelgraph.compiler import Plan, compile_graph
from modelgraph.errors import InputError
from modelgraph.kernels.pose import POSE
from modelgraph.model.model import Knowledge, Model, import_classes, leaves_of
from modelgraph.parallel import serial_blas, spread
from modelgraph.shape.pose import SCALE, align_all, procrustes
from modelgraph.solve.fitter import Fitter
from modelgraph.solve.parts import NodeModel, Parts, SourceModel
from modelgraph.solve.placing import Inputs
from modelgraph.spec import Graph, load_graph
from modelgraph.training.cache import Cache
from modelgraph.training.connections import Truth, train_connection
from modelgraph.training.dataset import FOLDS, Dataset
from modelgraph.training.loading import load_dataset
from modelgraph.training.rehearsal import Rehearsal, rehearse
from modelgraph.training.calibration import calibrate
from modelgraph.model.measuring import Measures, resolve_groups
from modelgraph.training.sources import SourceTraining, parameters_of, unplaced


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
    plan = compile_graph(graph)
    dataset = load_dataset(graph, cases, images, landmarks)
    if bare := [
        n for n, d in dataset.sources.items() if not graph.sources[n].images and next(iter(d.cases.values())).image
    ]:
        plan = compile_graph(load_graph(graph.as_mapping() | {"sources": _with_images(graph, bare)}))
    return train_on(plan, with_exclusions(plan, dataset, exclude or {}), cache)


def _with_images(graph: Graph, names: list[str]) -> dict[str, Any]:
    sources = graph.as_mapping()["sources"]
    return sources | {name: sources[name] | {"images": "{case}"} for name in names}


def with_exclusions(plan: Plan, dataset: Dataset, exclude: Mapping[str, Iterable[str]]) -> Dataset:
    return replace(dataset, excluded={case: leaves_of(plan, nodes) for case, nodes in exclude.items()})


def train_on(plan: Plan, dataset: Dataset, cache: bool = True) -> Model:
    graph = plan.graph
    import_classes(graph)
    if any(source.masks for source in graph.sources.values()):
        dataset = import_module("modelgraph.training.masks").with_points(graph, dataset)
    with serial_blas():
        sources = {name: SourceTraining(graph, name, dataset, Cache(cache)) for name in dataset.sources}
        parts, truth = _in_frames(graph, sources, dataset.cases)
        groups = resolve_groups(graph)
        Measures(graph, parts, groups)  # for their faults, before the long part
        learned = {name: part for source in sources.values() for name, part in source.appearances().items()}
        full = _assembled(plan, parts, truth, {name: part.model for name, part in learned.items()})
        rehearsals = _rehearsals(plan, parts, truth, learned, sources, dataset)
        settled, rehearsed = rehearse(plan, rehearsals) if rehearsals else ([], [])
        calibrations = calibrate(rehearsed) if rehearsed else {}
        return Model(plan, Knowledge(full, settled, calibrations, groups, truth.states, truth.placements))


def _assembled(plan: Plan, parts: Parts, truth: Truth, appearances: dict[str, Any]) -> Parts:
    nodes = {name: replace(node, appearance=appearances.get(name)) for name, node in parts.nodes.items()}
    return Parts(
        parts.sources, nodes, {name: train_connection(plan, parts, name, truth) for name in plan.graph.connecting}
    )


def _in_frames(graph: Graph, sources: dict[str, SourceTraining], cases: list[str]) -> tuple[Parts, Truth]:
    """Align each frame's sources together, and express every node there."""
    row_of = {case: row for row, case in enumerate(cases)}
    rows = {name: np.array([row_of[case] for case in source.cases]) for name, source in sources.items()}
    models, nodes, states, placements, folds = {}, {}, {}, {}, np.zeros(len(cases), int)
    for frame in sorted({graph.frame_of(name) for name in sources}):
        members = [sources[name] for name in sorted(sources) if graph.frame_of(name) == frame]
        placements[frame] = _frame_placements(graph, members, rows, len(cases))
        for source in members:
            placed = placements[frame][rows[source.name]]
            aligned = unplaced(placed, source.points)
            sizes = np.array([source.poses[:, SCALE].mean(), source.poses[:, SCALE].std()])
            offset = procrustes(source.mean, aligned.mean(0))
            models[source.name] = SourceModel(
                frame, source.data.units, source.mean, offset, source.bounds, source.error, sizes, source.start.model, source.atlas()
            )
            folds[rows[source.name]] = source.folds
            for name, shape in source.shapes.items():
                anatomy = source.anatomies[name]
                states[name] = np.full((len(cases), shape.size), np.nan)
                states[name][rows[source.name]] = own = parameters_of(shape, aligned[:, anatomy.indices], placed)
                starting = parameters_of(shape, source.aligned[:, anatomy.indices], source.placements)[:, :POSE]
                least = 0.3 * source.error * np.sqrt(len(shape.mean)) / np.maximum(shape.spreads[:POSE], 1e-9)
                deviations = np.append(
                    np.maximum(starting.std(0), np.minimum(least, [np.inf] * 3 + [0.05] * 4)), np.sqrt(shape.variances)
                )
                nodes[name] = NodeModel(anatomy, shape, own.mean(0), deviations)
    parts = Parts({name: models[name] for name in sources}, dict(sorted(nodes.items())), {})
    return parts, Truth(np.hstack([states[name] for name in parts.nodes]), placements, folds)


def _frame_placements(graph: Graph, members: list[SourceTraining], rows: dict[str, Any], count: int) -> np.ndarray:
    first = members[0]
    for source in members:
        if (source.data.units, source.mean.shape[1]) != (first.data.units, first.mean.shape[1]):
            raise InputError(
                graph.fault(
                    ("sources", source.name, "frame"),
                    f'is {source.mean.shape[1]}D in {source.data.units}, but "{first.name}" in the same frame is '
                    f"{first.mean.shape[1]}D in {first.data.units}. Give both a `spacing`, or separate frames.",
                )
            )
    joined = []
    for source in members:
        joined.append(np.full((count, *source.mean.shape), np.nan))
        joined[-1][rows[source.name]] = source.points
    shapes, placements = np.concatenate(joined, 1), np.full((count, POSE), np.nan)
    present = ~np.isnan(shapes).all((1, 2))
    if np.isnan(shapes).any((1, 2)).all():
        raise InputError(graph.fault(("sources", first.name, "frame"), "no case has all the sources of this frame."))
    placements[present] = first.poses if len(members) == 1 else align_all(shapes[present])[1]
    return placements


def _rehearsals(
    plan: Plan,
    parts: Parts,
    truth: Truth,
    learned: dict[str, Learned],
    sources: dict[str, SourceTraining],
    dataset: Dataset,
) -> list[Rehearsal]:
    """Each case with images, and a fitter whose connections and appearances have not seen it."""
    seen = {name: source for name, source in sources.items() if source.images}
    if not seen:
        return []
    # Sources with different cases have different folds, so a case may need a mix of them.
    folds = {case: {} for source in seen.values() for case in source.cases}  # type: dict[str, dict[str, int]]
    for name, source in seen.items():
        for case, fold in zip(source.cases, source.folds.tolist(), strict=True):
            folds[case][name] = fold
    row_of = {case: row for row, case in enumerate(dataset.cases)}
    connected = spread(lambda fold: _assembled(plan, parts, truth[truth.folds != fold], {}), range(FOLDS))
    fitters: dict[Any, Fitter] = {}
    rehearsals = []
    for case, own in sorted(folds.items()):
        key: Any = (truth.folds[row_of[case]], *own.items())
        if key not in fitters:
            nodes = {
                name: replace(node, appearance=learned[name].held_out[own.get(node.anatomy.source, 0)])
                if name in learned
                else node
                for name, node in parts.nodes.items()
            }
            starts = {name: replace(parts.sources[name], start=seen[name].start.held_out[own[name]]) for name in own}
            fitters[key] = Fitter(plan, Parts(parts.sources | starts, nodes, connected[key[0]].connections))
        images = {name: image for name in own if (image := dataset.sources[name].cases[case].image)}
        labels = {name: seen[name].labels[seen[name].cases.index(case)] for name in own}
        inputs = Inputs(images, case, excluded=dataset.excluded.get(case, frozenset()))
        rehearsals.append(Rehearsal(fitters[key], inputs, labels))
    return rehearsals
