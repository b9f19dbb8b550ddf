"""Which training cases are of one subject, and the folds that keep them together."""

import logging
from dataclasses import dataclass
from itertools import product

import networkx as nx
import numpy as np

from modelgraph.appearance.protocol import FOLDS
from modelgraph.appearance.view import View
from modelgraph.arrays import Array
from modelgraph.data.dataset import Dataset, SourceData, subjects_of
from modelgraph.detection.occlusion_detector import patch_values
from modelgraph.shape.pose import SCALE, generalised_procrustes
from modelgraph.spec import Graph

THUMBNAIL = {2: 24, 3: 10}  # patches along each side
NEAR_COPY = 0.4  # of the median distance between two cases' thumbnails


@dataclass(frozen=True)
class Folds:
    """Each is by case, in sorted order."""

    subject: dict[str, str]
    """Warped copies have none."""
    fold: dict[str, int]

    def with_copies(self, originals: dict[str, str]) -> "Folds":
        """A copy stays in its original's fold. A lone subject's fill the others, so that regressions can train."""
        lone = len(set(self.fold.values())) == 1
        copies = {
            copy: (i + 1) % FOLDS if lone else self.fold[case] for i, (copy, case) in enumerate(originals.items())
        }
        return Folds(self.subject, dict(sorted((self.fold | copies).items())))


def stratified_folds(graph: Graph, dataset: Dataset) -> Folds:
    """By which sources a subject has. Cases that `subjects` joins, or whose images are near-copies, are one subject."""
    cases = dataset.cases
    named = dict(zip(cases, subjects_of(graph, cases), strict=True))
    same = nx.utils.UnionFind(named.values())
    copies = [(a, b) for data in dataset.sources.values() for a, b in near_copies(data) if named[a] != named[b]]
    for first, second in copies:
        same.union(named[first], named[second])
    least = {name: min(group) for group in same.to_sets() for name in group}
    subjects, owners = np.unique([least[name] for name in named.values()], return_inverse=True)
    if copies:
        logging.getLogger("modelgraph").warning(
            f'warning: some images are near-copies, such as those of "{copies[0][0]}" and "{copies[0][1]}", '
            f"so the {len(cases)} cases count as {len(subjects)} subjects."
        )
    strata = [np.bincount(owners, [case in one.cases for case in cases]) > 0 for one in dataset.sources.values()]
    order = np.lexsort([np.random.default_rng(graph.seed).permutation(len(subjects)), *strata])
    return Folds(*(dict(zip(cases, own[owners].tolist(), strict=True)) for own in (subjects, order.argsort() % FOLDS)))


def near_copies(data: SourceData) -> list[tuple[str, str]]:
    """Pairs of cases whose images are alike once their landmarks are aligned, or mirrored and aligned."""
    cases = [case for case, one in data.cases.items() if one.image]
    if len(cases) < 3:
        return []
    thumbnails = _thumbnails(data, cases)
    plain, mirrored = (own.reshape(len(cases), -1) for own in (thumbnails, thumbnails[:, ::-1]))
    distances = np.sqrt(np.maximum(2 - 2 * np.maximum(plain @ plain.T, plain @ mirrored.T), 0))
    usual = np.median(distances[~np.eye(len(cases), dtype=bool)])
    return [(cases[a], cases[b]) for a, b in np.argwhere(np.triu(distances < NEAR_COPY * usual, 1))]


def _thumbnails(data: SourceData, cases: list[str]) -> Array:
    """Of the detail round the landmarks, with x on the first axis, of unit length."""
    from scipy import ndimage

    points = np.array([data.cases[case].points for case in cases], float)
    mean, poses = generalised_procrustes(points[:, ~np.isnan(points).all((0, 2))])
    images = [image for case in cases if (image := data.cases[case].image)]
    dimension = mean.shape[1]
    least = THUMBNAIL[dimension] * np.median([image.spacing.min() for image in images] / np.exp(poses[:, SCALE]))
    patch = np.maximum(1.2 * np.ptp(mean, axis=0), least) / THUMBNAIL[dimension]
    steps = np.array(list(product(range(THUMBNAIL[dimension]), repeat=dimension))) - (THUMBNAIL[dimension] - 1) / 2
    centres, offsets = steps * patch + (mean.min(0) + mean.max(0)) / 2, steps / THUMBNAIL[dimension] * patch
    views = (View(image, pose, image.bounds) for image, pose in zip(images, poses, strict=True))
    seen = np.array([patch_values(view, centres, offsets[:: len(offsets) // 48 | 1])[0] for view in views])
    seen = seen.reshape(len(cases), *(THUMBNAIL[dimension],) * dimension)
    detail = np.nan_to_num(seen - ndimage.convolve(seen, np.full((1, *(3,) * dimension), 3.0**-dimension)))
    detail = np.sign(detail) * np.sqrt(np.abs(detail))  # so that strong edges, which all cases share, do not decide
    lengths = np.sqrt((detail**2).sum(tuple(range(1, dimension + 1)), keepdims=True))
    return (detail / (lengths + 1e-30)).astype(np.float32)
