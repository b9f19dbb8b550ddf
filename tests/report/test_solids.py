"""Surfaces and silhouettes in the report, the review page and a result's plot."""

import csv
import io
from base64 import b64decode

import numpy as np
import pytest
from PIL import Image

import modelgraph
from modelgraph.demo.folders import phantom
from modelgraph.io.point_sets import sampled
from modelgraph.model.record import CaseRecord
from modelgraph.report.page import write_report
from modelgraph.report.solids import colourings
from modelgraph.shape.surfaces import Surface
from modelgraph.study import fit_study
from tests.support import femurs
from tests.support.serving import served

VIEWS = phantom("femur", 60)
BONE = VIEWS["ct"]


@pytest.fixture(scope="module")
def model(femur_model_file):
    return modelgraph.load_model(femur_model_file)


@pytest.fixture(scope="module")
def part(model):
    """A fit to a cloud that lacks the knee."""
    cloud = sampled(*BONE, "")
    return model.fit(cloud[cloud[:, 2] > -120])


@pytest.fixture(scope="module")
def outlined(model):
    views = {name: VIEWS[name] for name in ("ap", "lateral")}
    return model.fit(
        {n: one.landmarks for n, one in views.items()}, cameras={n: one.camera for n, one in views.items()}
    )


def drawn(page):
    """(height, width, 4): the pane's canvas."""
    address = page.js("document.querySelector('.pane canvas').toDataURL()")
    return np.asarray(Image.open(io.BytesIO(b64decode(address.partition(",")[2]))))


def test_the_distance_is_that_of_the_data_from_the_surface(model, part):
    record, fitted = CaseRecord.of("", part, {}), Surface(part.landmarks, BONE.faces)
    upper = fitted.centres[:, 2] > 0
    lifted = (fitted.centres + 0.5 * fitted.facing / fitted.sizes[:, None])[upper]
    record.clouds["ct"] = lifted
    distances = colourings(model.parts.layout, record, "ct")["distance"]
    assert np.median(distances[part.landmarks[:, 2] > 0]) == pytest.approx(0.5, abs=0.01)
    assert np.isnan(distances[part.landmarks[:, 2] < -170]).all()


def test_the_page_shows_the_bone_upright_to_scale_and_grey_where_it_has_no_data(page, model, part, tmp_path):
    write_report(tmp_path / "report.html", model, [CaseRecord.of("part", part, {})])
    page.go((tmp_path / "report.html").as_uri())
    assert page.js("performance.getEntriesByType('resource').filter(({ name }) => !/^data:/.test(name))") == []
    picture = drawn(page)
    rows = np.flatnonzero(picture[..., 3].any(1))
    millimetre = page.box(".ruler")[1][0] / float(page.text(".ruler").removesuffix(" mm"))
    assert np.ptp(rows) / millimetre == pytest.approx(np.ptp(BONE.points[:, 2]), rel=0.04)

    def colourfulness(picture, rows):
        pixels = picture[rows][picture[rows][..., 3] == 255]
        return np.median(np.ptp(pixels[:, :3], axis=1))

    assert colourfulness(picture, rows[-20:]) < 25 < colourfulness(picture, rows[:200])
    assert page.texts(".legend option") == ["Distance from the data", "95% radius"]
    page.click(".legend option", 1)
    assert colourfulness(drawn(page), rows[-20:]) > 25 and page.text(".legend p").endswith(" mm")
    page.drag(middle := page.middle(".pane"), middle + np.array([0, 157]))  # a quarter turn, to look along the shaft
    assert np.ptp(np.flatnonzero(drawn(page)[..., 3].any(1))) < 0.3 * np.ptp(rows)
    page.press("n", "0")
    assert np.array_equal(drawn(page)[..., 3], picture[..., 3])


def test_a_plot_has_each_outline_on_its_silhouette(outlined, part):
    axes = {one.get_title("left"): one for one in outlined.plot().axes}
    silhouette, dots = axes["lateral"].collections
    ends = np.vstack(silhouette.get_segments())
    assert np.allclose([ends.min(0), ends.max(0)], np.percentile(VIEWS["lateral"].landmarks, [0, 100], 0), atol=2)
    assert np.allclose(dots.get_offsets().max(0), ends.max(0), atol=2)
    assert [one.get_ylabel() for one in part.plot().axes[2:]] == ["Distance from the data, mm", "95% radius, mm"]


def test_a_review_shows_outlines_and_keeps_a_verdict(page, femur_model_file, tmp_path):
    for name in ("ap", "lateral"):
        femurs.write_table(tmp_path / name / "p.csv", VIEWS[name].landmarks)
        np.savetxt(tmp_path / f"{name}.txt", VIEWS[name].camera)
    views, cameras = ({name: tmp_path / (name + end) for name in ("ap", "lateral")} for end in ("", ".txt"))
    fit_study(femur_model_file, views, tmp_path / "out", cameras=cameras, pins={"p": {5: BONE.points[5]}}, jobs=1)
    with served("review", femur_model_file, tmp_path / "out") as server:
        page.go(server.address)
        assert [text.split()[0] for text in page.texts(".pane figcaption")] == ["ct", "ap", "lateral"]
        page.click(".landmark .remove")
        page.click("#accept")
    [row] = csv.DictReader((tmp_path / "out/cases.csv").read_text("utf-8-sig").splitlines())
    assert row["checked"] == "accepted" and "pinned" not in (tmp_path / "out/landmarks.csv").read_text()
