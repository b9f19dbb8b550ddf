import csv
import io
import json
import re

import numpy as np
from hypothesis import example, given
from hypothesis import strategies as st

from modelgraph.io.spreadsheet import csv_bytes, unguarded
from modelgraph.model.record import CaseRecord
from tests.support import toys


@given(st.text("=+-@'\";, \t\r\na1é", min_size=1, max_size=8))
@example("a;=1+1")
@example("'=1")
def test_no_cell_starts_a_formula_and_the_text_comes_back(text):
    written = csv_bytes([["first", text]]).decode()
    ((_, cell),) = csv.reader(io.StringIO(written, newline=""))
    assert not any(piece.lstrip(' "').startswith(tuple("=+-@")) for piece in re.split("[;\t\r\n]", cell))
    assert unguarded(cell.strip()) == text


def test_numbers_stay_numbers_and_the_unknown_is_blank():
    assert csv_bytes([[-1.5, np.float32(2), -3, np.nan, None, "-1"]]) == b"-1.5,2,-3,,,'-1\r\n"


def test_a_record_survives_strict_json(toy_model):
    result = toy_model.fit(toys.cases(1, seed=1)[0][0])
    result.sources["xray"].landmarks[2] = np.nan
    text = json.dumps(CaseRecord.of("a", result, {}).as_mapping(), allow_nan=False)
    record = CaseRecord.from_mapping(json.loads(text))
    np.testing.assert_allclose(record.sources["xray"].landmarks, result.landmarks, atol=1e-3)
    assert [stage.name for stage in record.stages] == [stage.name for stage in result.stages]
