from dataclasses import replace

import numpy as np
import pytest
from scipy import ndimage
from scipy.stats import entropy

import modelgraph
from modelgraph.appearance import texture
from modelgraph.appearance.mirror import mirrored, signs
from modelgraph.appearance.protocol import Examples, Scene
from modelgraph.appearance.view import View
from modelgraph.errors import InputError
from modelgraph.io.image import Image, transformed
from modelgraph.shape.pose import place
from modelgraph.solve.fit import Case
from modelgraph.solve.hypotheses import best_fit
from modelgraph.spec.plugins import Texture
from tests.support import toys
from tests.support.shapes import train_shape


def learn(dimension=2, points=7, cases=10, **settings):
    """A node on smooth noise, in images with unequal spacings that are turned against model space."""
    random = np.random.default_rng(0)
    bounds, placement = (
        np.array([[-40.0], [40]]).repeat(dimension, 1),
        np.array([30, 36, 27 * (dimension - 2), 0, 0, 0.2, 0]),
    )
    views = []
    for _ in range(cases):
        pixels = 1000 + ndimage.gaussian_filter(random.normal(0, 1000, (60,) * dimension), 4)
        views.append(
            View(Image.from_array(pixels, dimension).with_spacing([1, 1.2, 0.9][:dimension], "test"), placement, bounds)
        )
    shapes = random.uniform(-10, 10, (points, dimension)) + random.normal(0, 1, (cases, points, dimension))
    folds = np.arange(cases) % 5
    shape = train_shape(shapes, folds, 4, residual=False)
    parameters = shape.parameters(shapes)
    settings = Texture(model="texture", **{"step": 1, "margin": 3} | settings)
    node = Examples(
        "node",
        settings,
        shape,
        np.arange(cases),
        shapes,
        parameters,
        parameters,
        np.arange(points),
        np.ones((cases, points), bool),
    )
    return texture.train(Scene(views, folds, 2.0, 10.0, 1.0, 0), [node])[0], views, node


def spline(before, after, points):
    """The thin-plate spline, from its linear system."""

    def rows(points):
        r = np.linalg.norm(points[:, None] - before, axis=-1)
        return np.c_[r if before.shape[1] == 3 else r**2 * np.log(r + 1e-30), np.ones(len(points)), points]

    upper, extra = rows(before), before.shape[1] + 1
    system = np.vstack([upper, np.c_[upper[:, -extra:].T, np.zeros((extra, extra))]])
    return rows(points) @ np.linalg.solve(system, np.vstack([after, np.zeros((extra, extra - 1))]))


@pytest.mark.parametrize("dimension", [2, 3])
def test_a_sample_is_the_image_through_the_spline(dimension):
    learned, views, node = learn(dimension)
    where = spline(node.shape.mean, node.shape.instance(node.parameters[0]), learned.model.warp[0].T.astype(float))
    indices = transformed(views[0].to_index, where)[:, ::-1].T
    expected = ndimage.map_coordinates(views[0].image.pixels, indices, order=3, mode="nearest")
    expected = (expected - expected.mean()) / expected.std()
    assert np.abs(learned.model.sample(views[0], node.parameters[0]) - expected).mean() < 0.03
    still = np.append(node.parameters[0, :7], np.zeros(4))
    assert np.abs(learned.model.sample(views[0], still) - expected).mean() > 0.06


@pytest.mark.parametrize(("similarity", "modes"), [("mi", 3), ("nmi", 4), ("ncc", 1), ("ssd", 7)])
def test_the_energy_compares_a_sample_with_its_reconstruction(similarity, modes):
    learned, views, node = learn(similarity=similarity, modes=modes)
    model = learned.held_out[0]
    samples = np.array([model.sample(*case) for case in zip(views, node.parameters, strict=True)], float)
    seen, known = samples[0], np.delete(samples, [0, 5], 0)
    basis = np.linalg.svd(known - known.mean(0), full_matrices=False)[2][:modes]
    rebuilt = known.mean(0) + (seen - known.mean(0)) @ basis.T @ basis
    joint = np.histogram2d(*np.clip([seen, rebuilt], -2.5, 2.5), texture.bin_count(len(seen)), [[-2.5, 2.5]] * 2)[0]
    apart, together, squares = (
        entropy(joint.sum(0)) + entropy(joint.sum(1)),
        entropy(joint.ravel()),
        np.var(seen - rebuilt),
    )
    expected = {
        "mi": 1 / (1 + apart - together),
        "nmi": together / apart,
        "ncc": (1 - np.corrcoef(seen, rebuilt)[0, 1]) / 2,
        "ssd": squares / (1 + squares),
    }
    assert model.energy(views[0], node.parameters[0]) == pytest.approx(expected[similarity], rel=1e-3)


@pytest.mark.parametrize("dimension", [2, 3])
def test_a_mirrored_texture_samples_where_a_reflected_warp_would(dimension):
    learned, views, node = learn(dimension, similarity="ncc")
    parameters = node.parameters[0] * signs(node.shape.size)
    reflected = replace(learned.model, warp=learned.model.warp * np.float32([[-1], [1], [1]])[:dimension])
    expected = reflected.energy(views[0], parameters)
    assert mirrored(learned.model).energy(views[0], parameters) == pytest.approx(expected, abs=1e-4)
    assert abs(learned.model.energy(views[0], parameters) - expected) > 0.01


@pytest.mark.parametrize(("dimension", "points"), [(2, 1), (2, 2), (3, 1), (3, 2), (3, 3)])
def test_a_node_of_few_points_carries_its_grid_with_its_landmarks(dimension, points):
    learned, views, node = learn(dimension, points, margin=6, modes="all", similarity="ssd")
    warp, parameters = learned.model.warp, node.parameters[0]
    nearest = np.linalg.norm(warp[0].T - node.shape.mean[:, None], axis=-1).argmin(1)
    moved = place(parameters, node.shape.mean + np.tensordot(parameters[7:], warp[1:], 1).T[nearest])
    np.testing.assert_allclose(moved, node.shape.instance(parameters), atol=0.2)
    assert learned.model.energy(views[0], parameters) < 1e-5 < 0.01 < learned.held_out[0].energy(views[0], parameters)


def test_brightness_and_contrast_change_nothing():
    learned, views, node = learn(similarity="ncc")
    other = replace(views[0].fresh(), image=replace(views[0].image, pixels=views[0].image.pixels / 50 - 300))
    assert learned.model.energy(other, node.parameters[0]) == pytest.approx(
        learned.model.energy(views[0], node.parameters[0]), abs=1e-4
    )


@pytest.mark.parametrize("similarity", ["mi", "nmi", "ncc", "ssd"])
def test_a_blank_image_or_a_place_far_off_it_has_the_highest_energy(similarity):
    learned, views, node = learn(similarity=similarity, step=3)
    blank = replace(views[0].fresh(), image=replace(views[0].image, pixels=np.full((60, 60), 77, np.uint8)))
    assert learned.model.energy(blank, node.parameters[0]) == 1
    for far in (1e6, -1e30, np.nan):
        assert learned.model.energy(views[0], np.append([far, far], node.parameters[0, 2:])) == 1


def test_too_many_samples_are_refused():
    with pytest.raises(InputError, match=r"nodes\.node\.appearance: would take .* larger step"):
        learn(step=1e-4)


def textured(**changes):
    graph = toys.graph(start="mean", **changes)
    appearance = {"model": "texture", "step": 2}
    graph["defaults"]["generic"] |= {"appearance": appearance, "shape": {"modes": 2, "residual": False}, "alpha": 0.003}
    graph["nodes"]["all"]["alpha"] = 0.003
    return graph


def fitted(graph):
    images, shapes = toys.cases(16)
    model = modelgraph.train(graph, images=images, landmarks=shapes)
    images, shapes = toys.cases(4, seed=1)
    return model, images, np.array(shapes)


@pytest.mark.parametrize("optimizer", ["simplex", "powell"])
def test_a_driving_topology_then_each_node_finds_the_blobs(optimizer, tmp_path):
    graph = textured(
        stages=[{"optimize": "all", "optimizer": optimizer}, {"optimize": list(toys.BLOBS), "optimizer": optimizer}]
    )
    graph["nodes"]["layout"] |= {"scheme": "topology", "coupling": "drive", "align": "affine"}
    model, images, shapes = fitted(graph)
    model.save(tmp_path / "model")
    model = modelgraph.load_model(tmp_path / "model")
    stages = np.array([[stage.landmarks["xray"] for stage in model.fit(image).stages] for image in images])
    assert toys.error(stages[:, 0], shapes) > 2.5
    assert toys.error(stages[:, 1], shapes) < 1
    assert toys.error(stages[:, 2], shapes) < 0.6


def test_ties_and_pins_hold_and_do_not_stall_the_search():
    graph = textured(stages=[{"optimize": "all", "optimizer": {"method": "simplex", "iterations": 600}}])
    graph["nodes"]["bridge"] = {"kind": "generic", "landmarks": [0, 1, 11, 12], "shape": {"residual": True}}
    graph["nodes"]["all"]["children"].append("bridge")
    model, images, shapes = fitted(graph)
    errors = []
    for image, shape in zip(images, shapes, strict=True):
        inputs = Case({"xray": Image.from_array(image).with_spacing(0.5, "test")})
        fit = best_fit(model.fitter, inputs._replace(pins={("xray", 20): 0.5 * (shape[20] + 1)}))
        found = {
            name: 2 * place(fit.placements["xray"], node.shape.instance(fit.state[model.parts.spans[name]]))
            for name, node in model.parts.nodes.items()
        }
        assert toys.error(found["base"][4], shape[20] + 1) < 0.02
        assert toys.error(found["bridge"], np.vstack([found["left"][:2], found["right"][3:5]])) < 0.02
        errors.append(toys.error(np.vstack([found[name] for name in toys.BLOBS]), shape))
    assert np.median(errors) < 1
