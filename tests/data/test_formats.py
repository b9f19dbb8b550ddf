"""Each tool's files give the points that were written, to `check` and to the graph that `init` proposes."""

import json

import numpy as np
import pytest

from modelgraph.data.loading import examine, load_dataset
from modelgraph.data.proposal import propose
from modelgraph.errors import InputError
from modelgraph.spec import load_graph
from tests.support import label_files, toys
from tests.support.studies import CASES, SHAPES, graph_of, loaded, write_all


@pytest.mark.parametrize("write", label_files.WITH_GAPS + label_files.WHOLE, ids=lambda write: write.__name__)
def test_a_tools_files_give_its_points(folder, write, caplog):
    shapes = np.array(SHAPES)
    if write in label_files.WITH_GAPS:
        shapes[2, 4] = shapes[5, 10] = np.nan
    pattern = write(folder, dict(zip(CASES, shapes, strict=True)))
    np.testing.assert_allclose(loaded(folder, landmarks=pattern), shapes, atol=1e-4)
    (folder / "new.yaml").write_text(propose(folder, folder).text)
    cases = load_dataset(load_graph(folder / "new.yaml")).sources["main"].cases
    np.testing.assert_allclose([cases[case].points for case in CASES], shapes, atol=1e-4)
    assert not caplog.text


def test_cases_with_nothing_placed_are_left_out(folder):
    shapes = dict(zip(CASES, SHAPES, strict=True))
    label_files.yolo(folder, shapes)
    (folder / "003.txt").write_text("")
    label_files.deeplabcut(folder, shapes | {"003": np.full((24, 2), np.nan)})
    rows = ["LM=24\n" + "".join(f"{x} {127 - y}\n" for x, y in shapes[c]) if c != "003" else "LM=0\n" for c in CASES]
    (folder / "all.tps").write_text("".join(f"{r}IMAGE={c}.png\nSCALE=\n" for r, c in zip(rows, CASES, strict=True)))
    for pattern in ("{case}.txt", "all.csv", "all.tps"):
        np.testing.assert_allclose(loaded(folder, landmarks=pattern), np.delete(SHAPES, 3, 0))


@pytest.mark.parametrize("images", ["{case}.png", "{case}/ap.png"])
def test_equal_file_names_in_different_folders(folder, images):
    for case in CASES:
        (folder / case).mkdir()
        (folder / f"{case}.png").rename(folder / case / "ap.png")
    document = {
        "images": [{"id": i, "file_name": f"export/{case}/ap.png"} for i, case in enumerate(CASES)],
        "annotations": [
            {"image_id": i, "keypoints": np.c_[own, np.ones(24)].ravel().tolist()} for i, own in enumerate(SHAPES)
        ],
    }
    (folder / "all.json").write_text(json.dumps(document))
    np.testing.assert_allclose(loaded(folder, images=images, landmarks="all.json"), SHAPES)


def test_a_case_never_takes_the_image_of_another_folder(folder):
    names = ["a/000", "b/000", "b/001"]
    label_files.dlib(folder, dict(zip(names, SHAPES, strict=False)))
    faults = examine(graph_of(folder, landmarks="all.xml"))[1]
    assert [fault.split('"')[1] for fault in faults if "has labels but no image" in fault] == names


def test_names_may_choose_some_of_the_files_landmarks(folder):
    label_files.label_studio(folder, dict(zip(CASES, SHAPES, strict=True)))
    names = label_files.NAMES[:3] + label_files.NAMES[4:]
    np.testing.assert_allclose(loaded(folder, landmarks="all.json", names=names), np.delete(SHAPES, 3, 1))


def test_accepted_labels_take_the_place_of_the_files(folder):
    write_all(folder, np.add(SHAPES, 1))
    (folder / "001.pts").unlink()
    graph = graph_of(folder, landmarks="{case}.pts", origin=1)
    for case, points in (("000", SHAPES[0] + 0.25), ("001", SHAPES[1])):
        (path := folder / graph.sources["xray"].accepted.format(case=case)).parent.mkdir(parents=True, exist_ok=True)
        rows = (f"{case},xray,all,{index},{x},{y}\n" for index, (x, y) in enumerate(points))
        path.write_text("case,source,node,landmark,x,y\n" + "".join(rows))
    expected = [SHAPES[0] + 0.25, *SHAPES[1:]]
    np.testing.assert_allclose(loaded(folder, landmarks="{case}.pts", origin=1), expected, atol=1e-3)


def test_fits_that_nobody_checked_are_named(folder):
    said = {"001": "review,", "002": "review,accepted", "003": "ok,rejected"}
    rows = [
        f"{case},xray,all,{index},{x},{y},{said.get(case, 'ok,')}\n"
        for case, points in zip(CASES, SHAPES, strict=True)
        for index, (x, y) in enumerate(points)
    ]
    (folder / "landmarks.csv").write_text("case,source,node,landmark,x,y,status,checked\n" + "".join(rows))
    (warning,) = examine(graph_of(folder, landmarks="landmarks.csv"))[2]
    assert "never checked: 001, 003." in warning


def test_measure_reads_other_landmarks_by_name(cli, tmp_path):
    (graph := tmp_path / "g.yaml").write_text(
        "sources: {xray: {landmarks: own.csv}}\nnodes: {head: {kind: generic, landmarks: 0..2}}\n"
        "measures:\n  sn: distance(xray[0], xray[1])\n"
    )
    (other := tmp_path / "other.csv").write_text("case,Menton X,Menton Y,N_x,N_y,S_x,S_y\na,30,100,30,0,0,0\n")
    named = ("--set", "sources.xray.names=[s, n, menton]")
    assert cli("measure", graph, "--landmarks", other, *named)[1] == "case,sn,sn_unit\na,30,px\n"
    (tmp_path / "own.csv").write_text("case,landmark,x,y\nb,S,0,0\nb,N,20,0\nb,menton,20,90\n")
    assert cli("measure", graph, "--landmarks", other)[1] == "case,sn,sn_unit\na,30,px\n"
    other.write_text("case,landmark,x (%),y (%)\na,0,10,10\na,1,60,10\na,2,30,80\n")
    status, _, said = cli("measure", graph, "--landmarks", other)
    assert status == 2 and "percent" in said


def test_measure_refuses_other_landmarks_that_are_not_pixels(cli, folder):
    (graph := folder / "g.yaml").write_text(
        "sources: {xray: {images: '{case}.png'}}\nnodes: {all: {kind: generic}}\nmeasures: {wide: width(all)}\n"
    )
    write_all(folder, np.add(SHAPES, 0.5) / 128)
    status, _, said = cli("measure", graph, "--landmarks", folder / "{case}.pts")
    assert status == 2 and "Set `units: fraction`" in said
    table = cli("measure", graph, "--landmarks", folder / "{case}.pts", "--set", "sources.xray.units=fraction")[1]
    assert float(table.splitlines()[1].split(",")[1]) == pytest.approx(np.ptp(SHAPES[0][:, 0]), abs=0.02)


def test_measure_sums_each_subjects_cases(cli, tmp_path):
    (graph := tmp_path / "g.yaml").write_text(
        "sources: {xray: {landmarks: all.csv}}\nsubjects: '^.'\nnodes: {gap: {kind: generic}}\n"
        "measures:\n  wide: {value: width(gap), sum: true}\n"
    )
    (tmp_path / "all.csv").write_text("case,x0,y0,x1,y1\na1,1,2,4,2\na2,1,2,6,2\nb1,1,2,3,2\n")
    assert cli("measure", graph, "--sums")[1].splitlines()[1:] == ["a,2,ok,8,,,px", "b,1,ok,2,,,px"]


def test_one_labelled_image_can_be_checked_and_trained_on(cli, tmp_path):
    graph = toys.write(tmp_path, 1, 0) / "graph.yaml"
    status, _, messages = cli("check", graph)
    assert status == 0 and "every fit is for review" in messages
    status, _, messages = cli("train", graph, "-o", tmp_path / "one.mgmodel")
    assert status == 0 and "on 1 case in" in messages and "the model shows them too" in messages


def test_the_formats_are_listed_once_for_many_files(cli, tmp_path):
    (graph := tmp_path / "g.yaml").write_text("sources: {x: {landmarks: '{case}.asf'}}\nnodes: {a: {kind: generic}}")
    for case in "abc":
        (tmp_path / f"{case}.asf").write_text("1 2\n")
    *files, formats = cli("check", graph)[2].splitlines()
    assert [line.endswith("its format is not supported.") for line in files] == [True] * 3 and "PTS" in formats


def test_init_names_what_it_passed_over(folder):
    (folder / "all.nts").write_text("1 12L 48 0 dim=2\n")
    with pytest.raises(InputError, match=r"(?s)Passed over all\.nts.*formats that are read: PTS"):
        propose(folder, folder)
    write_all(folder, SHAPES)
    (folder / "via.json").write_text("{}")
    assert propose(folder, folder).notes == [
        "Passed over via.json (its format is not supported.)",
        "Passed over all.nts",
    ]


def test_init_sets_the_convention_that_fits_and_refuses_what_none_does(folder):
    write_all(folder, np.array(SHAPES)[..., ::-1])
    assert "\n    axes: [y, x]" in propose(folder, folder).text
    write_all(folder, np.divide(SHAPES, 72))
    with pytest.raises(InputError, match="seem not to be pixels"):
        propose(folder, folder)


@pytest.mark.parametrize(
    ("first", "second", "other", "pooled"),
    [
        ("{}_femur_local", "{}_femur_world", False, False),
        ("hip_{}", "knee_{}", True, False),
        ("m_{}", "f_{}", False, True),
    ],
)
def test_init_pools_groups_of_people_but_not_one_persons_files(tmp_path, first, second, other, pooled):
    for place in range(6):
        np.savetxt(tmp_path / f"{first.format(f's{place}')}.particles", SHAPES[place])
        points = np.roll(SHAPES[place + 6], 5 * other, 0)
        np.savetxt(tmp_path / f"{second.format(f's{place}')}.particles", points)
    assert propose(tmp_path, tmp_path).summary.startswith(f"{12 if pooled else 6} cases")
