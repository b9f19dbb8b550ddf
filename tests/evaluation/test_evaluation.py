import csv
import json
import shutil
from dataclasses import replace

import numpy as np
import pytest

import modelgraph
from modelgraph.errors import InputError
from modelgraph.evaluation import comparison, differences
from modelgraph.evaluation.agreement import Pairs
from modelgraph.evaluation.cases import CaseScore, LandmarkErrors
from modelgraph.evaluation.folds import cross_folds, joint_subjects
from modelgraph.evaluation.outcome import Evaluation
from modelgraph.evaluation.statistics import summarise
from modelgraph.evaluation.variants import read_sweeps
from modelgraph.model import Measure
from modelgraph.model.record import CaseRecord
from tests.support import toys


def rows(path):
    with path.open(newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file))


def scored(name, errors, status="ok", subject=None, measure=None, truth=np.nan):
    record = CaseRecord(name, status, intervals={"m": Measure(*measure, "mm", "seen")} if measure else {})
    if status == "failed":
        return CaseScore(0, subject or name, record)
    errors = np.array(errors, float)
    sources = {"xray": LandmarkErrors(errors, errors / 2, errors * 10, np.full(len(errors), 4.5))}
    return CaseScore(0, subject or name, record, sources, {}, {"m": truth})


def test_figures_match_a_sum_by_hand():
    cases = [
        scored("a", [1, 3], measure=(11, 9, 13), truth=10),
        scored("b", [5, 7], "review", measure=(7, 6, 8), truth=10),
        scored("c", [10, np.nan], measure=(np.nan,) * 3, truth=10),
        scored("d", [], "failed"),
    ]
    figures = summarise(cases)
    expected = {"cases": 4, "failed": 1, "review": 1 / 4, "mean": 6, "median": 6, "p95": 9.6, "worst": 10, "start": 60}
    expected |= {"mean_mm": 2.6, "within_2_mm": 2 / 5 * 3 / 4, "within_2.5_mm": 3 / 5 * 3 / 4, "radius95_coverage": 0.3}
    assert {key: figures[key] for key in expected} == pytest.approx(expected)
    measure = {"unit": "mm", "cases": 2, "blank": 1, "error": 2, "bias": -1, "worst": 3, "coverage": 0.5}
    assert Pairs.of([(case.true_measures["m"], case.record.intervals["m"]) for case in cases[:3]]).figures() == measure


def test_lost_and_sound_fits_are_counted_with_their_flags():
    errors = {"ok": [1, 2, 2, 2, 5, 5.1], "review": [2, 9, 40], "failed": [0]}
    figures = summarise([scored("a", [error], status) for status in errors for error in errors[status]])
    assert [figures[key] for key in ("lost", "lost_flagged", "sound", "sound_flagged")] == [3, 2, 6, 1]


def test_the_test_is_over_subjects_and_a_failure_counts_as_worst():
    def evaluation(name, step):
        cases = [scored(f"{i}{side}", [1 + step * (i + 1)], subject=str(i)) for i in range(6) for side in "LR"]
        return Evaluation(name, None, [], cases, [], None)

    first, second = evaluation("first", 0.1), evaluation("second", 0)
    (better,) = differences([first, second])
    assert (better.subjects, better.significant) == (6, True)
    assert (better.median, better.p) == pytest.approx((-0.35, 2 / 2**6))
    failing = replace(second, cases=[scored("0L", [], "failed", "0"), *second.cases[1:]])
    assert differences([first, failing])[0].p == pytest.approx(
        2 * 14 / 2**6
    )  # 14 sets of the ranks 1..6 sum to 6 or less
    assert differences([first, first])[0].p == 1


@pytest.mark.parametrize(("folds", "count"), [(3, 3), ("loo", 7)])
def test_no_graphs_subject_is_on_both_sides_of_a_fold(folds, count):
    cases = [f"p{i}_{side}" for i in range(7) for side in "LR"]
    graphs = [modelgraph.load_graph(toys.graph(**keys)) for keys in ({}, {"subjects": r"p\d"})]
    splits = cross_folds(joint_subjects([(graph, cases) for graph in graphs]), folds, 0)
    assert len(splits) == count and sorted(case for fold in splits for case in fold.test) == cases
    for train, test in splits:
        assert sorted([*train, *test]) == cases and not {c[:2] for c in train} & {c[:2] for c in test}


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"train": ["c01", "c02"], "test": ["c02"]}, "in both"),
        ({"train": ["c01"], "test": ["c02"], "settings": [r"subjects=c\d"]}, 'one subject, "c0"'),
        ({"train": ["c01"]}, "either"),
        ({"train": ["c01"], "test": ["c02"], "folds": 2}, "either"),
        ({"folds": 31}, "the 30 subjects"),
        ({"train": ["c01", "absent"], "test": ["c02"]}, "absent"),
        ({"folds": 2, "exclude": {"c01": ["lift"]}}, 'Did you mean "left"'),
        ({"folds": 2, "sweep": {"nodes.all.alpha": [0.5, 7]}}, "alpha"),
    ],
)
def test_a_wrong_request_is_refused(toy_folder, options, message):
    with pytest.raises(InputError, match=message):
        modelgraph.evaluate(toy_folder / "graph.yaml", **options)


def test_a_sweeps_values_are_cut_outside_brackets():
    assert read_sweeps(["a.b=3, [x, y],{k: 1, j: 2}"]) == {"a.b": ["3", "[x, y]", "{k: 1, j: 2}"]}
    with pytest.raises(InputError, match="a,b,c"):
        read_sweeps(["a.b=3,,4"])


def test_a_sweep_with_a_broken_test_image_reports_every_case(cli, toy_folder, toy_model, tmp_path, monkeypatch):
    data, out = shutil.copytree(toy_folder, tmp_path / "data"), tmp_path / "out"
    (data / "images" / "c29.png").write_bytes(b"broken")
    loads, load = [], comparison.examine
    monkeypatch.setattr(comparison, "examine", lambda *a, **k: loads.append(a) or load(*a, **k))
    monkeypatch.setattr("modelgraph.io.cache.Cache.put", lambda *_: pytest.fail("a node was trained again"))
    lists = ["--train", data / "train.txt", "--test", data / "test.txt", "--jobs", 1]
    options = ["--sweep", "nodes.layout.coupling=prior,drive", "--set", "measures.gap=distance(xray[0], xray[8])"]
    status, printed, errors = cli("evaluate", data / "graph.yaml", *lists, *options, "--json", "-o", out)
    assert status == 1 and "c29.png" in errors and len(loads) == 1

    prior, drive = json.loads(printed)
    assert (prior["graph"], prior["cases"], prior["failed"]) == ("toys coupling=prior", 6, 1)
    assert [(test["graph"], test["subjects"]) for test in drive["against"]] == [(prior["graph"], 6)]
    truth = np.array(toys.cases(30)[1][24:29])
    found = np.array([toy_model.fit(data / "images" / f"c{number}.png").landmarks for number in range(24, 29)])
    distances = np.linalg.norm(found - truth, axis=-1)
    assert (prior["mean"], prior["mean_mm"]) == pytest.approx((distances.mean(), distances.mean() / 2), abs=0.01)
    assert prior["nodes"]["base"]["worst"] == pytest.approx(distances[:, 16:].mean(1).max(), abs=0.01)
    assert prior["start"] > prior["mean"] and prior["dice"] > 0.9

    table = [row for row in rows(out / "errors.csv") if row["graph"] == prior["graph"]]
    assert list(table[0])[:6] == ["graph", "fold", "case", "node", "landmark", "error"] and len(table) == 6 * 24
    assert np.mean([float(row["error"]) for row in table if row["case"] != "c29"]) == pytest.approx(prior["mean"], 1e-3)
    assert [row["case"] for row in rows(out / "folds.csv") if row["role"] == "test"] == [f"c{n}" for n in range(24, 30)]
    assert modelgraph.load_graph(out / "graphs" / "toys coupling=drive.yaml").connecting["layout"].coupling == "drive"
    assert (out / "report.html").exists() and list((out / "plots").glob("*.png"))

    assert "holds an evaluation of other graphs" in cli("evaluate", data / "graph.yaml", *lists, "-o", out)[2]
    (out / "errors.csv").write_text("the user's notes")
    assert cli("evaluate", data / "graph.yaml", *lists, *options, "-o", out)[0] == 2
    assert (out / "errors.csv").read_text() == "the user's notes"

    gaps = [np.linalg.norm(shapes[:, 0] - shapes[:, 8], axis=1) / 2 for shapes in (found, truth)]
    assert prior["measures"]["gap"]["bias"] == pytest.approx(np.mean(gaps[0] - gaps[1]), abs=0.01)


def test_cross_validation_prints_tables_of_every_case(cli, toy_folder, tmp_path):
    (cases := tmp_path / "cases.txt").write_text("\n".join(f"c{number:02}" for number in range(14)))
    quick = ["--set", "start=mean", "--set", "defaults.generic.appearance.starts=100", "--jobs", 1]
    one_node = toys.graph(root=str(toy_folder), nodes={"left": {"kind": "generic", "landmarks": "0..7"}})
    (graph := tmp_path / "graph.yaml").write_text(json.dumps(one_node))
    status, printed, _ = cli("evaluate", graph, graph, "--folds", 2, "--cases", cases, *quick)
    sections = {lines[0]: lines[1:] for text in printed.strip().split("\n\n") if (lines := text.splitlines())}
    assert status == 0 and sections["Error of a case, in px"][1].split()[:3] == ["toys", "14", "0"]
    assert len(sections["By node, in px"]) == 1 + 2
    assert sections["Wilcoxon's signed-rank test"][1].startswith("toys (2)  toys")
