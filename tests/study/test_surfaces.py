"""`fit` on meshes, point clouds, outlines and pins alone."""

import csv
import json
from pathlib import Path

import numpy as np
import pytest
import trimesh
from PIL import Image, ImageDraw

import modelgraph
from modelgraph.demo.folders import phantom
from modelgraph.io.meshes import write_mesh
from tests.support import femurs

VIEWS = ["--source", "ap=ap", "--source", "lateral=lateral"]
CAMERAS = ["--camera", "ap=ap/{case}.txt", "--camera", "lateral=lateral/{case}.txt"]


@pytest.fixture
def fit(cli, femur_model_file, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return lambda *arguments, jobs=1: cli("fit", femur_model_file, "-o", "out", "--jobs", jobs, *arguments)[::2]


def rows(name):
    return list(csv.DictReader(Path("out", name).read_text("utf-8-sig").splitlines()))


def mesh_of(case):
    """By another reader, which takes no notice of the space that the file states."""
    return trimesh.load(f"out/meshes/{case}/femur.ply", process=False)


def error(found, truth):
    return np.linalg.norm(found - truth, axis=1).mean()


def write_views():
    """One outline is a table, and the other a mask. Gives the bone's vertices."""
    seen = phantom("femur", 50)
    femurs.write_table(Path("ap/p.csv"), seen["ap"].landmarks)
    mask = Image.new("L", (1024, 2560))
    ImageDraw.Draw(mask).polygon((4 * seen["lateral"].landmarks + 2).ravel().tolist(), 255)
    Path("lateral").mkdir()
    mask.reduce(4).point(lambda grey: grey > 127).save("lateral/p.png")
    for view in ("ap", "lateral"):
        np.savetxt(f"{view}/p.txt", seen[view].camera)
    return seen["ct"].points


def test_a_folder_of_scans_gives_whole_bones_that_lie_on_them(fit):
    points, faces = femurs.posed(0)
    write_mesh(Path("scans/lps.stl"), points * [-1, -1, 1], faces, "LPS")
    write_mesh(Path("scans/left.ply"), points * [-1, 1, 1], faces[:, ::-1], "RAS")
    femurs.write_table(Path("scans/more/part.csv"), points[femurs.bone(np.random.default_rng(0)).points[:, 2] > -120])
    Path("scans/notes.txt").write_text("not a scan")
    status, messages = fit("scans", "--write", "meshes,slicer,pts", jobs=2)

    cases = {row["case"]: row for row in rows("cases.csv")}
    assert status == 0 and {case: (row["status"], row["mirrored"]) for case, row in cases.items()} == {
        "left": ("review", "1"),
        "lps": ("ok", "0"),
        "more/part": ("ok", "0"),
    }, messages
    assert "handedness" in cases["left"]["message"] and cases["left"]["ct_surface"] == str(Path("scans/left.ply"))
    volume = trimesh.Trimesh(points, faces).volume
    for case, own, mark in [("lps", points, "LPS"), ("left", points * [-1, 1, 1], "RAS"), ("more/part", points, None)]:
        assert error(mesh_of(case).vertices, own) < 3 and mesh_of(case).volume == pytest.approx(volume, rel=0.1)
        header = Path(f"out/meshes/{case}/femur.ply").read_bytes()[:200]
        assert f"SPACE={mark}".encode() in header if mark else b"SPACE" not in header
        # Slicer takes a file that does not say to be LPS, as its markups are.
        markups = json.loads(Path(f"out/slicer/{case}.mrk.json").read_text())["markups"][0]["controlPoints"]
        shown = mesh_of(case).vertices * ([-1, -1, 1] if mark == "RAS" else 1)
        assert np.allclose([one["position"] for one in markups], shown, atol=1e-3)
    evidence = np.array([row["evidence"] for row in rows("landmarks.csv") if row["case"] == "more/part"])
    heights = femurs.bone(np.random.default_rng(0)).points[:, 2]
    assert set(evidence[heights < -180]) == {"predicted"} and "predicted" not in evidence[heights > -110]


def test_results_inside_the_folder_of_scans_are_not_scans(cli, femur_model_file, tmp_path):
    femurs.write_table(tmp_path / "a.csv", femurs.posed(1)[0])
    for _ in range(2):
        messages = cli("fit", femur_model_file, tmp_path, "-o", tmp_path / "out", "--write", "meshes", "--jobs", 1)[2]
    assert "1 ok, 0 for review, 0 failed (1 from an earlier run)" in messages


def test_outlines_give_the_bone_and_a_changed_camera_fits_it_again(fit):
    points = write_views()
    assert fit(*VIEWS, *CAMERAS, "--write", "meshes")[0] == 0
    assert error(mesh_of("p").vertices, points) < 3
    assert [rows("cases.csv")[0][key] for key in ("ct_surface", "ap_outline")] == ["", str(Path("ap/p.csv"))]
    assert "1 from an earlier run" in fit(*VIEWS, *CAMERAS)[1]

    for view in ("ap", "lateral"):
        np.savetxt(f"{view}/p.txt", np.loadtxt(f"{view}/p.txt") @ np.c_[np.eye(4, 3), [-30, 0, 0, 1]])
    assert "earlier run" not in fit(*VIEWS, *CAMERAS)[1]
    assert error(mesh_of("p").vertices, np.add(points, [30, 0, 0])) < 3


def test_pins_alone_name_the_cases(fit):
    points = femurs.posed(2)[0]
    pinned = [0, 200, 400, "low", 900, 1200, 1500]
    lines = [f"a,{key},{','.join(map(str, points[700 if key == 'low' else key]))}" for key in pinned]
    Path("pins.csv").write_text("\n".join(["case,landmark,x,y,z", *lines, "b,low,1,2,3"]))
    status, messages = fit("--pin", "pins.csv", "--write", "meshes")
    assert status == 1 and 'case "b" failed: too few landmarks' in messages
    assert error(mesh_of("a").vertices, points) < 5
    assert sum(row["evidence"] == "pinned" for row in rows("landmarks.csv")) == len(pinned)

    Path("pins.csv").write_text("case,landmark,x,y,z\n../up,0,1,2,3")
    assert "cannot be the name of a case" in fit("--pin", "pins.csv")[1]


def test_a_bad_scan_is_named_with_its_cause(fit):
    points = femurs.posed(3)[0]
    femurs.write_table(Path("scans/metres.csv"), points / 1000)
    femurs.write_table(Path("scans/flat.csv"), points * [1, 1, 0])
    femurs.write_table(Path("scans/empty.csv"), points[:0])
    write_mesh(Path("scans/none.ply"), points[:3], None)
    assert fit("scans")[0] == 1
    causes = {"empty": "is empty", "flat": "is flat", "metres": "as if it were in metres", "none": "has only 3 points"}
    for row in rows("cases.csv"):
        assert row["message"].startswith(row["ct_surface"]) and causes.pop(row["case"]) in row["message"]
    assert not causes


def test_a_surface_whose_node_is_excluded_is_not_fitted(fit):
    np.savetxt("a.xyz", np.c_[femurs.posed(3)[0], femurs.posed(4)[0]])  # a scanner's further columns
    assert fit("a.xyz", "--write", "meshes")[0] == 0 and error(mesh_of("a").vertices, femurs.posed(3)[0]) < 3
    Path("exclude.csv").write_text("case,node\na,femur")
    assert "every node that it shows is excluded" in fit("a.xyz", "--exclude", "exclude.csv")[1]
    Path("exclude.csv").write_text("case,node\na,femur_ap")
    assert '"femur_ap" has no landmarks or model' in fit("a.xyz", "--exclude", "exclude.csv")[1]


def test_a_bad_camera_is_named_with_its_cause(fit):
    write_views()
    camera = np.loadtxt("ap/p.txt")
    for matrix, cause in [
        (camera[:, :3], "this is 3×3"),
        ([], "is empty"),
        (camera * np.nan, "missing"),
        (-camera, 'behind the camera of "ap"'),
    ]:
        np.savetxt("ap/p.txt", matrix)
        status, messages = fit(*VIEWS, *CAMERAS)
        assert status == 1 and f"{Path('ap/p.txt')}: " in messages and cause in messages


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (VIEWS, 'the view "ap" has no camera'),
        ([*VIEWS, "--camera", "pa=x.txt"], 'no source with `view_of` is named "pa"'),
        ([*VIEWS, *CAMERAS, "--write", "masks"], "--write masks: needs an image"),
        ([*VIEWS, *CAMERAS, "--spacing", "2"], "--spacing: is for images"),
        (["lateral"], "lateral: holds no meshes or point clouds"),
    ],
)
def test_what_cannot_be_done_is_refused_before_any_fit(fit, arguments, cause):
    write_views()
    status, messages = fit(*arguments)
    assert status == 2 and cause in messages and not Path("out/cases.csv").exists()


def test_many_are_fitted_in_memory(femur_model_file, tmp_path, monkeypatch):
    for seed in (4, 5):
        femurs.write_table(tmp_path / f"s{seed}.csv", femurs.posed(seed)[0][::5])
    results = modelgraph.load_model(femur_model_file).fit_many(tmp_path)
    assert all(error(results[f"s{seed}"].landmarks, femurs.posed(seed)[0]) < 3 for seed in (4, 5))
    assert list(results.to_frame()["mirrored"]) == [0, 0]

    monkeypatch.chdir(tmp_path)
    points, cameras = write_views(), {view: view + "/{case}.txt" for view in ("ap", "lateral")}
    [result] = results[0].model.fit_many({"ap": "ap/{case}.csv", "lateral": "lateral"}, cameras=cameras)
    assert result.case == "p" and error(result.landmarks, points) < 3
