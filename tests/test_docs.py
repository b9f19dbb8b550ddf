"""The docs work as they are written."""

import csv
import re
import shlex
import shutil
from pathlib import Path
from urllib.parse import unquote, urlsplit

import numpy as np
import pytest
import yaml

import modelgraph
from tests.support.serving import served

PROJECT = Path(__file__).parents[1]
PAGES = [PROJECT / "README.md", *sorted((PROJECT / "docs").rglob("*.md"))]
BLOCK = re.compile(r"^```(\w*)\n(.*?)^```$", re.MULTILINE | re.DOTALL)


def blocks(page):
    return BLOCK.findall(page.read_text("utf-8"))


def prose(page):
    return BLOCK.sub("", page.read_text("utf-8"))


def anchors(page):
    headings = re.findall(r"^#+ (.+)$", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def rows(path):
    return list(csv.DictReader(Path(path).read_text("utf-8-sig").splitlines()))


def phantom_labels(folder, number):
    return np.loadtxt(f"{folder}/landmarks/synthetic_{number:03}.pts", skiprows=3, comments="}")[:8]


def label(server):
    """As the tutorial's reader does in the page, but with the phantoms' own landmarks."""
    points = [{"name": f"p{index}", "at": at} for index, at in enumerate(phantom_labels("known", 0).tolist())]
    wrist, thumb = {"name": "wrist", "outline": "none"}, {"name": "thumb", "outline": "open"}
    server.ask("/cases/0/graph", {"structures": [wrist | {"points": points[:4]}, thumb | {"points": points[4:]}]})
    for number in range(1, 12):
        server.accept(number, phantom_labels("known", number))


def review(server):
    verdict = {"verdict": "accepted", "pins": [], "points": [], "revision": server.ask("/cases/0")["revision"]}
    server.ask("/cases/0/decision", verdict)


def test_the_tutorial_runs_as_written(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    pages, names = {"label": label, "review": review}, {}
    for language, text in blocks(PROJECT / "docs/tutorial.md"):
        if language == "sh":
            for program, *arguments in map(shlex.split, text.splitlines()):
                assert program == "modelgraph"
                if arguments[0] in pages:
                    with served(*arguments) as server:
                        pages[arguments[0]](server)
                else:
                    status, _, messages = cli(*arguments)
                    assert status == 0, (arguments, messages)
        elif language == "python":
            exec(text, names)
        else:
            Path("hand.yaml").write_text(text, "utf-8")

    assert Path("scores/report.html").is_file() and Path("results/report.html").is_file()
    cases = rows("results/cases.csv")
    assert sorted(case["checked"] for case in cases) == ["", "", "", "accepted"]
    truth = phantom_labels("new", 0)
    assert float(cases[0]["wrist_width"]) == pytest.approx(0.54 * np.linalg.norm(truth[0] - truth[3]), abs=2)
    assert np.linalg.norm(names["result"].landmarks - truth, axis=1).mean() < 8
    # The rest of the thumb is plain to see, so it hardly yields. Unseen, it follows.
    assert (names["corrected"].landmarks - names["result"].landmarks)[[5, 7], 0].min() > -0.3
    free, pinned = (
        names["model"].fit("new/images/synthetic_000.png", exclude=["thumb"], pins=pins).landmarks
        for pins in ({}, {6: truth[6] + (10, 0)})
    )
    assert (pinned - free)[[5, 7], 0].mean() > (pinned - free)[6, 0] / 2 > 1


def test_the_bones_tutorial_runs_as_written(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copytree(PROJECT / "example_graphs/femur", "example_graphs/femur")
    names = {}
    for language, text in blocks(PROJECT / "docs/bones.md"):
        if language == "python":
            exec(text, names)
        for _, *arguments in map(shlex.split, text.replace("\\\n", "").splitlines()) if language == "sh" else ():
            status, _, messages = cli(*arguments)
            assert status == 0 and "warning" not in messages, (arguments, messages)

    def error(points):
        return np.linalg.norm(points - names["bone"].vertices, axis=1).mean()

    fitted = names["trimesh"].load("from_views/meshes/synthetic_014/femur.ply", process=False)
    assert error(fitted.vertices) < 2.5 and error(names["from_pins"].sources["ct"].landmarks) < 4
    assert float(rows("from_views/cases.csv")[-1]["bone_volume"]) == pytest.approx(
        names["bone"].volume / 1000, rel=0.04
    )
    assert error(names["femur"].landmarks) < 6 and 0.25 < names["lost"].mean() < 0.45
    assert Path("from_scan/report.html").is_file()

    # The 3D node is scored from the views' pixels, and a camera that is another's is noticed.
    monkeypatch.setattr("modelgraph.evaluation.trials.train_on", lambda *_: names["model"])
    graph = modelgraph.load_graph("example_graphs/femur/femur.yaml", root="femurs")
    [evaluation] = modelgraph.evaluate(graph, ["synthetic_000"], ["synthetic_014"], jobs=1)
    assert evaluation.summary()["nodes"]["femur"]["mean"] == pytest.approx(error(fitted.vertices), abs=1e-3)
    shutil.copy("femurs/lateral/cameras/synthetic_003.txt", "femurs/ap/cameras")
    messages = cli("check", "example_graphs/femur/femur.yaml", "--root", "femurs")[2]
    assert 'case "synthetic_003" in "ap": its camera does not put "femur" on "femur_ap"' in messages


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_relative_links_resolve(page):
    broken = []
    for link in re.findall(r"\]\(([^)\s]+)\)", re.sub(r"`[^`\n]*`", "", prose(page))):
        address = urlsplit(link)
        if address.scheme:
            continue
        target = page.parent / unquote(address.path) if address.path else page
        if not target.exists() or (address.fragment and unquote(address.fragment) not in anchors(target)):
            broken.append(link)
    assert not broken


def test_the_readme_graph_compiles():
    text = next(text for language, text in blocks(PROJECT / "README.md") if language == "yaml")
    assert modelgraph.compile_graph(modelgraph.load_graph(yaml.safe_load(text))).stages
