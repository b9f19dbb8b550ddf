"""`label` and `review`, used in headless Chromium and Firefox."""

import csv
import re
import shutil

import numpy as np
import pytest
from PIL import Image as Pillow
from selenium.webdriver import Keys

import modelgraph
from modelgraph.demo.folders import phantom
from modelgraph.io.landmarks import read_landmarks
from modelgraph.io.pins import read_pins
from tests.support import toys
from tests.support.serving import served

SIZE = np.array([160, 200])
WRIST, THUMB = range(4), range(4, 8)


def test_from_bare_phantoms_to_a_trained_model(cli, page, tmp_path):
    hands = {f"hand{index}": phantom("hand", index, tuple(SIZE))["xray"] for index in range(7)}
    for name, view in list(hands.items())[:6]:
        Pillow.fromarray(view.pixels).save(tmp_path / f"{name}.png")
    (tmp_path / "hand0a.png").write_text("damaged")

    def place(index):
        return page.on_screen(hands[page.text("#case-name")].landmarks[index], SIZE)

    with served("label", tmp_path) as server:
        page.go(server.address)
        for name, indices in [("wrist", WRIST), ("thumb", THUMB)]:
            page.press("g" * (name == "thumb"))
            page.type("#design .structure [type=text]", name, -1)
            for index in indices:
                page.tap(place(index))
        page.tap(place(7) + 1)
        assert "zoom in" in page.text("#notice") and len(page.texts("[data-landmark]")) == 8
        page.press(Keys.F2, "tip", Keys.ENTER)
        page.find("#design .structure select", -1).send_keys("o", Keys.ENTER)
        page.reload()  # which loses nothing
        page.click("#accept")
        page.until(lambda: page.texts("#training"))
        page.settle()
        assert "hand0a.png" in page.text("#notice") and page.text("#case-name") == "hand1"

        clicks = 0
        for count in range(2, 7):
            page.until(lambda: re.fullmatch(rf"Trained on {count - 1} cases?\.", page.text("#trained")))  # noqa: B023
            page.settle()
            for index in range(8):
                if np.linalg.norm(page.landmark(index) - place(index)) > 6:
                    page.drag(page.landmark(index), place(index))
                    clicks += 1
            if count == 6:
                page.press("px")
                absent = page.text("#case-name")
            page.press(Keys.ENTER)
            assert len(list(tmp_path.glob("labels/*.pts"))) == count and "saved" in page.text("#notice")
        page.until(lambda: page.text("#trained") == "Trained on 6 cases.")
        assert clicks < 5 * 8 and "Held-out error" in page.text("#training") and page.texts("#training path")

    assert np.isnan(read_landmarks(tmp_path / f"labels/{absent}.pts").points).any(1).tolist() == [False] * 7 + [True]
    assert cli("train", tmp_path / "graph.yaml", "-o", tmp_path / "hand.mgmodel")[0] == 0
    model = modelgraph.load_model(tmp_path / "hand.mgmodel")
    assert {name: node.outline for name, node in model.graph.generic.items()} == {"wrist": "none", "thumb": "open"}
    assert model.graph.sources["main"].indices["tip"] == 7
    assert toys.error(model.fit(hands["hand6"].pixels).landmarks, hands["hand6"].landmarks[:8]) < 5


def test_a_review_with_a_second_tab_and_a_killed_server(page, toy_folder, toy_model_file, tmp_path):
    (tmp_path / "scans").mkdir()
    for case in ("c25", "c26", "c27"):
        shutil.copy(toy_folder / "images" / f"{case}.png", tmp_path / "scans")
    modelgraph.fit_study(toy_model_file, tmp_path / "scans", tmp_path / "out", jobs=1)

    def rows():
        return {row["case"]: row for row in csv.DictReader((tmp_path / "out/cases.csv").read_text().splitlines())}

    first, second, _ = sorted(rows(), key=lambda case: -float(rows()[case]["doubt"]))
    with served("review", toy_model_file, tmp_path / "out") as server:
        page.go(server.address)
        back = page.in_new_tab(server.address)
        assert page.text("#case-name") == first
        neighbour, start = page.landmark(4), page.landmark(3)
        page.drag(start, start + np.array([30, 0]))
        assert (page.landmark(4) - neighbour)[0] > 0.5
        page.press(Keys.ENTER)
        assert page.text("#case-name") == second
        pins = read_pins(tmp_path / "out/pins.csv")
        assert list(pins[first]) == [("xray", 3)]

        back()
        page.press("n ", Keys.ENTER)
        assert "another tab" in page.text("#notice") and read_pins(tmp_path / "out/pins.csv") == pins
        assert page.landmark(3) == pytest.approx(start + np.array([30, 0]), abs=0.1)
        page.press("j")
        page.press("r")
        server.process.kill()
        server.process.wait()
        page.press(Keys.ENTER)
        assert "does not answer" in page.text("#notice")
    assert {case: row["checked"] for case, row in rows().items() if row["checked"]} == {
        first: "accepted",
        second: "rejected",
    }
