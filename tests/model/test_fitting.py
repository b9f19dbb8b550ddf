import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import modelgraph
from modelgraph.appearance.regression import training as cascade
from tests.support import toys


def test_unseen_images_are_fitted_to_within_a_pixel(toy_model):
    images, shapes = toys.cases(6, seed=1)
    assert toys.error(np.array([toy_model.fit(image).landmarks for image in images]), shapes) < 1


def test_a_saved_model_gives_the_same_result(toy_model, toy_model_file):
    image = toys.cases(1, seed=1)[0][0]
    loaded = modelgraph.load_model(toy_model_file)
    assert loaded.cases == 24
    np.testing.assert_allclose(loaded.fit(image).landmarks, toy_model.fit(image).landmarks, atol=1e-4)


def test_threads_may_share_a_model(toy_model):
    images = toys.cases(8, seed=2)[0]
    with ThreadPoolExecutor(4) as pool:
        together = [result.landmarks for result in pool.map(toy_model.fit, images)]
    np.testing.assert_array_equal(together, [toy_model.fit(image).landmarks for image in images])


def test_a_trained_node_is_reused_until_its_data_changes(monkeypatch):
    images, shapes = toys.cases(8, seed=3)
    first = modelgraph.train(toys.graph(), images=images, landmarks=shapes)
    trained, original = [], cascade.train
    monkeypatch.setattr(cascade, "train", lambda scene, nodes: trained.extend(nodes) or original(scene, nodes))
    again = modelgraph.train(toys.graph(), images=images, landmarks=shapes)
    assert not trained
    np.testing.assert_allclose(again.fit(images[0]).landmarks, first.fit(images[0]).landmarks, atol=1e-3)
    images[3][60, 60] += 1
    modelgraph.train(toys.graph(), images=images, landmarks=shapes)
    assert len(trained) == 3


def test_too_few_cases_are_named():
    graph = {"sources": {"shapes": {}}, "nodes": {"all": {"kind": "generic"}}}
    with pytest.raises(modelgraph.InputError, match=r"too few cases.*has 2 \(0, 1\)"):
        modelgraph.train(graph, landmarks=toys.cases(2)[1])


def test_a_setting_that_needs_training_is_refused(toy_model):
    with pytest.raises(modelgraph.InputError, match="needs a new training"):
        toy_model.with_settings(["nodes.layout.scheme=pairs"])


def test_a_second_process_compiles_nothing(toy_model, toy_model_file, toy_folder):
    image = toy_folder / "images" / "c29.png"
    toy_model.fit(image)
    program = f"""
import modelgraph
from numba.core import event
with event.install_recorder("numba:compile") as compiled:
    modelgraph.load_model({str(toy_model_file)!r}).fit({str(image)!r})
print(len(compiled.buffer))
"""
    runs = [subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, check=True) for _ in "12"]
    assert runs[1].stdout.strip() == "0"


def test_subpackages_are_attributes_of_the_package():
    subprocess.run([sys.executable, "-c", "import modelgraph; modelgraph.shapespace.cover"], check=True)
