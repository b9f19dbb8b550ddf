"""`topology`: a case is M members as points z in R dimensions, one for each kind of parameter.

A transform T aligns z with a reference, which gives Z. One Gaussian models Z, and one the parameters W of T⁻¹:
z = Z·A + t.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from modelgraph.arrays import Array
from modelgraph.connections.protocol import Code, Member, Parameters, Samples, by_frame, from_frames, in_frames, sampled
from modelgraph.io.archive import stored
from modelgraph.kernels.pose import POSE
from modelgraph.shape.gaussian import Gaussian
from modelgraph.shape.pose import SCALE
from modelgraph.shape.statistics import signed
from modelgraph.solve.tape import Slots, Tape

KINDS = {"x": [0], "y": [1], "z": [2], "angle": [3, 4, 5], "scale": [SCALE]}
LEAST_SPREAD = (
    0.7  # how far the reference's points spread along each axis, at least, as a share of the anatomy's radius
)
REFINEMENTS = 4  # of a rigid or similarity alignment; each gains about a digit
LEAST_VARIANCE = 1e-3  # variance in any direction, as a share of the mean


@stored("topology")
@dataclass(frozen=True, eq=False)
class Topology:
    members: Sequence[Member]
    align: str
    kinds: Array
    """(R): positions in a member's parameters."""
    scales: Array
    """(M, R): z = parameter·scale + offset. The scale is 0 where a member lacks the parameter."""
    offsets: Array
    reference: Array
    """(M, R): the mean z. It is centred, and has all the rank that M points can have."""
    gaussians: Sequence[Gaussian] = ()
    """Of Z, then of W."""

    titles = ("Topology", "Transform")

    def encode(self, tape: Tape, members: Sequence[Parameters]) -> Code:
        anchors, poses = in_frames(tape, self.members, members, self.align)
        z = self._points(tape, poses, members)
        jacobian_pinv = np.linalg.pinv(self.jacobian, rcond=1e-8)
        offset = -self.reference.ravel() @ jacobian_pinv
        w = tape.linear(z.ravel(), jacobian_pinv, offset)  # least squares, and of least norm where that leaves a choice
        for _ in range(REFINEMENTS if self.align in ("rigid", "similarity") else 0):
            w = tape.linear(np.append(w, self._aligned(tape, z, w)), np.vstack([np.eye(len(w)), jacobian_pinv]), offset)
        return Code(anchors, [self._aligned(tape, z, w).ravel(), w])

    def decode(self, tape: Tape, code: Code, members: Sequence[Parameters]) -> Sequence[Parameters]:
        z, w = code.features[0].reshape(self.scales.shape), code.features[1]
        if len(w):
            transform = np.vstack([self._matrix(tape, w), w[: len(self.kinds)]])
            z = tape.product(np.c_[z, tape.given(np.ones(len(z)))], transform)
        rows = _rows(in_frames(tape, self.members, members, self.align)[1], members)
        for row, point, scales, offsets in zip(rows, z, self.scales, self.offsets, strict=True):
            has = scales > 0
            row[self.kinds[has]] = tape.linear(point[has], np.diag(1 / scales[has]), -offsets[has] / scales[has])
        poses = from_frames(tape, self.members, code.anchors, [row[:POSE] for row in rows])
        return [Parameters(pose, row[POSE:]) for pose, row in zip(poses, rows, strict=True)]

    def points(self, tape: Tape, members: Sequence[Parameters]) -> Slots:
        """z, as (M, R)."""
        return self._points(tape, in_frames(tape, self.members, members, self.align)[1], members)

    def _points(self, tape: Tape, poses: Sequence[Slots], members: Sequence[Parameters]) -> Slots:
        rows = zip(_rows(poses, members), self.scales, self.offsets, strict=True)
        return np.array([tape.linear(row[self.kinds[s > 0]], np.diag(s)[s > 0], offsets) for row, s, offsets in rows])

    @cached_property
    def _generators(self) -> Array:
        """(·, R, R): how A changes with each entry of W after t, at the identity."""
        count = len(self.kinds)
        entries = np.eye(count**2).reshape(count, count, count, count)
        turns = (entries - entries.swapaxes(0, 1))[np.triu_indices(count, 1)]
        kinds = {"affine": entries.reshape(count**2, count, count), "rigid": turns}
        return kinds.get(self.align, np.concatenate([turns, np.eye(count)[None]]))

    @cached_property
    def jacobian(self) -> Array:
        """(W, M·R): how z moves with each entry of W."""
        members, count = self.reference.shape
        if self.align == "none" or not count:
            return np.zeros((0, members * count))
        moves = (self.reference @ self._generators).reshape(-1, members * count)
        return np.vstack([np.tile(np.eye(count), members), moves])

    def _matrix(self, tape: Tape, w: Slots) -> Slots:
        """A. A rotation is the Cayley transform 2·(I − K/2)⁻¹ − I of a skew matrix K."""
        count = len(self.kinds)
        identity, generators = np.eye(count).ravel(), self._generators.reshape(-1, count**2)
        if self.align == "affine":
            return tape.linear(w[count:], generators, identity).reshape(count, count)
        turns = count * (count - 1) // 2
        halved = tape.linear(w[count : count + turns], -generators[:turns] / 2, identity).reshape(count, count)
        matrix = tape.linear(tape.inverse(halved).ravel(), 2 * np.eye(count**2), -identity)
        if self.align == "similarity":
            matrix = tape.product(matrix[:, None], tape.linear(w[-1:], np.eye(1), 1.0)[None])
        return matrix.reshape(count, count)

    def _aligned(self, tape: Tape, z: Slots, w: Slots) -> Slots:
        """Z = (z − t)·A⁻¹"""
        if not len(w):
            return z
        count, inverse = len(self.kinds), tape.inverse(self._matrix(tape, w))
        shift = tape.product(w[None, :count], inverse)
        return tape.product(np.c_[z, tape.given(-np.ones(len(z)))], np.vstack([inverse, shift]))


def _rows(poses: Sequence[Slots], members: Sequence[Parameters]) -> list[Slots]:
    return [np.append(pose, own.shape) for pose, own in zip(poses, members, strict=True)]


def train(members: Sequence[Member], samples: Samples, settings: Any) -> Topology:
    kinds, scales = _kinds(members, settings.parameters)
    topology = Topology(members, settings.align, kinds, scales, 0 * scales, 0 * scales)
    z = samples.of(topology.points)
    reference = _reference(z)
    topology = replace(topology, offsets=reference - z.mean(0), reference=reference)
    aligned, transforms = sampled(samples, lambda tape, parameters: topology.encode(tape, parameters).features)
    least = max(LEAST_VARIANCE * z.var(0).sum() / max(scales.size, 1), 1e-12)
    effects = np.linalg.norm(topology.jacobian, axis=1)
    effects[effects < 1e-6] = 1
    gaussians = [
        Gaussian.from_samples(aligned, np.ones(scales.size), samples.folds, settings.modes, least),
        Gaussian.from_samples(transforms, effects, samples.folds, settings.transform_modes, least),
    ]
    return replace(topology, gaussians=gaussians)


def _kinds(members: Sequence[Member], wanted: Any) -> tuple[Array, Array]:
    """The parameters that are modelled, and how far each moves a member's landmarks, in radii of its frame."""
    names = KINDS if wanted.pose is True else wanted.pose or ()
    modes = min(wanted.shape_modes, max(member.shape.modes if member.shape else 0 for member in members))
    moves = np.zeros((len(members), POSE + modes))
    for row, member in zip(moves, members, strict=True):
        row[:POSE] = member.spreads
        row[POSE:][: member.shape.modes if member.shape else 0] = 1
        row /= member.spreads[0]
    for group in by_frame(members):
        centres = np.array([members[i].rest[:3] for i in group])
        moves[group] /= np.sqrt(centres.var(0).sum() + (moves[group, 5] ** 2).mean()) or 1
    listed = sorted({kind for name in names for kind in KINDS[name]} | set(range(POSE, POSE + modes)))
    kinds = np.array([kind for kind in listed if moves[:, kind].any()], int)
    return kinds, moves[:, kinds]


def _reference(z: Array) -> Array:
    """The mean of (cases, M, R) topologies, with the members moved apart along each axis where they coincide.

    Every member's angle, scale and shape average zero, so the plain mean is flat and would make T singular. But
    those zeros are conventions. They are moved in the pattern in which the members vary most.
    """
    count, mean = z.shape[1], z.mean(0)
    reference, apart = mean - mean.mean(0), LEAST_SPREAD * np.sqrt(count)
    unused = np.eye(count) - 1 / count
    for axis in range(min(z.shape[2], count - 1)):
        new = unused @ reference[:, axis]
        if np.linalg.norm(new) < 0.1 * apart:
            deviations = z[..., axis] - mean[:, axis]
            pattern = np.linalg.eigh(unused @ (deviations.T @ deviations + 1e-6 * np.eye(count)) @ unused)[1][:, -1]
            direction = signed(pattern[None])[0]
        else:
            direction = new / np.linalg.norm(new)
        reference[:, axis] += direction * max(np.linalg.norm(new), apart) - new
        unused -= np.outer(direction, direction)
    return reference
