"""What a scheme is given and what it gives back. Coupling is written once, in `solve`, over this."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol

import numpy as np

from modelgraph.arrays import Array
from modelgraph.io.archive import stored
from modelgraph.shape.gaussian import Gaussian
from modelgraph.shape.model import ShapeModel
from modelgraph.shape.pose import freedom
from modelgraph.solve.tape import Slots, Tape


@stored("member")
@dataclass(frozen=True, eq=False)
class Member:
    """A generic node, or a supervisor that offers the pose of its nodes."""

    name: str
    frame: str
    dimension: int
    rest: Array
    """Its usual pose in its frame."""
    spreads: Array
    """How far its landmarks move with each of the pose's 7 numbers; 0 where that number is not free."""
    shape: ShapeModel | None
    """None for a supervisor."""
    mirror_of: str | None = None

    @property
    def free(self) -> Array:
        return self.spreads > 0


class Parameters(NamedTuple):
    """A member's pose and shape coefficients, on a tape."""

    pose: Slots
    shape: Slots


class Anchor(NamedTuple):
    """A pose that costs nothing. A driver leaves its `free` numbers to the optimiser."""

    pose: Slots
    free: Array


class Code(NamedTuple):
    anchors: Sequence[Anchor]
    features: Sequence[Slots]
    """One for each of the scheme's Gaussians."""


class Scheme(Protocol):
    """A `@stored` dataclass. As a prior, its energy is that of its Gaussians at `encode`; a driver runs `decode`.

    It may also have `titles`, which name its Gaussians in reports.
    """

    @property
    def gaussians(self) -> Sequence[Gaussian]: ...

    def encode(self, tape: Tape, members: Sequence[Parameters]) -> Code: ...

    def decode(self, tape: Tape, code: Code, members: Sequence[Parameters]) -> Sequence[Parameters]:
        """The inverse of `encode`. What the code does not determine is taken from `members`."""


class Samples(Protocol):
    """The training cases."""

    @property
    def folds(self) -> Array: ...

    def of(self, features: Callable[[Tape, Sequence[Parameters]], Slots]) -> Array:
        """(cases, features): the values that an expression over the members takes."""


Trainer = Callable[[Sequence[Member], Samples, Any], Scheme]
"""Called with the members in the order of `connects`, the samples, and the connecting node's settings."""


def sampled(samples: Samples, features: Callable[[Tape, Sequence[Parameters]], Sequence[Slots]]) -> list[Array]:
    """`samples.of` for several expressions, in one pass over the cases."""
    widths: list[int] = []

    def joined(tape: Tape, parameters: Sequence[Parameters]) -> Slots:
        groups = features(tape, parameters)
        widths[:] = map(len, groups)
        return np.concatenate(groups)

    return np.split(samples.of(joined), np.cumsum(widths)[:-1], axis=1)


def by_frame(members: Sequence[Member]) -> list[list[int]]:
    return [[i for i, m in enumerate(members) if m.frame == frame] for frame in sorted({m.frame for m in members})]


def common_pose(tape: Tape, members: Sequence[Member], poses: Sequence[Slots], align: str) -> Slots:
    """The pose of members of one frame, about their usual centroid."""
    rests, spreads = np.array([m.rest for m in members]), np.array([m.spreads for m in members])
    rests[:, :3] -= np.average(rests[:, :3], 0, spreads[:, 0] ** 2)
    return tape.common_pose(list(poses), rests, spreads, members[0].dimension, align)


def in_frames(
    tape: Tape, members: Sequence[Member], parameters: Sequence[Parameters], align: str
) -> tuple[list[Anchor], list[Slots]]:
    """One anchor for each frame, and each member's pose as seen from its frame's anchor."""
    anchors: list[Anchor] = []
    poses: dict[int, Slots] = {}
    for group in by_frame(members):
        anchor = common_pose(tape, [members[i] for i in group], [parameters[i].pose for i in group], align)
        anchors.append(Anchor(anchor, freedom(members[group[0]].dimension, align)))
        poses |= {i: tape.relative(anchor, parameters[i].pose) for i in group}
    return anchors, [poses[i] for i in range(len(members))]


def from_frames(
    tape: Tape, members: Sequence[Member], anchors: Sequence[Anchor], poses: Sequence[Slots]
) -> list[Slots]:
    """The inverse of `in_frames`."""
    anchor_of = {i: anchor for anchor, group in zip(anchors, by_frame(members), strict=True) for i in group}
    return [tape.compose(anchor_of[i].pose, pose) for i, pose in enumerate(poses)]
