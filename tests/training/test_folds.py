"""What held-out fits may not have seen, and training from few cases."""

import numpy as np
import pytest
from scipy import ndimage

import modelgraph
from modelgraph.data.in_memory import graph_for_arrays
from modelgraph.data.loading import load_dataset
from modelgraph.training import training
from modelgraph.training.folds import stratified_folds
from tests.detection.test_orientation import turned
from tests.support import toys

IMAGES, SHAPES = toys.cases(30, seed=13)


def test_turned_copies_of_an_image_are_one_subject(caplog):
    random, images, shapes = np.random.default_rng(0), {}, {}
    for number in range(8):
        textured = IMAGES[number] + 150 * ndimage.gaussian_filter(random.normal(size=(128, 128)), 3)
        for copy, degrees in enumerate([0, -6, 6]):
            case = f"{number}_{copy}"
            images[case], shapes[case] = turned(textured.clip(0, 255).astype(np.uint8), SHAPES[number], degrees)
    graph = graph_for_arrays(toys.graph(), images, None)
    folds = stratified_folds(graph, load_dataset(graph, images=images, landmarks=shapes))
    assert folds.subject == {case: case[0] + "_0" for case in images} and "count as 8 subjects" in caplog.text
    assert all(folds.fold[case] == folds.fold[subject] for case, subject in folds.subject.items())


def test_a_fold_s_shape_models_do_not_span_its_own_cases(monkeypatch):
    held, original = [], training.cross_validate
    monkeypatch.setattr(training, "cross_validate", lambda cases, *rest: held.extend(cases) or original(cases, *rest))
    graph = toys.graph(nodes={"all": {"kind": "generic", "shape": {"residual": False}}})
    shapes = np.random.default_rng(0).normal(SHAPES[:16], 0.3)
    whole = modelgraph.train(graph, images=IMAGES[:16], landmarks=shapes).parts.nodes["all"].shape
    for one in held:
        shape, truth = one.fitter.parts.nodes["all"].shape, one.labels["xray"]
        misses = [toys.error(own.instance(own.parameters(truth)), truth) for own in (whole, shape)]
        assert misses[0] < 1e-3 and misses[1] > 0.02
    assert len(held) == 16


@pytest.mark.parametrize(("count", "most"), [(1, 3), (3, 1)])
def test_a_model_from_a_few_cases_fits_but_vouches_for_nothing(count, most):
    model = modelgraph.train(toys.graph(), images=IMAGES[:count], landmarks=SHAPES[:count])
    results = [model.fit(image) for image in IMAGES[20:]]
    assert model.cases == count and all("too few cases" in result.message for result in results)
    assert {result.status for result in results} == {"review"}
    assert np.median([toys.error(one.landmarks, shape) for one, shape in zip(results, SHAPES[20:], strict=True)]) < most


def test_a_landmark_that_few_cases_have_is_learned_and_calibrated_from_those_alone():
    shapes = np.array(SHAPES[:20])
    shapes[np.arange(20) % 4 > 0, 3] = np.nan
    model = modelgraph.train(toys.graph(), images=IMAGES[:20], landmarks=shapes)
    points = [model.fit(image).sources["xray"][3] for image in IMAGES[20:]]
    errors = np.linalg.norm([one.landmarks - shape[3] for one, shape in zip(points, SHAPES[20:], strict=True)], axis=1)
    assert (errors <= [one.radius95 for one in points]).mean() >= 0.9 and errors.mean() < 1
    assert (~np.isnan(model.trained.calibrations["xray"].residuals[:, 3, 0])).sum() <= 5
