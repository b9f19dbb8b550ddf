"""`start: search`: a linear template of the whole anatomy, tried at every position, size and a few rotations."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from modelgraph.appearance.protocol import Learned
from modelgraph.appearance.regression.cascade import sight
from modelgraph.appearance.ridge import Ridge
from modelgraph.appearance.view import View
from modelgraph.arrays import Array, spaced_indices
from modelgraph.detection.mean_start import Found, MeanStart, log_extent, train_mean_start
from modelgraph.detection.occluders import occluded
from modelgraph.io.archive import stored
from modelgraph.io.image import Image
from modelgraph.kernels.pose import POSE
from modelgraph.parallel.threads import thread_map
from modelgraph.shape.pose import SCALE, compose, freedom, place, pose_jacobian, radius, relative

CELLS = {2: 10, 3: 7}  # along the template's longest side
CONTEXT = 1.25  # the template's size over the anatomy's
TURNS = {2: np.radians([0, -13, 13, -26, 26]), 3: np.zeros(1)}  # about z
ZOOM_STEP = math.log(1.22)
SMALLER, LARGER = math.log(2.3), math.log(1.25)  # than in training, as a share of the image
MAX_POSITIONS = 40_000  # at one size
CANDIDATES = 16
UNBEATABLE = 1.0  # the score that a window on the anatomy is trained to have
FAMILIAR = 0.2  # added to the score of a pose where the training images have the anatomy
TOLERANCE = 0.6  # cells of landmark error at which a window's ideal score has fallen to 0.6
MAX_CASES = 90
MIRRORED = 48  # cases that teach handedness
SAMPLES = 4000


@dataclass(frozen=True, eq=False)
class _Pyramid:
    """An image's channels at each size that the anatomy may have in it."""

    zooms: Array
    level: Callable[[int], Any]
    cells: Array

    def windows(self, poses: Array) -> Array:
        """The template's features at each pose in the world."""
        dimension, parts = self.cells.shape[1], []
        nearest = np.abs(poses[:, SCALE, None] - self.zooms).argmin(1)
        for run in np.split(np.arange(len(poses)), np.flatnonzero(nearest[1:] != nearest[:-1]) + 1):
            index, seen = int(nearest[run[0]]), poses[run]
            seen[:, SCALE] -= self.zooms[index]
            centres = seen[:, None, :dimension] * math.exp(-self.zooms[index])
            parts.append(sight(dimension).sample(self.level(index), centres, seen, self.cells)[:, 0])
        return np.concatenate(parts) if len(parts) > 1 else parts[0]


@stored("search")
@dataclass(frozen=True, eq=False)
class Search:
    usual: MeanStart
    cell: float
    cells: Array
    box: Array
    """Round the mean shape."""
    shares: Array
    """The least and greatest log size seen, relative to the image."""
    sizes: Array
    """The same in world units."""
    reach: float
    """How far from its usual pose the anatomy lies in training, at most, in model space."""
    weights: Array
    """From a window's features and 1 to: a score for each of `TURNS`, the pose that corrects it, and its handedness."""

    def find(self, image: Image, memo: dict[Any, Any]) -> Found:
        return self.best(image, self.pyramid(image, memo))

    def pyramid(self, image: Image, memo: dict[Any, Any]) -> _Pyramid:
        extent, dimension = log_extent(image), image.dimension
        low = min(extent + self.shares[0] - SMALLER, self.sizes[0])
        high = max(extent + self.shares[1] + LARGER, min(self.sizes[1], extent + self.shares[1] + 3 * LARGER))
        low = max(low, extent - math.log(self.cell * MAX_POSITIONS ** (1 / dimension)))
        low = max(low, math.log(sight(dimension).SMALLEST_CELL * image.spacing.min() / self.cell) - 0.3)
        if dimension == 3 and image.units == "mm":  # a scanner's millimetres are true, whatever the field of view
            low, high = self.sizes[0], self.sizes[1] + ZOOM_STEP / 2
        zooms = np.arange(max(high, low), low - ZOOM_STEP / 2, -ZOOM_STEP)

        @cache
        def level(index: int) -> Any:
            placement, bounds = np.append(np.zeros(SCALE), zooms[index]), image.bounds * math.exp(-zooms[index])
            return sight(dimension).even_level(View(image, placement, bounds, memo=memo), self.cell)

        return _Pyramid(zooms, level, self.cells)

    def lattice(self, image: Image, zooms: Array) -> Array:
        """Upright poses a cell apart, with most of the anatomy inside the image."""
        poses, bounds = [], image.bounds
        for zoom in zooms:
            low, high = bounds - 0.6 * self.box * math.exp(zoom)
            step = self.cell * math.exp(zoom)
            counts = np.maximum((high - low) // step + 1, 1).astype(int)
            grid = np.zeros((counts.prod(), POSE))
            grid[:, : len(low)] = (np.indices(counts).reshape(len(low), -1).T - (counts - 1) / 2) * step + (
                low + high
            ) / 2
            grid[:, SCALE] = zoom
            poses.append(grid)
        return np.vstack(poses)

    def respond(self, pyramid: _Pyramid, poses: Array) -> Array:
        parts = (poses[first : first + 128] for first in range(0, len(poses), 128))  # to stay in the cache
        return np.vstack([pyramid.windows(part) @ self.weights[:-1] for part in parts]) + self.weights[-1]

    def best(self, image: Image, pyramid: _Pyramid) -> Found:
        """The usual pose is refined. Unless nothing could beat it, so are the best poses of the lattice."""
        usual = self.usual.find(image, {}).placement
        if (found := self.refined(pyramid, usual[None], usual)).merit > UNBEATABLE:
            return found
        turns, poses = TURNS[image.dimension], self.lattice(image, pyramid.zooms)
        scores = self.respond(pyramid, poses)[:, : len(turns)]
        chosen = np.argsort(-scores.max(1))[:CANDIDATES]
        poses[chosen, 5] = turns[scores[chosen].argmax(1)]
        return max(found, self.refined(pyramid, poses[chosen], usual), key=lambda one: one.merit)

    def refined(self, pyramid: _Pyramid, poses: Array, usual: Array) -> Found:
        turns = TURNS[self.cells.shape[1]]
        for keep in (CANDIDATES, 6, 4, 1):
            response = self.respond(pyramid, poses)
            merits = response[:, 0] + FAMILIAR * np.exp(-((_gaps(usual, poses, self.box) / (1.5 * self.reach)) ** 4))
            order = np.argsort(-merits)[:keep]
            poses = compose(poses[order], response[order, len(turns) : -1]) if keep > 1 else poses[order]
        return Found(poses[0], float(response[order[0], 0]), float(response[order[0], -1]), float(merits.max()))


def _gaps(first: Array, second: Array, box: Array) -> Array:
    """About how far apart the landmarks are under two poses."""
    between = relative(first, second)
    between[..., 3:] *= np.linalg.norm(box[1] - box[0]) / 4
    return np.linalg.norm(between, axis=-1)


def train_search(images: Sequence[Image], poses: Array, mean: Array, folds: Array, seed: int) -> Learned:
    """`poses` place `mean` on each image's landmarks."""
    dimension = mean.shape[1]
    box = np.array([mean.min(0), mean.max(0)])
    pixel = np.median([image.spacing.min() for image in images] / np.exp(poses[:, SCALE]))
    cell = max(CONTEXT * np.ptp(box, axis=0).max() / CELLS[dimension], sight(dimension).SMALLEST_CELL * pixel)
    counts = np.clip(np.round(CONTEXT * np.ptp(box, axis=0) / cell), CELLS[dimension] // 2, None).astype(int)
    cells = (np.indices(counts).reshape(dimension, -1).T - (counts - 1) / 2) * cell + box.mean(0)
    shares = poses[:, SCALE] - [log_extent(image) for image in images]
    shares, sizes = [np.array([values.min(), values.max()]) for values in (shares, poses[:, SCALE])]
    usual = train_mean_start(images, poses, mean)
    reach = max(
        float(np.quantile(_gaps(np.array([usual.find(one, {}).placement for one in images]), poses, box), 0.95)),
        cell / 2,
    )
    search = Search(usual, cell, np.ascontiguousarray(cells), box, shares, sizes, reach, np.zeros(0))
    chosen = spaced_indices(len(images), MAX_CASES)
    seen = [images[i] for i in chosen]
    if dimension == 2:  # copies of volumes would be large, and little hides anatomy in them
        random = np.random.default_rng(seed)
        extra = np.resize(chosen[::2] if len(chosen) > MAX_CASES / 2 else chosen, MAX_CASES // 2)
        seen += [occluded(images[i], place(poses[i], mean), random) for i in extra]
        chosen = np.append(chosen, extra)
    return _Teacher(search, mean, seen, poses[chosen], folds[chosen], seed).teach()


class _Samples(NamedTuple):
    case: int
    windows: Array
    targets: Array


class _Teacher:
    """Scores learn from windows near and far, then again with the wrong places that scored best."""

    def __init__(self, search: Search, mean: Array, images: Sequence[Image], poses: Array, folds: Array, seed: int):
        self.search, self.images, self.poses, self.folds, self.seed = search, images, poses, folds, seed
        self.dimension = mean.shape[1]
        self.size = max(radius(mean), search.cell)
        self.spreads = np.linalg.norm(pose_jacobian(mean), axis=1) / math.sqrt(len(mean))
        self.each = max(SAMPLES // len(images), 16)
        self.memos: list[dict[Any, Any]] = [{} for _ in images]
        self.pyramids = [search.pyramid(image, memo) for image, memo in zip(images, self.memos, strict=True)]
        self.lattices = thread_map(
            lambda case: search.lattice(images[case], self.pyramids[case].zooms), range(len(images))
        )

    def teach(self) -> Learned:
        cases = range(len(self.images))
        near, far = zip(*thread_map(lambda case: (self.near(case), self.far(case)), cases), strict=True)
        scorer, corrector = thread_map(lambda work: work(), [lambda: self.scorer(near + far), lambda: self.ridge(near)])
        blank = np.zeros((*corrector.shape[:2], 1), np.float32)
        first = replace(self.search, weights=np.concatenate([scorer, corrector, blank], 2)[-1])
        hard = thread_map(lambda case: self.hard(first, case), cases)
        hands = thread_map(lambda case: self.hands(first, case), spaced_indices(len(cases), MIRRORED))
        last = thread_map(lambda work: work(), [lambda: self.scorer([*near, *far, *hard]), lambda: self.ridge(hands)])
        *held_out, whole = np.concatenate([last[0], corrector, last[1]], 2)
        return Learned(replace(self.search, weights=whole), [replace(self.search, weights=w) for w in held_out])

    def samples(self, case: int, poses: Array) -> _Samples:
        poses = poses[np.argsort(poses[:, SCALE])]  # so that each level is read once
        return _Samples(case, self.pyramids[case].windows(poses), relative(poses, self.poses[case]))

    def hands(self, search: Search, case: int) -> _Samples:
        """Windows about where the search ends in the image, and in its mirror image."""
        random, mirror = np.random.default_rng([self.seed, case, 2]), self.images[case].mirror()
        pyramid = search.pyramid(mirror, self.memos[case])
        places = [(self.pyramids[case], self.poses[case]), (pyramid, search.best(mirror, pyramid).placement)]
        jitter = random.normal(0, 0.03, (self.each // 4, POSE)) * freedom(self.dimension)
        jitter[:, :3] *= self.size
        windows = np.vstack([seen.windows(compose(pose, jitter)) for seen, pose in places])
        return _Samples(case, windows, np.repeat([[1], [-1]], len(jitter), 0))

    def near(self, case: int) -> _Samples:
        random = np.random.default_rng([self.seed, case])
        jitter = random.normal(0, 1, (self.each, POSE)) * random.uniform(0.2, 1, (self.each, 1))
        jitter *= np.array([0.7 * self.search.cell] * 3 + [0.15] * 3 + [0.12]) * freedom(self.dimension)
        return self.samples(case, compose(self.poses[case], jitter))

    def far(self, case: int) -> _Samples:
        random, turns = np.random.default_rng([self.seed, case, 1]), TURNS[self.dimension]
        anywhere = random.choice(self.lattices[case], self.each // 2)
        jitter = random.normal(0, 0.4, (self.each // 2, POSE)) * freedom(self.dimension)
        jitter *= np.array([self.search.cell] * 3 + [0.1] * 4)
        jitter[:, 5] += random.choice(turns, len(jitter))
        return self.samples(case, np.vstack([anywhere, compose(self.poses[case], jitter)]))

    def hard(self, search: Search, case: int) -> _Samples:
        poses = self.lattices[case]
        scores = search.respond(self.pyramids[case], poses)[:, : len(TURNS[self.dimension])].max(1)
        return self.samples(case, poses[np.argsort(-scores)[: self.each // 2]])

    def scorer(self, samples: Sequence[_Samples]) -> Array:
        def ideal(offsets: Array) -> Array:
            turned = offsets[:, None] - TURNS[self.dimension][:, None] * np.eye(POSE)[5]
            squares = ((turned * np.maximum(self.spreads, 1e-3)) ** 2).sum(-1)
            return np.exp(-squares / (2 * (TOLERANCE * self.search.cell) ** 2))

        return self.ridge([one._replace(targets=ideal(one.targets)) for one in samples])

    def ridge(self, samples: Sequence[_Samples]) -> Array:
        """Weights with a last row of offsets: without each fold, then from all."""
        samples = sorted(samples, key=lambda one: self.folds[one.case])
        features, targets = np.vstack([one.windows for one in samples]), np.vstack([one.targets for one in samples])
        folds = np.repeat(self.folds[[one.case for one in samples]], [len(one.windows) for one in samples])
        centre = features.mean(0)
        features -= centre
        ridge = Ridge(features, targets, folds)
        weights = ridge.weights(ridge.best_penalty(1.0, 1 / (targets.std(0) + 1e-9)))
        return np.concatenate([weights, (ridge.bias - centre @ weights)[:, None]], 1)
