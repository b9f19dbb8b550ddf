"""The parts of a `regression` cascade, and what a joint does with touching members, against plain NumPy and SciPy."""

import numpy as np
import pytest

import modelgraph
from modelgraph.appearance.regression import training
from modelgraph.appearance.regression.probes import ProbeRegressions
from modelgraph.connections.contacts import GAP_VARIANCE_FACTOR, tightened
from modelgraph.connections.protocol import Member
from modelgraph.kernels import regression
from modelgraph.shape.pose import translation
from tests.support import toys
from tests.support.shapes import train_shape

FOLDS = np.arange(500) // 100
PLACES = np.array([[0.0, 0], [10, 0], [30, 0]])


def probed(descriptors, shifts):
    probing = ProbeRegressions(descriptors.astype(np.float32), shifts, PLACES, FOLDS)
    for probe in range(len(PLACES)):
        probing.learn(probe)
    return probing


def test_a_probe_reads_a_displacement_that_larger_noise_hides_from_pca():
    random = np.random.default_rng(0)
    shifts = random.normal(size=(500, 3, 2))
    descriptors = random.normal(0, 2, (500, 3, 20))
    descriptors[..., :2] = shifts
    out_of_fold = probed(descriptors, shifts).out_of_fold
    assert np.corrcoef(out_of_fold[..., :2].ravel(), shifts.ravel())[0, 1] > 0.97


def test_a_fold_takes_no_part_in_the_reduction_that_reads_it():
    random = np.random.default_rng(1)
    descriptors, shifts = random.normal(size=(500, 3, 120)), random.normal(size=(500, 3, 2))
    probing = probed(descriptors, shifts)
    by_all = np.einsum("pkf,spf->spk", probing.reductions[-1], descriptors - descriptors.mean(0))
    held_out, seen = (np.corrcoef(one[..., :2].ravel(), shifts.ravel())[0, 1] for one in (probing.out_of_fold, by_all))
    assert abs(held_out) < 0.08 and seen > 0.4


def test_a_step_is_two_matrix_products():
    random = np.random.default_rng(2)
    shapes = (3, 16), (3, 4, 16), 12, (12, 9), 9
    descriptors, reduction, centre, weights, moves = (random.normal(size=s).astype(np.float32) for s in shapes)
    expected = moves + (np.einsum("pkf,pf->pk", reduction, descriptors).ravel() - centre) @ weights
    regression.predict(descriptors, reduction, centre, weights, moves)
    np.testing.assert_allclose(moves, expected, atol=1e-4)


def test_a_limit_on_scales_takes_longer_strides():
    images, shapes = toys.cases(10)
    spacings = []
    for limit in ({}, {"scales": 2}):
        graph = toys.graph(defaults={"generic": {"appearance": {"model": "regression", "starts": 300, **limit}}})
        steps = modelgraph.train(graph, images=images, landmarks=shapes).parts.nodes["left"].appearance.steps
        spacings.append([step.probes.cell * step.probes.grid.max() for step in steps])
    assert spacings[1] == pytest.approx([spacings[0][1], spacings[0][4]])


def test_touching_points_keep_their_gap_and_a_far_one_stays_free():
    shape = train_shape(np.zeros((5, 1, 2)), np.arange(5))
    centres = [(0, 0), (1, 0), (100, 0)]
    members = [Member(str(c), "frame", 2, translation(np.array(c, float)), shape.spreads, shape) for c in centres]
    deviations = np.random.default_rng(5).normal(size=(200, 6))
    deviations[:, 2:4] = deviations[:, :2] + 0.2 * deviations[:, 2:4]
    covariance, gap = tightened(np.eye(6), deviations, members, [shape] * 3), np.eye(6)[:2] - np.eye(6)[2:4]
    seen = deviations @ gap.T
    np.testing.assert_allclose(gap @ covariance @ gap.T, GAP_VARIANCE_FACTOR * seen.T @ seen / 200, atol=1e-9)
    np.testing.assert_allclose(covariance[4:], np.eye(6)[4:], atol=1e-9)


def test_early_stopping_returns_to_the_best_step(monkeypatch):
    regress, cells = training._CascadeTraining.regress, []

    def spoiled(self, first):
        """The third step learns to move the wrong way."""
        cells.append(self.grid.max() * self.cell)
        self.moves *= -1 if len(cells) == 3 else 1
        regress(self, first)

    monkeypatch.setattr(training._CascadeTraining, "regress", spoiled)
    images, shapes = toys.cases(10)
    graph = toys.graph(nodes={"all": {"kind": "generic"}}, start="mean")
    steps = modelgraph.train(graph, images=images, landmarks=shapes, cache=False).parts.nodes["all"].appearance.steps
    assert [step.probes.grid.max() * step.probes.cell for step in steps] == [cells[0], cells[1], cells[1]]
