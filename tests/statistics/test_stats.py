"""`stats` from files and from Python."""

import csv
import json

import numpy as np
import pandas as pd
import pytest
from scipy.spatial.distance import pdist

import modelgraph
from tests.support import toys

RING = 20 * np.exp(2j * np.pi * np.arange(12) / 12)
GRAPH = {
    "sources": {"xray": {"landmarks": "{case}.pts", "spacing": 0.5}},
    "covariates": "people.csv",
    "nodes": {
        "hip": {"kind": "generic", "landmarks": "0..11", "outline": "closed"},
        "leg": {"kind": "generic", "landmarks": "12..23"},
        "both": {"kind": "connecting", "connects": ["hip", "leg"]},
    },
}
PEOPLE = pd.DataFrame({"sex": [*"FM"] * 15, "scanner": [1, 1, 2, 2, 3, 3] * 5}, [f"p{i:02}" for i in range(30)])


def person(random, sex, scanner):
    """Men have a bump of 4 px on the hip's first point. The scanner only turns the leg."""
    hip, leg = RING + 4 * (sex == "M") * (np.arange(12) == 0), 60 + RING * np.exp(0.3j * (scanner == 2))
    points = np.r_[hip, leg] + random.normal(0, 0.4, (24, 2)) @ [1, 1j]
    points = points * np.exp(random.normal(0, 0.05) + 1j * random.normal(0, 0.2)) + 200 + 200j
    return np.c_[points.real, points.imag]


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    folder, random = tmp_path_factory.mktemp("study"), np.random.default_rng(0)
    points = {case: person(random, *row) for case, *row in PEOPLE.itertuples()}
    for case, own in points.items():
        toys.write_pts(folder / f"{case}.pts", own)
    PEOPLE.to_csv(folder / "people.csv", index_label="case")
    (folder / "graph.yaml").write_text(json.dumps(GRAPH))
    return folder, points


def rows(path):
    return list(csv.DictReader(path.read_text("utf-8-sig").splitlines()))


def test_pose_is_not_taken_for_anatomy(cli, study):
    options = ["--terms", "sex,Scanner,size", "--categorical", "scanner", "--permutations", 999, "--json"]
    status, printed, _ = cli("stats", study[0] / "graph.yaml", "both", *options)
    found = json.loads(printed)
    parts = {"all": found, **found["structures"], "layout": found["layout"]}
    clear = {name: [term for term, test in one["terms"].items() if test["p"] < 0.01] for name, one in parts.items()}
    assert status == 0 and (found["cases"], found["terms"]["Scanner"]["df"]) == (30, 2)
    assert [clear[name] for name in ("all", "hip", "leg")] == [["sex"], ["sex"], []] and "Scanner" in clear["layout"]


def test_the_effect_is_found_where_it_was_put_and_in_mm(cli, study, tmp_path):
    folder, points = study
    table = [f"{case},{i},{x},{y}" for case in ("p00", "p01") for i, (x, y) in enumerate(2 * points[case] + 7)]
    (tmp_path / "new.csv").write_text("\n".join(["case,landmark,x,y", *table]))
    arguments = ["stats", folder / "graph.yaml", "hip", "--terms", "sex", "-o", tmp_path]
    status, printed, _ = cli(*arguments, "--score", tmp_path / "new.csv")
    assert status == 0 and printed.splitlines()[2].split()[:3] == ["sex", "F,", "M"]
    effect = rows(tmp_path / "hip_effect_sex.csv")
    distances = [float(row["distance"]) for row in effect]
    assert distances[0] == pytest.approx(2 * 10 / 12, abs=0.25) and max(distances[1:]) < 0.6  # alignment takes 2/12
    assert float(effect[0]["p"]) < 0.001 and effect[0]["unit"] == "mm"
    old, new = (
        [[row["case"], float(row["mode_1"])] for row in rows(tmp_path / f"hip_{n}scores.csv")] for n in ("", "new_")
    )
    assert dict(new) == pytest.approx(dict(old[:2]), abs=1e-3)
    assert all((tmp_path / f"hip_{name}.png").exists() for name in ("effect_sex", "means_sex", "scores"))

    (tmp_path / "hip_scores.csv").write_text("my notes")
    assert cli(*arguments)[0] == 2 and (tmp_path / "hip_scores.csv").read_text() == "my notes"


def test_scores_keep_the_procrustes_distances(study):
    found = modelgraph.stats(GRAPH, "hip", "sex", landmarks=study[1], covariates=PEOPLE, permutations=9)
    shapes = np.array([own[:12] @ [1, 1j] for own in study[1].values()]) / 2
    shapes -= shapes.mean(1, keepdims=True)
    sizes = np.linalg.norm(shapes, axis=1)
    angles = np.arccos(abs(shapes @ shapes.conj().T / np.outer(sizes, sizes))[np.triu_indices(30, 1)])
    frame = found.score_frame()
    assert list(frame.index) == list(PEOPLE.index) and frame["size"].to_numpy() == pytest.approx(sizes)
    assert pdist(frame.filter(like="mode_")) == pytest.approx(angles * sizes.mean(), rel=0.01)
    assert list(found.variances) == sorted(found.variances, reverse=True)
    assert found.to_frame().loc["sex", "f"] == found.terms["sex"].f and len(repr(found)) < 100


def test_cases_that_failed_or_await_review_or_lack_a_covariate_are_counted(cli, toy_folder, toy_model_file, tmp_path):
    modelgraph.fit_study(
        toy_model_file, toy_folder / "images", tmp_path, cases=[f"c{i:02}" for i in (*range(9), 99)], jobs=1
    )
    table = pd.read_csv(tmp_path / "cases.csv")
    table.loc[:8, "status"] = ["review", "ok", "review", *["ok"] * 6]
    table["checked"] = ["", "", "accepted", "rejected", *[""] * 6]
    table.to_csv(tmp_path / "cases.csv", index=False)
    (tmp_path / "ages.csv").write_text("case,age\n" + "".join(f"c0{i},{i if i > 1 else 'NA'}\n" for i in range(9)))
    options = ["--terms", "age", "--covariates", tmp_path / "ages.csv", "--json", "--permutations", 9]
    for given, fits in [(toy_folder / "graph.yaml", tmp_path / "landmarks.csv"), (toy_model_file, tmp_path)]:
        _, printed, messages = cli("stats", given, "left", "--landmarks", fits, *options)
        found = json.loads(printed)
        assert found["left_out"] == dict.fromkeys(
            ["the fit awaits review", "the fit failed", "the fit was rejected", 'it has no "age"'], 1
        )
        assert found["cases"] == 6 and "c01" in messages


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["hip", "--terms", "sexx"], 'Did you mean "sex"'),
        (["hipp", "--terms", "sex"], 'Did you mean "hip"'),
        (["hip", "--terms", "sex", "--set", "covariates=null"], "there are no covariates"),
        (["hip", "--terms", "sex", "--permutations", 0], "from 1 to"),
    ],
)
def test_a_wrong_request_is_refused(cli, study, arguments, message):
    status, _, messages = cli("stats", study[0] / "graph.yaml", *arguments)
    assert status == 2 and message in messages
