"""Images that lie any way."""

import numpy as np
import pytest
from PIL import Image

import modelgraph
from tests.support import toys

IMAGES, SHAPES = toys.cases(24, seed=12)


def turned(image, points, degrees):
    """Clockwise, on a canvas that holds all of it."""
    picture = Image.fromarray(image).rotate(-degrees, Image.BICUBIC, expand=True, fillcolor=60)
    cos, sin = np.cos(np.radians(degrees)), np.sin(np.radians(degrees))
    middles = (np.array([image.shape[::-1], picture.size]) - 1) / 2
    return np.array(picture), (points - middles[0]) @ [[cos, sin], [-sin, cos]] + middles[1]


@pytest.mark.parametrize("degrees", [50, 90, 165, -110])
def test_a_turned_image_is_fitted(toy_model, degrees):
    truth = turned(IMAGES[0], SHAPES[0], degrees)[1]
    truth += toys.SIZE / 2 - truth.mean(0)
    result, upright = (
        toy_model.fit(toys.picture(truth, np.random.default_rng(0))),
        toy_model.fit(IMAGES[0]).orientations["xray"],
    )
    assert toys.error(result.landmarks, truth) < 0.6
    assert result.orientations["xray"] == (pytest.approx(upright.rotation + degrees, abs=1), False, False)


def test_an_inverted_image_is_ok_and_a_mirrored_one_is_fitted_rightly_but_for_review(toy_model):
    inverted, mirrored = toy_model.fit(~IMAGES[1]), toy_model.fit(IMAGES[1][:, ::-1])
    assert (inverted.status, inverted.orientations["xray"][1:]) == ("ok", (False, True))
    assert (mirrored.status, mirrored.orientations["xray"][1:]) == ("review", (True, False))
    assert toys.error(inverted.landmarks, SHAPES[1]) < 0.5
    assert toys.error(mirrored.landmarks, SHAPES[1] * [-1, 1] + [toys.SIZE - 1, 0]) < 0.5


@pytest.mark.parametrize("quarters", [1, 2, 3])
def test_a_measure_along_the_axes_is_the_same_on_a_film_that_lies_on_its_side(toy_model, quarters):
    model = toy_model.with_settings(["measures.ratio=width(base) / width(left, right)"])
    upright = model.fit(IMAGES[2]).measures["ratio"]
    result = model.fit(np.rot90(IMAGES[2], quarters))
    assert result.status == "ok" and result.measures["ratio"] == pytest.approx(upright, rel=0.02)


def test_training_images_may_lie_any_way():
    angles = np.random.default_rng(0).uniform(0, 360, len(IMAGES))
    images, shapes = zip(*map(turned, IMAGES, SHAPES, angles), strict=True)
    model = modelgraph.train(toys.graph(), images=images[:18], landmarks=shapes[:18])
    assert toys.error(np.array([model.fit(image).landmarks for image in images[18:]]), shapes[18:]) < 1
