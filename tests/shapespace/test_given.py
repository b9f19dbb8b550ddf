"""Populations with given covariates, and models without their file of cases."""

import json
import shutil

import numpy as np
import pandas as pd
import pytest
from scipy.stats import norm

import modelgraph
from modelgraph.shapespace import cover

_RANDOM = np.random.default_rng(0)
PEOPLE = pd.DataFrame({"sex": [*"FM"] * 20}, [f"p{i:02}" for i in range(40)])
PEOPLE["height_m"] = _RANDOM.normal(1.65, 0.07, 40) + 0.12 * (PEOPLE.sex == "M")
PEOPLE["span"] = 30 * PEOPLE.height_m + 4 * (PEOPLE.sex == "M") + _RANDOM.normal(0, 1, 40)
GIVEN = ["--given", "sex=f,height_m=1.6"]


@pytest.fixture(scope="module")
def file(tmp_path_factory):
    folder = tmp_path_factory.mktemp("people")
    PEOPLE.to_csv(folder / "people.csv", index_label="case")
    graph = {
        "root": str(folder),
        "covariates": "people.csv",
        "sources": {"xray": {"spacing": 1}},
        "nodes": {"box": {"kind": "generic", "shape": {"align": "rigid"}}},
        "measures": {"span": "distance(box[0], box[1])"},
        "regions": {"short": {"space": "box", "where": "span < 48.5"}},
    }
    corners, random = np.array([[0, 0], [1, 0], [1, 1], [0, 1]]), np.random.default_rng(1)
    shapes = {case: corners * [span, random.normal(20, 1)] for case, span in PEOPLE.span.items()}
    modelgraph.train(graph, landmarks=shapes).save(folder / "box.mgmodel")
    return folder / "box.mgmodel"


@pytest.fixture(scope="module")
def regression():
    """The span of a woman of 1.6 m, by statsmodels, and the standard error of its mean."""
    from statsmodels.formula.api import ols

    fit = ols("span ~ sex + height_m", PEOPLE).fit()
    predicted = fit.get_prediction({"sex": ["F"], "height_m": [1.6]})
    return norm(predicted.predicted_mean[0], fit.scale**0.5), predicted.se_mean[0]


def test_explore_follows_the_regression_and_names_the_women_that_fit(cli, file, regression, tmp_path):
    status, printed, _ = cli("explore", file, *GIVEN, "--json", "-o", tmp_path)
    found, (spans, error) = json.loads(printed), regression
    assert status == 0 and found["population_share"] == pytest.approx(spans.cdf(48.5), abs=0.005)
    assert found["population_interval"] == pytest.approx(spans.cdf(48.5 + np.array([-2, 2]) * error), abs=0.07)
    assert found["fitting_cases"] == list(PEOPLE.query("sex == 'F' and span < 48.5").index) and found["cases"] == 20
    assert ", ".join(PEOPLE.query("span < 48.5").index) in cli("explore", file)[1]


def test_sizes_and_samples_are_of_the_given_people(cli, file, regression, tmp_path):
    spans = regression[0]
    best = cover(modelgraph.load_model(file), "span", 1, 1, given={"sex": "F", "height_m": 1.6})
    assert best.population_share == pytest.approx(2 * spans.cdf(spans.mean() + 1) - 1, abs=0.005)
    assert cli("shapes", file, "box", "-o", tmp_path, "--sample", 99, *GIVEN)[0] == 0
    samples = [np.loadtxt(path, delimiter=",", skiprows=1)[:, 1:] for path in tmp_path.glob("box_sample_*.csv")]
    drawn = [np.linalg.norm(points[0] - points[1]) for points in samples]
    assert (np.mean(drawn), np.std(drawn)) == pytest.approx((spans.mean(), spans.std()), abs=0.3)


def test_scores_have_names_and_the_shapes_units(cli, file, tmp_path):
    cli("shapes", file, "box", "-o", tmp_path)
    scores = pd.read_csv(tmp_path / "box_scores.csv", index_col="case")
    assert list(scores.index) == list(PEOPLE.index)
    assert scores.mode_1.std() == pytest.approx(PEOPLE.span.std(), rel=0.01)  # four corners each move by half


@pytest.mark.parametrize(
    ("given", "message"),
    [("sex=X", "Choose from: F, M"), ("height_m=160", "Check its unit"), ("hieght_m=1", "height_m"), ("sex", "sex=F")],
)
def test_a_wrong_condition_is_refused(cli, file, given, message):
    status, _, messages = cli("explore", file, "--given", given)
    assert status == 2 and message in messages


def test_without_its_cases_a_model_shows_none(cli, file, tmp_path):
    alone, out = shutil.copy(file, tmp_path), tmp_path / "out"
    status, printed, messages = cli("explore", alone, "--json", "-o", out)
    found = json.loads(printed)
    assert status == 0 and ".mgcases" in messages and not {"cases_inside", "fitting_cases"} & found.keys()
    assert found["measures"]["span"]["cases_range"] == [None, None]
    assert found["population_share"] == pytest.approx(norm(PEOPLE.span.mean(), PEOPLE.span.std()).cdf(48.5), abs=0.01)
    assert "real cases" not in cli("explore", alone, "--cover", "span", "--sizes", 2, "--tolerance", 1, "-o", out)[1]
    assert ".mgcases" in cli("shapes", alone, "box", "-o", out)[2] and ".mgcases" in cli("explore", alone, *GIVEN)[2]
    assert {path.name for path in out.glob("box_*")} == {"box_mean.csv", "box_modes.csv", "box_modes.png"}
