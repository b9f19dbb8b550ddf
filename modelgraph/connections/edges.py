"""Which members `pairs` joins, and which way each edge points."""

from collections.abc import Sequence
from itertools import pairwise

import networkx as nx
import numpy as np
from scipy.sparse.csgraph import minimum_spanning_tree

from modelgraph.arrays import Array
from modelgraph.connections.protocol import Member, Parameters, Samples, by_frame, in_frames, sampled
from modelgraph.kernels.pose import POSE
from modelgraph.shape.pose import TRANSLATION, matrix, radius
from modelgraph.solve.tape import Slots, Tape

COMPARED_MODES = 8  # the most principal directions of a member's shape that its mutual information counts


def directed_edges(
    members: Sequence[Member], samples: Samples, edges: str | Sequence[tuple[str, str]]
) -> list[tuple[int | None, int]]:
    """(parent, child) as indices, parents first. Each connected piece starts with (None, its largest member).

    The largest member has the steadiest pose. An edge that closes a cycle gives its child a second parent.
    """
    index = {member.name: i for i, member in enumerate(members)}
    if edges == "chain":
        ends = list(pairwise(range(len(members))))
    elif edges == "star":
        ends = [(0, other) for other in range(1, len(members))]
    elif isinstance(edges, str):
        ends = _learned_tree(members, samples)
    else:
        ends = [(index[first], index[second]) for first, second in edges]
    links = nx.Graph(ends)
    ranked = sorted(links, key=lambda i: (-members[i].free.sum(), -np.linalg.norm(members[i].spreads), members[i].name))
    rank = {member: place for place, member in enumerate(ranked)}
    directed: list[tuple[int | None, int]] = []
    reached: set[int] = set()
    for root in (member for member in ranked if member not in reached):
        directed.append((None, root))
        for child in (member for layer in nx.bfs_layers(links, root) for member in sorted(layer, key=rank.__getitem__)):
            directed += [(parent, child) for parent in sorted(reached.intersection(links[child]), key=rank.__getitem__)]
            reached.add(child)
    return directed


def _learned_tree(members: Sequence[Member], samples: Samples) -> list[tuple[int, int]]:
    """Chow and Liu's tree. Each frame is joined up first, as only shape carries over between frames."""

    def features(tape: Tape, parameters: Sequence[Parameters]) -> list[Slots]:
        poses = in_frames(tape, members, parameters, "similarity")[1]
        return [piece for pose, own in zip(poses, parameters, strict=True) for piece in (pose, own.shape)]

    columns = sampled(samples, features)
    gains = mutual_information(columns[1::2])
    above = gains.max() + 1
    for group in by_frame(members):
        gains[np.ix_(group, group)] += above + _pose_information(
            [members[i] for i in group], [columns[2 * i] for i in group]
        )
    tree = minimum_spanning_tree(np.triu(gains.max() + 1 - gains, 1)).tocoo()
    return list(zip(tree.row.tolist(), tree.col.tolist(), strict=True))


def _pose_information(members: Sequence[Member], poses: Sequence[Array]) -> Array:
    """Between each two members of a frame, given that the whole may lie anywhere within its own radius, at any angle.

    That is ½·log det(I + S⁻¹), where S is the covariance of one's pose as seen from the other. The poses' own
    correlations would not do: removing a common pose makes the far ends of a chain move together.
    """
    free = np.array([member.free for member in members])
    own = np.array(poses) * free[:, None]
    cases, places = own.shape[1], np.array([member.rest[TRANSLATION] for member in members])
    size = radius(places) + 1e-12
    information = np.zeros((len(members), len(members)))
    for index, pose in enumerate(own):
        back = np.linalg.inv([matrix(one, 3)[:3, :3] for one in pose])
        seen = own - pose
        seen[..., TRANSLATION] = np.einsum("cij,mcj->mci", back, seen[..., TRANSLATION]) / size
        seen = (seen - seen.mean(1, keepdims=True)) * (free & free[index])[:, None]
        covariance = seen.mT @ seen / (cases - 1)
        variances = np.where(free & free[index], np.einsum("mii->mi", covariance) * POSE / cases + 1e-12, 1e12)
        covariance += variances[..., None] * np.eye(POSE)  # few cases cannot vouch for a thin direction
        information[index] = (np.linalg.slogdet(covariance + np.eye(POSE))[1] - np.linalg.slogdet(covariance)[1]) / 2
    return (information + information.T) / 2


def mutual_information(groups: Sequence[Array]) -> Array:
    """Between each two groups of columns (cases, any), as Gaussians: −½·log det(I − C·Cᵀ) of their correlations C.

    With few cases, any two groups have some direction in which they agree by chance. So each gets noise of its total
    variance over the number of cases, and only the directions that stand out of that count.
    """
    cases = len(groups[0])
    compared = min(COMPARED_MODES, 1 + cases // 20)
    white = np.zeros((len(groups), cases, compared))
    for out, group in zip(white, groups, strict=True):
        scores, singular, _ = np.linalg.svd(group - group.mean(0), full_matrices=False)
        shrunk = (scores * singular / np.sqrt(singular**2 + (singular**2).sum() / cases + 1e-30))[:, :compared]
        out[:, : shrunk.shape[1]] = shrunk
    correlations = (own.T @ white for own in white)
    return np.array([-0.5 * np.linalg.slogdet(np.eye(compared) - c @ c.mT)[1] for c in correlations])
