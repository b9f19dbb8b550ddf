"""Pictures of a topology model: its cases before and after alignment, and what its modes do to the landmarks."""

from pathlib import Path

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure

from modelgraph.arrays import Array
from modelgraph.connections.topology import Topology
from modelgraph.io.names import file_name
from modelgraph.kernels.pose import POSE
from modelgraph.model import Model
from modelgraph.report.charts import FAINT, headline, nth_colour, save_figure
from modelgraph.report.modes import Mode, Space, spaces
from modelgraph.shape.outlines import traced
from modelgraph.training.connections import Samples
from modelgraph.training.frames import TrainingStates

MOST_CASES = 200
MOST_LANDMARKS = 400  # traced
MOST_NAMES = 12  # in a legend
COLUMNS = 4
ENDS = {"−3": "#2563eb", "+3": "#ea580c"}


def write_topology(folder: Path, model: Model, node: str, prefix: str = "") -> list[Path]:
    """`<prefix><node>_alignment.png` and `_traces.png`. Nothing for a node that is not a topology."""
    connection = model.parts.connections.get(node)
    if not connection or not isinstance(topology := connection.scheme, Topology) or not len(topology.kinds):
        return []
    name = file_name(node)
    paths = []
    if model.trained.case_names:  # else its rows are synthetic
        paths.append(Path(folder, f"{prefix}{name}_alignment.png"))
        save_figure(paths[-1], _alignment, topology, node, *topologies(model, node))
    if (space := next(space for space in spaces(model) if space.name == node)).modes:
        paths.append(Path(folder, f"{prefix}{name}_traces.png"))
        save_figure(paths[-1], _traces, model, space)
    return paths


def topologies(model: Model, node: str) -> tuple[Array, Array]:
    """z and Z of the training cases that have every member, each (cases, M, R)."""
    connection, known = model.parts.connections[node], model.trained
    topology = connection.scheme
    assert isinstance(topology, Topology)
    firsts = [model.parts.spans[leaf].start for leaf in model.plan.leaves[node]]
    complete = np.flatnonzero(~np.isnan(known.states[:, firsts]).any(1))[:MOST_CASES]
    samples = Samples(
        model.parts, connection, TrainingStates(known.states, known.placements, np.zeros(model.cases))[complete]
    )
    before = samples.of(topology.points)
    return before, samples.of(lambda tape, members: topology.encode(tape, members).features[0]).reshape(before.shape)


def _alignment(topology: Topology, node: str, before: Array, after: Array) -> Figure:
    """A row for each pair of axes. A line joins the members of one case."""
    solid = any(member.dimension == 3 for member in topology.members)
    pose = ["x", "y", "z", "angle about x", "angle about y", "angle about z" if solid else "angle", "scale"]
    names = [pose[kind] if kind < POSE else f"shape mode {kind - POSE + 1}" for kind in topology.kinds]
    pairs = [(axis, (axis + 1) % len(names)) for axis in range(0, len(names), 2)][:4]
    figure = Figure((8, 3.1 * len(pairs) + 1), layout="constrained")
    headline(figure, f"{node}: {len(before)} cases, {topology.align} alignment", wrap=False)
    grid = figure.subplots(len(pairs), 2, sharex="row", sharey="row", squeeze=False)
    for row, pair in zip(grid, pairs, strict=True):
        for axes, points in zip(row, (before[..., pair], after[..., pair]), strict=True):
            axes.add_collection(LineCollection(list(points), colors=FAINT, linewidths=0.4, alpha=0.4))
            for index, own in enumerate(points.swapaxes(0, 1)):
                axes.plot(*own.T, "o", ms=3, color=nth_colour(index))
            axes.set_xlabel(names[pair[0]])
        row[0].set_ylabel(names[pair[1]])
        row[0].yaxis.set_inverted(names[pair[1]] == "y" and not solid)
    for axes, title in zip(grid[0], ("Before alignment, z", "After alignment, Z"), strict=True):
        axes.set_title(title, weight="normal")
    if len(topology.members) <= MOST_NAMES:
        labels = [member.name for member in topology.members]
        figure.legend(grid[0, 0].lines, labels, loc="outside lower center", ncols=min(len(labels), 4))
    return figure


def _traces(model: Model, space: Space) -> Figure:
    """Sources with frames of their own stand side by side."""
    nodes = [model.parts.nodes[leaf] for leaf in space.leaves]
    firsts = np.cumsum([0, *(len(node.shape.mean) for node in nodes)])
    frames = np.repeat([model.parts.frame(leaf) for leaf in space.leaves], np.diff(firsts))
    solid = any(node.shape.dimension == 3 for node in nodes)
    plane = np.sort(np.argsort(-np.ptp(space.mean, axis=0))[:2]) if solid else np.arange(2)
    mean, edge = space.mean[:, plane], 0.0
    for frame in np.unique(frames):
        own = frames == frame
        mean[own] -= [mean[own, 0].min() - edge, mean[own, 1].mean()]
        edge += 1.25 * np.ptp(mean[own, 0])
    outlines = [
        first + run
        for node, first in zip(nodes, firsts, strict=False)
        for run in traced(node.anatomy.outlines, node.anatomy.closed)
    ]
    columns = min(COLUMNS, len(space.modes))
    rows, shape = -(-len(space.modes) // columns), np.clip(np.ptp(mean[:, 1]) / (np.ptp(mean[:, 0]) + 1e-9), 0.5, 1.5)
    figure = Figure((max(3.2 * columns, 7), rows * (3.1 * shape + 0.4) + 0.8), layout="constrained")
    title = f"{space.name}: the landmarks as each mode runs from −3 to 3 standard deviations"
    headline(figure, title, wrap=False)
    grid = figure.subplots(rows, columns, sharex=True, sharey=True, squeeze=False).ravel()
    for axes, mode in zip(grid, space.modes, strict=False):
        moves = np.insert(mode.moves, np.searchsorted(space.knots, 0), 0, axis=0)
        _trace(axes, mode, mean, mean + moves[..., plane], outlines)
    for axes in grid:
        axes.set_axis_off()
    grid[0].yaxis.set_inverted(not solid)
    figure.legend(grid[0].lines, list(ENDS), loc="outside lower center", ncols=2, markerscale=3)
    return figure


def _trace(axes: Axes, mode: Mode, mean: Array, paths: Array, outlines: list[Array]) -> None:
    paths = paths[:, :: -(-len(mean) // MOST_LANDMARKS)]
    axes.add_collection(LineCollection([mean[run] for run in outlines], colors=FAINT, linewidths=0.8))
    axes.add_collection(LineCollection(list(paths.swapaxes(0, 1)), colors="#374151", linewidths=0.6))
    for points, colour in zip(paths[[0, -1]], ENDS.values(), strict=True):
        axes.plot(*points.T, "o", ms=1.8, color=colour)
    axes.set_title(f"{mode.group} mode {mode.number}, {mode.share:.0%}", weight="normal", size=10)
    axes.set_aspect("equal")
