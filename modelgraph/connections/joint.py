"""`joint`: one Gaussian over all the members' landmarks, after one pose is removed from each frame.

The landmarks are written as each member's pose in its frame and its shape coefficients. To first order that is
the same Gaussian, and it stays small however many landmarks a member has.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.linalg import block_diag, solve_triangular

from modelgraph.connections.protocol import Code, Member, Parameters, Samples, by_frame, from_frames, in_frames
from modelgraph.io.archive import stored
from modelgraph.shape.gaussian import Gaussian
from modelgraph.shape.pose import place, radius
from modelgraph.shape.statistics import residual_variance
from modelgraph.shape.tape import Tape
from modelgraph.spec import Connecting


@stored("joint")
@dataclass(frozen=True, eq=False)
class Joint:
    members: Sequence[Member]
    align: str
    gaussians: Sequence[Gaussian] = ()

    def encode(self, tape: Tape, members: Sequence[Parameters]) -> Code:
        anchors, poses = in_frames(tape, self.members, members, self.align)
        rows = zip(self.members, poses, members, strict=True)
        return Code(anchors, [np.concatenate([np.append(pose[m.free], own.shape) for m, pose, own in rows])])

    def decode(self, tape: Tape, code: Code, members: Sequence[Parameters]) -> Sequence[Parameters]:
        rest, poses, shapes = code.features[0], [], []
        for member, own in zip(self.members, members, strict=True):
            pose, shape, rest = np.split(rest, np.cumsum([member.free.sum(), len(own.shape)]))
            poses.append(tape.zeros(len(member.free)))
            poses[-1][member.free] = pose
            shapes.append(shape)
        return list(map(Parameters, from_frames(tape, self.members, code.anchors, poses), shapes))


def train(members: Sequence[Member], samples: Samples, settings: Connecting) -> Joint:
    joint = Joint(members, settings.align)
    features = samples.of(lambda tape, parameters: joint.encode(tape, parameters).features[0])
    shapes = [member.shape for member in members if member.shape]
    sizes: dict[int, float] = {}
    for group in by_frame(members):
        sizes |= dict.fromkeys(group, radius(np.vstack([place(members[i].rest, shapes[i].mean) for i in group])))
    blocks = [shape.residual_covariance(sizes[i])[np.ix_(shape.free, shape.free)] for i, shape in enumerate(shapes)]
    deviations = features - features.mean(0)
    # The residual is sized frame by frame, as frames may differ in units and in how much they vary.
    columns = np.split(deviations, np.cumsum([len(block) for block in blocks])[:-1], axis=1)
    for group in by_frame(members):
        white = np.hstack([solve_triangular(np.linalg.cholesky(blocks[i]), columns[i].T, lower=True).T for i in group])
        variance = residual_variance(white, samples.folds)
        for i in group:
            blocks[i] *= variance
    covariance = deviations.T @ deviations / (len(deviations) - 1) + block_diag(*blocks)
    scales = np.concatenate([shape.spreads[shape.free] for shape in shapes])
    return replace(joint, gaussians=[Gaussian.from_covariance(features.mean(0), covariance, scales, settings.modes)])
