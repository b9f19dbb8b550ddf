"""`start: search`: a sliding-window detector, with a linear template of the whole anatomy (Dalal and Triggs, 2005)."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np

from modelgraph.appearance.features import FeatureExtractor
from modelgraph.appearance.view import Memo, View
from modelgraph.arrays import Array
from modelgraph.detection.mean_start import MeanStart, log_extent
from modelgraph.detection.protocol import Detection
from modelgraph.io.archive import stored
from modelgraph.io.image import Image
from modelgraph.kernels.pose import POSE
from modelgraph.shape.pose import SCALE, compose, relative

ZOOM_STEP = math.log(1.22)  # between the sizes that are tried
MOST_SHRINKAGE, MOST_GROWTH = math.log(2.3), math.log(1.25)  # than in training, as a share of the image
MAX_POSITIONS = 40_000  # at one size
CANDIDATES = (16, 6, 4, 1)  # poses that are kept at each refinement
EARLY_EXIT_SCORE = 1.0  # the score that a window on the anatomy is trained to have
POSE_PRIOR = 0.2  # added to the score of a pose where the training images have the anatomy


@dataclass(frozen=True, eq=False)
class Pyramid:
    """An image's channels at each size that the anatomy may have in it."""

    zooms: Array
    level: Callable[[int], Any]
    cells: Array
    features: FeatureExtractor

    def windows(self, poses: Array) -> Array:
        """The template's features at each pose in the world."""
        dimension, parts = self.cells.shape[1], []
        nearest = np.abs(poses[:, SCALE, None] - self.zooms).argmin(1)
        for run in np.split(np.arange(len(poses)), np.flatnonzero(nearest[1:] != nearest[:-1]) + 1):
            index, seen = int(nearest[run[0]]), poses[run]
            seen[:, SCALE] -= self.zooms[index]
            centres = seen[:, None, :dimension] * math.exp(-self.zooms[index])
            parts.append(self.features.sample(self.level(index), centres, seen, self.cells)[:, 0])
        return np.concatenate(parts) if len(parts) > 1 else parts[0]


@stored("search")
@dataclass(frozen=True, eq=False)
class Search:
    mean_start: MeanStart
    features: FeatureExtractor
    turns: Array
    """The rotations about z that have a score each, the first of them 0."""
    cell: float
    cells: Array
    box: Array
    """Round the mean shape."""
    shares: Array
    """The least and greatest log size seen, relative to the image."""
    sizes: Array
    """The same in world units."""
    reach: float
    """How far from its mean pose the anatomy lies in training, at most, in model space."""
    weights: Array
    """From a window's features and 1 to: a score for each of `turns`, the pose that corrects it, and its handedness."""

    def detect(self, image: Image, memo: Memo) -> list[Detection]:
        return self.hypotheses(image, self.pyramid(image, memo))

    def pyramid(self, image: Image, memo: Memo) -> Pyramid:
        extent, dimension = log_extent(image), image.dimension
        low = min(extent + self.shares[0] - MOST_SHRINKAGE, self.sizes[0])
        high = max(extent + self.shares[1] + MOST_GROWTH, min(self.sizes[1], extent + self.shares[1] + 3 * MOST_GROWTH))
        low = max(low, extent - math.log(self.cell * MAX_POSITIONS ** (1 / dimension)))
        low = max(low, math.log(self.features.smallest_cell * image.spacing.min() / self.cell) - 0.3)
        if dimension == 3 and image.units == "mm":  # a scanner's millimetres are true, whatever the field of view
            low, high = self.sizes[0], self.sizes[1] + ZOOM_STEP / 2
        zooms = np.arange(max(high, low), low - ZOOM_STEP / 2, -ZOOM_STEP)

        @cache
        def level(index: int) -> Any:
            placement, bounds = np.append(np.zeros(SCALE), zooms[index]), image.bounds * math.exp(-zooms[index])
            return self.features.search_level(View(image, placement, bounds, memo=memo), self.cell)

        return Pyramid(zooms, level, self.cells, self.features)

    def lattice(self, image: Image, zooms: Array) -> Array:
        """Upright poses a cell apart, with most of the anatomy inside the image."""
        poses, bounds = [], image.bounds
        for zoom in zooms:
            low, high = bounds - 0.6 * self.box * math.exp(zoom)
            step = self.cell * math.exp(zoom)
            counts = np.maximum((high - low) // step + 1, 1).astype(int)
            grid = np.zeros((counts.prod(), POSE))
            steps = np.indices(counts).reshape(len(low), -1).T - (counts - 1) / 2
            grid[:, : len(low)] = steps * step + (low + high) / 2
            grid[:, SCALE] = zoom
            poses.append(grid)
        return np.vstack(poses)

    def respond(self, pyramid: Pyramid, poses: Array) -> Array:
        parts = (poses[first : first + 128] for first in range(0, len(poses), 128))  # to stay in the cache
        return np.vstack([pyramid.windows(part) @ self.weights[:-1] for part in parts]) + self.weights[-1]

    def hypotheses(self, image: Image, pyramid: Pyramid) -> list[Detection]:
        """The mean pose is refined. Unless nothing could beat it, so are the best poses of the lattice."""
        mean = self.mean_start.placement(image)
        if (first := self.refined(pyramid, mean[None], mean)).rank_score > EARLY_EXIT_SCORE:
            return [first]
        poses = self.lattice(image, pyramid.zooms)
        scores = self.respond(pyramid, poses)[:, : len(self.turns)]
        chosen = np.argsort(-scores.max(1))[: CANDIDATES[0]]
        poses[chosen, 5] = self.turns[scores[chosen].argmax(1)]
        return sorted([first, self.refined(pyramid, poses[chosen], mean)], key=lambda one: -one.rank_score)

    def refined(self, pyramid: Pyramid, poses: Array, mean: Array) -> Detection:
        for keep in CANDIDATES:
            response = self.respond(pyramid, poses)
            priors = POSE_PRIOR * np.exp(-((pose_distances(mean, poses, self.box) / (1.5 * self.reach)) ** 4))
            order = np.argsort(-response[:, 0] - priors)[:keep]
            poses = compose(poses[order], response[order, len(self.turns) : -1]) if keep > 1 else poses[order]
        return Detection(poses[0], float(response[order[0], 0]), float(response[order[0], -1]), float(priors[order[0]]))


def pose_distances(first: Array, second: Array, box: Array) -> Array:
    """About how far apart the landmarks are under two poses."""
    between = relative(first, second)
    between[..., 3:] *= np.linalg.norm(box[1] - box[0]) / 4
    return np.linalg.norm(between, axis=-1)
