"""A results folder across working folders, locales and releases.

`stored/results1.zip` was written by the first release, from synthetic images and the stored model. Never make it anew.
"""

import os
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

from modelgraph.errors import InputError
from modelgraph.model import Model
from modelgraph.spec import Graph
from modelgraph.study import fit_study, open_results
from modelgraph.study.ledger import Records
from tests.study.test_study import PROJECT, rows, statuses, visible

MODEL = PROJECT / "tests" / "model" / "stored" / "version2.mgmodel"
PINS = {"b": {3: [31.0, 70.0]}}
SETTINGS = [
    *("nodes.top.alpha=0.4", "nodes.left.optimizer=simplex"),
    *("measures.span=distance(xray[0], xray[8])", "robust=false"),
]


@pytest.fixture
def ward(tmp_path, monkeypatch):
    """The working folder, with `images` and the released results `plain` and `set`."""
    with zipfile.ZipFile(Path(__file__).parent / "stored" / "results1.zip") as stored:
        stored.extractall(folder := tmp_path / "Ward7")
    (folder / "images" / "empty.png").rename(folder / "empty.png")
    monkeypatch.chdir(folder)
    return folder


def never_fit(monkeypatch):
    monkeypatch.setattr(Model, "fit", None)


def test_a_released_folder_opens_whole_and_resumes(ward):
    before = {name: rows(ward / "plain" / name) for name in ("cases.csv", "landmarks.csv")}
    files = {name: content for name, content in visible(ward / "plain").items() if "/" in name}
    shutil.copy("images/a.png", "images/empty.png")
    tally = fit_study(MODEL, "images", "plain", pins=PINS, write="masks,report", jobs=1)
    assert (tally.reused, tally.failures) == (2, {}) and files.items() <= visible(ward / "plain").items()
    for name, old in before.items():
        for was, now in zip(old, rows(ward / "plain" / name), strict=False):
            was |= {"image": f"images/{was['case']}.png"} if "image" in was else {}
            assert None not in [*now, *now.values()] and (was["case"] == "empty" or was.items() <= now.items())
    with pytest.raises(InputError, match="was fitted with --pin"):
        fit_study(MODEL, "images", "plain")


@pytest.mark.parametrize(("output", "settings"), [("plain", []), ("set", SETTINGS)])
def test_a_model_is_known_however_this_release_would_save_it(ward, monkeypatch, output, settings):
    original = Graph.as_mapping
    monkeypatch.setattr(Graph, "as_mapping", lambda self: original(self) | {"seed": self.seed})
    never_fit(monkeypatch)
    for _ in ("as released", "as renewed"):
        with pytest.raises(InputError, match="another model or other settings"):
            fit_study(MODEL, "images/a.png", output, settings=[*settings, "nodes.top.alpha=0.7"])
        assert fit_study(MODEL, "images/a.png", output, settings=settings).reused == 1
    assert fit_study(MODEL, "images/a.png", output, settings=[s.replace("0.4", ".40") for s in settings]).reused == 1


def test_results_open_with_their_own_settings_and_for_their_own_model(ward, toy_model_file):
    with open_results(MODEL, "set") as results:
        assert list(results.ledger.record("a").intervals) == list(results.job.model.measures.names) == ["gap", "span"]
    for model, output, cause in [(toy_model_file, "set", "another model"), (MODEL, "nowhere", "holds no results")]:
        with pytest.raises(InputError, match=cause), open_results(model, output):
            pass
    assert not (ward / "nowhere").exists() and statuses(ward / "set") == {"a": "ok"}


def test_paths_stay_as_given_and_are_followed_from_anywhere(ward, tmp_path, monkeypatch):
    fit_study(MODEL, ["images", "empty.png"], "out", write="report,overlays", jobs=1)
    cases = rows(ward / "out" / "cases.csv")
    assert [row["image"] for row in cases] == ["images/a.png", "images/b.png", "empty.png"]
    assert cases[2]["message"].startswith("empty.png: cannot be read")
    assert not any(b"Ward7" in path.read_bytes() for path in (ward / "out").rglob("*") if path.is_file())
    monkeypatch.chdir(tmp_path)
    ward.rename("moved")
    never_fit(monkeypatch)
    assert fit_study(MODEL, "moved/images/a.png", "moved/out").reused == 1
    assert [row["image"] for row in rows(Path("moved/out/cases.csv"))][:2] == ["moved/images/a.png", "images/b.png"]
    with open_results(MODEL, "moved/out") as results:
        assert all(record.image(results.job.model, "xray").pixels.any() for record in Records(results.ledger)[:2])


def test_equal_names_in_different_folders_are_told_apart(ward):
    shutil.copytree("images", "again")
    fit_study(MODEL, ["images/a.png", "again/a.png", ward / "again" / "b.png"], "out", write="pts", jobs=1)
    assert list(statuses(ward / "out")) == ["again/a", "again/b", "images/a"]
    assert (ward / "out" / "pts" / "again" / "a.pts").exists()


def test_a_verdict_lasts_as_long_as_its_fit(ward):
    with open_results(MODEL, "plain") as results:
        entry = results.ledger.entry("a")
        results.restate(entry, entry.task._replace(checked="accepted"), entry.stamp)
    for options, verdict in [({"write": "slicer"}, "accepted"), ({"pins": {"a": PINS["b"]}}, "")]:
        fit_study(MODEL, "images/a.png", "plain", **options)
        assert {rows(ward / "plain" / name)[0]["checked"] for name in ("cases.csv", "landmarks.csv")} == {verdict}


def test_a_failed_case_keeps_its_pins(ward):
    assert fit_study(MODEL, "empty.png", "out", pins={"empty": PINS["b"]}).failures
    with pytest.raises(InputError, match="was fitted with --pin"):
        fit_study(MODEL, "empty.png", "out")


@pytest.mark.skipif(sys.platform != "linux", reason="sets the locale")
def test_names_are_read_alike_in_an_ascii_locale(ward):
    shutil.copy("images/a.png", "Zoë.png")
    Path("pins.csv").write_text("case,landmark,x,y\nZoë,3,31,70\n", "utf-8")
    locale = {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0", "PYTHONPATH": str(PROJECT)}
    command = [sys.executable, "-m", "modelgraph", "fit", MODEL, "Zoë.png", "-o", "out", "--pin", "pins.csv"]
    subprocess.run(command, env=os.environ | locale, check=True)
    assert [rows(ward / "out" / "landmarks.csv")[3][key] for key in ("case", "evidence")] == ["Zoë", "pinned"]
