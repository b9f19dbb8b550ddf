"""Measures against closed forms, and what is said of wrong ones."""

import json
import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial import ConvexHull
from scipy.spatial.transform import Rotation

from modelgraph import InputError, load_graph
from modelgraph.data.dataset import Labelled, SourceData, anatomy_of
from modelgraph.measures import geometry
from modelgraph.measures.blend import Blend
from modelgraph.measures.groups import resolve_groups
from modelgraph.measures.measuring import Measures
from modelgraph.shape.anatomy import Anatomy, Layout
from modelgraph.spec.functions import FUNCTIONS
from tests.support.ellipsoids import ellipsoid

BOX = np.array([[1.0, 2], [5, 2], [5, 5], [1, 5]])
ARC = 7 * np.c_[np.cos([0.1, 0.5, 0.8, 2]), np.sin([0.1, 0.5, 0.8, 2])] + [20, -3]
FLAT = {
    "sources": {"xray": {"names": {"a": 0, "b": 1, "c": 2, "is": 3, "top left": 0}}},
    "nodes": {
        "box": {"kind": "generic", "landmarks": "0..3", "outline": "closed"},
        "arc": {"kind": "generic", "landmarks": "4..7"},
        "both": {"kind": "connecting", "connects": ["box", "arc"]},
    },
    "groups": {"diagonal": {"landmarks": [2, 0]}},
}
WHOLE = {"sources": {"xray": {}}, "nodes": {"all": {"kind": "generic"}}}
MESH = WHOLE | {"sources": {"xray": {"landmarks": "{case}.ply"}}}


def bound(document, points, measures, faces=None):
    graph = load_graph(document | {"measures": measures})
    data = SourceData({"": Labelled(points)}, "mm", faces)
    anatomies = {name: anatomy_of(graph, name, data) for name in graph.generic}
    return Measures(graph, Layout(anatomies, {"xray": points.shape[1]}, {"xray": "mm"}), resolve_groups(graph))


@pytest.mark.parametrize(
    ("text", "expected", "unit"),
    [
        ("distance(a, c)", 5, "mm"),
        ("distance('top left', xray[c]) + length(c - a)", 10, "mm"),
        ("distance_to_line(b, a, c)", 2.4, "mm"),
        ("distance_to_line(is, a, a + axis(diagonal))", 2.4, "mm"),
        ("signed_distance_to_line(b, a, c)", 2.4, "mm"),  # to the left of the way from a to c, as displayed
        ("signed_distance_to_line(is, a, c)", -2.4, "mm"),
        ("distance(a, project(b, a, c))", 3.2, "mm"),
        ("dot(b - a, c - a)", 16, "mm²"),
        ("dot(is - b, axis(a, c))", -1.4, "mm"),
        ("distance(intersection(a, c, b, is), vector(3, 3.5))", 0, "mm"),
        ("x(intersection(a, b, is, c))", np.nan, "mm"),
        ("sin(angle(b, a, c)) + 10 * cos(angle(b, a, c)) + 100 * tan(angle(b, a, c))", 83.6, ""),
        ("distance(a, c) * sin(30)", 2.5, "mm"),
        ("angle(b, a, c)", math.degrees(math.atan(0.75)), "°"),
        ("angle(b - a, a - b)", 180, "°"),
        ("signed_angle(b - a, a - b)", 180, "°"),
        ("signed_angle(b - a, is - a)", -90, "°"),  # right, then down the screen, is clockwise
        ("signed_angle(vector(1, 0), perpendicular(b - a))", 90, "°"),
        ("y(perpendicular(b - a))", -4, "mm"),
        ("x((a + c) / 2) + 10 * y(mean(box))", 38, "mm"),
        ("x(mean(box, a, a))", 3, "mm"),  # a landmark counts once
        ("x(mean(b, (a + is) / 2))", 3, "mm"),
        ("width(box) / height(xray[1..2])", 4 / 3, ""),
        ("width(both)", ARC[0, 0] - 1, "mm"),
        ("length(box)", 14, "mm"),
        ("area(box)", 12, "mm²"),
        ("sqrt(area(box) / 3)", 2, "mm"),
        ("length(box) ** 2 / area(box)", 196 / 12, ""),
        ("angle(a, b, c) / width(box)", 22.5, "°/mm"),
        ("x(axis(diagonal))", -0.8, ""),
        ("x(axis(a, c))", 0.8, ""),
        ("radius(arc)", 7, "mm"),
        ("distance(circle_center(arc), vector(20, -3))", 0, "mm"),
        ("x(arc[1]) - x(xray[5])", 0, "mm"),
        ("max(x(a), x(b), 2) - min(abs(-y(c)), 9)", 0, "mm"),
        ("-2 ^ 2 + 12 / 2 / 3 − 1 - 1", -4, ""),
        ("0.5 * width(box) + 0.1 * angle(a, b, c)", 11, ""),
        ("radius(a, c, (a + c) / 2)", np.nan, "mm"),
        ("angle(a - a, b - a)", np.nan, "°"),
        ("x(a) / (x(b) - x(c))", np.nan, ""),
    ],
)
def test_in_2d(text, expected, unit):
    points = np.vstack([BOX, ARC])
    measures = bound(FLAT, points, {"m": text})
    assert measures({"xray": points})["m"] == pytest.approx(expected, abs=1e-9, nan_ok=True)
    assert measures.units == {"m": unit}


def test_in_3d():
    points, faces = ellipsoid([5, 5, 5])
    points, hull = points + np.array([100, 200, 300]), ConvexHull(points)
    wanted = {
        "volume(all)": hull.volume,
        "area(all)": hull.area,
        "radius(xray[0..20])": 5,
        "z(sphere_center(xray[0..20]))": 300,
        "depth(all)": np.ptp(points[:, 2]),
    }
    measures = bound(MESH, points, {f"m{i}": text for i, text in enumerate(wanted)}, faces)
    assert list(measures({"xray": points}).values()) == pytest.approx(list(wanted.values()))
    assert list(measures.units.values()) == ["mm³", "mm²", "mm", "mm", "mm"]
    with pytest.raises(InputError, match='"all" has no closed surface'):
        bound(MESH, points, {"v": "volume(all)"}, faces[1:])


def test_a_tilted_circle_and_outline_in_3d():
    turn = Rotation.from_rotvec([0.4, -0.7, 0.2])
    points = turn.apply(np.pad(np.vstack([BOX, ARC]), ((0, 0), (0, 1))))
    texts = {"r": "radius(arc)", "c": "x(circle_center(arc))", "s": "x(sphere_center(arc))", "area": "area(box)"}
    found = bound(FLAT, points, texts)({"xray": points})
    assert list(found.values()) == pytest.approx([7, turn.apply([20, -3, 0])[0], np.nan, 12], nan_ok=True)


@pytest.mark.parametrize("way", [1, -1])
def test_an_outline_inside_another_is_a_hole(way):
    square = np.array([[-1.0, -1], [1, -1], [1, 1], [-1, 1]])
    points = np.vstack([2 * square[::way], 3 * square, square, square + 9])  # hole, outside, island, and one apart
    anatomy = Anatomy("xray", np.arange(16), list(np.arange(16).reshape(4, 4)), True)
    graph = load_graph(WHOLE | {"defaults": {"generic": {"outline": "closed"}}, "measures": {"a": "area(all)"}})
    measures = Measures(graph, Layout({"all": anatomy}, {"xray": 2}, {"xray": "px"}), {})
    assert measures({"xray": points})["a"] == pytest.approx(36 - 16 + 4 + 4)
    assert measures.units["a"] == "px²"


def test_a_split_node_gives_a_value_for_each_part():
    tilts = np.radians([5, -12, 20])
    points = np.array([[[0, 10 * i], [np.cos(t), 10 * i - np.sin(t)]] for i, t in enumerate(tilts)]).reshape(6, 2)
    nodes = {"spine": {"kind": "generic", "landmarks": "0..5", "split": ["T1", "T2", "T3"]}}
    texts = {
        "cobb": "max(_tilt) - min(_tilt)",
        "_tilt": "signed_angle(vector(1, 0), spine[1] - spine[0])",
        "lean": "_tilt - mean(_tilt)",
        "kink": "lean_T3 - _tilt_T2",
        "tall": "height(spine[0])",
    }
    found = bound(WHOLE | {"nodes": nodes}, points, texts)({"xray": points})
    third = 13 / 3
    leans = {"lean_T1": 5 - third, "lean_T2": -12 - third, "lean_T3": 20 - third}
    assert found == pytest.approx({"cobb": 32, **leans, "kink": 32 - third, "tall": 20})


def test_leading_axes_missing_landmarks_and_what_is_read():
    points = np.vstack([BOX, ARC])
    texts = {"box": "area(box)", "ratio": "radius(arc) / x(b - a)", "off": "(width(arc) - 5) / width(arc)"}
    measures = bound(FLAT, points, texts)
    many = points * np.arange(1.0, 7).reshape(2, 3, 1, 1)
    many[1, 2, 5] = np.nan
    found = measures({"xray": many})
    assert found["box"] == pytest.approx(12 * np.arange(1, 7).reshape(2, 3) ** 2)
    assert found["ratio"].ravel() == pytest.approx([1.75] * 5 + [np.nan], nan_ok=True)
    assert [name for name in measures.names if not measures.has_scale(name, {"xray": ""})] == ["box", "off"]
    assert measures.reads["ratio"]["xray"].tolist() == [0, 1, 4, 5, 6, 7]
    with pytest.raises(InputError, match="read landmark 7"):
        measures({"xray": BOX})


@pytest.mark.parametrize("function", [geometry.mean, geometry.sphere_center, geometry.radius, geometry.axis, "volume"])
def test_a_blends_polynomials_give_what_its_points_do(function):
    random, (points, faces) = np.random.default_rng(0), ellipsoid([9, 5, 4])
    basis = np.vstack([[points + 50], random.normal(0, 0.4, (3, *points.shape))])
    blend = Blend(np.insert(random.normal(size=(7, 3)), 0, 1, axis=1), basis)
    shapes = np.einsum("mk,knd->mnd", blend.weights, basis)
    arguments = (faces, True) if function == "volume" else (np.arange(40),)
    compute = geometry.over_faces if function == "volume" else function
    assert compute(blend, *arguments) == pytest.approx(compute(shapes, *arguments))
    assert (blend.made is None) == (function is not geometry.axis)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("width(bax)", 'named "bax". Did you mean "box"?'),
        ("distnce(a, b)", 'Did you mean "distance"?'),
        ("distance(a)", "distance takes 2 arguments, but has 1"),
        ("distance(a, box)", "expected a point, but found a set of points"),
        ("angle(a, b)", "expected a vector, but found a point"),
        ("distance(a + b, c)", "found a sum of points"),
        ("width(box) + angle(a, b, c)", "a length cannot be added to or compared with an angle"),
        ("area(box) - length(box)", "an area cannot be added"),
        ("area(arc)", "`outline: closed`"),
        ("volume(box)", "has no closed surface"),
        ("length(diagonal)", "length takes a generic node"),
        ("radius(diagonal)", "needs 3 or more points, but has 2"),
        ("width()", "needs 2 or more points"),
        ("x(box[4])", '"box" has 4 landmarks'),
        ("x(box[-1])", '"-1" is not a landmark'),
        ("x(xray[8])", "has landmark 8, so a fit cannot measure it"),
        ("z(vector(1, 2))", "for 3D only"),
        ("b - a", 'Name it "_m"'),
        ("x(a) < 3", "belongs in a region"),
        ("m + 1", "depends on itself: m → m"),
        ("x(a) * 2,5", "decimals with a point"),
        ("distance(a, b", 'ends where ")" should follow'),
        ("x(a) / 0", "divides by zero"),
        ("9 ^ 9 ^ 9 ^ 9", "not a finite number"),
        ("__import__('os').getcwd()", 'found "."'),
        ("(" * 50 + "1" + ")" * 50, "nested at most 40 deep"),
        ("1+" * 3000 + "1", "at most 4,000 characters"),
    ],
    ids=lambda text: text[:24],
)
def test_a_fault_is_found_with_no_data(text, message):
    with pytest.raises(InputError) as error:
        load_graph(FLAT | {"measures": {"m": text}})
    assert message in str(error.value)


def test_the_deepest_and_longest_that_are_allowed_work():
    chain = {f"_m{i}": f"_m{i + 1} + _m{i + 1} / 1e9" for i in range(1500)} | {"_m1500": "x(b)"}
    texts = {"deep": "abs(" * 39 + "x(b)" + ")" * 39, "long": "x(a)+" * 700 + "1", "chain": "_m0"} | chain
    points = np.vstack([BOX, ARC])
    assert list(bound(FLAT, points, texts)({"xray": points}).values()) == pytest.approx([5, 701, 5], rel=1e-5)


def test_all_faults_come_together_with_their_lines(tmp_path, cli):
    (path := tmp_path / "g.yaml").write_text(
        "sources: {ap: {names: [tip]}, side: {names: [tip]}}\n"
        "nodes: {front: {kind: generic, source: ap}, back: {kind: generic, source: side}}\n"
        "measures:\n"
        "  one: two + 1\n"
        "  two: one + 1\n"
        "  gap: distance(ap[0], side[0])\n"
        "  which: x(tip)\n"
        "  follows: gap * 2\n"
        "  fine: width(front) / width(back)\n"
        "  status: width(front)\n"
    )
    status, _, told = cli("check", "--no-data", path)
    assert status == 2
    assert sorted(line.removeprefix(f"{path}:").split(":")[0] for line in told.splitlines()) == ["10", "4", "6", "7"]
    for words in ("one → two → one", 'mixes points of "ap" and "side"', "could be the landmark ap[tip]", "column"):
        assert words in told


def test_millimetres_are_never_mixed_with_pixels():
    nodes = {name: {"kind": "generic", "source": name} for name in "pq"}
    graph = load_graph({"sources": {"p": {}, "q": {}}, "nodes": nodes, "measures": {"m": "width(p) / width(q)"}})
    layout = Layout({name: Anatomy(name, np.arange(4)) for name in "pq"}, {"p": 2, "q": 2}, {"p": "mm", "q": "mm"})
    assert Measures(graph, layout, {})({"p": 2 * BOX, "q": BOX})["m"] == 2
    assert np.isnan(Measures(graph, layout, {})({"p": BOX})["m"])
    with pytest.raises(InputError, match="mixes lengths in mm and in px"):
        Measures(graph, layout._replace(units={"p": "mm", "q": "px"}), {})


@pytest.mark.parametrize(
    ("content", "outcome"),
    [
        (json.dumps({"head": [3, 1.0, 3]}), [3, 1]),
        ("\ufeff[2, 0]", [2, 0]),
        ('{"haed": [1]}', 'Did you mean "haed"'),
        ('{"head": [1], "head": [2]}', '"head" twice'),
        ('{"head": [1, -2]}', "holds -2"),
        ('{"head": [1,', "is not JSON"),
    ],
)
def test_groups_from_files(tmp_path, content, outcome):
    (tmp_path / "groups.json").write_text(content, "utf-8")
    graph = load_graph(WHOLE | {"groups": {"head": {"file": "groups.json"}}}, root=tmp_path)
    if isinstance(outcome, list):
        assert resolve_groups(graph)["head"][1].tolist() == outcome
    else:
        with pytest.raises(InputError, match=rf"groups\.json.*{outcome}"):
            resolve_groups(graph)


def _calls(inner):
    names = st.sampled_from(sorted(FUNCTIONS))
    call = st.builds(lambda name, given: f"{name}({', '.join(given)})", names, st.lists(inner, max_size=3))
    return call | st.builds("({} {} {})".format, inner, st.sampled_from([*"+-*/^<", "and"]), inner)


_WORDS = st.sampled_from(["a", "b", "(b - a)", "box", "arc", "arc[0]", "both", "0", "2", "-a", "x(c)"])


@given(st.lists(st.recursive(_WORDS, _calls, max_leaves=4) | st.text("ab[]().,'0e-+ ^", max_size=6), min_size=20))
def test_any_text_is_computed_or_refused(texts):
    points = np.vstack([BOX, ARC])
    for text in texts:
        try:
            measures = bound(FLAT, points, {"m": text})
        except InputError as error:
            assert "measures.m" in str(error)
        else:
            assert measures({"xray": np.array([points, points])})["m"].shape == (2,)
