"""The level set against fields whose regions are known."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage
from scipy.stats import chi2
from skimage.measure import euler_number

from modelgraph.shapespace.grid import Grid, NodeSet
from modelgraph.shapespace.levelset import by_grid, by_level_set

GRID = Grid(3, 61)  # a node is 0.1


def ball(centre, radius):
    return lambda c: radius - np.linalg.norm(c - centre, axis=1)


def either(*fields):
    return lambda c: np.max([field(c) for field in fields], 0)


def truth(grid, field):
    nodes = np.stack(np.meshgrid(*[grid.axis] * grid.modes, indexing="ij"), -1)
    return field(nodes.reshape(-1, grid.modes)).reshape(grid.shape) > 0


FIELDS = {  # with the count of components and the Euler number
    "two blobs": (either(ball([-1.5, 0.3, 0], 0.93), ball([1.6, -1, 1], 0.52)), 2, 2),
    "torus": (lambda c: 0.43 - np.hypot(np.hypot(c[:, 0], c[:, 1]) - 1.8, c[:, 2]), 1, 0),
    "shell two nodes thick": (lambda c: 0.1 - np.abs(np.linalg.norm(c, axis=1) - 1.73), 1, 2),
    "slab between lattice planes": (lambda c: 0.1 - np.abs(c[:, 0] - 0.43), 1, 1),
    "speck between lattice nodes": (ball([0.4, 0.8, -1.2], 0.05), 1, 1),
    "cavity between lattice nodes": (lambda c: -ball([0.4, 0.8, -1.2], 0.05)(c), 1, 2),
    "undefined on one side": (lambda c: np.where(c[:, 0] > 0.55, np.nan, ball(0, 1.53)(c)), 1, 1),
    "empty": (lambda c: np.full(len(c), -1.0), 0, 0),
    "full": (lambda c: np.ones(len(c)), 1, 1),
}


@pytest.mark.parametrize("name", FIELDS)
def test_the_default_finds_every_node_and_evaluates_few_once(name):
    field, components, euler = FIELDS[name]
    asked = []
    nodes, evaluations = by_level_set(GRID, lambda c: asked.append(c) or field(c))
    assert np.array_equal(nodes.dense(), truth(GRID, field))
    assert (len(nodes.components()), euler_number(nodes.dense(), 3)) == (components, euler)
    assert evaluations == len(np.vstack(asked)) == len(np.unique(np.vstack(asked) @ [1e4, 1e2, 1])) < 0.2 * GRID.count


@pytest.mark.parametrize("name", ["two blobs", "torus", "shell two nodes thick", "empty", "full"])
def test_the_papers_seeds_find_the_same(name):
    field = FIELDS[name][0]
    assert np.array_equal(by_level_set(GRID, field, seeds=64)[0].dense(), truth(GRID, field))


def test_a_sheet_thinner_than_a_node_is_found_in_all_its_pieces():
    def sheet(c):
        return 0.012 - np.abs(c[:, 2] - 0.11 * c[:, 0] - 0.04 * c[:, 1] ** 2)

    nodes = by_level_set(GRID, sheet)[0]
    assert len(nodes.components()) > 5
    assert np.array_equal(nodes.dense(), truth(GRID, sheet))


@pytest.mark.parametrize(("modes", "resolution"), [(1, 61), (2, 40), (2, 3), (4, 21), (5, 12), (7, 5)])
@pytest.mark.parametrize("seeds", ["auto", 7])
def test_any_number_of_modes(modes, resolution, seeds):
    grid, field = Grid(modes, resolution), ball(0.2, 2.55)
    expected = truth(grid, field)
    assert np.array_equal(by_level_set(grid, field, seeds)[0].dense(), expected)
    assert np.array_equal(by_grid(grid, field)[0].dense(), expected)


@pytest.mark.parametrize("modes", [2, 3])
def test_smoothing_stops_a_ball_where_margin_and_curvature_balance(modes):
    """0.1·(12 − r) = b·(modes − 1) / r, which has no root for a large b."""
    grid, volume = Grid(modes, 33, 1.6), np.pi if modes == 2 else 4 * np.pi / 3
    radius = (len(by_level_set(grid, ball(0, 1.2), smoothing=2 / (modes - 1))[0]) / volume) ** (1 / modes)
    assert radius == pytest.approx(10, abs=0.6)
    assert not len(by_level_set(grid, ball(0, 1.2), smoothing=8)[0])


def test_the_map_share_is_gaussian():
    expected = chi2.cdf(1.55**2, 3)
    assert by_grid(Grid(3, 61, 4), ball(0, 1.55))[0].share == pytest.approx(expected, abs=0.004)


@given(st.integers(1, 4), st.integers(3, 7), st.floats(0.05, 0.6), st.integers(0, 1000))
def test_runs_agree_with_dense_arrays(modes, resolution, density, seed):
    grid = Grid(modes, resolution)
    dense = np.random.default_rng(seed).random(grid.shape) < density**2
    nodes = NodeSet.from_bits(grid, np.packbits(dense, bitorder="little"))
    labels, count = ndimage.label(dense, ndimage.generate_binary_structure(modes, 2))
    pieces = nodes.components()
    assert len(pieces) == count
    assert [piece.share for piece in pieces] == pytest.approx(sorted((p.share for p in pieces), reverse=True))
    for piece in pieces:
        assert np.array_equal(piece.dense(), labels == labels.flat[piece.centre()])
    assert nodes.share == pytest.approx(grid.weights[np.argwhere(dense)].prod(1).sum())
