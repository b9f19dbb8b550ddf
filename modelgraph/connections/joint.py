"""`joint`: one Gaussian over all the members' landmarks, after one pose is removed from each frame.

The landmarks are written as each member's pose in its frame and its shape coefficients. To first order that is
the same Gaussian, and it stays small however many landmarks a member has.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.linalg import solve_triangular

from modelgraph.arrays import Array
from modelgraph.connections.contacts import tightened
from modelgraph.connections.protocol import Code, Member, Parameters, Samples, by_frame, from_frames, in_frames
from modelgraph.io.archive import stored
from modelgraph.kernels.pose import POSE
from modelgraph.shape.gaussian import Gaussian
from modelgraph.shape.model import ShapeModel
from modelgraph.shape.pose import radius
from modelgraph.shape.statistics import pca, residual_variance
from modelgraph.solve.tape import Tape
from modelgraph.spec import Connecting

# Both are divided by the count of cases.
LINK_SHRINKAGE = 4  # the share of the variance at which a mode links distant members by half
POSE_INFLATION = 10  # the share that is added to the poses' covariance, as a few cases tie poses to shapes by chance
MOST_SHARED = 0.98  # of their residuals' variance, between a member and its mirror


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
    owners = np.repeat(np.arange(len(shapes)), [shape.free.sum() for shape in shapes])
    scales = np.concatenate([shape.spreads[shape.free] for shape in shapes])
    poses = np.concatenate([(np.arange(shape.size) < POSE)[shape.free] for shape in shapes])
    deviations = features - features.mean(0)
    axes, variances = pca(deviations * scales)
    axes = axes / scales
    sample = axes.T * variances @ axes
    # Few cases show chance links, mostly in the weak modes. Those tie only members that are in one place.
    linked = axes.T * (variances**2 / (variances + LINK_SHRINKAGE / len(features) * variances.sum())) @ axes
    local = sample - linked + POSE_INFLATION / len(features) * sample * np.outer(poses, poses)
    kernels = [shape.residual_covariance(radius(shape.mean))[np.ix_(shape.free, shape.free)] for shape in shapes]
    residual = np.concatenate([_residual(k, features[:, owners == i], samples.folds) for i, k in enumerate(kernels)])
    covariance = linked + local * _closeness(members, shapes)[np.ix_(owners, owners)] + np.diag(residual)
    for twins in _twins(members):  # they share as much of their residual as their difference lacks
        ours, theirs = (np.flatnonzero(owners == own) for own in twins)
        apart = _residual(kernels[twins[0]], (features[:, ours] - features[:, theirs]) * ~poses[ours], samples.folds)
        most = MOST_SHARED * np.minimum(residual[ours], residual[theirs]) * ~poses[ours]
        covariance[[ours, theirs], [theirs, ours]] += ((residual[ours] + residual[theirs] - apart) / 2).clip(0, most)
    covariance = tightened(covariance, deviations, members, shapes)
    return replace(joint, gaussians=[Gaussian.from_covariance(features.mean(0), covariance, scales, settings.modes)])


def _twins(members: Sequence[Member]) -> list[tuple[int, int]]:
    """Each member that another mirrors, and that other. Their coefficients mean the same."""
    places = {member.name: index for index, member in enumerate(members)}
    return [(places[one.mirror_of], index) for index, one in enumerate(members) if one.mirror_of in places]


def _closeness(members: Sequence[Member], shapes: Sequence[ShapeModel]) -> Array:
    """Near 1 for members in one place, such as a structure in two modalities, and for mirrors: no chance links."""
    closeness = np.eye(len(members))
    for group in by_frame(members):
        centres = np.array([members[i].rest[:3] for i in group])
        width = 0.3 * np.mean([radius(shapes[i].mean) for i in group]) + 1e-9
        closeness[np.ix_(group, group)] = np.exp(-((centres[:, None] - centres) ** 2).sum(-1) / (2 * width**2))
    places = np.arange(len(members))
    for first, second in _twins(members):
        places[second] = first
    return closeness[np.ix_(places, places)]


def _residual(kernel: Array, features: Array, folds: Array) -> Array:
    """The variances of a member's smooth residual, as large as held-out cases show it to be."""
    white = solve_triangular(np.linalg.cholesky(kernel), features.T, lower=True).T
    return np.diag(kernel) * residual_variance(white, folds)
