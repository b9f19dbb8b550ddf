"""How landmarks move along each node's modes, for the page's sliders."""

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from modelgraph.arrays import Array
from modelgraph.kernels.pose import POSE
from modelgraph.model import Model
from modelgraph.shape.pose import place
from modelgraph.solve.coupling import drive, driver_start
from modelgraph.solve.tape import Tape

SHOWN = 8  # modes of one Gaussian
SLIDERS = 40  # of one node
LINEAR, CURVED = (-3.0, 3.0), (-3.0, -2.0, -1.0, 1.0, 2.0, 3.0)


class Mode(NamedTuple):
    group: str
    number: int
    share: float
    """Of its group's variance."""
    moves: Array
    """(knots, n, 3): each landmark's displacement from the mean."""


class Space(NamedTuple):
    """The shapes of one node, in the world at the training cases' median pose. In 2D, z is 0."""

    name: str
    leaves: Sequence[str]
    """The generic nodes whose landmarks follow one another in `mean`."""
    mean: Array
    knots: Sequence[float]
    """In standard deviations."""
    modes: Sequence[Mode]
    total: int
    """How many modes the node has, shown or not."""


def spaces(model: Model) -> Iterator[Space]:
    placements = {frame: np.nanmedian(poses, 0) for frame, poses in model.trained.placements.items()}
    for name in model.parts.connections:
        yield _connecting(model, name, placements)
    for name in model.parts.nodes:
        yield _generic(model, name, placements)


def _points(model: Model, name: str, parameters: Array, placements: dict[str, Array]) -> Array:
    points = place(placements[model.parts.frame(name)], model.parts.nodes[name].shape.instance(parameters))
    return np.pad(points, [(0, 0), (0, 3 - points.shape[1])])


def _modes(
    group: str, variances: Array, count: int, knots: Sequence[float], moved: Callable[[int, float], Array]
) -> list[Mode]:
    return [
        Mode(group, i + 1, variances[i] / variances.sum(), np.array([moved(i, knot) for knot in knots]))
        for i in range(min(count, len(variances)))
    ]


def _generic(model: Model, name: str, placements: dict[str, Array]) -> Space:
    node = model.parts.nodes[name]
    rest = np.append(node.rest[:POSE], np.zeros(len(node.shape.basis)))
    mean, variances = _points(model, name, rest, placements), node.shape.variances[: node.shape.modes]

    def moved(mode: int, deviations: float) -> Array:
        parameters = rest.copy()
        parameters[POSE + mode] = deviations * np.sqrt(variances[mode])
        return _points(model, name, parameters, placements) - mean

    return Space(name, [name], mean, LINEAR, _modes("Shape", variances, SHOWN, LINEAR, moved), len(variances))


def _connecting(model: Model, name: str, placements: dict[str, Array]) -> Space:
    """Whatever its coupling, the node is run as a driver."""
    connection, tape = model.parts.connections[name], Tape()
    assert connection.scheme
    nodes = {leaf: tape.given(model.parts.nodes[leaf].rest) for leaf in model.plan.leaves[name]}
    frames = {frame: tape.given(pose) for frame, pose in placements.items()}
    start, freedoms = driver_start(tape, connection, nodes, frames)
    driver = drive(tape, connection, nodes, frames, freedoms)
    recording, anchors = tape.finish(), driver.inputs[: POSE * len(freedoms)]
    at_rest = recording.run(anchors, np.zeros(len(anchors)))[start[: len(anchors)]]

    def points(slots: Sequence[int] = (), deviations: Sequence[float] = ()) -> Array:
        values = recording.run(np.array([*anchors, *slots], int), np.append(at_rest, deviations))
        return np.vstack([_points(model, leaf, values[own], placements) for leaf, own in driver.nodes.items()])

    mean, gaussians = points(), connection.scheme.gaussians
    count = int(np.clip(SLIDERS // max(len(gaussians), 1), 1, SHOWN))
    modes: list[Mode] = []
    for title, gaussian, slots in zip(_titles(model, name), gaussians, driver.whitened, strict=True):

        def moved(mode: int, deviations: float, slots: Array = slots) -> Array:
            return points([slots[mode]], [deviations]) - mean

        modes += _modes(title, gaussian.variances[: gaussian.modes], min(count, SLIDERS - len(modes)), CURVED, moved)
    return Space(name, list(driver.nodes), mean, CURVED, modes, sum(gaussian.modes for gaussian in gaussians))


def _titles(model: Model, name: str) -> Sequence[str]:
    """A scheme may name its Gaussians."""
    scheme = model.parts.connections[name].scheme
    assert scheme
    count = len(scheme.gaussians)
    return getattr(scheme, "titles", ["Layout"] if count == 1 else [f"Part {i + 1}" for i in range(count)])
