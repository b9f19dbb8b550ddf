"""The search for a mask's boundary along normals."""

from dataclasses import replace

import numpy as np
import pytest
from scipy import ndimage

import modelgraph
from modelgraph.appearance.boundary.network import averaged, train_network
from modelgraph.appearance.boundary.profiles import WINDOW, ProfileReader, Tones, channels_of, from_lanes, in_lanes
from modelgraph.appearance.view import View
from modelgraph.io.image import Image
from modelgraph.kernels import profiles
from modelgraph.shape.pose import place
from modelgraph.shape.rasterising import dice, enclosed, labelled
from modelgraph.shape.surfaces import unit
from tests.support import solids

GRAPH = {
    "sources": {"scan": {"images": "{case}", "masks": "m{case}"}},
    "nodes": {"blob": {"kind": "generic", "label": 1}},
}


def blob(seed, dimension):
    """A ball whose radius varies at random, so that no case's shape follows from the others'."""
    random, side = np.random.default_rng(seed), {2: 128, 3: 44}[dimension]
    places = (solids.world((side,) * dimension, np.eye(dimension + 1)) - side / 2) / (0.3 * side)
    waves = np.cos(unit(places) @ random.normal(0, 2.5, (dimension, 8)) + random.uniform(0, 7, 8)).sum(-1)
    labels = (np.linalg.norm(places, axis=-1) < 1 + 0.05 * waves).astype(np.uint8)
    return [Image(one, np.eye(dimension + 1), "test") for one in (solids.shaded(labels, random), labels)]


@pytest.mark.parametrize("dimension", [2, 3])
def test_a_profile_is_scipys_interpolation_along_the_normal(dimension):
    random = np.random.default_rng(0)
    image = Image(random.normal(size=(30, 26, 28)[-dimension:]).astype(np.float32), np.eye(dimension + 1))
    pose = np.array([14, 13, 15 * (dimension == 3), 0.2 * (dimension == 3), 0, 0.4, 0.1])
    points, normals = random.normal(0, 4, (11, dimension)), unit(random.normal(size=(11, dimension)))
    view = View(image, np.zeros(7), image.bounds)
    lines = from_lanes(ProfileReader(0.8, 1, 0).lines(view, pose, points, normals, 2), 11)
    places = place(pose, points[:, None] + 0.8 * np.arange(-WINDOW - 3, WINDOW + 4)[:, None] * normals[:, None])
    expected = ndimage.map_coordinates(image.pixels, np.moveaxis(places, -1, 0)[::-1], order=1, mode="nearest")
    assert np.allclose(lines[:, lines.shape[1] // 2], expected, atol=1e-3)


def test_the_sliding_network_equals_one_in_numpy():
    random = np.random.default_rng(0)
    channels = channels_of(random.normal(size=(2, 3, 9, 8)).astype(np.float32), Tones(0.1, 2))
    hidden, output, biases = (random.normal(size=size).astype(np.float32) for size in [(15, 16), (16, 2), (16, 16)])
    out = np.empty((2, 5, 2, 8), np.float32)
    profiles.respond(channels, in_lanes(biases), hidden, output, out)
    windows = np.stack([from_lanes(channels, 16)[:, first : first + 3].reshape(16, 15) for first in range(5)], 1)
    assert np.allclose(from_lanes(out, 16), np.maximum(windows @ hidden + biases[:, None], 0) @ output, atol=1e-3)


def test_networks_learn_what_no_linear_rule_can():
    random = np.random.default_rng(0)
    inputs = np.c_[random.normal(3, 1, (8000, 2)), np.ones(8000)].astype(np.float32)
    targets = np.sign((inputs[:, :1] - 3) * (inputs[:, 1:2] - 3))
    network = averaged([train_network(inputs[:7000], targets[:7000], random) for _ in range(2)])
    found = np.maximum(inputs[7000:] @ network.hidden, 0) @ network.output + network.bias
    assert (np.sign(found) == targets[7000:]).mean() > 0.95


@pytest.mark.parametrize("dimension", [2, 3])
def test_the_search_brings_the_mean_shape_to_the_boundary_at_any_gain(dimension):
    images, masks = zip(*(blob(seed, dimension) for seed in range(10)), strict=True)
    settings = {"start": "mean", "defaults": {"generic": {"appearance": {"model": "regression", "starts": 100}}}}
    model = modelgraph.train(GRAPH | settings | {"name": "blob"}, images=images, masks=masks)
    search, (image, mask) = model.parts.nodes["blob"].appearance.boundary, blob(50, dimension)
    start, truth = np.zeros(search.shape.size), labelled(mask.pixels, [1])
    start[:dimension] = len(image.pixels) / 2

    def overlap(points):
        return dice(enclosed(points, search.cells, mask), truth)

    def moves(pixels, weights=1.0):
        return replace(search, share=1).moves(
            View(replace(image, pixels=pixels), 0 * start, image.bounds), start, weights
        )

    before, after = (overlap(search.shape.instance(start, own)) for own in (None, moves(image.pixels)))
    assert 1 - after < 0.4 * (1 - before)
    assert overlap(model.fit(image).landmarks) > after - 0.01
    assert np.allclose(moves(image.pixels * 30.0 - 999), moves(image.pixels), atol=0.05)
    assert not moves(image.pixels, np.zeros(len(search.shape.mean))).any()
