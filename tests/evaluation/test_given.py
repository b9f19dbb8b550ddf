"""Evaluating graphs of shapes alone, from simulated observations."""

import csv
import json

import numpy as np
import pytest
import trimesh

import modelgraph
from modelgraph.errors import InputError
from modelgraph.evaluation.given import given_in
from modelgraph.io.meshes import write_mesh
from tests.support import femurs, toys
from tests.support.ellipsoids import ellipsoid


def test_one_training_is_scored_from_each_observation(cli, femur_model_file, tmp_path, monkeypatch):
    model, trainings = modelgraph.load_model(femur_model_file), []

    def train_on(plan, dataset, cache):
        trainings.append(dataset.cases)
        return modelgraph.Model(plan, model.trained)

    monkeypatch.setattr("modelgraph.evaluation.trials.train_on", train_on)
    graph = femurs.write(tmp_path, 12)
    (tmp_path / "train.txt").write_text("\n".join(known := [f"synthetic_{index}" for index in range(10)]))
    (tmp_path / "test.txt").write_text("synthetic_10\nsynthetic_11")
    lists = ["--train", tmp_path / "train.txt", "--test", tmp_path / "test.txt", "--jobs", 1, "-o", tmp_path / "out"]
    kinds = ["cloud", "part", "views", "pins"]
    status, output, messages = cli("evaluate", graph, *lists, "--json", *(f"--given={kind}" for kind in kinds))

    assert status == 0 and trainings == [known], messages
    cloud, part, views, pins = figures = json.loads(output)
    assert [one["given"] for one in figures] == [{"femur": kind} for kind in kinds]
    assert cloud["units"] == "mm" and cloud["curve"] < 0.4
    assert cloud["curve"] < min(part["curve"], views["curve"]) < pins["curve"] < pins["mean"] < 6
    assert all(0.6 < one["radius95_coverage"] <= 1 for one in figures)
    rows = list(csv.DictReader((tmp_path / "out/errors.csv").read_text("utf-8-sig").splitlines()))
    predicted = np.mean([row["evidence"] == "predicted" for row in rows if row["graph"] == "femur given part"])
    assert 0.15 < predicted < 0.4
    assert {row["error"] for row in rows if row["evidence"] == "pinned"} == {""}


def test_a_node_that_is_not_given_is_scored_as_predicted(tmp_path):
    """Each subject's two bodies have the same proportions, so one tells the other's, wherever it lies."""
    random = np.random.default_rng(0)
    for case in range(12):
        points, faces = ellipsoid(np.array([40, 25, 15]) * np.exp(random.normal(0, 0.12) * np.array([1, -1, 0])))
        points[:, 2] += 0.01 * points[:, 0] ** 2 + 0.2 * points[:, 1] + 0.01 * points[:, 0] * points[:, 1]
        points *= 17 / points.std()
        for source in "ab":
            write_mesh(tmp_path / source / f"{case}.ply", points + random.normal(0, 0.05, points.shape), faces)
    nodes = {name: {"kind": "generic", "source": name} for name in "ab"}
    apart = {"root": str(tmp_path), "sources": {name: {"landmarks": name + "/{case}.ply"} for name in "ab"}}
    link = {"kind": "connecting", "connects": ["a", "b"]}
    joined = nodes | {"link": link, "both": {"kind": "supervising", "children": ["a", "b", "link"]}}
    graphs = [apart | {"nodes": nodes}, apart | {"nodes": joined}]
    alone, linked = modelgraph.evaluate(graphs, range(9), range(9, 12), given="a=cloud", jobs=1)
    assert linked.summary()["nodes"]["b"]["mean"] < 0.5 * alone.summary()["nodes"]["b"]["mean"]

    record = linked.records[0]
    fitted, truth = (trimesh.Trimesh(own, faces) for own in (record.sources["b"].landmarks, record.truth["b"]))
    assert truth.volume == pytest.approx(trimesh.load(tmp_path / "b" / f"{record.case}.ply").volume, rel=1e-4)
    assert np.allclose(fitted.vertices.mean(0), truth.vertices.mean(0), atol=1e-6)


def test_flat_shapes_are_scored_from_pins_by_default(toy_folder):
    graph = toys.graph(root=str(toy_folder))
    graph["sources"] = {"xray": {"landmarks": "landmarks/{case}.pts"}}
    graph["defaults"] = {}
    cases = (toy_folder / "train.txt").read_text().split()
    [evaluation] = modelgraph.evaluate(graph, cases[:20], cases[20:], jobs=1)
    figures = evaluation.summary()
    assert (figures["failed"], figures["units"]) == (0, "px") and 0 < figures["mean"] < figures["start"]


@pytest.mark.parametrize(
    ("text", "cause"),
    [("clouds", 'Did you mean "cloud"'), ("femor=cloud", 'Did you mean "femur"'), ("ct=cloud,", 'no kind ""')],
)
def test_a_mistyped_observation_is_refused(text, cause):
    with pytest.raises(InputError, match=cause):
        given_in(modelgraph.compile_graph(modelgraph.load_graph(femurs.GRAPH)), text)


def test_a_graph_of_images_takes_no_simulation():
    with pytest.raises(InputError, match="is for shapes alone"):
        given_in(modelgraph.compile_graph(modelgraph.load_graph(toys.graph())), "cloud")
