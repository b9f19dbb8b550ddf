import csv
import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import PIL.Image
import pytest

import modelgraph
from modelgraph.data.loading import load_dataset
from modelgraph.io.folder import output_folder
from modelgraph.io.landmarks import read_landmarks
from modelgraph.model import Model
from modelgraph.study import fit_study
from modelgraph.study.finding import cases_in
from tests.support import toys

PROJECT = Path(__file__).parents[2]


def rows(path):
    with path.open(newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file))


def points(output, case):
    return np.array([[row["x"], row["y"]] for row in rows(output / "landmarks.csv") if row["case"] == case], float)


def statuses(output):
    return {row["case"]: row["status"] for row in rows(output / "cases.csv")}


def visible(output):
    files = (path for path in output.rglob("*") if path.is_file() and ".modelgraph" not in path.parts)
    return {str(path.relative_to(output)): path.read_bytes() for path in files}


@pytest.fixture
def images(toy_folder, tmp_path):
    (folder := tmp_path / "images").mkdir()
    for name, case in zip("abc", ("c24", "c25", "c26"), strict=True):
        shutil.copy(toy_folder / "images" / f"{case}.png", folder / f"{name}.png")
    return folder


@pytest.fixture
def out(tmp_path):
    return tmp_path / "out"


@pytest.fixture
def fit(cli, toy_model_file, out):
    return lambda *arguments: cli("fit", toy_model_file, "-o", out, "--jobs", 1, *arguments)


@pytest.fixture
def fitted(monkeypatch):
    """The cases that the model has been asked to fit."""
    cases, original = [], Model.fit
    monkeypatch.setattr(Model, "fit", lambda self, *a, **k: cases.append(k.get("case")) or original(self, *a, **k))
    return cases


def test_the_tables_hold_what_the_python_api_gives(fit, images, out, toy_model):
    settings = ["measures.gap=distance(xray[0], xray[8])"]
    assert fit(images, "--set", *settings, "--spacing", "0.52")[0] == 0
    result = toy_model.with_settings(settings).fit(images / "b.png", spacing=0.52)
    own = [row for row in rows(out / "landmarks.csv") if row["case"] == "b"]
    assert list(own[0])[:7] == ["case", "source", "node", "landmark", "x", "y", "evidence"]
    assert [(row["node"], int(row["landmark"])) for row in own] == [(list(toys.BLOBS)[i // 8], i) for i in range(24)]
    numbers = np.array([[row[key] for key in ("x", "y", "radius95", "cov_xy", "cov_yy")] for row in own], float)
    found = result.sources["xray"]
    np.testing.assert_allclose(numbers, np.c_[found.landmarks, found.radius95, found.covariance[:, :, 1]], atol=1e-3)
    case = rows(out / "cases.csv")[1]
    assert list(case)[:7] == ["case", "status", "message", "gap", "gap_low", "gap_high", "gap_evidence"]
    assert (case["spacing_x"], case["spacing_from"], case["gap_unit"]) == ("0.52", "option", "mm")
    assert float(case["gap"]) == pytest.approx(0.52 * np.linalg.norm(numbers[0, :2] - numbers[8, :2]), abs=0.01)


def test_cases_are_named_by_folder_file_and_pattern(fit, images, out):
    (images / "site").mkdir()
    shutil.move(images / "c.png", images / "site" / "001.png")
    (images / "notes.txt").write_text("not an image")
    (images / "site" / "loop").symlink_to(images)
    assert fit(images, images / "a.png")[0] == 0
    assert list(statuses(out)) == ["a", "b", "site/001"]
    assert fit("--source", f"xray={images}/{{case}}/001.png")[0] == 0
    assert list(statuses(out)) == ["a", "b", "site", "site/001"]


def test_bad_cases_fail_alone_and_are_tried_again(fit, images, out, monkeypatch):
    good = (images / "a.png").read_bytes()
    (images / "a.png").write_bytes(good[:300])
    (images / "link.png").symlink_to("gone.png")
    original = Model.fit
    with monkeypatch.context() as patch:
        patch.setattr(Model, "fit", lambda self, *a, **k: 1 / 0 if k["case"] == "b" else original(self, *a, **k))
        status, _, errors = fit(images, images / "typo.png")
    assert status == 1 and "Traceback" not in errors
    assert [case for case, status in statuses(out).items() if status == "failed"] == ["a", "b", "link", "typo"]
    assert "a.png" in rows(out / "cases.csv")[0]["message"] and "ZeroDivisionError" in errors
    assert {row["case"] for row in rows(out / "landmarks.csv")} == {"c"}
    (images / "a.png").write_bytes(good)
    (images / "link.png").unlink()
    assert fit(images)[0] == 0
    assert list(statuses(out)) == ["a", "b", "c"] and len(points(out, "a")) == 24


def test_a_listed_case_with_no_image_is_not_dropped(fit, images, out, tmp_path):
    (tmp_path / "cases.txt").write_text("b\nz\n")
    assert fit(images, "--cases", tmp_path / "cases.txt")[0] == 1
    assert list(statuses(out)) == ["b", "z"] and statuses(out)["z"] == "failed"


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["nowhere"], "no such file"),
        (["IMAGES/{case}.jpg"], "no file matches"),
        (["--source", "xrey=IMAGES"], 'Did you mean "xray"'),
        (["IMAGES", "--write", "mask"], 'Did you mean "masks"'),
        (["IMAGES", "--write", "meshes"], "has a surface"),
        (["IMAGES", "--spacing", "0"], "above 0"),
        (["IMAGES", "--spacing", "1,5"], "write 1.5 for one number"),
        (["IMAGES/../other/a.png", "IMAGES/../other/a.tif"], 'both be case "a"'),
        (["IMAGES/../other/...png"], "cannot be the name"),
        (["IMAGES", "--pin", "IMAGES/../other/case.csv"], 'no case "a.png". Did you mean "a"'),
        (["IMAGES", "--pin", "IMAGES/../other/landmark.csv"], "landmark 99"),
    ],
)
def test_wrong_input_is_refused_before_any_result(fit, images, out, arguments, message):
    (other := images.parent / "other").mkdir()
    for name in ("a.png", "a.tif", "...png"):
        shutil.copy(images / "b.png", other / name)
    (other / "case.csv").write_text("case,landmark,x,y\na.png,1,5,5\n")
    (other / "landmark.csv").write_text("case,landmark,x,y\na,99,5,5\n")
    status, _, errors = fit(*(argument.replace("IMAGES", str(images)) for argument in arguments))
    assert status == 2 and message in errors
    assert not visible(out)


def test_only_what_changed_is_fitted_again(fit, images, out, fitted, tmp_path):
    fit(images)
    before = points(out, "c")
    shutil.copy(images / "c.png", images / "a.png")
    moved = shutil.copytree(images, tmp_path / "moved")
    assert fit(images)[0] == fit(moved)[0] == 0
    assert fitted == ["a", "b", "c", "a"]
    np.testing.assert_array_equal(points(out, "a"), before)
    assert [row["image"] for row in rows(out / "cases.csv")] == [str(moved / f"{case}.png") for case in "abc"]


def test_the_table_says_how_each_image_lay(fit, images, out):
    pixels = np.asarray(PIL.Image.open(images / "a.png"))
    for case, changed in [("b", np.rot90(pixels, -1)), ("c", 255 - pixels), ("d", pixels[:, ::-1])]:
        PIL.Image.fromarray(changed).save(images / f"{case}.png")
    fit(images, "--set", "measures.inverted=x(left[0])")  # a measure keeps its name
    table = rows(out / "cases.csv")
    assert [row["mirrored"] + row["xray_inverted"] for row in table] == ["00", "00", "01", "10"]
    turns = np.array([row["rotation"] for row in table], float)
    np.testing.assert_allclose(turns - turns[0], [0, 90, 0, 0], atol=2)


def test_a_mirrored_fit_is_measured_again_as_it_was_fitted(cli, fit, images, out, toy_model_file):
    PIL.Image.open(images / "a.png").transpose(PIL.Image.FLIP_LEFT_RIGHT).save(images / "b.png")
    setting = "--set", "measures.bend=signed_angle(left[0] - base[0], right[0] - base[0])"
    fit(images, *setting)
    _, printed, _ = cli("measure", toy_model_file, "--landmarks", out / "landmarks.csv", *setting)
    fitted, again = ([float(r["bend"]) for r in t] for t in (rows(out / "cases.csv"), csv.DictReader(printed.split())))
    assert again == pytest.approx(fitted, abs=0.01) and again[1] == pytest.approx(again[0], abs=2)


def test_pins_redo_their_case_and_all_of_its_files(fit, images, out, fitted, tmp_path):
    fit(images, "--write", "pts,report")
    report = (out / "report.html").read_bytes()
    before = points(out, "b")
    x, y = before[3] + 2
    (pins := tmp_path / "pins.csv").write_text(f"case,landmark,x,y\nb,3,{x},{y}\n")
    assert fit(images / "b.png", "--pin", pins)[0] == 0
    assert fitted == ["a", "b", "c", "b"] and list(statuses(out)) == ["a", "b", "c"]
    np.testing.assert_allclose(points(out, "b")[3], [x, y], atol=0.002)
    assert (points(out, "b") - before)[[2, 4]].sum(1).min() > 0.05  # its neighbours follow it
    np.testing.assert_allclose(read_landmarks(out / "pts" / "b.pts").points, points(out, "b"), atol=1e-3)
    assert (out / "report.html").read_bytes() != report
    status, _, errors = fit(images)
    assert status == 2 and "was fitted with --pin" in errors


def test_written_files_are_added_restored_and_never_read_as_inputs(cli, toy_model_file, images, fitted):
    command = ["fit", toy_model_file, images, "-o", images, "--jobs", 1]
    cli(*command)
    assert cli(*command, "--write", "masks,overlays,slicer")[0] == 0
    before = visible(images)
    assert {"masks/a.png", "overlays/b.png", "slicer/c.mrk.json"} <= before.keys()
    mask = np.asarray(PIL.Image.open(images / "masks" / "a.png"))
    legend = {row["node"]: int(row["value"]) for row in rows(images / "masks" / "labels.csv")}
    x, y = points(images, "a")[:8].mean(0).astype(int)
    assert (mask.shape, mask[y, x], mask[0, 0]) == ((toys.SIZE, toys.SIZE), legend["left"], 0)
    (images / "masks" / "b.png").unlink()
    fitted.clear()
    assert cli(*command, "--write", "masks")[0] == 0
    assert fitted == ["b"] and visible(images) == before


@pytest.mark.parametrize("change", [["--set", "nodes.all.alpha=0.9"], ["--spacing", "0.51"]])
def test_other_settings_replace_results_only_when_asked(fit, images, out, change):
    fit(images)
    before = visible(out)
    status, _, errors = fit(images, *change)
    assert status == 2 and "--overwrite" in errors and visible(out) == before
    assert fit(images, *change, "--overwrite")[0] == 0 and visible(out) != before


def test_another_models_results_are_never_mixed_in(cli, fit, images, out, toy_model, tmp_path):
    fit(images, "--write", "pts")
    toy_model.with_settings(["robust=false"]).save(other := tmp_path / "other.mgmodel")
    assert cli("fit", other, images / "a.png", "-o", out)[0] == 2
    assert cli("fit", other, images / "a.png", "-o", out, "--overwrite")[0] == 0
    assert list(statuses(out)) == ["a"] and visible(out).keys() == {"cases.csv", "landmarks.csv"}


def test_another_image_of_the_same_name_does_not_replace_a_result(fit, images, out, tmp_path):
    fit(images)
    before = visible(out)
    status, _, errors = fit(shutil.copy(images / "b.png", tmp_path / "a.png"))
    assert status == 2 and "another image" in errors and visible(out) == before


@pytest.mark.parametrize("name", ["landmarks.csv", "cases.csv", "masks/b.png", "report.html"])
@pytest.mark.parametrize("fitted_before", [False, True])
def test_a_file_that_is_not_ours_is_kept(fit, images, out, name, fitted_before):
    if fitted_before:
        fit(images)
    (out / "masks").mkdir(parents=True)
    with (out / name).open("a") as file:
        file.write("the user's own\n")
    before = visible(out)
    status, _, errors = fit(images, "--write", "masks,report")
    assert status == 2 and name in errors and visible(out) == before


def test_a_table_corrected_during_a_run_is_kept_and_so_are_the_results(fit, images, out, monkeypatch):
    original = Model.fit

    def fit_and_edit(self, *arguments, **options):
        if options["case"] == "b":
            (out / "landmarks.csv").write_text("corrected")
        return original(self, *arguments, **options)

    monkeypatch.setattr(Model, "fit", fit_and_edit)
    assert fit(images)[0] == 2 and (out / "landmarks.csv").read_text() == "corrected"
    (out / "landmarks.csv").unlink()
    assert "3 from an earlier run" in fit(images)[2] and len(rows(out / "landmarks.csv")) == 3 * 24


def test_a_folder_is_held_by_one_run(fit, images, out):
    with output_folder(out, "fit", False):
        status, _, errors = fit(images)
    assert status == 2 and "another run" in errors
    assert fit(images)[0] == 0


def test_a_half_appended_row_is_known_to_be_ours(out):
    with output_folder(out, "fit", False) as folder:
        folder.put("table", [b"head\n"], growing=True)
        folder.append("table", b"one\n")
        folder.append("table", b"two\n")
        for content, ours in [(b"head\none\ntw", True), (b"head\none\n", True), (b"head\n0ne\ntwo\n", False)]:
            (out / "table").write_bytes(content)
            assert folder.is_ours("table") == ours


def test_a_case_named_like_a_formula_stays_text_and_reads_back_as_labels(toy_folder, toy_model_file, tmp_path, out):
    (images := tmp_path / "images").mkdir()
    for number in range(8):
        shutil.copy(toy_folder / "images" / f"c0{number}.png", images / f"={number}+1.png")
    assert not fit_study(toy_model_file, images, out, jobs=1).failures
    assert next(iter(statuses(out))) == "'=0+1"
    source = {"images": "images/{case}.png", "landmarks": "out/landmarks.csv"}
    labelled = load_dataset(modelgraph.load_graph(toys.graph(root=str(tmp_path), sources={"xray": source})))
    np.testing.assert_allclose(labelled.sources["xray"].cases["=3+1"].points, points(out, "'=3+1"))


@pytest.mark.skipif(os.name != "posix", reason="sends POSIX signals")
@pytest.mark.parametrize(("how", "expected"), [(signal.SIGKILL, -9), (signal.SIGINT, 130)])
def test_a_killed_run_resumes_with_every_finished_case(fit, toy_folder, toy_model_file, out, fitted, how, expected):
    """The run signals itself on its tenth result, so that no timing is involved."""
    script = f"""
import os, signal, sys
signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job inherits it as ignored
from modelgraph.cli import main
from modelgraph.study.finding import cases_in
from modelgraph.io.folder import OutputFolder
append, count = OutputFolder.append, iter(range(999))
def append_or_die(self, name, chunk):
    if name == "cases.csv" and next(count) == 9:
        os.kill(os.getpid(), {int(how)})
    append(self, name, chunk)
OutputFolder.append = append_or_die
main(sys.argv[1:])
"""
    command = [sys.executable, "-c", script, "fit", toy_model_file, toy_folder / "images", "-o", out, "--jobs", "2"]
    # This returns only once the workers have ended too, since they hold its pipes.
    run = subprocess.run(command, cwd=PROJECT, capture_output=True, text=True, timeout=600, check=False)
    assert run.returncode == expected and "Traceback" not in run.stderr
    finished = set(statuses(out))
    assert len(finished) in (9, 10)
    assert fit(toy_folder / "images")[0] == 0
    assert len(fitted) == 20 and not finished & set(fitted)
    fit_study(toy_model_file, toy_folder / "images", straight := out.parent / "straight", jobs=1)
    assert visible(out) == visible(straight)


def test_sources_pair_by_case_and_one_may_be_absent(cli, toy_folder, images, out, tmp_path):
    source = toys.graph()["sources"]["xray"]
    nodes = {
        "a": {"kind": "generic", "source": "one", "landmarks": "0..7"},
        "b": {"kind": "generic", "source": "two", "landmarks": "8..15"},
        "link": {"kind": "connecting", "connects": ["a", "b"]},
        "both": {"kind": "supervising", "children": ["a", "b", "link"]},
    }
    sources = {"one": source | {"frame": "f", "names": {"tip": 2}}, "two": source | {"frame": "f"}}
    graph = toys.graph(root=str(toy_folder), sources=sources, nodes=nodes, start="mean")
    graph["defaults"]["generic"]["appearance"]["starts"] = 100
    modelgraph.train(graph, [f"c{number:02}" for number in range(10)]).save(model := tmp_path / "two.mgmodel")
    (second := tmp_path / "second").mkdir()
    shutil.copy(images / "b.png", second / "b_two.png")
    assert "several sources" in cli("fit", model, images, "-o", out)[2]
    given = ["--source", f"one={images}/{{case}}.png", "--source", f"two={second}/{{case}}_two.png"]
    assert cli("fit", model, *given, "-o", out, "--write", "masks")[0] == 0
    assert [row["two_image"] for row in rows(out / "cases.csv")] == ["", str(second / "b_two.png"), ""]
    table = {(row["case"], row["source"], int(row["landmark"])): row for row in rows(out / "landmarks.csv")}
    assert table["a", "two", 8]["evidence"] == "predicted" != table["b", "two", 8]["evidence"]
    assert (table["a", "one", 2]["name"], table["a", "one", 8]["x"], len(table)) == ("tip", "", 3 * 2 * 24)
    assert [path.name for path in (out / "masks" / "two").iterdir()] == ["b.png"]


def test_volumes_and_dicom_series_are_found_in_folders(tmp_path, out):
    for name in ("p1/series/1", "p1/series/2", "p2.nii.gz", "p3/scan.mhd", "p3/scan.raw", "p3/preview.png"):
        (path := tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(bytes(128) + b"DICM" * ("series" in name))
    found = dict(cases_in(str(tmp_path), "volumes", out))
    assert found == {
        "p1/series": tmp_path / "p1/series",
        "p2": tmp_path / "p2.nii.gz",
        "p3/scan": tmp_path / "p3/scan.mhd",
    }


def test_a_pin_in_a_node_made_from_masks_counts_as_the_table_does(toy_model, images, out, tmp_path):
    mapping = toy_model.graph.as_mapping()
    mapping["sources"]["xray"] = {"images": "{case}.png", "masks": "masks/{case}.png", "spacing": 0.5}
    for label, name in enumerate(toys.BLOBS, 1):
        mapping["nodes"][name] = {"kind": "generic", "label": label}
    Model(modelgraph.compile_graph(modelgraph.load_graph(mapping)), toy_model.trained).save(model := tmp_path / "m")
    free = toy_model.fit(images / "a.png")
    place = free.nodes["base"].landmarks[3] + 2
    fit_study(model, images / "a.png", out, pins={"a": {("xray", "base", 3): place}})
    row = rows(out / "landmarks.csv")[19]
    assert (row["node"], row["landmark"]) == ("base", "3")
    np.testing.assert_allclose(points(out, "a")[19], place, atol=0.002)
    assert (points(out, "a") - free.landmarks)[[18, 20]].sum(1).min() > 0.05  # its neighbours follow it


def test_covariates_give_each_case_its_spacing_and_nothing_else_is_kept(cli, toy_model, images, out, fitted, tmp_path):
    mapping = toy_model.graph.as_mapping() | {"covariates": "people.csv"}
    mapping["sources"]["xray"]["spacing"] = "pixel_mm"
    Model(modelgraph.compile_graph(modelgraph.load_graph(mapping)), toy_model.trained).save(model := tmp_path / "m")
    command, table = ["fit", model, images, "-o", out, "--jobs", 1], tmp_path / "new.csv"
    for size in (0.51, 0.52):
        table.write_text(f"case,diagnosis,Pixel mm\na.png,sarcoma,0.49\nb,none,{size}\n")
        status, _, errors = cli(*command, "--covariates", table)
        assert status == 0 and '1 of 3 cases, such as "c", have no "pixel_mm"' in errors
    spacings = [(row["spacing_x"], row["spacing_from"]) for row in rows(out / "cases.csv")]
    assert spacings == [("0.49", "covariates"), ("0.52", "covariates"), ("", "")] and fitted == ["a", "b", "c", "b"]
    assert not any(b"sarcoma" in path.read_bytes() for path in out.rglob("*") if path.is_file())
    assert "was fitted with --covariates" in cli(*command)[2]
    table.write_text("case,pixel_mm\na,wide\n")
    assert 'case "a": its "pixel_mm"' in cli(*command, "--covariates", table)[2]
