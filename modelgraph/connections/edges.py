"""Which members `pairs` joins, and which way each edge points."""

from collections.abc import Sequence
from itertools import pairwise

import networkx as nx
import numpy as np
from scipy.sparse.csgraph import minimum_spanning_tree

from modelgraph.arrays import Array
from modelgraph.connections.protocol import Member, Parameters, Samples, in_frames, sampled
from modelgraph.shape.tape import Slots, Tape

COMPARED = 8  # principal directions of a member that its mutual information counts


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
    poses, shapes = columns[::2], columns[1::2]
    wholes = [np.hstack([pose * m.spreads, shape]) for m, pose, shape in zip(members, poses, shapes, strict=True)]
    frames = np.array([member.frame for member in members])
    across = mutual_information(shapes)
    gains = np.where(frames == frames[:, None], mutual_information(wholes) + across.max() + 1, across)
    tree = minimum_spanning_tree(np.triu(gains.max() + 1 - gains, 1)).tocoo()
    return list(zip(tree.row.tolist(), tree.col.tolist(), strict=True))


def mutual_information(groups: Sequence[Array]) -> Array:
    """Between each two groups of columns (cases, any), as Gaussians: −½·log det(I − C·Cᵀ) of their correlations C.

    With few cases, any two groups have some direction in which they agree by chance. So each gets noise of its total
    variance over the number of cases, and only the directions that stand out of that count.
    """
    cases = len(groups[0])
    white = np.zeros((len(groups), cases, COMPARED))
    for out, group in zip(white, groups, strict=True):
        scores, singular, _ = np.linalg.svd(group - group.mean(0), full_matrices=False)
        shrunk = (scores * singular / np.sqrt(singular**2 + (singular**2).sum() / cases + 1e-30))[:, :COMPARED]
        out[:, : shrunk.shape[1]] = shrunk
    correlations = (own.T @ white for own in white)
    return np.array([-0.5 * np.linalg.slogdet(np.eye(COMPARED) - c @ c.mT)[1] for c in correlations])
