"""Aligning each frame's sources together, and expressing every node there."""

import numpy as np

from modelgraph.arrays import Array
from modelgraph.data.dataset import subjects_of
from modelgraph.errors import InputError
from modelgraph.kernels.pose import POSE
from modelgraph.shape.model import ShapeModel
from modelgraph.shape.pose import SCALE, generalised_procrustes, procrustes, unplace
from modelgraph.solve.parts import NodeModel, Parts, SourceModel
from modelgraph.spec import Graph
from modelgraph.training.connections import Truth
from modelgraph.training.sources import SourceTraining, parameters_of

LEAST_MOVE = 0.3  # of the mean shape's error: the least that a pose is taken to vary
LEAST_TURN = 0.05  # radians or log size, where that is less


def in_frames(graph: Graph, sources: dict[str, SourceTraining], cases: list[str]) -> tuple[Parts, Truth]:
    """Parts with no appearance or connection yet, and the training cases' states."""
    rows = {name: np.searchsorted(cases, source.cases) for name, source in sources.items()}
    placements = {
        frame: _placements(graph, [sources[n] for n in sorted(sources) if graph.frame_of(n) == frame], rows, len(cases))
        for frame in sorted({graph.frame_of(name) for name in sources})
    }
    models, nodes, states = {}, {}, {}
    for source in sources.values():
        placed = placements[graph.frame_of(source.name)][rows[source.name]]
        aligned = unplace(placed, source.points)
        models[source.name] = SourceModel(
            frame=graph.frame_of(source.name),
            units=source.data.units,
            mean=source.mean,
            offset=procrustes(source.mean, aligned.mean(0)),
            bounds=source.bounds,
            error=source.error,
            sizes=np.array([source.poses[:, SCALE].mean(), source.poses[:, SCALE].std()]),
            start=source.start.model,
            atlas=source.atlas(),
        )
        for name, shape in source.shapes.items():
            anatomy = source.anatomies[name]
            states[name] = np.full((len(cases), shape.size), np.nan)
            states[name][rows[source.name]] = own = parameters_of(shape, aligned[:, anatomy.indices], placed)
            nodes[name] = NodeModel(anatomy, shape, own.mean(0), _deviations(source, shape, anatomy.indices))
    parts = Parts(models, dict(sorted(nodes.items())), {})
    fold_of = {s: fold for n in sorted(sources) for s, fold in zip(sources[n].subjects, sources[n].folds, strict=True)}
    folds = np.array([fold_of[subject] for subject in subjects_of(graph, cases)])
    return parts, Truth(np.hstack([states[name] for name in parts.nodes]), placements, folds)


def _deviations(source: SourceTraining, shape: ShapeModel, indices: Array) -> Array:
    """How far each parameter is from where a fit starts."""
    poses = parameters_of(shape, source.aligned[:, indices], source.placements)[:, :POSE]
    least = LEAST_MOVE * source.error * np.sqrt(len(shape.mean)) / np.maximum(shape.spreads[:POSE], 1e-9)
    least[3:] = np.minimum(least[3:], LEAST_TURN)
    return np.append(np.maximum(poses.std(0), least), np.sqrt(shape.variances))


def _placements(graph: Graph, members: list[SourceTraining], rows: dict[str, Array], count: int) -> Array:
    first, joined = members[0], []
    for source in members:
        if (source.data.units, source.mean.shape[1]) != (first.data.units, first.mean.shape[1]):
            raise InputError(
                graph.fault(
                    ("sources", source.name, "frame"),
                    f'is {source.mean.shape[1]}D in {source.data.units}, but "{first.name}" in the same frame is '
                    f"{first.mean.shape[1]}D in {first.data.units}. Give both a `spacing`, or separate frames.",
                )
            )
        joined.append(np.full((count, *source.mean.shape), np.nan))
        joined[-1][rows[source.name]] = source.points
    shapes, placements = np.concatenate(joined, 1), np.full((count, POSE), np.nan)
    if np.isnan(shapes).any((1, 2)).all():
        raise InputError(graph.fault(("sources", first.name, "frame"), "no case has all the sources of this frame."))
    present = ~np.isnan(shapes).all((1, 2))
    placements[present] = first.poses if len(members) == 1 else generalised_procrustes(shapes[present])[1]
    return placements
