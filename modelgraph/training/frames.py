"""Aligning each frame's sources together, and expressing every node there."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from modelgraph.appearance.protocol import Appearance, Learned
from modelgraph.appearance.rebased import rebased
from modelgraph.arrays import Array
from modelgraph.errors import InputError
from modelgraph.kernels.pose import POSE
from modelgraph.shape.model import ShapeModel
from modelgraph.shape.pose import SCALE, generalised_procrustes, procrustes, unplace
from modelgraph.solve.parts import NodeModel, Parts, SourceModel
from modelgraph.spec import Graph
from modelgraph.training.detectors import Starts
from modelgraph.training.shapes import parameters_of
from modelgraph.training.sources import TrainingSource
from modelgraph.uncertainty.review import image_sides

LEAST_MOVE = 0.3  # of the mean shape's error: the least that a pose is taken to vary
LEAST_TURN = 0.05  # radians or log size, where that is less


class TrainedSource(NamedTuple):
    data: TrainingSource
    shapes: dict[str, Learned[ShapeModel]]
    starts: Starts
    appearances: dict[str, Learned[Appearance]]


@dataclass(frozen=True, eq=False)
class TrainingStates:
    """The training cases in model space, a row each; NaN where a source is absent."""

    states: Array
    placements: dict[str, Array]
    folds: Array

    def __getitem__(self, rows: Array) -> "TrainingStates":
        placements = {frame: poses[rows] for frame, poses in self.placements.items()}
        return TrainingStates(self.states[rows], placements, self.folds[rows])


def frame_placements(graph: Graph, sources: Mapping[str, TrainingSource], cases: list[str]) -> dict[str, Array]:
    """Each frame's pose in the world, a row for each case."""
    return {
        frame: _placements(graph, [sources[name] for name in sorted(sources) if graph.frame_of(name) == frame], cases)
        for frame in sorted({graph.frame_of(name) for name in sources})
    }


def assemble(
    graph: Graph,
    sources: Mapping[str, TrainedSource],
    placements: dict[str, Array],
    fold_of: Mapping[str, int],
    without: int | None,
) -> tuple[Parts, TrainingStates]:
    """The parts that were trained `without` a fold, with no connections yet, and the training cases' states."""
    models, nodes, states = {}, {}, {}
    for source, shapes, starts, appearances in sources.values():
        rows = np.searchsorted(list(fold_of), source.cases)
        placed = placements[graph.frame_of(source.name)][rows]
        aligned = unplace(placed, source.points)
        models[source.name] = SourceModel(
            frame=graph.frame_of(source.name),
            units=source.units,
            mean=source.mean,
            offset=procrustes(source.mean, aligned.mean(0)),
            bounds=starts.bounds,
            error=starts.error,
            sizes=np.array([source.poses[:, SCALE].mean(), source.poses[:, SCALE].std()]),
            image_sides=np.percentile(list(map(image_sides, source.images)) or [np.zeros(1)], [0, 100], 0),
            start=starts.detector.without(without),
            occlusion_detector=starts.occlusion_detector.without(without),
        )
        known = source.folds != without if (source.folds != without).any() else source.folds == without
        for name, anatomy in source.anatomies.items():
            shape = shapes[name].without(without)
            states[name] = np.full((len(fold_of), shape.size), np.nan)
            states[name][rows] = own = parameters_of(shape, aligned[:, anatomy.indices], placed)
            appearance = appearances[name].without(without) if name in appearances else None
            if appearance and without is not None:
                appearance = rebased(appearance, shapes[name].model, shape)
            deviations = _deviations(starts, shape, anatomy.indices)
            nodes[name] = NodeModel(anatomy, shape, own[known].mean(0), deviations, appearance)
    parts = Parts(models, dict(sorted(nodes.items())), {})
    joined = np.hstack([states[name] for name in parts.nodes])
    return parts, TrainingStates(joined, placements, np.array(list(fold_of.values())))


def _deviations(starts: Starts, shape: ShapeModel, indices: Array) -> Array:
    """How far each parameter is from where a fit starts."""
    poses = parameters_of(shape, starts.aligned[:, indices], starts.placements)[:, :POSE]
    least = LEAST_MOVE * starts.error * np.sqrt(len(shape.mean)) / np.maximum(shape.spreads[:POSE], 1e-9)
    least[3:] = np.minimum(least[3:], LEAST_TURN)
    return np.append(np.maximum(poses.std(0), least), np.sqrt(shape.variances))


def _placements(graph: Graph, members: list[TrainingSource], cases: list[str]) -> Array:
    first, joined = members[0], []
    for source in members:
        if (source.units, source.mean.shape[1]) != (first.units, first.mean.shape[1]):
            raise InputError(
                graph.fault(
                    ("sources", source.name, "frame"),
                    f'is {source.mean.shape[1]}D in {source.units}, but "{first.name}" in the same frame is '
                    f"{first.mean.shape[1]}D in {first.units}. Give both a `spacing`, or separate frames.",
                )
            )
        joined.append(np.full((len(cases), *source.mean.shape), np.nan))
        joined[-1][np.searchsorted(cases, source.cases)] = source.points
    shapes, placements = np.concatenate(joined, 1), np.full((len(cases), POSE), np.nan)
    if np.isnan(shapes).any((1, 2)).all():
        raise InputError(graph.fault(("sources", first.name, "frame"), "no case has all the sources of this frame."))
    present = ~np.isnan(shapes).all((1, 2))
    placements[present] = first.poses if len(members) == 1 else generalised_procrustes(shapes[present])[1]
    return placements
