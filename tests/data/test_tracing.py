"""Outlines traced with any number of clicks give corresponding points."""

import json

import numpy as np
import pytest

import modelgraph
from modelgraph.data.proposal import propose
from modelgraph.errors import InputError
from modelgraph.shape.correspondence.curves import corresponding_points
from modelgraph.spec import load_graph
from tests.support.studies import CASES, SHAPES, graph_of, loaded

SQUARE = np.array([[10.0, 10], [50, 10], [50, 50], [10, 50]])
EIGHT = [[10, 10], [30, 10], [50, 10], [50, 30], [50, 50], [30, 50], [10, 50], [10, 30]]
CLOSED = {"outline": "closed", "points": 8}


def clicks(corners, random, closed=True):
    """The corners, and a few more along each side."""
    ends = np.roll(corners, -1, 0) if closed else corners[1:]
    sides = [
        a + np.append(0, np.sort(random.random(random.integers(4))))[:, None] * (b - a)
        for a, b in zip(corners, ends, strict=False)
    ]
    return np.vstack(sides + [corners[-1:]] * (not closed))


def egg(angles, lobe=0.2):
    return np.c_[50 * np.cos(angles), 30 * np.sin(angles)] * (1 + lobe * np.sin(3 * angles + 1))[:, None]


def loosely(random, start=0.0):
    return (
        start
        + (np.arange(count := random.integers(50, 90)) + np.append(0, random.random(count - 1) - 0.5))
        * 2
        * np.pi
        / count
    )


def turned(points, angle):
    return points @ [[np.cos(angle), np.sin(angle)], [-np.sin(angle), np.cos(angle)]]


def write_labelme(folder, shapes_of):
    for place in range(6):
        shapes = [{"label": label, "points": points.tolist()} for label, points in shapes_of(place)]
        (folder / f"{place}.json").write_text(json.dumps({"shapes": shapes}))


@pytest.mark.parametrize("lobe", [0, 0.2])
@pytest.mark.parametrize("dimension", [2, 3])
def test_one_outline_traced_from_anywhere_and_either_way_round_gives_one_shape(lobe, dimension):
    random = np.random.default_rng(0)
    curves = [egg(loosely(random, random.uniform(0, 7))[:: random.choice([1, -1])], lobe) for _ in range(12)]
    points = corresponding_points([np.pad(own, ((0, 0), (0, dimension - 2))) for own in curves], 30, True)
    assert np.abs(points - points.mean(0)).max() < 0.7


def test_first_clicks_stay_first_in_shapes_that_vary_and_lie_any_way():
    random = np.random.default_rng(0)
    curves = [turned(egg(loosely(random), random.uniform(0.1, 0.3)), random.uniform(0, 7)) for _ in range(20)]
    np.testing.assert_allclose(corresponding_points(curves, 30, True)[:, 0], [own[0] for own in curves])


def test_starts_that_are_only_roughly_alike_give_no_false_shape():
    random = np.random.default_rng(0)
    points = corresponding_points([egg(loosely(random, random.uniform(-0.1, 0.1))) for _ in range(12)], 30, True)
    assert np.abs(points - points.mean(0)).max() < 0.7


def test_an_open_curve_traced_from_the_other_end_is_turned_round_but_one_that_bends_the_other_way_is_not():
    along = np.linspace(-1, 1, 30)
    curves = [np.c_[bend * (1 - along**2), along] for bend in np.linspace(-0.3, 0.3, 8)]
    curves[2] = curves[2][::-1]
    np.testing.assert_allclose(corresponding_points(curves, 5, False)[:, 0], [[0, -1]] * 8)


@pytest.mark.parametrize("landmarks", [None, "0..7"])
def test_a_file_of_clicks_alone(tmp_path, landmarks):
    random = np.random.default_rng(0)
    for place in range(6):
        np.savetxt(tmp_path / f"{place}.txt", clicks(SQUARE + place, random))
    found = loaded(tmp_path, {"bone": CLOSED | {"landmarks": landmarks}}, images=None, landmarks="{case}.txt")
    np.testing.assert_allclose(found, [np.add(EIGHT, place) for place in range(6)])


def test_named_outlines_beside_named_points_in_any_order(tmp_path):
    random = np.random.default_rng(0)

    def shapes(place):
        drawn = [("Left lung", clicks(SQUARE + place, random)), ("right", clicks(2 * SQUARE + place, random))]
        drawn += [("apex", np.array([[3.0, place]])), ("unused", clicks(SQUARE, random))]
        return [drawn[i] for i in random.permutation(4)]

    write_labelme(tmp_path, shapes)
    nodes = {"left": CLOSED | {"landmarks": "left_lung"}, "right": CLOSED, "top": {"landmarks": "apex"}}
    found = loaded(tmp_path, nodes, images=None, landmarks="{case}.json", names=["apex"])
    np.testing.assert_allclose(found[2], np.vstack([[3, 2], np.add(EIGHT, 2), np.multiply(EIGHT, 2) + 2]))
    with pytest.raises(InputError, match=r'no outline or landmark named "rigth"\. Did you mean "right"'):
        loaded(tmp_path, {"a": CLOSED | {"landmarks": "rigth"}}, images=None, landmarks="{case}.json")
    with pytest.raises(InputError, match="must name its outline"):
        loaded(tmp_path, {"a": CLOSED}, images=None, landmarks="{case}.json")


@pytest.mark.parametrize("curve", ["2..6", "curve 1", None, "unused"])
def test_tps_curves_after_fixed_landmarks(tmp_path, curve):
    random, text = np.random.default_rng(0), ""
    for place in range(6):
        rows = [f"{x} {-y}\n" for x, y in clicks(SQUARE[:3] + place, random, False)]
        text += f"LM=2\n{place} -2\n3 -4\nCURVES=1\nPOINTS={len(rows)}\n{''.join(rows)}ID={place}\n"
    (tmp_path / "all.tps").write_text(text)
    traced = {} if curve == "unused" else {"edge": {"landmarks": curve, "outline": "open", "points": 5}}
    found = loaded(tmp_path, {"fixed": {"landmarks": "0..1"}} | traced, images=None, landmarks="all.tps")
    np.testing.assert_allclose(found[1], np.vstack([[1, 2], [3, 4], np.add(EIGHT[:5], 1)])[: 7 if traced else 2])


def test_an_outline_that_is_read_by_index_is_kept_wherever_it_was_drawn(tmp_path):
    random = np.random.default_rng(0)

    def shapes(place):
        drawn = [("a", SQUARE + place), ("b", 2 * SQUARE + place)]
        return [*drawn[:: -1 if place == 2 else 1], ("unused", clicks(SQUARE, random))]

    write_labelme(tmp_path, shapes)
    found = loaded(tmp_path, {"first": {"landmarks": "0..3"}}, images=None, landmarks="{case}.json")
    np.testing.assert_allclose(found[2, :4], SQUARE + 2)


def test_a_mirrored_node_is_matched_with_its_twin(tmp_path):
    random = np.random.default_rng(0)
    write_labelme(
        tmp_path, lambda _: [("a", egg(loosely(random))), ("b", egg(loosely(random, 2)) * [-1, 1] + [200, 0])]
    )
    found = loaded(tmp_path, {"a": CLOSED, "b": CLOSED | {"mirror_of": "a"}}, images=None, landmarks="{case}.json")
    np.testing.assert_allclose(found[:, 8:], found[:, :8] * [-1, 1] + [200, 0], atol=1)


def test_init_proposes_points_and_the_model_is_saved_and_fits(folder):
    random = np.random.default_rng(0)
    for case, points in zip(CASES, SHAPES, strict=True):
        shapes = [
            {"label": n, "points": clicks(own, random).tolist()}
            for n, own in zip("abc", np.split(points, 3), strict=True)
        ]
        (folder / f"{case}.json").write_text(json.dumps({"shapes": shapes}))
    (folder / "new.yaml").write_text(propose(folder, folder).text.replace("points: 40", "points: 10"))
    graph = load_graph(folder / "new.yaml", ["defaults.generic.appearance={model: regression, starts: 300}"])
    modelgraph.train(graph).save(folder / "a.mgmodel")
    result = modelgraph.load_model(folder / "a.mgmodel").fit(folder / "000.png")
    assert result.landmarks.shape == (30, 2)
    assert np.abs(result.landmarks[::10] - SHAPES[0][::8]).max() < 3


def test_points_need_an_outline_and_leave_other_indices_alone():
    with pytest.raises(InputError, match="an `outline` that is open or closed"):
        graph_of(".", {"a": {"points": 8}})
    graph = graph_of(".", {"a": CLOSED | {"landmarks": "0..3"}, "b": {"landmarks": "4..5"}})
    for own in (graph, load_graph(graph.as_mapping())):
        assert [own.landmarks_of(node) for node in own.generic.values()] == [list(range(6, 14)), [4, 5]]
