"""`review`, without a browser: what a verdict does to the folder."""

import csv
import errno
import os
import shutil
from contextlib import closing

import numpy as np
import pytest
from PIL import Image as Pillow
from PIL import ImageDraw

import modelgraph
from modelgraph.data.loading import examine
from modelgraph.errors import InputError
from modelgraph.io.landmarks import read_landmarks
from modelgraph.io.pins import read_pins
from modelgraph.labelling.messages import Conflict, Decision, Refit
from modelgraph.labelling.reviewer import Reviewer
from tests.support import toys

PINS = [[0, 3, [30.5, 70]]]


@pytest.fixture
def study(toy_folder, toy_model_file, tmp_path):
    (tmp_path / "scans").mkdir()
    for number in range(3):
        shutil.copy(toy_folder / f"images/c2{5 + number}.png", tmp_path / f"scans/new{number}.png")
    (tmp_path / "scans/broken.png").write_text("damaged")
    modelgraph.fit_study(toy_model_file, tmp_path / "scans", tmp_path / "out", write="pts,report", jobs=1)
    return tmp_path


@pytest.fixture
def review(study, toy_model_file):
    return lambda graph=None: closing(Reviewer(toy_model_file, study / "out", graph, ()))


def decide(session, case, verdict, pins=(), revision=None):
    number = [one.name for one in session.cases].index(case)
    revision = revision or session.open(number)["revision"]
    session.decide(number, Decision(verdict=verdict, pins=pins, points=[], revision=revision))


def table(study, name):
    return list(csv.DictReader((study / "out" / name).read_text("utf-8-sig").splitlines()))


def verdicts(study):
    return {row["case"]: row["checked"] for row in table(study, "cases.csv") if row["checked"]}


def test_a_verdict_reaches_the_tables_files_and_pins_and_outlives_a_fit(cli, study, review, toy_model_file):
    (study / "out/pins.csv").write_text("the user's own")
    doubts = {row["case"]: float(row["doubt"] or "inf") for row in table(study, "cases.csv")}
    with review() as session:
        order = [case.name for case in session.cases]
        assert order == sorted(doubts, key=doubts.get, reverse=True)
        shown = session.refit(order.index("new1"), Refit(pins=PINS))["landmarks"][0]["points"]
        decide(session, "new1", "accepted", PINS)
        decide(session, "new2", "rejected")
        with pytest.raises(InputError, match="only be rejected"):
            decide(session, "broken", "accepted")
        assert verdicts(study) == {"new1": "accepted", "new2": "rejected"}
        rows = [row for row in table(study, "landmarks.csv") if row["case"] == "new1"]
        assert np.array([[row["x"], row["y"]] for row in rows], float) == pytest.approx(np.array(shown), abs=0.002)
        assert read_landmarks(study / "out/pts/new1.pts").points == pytest.approx(np.array(shown), abs=0.002)
        assert read_pins(study / "out/pins.csv") == {"new1": {("xray", 3): (30.5, 70)}}
    assert [path.read_text() for path in study.glob("out/replaced/*/*")] == ["the user's own"]
    assert '"checked":"rejected"' in (study / "out/report.html").read_text("utf-8")

    cli(
        "fit", toy_model_file, study / "scans", "-o", study / "out", "--pin", study / "out/pins.csv", "--write", "masks"
    )
    assert verdicts(study) == {"new1": "accepted", "new2": "rejected"}


def test_a_second_tab_or_server_or_a_changed_image_loses_no_verdict(study, review):
    with review() as session:
        stale = session.open([case.name for case in session.cases].index("new1"))["revision"]
        decide(session, "new1", "accepted", PINS)
        with pytest.raises(Conflict):
            decide(session, "new1", "accepted", revision=stale)
        with pytest.raises(InputError, match="another run"):
            review()
        shutil.copy(study / "scans/new0.png", study / "scans/new1.png")
        with pytest.raises(InputError, match="has changed"):
            decide(session, "new1", "accepted")
    assert list(read_pins(study / "out/pins.csv")) == list(verdicts(study)) == ["new1"]


def test_a_full_disk_is_told_and_the_earlier_verdicts_stay(study, review, monkeypatch):
    def full(*_):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    with review() as session:
        decide(session, "new0", "accepted")
        with monkeypatch.context() as patch, pytest.raises(InputError, match="No space left"):
            patch.setattr(os, "replace", full)
            decide(session, "new1", "accepted", PINS)
    with review():
        assert verdicts(study) == {"new0": "accepted"}
        assert [row["status"] for row in table(study, "cases.csv")].count("failed") == 1


def test_only_accepted_cases_join_the_labels(study, review):
    data = toys.write(study / "data", 5, 0)
    shutil.copy(data / "images/c00.png", data / "images/new0.png")
    with review(data / "graph.yaml") as session:
        for case, verdict in [("new0", "accepted"), ("new1", "accepted"), ("new2", "rejected")]:
            decide(session, case, verdict, PINS)
        for _ in range(2):
            message = session.add_labels()["message"]
            assert message.startswith("1 of 2 ") and "another image of that name" in message
    assert [path.stem for path in data.glob("landmarks/new*")] == ["new1"] and not (data / "replaced").exists()
    assert (data / "images/new1.png").read_bytes() == (study / "scans/new1.png").read_bytes()
    assert (data / "landmarks/new1.pts").read_text().count("30.5000 70.0000") == 1


def test_a_mirrored_image_does_not_join_the_labels(study, review, toy_model_file):
    Pillow.open(study / "scans/new0.png").transpose(Pillow.FLIP_LEFT_RIGHT).save(study / "scans/new0.png")
    modelgraph.fit_study(toy_model_file, study / "scans", study / "out", jobs=1)
    with review(toys.write(study / "data", 5, 0) / "graph.yaml") as session:
        decide(session, "new0", "accepted")
        assert "is mirrored" in session.add_labels()["message"]
    assert not list(study.glob("data/*/new*"))


def test_training_warns_of_rejected_fits(study, review):
    with review() as session:
        decide(session, "new1", "rejected")
    graph = toys.graph(root=str(study))
    graph["sources"]["xray"] |= {"images": "scans/{case}.png", "landmarks": "out/landmarks.csv"}
    [warning] = [text for text in examine(modelgraph.load_graph(graph))[2] if "reject" in text]
    assert "new1" in warning and "new2" not in warning


def test_a_model_of_masks_gains_masks_in_its_own_training_data(tmp_path):
    pictures, shapes = toys.cases(7)
    for folder in ("images", "masks", "scans"):
        (tmp_path / folder).mkdir()
    for number, (picture, points) in enumerate(zip(pictures, shapes, strict=True)):
        ImageDraw.Draw(mask := Pillow.new("L", (128, 128))).polygon(points[16:].ravel().tolist(), 3)
        Pillow.fromarray(picture).save(tmp_path / ("images" if number < 6 else "scans") / f"c{number}.png")
        if number < 6:
            mask.save(tmp_path / f"masks/c{number}.png")
    source = {"images": "images/{case}.png", "masks": "masks/{case}.png"}
    node = {"kind": "generic", "label": 3, "points": 16, "appearance": {"starts": 300}}
    model_file = tmp_path / "base.mgmodel"
    modelgraph.train({"root": str(tmp_path), "sources": {"xray": source}, "nodes": {"base": node}}).save(model_file)
    modelgraph.fit_study(model_file, tmp_path / "scans", tmp_path / "out", jobs=1)
    with closing(Reviewer(model_file, tmp_path / "out", None, ())) as session:
        decide(session, "c6", "accepted")
        assert session.add_labels()["complete"]
    written, true = np.asarray(Pillow.open(tmp_path / "masks/c6.png")) == 3, np.asarray(mask) == 3
    assert (written & true).sum() > 0.85 * (written | true).sum() and (tmp_path / "images/c6.png").exists()
