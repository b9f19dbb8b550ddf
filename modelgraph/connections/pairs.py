"""`pairs`: for each edge, a Gaussian on one member's pose and shape, given the other's.

Edges point away from a root, so over a tree their product is one proper density, and a driver runs down the tree.
No term reads more than two members, which keeps a long chain's solve sparse.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.linalg import block_diag, solve_triangular

from modelgraph.arrays import Array
from modelgraph.connections.edges import directed_edges
from modelgraph.connections.protocol import Anchor, Code, Member, Parameters, Samples, sampled
from modelgraph.io.archive import stored
from modelgraph.kernels.pose import POSE
from modelgraph.shape.gaussian import Gaussian
from modelgraph.shape.pose import SCALE, freedom, pose_jacobian, radius, relative
from modelgraph.shape.statistics import KERNEL_WIDTH, residual_variance
from modelgraph.solve.tape import Slots, Tape
from modelgraph.spec import plugins


@stored("pairs_edge")
@dataclass(frozen=True, eq=False)
class Edge:
    parent: int | None
    """None for a root."""
    child: int
    attached: bool
    """Whether the child's pose is seen from the parent's. If not, it is an anchor, and only shape carries over."""
    modelled: Array
    """Which numbers of that pose the Gaussian holds."""
    anchored: Array
    """Which numbers of it cost nothing."""
    gain: Array
    """From the parent's shape coefficients to what they predict of the child's pose and shape."""

    def given(self, members: Sequence[Parameters]) -> Slots:
        return Tape.zeros(0) if self.parent is None else members[self.parent].shape

    def seen(self, tape: Tape, members: Sequence[Parameters]) -> Slots:
        pose, shape = members[self.child]
        if self.attached and self.parent is not None:
            pose = tape.relative(members[self.parent].pose, pose)
        return np.append(pose[self.modelled], shape)

    def shifted(self, tape: Tape, members: Sequence[Parameters], features: Slots, sign: float) -> Slots:
        """`features` plus or minus what the parent's shape predicts of them."""
        if not self.gain.size:
            return features
        matrix = np.vstack([sign * self.gain, np.eye(len(features))])
        return tape.linear(np.append(self.given(members), features), matrix)


@stored("pairs")
@dataclass(frozen=True, eq=False)
class Pairs:
    members: Sequence[Member]
    edges: Sequence[Edge]
    """Parents come before their children."""
    gaussians: Sequence[Gaussian]

    @property
    def titles(self) -> list[str]:
        names = [member.name for member in self.members]
        return [names[e.child] + ("" if e.parent is None else f", given {names[e.parent]}") for e in self.edges]

    def encode(self, tape: Tape, members: Sequence[Parameters]) -> Code:
        anchors = [
            Anchor(np.where(edge.anchored, members[edge.child].pose, 0), edge.anchored)
            for edge in self.edges
            if edge.anchored.any()
        ]
        return Code(anchors, [edge.shifted(tape, members, edge.seen(tape, members), -1) for edge in self.edges])

    def decode(self, tape: Tape, code: Code, members: Sequence[Parameters]) -> Sequence[Parameters]:
        placed, anchors = list(members), iter(code.anchors)
        for edge, features in zip(self.edges, code.features, strict=True):
            pose = np.where(edge.anchored, next(anchors).pose, 0) if edge.anchored.any() else tape.zeros(POSE)
            pose[edge.modelled], shape = np.split(edge.shifted(tape, placed, features, 1), [edge.modelled.sum()])
            if edge.attached and edge.parent is not None:
                pose = tape.compose(placed[edge.parent].pose, pose)
            own = members[edge.child].pose
            placed[edge.child] = Parameters(np.where(self.members[edge.child].free, pose, own), shape)
        return placed


def train(members: Sequence[Member], samples: Samples, settings: plugins.Pairs) -> Pairs:
    edges = [_edge(members, *ends, settings.align) for ends in directed_edges(members, samples, settings.edges)]
    columns = sampled(samples, lambda tape, own: [np.append(edge.given(own), edge.seen(tape, own)) for edge in edges])
    learned = [_learn(members, *item, samples.folds, settings.modes) for item in zip(edges, columns, strict=True)]
    return Pairs(members, *zip(*learned, strict=True))


def _edge(members: Sequence[Member], parent: int | None, child: int, align: str) -> Edge:
    member = members[child]
    attached = parent is not None and members[parent].frame == member.frame
    anchored = member.free & freedom(member.dimension, "none" if attached else align)
    return Edge(parent, child, attached, member.free & ~anchored, anchored, np.zeros((0, 0)))


def _learn(
    members: Sequence[Member], edge: Edge, values: Array, folds: Array, modes: float | str
) -> tuple[Edge, Gaussian]:
    """A Gaussian over the parent's shape and the child's features, conditioned on the first."""
    child, mean = members[edge.child], values.mean(0)
    scales = np.append(child.spreads[edge.modelled], np.ones(_coefficients(child)))
    given, deviations = len(mean) - len(scales), values - mean
    covariance = deviations.T @ deviations / (len(values) - 1)
    if len(mean):
        residual = _residual(members, edge, deviations)
        white = solve_triangular(np.linalg.cholesky(residual), deviations.T, lower=True).T
        covariance += residual_variance(white, folds) * residual
    gain = np.linalg.solve(covariance[:given, :given], covariance[:given, given:])
    unexplained = covariance[given:, given:] - covariance[given:, :given] @ gain
    gaussian = Gaussian.from_covariance(mean[given:] - mean[:given] @ gain, unexplained, scales, modes)
    return replace(edge, gain=gain), gaussian


def _coefficients(member: Member) -> int:
    return len(member.shape.basis) if member.shape else 0


def _residual(members: Sequence[Member], edge: Edge, deviations: Array) -> Array:
    """The covariance of an edge's values when both members' landmarks are displaced smoothly, up to a factor."""
    child = members[edge.child]
    kept = np.append(edge.modelled, np.ones(_coefficients(child), bool))
    own = _displaced(child, _size(child))
    if edge.parent is None:
        return own[np.ix_(kept, kept)]
    parent = members[edge.parent]
    given = _coefficients(parent)
    if not edge.attached:  # frames may differ in units, so each block is sized by its own variation
        blocks = _displaced(parent, _size(parent))[POSE:, POSE:], own[np.ix_(kept, kept)]
        parts = np.split(deviations, [given], axis=1)
        sizes = [(part**2).sum() / (np.trace(block) + 1e-30) for block, part in zip(blocks, parts, strict=True)]
        return block_diag(*(max(size, 1e-9) * block for size, block in zip(sizes, blocks, strict=True)))
    offset = relative(parent.rest, child.rest)[:3]
    size = float(np.sqrt((_size(parent) ** 2 + _size(child) ** 2) / 2 + offset @ offset / 4))
    lever = np.eye(POSE)
    lever[:, :3] = pose_jacobian(offset[None])
    # Rows: the parent's pose and shape, then the child's. Columns: the parent's shape, then the child as it sees it.
    effect = block_diag(np.eye(POSE + given)[:, POSE:], np.eye(len(kept)))
    effect[:POSE, given : given + POSE] = -lever
    effect = effect[:, np.append(np.ones(given, bool), kept)]
    return effect.T @ block_diag(_displaced(parent, size), _displaced(child, size)) @ effect


def _size(member: Member) -> float:
    if member.shape:
        return radius(member.shape.mean)
    return float(member.spreads[SCALE] / member.spreads[0])


def _displaced(member: Member, size: float) -> Array:
    """In the member's parameters, the covariance of a smooth displacement with unit variance."""
    if member.shape:
        return member.shape.residual_covariance(size)
    # A supervisor's pose averages the displacement over the patches that the kernel's width cuts it into.
    return np.diag((KERNEL_WIDTH * member.spreads[0] / np.where(member.free, member.spreads, np.inf)) ** 2)
