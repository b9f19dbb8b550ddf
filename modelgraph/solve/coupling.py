"""Putting a connection on a tape, as a prior or as a driver. This serves every scheme."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from modelgraph.arrays import Array
from modelgraph.connections.protocol import Anchor, Code, Parameters, common_pose
from modelgraph.kernels.pose import POSE
from modelgraph.shape.pose import SCALE
from modelgraph.solve.parts import Connection
from modelgraph.solve.tape import Slots, Tape

Nodes = Mapping[str, Slots]
"""The slots of each generic node's parameters, or of each frame's placement."""


class GaussianTerm(NamedTuple):
    """½·rᵀ·precision·r with r = values[slots] − mean; a vector stands for a diagonal precision."""

    slots: Slots
    mean: Array
    precision: Array


class Driver(NamedTuple):
    nodes: dict[str, Slots]
    inputs: Slots
    """Its anchors, then its whitened coordinates: what `driver_start` gives."""
    free: Array
    whitened: Sequence[Slots]


def _poses(tape: Tape, connection: Connection, nodes: Nodes, placements: Nodes) -> dict[str, Slots]:
    leaves = [leaf for group in connection.groups for leaf in group]
    if connection.in_world:
        return {leaf.name: tape.compose(placements[leaf.frame], nodes[leaf.name][:POSE]) for leaf in leaves}
    return {leaf.name: nodes[leaf.name][:POSE] for leaf in leaves}


def offered(tape: Tape, connection: Connection, nodes: Nodes, placements: Nodes) -> list[Parameters]:
    """Each member's parameters as the scheme sees them."""
    poses = _poses(tape, connection, nodes, placements)
    return [
        Parameters(poses[member.name], nodes[member.name][POSE:])
        if member.shape
        else Parameters(common_pose(tape, group, [poses[leaf.name] for leaf in group], "similarity"), tape.zeros(0))
        for member, group in zip(connection.members, connection.groups, strict=True)
    ]


def prior(tape: Tape, connection: Connection, nodes: Nodes, placements: Nodes, deformation: str) -> list[GaussianTerm]:
    assert connection.scheme
    code = connection.scheme.encode(tape, offered(tape, connection, nodes, placements))
    pairs = zip(code.features, connection.scheme.gaussians, strict=True)
    terms = [GaussianTerm(slots, gaussian.mean, gaussian.precision(deformation)) for slots, gaussian in pairs]
    frames = {member.name: member.frame for member in connection.members}
    for ratio in connection.size_ratios if deformation == "mahalanobis" else ():
        sizes = np.array([[nodes[name][SCALE], placements[frames[name]][SCALE]] for name in ratio.nodes])
        difference = tape.linear(sizes.ravel(), np.array([[1.0], [1], [-1], [-1]]))
        terms.append(GaussianTerm(difference, np.array([ratio.mean]), np.array([1 / ratio.variance])))
    return terms


def driver_start(tape: Tape, connection: Connection, nodes: Nodes, placements: Nodes) -> tuple[Slots, list[Array]]:
    """A driver's inputs at the projection of the nodes, and which numbers of each anchor are free."""
    assert connection.scheme
    code = connection.scheme.encode(tape, offered(tape, connection, nodes, placements))
    pairs = zip(code.features, connection.scheme.gaussians, strict=True)
    whitened = [tape.linear(slots, gaussian.encoder, -gaussian.mean @ gaussian.encoder) for slots, gaussian in pairs]
    return np.concatenate([*(a.pose for a in code.anchors), *whitened]), [a.free for a in code.anchors]


def drive(tape: Tape, connection: Connection, nodes: Nodes, placements: Nodes, freedoms: list[Array]) -> Driver:
    """New parameters for the connection's generic nodes, from inputs of its own."""
    assert connection.scheme
    gaussians = connection.scheme.gaussians
    anchors = [Anchor(tape.given(np.zeros(POSE)), free) for free in freedoms]
    whitened = [tape.given(np.zeros(gaussian.modes)) for gaussian in gaussians]
    features = [tape.linear(slots, g.decoder, g.mean) for slots, g in zip(whitened, gaussians, strict=True)]
    poses, before = _poses(tape, connection, nodes, placements), offered(tape, connection, nodes, placements)
    after = connection.scheme.decode(tape, Code(anchors, features), before)
    driven = {}
    for member, group, old, new in zip(connection.members, connection.groups, before, after, strict=True):
        for leaf in group:
            pose = new.pose if member.shape else tape.compose(new.pose, tape.relative(old.pose, poses[leaf.name]))
            if connection.in_world:
                pose = tape.relative(placements[leaf.frame], pose)
            own = nodes[leaf.name]
            driven[leaf.name] = np.append(
                np.where(leaf.free, pose, own[:POSE]), new.shape if member.shape else own[POSE:]
            )
    inputs = np.concatenate([*(anchor.pose for anchor in anchors), *whitened])
    return Driver(driven, inputs, np.concatenate([*freedoms, *(np.ones(len(w), bool) for w in whitened)]), whitened)
