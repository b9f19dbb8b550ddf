"""The page, used in headless Chromium."""

import csv
import os
import shutil
from dataclasses import replace

import numpy as np
import pytest
from PIL import Image as Pillow
from playwright.sync_api import expect, sync_playwright

import modelgraph
from modelgraph.io.pins import read_pins
from modelgraph.io.spreadsheet import guarded
from modelgraph.io.volumes import write_volume
from modelgraph.model import Measure
from modelgraph.model.record import CaseRecord, Grid
from modelgraph.model.result import StageResult
from modelgraph.report import page as report
from modelgraph.report.cases import Budget
from modelgraph.report.modes import spaces
from tests.support import toys
from tests.support.reports import CENTRE, RADII, ball, ball_model, points_at, record_of

MARKUP = '</script><!--<script><img src=x onerror="document.title=1">&amp;{{ 7 * 7 }}'


@pytest.fixture(scope="module")
def browser():
    chromium = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
    if not chromium:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("There is no Chromium on the PATH.")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=["--disable-gpu", "--disable-quic"])


@pytest.fixture
def show(browser, tmp_path):
    """Writes a report and opens it. A script error, a blocked load or a request for anything else fails the test."""
    context = browser.new_context(viewport={"width": 1400, "height": 900}, offline=True)
    context.set_default_timeout(120_000)
    page, faults, path = context.new_page(), [], tmp_path / "report.html"
    page.on("pageerror", faults.append)
    page.on("console", lambda message: faults.append(message.text))
    page.on("request", lambda request: request.url.startswith((path.as_uri(), "blob:")) or faults.append(request.url))

    def show(*arguments, **options):
        report.write_report(path, *arguments, **options)
        page.goto(path.as_uri())
        return page

    yield show
    context.close()
    assert not faults


@pytest.fixture(scope="module")
def record(toy_model, toy_folder):
    return replace(record_of(toy_model, toy_folder), status="ok", message="", doubt=0.5)


def middle(locator):
    box = locator.bounding_box()
    return np.array([box["x"] + box["width"] / 2, box["y"] + box["height"] / 2])


def landmark(page, index):
    return middle(page.locator(f"[data-landmark='{index}']").first)


def on_screen(page, pixel, size):
    """Where the browser shows that pixel's centre."""
    box = page.locator(".pane image").first.bounding_box()
    return [box["x"], box["y"]] + (np.array(pixel) + 0.5) / size * [box["width"], box["height"]]


def drag(page, start, end):
    page.mouse.move(*start)
    page.mouse.down()
    page.mouse.move(*end, steps=2)
    page.mouse.up()


def saved(page, tmp_path):
    with page.expect_download() as download:
        page.click("#save")
    download.value.save_as(tmp_path / "pins.csv")
    return read_pins(tmp_path / "pins.csv")


def names(page):
    return page.locator(".row .name").all_text_contents()


def test_dragged_landmarks_are_saved_in_pixels_of_the_image(show, toy_model, record, tmp_path):
    size, spot = np.array([3001, 2203]), (2500, 1900)
    pixels = np.zeros(size[::-1], np.uint8)
    pixels[spot[1] - 4 : spot[1] + 5, spot[0] - 4 : spot[0] + 5] = 255
    Pillow.fromarray(pixels).save(tmp_path / "large.png")
    points = points_at(15 * record.sources["xray"].landmarks)
    points.evidence[20] = "pinned"
    large = replace(record, case="large", doubt=0.9, paths={"xray": str(tmp_path / "large.png")})
    large = replace(large, grids={"xray": Grid(size, (1, 1), "")}, sources={"xray": points})
    page = show(toy_model, [record, large])

    assert landmark(page, 3) == pytest.approx(on_screen(page, points.landmarks[3], size), abs=0.1)
    drag(page, landmark(page, 3), on_screen(page, (2400, 1800), size))
    page.mouse.move(*on_screen(page, spot, size))
    page.mouse.wheel(0, -800)
    page.wait_for_function("() => viewers[0].zoom > 5")
    page.screenshot(path=tmp_path / "zoomed.png")
    box = page.locator("#panes").bounding_box()
    grey = np.asarray(Pillow.open(tmp_path / "zoomed.png"))[
        int(box["y"]) : int(box["y"] + box["height"]) - 40, 320:1080
    ]
    bright = np.argwhere(grey[..., :3].min(-1) > 128).mean(0)[::-1] + np.array([320, int(box["y"])]) + 0.5
    drag(page, landmark(page, 3), bright)  # as a user does it: onto what the picture shows

    page.keyboard.press("ArrowDown")
    expect(page.locator("#case-name")).to_have_text("c25")
    drag(page, landmark(page, 0), on_screen(page, (10, 10), 128))
    page.click("#reset")
    drag(page, landmark(page, 9), on_screen(page, (100.25, 20.5), 128))
    drag(page, landmark(page, 9), on_screen(page, (5, 5), 128))
    page.keyboard.press("Control+z")
    page.mouse.click(*landmark(page, 1))
    page.mouse.dblclick(*landmark(page, 17))

    pins = saved(page, tmp_path)
    assert pins == {
        "large": {("xray", 3): pytest.approx(spot, abs=0.6), ("xray", 20): tuple(points.landmarks[20])},
        "c25": {
            ("xray", 9): pytest.approx((100.25, 20.5), abs=0.01),
            ("xray", 17): pytest.approx(record.sources["xray"].landmarks[17], abs=0.01),
        },
    }
    again = toy_model.fit(record.paths["xray"], pins=pins["c25"])
    assert again.landmarks[9] == pytest.approx((100.25, 20.5), abs=0.1)


def test_users_text_stays_text(show, toy_folder, tmp_path):
    graph = toys.graph(name=MARKUP, description=MARKUP, root=str(toy_folder))
    graph["sources"]["xray"]["names"] = {MARKUP: 0}
    graph["nodes"] = {"__proto__": graph["nodes"]["left"]}
    graph["stages"] = [{"name": MARKUP, "optimize": "__proto__"}]
    model = modelgraph.train(graph, (toy_folder / "train.txt").read_text().split())
    fitted = replace(record_of(model, toy_folder), message=MARKUP, status="review")
    fitted = replace(fitted, intervals={MARKUP: Measure(1, 0, 2, MARKUP, "seen")})
    cases = [MARKUP, "=1+1", "'=a", 'a,"b";@c', "-2", "007", "Müller/膝 😀", "__proto__"]
    page = show(model, [replace(fitted, case=case) for case in cases], note=MARKUP)

    assert names(page) == cases
    for selector in ("h1", "#note", "#description", "#case-message", ".measure .name", "#stages button:last-child"):
        assert page.text_content(selector) == MARKUP
    page.check("[name=names]")
    assert page.text_content(".names text") == MARKUP
    assert page.locator("img").count() == 1  # the graph
    assert page.evaluate("document.querySelector('#graph img').naturalWidth") > 0
    for _ in cases:
        page.mouse.dblclick(*landmark(page, 2))
        page.keyboard.press("ArrowDown")
    assert list(saved(page, tmp_path)) == cases
    with (tmp_path / "pins.csv").open(encoding="utf-8", newline="") as file:
        assert [row["case"] for row in csv.DictReader(file)] == [guarded(case) for case in cases]


def test_ten_thousand_cases(show, toy_model, record):
    records = [replace(record, case=f"case{i}", doubt=i * 7919 % 10_000 / 10_000) for i in range(10_000)]
    records[5] = CaseRecord("case5", "failed", "/scans/ann/5.png: is cut short.", {"xray": "/scans/ann/5.png"})
    records[6] = replace(records[6], status="review", message="The layout is implausible.")
    expected = [one.case for one in sorted(records[:5] + records[7:], key=lambda one: -one.doubt)]
    page = show(toy_model, records, budget=Budget(pictured_cases=20))

    assert names(page)[:4] == ["case5", "case6", *expected[:2]]
    assert page.text_content("#case-message") == "5.png: is cut short."
    assert page.evaluate("document.querySelectorAll('body *:not(script)').length") < 500
    page.evaluate("document.getElementById('list').scrollTop = 1e9")
    page.click(f".row:has(.name:text-is('{expected[-1]}'))")
    assert page.locator("[data-landmark]").count() == 24
    assert page.locator(".pane image").count() == 0
    assert "most doubtful" in page.text_content("#absence")
    page.fill("#search", "CASE999")
    assert sorted(names(page)) == ["case999", *(f"case999{i}" for i in range(10))]
    page.fill("#search", "")
    page.click("[data-filter=review]")
    assert names(page) == ["case6"]
    assert page.locator(".pane image").count() == 1


def test_stages_ellipses_measures_and_sliders(show, toy_model, record):
    points = points_at(record.sources["xray"].landmarks)
    points.covariance[:] = np.diag([1.0, 16])
    intervals = {"gap": Measure(41.234, 40.11, 42.36, "mm", "seen"), "hidden": Measure(*[np.nan] * 3, "°", "predicted")}
    page = show(toy_model, [replace(record, sources={"xray": points}, intervals=intervals)])

    assert page.locator(".measure").all_text_contents() == [
        "gap41.2 mm95% interval 40.1 to 42.4",
        "hiddenpredictednot given",
    ]
    box = page.evaluate("document.querySelector('ellipse').getBoundingClientRect().toJSON()")
    pixel = page.locator(".pane image").bounding_box()["width"] / 128
    assert np.array([box["width"], box["height"]]) / pixel == pytest.approx([2 * 2.448, 8 * 2.448], abs=0.01)
    page.click("#stages button:first-child")
    assert landmark(page, 5) == pytest.approx(on_screen(page, record.stages[0].landmarks["xray"][5], 128), abs=0.1)

    page.click("[data-tab=modes]")
    picture = "document.querySelector('#shapes canvas').toDataURL()"
    page.wait_for_function("() => document.querySelector('#shapes canvas').width > 300")
    at_mean = page.evaluate(picture)
    page.locator("#sliders input").first.fill("2")
    assert page.evaluate(picture) != at_mean
    page.click("#to-mean")
    assert page.evaluate(picture) == at_mean
    layout = next(spaces(toy_model))
    modes = "[{ moves: spaces[0].modes[0].moves.map(unpack), slider: { valueAsNumber: -2.5 } }]"
    moved = page.evaluate(f"shapeAt(unpack(spaces[0].mean), spaces[0].knots, {modes})")
    assert np.array(moved) == pytest.approx(layout.mean + layout.modes[0].moves[:2].mean(0), abs=0.01)


def test_a_pin_in_a_volume_lies_on_its_slice(show, toy_model, tmp_path, monkeypatch):
    monkeypatch.setattr(report, "spaces", lambda model: [])
    image, points, _ = ball()
    write_volume(tmp_path / "ball.nii.gz", image)
    stages = [StageResult("", {"xray": points})] * 2
    grids = {"xray": Grid(image.pixels.shape[::-1], image.spacing, "header")}
    record = CaseRecord("ball", "ok", "", {"xray": str(tmp_path / "ball.nii.gz")}, 0, 0, grids)
    page = show(ball_model(toy_model), [replace(record, sources={"xray": points_at(points)}, stages=stages)])

    assert page.locator(".pane figcaption").all_text_contents() == ["axial", "coronal", "sagittal"]
    coronal = page.locator(".pane").nth(1)
    handle, box = coronal.locator("[data-landmark]").first, coronal.locator("image").bounding_box()
    index = int(handle.get_attribute("data-landmark"))
    drag(page, middle(handle), [box["x"] + box["width"] / 4, box["y"] + box["height"] / 2])
    pin = saved(page, tmp_path)["ball"]["xray", index]
    assert pin == pytest.approx([CENTRE[0] + 0.75 * RADII[0], points[index, 1], CENTRE[2]], abs=0.4)


def test_a_study_is_corrected_in_its_report_and_fitted_again(cli, browser, toy_folder, toy_model_file, tmp_path):
    command = ["fit", toy_model_file, toy_folder / "images" / "c27.png", "-o", tmp_path / "out", "--write", "report"]
    pins = tmp_path / "pins.csv"
    with browser.new_page() as page:
        for options, index, pixel in [([], 4, (20.5, 50)), (["--pin", pins], 12, (70, 45.25))]:
            assert cli(*command, *options)[0] == 0
            page.goto((tmp_path / "out" / "report.html").as_uri())
            drag(page, landmark(page, index), on_screen(page, pixel, 128))
            found = saved(page, tmp_path)
    expected = {("xray", 4): pytest.approx((20.5, 50), abs=0.01), ("xray", 12): pytest.approx((70, 45.25), abs=0.01)}
    assert found == {"c27": expected}
