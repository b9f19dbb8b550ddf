"""What is drawn for a measure has the size that the measure has."""

import numpy as np
import pytest

import modelgraph
from modelgraph.measures.measuring import Measures
from modelgraph.report.constructions import Constructions
from modelgraph.shape.anatomy import Anatomy, Layout


def drawn(expression, dimension):
    """Its lines in the world, and its value. The pixels are not square, and the image is mirrored."""
    graph = {"sources": {"s": {"landmarks": "{case}.pts"}}, "nodes": {"n": {"kind": "generic", "landmarks": "0..5"}}}
    layout = Layout({"n": Anatomy("s", np.arange(6))}, {"s": dimension}, {"s": "mm"})
    measures = Measures(modelgraph.load_graph(graph | {"measures": {"m": expression}}), layout, {})
    points, scales = np.random.default_rng(1).uniform(0, 100, (6, dimension)), np.array([-0.5, 2, 1])[:dimension]
    figures = Constructions(measures).of({"s": points}, {"s": scales})["m"]
    lines = [np.array(line) * scales for _, kind, line in figures if kind == "line"]
    return lines, float(measures({"s": points * scales})["m"])


@pytest.mark.parametrize("dimension", [2, 3])
@pytest.mark.parametrize(
    "expression", ["distance(n[0], mean(n))", "distance_to_line(n[0], n[1], n[2])", "height(n)", "length(n[1] - n[0])"]
)
def test_a_lengths_line(expression, dimension):
    [line], value = drawn(expression, dimension)
    assert np.linalg.norm(line[1] - line[0]) == pytest.approx(value, abs=0.01)


@pytest.mark.parametrize(
    ("expression", "dimension"),
    [
        ("angle(n[0], n[1], n[2])", 2),
        ("angle(n[1] - n[0], n[3] - n[2])", 2),
        ("angle(n[1] - n[0], n[3] - n[2])", 3),
        ("signed_angle(axis(n), vector(0, 1))", 2),
        ("angle(perpendicular(n[1] - n[0]), 2 * (n[4] - n[5]))", 2),
    ],
)
def test_an_angles_arc(expression, dimension):
    (*_, arc), value = drawn(expression, dimension)
    first, last = arc[1] - arc[0], arc[-1] - arc[-2]
    turn = np.degrees(np.arccos(first @ last / np.linalg.norm(first) / np.linalg.norm(last)))
    assert turn * (len(arc) - 1) / (len(arc) - 2) == pytest.approx(abs(value), abs=1)


@pytest.mark.parametrize(
    ("expression", "dimension", "count"), [("radius(n)", 2, 1), ("radius(n)", 3, 3), ("radius(n[0..2])", 3, 1)]
)
def test_a_radiuss_circles(expression, dimension, count):
    rings, value = drawn(expression, dimension)
    assert len(rings) == count
    for ring in rings:
        assert np.linalg.norm(ring - ring[1:].mean(0), axis=1) == pytest.approx(value, abs=0.01)
