"""Units, reference ranges, classes and sums."""

import numpy as np
import pytest
from scipy.stats import norm

from modelgraph import InputError, load_graph
from modelgraph.measures import geometry
from modelgraph.measures.sums import Addend, sum_rows
from modelgraph.model.measured import intervals, measure_cells
from modelgraph.model.record import CaseRecord
from modelgraph.uncertainty.intervals import Sampled
from tests.measures.test_measures import ARC, BOX, FLAT, bound

POINTS = np.vstack([BOX, ARC])
CLINICAL = {
    "gap": {"value": "x(b) - x(a)", "normal": [3, 5]},
    "size": {"classes": {"large": "gap > 5", "some": "gap > 3.5", "never": "gap > 6"}, "otherwise": "small"},
    "inside": {"value": "area(box) / 100", "unit": "cm²"},
    "half": "inside / 2",
    "odd": "inside / gap",
    "corner": {"value": "angle(a, b, c)", "unit": "deg"},
}


def fitted(measures, units="mm", sd=1.0, grade=1):
    """The only error is that of x(b), at the quantiles of a Gaussian."""
    residuals = np.zeros((999, *POINTS.shape))
    residuals[:, 1, 0] = sd * norm.ppf(np.arange(1, 1000) / 1000)
    return intervals(measures, {"xray": Sampled(POINTS, residuals, 999, np.full(len(POINTS), grade), units, True)})


def test_probabilities_are_those_of_the_error():
    measures = bound(FLAT, POINTS, CLINICAL)
    cells = measure_cells(measures, fitted(measures))
    assert cells["gap_abnormal"] == pytest.approx(2 * norm.cdf(-1), abs=0.003)
    assert cells["size"] == "some"
    assert cells["size_probability"] == pytest.approx(norm.cdf(1) - norm.cdf(-0.5), abs=0.003)
    assert [key for key in cells if key.startswith("size")] == ["size", "size_probability", "size_evidence"]
    assert fitted(measures, sd=0, grade=0)["size"].probability == 1
    assert measure_cells(measures, {}) == dict.fromkeys(cells)


def test_a_stated_unit_converts_nothing_and_needs_its_spacing():
    measures = bound(FLAT, POINTS, CLINICAL)
    found = fitted(measures)
    assert found["inside"].value == pytest.approx(0.12)
    assert [found[name].unit for name in ("inside", "half", "odd", "corner")] == ["cm²", "cm²", "", "deg"]
    assert [name for name, one in fitted(measures, "px").items() if np.isnan(one.value)] == ["inside", "half", "odd"]


def test_a_class_is_blank_where_its_criterion_is_undefined_or_none_holds():
    classes = {
        "u": {"classes": {"x": "radius(a, c, (a + c) / 2) > 1"}, "otherwise": "y"},
        "n": {"classes": {1: "x(a) > 9"}},
    }
    found = fitted(bound(FLAT, POINTS, classes))
    assert [(one.category, np.isnan(one.probability)) for one in found.values()] == [("", True)] * 2


def test_a_record_keeps_classes_and_reads_one_without_them():
    found = fitted(bound(FLAT, POINTS, CLINICAL))
    stored = CaseRecord("a", "ok", intervals=found).as_mapping()
    np.testing.assert_equal(CaseRecord.from_mapping(stored).intervals, found)
    stored["intervals"] = {"gap": [4, 3, 5, "mm", "seen"]}
    assert CaseRecord.from_mapping(stored).intervals["gap"].category is None


def test_a_setting_adds_a_range_to_a_bare_expression():
    graph = load_graph(FLAT | {"measures": {"gap": "x(b)", "top": "y(a)"}}, ["measures.gap.normal=[1, 2]"])
    assert graph.as_mapping()["measures"] == {"gap": {"value": "x(b)", "normal": [1, 2]}, "top": "y(a)"}


@pytest.mark.parametrize(
    ("definition", "message"),
    [
        ({"unit": "mm"}, "either a `value` or `classes`"),
        ({"value": "x(a)", "normal": [5, 2]}, r"Write \[2, 5\]"),
        ({"value": "x(a)", "normal": 5}, "two numbers"),
        ({"value": "x(a)", "units": "mm"}, 'Did you mean "unit"'),
        ({"value": "x(a)", "sum": True}, "needs `subjects`"),
        ({"value": "x(a)", "otherwise": "I"}, "goes with `classes`"),
        ({"classes": {"I": "x(a)"}}, 'criterion of "I" is a number'),
        ("kind + 1", "found a class"),
        ("sin(x(a))", "takes an angle"),
        ("dot(a, b)", "expected a vector"),
    ],
)
def test_a_wrong_definition_is_named(definition, message):
    with pytest.raises(InputError, match=message):
        load_graph(FLAT | {"measures": {"kind": {"classes": {"I": "x(a) > 1"}}, "m": definition}})


def test_skew_lines_meet_midway():
    ends = np.array([[0.0, 0, 0], [2, 2, 0], [5, 0, 4], [5, 1, 4]])[:, None]
    assert geometry.intersection(*ends)[0] == pytest.approx([5, 5, 2])


def test_a_sum_is_blank_if_a_slice_is_missing():
    slices = [("p1", "ok", 2), ("p2", "ok", 5), ("p1", "review", 3)]
    cases = [Addend(subject, status, {"v": (v, v - 1, v + 1, "mL")}) for subject, status, v in slices]
    header, first, second = sum_rows(["v"], [*cases, Addend("p2", "failed", {})])
    assert header == ["subject", "cases", "status", "v", "v_low", "v_high", "v_unit"]
    assert first == ["p1", 2, "review", 5, 3, 7, "mL"]
    assert second[:3] == ["p2", 2, "failed"] and np.isnan(second[3])
