"""Training connecting nodes from the training cases' states."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from modelgraph.arrays import Array
from modelgraph.compiler import Plan
from modelgraph.connections.protocol import Member, Parameters
from modelgraph.errors import InputError
from modelgraph.kernels.pose import POSE
from modelgraph.shape.pose import freedom, place, pose_jacobian, translation
from modelgraph.solve.coupling import offered
from modelgraph.solve.parts import Connection, Parts
from modelgraph.solve.tape import Slots, Tape
from modelgraph.spec.plugins import schemes
from modelgraph.training.frames import TrainingStates

FEWEST_CASES = 3


@dataclass(frozen=True, eq=False)
class Samples:
    parts: Parts
    connection: Connection
    cases: TrainingStates

    @property
    def folds(self) -> Array:
        return self.cases.folds

    def of(self, features: Callable[[Tape, Sequence[Parameters]], Slots]) -> Array:
        tape, cases = Tape(), self.cases
        state = tape.given(self.parts.rest)
        nodes = {name: state[span] for name, span in self.parts.spans.items()}
        placements = {frame: tape.given(np.zeros(POSE)) for frame in cases.placements}
        slots = features(tape, offered(tape, self.connection, nodes, placements))
        recording, inputs = tape.finish(), np.concatenate([state, *placements.values()])
        return np.array(
            [recording.run(inputs, row)[slots] for row in np.hstack([cases.states, *cases.placements.values()])]
        )


def train_connection(plan: Plan, parts: Parts, name: str, cases: TrainingStates, without: int | None) -> Connection:
    """From the cases that have all of its members' sources, less the fold `without` if enough are left."""
    settings = plan.graph.connecting[name]
    whole = schemes[settings.scheme].whole_shapes
    names = plan.leaves[name] if whole else settings.connects
    groups = [[_leaf(parts, leaf) for leaf in plan.leaves[member]] for member in names]
    members = [
        g[0] if member in parts.nodes else _supervisor(member, g) for member, g in zip(names, groups, strict=True)
    ]
    connection = Connection(members, groups, None, settings.align in ("none", "rigid"))
    complete = ~np.isnan(cases.states[:, [parts.spans[leaf].start for leaf in plan.leaves[name]]]).any(1)
    if complete.sum() < FEWEST_CASES:
        message = f"too few cases: only {complete.sum()} have all of its members' sources."
        raise InputError(plan.graph.fault(("nodes", name), message))
    kept = complete & (cases.folds != without)
    samples = Samples(parts, connection, cases[np.flatnonzero(kept if kept.sum() >= FEWEST_CASES else complete)])
    return replace(connection, scheme=schemes.trainer(settings.scheme)(members, samples, settings))


def _leaf(parts: Parts, name: str) -> Member:
    node = parts.nodes[name]
    return Member(
        name, parts.frame(name), node.shape.dimension, node.rest[:POSE], node.shape.spreads[:POSE], node.shape
    )


def _supervisor(name: str, group: list[Member]) -> Member:
    points = np.vstack([place(leaf.rest, leaf.shape.mean) for leaf in group if leaf.shape])
    spreads = np.linalg.norm(pose_jacobian(points - points.mean(0)), axis=1) * freedom(points.shape[1])
    return Member(name, group[0].frame, points.shape[1], translation(points.mean(0)), spreads, None)
