"""A model that a release stored must open, and fit as it did, in every later one.

`stored/version1.mgmodel` was trained on the synthetic toys, with each scheme and both appearances that learn.
Never make it anew: a new format version gets a file of its own.
"""

import json
from pathlib import Path

import numpy as np
import pytest

import modelgraph

STORED = Path(__file__).with_name("stored")


def test_a_version_1_model_reproduces_its_result():
    expected = json.loads((STORED / "version1.json").read_text())
    model = modelgraph.load_model(STORED / "version1.mgmodel")
    result = model.fit(STORED / "synthetic.png")
    assert (model.cases, result.status) == (expected["cases"], expected["status"])
    np.testing.assert_allclose(result.landmarks, expected["landmarks"], atol=0.05)
    np.testing.assert_allclose(result.sources["xray"].radius95, expected["radius95"], rtol=0.02)
    assert result.intervals["gap"][:3] == pytest.approx(expected["gap"], abs=0.05)
