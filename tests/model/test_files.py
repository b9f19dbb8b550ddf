"""What a model file discloses, and the file of cases beside it."""

import shutil
import zipfile

import numpy as np
import pytest

import modelgraph
from tests.support import toys
from tests.support.detector import maps


@pytest.fixture
def shared(toy_model_file, tmp_path):
    return shutil.copy(toy_model_file, tmp_path / "shared.mgmodel")


def texts(path):
    with zipfile.ZipFile(path) as archive:
        return archive.read("header.json").decode() + archive.read("content.json").decode()


def test_a_model_holds_no_folder_or_case_name(toy_model_file, toy_folder):
    assert toy_folder.name not in texts(toy_model_file) and "c07" not in texts(toy_model_file)
    assert toy_folder.name in texts(toy_model_file.with_suffix(".mgcases"))


def test_a_shared_model_has_the_cases_mean_and_covariance_but_none_of_them(toy_model, shared):
    real, stored = toy_model.trained.states, modelgraph.load_model(shared).trained
    assert stored.case_names is None
    np.testing.assert_allclose(stored.states.mean(0), real.mean(0), atol=1e-9)
    np.testing.assert_allclose(np.cov(stored.states.T), np.cov(real.T), atol=1e-6)
    among = np.sort(np.linalg.norm(real[:, None] - real, axis=-1))[:, 1]
    assert np.linalg.norm(real[:, None] - stored.states, axis=-1).min() > 0.5 * among.min()


def test_the_cases_come_back_from_the_file_beside_the_model(toy_model, toy_model_file, toy_folder):
    model = modelgraph.load_model(toy_model_file)
    assert list(model.trained.case_names) == (toy_folder / "train.txt").read_text().split()
    np.testing.assert_array_equal(model.trained.states, toy_model.trained.states)
    assert model.graph.root == str(toy_folder)


@pytest.mark.parametrize("beside", [None, "damaged", "another model's"])
def test_a_fit_needs_no_file_of_cases(beside, toy_model, shared, caplog):
    if beside == "damaged":
        shared.with_suffix(".mgcases").write_bytes(b"PK")
    elif beside:
        toy_model.with_settings(["robust=false"]).save(shared.with_name("other.mgmodel"))
        shared.with_name("other.mgcases").rename(shared.with_suffix(".mgcases"))
    model, image = modelgraph.load_model(shared), toys.cases(1, seed=2)[0][0]
    assert model.trained.case_names is None and ("shared.mgcases" in caplog.text) == bool(beside)
    np.testing.assert_allclose(model.fit(image).landmarks, toy_model.fit(image).landmarks, atol=1e-4)


def test_absolute_patterns_lose_their_folders_and_heatmaps_are_then_sought_beside_the_model(tmp_path):
    images, shapes = toys.cases(6)
    (ward := tmp_path / "ward7").mkdir()
    for case, points in enumerate(shapes):
        np.save(ward / f"{case}.npy", maps(points))
    node = {"kind": "generic", "appearance": {"model": "heatmap", "maps": f"{ward}/{{case}}.npy"}}
    graph = {"sources": {"x": {"images": f"{ward}/{{case}}/x.png"}}, "nodes": {"a": node}, "start": "mean"}
    modelgraph.train(graph, images=images, landmarks=shapes).save(tmp_path / "m.mgmodel")
    assert "ward7" not in texts(tmp_path / "m.mgmodel")
    for path in (tmp_path / "m.mgmodel", shutil.copy(tmp_path / "m.mgmodel", ward / "alone.mgmodel")):
        assert toys.error(modelgraph.load_model(path).fit(images[0], case="0").landmarks, shapes[0]) < 1
