"""The docs work as they are written."""

import csv
import re
import shlex
from pathlib import Path
from urllib.parse import unquote, urlsplit

import numpy as np
import pytest
import yaml

import modelgraph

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


def test_the_tutorial_runs_as_written(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    typed_files = {"yaml": "hand.yaml", "csv": "pins.csv"}
    names = {}
    for language, text in blocks(PROJECT / "docs/tutorial.md"):
        if language == "sh":
            for program, *arguments in map(shlex.split, text.splitlines()):
                assert program == "modelgraph"
                status, _, messages = cli(*arguments)
                assert status == 0, (arguments, messages)
        elif language == "python":
            exec(text, names)
        else:
            Path(typed_files[language]).write_text(text, "utf-8")

    assert Path("comparison/report.html").is_file() and Path("results/report.html").is_file()
    cases = rows("results/cases.csv")
    assert [case["case"] for case in cases] == Path("data/splits/test.txt").read_text().split()
    assert {case["wrist_width_unit"] for case in cases} == {"mm"}

    [pin] = rows("pins.csv")
    [pinned] = [row for row in rows("results/landmarks.csv") if row["evidence"] == "pinned"]
    assert (pinned["case"], pinned["landmark"]) == (pin["case"], pin["landmark"])
    point = [float(pin[axis]) for axis in "xy"]
    assert [float(pinned[axis]) for axis in "xy"] == pytest.approx(point)
    assert names["corrected"].landmarks[int(pin["landmark"])] == pytest.approx(point)

    labels = np.loadtxt(f"data/landmarks/{pin['case']}.pts", skiprows=3, comments="}")
    assert np.linalg.norm(names["result"].landmarks - labels, axis=1).mean() < 4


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
