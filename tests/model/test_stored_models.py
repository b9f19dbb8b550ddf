"""A model that a release stored must open, and fit as it did, in every later one.

The models in `stored/` were trained on synthetic data, with each scheme and both appearances that learn. The expected
values are those of the release that wrote them. Never make one anew: a new format version gets files of its own.
"""

import json
from pathlib import Path

import numpy as np
import pytest

import modelgraph

STORED = Path(__file__).with_name("stored")


@pytest.fixture(params=["as stored", "saved again"])
def opened(request, tmp_path):
    def load(name):
        model = modelgraph.load_model(STORED / f"{name}.mgmodel")
        if request.param == "as stored":
            return model
        model.save(tmp_path / "again.mgmodel")
        return modelgraph.load_model(tmp_path / "again.mgmodel")

    return load


@pytest.mark.parametrize("name", sorted(path.stem for path in STORED.glob("version*.json")))
def test_a_stored_model_reproduces_its_result(name, opened):
    expected, model = json.loads((STORED / f"{name}.json").read_text()), opened(name)
    result = model.fit(STORED / expected["image"])
    [points] = result.sources.values()
    assert (model.cases, result.status) == (expected["cases"], expected["status"])
    np.testing.assert_allclose(points.landmarks, expected["landmarks"], atol=0.05)
    np.testing.assert_allclose(points.radius95, expected["radius95"], rtol=0.02)
    for name, (value, _, high) in expected["measures"].items():
        found = result.intervals[name]
        assert found.value == pytest.approx(value, abs=0.05, rel=1e-3)
        # Format 2 calibrated on fits that had seen their own shapes, so its intervals are widened.
        assert 0.99 <= (found.high - found.value) / (high - value) < 2


def test_a_stored_model_of_shapes_alone_gives_the_same_region(opened):
    summary = modelgraph.explore(opened("version2_shapes"), "long").summary()
    assert (summary["nodes_inside"], summary["cases"], summary["cases_inside"]) == (214, 12, 7)
    assert summary["population_share"] == pytest.approx(0.4599, abs=1e-3)
    assert summary["measures"]["length"]["cases_range"] == pytest.approx((43.35898, 62.80724))
