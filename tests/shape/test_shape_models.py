import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation

from modelgraph.shape import pose as poses
from tests.support.shapes import train_shape

seeds, dimensions = st.integers(0, 10**6), st.sampled_from([2, 3])


def random_pose(random, dimension):
    return random.normal(0, [20, 20, 20, 0.8, 0.8, 0.8, 0.3]) * poses.freedom(dimension)


def population(random, dimension, cases=20, points=9):
    mean, modes = random.normal(0, 10, (points, dimension)), random.normal(0, 0.5, (3, points, dimension))
    shapes = (
        mean + np.tensordot(random.normal(size=(cases, 3)), modes, 1) + random.normal(0, 0.05, (cases, *mean.shape))
    )
    return np.array([poses.place(random_pose(random, dimension), shape) for shape in shapes])


@given(seeds)
def test_poses_compose_as_scipy_s_rotations_do(seed):
    random = np.random.default_rng(seed)
    first, second, points = random_pose(random, 3), random_pose(random, 3), random.normal(size=(5, 3))
    expected = points
    for pose in (second, first):
        expected = np.exp(pose[6]) * Rotation.from_rotvec(pose[3:6]).apply(expected) + pose[:3]
    np.testing.assert_allclose(poses.place(poses.compose(first, second), points), expected, atol=1e-9)
    np.testing.assert_allclose(
        poses.place(poses.relative(first, poses.compose(first, second)), points), poses.place(second, points), atol=1e-9
    )


@given(seeds, dimensions)
def test_procrustes_recovers_a_pose_and_never_reflects(seed, dimension):
    random = np.random.default_rng(seed)
    points, pose = random.normal(size=(7, dimension)), random_pose(random, dimension)
    moved = poses.place(pose, points)
    np.testing.assert_allclose(poses.place(poses.procrustes(points, moved), points), moved, atol=1e-8)
    flipped = points * [-1, 1, 1][:dimension]
    assert np.abs(poses.place(poses.procrustes(points, flipped), points) - flipped).max() > 1e-3


@pytest.mark.parametrize("dimension", [2, 3])
@pytest.mark.parametrize("points", [1, 2, 9])
def test_with_a_residual_any_shape_round_trips(dimension, points):
    shapes = population(np.random.default_rng(1), dimension, points=points)
    model = train_shape(shapes[:8], np.arange(8) % 4)
    np.testing.assert_allclose(model.instance(model.parameters(shapes[8:])), shapes[8:], atol=1e-5)


@pytest.mark.parametrize("dimension", [2, 3])
def test_the_modes_are_those_that_made_the_population(dimension):
    shapes = population(np.random.default_rng(2), dimension, cases=60)
    model = train_shape(shapes, np.arange(60) % 5, modes=0.97, residual=False)
    assert model.modes == len(model.basis) == 3
    np.testing.assert_allclose(model.parameters(shapes)[:, 7:].var(0, ddof=1), model.variances, rtol=1e-4)


def test_a_large_node_stays_low_rank():
    model = train_shape(population(np.random.default_rng(3), 3, cases=10, points=2000), np.arange(10) % 5)
    assert len(model.basis) < 120
