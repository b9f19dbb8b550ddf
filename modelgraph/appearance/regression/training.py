"""Training `regression` cascades. A node's cascade depends on its own examples and its source alone."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import repeat

import numpy as np

from modelgraph.appearance.boundary.search import BoundarySearch
from modelgraph.appearance.boundary.training import BoundaryTraining
from modelgraph.appearance.features import EXTRACTORS, FeatureExtractor
from modelgraph.appearance.protocol import FOLDS, Examples, Learned, Scene
from modelgraph.appearance.regression.cascade import Cascade, Probes, Step, displaced, pattern_of
from modelgraph.appearance.regression.locality import local_weights
from modelgraph.appearance.regression.probes import ProbeRegressions
from modelgraph.appearance.regression.schedule import Scale, chosen, scale_schedule
from modelgraph.appearance.ridge import Ridge, grams_of, runs_of
from modelgraph.appearance.view import View
from modelgraph.arrays import Array
from modelgraph.kernels.pose import POSE
from modelgraph.parallel.threads import thread_map
from modelgraph.progress import track
from modelgraph.shape.pose import ROTATION, SCALE, pose_jacobian
from modelgraph.shape.statistics import farthest_points

POSE_JITTER = {2: 0.8, 3: 1.4}  # of the starts' pose, times the mean shape's error
PROBE_GAP = 1.2  # cells
FEWEST_PROBES, MOST_PROBES = 6, 48
STARTS = {2: 1200, 3: 700}
MOST_STARTS = 20_000  # more teach nothing, and each holds its descriptors in memory
SOLIDS_AT_ONCE = 4  # nodes that share a pass over the volumes. Each holds its descriptors meanwhile.
UNRESAMPLED_SHARE = 0.07  # share of starts that keep their own residual; the rest are resampled at each scale
RIDGE_SCALE = 0.25  # of the best penalty for one step, as later steps and the connections correct its noise
SHAPE_PRIOR_WEIGHT = 1 / 3  # λ of a node's own shape prior between scales, in place of the graph's priors
COVARIANCE_SHRINKAGE = 0.2  # of the evidence's covariance toward its diagonal
MATCH_SAMPLES = 500  # starts, for how well a probe usually matches
STOPPING_RATIO = 1.03  # of the held-out error to its least so far, at which training returns to that step


def train(scene: Scene, nodes: Sequence[Examples]) -> list[Learned[Cascade]]:
    features = EXTRACTORS[scene.views[0].image.dimension]
    scales = scale_schedule(scene, features)
    trainings = [_CascadeTraining(scene, node, features, chosen(len(scales), node.settings.scales)) for node in nodes]
    at_once = SOLIDS_AT_ONCE if scene.views[0].image.dimension == 3 else len(nodes)
    for index, scale in enumerate(track(scales, "Learning appearance, scale by scale", len(scales))):
        if active := sorted((one for one in trainings if index in one.to_do), key=lambda one: -one.shape.size):
            for first in range(0, len(active), at_once):
                _learn_scale(scene, active[first : first + at_once], scale)
    boundaries = _learn_boundaries(scene, trainings, scales[-1].cell)
    return [training.learned(boundaries.get(training)) for training in trainings]


def _learn_boundaries(
    scene: Scene, trainings: list["_CascadeTraining"], cell: float
) -> dict["_CascadeTraining", Learned[BoundarySearch]]:
    """For the nodes that are made from masks, unless their scales are limited."""
    own = {
        one: BoundaryTraining(scene, one.examples, cell, one.parameters[np.unique(one.example, return_index=True)[1]])
        for one in trainings
        if one.examples.cells is not None and one.examples.settings.scales is None
    }
    _show(scene, [one.sample for one in own.values()])
    thread_map(BoundaryTraining.learn, own.values())
    _show(scene, [one.validate for one in own.values()])
    return {cascade: one.learned() for cascade, one in own.items()}


def _show(scene: Scene, readers: Sequence[Callable[[View, int], None]]) -> None:
    """Each view, with its index, to all the readers, which share the work on its pixels."""

    def show(index: int) -> None:
        view = scene.views[index].fresh()
        for reader in readers:
            reader(view, index)

    thread_map(show, range(len(scene.views) if readers else 0))


def _learn_scale(scene: Scene, trainings: list["_CascadeTraining"], scale: Scale) -> None:
    thread_map(lambda training: training.begin(scale), trainings)
    _show(scene, [training.look for training in trainings])
    firsts = thread_map(_CascadeTraining.first_regression, trainings)
    thread_map(lambda task: task[0].learn(task[1]), [(one, probe) for one in firsts for probe in range(len(one.mean))])
    thread_map(lambda pair: pair[0].regress(pair[1]), zip(trainings, firsts, strict=True))


def _huber_weighted(residuals: Array, spreads: Array) -> Array:
    """With the large ones shrunk, so that a few failures do not make all evidence look poor."""
    lengths = np.linalg.norm(residuals * spreads, axis=1, keepdims=True) + 1e-30
    return (residuals * np.sqrt(np.minimum(np.median(lengths) / lengths, 1))).astype(np.float32)


class _CascadeTraining:
    """One node's starts on their way down the scales."""

    def __init__(self, scene: Scene, examples: Examples, features: FeatureExtractor, to_do: list[int]) -> None:
        self.scene, self.examples, self.shape, self.to_do = scene, examples, examples.shape, to_do
        self.features, self.random = features, np.random.default_rng(scene.seed)
        starts = min(examples.settings.starts or STARTS[self.shape.dimension], MOST_STARTS)
        each = max(4, round(starts / len(examples.views)))
        order = np.argsort(scene.folds[examples.views], kind="stable")
        self.example, self.folds = np.repeat(order, each), np.repeat(scene.folds[examples.views[order]], each)
        self.rows = {view: slice(i * each, (i + 1) * each) for i, view in enumerate(examples.views[order].tolist())}
        """Each view's starts."""
        self.truth = examples.parameters[self.example]
        self.labelled = examples.labelled[self.example]
        patterns, owners = np.unique(examples.labelled.T, axis=0, return_inverse=True)
        self.patterns = [(own[self.example], owners.ravel() == index) for index, own in enumerate(patterns)]
        """Which starts have the same landmarks labelled, and those landmarks."""
        self.unresampled = np.arange(len(self.example)) % each < max(1, round(UNRESAMPLED_SHARE * each))
        """Only these validate: a resampled residual forgets what the case itself makes hard."""
        self.parameters = self._starts()
        self.cascades: list[list[Step]] = [[] for _ in range(FOLDS + 1)]
        """One without each fold, then the one from all."""
        self.penalty = 1.0
        self.errors: list[float] = []
        """Held out, after each step."""

    def _starts(self) -> Array:
        """Blends of the mean and another case, under a jitter of the whole source's pose."""
        examples, count = self.examples, len(self.example)
        others = (examples.parameters - examples.rests)[self.random.integers(len(examples.views), size=count)]
        starts = examples.rests[self.example] + self.random.random((count, 1)) * others
        jitter = self.random.normal(0, self.scene.error * POSE_JITTER[self.shape.dimension], (count, POSE))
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
            self.parameters[~self.unresampled] = (self.truth + signs * errors)[~self.unresampled]
        self.cell, self.grid = scale.cell, self.features.grid * (scale.spacing / scale.cell)
        self.landmarks = farthest_points(self.shape.mean, PROBE_GAP * scale.spacing, FEWEST_PROBES, MOST_PROBES)
        self.centres = self.shape.instance(self.parameters)[:, self.landmarks]
        self.descriptors = np.empty((*self.centres.shape[:2], len(self.grid) * self.features.channels), np.float32)

    def look(self, view: View, index: int) -> None:
        if rows := self.rows.get(index):
            self.descriptors[rows] = self.features.describe(
                view, self.cell, self.centres[rows], self.parameters[rows], self.grid
            )

    def first_regression(self) -> ProbeRegressions:
        shape, descriptors = self.shape, self.descriptors
        del self.descriptors
        self.moves = shape.moves(self.parameters, self.examples.points[self.example])
        shifts = (self.moves @ shape.jacobian).reshape(len(self.moves), *shape.mean.shape)[:, self.landmarks]
        shifts[~self.labelled[:, self.landmarks]] = np.nan
        return ProbeRegressions(descriptors, shifts, shape.mean[self.landmarks], self.folds)

    def regress(self, first: ProbeRegressions) -> None:
        """Landmarks that the same cases have are learned together, from those cases alone."""
        shape, features = self.shape, first.out_of_fold.reshape(len(self.moves), -1)
        shift = features.mean(0)
        probes, features = self._probes(first, shift), features - shift
        regressions = [self._regression(features, *pattern, probes[-1]) for pattern in self.patterns]
        weights, intercepts, predicted, residuals = (
            sum(parts[1:], parts[0]) for parts in zip(*regressions, strict=True)
        )
        # A held-out case's own residuals must not shape the covariance that its fit uses.
        residuals = _huber_weighted(residuals, shape.spreads)
        covariances = grams_of(residuals, residuals, runs_of(self.folds))
        for fold, steps in enumerate(self.cascades):
            precision = self._precision(covariances[fold].astype(float) / max((self.folds != fold).sum(), 1))
            steps.append(Step(probes[fold], weights[fold].copy(), intercepts[fold].copy(), precision))
        self.parameters = self._with_shape_prior(displaced(shape, self.parameters, predicted), precision)
        truth = self.examples.points[self.example[self.unresampled]]
        errors = np.linalg.norm(shape.instance(self.parameters[self.unresampled]) - truth, axis=-1)
        self.errors.append(errors[self.labelled[self.unresampled]].mean())
        if self.errors[-1] > STOPPING_RATIO * min(self.errors):
            self.to_do.clear()
            self.cascades = [steps[: np.argmin(self.errors) + 1] for steps in self.cascades]

    def _regression(self, features: Array, rows: Array, landmarks: Array, probes: Probes) -> list[Array]:
        """These landmarks' share of the weights, the intercepts, and the held-out predictions and residuals."""
        ridge = Ridge(features, self.moves, self.folds, rows)
        self.penalty = ridge.best_penalty(self.penalty, self.shape.spreads)
        weights = self._blended(ridge, probes, rows & self.unresampled)
        predicted = ridge.held_out(weights)
        residuals = (self.moves - predicted) * (rows / np.sqrt(rows.mean()))[:, None]
        parts = [weights, ridge.intercepts(weights), predicted, residuals]
        if landmarks.all():
            return parts
        own = np.repeat(landmarks, self.shape.dimension)
        projection = (self.shape.jacobian[:, own] @ self.shape.jacobian_pinv[:, own].T).astype(np.float32)
        return [part @ projection for part in parts]

    def _probes(self, first: ProbeRegressions, shift: Array) -> list[Probes]:
        """A stack like the regressions'. `shift` is the mean of their predictions."""
        some = slice(None, None, len(self.folds) // MATCH_SAMPLES + 1)
        matches = np.einsum("spf,spf->sp", first.descriptors[some], pattern_of(first.means)[self.folds[some]])
        norms = np.array([matches.mean(0), np.sqrt(matches.var(0) + 0.5 * matches.var(0).mean() + 1e-6)])
        centres = shift - first.intercepts.reshape(len(first.intercepts), -1)
        return [
            Probes(self.cell, self.landmarks, reduction, centre, mean, norms, self.grid, self.features)
            for reduction, centre, mean in zip(first.reductions, centres, first.means, strict=True)
        ]

    def _with_shape_prior(self, parameters: Array, precision: Array) -> Array:
        """The compromise between predictions of this precision and the shape prior."""
        free = self.shape.free
        prior = np.diag(np.append(np.zeros(POSE), SHAPE_PRIOR_WEIGHT / self.shape.variances)[free])
        moves = np.zeros(parameters.shape)
        moves[:, free] = -parameters[:, free] @ np.linalg.solve(precision[np.ix_(free, free)] + prior, prior).T
        return displaced(self.shape, parameters, moves)

    def _blended(self, ridge: Ridge, probes: Probes, rows: Array) -> Array:
        """Between a regression from all the probes, which knows the shape, and less noisy ones from the nearest."""
        penalty, spreads = RIDGE_SCALE * self.penalty, self.shape.spreads
        whole = ridge.weights(penalty)
        toward = local_weights(ridge, penalty, self.shape, probes) - whole
        predicted = ridge.held_out(whole)[rows]
        residual, change = (
            (self.moves[rows] - predicted) * spreads,
            (ridge.held_out(whole + toward)[rows] - predicted) * spreads,
        )
        return whole + np.float32(np.clip((residual * change).sum() / ((change**2).sum() + 1e-30), 0, 1)) * toward

    def _precision(self, covariance: Array) -> Array:
        """The inverse covariance of the held-out residuals, shrunk toward that of independent landmarks."""
        shape, free = self.shape, np.ix_(self.shape.free, self.shape.free)
        diagonal = ((covariance @ shape.jacobian) * shape.jacobian).sum(0) + (0.05 * self.scene.pixel) ** 2
        shrunk = (1 - COVARIANCE_SHRINKAGE) * covariance + COVARIANCE_SHRINKAGE * (
            shape.jacobian_pinv * diagonal
        ) @ shape.jacobian_pinv.T
        precision = np.zeros_like(covariance)
        precision[free] = np.linalg.inv(shrunk[free])
        return precision

    def learned(self, boundary: Learned[BoundarySearch] | None) -> Learned[Cascade]:
        """The last step is taken twice, which costs no training, unless the scales are limited."""
        again = self.examples.settings.scales is None
        searches = [*boundary.held_out, boundary.model] if boundary and boundary.model.share else repeat(None)

        def cascade(steps: list[Step], search: BoundarySearch | None) -> Cascade:
            last = replace(steps[-1], precision=steps[-1].precision + search.precision) if search else steps[-1]
            return Cascade(self.shape, steps + [last] * again, search)

        *held_out, whole = map(cascade, self.cascades, searches)
        return Learned(whole, held_out)
