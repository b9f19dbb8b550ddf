"""`ok` and the radii on images unlike the training ones."""

import numpy as np
import pytest
from PIL import Image, ImageDraw
from scipy import ndimage

import modelgraph
from tests.support import toys

IMAGES, SHAPES = toys.cases(12, seed=11)


def test_a_black_image_has_no_measures(toy_model):
    result = toy_model.with_settings(["measures.span=distance(xray[4], xray[8])"]).fit(np.zeros((128, 128)))
    assert "not found" in result.message and np.isnan(result.intervals["span"][:3]).all()


def test_a_structure_that_the_image_cuts_off_is_named_and_its_radii_cover(toy_model):
    results = [
        toy_model.fit(image[: int(shape[16:, 1].min()) + 4]) for image, shape in zip(IMAGES, SHAPES, strict=True)
    ]
    assert all(result.status == "review" and "base" in result.message for result in results)
    points = [result.sources["xray"] for result in results]
    errors = np.linalg.norm(np.array([one.landmarks for one in points]) - SHAPES, axis=-1)
    assert (errors <= [one.radius95 for one in points]).mean() > 0.9
    assert not any("seen" in one.evidence[17:20] for one in points)


def test_two_subjects_side_by_side_are_for_review(toy_model):
    for pair in zip(IMAGES[:4], IMAGES[4:], strict=False):
        assert "fits another way" in toy_model.fit(np.hstack(pair)).message


@pytest.mark.parametrize("zoom", [0.8, 1.25])
def test_a_resized_picture_does_not_take_the_graph_s_spacing_for_granted(toy_model, zoom):
    model, image = toy_model.with_settings(["measures.size=area(left)"]), ndimage.zoom(IMAGES[0], zoom, order=1)
    assert "spacing is in doubt" in model.fit(image).message and np.isnan(model.fit(image).measures["size"])
    right = model.fit(image, spacing=0.5 / zoom)
    assert right.status == "ok" and right.measures["size"] == pytest.approx(
        model.fit(IMAGES[0]).measures["size"], rel=0.05
    )


def chain(random):
    """Like blocks from edge to edge, so that nothing but their place tells which four are labelled."""
    canvas, top, blocks = Image.new("L", (80, 200), 60), random.uniform(-50, -10), []
    for place in range(12):
        corners = np.array([[-1, -1], [1, -1], [1, 1], [-1, 1]]) * random.normal([14, 8], 0.5)
        blocks.append(corners + np.array([40, top + 24 * place]))
        ImageDraw.Draw(canvas).polygon([tuple(corner) for corner in blocks[-1]], 150)
    pixels = ndimage.gaussian_filter(np.array(canvas, float), 0.8) + random.normal(0, 6, (200, 80))
    return pixels, np.vstack(blocks[4:8])


def test_a_chain_that_is_fitted_one_place_along_is_not_ok():
    random = np.random.default_rng(0)
    images, shapes = zip(*(chain(random) for _ in range(28)), strict=True)
    graph = {"sources": {"xray": {}}, "nodes": {"blocks": {"kind": "generic", "appearance": {"starts": 600}}}}
    model = modelgraph.train(graph, images=images[:16], landmarks=shapes[:16])
    results = zip(map(model.fit, images[16:]), shapes[16:], strict=True)
    assert {result.status for result, shape in results if toys.error(result.landmarks, shape) > 12} == {"review"}
