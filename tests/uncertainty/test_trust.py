"""Finding the anatomy anywhere, surviving occlusion, and saying when unsure."""

import numpy as np
import pytest
from scipy import ndimage

import modelgraph
from modelgraph.io.image import Image
from modelgraph.solve.fit import Case
from modelgraph.solve.hypotheses import best_fit
from tests.support import toys

IMAGES, SHAPES = toys.cases(40, seed=7)
MEASURES = ["measures.span=distance(xray[4], xray[8])", "measures.ratio=width(left) / width(right)"]


def covered(image, point, shade):
    pixels, (x, y) = image.copy(), point.astype(int)
    pixels[max(y - 16, 0) : y + 16, max(x - 16, 0) : x + 16] = shade
    return pixels


@pytest.fixture(scope="module")
def clean(toy_model):
    return [toy_model.with_settings(MEASURES).fit(image) for image in IMAGES]


def test_clean_images_are_rarely_flagged_and_their_radii_cover(clean):
    assert np.mean([result.status == "review" for result in clean]) <= 0.1
    errors = np.linalg.norm([result.landmarks for result in clean] - np.array(SHAPES), axis=-1)
    assert 0.9 < (errors <= [result.sources["xray"].radius95 for result in clean]).mean() < 0.995


def test_a_measure_s_interval_covers_and_is_in_mm(clean):
    spans = [result.intervals["span"] for result in clean]
    truth = [0.5 * np.linalg.norm(shape[4] - shape[8]) for shape in SHAPES]
    assert np.mean([span.low <= true <= span.high for span, true in zip(spans, truth, strict=True)]) >= 0.85
    assert spans[0].unit == "mm" and spans[0].high - spans[0].low < 0.15 * truth[0]


@pytest.mark.parametrize("index", range(3))
def test_the_anatomy_is_found_turned_and_off_centre_on_a_wide_canvas(toy_model, index):
    angle = np.radians([-14, 0, 12][index])
    back = np.array([[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]])
    offset = np.array([-85.0, -20])
    canvas = ndimage.affine_transform(IMAGES[index], back, offset, (250, 210), order=1)
    truth = ((SHAPES[index][:, ::-1] - offset) @ back)[:, ::-1]
    assert toys.error(toy_model.fit(canvas).landmarks, truth) < 1


def test_bit_depth_changes_nothing(toy_model, clean):
    deep = toy_model.fit(IMAGES[0].astype(np.uint16) * 200 + 1000)
    np.testing.assert_allclose(deep.landmarks, clean[0].landmarks, atol=0.02)


def test_a_wrong_spacing_is_flagged_and_blanks_lengths_but_not_ratios(toy_model, clean):
    larger, model = (
        ndimage.zoom(IMAGES[0], 2, order=1, grid_mode=True, mode="nearest"),
        toy_model.with_settings(MEASURES),
    )
    wrong, right = model.fit(larger), model.fit(larger, spacing=0.25)
    assert toys.error((wrong.landmarks - 0.5) / 2, SHAPES[0]) < 1
    assert wrong.status == "review" and "spacing is in doubt" in wrong.message and np.isnan(wrong.measures["span"])
    assert wrong.measures["ratio"] == pytest.approx(clean[0].measures["ratio"], rel=0.05)
    assert right.measures["span"] == pytest.approx(clean[0].measures["span"], rel=0.03)


@pytest.mark.parametrize("shade", [0, 255])
def test_hidden_landmarks_are_weak_wider_and_carried_by_the_rest(toy_model, clean, shade):
    trusting, errors = toy_model.with_settings(["robust=false"]), []
    for image, shape, usual in zip(IMAGES[:8], SHAPES, clean, strict=False):
        pixels = covered(image, shape[16], shade)
        points = toy_model.fit(pixels).sources["xray"]
        assert points.evidence[16] == "weak" and (points.evidence[8:16] == "seen").all()
        assert points.radius95[16] > usual.sources["xray"].radius95[16]
        errors.append([toys.error(found, shape) for found in (points.landmarks, trusting.fit(pixels).landmarks)])
    robust, plain = np.mean(errors, 0)
    assert robust < min(plain, 1.2)


@pytest.mark.parametrize(
    "spoil",
    [np.fliplr, np.flipud, np.zeros_like, lambda a: np.random.default_rng(0).integers(0, 255, a.shape)],
)
def test_what_is_not_the_anatomy_is_never_ok(toy_model, spoil):
    for image in IMAGES[:5]:
        result = toy_model.fit(spoil(image))
        assert result.status == "review" and result.message and np.isfinite(result.landmarks).all()


def test_a_mirrored_image_is_said_to_look_so_and_an_occluded_one_is_not(toy_model):
    assert "looks mirrored" in toy_model.fit(IMAGES[0][:, ::-1]).message
    hidden = [toy_model.fit(covered(image, shape[4], 0)) for image, shape in zip(IMAGES, SHAPES, strict=True)]
    assert not any("mirrored" in result.message for result in hidden)


def test_a_structure_far_from_its_usual_place_is_found_not_taken_for_an_occluder(toy_model):
    shapes = np.array(SHAPES[:8])
    shapes[:, 16:, 1] += 18
    images = [toys.picture(shape, np.random.default_rng(0)) for shape in shapes]
    errors = np.linalg.norm([toy_model.fit(image).landmarks for image in images] - shapes, axis=-1)
    assert (errors.max(1) < 2).sum() >= 7


@pytest.mark.parametrize("gone", [False, True])
def test_a_small_occluder_does_not_excuse_a_structure_that_is_not_there(toy_model, gone):
    reviews = []
    for shape in SHAPES[:16]:
        drawn, (x, y) = shape.copy(), shape[8:16].mean(0).astype(int)
        drawn[8:16] += 500 * gone
        image = toys.picture(drawn, np.random.default_rng(0))
        image[y - 8 : y + 8, x - 8 : x + 8] = 255
        reviews.append(toy_model.fit(image).status == "review")
    assert abs(np.mean(reviews) - gone) < 0.3


def test_pins_hold_exactly_and_neighbours_follow(toy_model, clean):
    pin = clean[0].landmarks[2] + [0, 5]
    points = toy_model.fit(IMAGES[0], pins={2: pin}).sources["xray"]
    image = Image.from_array(IMAGES[0]).with_spacing(0.5, "test")
    fit = best_fit(toy_model.fitter, Case({"xray": image}, pins={("xray", 2): image.to_world(pin)}))
    solved = image.to_user(toy_model.parts.in_world(fit.state, "xray", fit.placements))
    np.testing.assert_allclose(solved, points.landmarks, atol=0.05)
    np.testing.assert_allclose(solved[2], pin, atol=0.05)
    assert points.evidence[2] == "pinned" and points.radius95[2] == 0
    assert (points.landmarks - clean[0].landmarks)[[1, 3], 1].mean() > 0.2


def test_pins_choose_between_two_anatomies_in_one_image(toy_model):
    both = np.hstack(IMAGES[:2])
    for truth in (SHAPES[0], SHAPES[1] + [toys.SIZE, 0]):
        assert toys.error(toy_model.fit(both, pins={i: truth[i] for i in (4, 8, 18)}).landmarks, truth) < 1


def test_a_measure_on_predicted_landmarks_is_blank(toy_model, clean):
    result = toy_model.with_settings(MEASURES).fit(IMAGES[0], exclude=["right"])
    assert np.isnan(result.measures["span"]) and result.intervals["span"].evidence == "predicted"
    assert (result.nodes["right"].radius95 > 1.5 * clean[0].nodes["right"].radius95).all()


def test_a_shared_landmark_is_as_sure_as_the_node_that_sees_it():
    graph = toys.graph()
    graph["nodes"]["right"]["landmarks"] = "7..15"
    model = modelgraph.train(graph, images=IMAGES[:12], landmarks=SHAPES[:12])
    whole, partly = (model.fit(IMAGES[20], exclude=nodes).sources["xray"] for nodes in ([], ["right"]))
    growth = partly.radius95 / whole.radius95
    assert partly.evidence[7] == "seen" and growth[7] < 1.1 * growth[0] and (growth[8:16] > 1.5).all()


def test_a_pin_that_names_nothing_is_refused(toy_model):
    with pytest.raises(modelgraph.InputError, match="landmark 99"):
        toy_model.fit(IMAGES[0], pins={99: (1, 2)})
