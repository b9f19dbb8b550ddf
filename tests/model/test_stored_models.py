"""A model that a release stored must open, and fit as it did, in every later one.

The models in `stored/` were trained on the synthetic toys, with each scheme and both appearances that learn.
Never make one anew: a new format version gets a file of its own.
"""

import json
from pathlib import Path

import numpy as np
import pytest

import modelgraph
from modelgraph.io.archive import FORMAT_VERSION

STORED = Path(__file__).with_name("stored")


@pytest.mark.parametrize("version", range(2, FORMAT_VERSION + 1))
def test_a_stored_model_reproduces_its_result(version, tmp_path):
    expected = json.loads((STORED / f"version{version}.json").read_text())
    modelgraph.load_model(STORED / f"version{version}.mgmodel").save(tmp_path / "again")
    model = modelgraph.load_model(tmp_path / "again")
    result = model.fit(STORED / "synthetic.png")
    assert (model.cases, result.status) == (expected["cases"], expected["status"])
    np.testing.assert_allclose(result.landmarks, expected["landmarks"], atol=0.05)
    np.testing.assert_allclose(result.sources["xray"].radius95, expected["radius95"], rtol=0.02)
    assert result.intervals["gap"][:3] == pytest.approx(expected["gap"], abs=0.05)
