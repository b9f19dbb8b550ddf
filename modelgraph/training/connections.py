"""Training connecting nodes from the training cases' states."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from modelgraph.arrays import Array
from modelgraph.compiler import Plan
from modelgraph.connections.protocol import Member, Parameters
from modelgraph.errors import InputError
from modelgraph.kernels.pose import POSE
from modelgraph.shape.pose import SCALE, freedom, place, pose_jacobian, translation
from modelgraph.solve.coupling import offered
from modelgraph.solve.parts import Connection, Parts, SizeRatio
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
    groups = [[_leaf(plan, parts, leaf) for leaf in plan.leaves[member]] for member in names]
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
    scheme = schemes.trainer(settings.scheme)(members, samples, settings)
    return replace(connection, scheme=scheme, size_ratios=list(_size_ratios(samples)))


def _size_ratios(samples: Samples) -> Iterator[SizeRatio]:
    """Of mirrored members whose frames differ, so that aligning each frame would lose their likeness in size."""
    parts, cases, members = samples.parts, samples.cases, {one.name: one for one in samples.connection.members}
    for one in () if samples.connection.in_world else members.values():
        if (twin := members.get(one.mirror_of or "")) and twin.frame != one.frame and one.free[SCALE]:
            ours, theirs = (
                cases.states[:, parts.spans[own.name].start + SCALE] + cases.placements[own.frame][:, SCALE]
                for own in (one, twin)
            )
            yield SizeRatio(
                (one.name, twin.name), float((ours - theirs).mean()), float((ours - theirs).var(ddof=1)) + 1e-8
            )


def _leaf(plan: Plan, parts: Parts, name: str) -> Member:
    rest, shape, twin = parts.nodes[name].rest[:POSE], parts.nodes[name].shape, plan.graph.generic[name].mirror_of
    return Member(name, parts.frame(name), shape.dimension, rest, shape.spreads[:POSE], shape, twin)


def _supervisor(name: str, group: list[Member]) -> Member:
    points = np.vstack([place(leaf.rest, leaf.shape.mean) for leaf in group if leaf.shape])
    spreads = np.linalg.norm(pose_jacobian(points - points.mean(0)), axis=1) * freedom(points.shape[1])
    return Member(name, group[0].frame, points.shape[1], translation(points.mean(0)), spreads, None)
