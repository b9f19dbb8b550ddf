"""`start: search`: a sliding-window detector, with a linear template of the whole anatomy (Dalal and Triggs, 2005)."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cache
from itertools import product
from typing import Any

import numpy as np

from modelgraph.appearance.features import FeatureExtractor
from modelgraph.appearance.view import Memo, View
from modelgraph.arrays import Array
from modelgraph.detection.mean_start import MeanStart, log_extent
from modelgraph.detection.protocol import POSE_PRIOR, Detection, oriented
from modelgraph.io.archive import stored
from modelgraph.io.image import Image
from modelgraph.kernels.pose import POSE
from modelgraph.shape.pose import ROTATION, SCALE, compose, place, relative

ZOOM_STEP = math.log(1.22)  # between the sizes that are tried
MOST_SHRINKAGE, MOST_GROWTH = math.log(2.3), math.log(1.25)  # than in training, as a share of the image
MAX_POSITIONS = 40_000  # at one size
CANDIDATES = (16, 6, 4, 1)  # poses that are kept at each refinement
EARLY_EXIT_SCORES = (1.0, 0.8)  # that spare the lattice, and its unusual sizes. The anatomy is trained to score 1.
TURNED_SHRINKAGE = math.log(2) / 2  # of the anatomy's share of a picture that was turned on a larger canvas
PLACES = 3  # hypotheses from the lattice
MOST_WINDOWS = 3_000_000  # on a lattice. Beyond them, the furthest rotations are not tried.
SHORTLIST = 0.03, 4000  # the share of a volume's lattice that is corrected before it is ranked, and the most
DIVERGENCE = 0.05  # of the score: what corrections may lose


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
    headings: Array
    """Those of `all_headings` that the training images have the anatomy at."""
    turns: Array
    """The rotation vectors from a heading that have a score each, the first of them 0."""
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
    repetitive: bool = False
    """Whether the training images have other places that look like the anatomy, so that no score spares the lattice."""

    def detect(self, image: Image, memo: Memo, any_way: bool = False) -> list[Detection]:
        if not any_way:
            return self.hypotheses(image, self.pyramid(image, memo))
        found, every, solid = [], all_headings(image.dimension), image.dimension == 3
        known = nearest_headings(every, self.headings)
        for inverted, mirrored in product((False, True), repeat=2):
            pyramid = self.pyramid(own := oriented(image, mirrored, inverted), {} if inverted else memo)
            sizes, headings, places = self._usual(own, pyramid.zooms, TURNED_SHRINKAGE), np.delete(every, known, 0), 1
            if inverted or mirrored:
                headings = self.headings if solid else every
            elif solid:  # there are so many rotations that they are tried at the middle size alone
                sizes, places = np.arange(len(sizes)) == np.flatnonzero(sizes)[sizes.sum() // 2], PLACES
            for one in self._from_lattice(own, pyramid, sizes, headings, places, any_rotation=True):
                turned = nearest_headings(every, one.placement[None, ROTATION]) not in known
                found.append(one._replace(turned=turned, mirrored=mirrored, inverted=inverted))
        return sorted((one for one in found if one.reoriented), key=lambda one: -one.rank_score)

    def _usual(self, image: Image, zooms: Array, shrinkage: float = 0) -> Array:
        """Which sizes are about those of training, in the world or as a share of the image."""
        ranges = np.array([self.sizes, log_extent(image) + self.shares - [shrinkage, 0]])
        gaps = np.abs(zooms[:, None] - zooms[:, None].clip(*ranges.T)).min(1)
        return gaps <= max(ZOOM_STEP / 2, gaps.min())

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

    def lattice(self, image: Image, zooms: Array, headings: Array) -> Array:
        """Poses a cell apart at each of these rotations, with most of the anatomy inside the image."""
        poses, bounds = [], image.bounds
        corners = np.array(list(product(*self.box.T)))
        for zoom, heading in product(zooms, headings):
            turned = place(np.r_[0, 0, 0, heading, zoom], corners)
            low, high = bounds - 0.6 * np.array([turned.min(0), turned.max(0)])
            step = self.cell * math.exp(zoom)
            counts = np.maximum((high - low) // step + 1, 1).astype(int)
            grid = np.zeros((counts.prod(), POSE))
            steps = np.indices(counts).reshape(len(low), -1).T - (counts - 1) / 2
            grid[:, : len(low)] = steps * step + (low + high) / 2
            grid[:, ROTATION], grid[:, SCALE] = heading, zoom
            poses.append(grid)
        return np.vstack(poses)

    def respond(self, pyramid: Pyramid, poses: Array) -> Array:
        parts = (poses[first : first + 256] for first in range(0, len(poses), 256))  # to stay in the cache
        return np.vstack([pyramid.windows(part) @ self.weights[:-1] for part in parts]) + self.weights[-1]

    def hypotheses(self, image: Image, pyramid: Pyramid) -> list[Detection]:
        """From the mean pose, then the lattice at the usual sizes, then at the others, until one scores well enough."""
        mean, usual = self.mean_start.placement(image), self._usual(image, pyramid.zooms)
        found = [self.refined(pyramid, mean[None], mean)]
        for sizes, enough in zip((usual, ~usual), EARLY_EXIT_SCORES, strict=True):
            if found[0].rank_score <= enough or (self.repetitive and sizes is usual):
                # An unusual size must score better to count, as a small patch of anything can be fitted fairly well.
                least = -np.inf if sizes is usual else found[0].rank_score
                others = self._from_lattice(image, pyramid, sizes, self.headings, PLACES)
                found += [one for one in others if one.rank_score > least]
                found.sort(key=lambda one: -one.rank_score)
        poses = np.array([one.placement for one in found])
        return [one for i, one in enumerate(found) if (pose_distances(poses[i], poses[:i], self.box) > self.cell).all()]

    def _from_lattice(
        self, image: Image, pyramid: Pyramid, sizes: Array, headings: Array, count: int, any_rotation: bool = False
    ) -> Iterator[Detection]:
        """The best places, by non-maximum suppression."""
        if not (sizes.any() and len(headings)):
            return
        poses, mean = self._shortlist(image, pyramid, sizes, headings), self.mean_start.placement(image)
        for place_number in range(count):
            if len(poses):
                yield (found := self.refined(pyramid, poses[: CANDIDATES[0]], mean, any_rotation))
                # The next may be a neighbour in a chain of like structures, and the one after it must lie well apart.
                poses = poses[pose_distances(found.placement, poses, self.box) > self.cell * 3**place_number]

    def _shortlist(self, image: Image, pyramid: Pyramid, sizes: Array, headings: Array) -> Array:
        """The best poses of the lattice, in order."""
        poses, scores, tried = np.zeros((0, POSE)), np.zeros(0), 0
        for part in np.split(headings, len(headings) if image.dimension == 3 else 1):  # to bound the memory
            own = self.lattice(image, pyramid.zooms[sizes], part)
            turned = self.respond(pyramid, own)[:, : len(self.turns)]
            kept = np.argsort(-turned.max(1))[: SHORTLIST[1]]
            poses = np.vstack([poses, compose(own[kept], as_poses(self.turns)[turned[kept].argmax(1)])])
            scores = np.append(scores, turned[kept].max(1))
            best = np.argsort(-scores, kind="stable")[: SHORTLIST[1]]
            poses, scores = poses[best], scores[best]
            if (tried := tried + len(own)) > MOST_WINDOWS:
                break
        if image.dimension == 3:  # with six ways to be off, even the nearest pose of the lattice may score poorly
            poses = poses[: int(SHORTLIST[0] * tried) + CANDIDATES[0]]
            poses = self._corrected(pyramid, poses[np.argsort(poses[:, SCALE])])
        return poses[: 16 * CANDIDATES[0]]

    def _corrected(self, pyramid: Pyramid, poses: Array) -> Array:
        """Each where it scored best in a few corrections, the best first."""
        best, scores = poses.copy(), np.full(len(poses), -np.inf)
        for _ in CANDIDATES:
            response = self.respond(pyramid, poses)
            better = response[:, 0] > scores
            best[better], scores[better] = poses[better], response[better, 0]
            poses = compose(poses, response[:, len(self.turns) : -1])
        return best[np.argsort(-scores)]

    def refined(self, pyramid: Pyramid, poses: Array, mean: Array, any_rotation: bool = False) -> Detection:
        """The pose that the corrections end at, unless they led away from a clearly better one."""
        leaders = []
        for keep in CANDIDATES:
            response = self.respond(pyramid, poses)
            judged = poses.copy()
            judged[:, ROTATION] = mean[ROTATION] if any_rotation else poses[:, ROTATION]
            priors = POSE_PRIOR * np.exp(-((pose_distances(mean, judged, self.box) / (1.5 * self.reach)) ** 4))
            order = np.argsort(-response[:, 0] - priors)[:keep]
            score, handedness = response[order[0], [0, -1]].tolist()
            leaders.append(Detection(poses[order[0]], score, handedness, float(priors[order[0]])))
            poses = compose(poses[order], response[order, len(self.turns) : -1]) if keep > 1 else poses
        best = max(leaders, key=lambda one: one.rank_score)
        return best if best.rank_score > leaders[-1].rank_score + DIVERGENCE else leaders[-1]


@cache
def all_headings(dimension: int) -> Array:
    """Rotation vectors from which the turns and the refinement reach every rotation, the first of them 0."""
    if dimension == 2:
        return np.outer(np.radians([0, 60, -60, 120, -120, 180]), [0, 0, 1])
    from scipy.spatial.transform import Rotation

    icosahedral = Rotation.create_group("I")
    return icosahedral.as_rotvec()[np.argsort(icosahedral.magnitude().round(6), kind="stable")]


def as_poses(rotations: Array) -> Array:
    return np.pad(rotations, ((0, 0), (3, 1)))


def nearest_headings(headings: Array, rotations: Array) -> Array:
    """The indices of those that are nearest to any of these rotation vectors."""
    poses = as_poses(rotations)
    return np.unique(np.argmin([np.linalg.norm(relative(one, poses), axis=1) for one in as_poses(headings)], 0))


def pose_distances(first: Array, second: Array, box: Array) -> Array:
    """About how far apart the landmarks are under two poses."""
    between = relative(first, second) if second.size else second.copy()
    between[..., 3:] *= np.linalg.norm(box[1] - box[0]) / 4
    return np.linalg.norm(between, axis=-1)
