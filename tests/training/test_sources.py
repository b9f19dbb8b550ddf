"""Several sources, mirrors, and the untidy data that users have."""

from functools import cache

import numpy as np
import pytest
from PIL import Image

import modelgraph
from tests.support import toys

QUICK = {"model": "regression", "starts": 300, "scales": 3}
IMAGES, SHAPES = toys.cases(14)
NEW_IMAGES, NEW_SHAPES = toys.cases(4, seed=1)
LEFT, RIGHT, BASE = slice(0, 8), slice(8, 16), slice(16, 24)


def graph(nodes=None, **changes):
    """The toys' graph in pixels, for arrays. It has no search unless asked, as that takes long to train."""
    whole = toys.graph(sources={"xray": {}}, defaults={"generic": {"appearance": QUICK}}, start="mean") | changes
    if nodes:
        layout = {"kind": "connecting", "connects": list(nodes)}
        whole["nodes"] = {name: {"kind": "generic"} | node for name, node in nodes.items()}
        whole["nodes"] |= {"layout": layout, "all": {"kind": "supervising", "children": [*nodes, "layout"]}}
    return whole


def fitted(model, images=NEW_IMAGES, **options):
    return np.array([model.fit(image, **options).landmarks for image in images])


def resized(image, points, zoom):
    side = round(zoom * toys.SIZE)
    return np.asarray(Image.fromarray(image).resize((side, side))), (points + 0.5) * zoom - 0.5


def flipped(image, points):
    return image[:, ::-1], points * [-1, 1] + [image.shape[1] - 1, 0]


def test_ten_cases_are_enough():
    model = modelgraph.train(graph(start="search"), images=IMAGES[:10], landmarks=SHAPES[:10])
    assert toys.error(fitted(model), NEW_SHAPES) < 1


def test_images_of_different_sizes_train_together():
    images, shapes = zip(*map(resized, IMAGES, SHAPES, np.resize([0.75, 1, 1.5, 2], 14)), strict=True)
    images = [np.pad(image, ((0, 9 * (i % 3)), (0, 20 * (i % 2))), "edge") for i, image in enumerate(images)]
    model = modelgraph.train(graph(start="search"), images=images, landmarks=shapes)
    image, truth = resized(NEW_IMAGES[0], NEW_SHAPES[0], 1.25)
    assert toys.error(model.fit(image).landmarks, truth) < 1


def test_missing_landmarks_are_inferred():
    shapes = np.array(SHAPES)
    shapes[np.random.default_rng(0).random(shapes.shape[:2]) < 0.1] = np.nan
    shapes[3, BASE] = np.nan
    assert np.isnan(shapes).any((1, 2)).sum() > 10
    model = modelgraph.train(graph(), images=IMAGES, landmarks=shapes)
    assert toys.error(fitted(model), NEW_SHAPES) < 1


def test_a_shared_landmark_is_one_point():
    nodes = {"a": {"landmarks": "0..9"}, "b": {"landmarks": "8..16"}, "c": {"landmarks": "16..23"}}
    model = modelgraph.train(graph(nodes), images=IMAGES, landmarks=SHAPES)
    result = model.fit(NEW_IMAGES[0])
    assert result.landmarks.shape == (24, 2)
    np.testing.assert_array_equal(result.nodes["a"].landmarks[8:], result.nodes["b"].landmarks[:2])
    assert toys.error(fitted(model), NEW_SHAPES) < 1


@pytest.mark.parametrize(("scheme", "coupling"), [("joint", "prior"), ("pairs", "drive"), ("topology", "prior")])
def test_nodes_of_one_and_two_points(scheme, coupling):
    nodes = {"a": {"landmarks": "0..7"}, "b": {"landmarks": 8}, "c": {"landmarks": [16, 20]}, "d": {"landmarks": 12}}
    whole = graph(nodes)
    whole["nodes"]["layout"] |= {"scheme": scheme, "coupling": coupling}
    found = fitted(modelgraph.train(whole, images=IMAGES, landmarks=SHAPES))
    used = [8, 12, 16, 20]
    assert toys.error(found[:, used], np.array(NEW_SHAPES)[:, used]) < 1.2
    assert np.isnan(found[:, 9]).all()


def test_a_graph_of_one_point():
    whole = graph() | {"nodes": {"tip": {"kind": "generic"}}}
    model = modelgraph.train(whole, images=IMAGES, landmarks=np.array(SHAPES)[:, 16:17])
    assert toys.error(fitted(model), np.array(NEW_SHAPES)[:, 16:17]) < 1.5


def test_an_excluded_node_neither_teaches_nor_is_looked_for():
    shapes = np.array(SHAPES)
    shapes[:3, BASE] += 25
    exclude = {str(case): ["base"] for case in range(3)}
    model = modelgraph.train(graph(), images=IMAGES, landmarks=shapes, exclude=exclude)
    assert toys.error(fitted(model), NEW_SHAPES) < 1
    moved = NEW_SHAPES[0].copy()
    moved[BASE] += [0, 5]
    result = model.fit(toys.picture(moved, np.random.default_rng(0)), exclude=["base"])
    assert toys.error(result.landmarks[BASE], NEW_SHAPES[0][BASE]) < toys.error(result.landmarks[BASE], moved[BASE])
    assert set(result.nodes["base"].evidence) == {"predicted"}


def test_mirrored_cases_share_a_model():
    pairs = {
        f"{i}{'RL'[i % 2]}": flipped(*pair) if i % 2 else pair
        for i, pair in enumerate(zip(IMAGES, SHAPES, strict=True))
    }
    images, shapes = ({case: pair[part] for case, pair in pairs.items()} for part in (0, 1))
    model = modelgraph.train(graph(sources={"xray": {"mirror": "L$"}}), images=images, landmarks=shapes)
    right = model.fit(NEW_IMAGES[0], case="newR").landmarks
    image, expected = flipped(NEW_IMAGES[0], right)
    assert toys.error(right, NEW_SHAPES[0]) < 1
    assert toys.error(model.fit(image, case="newL").landmarks, expected) < 0.1


def test_mirror_of_doubles_the_training_of_both_sides(tmp_path):
    def side_by_side(count, seed):
        images, shapes = toys.cases(2 * count, seed)
        others = [flipped(*pair) for pair in zip(images[count:], shapes[count:], strict=True)]
        return (
            [np.hstack([image, other]) for image, (other, _) in zip(images, others, strict=False)],
            [
                np.vstack([own, other + np.array([toys.SIZE, 0])])
                for own, (_, other) in zip(shapes, others, strict=False)
            ],
        )

    nodes = {"right": {"landmarks": "0..23"}, "left": {"landmarks": "24..47", "mirror_of": "right"}}
    images, shapes = side_by_side(8, 0)
    modelgraph.train(graph(nodes), images=images, landmarks=shapes).save(tmp_path / "model")
    model = modelgraph.load_model(tmp_path / "model")
    assert model.parts.nodes["left"].shape.modes > 7  # the most that 8 cases give
    images, shapes = side_by_side(3, 1)
    errors = np.linalg.norm(fitted(model, images) - shapes, axis=-1)
    assert errors[:, :24].mean() < 1
    assert errors[:, 24:].mean() < 1


@cache
def two_views(frames, scheme, without=(2, 5, 11)):
    """The second view has half the resolution. In a frame of its own it is also turned by 90°."""
    shared = frames[0] == frames[1]

    def second(image, points):
        image, points = resized(255 - image, points, 0.5)
        return (image, points) if shared else (np.rot90(image), points[:, ::-1] * [1, -1] + [0, len(image) - 1])

    sources = {"a": {"spacing": 0.5, "frame": frames[0]}, "b": {"spacing": 1.0, "frame": frames[1]}}
    nodes = {f"{s}{i}": {"source": s, "landmarks": f"{8 * i}..{8 * i + 7}"} for s in "ab" for i in range(3)}
    whole = graph(nodes, sources=sources)
    whole["nodes"]["layout"]["scheme"] = scheme
    views = {i: second(*pair) for i, pair in enumerate(zip(IMAGES, SHAPES, strict=True)) if i not in without}
    images = {"a": IMAGES, "b": {i: view[0] for i, view in views.items()}}
    shapes = {"a": SHAPES, "b": {i: view[1] for i, view in views.items()}}
    return modelgraph.train(whole, images=images, landmarks=shapes), second


@pytest.mark.parametrize("scheme", ["joint", "pairs", "topology"])
@pytest.mark.parametrize("frames", [("scanner", "scanner"), ("front", "side")], ids=["shared", "apart"])
def test_sources_of_other_sizes_fit_together_or_alone(frames, scheme):
    model, second = two_views(frames, scheme)
    image, truth = second(NEW_IMAGES[0], NEW_SHAPES[0])
    both = model.fit({"a": NEW_IMAGES[0], "b": image})
    assert toys.error(both.sources["a"].landmarks, NEW_SHAPES[0]) < 1
    assert toys.error(both.sources["b"].landmarks, truth) < 0.6
    alone = model.fit({"b": image})
    assert toys.error(alone.landmarks, truth) < 0.6
    assert set(alone.sources["a"].evidence) == {"predicted"}
    assert np.isfinite(alone.sources["a"].landmarks).all()


@pytest.mark.parametrize("scheme", ["joint", "pairs"])
def test_an_absent_source_is_predicted_in_the_shared_frame(scheme):
    model, second = two_views(("scanner", "scanner"), scheme)
    predicted = [model.fit({"a": image}).sources["b"].landmarks for image in NEW_IMAGES]
    truth = [second(*pair)[1] for pair in zip(NEW_IMAGES, NEW_SHAPES, strict=True)]
    assert toys.error(np.array(predicted), truth) < 0.5


def test_an_absent_source_is_in_its_own_pixels():
    model, second = two_views(("scanner", "scanner"), "joint")
    points = [model.fit({"b": second(*pair)[0]}).sources["a"] for pair in zip(NEW_IMAGES, NEW_SHAPES, strict=True)]
    errors = np.linalg.norm(np.array([one.landmarks for one in points]) - NEW_SHAPES, axis=-1)
    assert errors.mean() < 1
    assert (errors <= [one.radius95 for one in points]).mean() > 0.9


def test_a_frame_cannot_mix_millimetres_and_pixels():
    nodes = {source: {"source": source} for source in "ab"}
    whole = graph(nodes, sources={"a": {"spacing": 0.5, "frame": "f"}, "b": {"frame": "f"}})
    with pytest.raises(modelgraph.InputError, match=r"sources.b.frame: is 2D in px, but .a. .* is 2D in mm"):
        modelgraph.train(whole, images=dict.fromkeys("ab", IMAGES), landmarks=dict.fromkeys("ab", SHAPES))
