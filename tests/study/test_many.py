"""Python as a notebook uses it."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure

import modelgraph
from tests.support import toys

MEASURES = ["measures.gap={value: 'x(xray[8]) - x(xray[0])', normal: [0, 26]}", "measures.kind.classes.wide=gap > 0"]


@pytest.fixture(scope="module")
def model(toy_model):
    return toy_model.with_settings(MEASURES)


def test_many_fits_keep_their_order_and_a_failure_its_place(model, toy_folder, tmp_path):
    (broken := tmp_path / "broken.png").write_bytes(b"broken")
    path, array = toy_folder / "images/c25.png", toys.cases(30)[0][24]
    results = model.fit_many(iter([path, broken, array]))
    assert [(one.case, one.status == "failed") for one in results] == [("c25", False), ("broken", True), ("2", False)]
    assert results["c25"].landmarks == pytest.approx(model.fit(path).landmarks)
    assert results[2].landmarks == pytest.approx(model.fit(array).landmarks)
    with pytest.raises(modelgraph.InputError, match=r"broken\.png"):
        results[1].landmarks  # noqa: B018
    assert results.to_frame().gap.isna().tolist() == [False, True, False]
    assert len(results.to_frame("landmarks")) == 48 and len(results[0].to_frame("measures")) == 2
    assert max(len(repr(one)) for one in (model, model.graph, results, *results, results[0].nodes)) < 200


def test_tables_are_those_that_fit_writes(model, toy_model_file, toy_folder, tmp_path):
    pattern = toy_folder / "images/c2{case}.png"
    modelgraph.fit_study(toy_model_file, pattern, tmp_path, settings=MEASURES, jobs=1)
    results = model.fit_many(pattern)
    for table in ("cases", "landmarks"):
        ours, written = results.to_frame(table), pd.read_csv(tmp_path / f"{table}.csv", dtype={"case": str})
        ours = ours.drop(columns=["message", "name"], errors="ignore")
        pd.testing.assert_frame_equal(ours, written[ours.columns], check_dtype=False, atol=1e-3)
    assert set(results.to_frame().kind) == {"wide"} and results[0].measures["kind"] == "wide"


def test_a_plot_is_in_the_landmarks_coordinates(model):
    result, axes = model.fit(toys.cases(1)[0][0]), Figure().subplots()
    assert result.plot(ax=axes) is axes.figure
    assert axes.images[0].get_extent() == [-0.5, 127.5, 127.5, -0.5]
    assert np.asarray(axes.collections[-1].get_offsets()) == pytest.approx(result.nodes["right"].landmarks)


def test_the_example_notebook_finds_what_was_drawn():
    import nbformat
    from nbclient import execute

    notebook = nbformat.read(Path(__file__).parents[2] / "docs/example.ipynb", 4)
    check = "assert found.terms['group'].p < 0.01 < found.terms['age'].p and cases.kind.nunique() == 2"
    notebook.cells.append(nbformat.v4.new_code_cell(check))
    outputs = [output for cell in execute(notebook).cells for output in cell.get("outputs", ())]
    assert sum("image/png" in output.get("data", ()) for output in outputs) == 3


def test_fit_sums_each_subjects_slices(toy_model, toy_folder, tmp_path):
    graph = toy_model.graph.as_mapping() | {"subjects": r"c\d", "measures": {"v": {"value": "area(left)", "sum": True}}}
    replace(toy_model, plan=modelgraph.compile_graph(modelgraph.load_graph(graph))).save(tmp_path / "m.mgmodel")
    cases = ["c00", "c01", "c02", "c10", "c19", "c1x"]
    modelgraph.fit_study(tmp_path / "m.mgmodel", toy_folder / "images", tmp_path / "out", cases=cases, jobs=1)
    sums, slices = (pd.read_csv(tmp_path / "out" / name, index_col=0) for name in ("sums.csv", "cases.csv"))
    assert sums.v["c0"] == pytest.approx(slices.v[:3].sum()) and sums.cases.tolist() == [3, 3]
    assert np.isnan(sums.v["c1"]) and sums.status["c1"] == "failed"
