"""Training `regression` cascades. A node's cascade depends on its own examples and its source alone."""

import math
from collections.abc import Sequence

import numpy as np

from modelgraph.appearance.protocol import FOLDS, Examples, Learned, Scene
from modelgraph.appearance.regression.cascade import Cascade, Probes, Step, displaced, pattern_of, sight
from modelgraph.appearance.regression.locality import local_weights
from modelgraph.appearance.regression.probes import Probing
from modelgraph.appearance.regression.schedule import Scale, chosen, ladder
from modelgraph.appearance.ridge import Ridge, grams_of, runs_of
from modelgraph.appearance.view import View
from modelgraph.arrays import Array
from modelgraph.kernels.pose import POSE
from modelgraph.parallel.threads import thread_map
from modelgraph.progress import track
from modelgraph.shape.pose import ROTATION, SCALE, pose_jacobian
from modelgraph.shape.statistics import farthest_points

JITTER = 0.8  # of the starts' pose, times that error
PROBE_GAP = 1.2  # cells
FEWEST_PROBES, MOST_PROBES = 6, 48
MOST_STARTS = 20_000  # more teach nothing, and each holds its descriptors in memory
HONEST = 0.07  # share of starts that keep their own error; the rest take another's before each scale
BOLDNESS = 0.25  # of the penalty that suits one step, as later steps and the connections correct what it overdoes
RESTRAINT = 1 / 3  # the odds of a node's own shape prior between scales, which stands in for the graph's priors
SHRINKAGE = 0.2  # of the evidence's covariance toward its diagonal
SURVEYED = 500  # starts, for how well a probe usually matches
WORSENING = 1.03  # a scale that raises the held-out error this much is the last


def train(scene: Scene, nodes: Sequence[Examples]) -> list[Learned]:
    scales = ladder(scene)
    learners = [_Learner(scene, examples, chosen(len(scales), examples.settings.scales)) for examples in nodes]
    for index, scale in enumerate(track(scales, "Learning appearance, scale by scale", len(scales))):
        if active := sorted((one for one in learners if index in one.to_do), key=lambda one: -one.shape.size):
            _learn_scale(scene, active, scale)
    return [learner.learned() for learner in learners]


def _learn_scale(scene: Scene, learners: list["_Learner"], scale: Scale) -> None:
    def look(index: int) -> None:
        view = scene.views[index].fresh()
        for learner in learners:
            learner.look(view, index)

    thread_map(lambda learner: learner.begin(scale), learners)
    thread_map(look, range(len(scene.views)))
    probings = thread_map(_Learner.probing, learners)
    thread_map(
        lambda task: task[0].learn(task[1]), [(one, probe) for one in probings for probe in range(len(one.usual))]
    )
    thread_map(lambda pair: pair[0].regress(pair[1]), zip(learners, probings, strict=True))


def _tempered(misses: Array, spreads: Array) -> Array:
    """With the large ones shrunk, so that a few failures do not make all evidence look poor."""
    lengths = np.linalg.norm(misses * spreads, axis=1, keepdims=True) + 1e-30
    return (misses * np.sqrt(np.minimum(np.median(lengths) / lengths, 1))).astype(np.float32)


class _Learner:
    """One node's starts on their way down the scales."""

    def __init__(self, scene: Scene, examples: Examples, to_do: list[int]) -> None:
        self.scene, self.examples, self.shape, self.to_do = scene, examples, examples.shape, to_do
        self.random = np.random.default_rng(scene.seed)
        each = max(4, round(min(examples.settings.starts, MOST_STARTS) / len(examples.views)))
        order = np.argsort(scene.folds[examples.views], kind="stable")
        self.example, self.folds = np.repeat(order, each), np.repeat(scene.folds[examples.views[order]], each)
        self.rows = {view: slice(i * each, (i + 1) * each) for i, view in enumerate(examples.views[order].tolist())}
        """Each view's starts."""
        self.truth = examples.parameters[self.example]
        self.honest = np.arange(len(self.example)) % each < max(1, round(HONEST * each))
        """Only these judge: a borrowed error forgets what the case itself makes hard."""
        self.parameters = self._starts()
        self.cascades: list[list[Step]] = [[] for _ in range(FOLDS + 1)]
        """One without each fold, then the one from all."""
        self.penalty, self.error = 1.0, math.inf

    def _starts(self) -> Array:
        """Blends of the mean and another case, under a jitter of the whole source's pose."""
        examples, count = self.examples, len(self.example)
        others = (examples.parameters - examples.rests)[self.random.integers(len(examples.views), size=count)]
        starts = examples.rests[self.example] + self.random.random((count, 1)) * others
        jitter = self.random.normal(0, self.scene.error * JITTER, (count, POSE))
        jitter[:, 3:] /= self.scene.radius
        jitter[:, 2:5] *= self.shape.dimension == 3
        starts[:, :3] += jitter @ pose_jacobian(starts[:, :3].mean(0)[None])
        starts[:, ROTATION] += jitter[:, ROTATION]
        starts[:, SCALE] += jitter[:, SCALE]
        return np.where(self.shape.free, starts, examples.rests[self.example])

    def begin(self, scale: Scale) -> None:
        if self.cascades[0]:
            # Fresh errors, so that a scale does not learn the few that the last one left on each case.
            # They stay within their fold, or a model could learn to undo a held-out case's very error.
            errors = self.parameters - self.truth
            errors = np.vstack([self.random.permutation(errors[run]) for run in runs_of(self.folds)])
            signs = self.random.choice([-1.0, 1.0], (len(errors), 1))
            self.parameters[~self.honest] = (self.truth + signs * errors)[~self.honest]
        self.cell, self.sight = scale.cell, sight(self.shape.dimension)
        self.grid = self.sight.GRID * (scale.spacing / scale.cell)
        self.landmarks = farthest_points(self.shape.mean, PROBE_GAP * scale.spacing, FEWEST_PROBES, MOST_PROBES)
        self.centres = self.shape.instance(self.parameters)[:, self.landmarks]
        self.descriptors = np.empty((*self.centres.shape[:2], self.sight.SIZE), np.float32)

    def look(self, view: View, index: int) -> None:
        if rows := self.rows.get(index):
            self.descriptors[rows] = self.sight.describe(
                view, self.cell, self.centres[rows], self.parameters[rows], self.grid
            )

    def probing(self) -> Probing:
        shape, descriptors = self.shape, self.descriptors
        del self.descriptors
        self.moves = shape.moves(self.parameters, self.examples.points[self.example])
        shifts = (self.moves @ shape.jacobian).reshape(len(self.moves), *shape.mean.shape)[:, self.landmarks]
        return Probing(descriptors, shifts, shape.mean[self.landmarks], self.folds)

    def regress(self, probing: Probing) -> None:
        shape, moves, features = self.shape, self.moves, probing.readings.reshape(len(self.moves), -1)
        shift = features.mean(0)
        probes, ridge = self._probes(probing, shift), Ridge(features - shift, moves, self.folds)
        self.penalty = ridge.best_penalty(self.penalty, shape.spreads)
        weights = self._blended(ridge, moves - ridge.bias, probes[-1])
        predicted = ridge.held_out(weights) + ridge.bias
        # A held-out case's own misses must not shape the covariance that its fit uses.
        misses = _tempered(moves - predicted, shape.spreads)
        covariances = grams_of([misses[run] for run in ridge.runs])
        for fold, steps in enumerate(self.cascades):
            precision = self._precision(covariances[fold].astype(float) / (self.folds != fold).sum())
            steps.append(Step(probes[fold], weights[fold].copy(), ridge.bias, precision))
        self.parameters = self._restrained(displaced(shape, self.parameters, predicted), precision)
        truth = self.examples.points[self.example[self.honest]]
        error = np.linalg.norm(shape.instance(self.parameters[self.honest]) - truth, axis=-1).mean()
        if error > WORSENING * self.error:
            self.to_do.clear()
        self.error = min(error, self.error)

    def _probes(self, probing: Probing, shift: Array) -> list[Probes]:
        """A stack like the regressions'. `shift` is the mean of their readings."""
        usual, reductions, descriptors = probing.usual, probing.reductions, probing.descriptors
        matches = np.einsum("spf,pf->sp", descriptors[:: len(descriptors) // SURVEYED + 1], pattern_of(usual))
        norms = np.array([matches.mean(0), np.sqrt(matches.var(0) + 0.5 * matches.var(0).mean() + 1e-6)])
        centres = (reductions @ usual[..., None]).reshape(len(reductions), -1) + shift
        pairs = zip(reductions, centres, strict=True)
        return [Probes(self.cell, self.landmarks, *pair, usual, norms, self.grid) for pair in pairs]

    def _restrained(self, parameters: Array, precision: Array) -> Array:
        """The compromise between predictions of this precision and the shape prior."""
        free = self.shape.free
        prior = np.diag(np.append(np.zeros(POSE), RESTRAINT / self.shape.variances)[free])
        moves = np.zeros(parameters.shape)
        moves[:, free] = -parameters[:, free] @ np.linalg.solve(precision[np.ix_(free, free)] + prior, prior).T
        return displaced(self.shape, parameters, moves)

    def _blended(self, ridge: Ridge, moves: Array, probes: Probes) -> Array:
        """Between a regression from all the probes, which knows the shape, and less noisy ones from the nearest."""
        penalty, spreads = BOLDNESS * self.penalty, self.shape.spreads
        whole = ridge.weights(penalty)
        toward = local_weights(ridge, penalty, self.shape, probes) - whole
        miss = (moves - ridge.held_out(whole))[self.honest] * spreads
        change = ridge.held_out(toward)[self.honest] * spreads
        return whole + np.float32(np.clip((miss * change).sum() / ((change**2).sum() + 1e-30), 0, 1)) * toward

    def _precision(self, covariance: Array) -> Array:
        """The inverse covariance of the held-out misses, shrunk toward that of independent landmarks."""
        shape, free = self.shape, np.ix_(self.shape.free, self.shape.free)
        diagonal = ((covariance @ shape.jacobian) * shape.jacobian).sum(0) + (0.05 * self.scene.pixel) ** 2
        shrunk = (1 - SHRINKAGE) * covariance + SHRINKAGE * (shape.jacobian_pinv * diagonal) @ shape.jacobian_pinv.T
        precision = np.zeros_like(covariance)
        precision[free] = np.linalg.inv(shrunk[free])
        return precision

    def learned(self) -> Learned:
        """The last step is taken twice, which costs no training, unless the scales are limited."""
        again = self.examples.settings.scales is None
        *held_out, whole = (Cascade(self.shape, steps + steps[-1:] * again) for steps in self.cascades)
        return Learned(whole, held_out)
