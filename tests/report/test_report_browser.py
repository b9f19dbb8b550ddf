"""The offline report, used in headless Chromium and Firefox."""

import csv
import io
import shutil
from dataclasses import replace

import numpy as np
import pytest
from PIL import Image as Pillow
from selenium.webdriver import Keys

import modelgraph
from modelgraph.io.nifti import write_nifti
from modelgraph.io.pins import read_pins
from modelgraph.io.spreadsheet import guarded
from modelgraph.model import Measure
from modelgraph.model.record import CaseRecord, Grid
from modelgraph.model.result import StageResult
from modelgraph.report import page as report
from modelgraph.report.cases import Budget
from modelgraph.report.modes import spaces
from tests.support import toys
from tests.support.reports import CENTRE, RADII, ball, ball_model, points_at, record_of

MARKUP = '</script><!--<script><img src=x onerror="document.title=1">&amp;{{ 7 * 7 }}'
NEAR = 0.15  # pixels of a toy image: half a pixel of the screen


@pytest.fixture
def show(page, tmp_path):
    def show(*arguments, **options):
        report.write_report(tmp_path / "report.html", *arguments, **options)
        page.go((tmp_path / "report.html").as_uri())
        assert page.js("performance.getEntriesByType('resource').filter(({ name }) => !/^data:/.test(name))") == []
        return page

    return show


@pytest.fixture(scope="module")
def record(toy_model, toy_folder):
    return replace(record_of(toy_model, toy_folder), status="ok", message="", doubt=0.5)


def saved(page):
    return read_pins(page.download("#save"))


def names(page):
    return page.texts(".row .name")


def move(page, index, pixel):
    page.drag(page.landmark(index), page.on_screen(pixel, 128))


def near(pixel):
    return pytest.approx(pixel, abs=NEAR)


def test_dragged_landmarks_are_saved_in_pixels_of_the_image(show, toy_model, record, tmp_path):
    size, spot = np.array([3001, 2203]), (2500, 1900)
    pixels = np.zeros(size[::-1], np.uint8)
    pixels[spot[1] - 4 : spot[1] + 5, spot[0] - 4 : spot[0] + 5] = 255
    Pillow.fromarray(pixels).save(tmp_path / "large.png")
    points = points_at(15 * record.sources["xray"].landmarks)
    points.evidence[20] = "pinned"
    large = replace(record, case="large", paths={"xray": str(tmp_path / "large.png")})
    page = show(toy_model, [replace(large, grids={"xray": Grid(size, (1, 1), "")}, sources={"xray": points})])

    assert page.landmark(3) == pytest.approx(page.on_screen(points.landmarks[3], size), abs=0.1)
    page.drag(page.landmark(3), page.on_screen((2450, 1850), size))
    page.press("+" * 5)
    page.press("p", "n")  # which brings it into sight
    corner, extent = (part.astype(int) for part in page.box("#panes"))
    page.click("[name=landmarks]")
    page.press(Keys.ESCAPE, Keys.ESCAPE)
    grey = np.asarray(Pillow.open(io.BytesIO(page.driver.get_screenshot_as_png())))[..., :3].min(-1)
    within = grey[corner[1] : corner[1] + extent[1] - 40, corner[0] : corner[0] + extent[0]]
    page.click("[name=landmarks]")
    page.drag(page.landmark(3), np.argwhere(within > 200).mean(0)[::-1] + corner + 0.5)  # onto what the picture shows
    assert saved(page) == {
        "large": {("xray", 3): pytest.approx(spot, abs=1), ("xray", 20): tuple(points.landmarks[20])}
    }


def test_undo_redo_escape_the_grab_and_the_keyboard(show, toy_model, record):
    page, fitted = show(toy_model, [record, replace(record, case="other", doubt=0.1)]), record.sources["xray"].landmarks
    pixel = page.box(".pane canvas")[1][0] / 128
    beside = page.landmark(9) + np.array([6, -5])
    page.drag(beside, beside + np.array([40, 20]))
    move(page, 9, (5, 5))
    page.press("zz", holding=[Keys.CONTROL])
    page.press("z", holding=[Keys.CONTROL, Keys.SHIFT])
    page.mouse(page.landmark(2), "down", page.landmark(2) + 30)
    page.press(Keys.ESCAPE)
    page.mouse(page.landmark(2) + 50, "up")

    page.press("j", "n", "n", Keys.RIGHT, Keys.RIGHT, "n", " ")
    page.press(Keys.UP, holding=[Keys.SHIFT])
    page.press("n", " ", Keys.DELETE)
    before = page.landmark(0)
    page.press("d")
    assert page.landmark(0) - before == pytest.approx([-80, 0], abs=0.1)
    assert saved(page) == {
        "c25": {("xray", 9): pytest.approx(fitted[9] + np.array([40, 20]) / pixel, abs=0.01)},
        "other": {
            ("xray", 1): pytest.approx(fitted[1] + (2 / pixel, 0), abs=0.01),
            ("xray", 2): pytest.approx(fitted[2] - (0, 10 / pixel), abs=0.01),
        },
    }


def test_a_reload_a_lost_download_and_a_second_tab_lose_no_correction(show, toy_model, record):
    page = show(toy_model, [record, replace(record, case="other", doubt=0.1)])
    assert not page.warns_on_leaving()
    move(page, 4, (20, 50))
    page.download("#save").unlink()  # as if it had been cancelled
    assert page.warns_on_leaving() and "not in the results yet" in page.text("#pending")
    page.reload()
    move(page, 12, (70, 45))
    back = page.in_new_tab(page.driver.current_url)
    page.press("j")
    move(page, 1, (9, 9))
    back()
    page.until(lambda: page.text("#save") == "Save 3 pins of 2 cases")
    assert saved(page) == {
        "c25": {("xray", 4): near((20, 50)), ("xray", 12): near((70, 45))},
        "other": {("xray", 1): near((9, 9))},
    }


def test_pins_survive_a_failure_and_any_name_and_the_last_can_go(cli, page, toy_folder, toy_model_file, tmp_path):
    (images := tmp_path / "images").mkdir()
    for name in (" a", "a"):
        shutil.copy(toy_folder / "images" / "c27.png", images / f"{name}.png")

    def fit(*options, status=0):
        assert cli("fit", toy_model_file, images, "-o", tmp_path / "out", "--write", "report", *options)[0] == status
        page.go((tmp_path / "out" / "report.html").as_uri())

    def choose(name):
        page.click(".row", names(page).index(name))

    fit()
    choose(" a")
    move(page, 4, (20, 50))
    (images / " a.png").write_text("damaged")
    fit("--pin", page.download("#save"), status=1)
    page.js("localStorage.clear()")
    page.reload()
    choose("a")
    move(page, 12, (70, 45))
    assert saved(page) == {" a": {("xray", 4): near((20, 50))}, "a": {("xray", 12): near((70, 45))}}

    shutil.copy(images / "a.png", images / " a.png")
    fit("--pin", page.download("#save"))
    assert "not in the results" not in page.text("#pending")
    for name in (" a", "a"):
        choose(name)
        page.click(".remove")
    fit("--pin", page.download("#save"))
    assert "pinned" not in (tmp_path / "out" / "landmarks.csv").read_text()


@pytest.fixture(scope="module")
def marked_up_model(toy_folder):
    graph = toys.graph(name=MARKUP, description=MARKUP, root=str(toy_folder))
    graph["sources"]["xray"]["names"] = {MARKUP: 0}
    graph["nodes"] = {"__proto__": graph["nodes"]["left"]}
    graph["stages"] = [{"name": MARKUP, "optimize": "__proto__"}]
    return modelgraph.train(graph, (toy_folder / "train.txt").read_text().split())


def test_users_text_stays_text(show, marked_up_model, toy_folder):
    fitted = replace(record_of(marked_up_model, toy_folder), message=MARKUP, status="review")
    fitted = replace(fitted, intervals={MARKUP: Measure(1, 0, 2, MARKUP, "seen")})
    cases = [MARKUP, "=1+1", "'=a", 'a,"b";@c', "-2", "007", "Müller/膝 😀", "__proto__", " b ", "' b '", " =c"]
    page = show(marked_up_model, [replace(fitted, case=case) for case in cases], note=MARKUP)

    assert names(page)[1:] == cases[1:]
    for selector in ("h1", "#note", "#description", "#case-name", "#case-message", ".measure .name", ".names text"):
        assert page.text(selector) == MARKUP
    assert page.text("#stages button:last-child") == MARKUP
    assert page.js("[...document.images].map((image) => image.naturalWidth > 0)") == [True]  # the graph
    page.press("n j" * len(cases))
    file = page.download("#save")
    assert list(read_pins(file)) == cases
    assert [row["case"] for row in csv.DictReader(file.read_text("utf-8").splitlines())] == list(map(guarded, cases))


def test_many_cases_with_long_names(show, toy_model, record):
    stem = "1.2.840.113619.2.55.3.604688119.{}.969.1268071029.320_pelvis_anteroposterior_standing"
    records = [replace(record, case=stem.format(i), doubt=i * 7919 % 2000 / 2000) for i in range(2000)]
    records[5] = CaseRecord("case5", "failed", "/scans/ann/5.png: is cut short.", {"xray": "/scans/ann/5.png"})
    records[6] = replace(records[6], case="case6", status="review", message="The layout is implausible.")
    page = show(toy_model, records, budget=Budget(pictured_cases=20))

    assert names(page)[:2] == ["case5", "case6"]
    assert len(set(page.js("[...shortNames(arguments[0]).values()]", [one.case for one in records]))) == 2000
    assert page.js("[...document.querySelectorAll('.row .about')].every((one) => one.scrollHeight <= one.clientHeight)")
    assert page.text("#case-message") == "5.png: is cut short."
    assert page.js("document.querySelectorAll('body *:not(script)').length") < 500
    page.press(Keys.PAGE_DOWN * 3)
    assert page.text("#case-name") == sorted(records[:5] + records[7:], key=lambda one: -one.doubt)[28].case
    assert (len(page.texts("[data-landmark]")), page.texts(".pane canvas")) == (24, [])
    assert "most doubtful" in page.text("#prompt")
    page.click("[data-filter=review]")
    assert names(page) == ["case6"] and len(page.texts(".pane canvas")) == 1
    page.click("[data-filter=all]")
    page.type("#search", "119.199")
    assert len(names(page)) == 11


def test_stages_ellipses_measures_and_sliders(show, toy_model, record):
    points = points_at(record.sources["xray"].landmarks)
    points.covariance[:] = np.diag([1.0, 16])
    intervals = {
        "gap": Measure(41.234, 40.11, 42.36, "mm", "seen"),
        "hidden": Measure(*[np.nan] * 3, "°", "predicted"),
        "grade": Measure(0, np.nan, np.nan, "", "seen", 0.9, "mild"),
    }
    page = show(toy_model, [replace(record, sources={"xray": points}, intervals=intervals)])

    shown = ["gap41.2 mm95% interval 40.1 to 42.4", "hiddenpredictednot given", "grademild90% probable"]
    assert page.texts(".measure") == shown
    pixel = page.box(".pane canvas")[1][0] / 128
    assert page.box("ellipse")[1] / pixel == pytest.approx([2 * 2.448, 8 * 2.448], abs=0.5)
    page.click("#stages button")
    assert page.landmark(5) == pytest.approx(page.on_screen(record.stages[0].landmarks["xray"][5], 128), abs=0.1)

    page.click("[data-tab=modes]")
    picture = "document.querySelector('#shapes canvas').toDataURL()"
    page.until(lambda: page.js("document.querySelector('#shapes canvas').width > 300"))
    at_mean = page.js(picture)
    page.find("#sliders input").send_keys(Keys.END)
    assert page.js(picture) != at_mean
    page.click("#to-mean")
    assert page.js(picture) == at_mean
    layout = next(spaces(toy_model))
    modes = "[{ moves: space.modes[0].moves.map(unpack), slider: { valueAsNumber: -2.5 } }]"
    shape = f"(space) => shapeAt(unpack(space.mean), space.knots, {modes})"
    moved = page.js(f"({shape})(JSON.parse(document.querySelector('.space').text))")
    assert np.array(moved) == pytest.approx(layout.mean + layout.modes[0].moves[:2].mean(0), abs=0.01)


def test_a_measure_is_drawn_on_pixels_that_are_not_square(show, toy_model, toy_folder):
    model = toy_model.with_settings(["measures={span: 'distance(xray[0], xray[20])', round: radius(base)}"])
    fitted = record_of(model, toy_folder)
    page = show(model, [replace(fitted, grids={"xray": Grid((128, 128), (0.5, 1), "header")})])

    width, height = page.box(".pane canvas")[1]
    assert height == pytest.approx(2 * width) and not page.texts(".construction *")
    page.press("m")
    assert page.middle(".construction .line") == pytest.approx((page.landmark(0) + page.landmark(20)) / 2, abs=0.6)
    page.click(".measure", 1)
    width, height = page.box(".construction .line")[1]
    assert width == pytest.approx(height, rel=0.02)


def test_a_volume_is_paged_through_and_its_contour_dragged(show, toy_model, tmp_path, monkeypatch):
    monkeypatch.setattr(report, "spaces", lambda model: [])
    image, points, _ = ball()
    write_nifti(tmp_path / "ball.nii.gz", image)
    stages = [StageResult("", {"xray": points})] * 2
    grids = {"xray": Grid(image.pixels.shape[::-1], image.spacing, "header")}
    record = CaseRecord("ball", "ok", "", {"xray": str(tmp_path / "ball.nii.gz")}, 0, 0, grids)
    page = show(ball_model(toy_model), [replace(record, sources={"xray": points_at(points)}, stages=stages)])

    def level(pane):
        page.mouse(page.middle(".pane", pane))
        return float(page.texts(".readout")[pane].removesuffix(" mm").split(", ")[2 - pane])

    def bright_width(pane):
        row = "c.getContext('2d').getImageData(0, c.height / 2, c.width, 1).data"
        values = page.js(f"((c) => [...{row}])(document.querySelectorAll('.pane canvas')[{pane}])")[::4]
        return np.mean(np.array(values) > 127) * page.box(".pane canvas", pane)[1][0]

    assert [text.split(" · ")[0] for text in page.texts(".pane figcaption")] == ["axial", "coronal", "sagittal"]
    millimetre = page.box(".pane canvas")[1][0] / (1.5 * np.ptp(points[:, 0]))
    for keys in ("", Keys.PAGE_UP * 10):
        page.press(keys)
        across = 2 * RADII[0] * np.sqrt(1 - ((level(0) - CENTRE[2]) / RADII[2]) ** 2) * millimetre
        assert [page.box(".outline")[1][0], bright_width(0)] == pytest.approx([across] * 2, rel=0.06)
    assert level(0) > CENTRE[2] + 6
    page.tap(page.middle(".pane canvas") + np.array([0, -3 * millimetre]))  # forward, which the coronal pane follows
    assert level(1) == pytest.approx(CENTRE[1] + 3, abs=0.5)

    corner, size = page.box(".outline", 1)
    leftmost = corner + size * (0, 0.5)
    page.drag(leftmost, leftmost - (4 * millimetre, 0))
    [((_, index), pin)] = saved(page)["ball"].items()
    side = CENTRE[0] + RADII[0] * np.sqrt(1 - ((level(1) - CENTRE[1]) / RADII[1]) ** 2)
    assert pin == pytest.approx([side + 4, level(1), CENTRE[2]], abs=0.6)
    assert pin[1] == pytest.approx(level(1), abs=0.051)
    assert np.linalg.norm(points[index] - (side, level(1), CENTRE[2])) < 2.5


@pytest.fixture(scope="module")
def evaluations(toy_folder):
    whole = toys.graph(root=str(toy_folder))
    part = whole | {"name": "part", "nodes": {"left": whole["nodes"]["left"]}}
    return modelgraph.evaluate([whole, part], (toy_folder / "train.txt").read_text().split(), ["c24", "c25"])


def test_an_evaluation_shows_each_graphs_fits_and_offers_no_pins(show, evaluations):
    page = show(evaluations[0].model, evaluations[0].records, evaluations)
    case, apart = page.text("#case-name"), page.landmark(3) - page.landmark(4)
    move(page, 3, (5, 5))
    assert page.landmark(3) - page.landmark(4) == pytest.approx(apart, abs=0.1)
    assert "--pin" not in page.text("#cases") and not page.texts("#save")
    assert len(page.texts("[data-landmark]")) == 24

    page.find("#graph-shown").send_keys("p")
    page.settle()
    errors = next(one for one in evaluations[1].cases if one.case == case).sources["xray"].errors[:8]
    assert page.text("#case-name") == case
    assert [float(text.split()[0]) for text in page.texts(".landmark .error")] == pytest.approx(errors, abs=0.06)
    means = [np.mean([case.sources["xray"].errors[3] for case in one.cases]) for one in evaluations]
    assert f"xray3{means[0]:.2f}{means[1]:.2f}" in page.texts("#accuracy tr")
