"""Training the sliding-window detector by ridge regression, with hard negative mining."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from modelgraph.appearance.features import EXTRACTORS
from modelgraph.appearance.features.voxels import make_level
from modelgraph.appearance.protocol import Learned
from modelgraph.appearance.ridge import Ridge
from modelgraph.appearance.view import Memo, View
from modelgraph.arrays import Array, spaced, spaced_indices
from modelgraph.detection.degradation import cut, faded, in_tissue, in_zeros, occluded
from modelgraph.detection.mean_start import log_extent, train_mean_start
from modelgraph.detection.protocol import RIVAL_SCORE
from modelgraph.detection.search import Search, all_headings, as_poses, nearest_headings, pose_distances
from modelgraph.io.image import Image
from modelgraph.kernels.pose import POSE
from modelgraph.parallel.threads import thread_map
from modelgraph.shape.pose import ROTATION, SCALE, compose, freedom, place, pose_jacobian, radius, relative

CELLS = {2: 10, 3: 7}  # along the template's longest side
CONTEXT = 1.25  # the template's size over the anatomy's
TURNS = {
    2: np.outer(np.radians([0, -13, 13, -26, 26]), [0, 0, 1]),
    3: np.radians(24) * np.vstack([np.zeros(3), np.eye(3), -np.eye(3)]),
}
TURN_JITTER = {2: 0.15, 3: 0.25}  # radians about each axis, from which a pose learns to be corrected
MOST_CELLS = 100  # in a volume's template. Training takes as long as their cube.
SCORE_WIDTH = 0.6  # cells of landmark error: the standard deviation of the Gaussian that the scores learn
DEGRADATIONS = {2: (occluded, occluded, cut), 3: (in_zeros, occluded, in_tissue, occluded, faded, cut, in_tissue)}
REDUCING_BLUR = 0.08  # cells
MAX_CASES = 90
UPRIGHT = math.radians(42)  # within which the turns and the corrections reach a rotation, with no other heading
HANDEDNESS_CASES = 48
RIVAL_CASES = 8
MINED_WINDOWS = 3000  # the most in one image, among which hard negatives are sought
MINED_IN_VOLUMES = 24_000  # over all of them
WINDOWS = 4000  # of each kind, over all the cases


def train_search(images: Sequence[Image], poses: Array, mean: Array, folds: Array, seed: int) -> Learned[Search]:
    """`poses` place `mean` on each image's landmarks."""
    dimension, features = mean.shape[1], EXTRACTORS[mean.shape[1]]
    box = np.array([mean.min(0), mean.max(0)])
    pixel = np.median([image.spacing.min() for image in images] / np.exp(poses[:, SCALE]))
    cell = max(CONTEXT * np.ptp(box, axis=0).max() / CELLS[dimension], features.smallest_cell * pixel)
    if dimension == 3:
        cell = max(cell, CONTEXT * (np.ptp(box, axis=0).prod() / MOST_CELLS) ** (1 / 3))
    counts = np.clip(np.round(CONTEXT * np.ptp(box, axis=0) / cell), CELLS[dimension] // 2, None).astype(int)
    cells = (np.indices(counts).reshape(dimension, -1).T - (counts - 1) / 2) * cell + box.mean(0)
    shares = poses[:, SCALE] - [log_extent(image) for image in images]
    shares, sizes = [np.array([values.min(), values.max()]) for values in (shares, poses[:, SCALE])]
    mean_start = train_mean_start(images, poses, mean)
    reach = max(
        float(np.quantile(pose_distances(np.array([mean_start.placement(one) for one in images]), poses, box), 0.95)),
        cell / 2,
    )
    beyond = np.linalg.norm(poses[:, ROTATION], axis=1, keepdims=True) > UPRIGHT
    headings = all_headings(dimension)[nearest_headings(all_headings(dimension), poses[:, ROTATION] * beyond)]
    search = Search(
        mean_start,
        features,
        headings,
        TURNS[dimension],
        cell,
        np.ascontiguousarray(cells),
        box,
        shares,
        sizes,
        reach,
        np.zeros(0),
    )
    chosen = spaced_indices(len(images), MAX_CASES)
    seen = [images[i] for i in chosen]
    if dimension == 3:
        seen = thread_map(lambda image: _reduced(image, cell * math.exp(sizes[0])), seen)
    random, kinds = np.random.default_rng(seed), DEGRADATIONS[dimension]
    extra = np.resize(np.arange(0, len(seen), 1 + (len(seen) > MAX_CASES / 2)), MAX_CASES // 2)
    seen += [kinds[n % len(kinds)](seen[i], place(poses[chosen[i]], mean), random) for n, i in enumerate(extra)]
    chosen = np.append(chosen, chosen[extra])
    learned = _DetectorTraining(search, mean, seen, poses[chosen], folds[chosen], seed).run()
    repetitive = any(
        thread_map(lambda i: _has_rival(learned.without(folds[i]), images[i]), spaced(range(len(images)), RIVAL_CASES))
    )
    return learned.map(lambda one: replace(one, repetitive=repetitive))


def _has_rival(search: Search, image: Image) -> bool:
    best, *others = replace(search, repetitive=True).detect(image, {})
    return any(one.score > RIVAL_SCORE * best.score for one in others)


def _reduced(image: Image, cell: float) -> Image:
    """With just the detail that cells of this size see, so that its degraded copies are small."""
    level = make_level(View(image, np.zeros(POSE), image.bounds), cell, 0, REDUCING_BLUR)
    return replace(image, pixels=level.values, affine=np.linalg.inv(level.to_values))


class _Samples(NamedTuple):
    case: int
    windows: Array
    targets: Array


class _DetectorTraining:
    """Scores learn from windows near and far, then again with the wrong places that scored best."""

    def __init__(self, search: Search, mean: Array, images: Sequence[Image], poses: Array, folds: Array, seed: int):
        self.search, self.images, self.poses, self.folds, self.seed = search, images, poses, folds, seed
        self.dimension = mean.shape[1]
        self.size = max(radius(mean), search.cell)
        self.spreads = np.linalg.norm(pose_jacobian(mean), axis=1) / math.sqrt(len(mean))
        self.each = max(WINDOWS // len(images), 16)
        self.memos: list[Memo] = [{} for _ in images]
        self.pyramids = [search.pyramid(image, memo) for image, memo in zip(images, self.memos, strict=True)]
        self.lattices = thread_map(self.lattice, range(len(images)))

    def lattice(self, case: int) -> Array:
        poses = self.search.lattice(self.images[case], self.pyramids[case].zooms, self.search.headings)
        if self.dimension == 2:
            return poses[spaced_indices(len(poses), MINED_WINDOWS)]
        # Half are turned any way, as a volume is searched in far more rotations than places.
        random, count = np.random.default_rng([self.seed, case, 3]), MINED_IN_VOLUMES // len(self.images) // 2
        turned = random.choice(poses, count)
        turned[:, ROTATION] = random.choice(all_headings(3), count)
        return np.vstack([poses[spaced_indices(len(poses), count)], turned])

    def run(self) -> Learned[Search]:
        cases = range(len(self.images))
        near, far = zip(*thread_map(lambda case: (self.near(case), self.far(case)), cases), strict=True)
        scorer, corrector = thread_map(lambda work: work(), [lambda: self.scorer(near + far), lambda: self.ridge(near)])
        blank = np.zeros((*corrector.shape[:2], 1), np.float32)
        first = replace(self.search, weights=np.concatenate([scorer, corrector, blank], 2)[-1])
        hard_negatives = thread_map(lambda case: self.hard_negatives(first, case), cases)
        mirror_pairs = thread_map(
            lambda case: self.mirror_pairs(first, case), spaced_indices(len(cases), HANDEDNESS_CASES)
        )
        last = thread_map(
            lambda work: work(), [lambda: self.scorer([*near, *far, *hard_negatives]), lambda: self.ridge(mirror_pairs)]
        )
        *held_out, whole = np.concatenate([last[0], corrector, last[1]], 2)
        return Learned(replace(self.search, weights=whole), [replace(self.search, weights=w) for w in held_out])

    def samples(self, case: int, poses: Array) -> _Samples:
        poses = poses[np.argsort(poses[:, SCALE])]  # so that each level is read once
        return _Samples(case, self.pyramids[case].windows(poses), relative(poses, self.poses[case]))

    def mirror_pairs(self, search: Search, case: int) -> _Samples:
        """Windows about where the search ends in the image, and in its mirror image."""
        random, mirror = np.random.default_rng([self.seed, case, 2]), self.images[case].mirror()
        pyramid = search.pyramid(mirror, self.memos[case])
        places = [(self.pyramids[case], self.poses[case]), (pyramid, search.hypotheses(mirror, pyramid)[0].placement)]
        jitter = random.normal(0, 0.03, (self.each // 4, POSE)) * freedom(self.dimension)
        jitter[:, :3] *= self.size
        windows = np.vstack([seen.windows(compose(pose, jitter)) for seen, pose in places])
        return _Samples(case, windows, np.repeat([[1], [-1]], len(jitter), 0))

    def near(self, case: int) -> _Samples:
        random = np.random.default_rng([self.seed, case])
        jitter = random.normal(0, 1, (self.each, POSE)) * random.uniform(0.2, 1, (self.each, 1))
        jitter *= np.array([0.7 * self.search.cell] * 3 + [TURN_JITTER[self.dimension]] * 3 + [0.12]) * freedom(
            self.dimension
        )
        return self.samples(case, compose(self.poses[case], jitter))

    def far(self, case: int) -> _Samples:
        random, turns = np.random.default_rng([self.seed, case, 1]), self.search.turns
        anywhere = random.choice(self.lattices[case], self.each // 2)
        jitter = random.normal(0, 0.4, (self.each // 2, POSE)) * freedom(self.dimension)
        jitter *= np.array([self.search.cell] * 3 + [0.1] * 4)
        jitter[:, ROTATION] += random.choice(turns, len(jitter))
        return self.samples(case, np.vstack([anywhere, compose(self.poses[case], jitter)]))

    def hard_negatives(self, search: Search, case: int) -> _Samples:
        poses = self.lattices[case]
        scores = search.respond(self.pyramids[case], poses)[:, : len(self.search.turns)].max(1)
        return self.samples(case, poses[np.argsort(-scores)[: self.each // 2]])

    def scorer(self, samples: Sequence[_Samples]) -> Array:
        def ideal(offsets: Array) -> Array:
            turned = offsets[:, None] - as_poses(self.search.turns)
            squares = ((turned * np.maximum(self.spreads, 1e-3)) ** 2).sum(-1)
            return np.exp(-squares / (2 * (SCORE_WIDTH * self.search.cell) ** 2))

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
        return np.concatenate([weights, (ridge.intercepts(weights) - centre @ weights)[:, None]], 1)
