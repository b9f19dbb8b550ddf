"""Laws that hold for any graph, and `explain`."""

import json
from collections import Counter
from xml.etree import ElementTree

import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

from modelgraph import InputError, compile_graph, load_graph
from modelgraph.compiler.explanation import explanation
from modelgraph.report.graph_layout import links_of, rows_of
from modelgraph.report.graph_picture import graph_svg
from modelgraph.spec import Graph

SOURCES = {"xray": {"images": "{case}.png", "landmarks": "{case}.pts"}}
NUMBERS = st.floats(0.01, 0.95)
ALPHAS = NUMBERS | st.just("auto")


@st.composite
def graphs(draw, alphas=ALPHAS):
    """Supervisors over random runs of what is not yet supervised, until one is left, named `top`."""
    nodes = {
        f"g{i}": {"kind": "generic", "landmarks": f"{4 * i}..{4 * i + 3}", "alpha": draw(alphas)}
        for i in range(draw(st.integers(2, 7)))
    }
    loose = list(nodes)
    while len(loose) > 1:
        count = draw(st.integers(2, len(loose)))
        members, loose = loose[:count], loose[count:]
        children, name = list(members), f"s{len(nodes)}" if loose else "top"
        for coupling in draw(st.sampled_from([[], ["prior"], ["drive"], ["prior", "drive"]])):
            children.append(f"c{len(nodes)}")
            scheme = draw(st.sampled_from(["joint", "pairs", "topology"]))
            nodes[children[-1]] = {"kind": "connecting", "connects": members, "scheme": scheme, "coupling": coupling}
        beta = draw(st.dictionaries(st.sampled_from(children), st.floats(0, 5), max_size=2))
        nodes[name] = {"kind": "supervising", "children": children, "alpha": draw(alphas), "beta": beta}
        loose.insert(draw(st.integers(0, len(loose))), name)
    return {"sources": SOURCES, "nodes": nodes}


def compiled(graph):
    return compile_graph(load_graph(graph))


@given(graphs(), st.randoms())
def test_reordering_the_yaml_changes_nothing(graph, random):
    def shuffled(value, key=None):
        if isinstance(value, dict):
            return {name: shuffled(value[name], name) for name in random.sample(list(value), len(value))}
        return random.sample(value, len(value)) if key in ("children", "connects") else value

    first, second = compiled(graph), compiled(shuffled(graph))
    assert (first.stages, first.leaves) == (second.stages, second.leaves)


@given(graphs())
def test_one_explicit_stage_equals_one_pass(graph):
    assert compiled(graph).stages == compiled(graph | {"stages": [{"optimize": "top"}]}).stages


@given(graphs(NUMBERS), st.randoms())
def test_effective_weights_equal_a_plain_recursive_sum(graph, random):
    nodes = graph["nodes"]
    values = {(kind, name): random.random() for kind in ("image", "shape", "connection") for name in nodes}

    def links(name):
        return [child for child in nodes[name].get("children", []) if nodes[child]["kind"] == "connecting"]

    def alpha(name):
        return nodes[name]["alpha"] if nodes[name]["kind"] == "generic" or links(name) else 0

    def energy(name):
        node = nodes[name]
        if node["kind"] == "generic":
            return alpha(name) * values["shape", name] + (1 - alpha(name)) * values["image", name]
        inner = sum(node["beta"].get(link, 1) * values["connection", link] for link in links(name))
        others = [child for child in node["children"] if child not in links(name)]
        outer = sum(node["beta"].get(child, 1 / (1 - alpha(child))) * energy(child) for child in others)
        return alpha(name) * inner + (1 - alpha(name)) * outer

    plan = compiled(graph)
    terms = plan.stages[0].problems[0].terms
    assert sum(term.weight({}) * values[term.kind, term.node] for term in terms) == pytest.approx(energy("top"))
    shown = explanation(plan)["stages"][0]["problems"][0]["terms"]
    assert sum(term["weight"] * values[term["kind"], term["node"]] for term in shown) == pytest.approx(energy("top"))


@given(graphs())
def test_depth_does_not_weaken_evidence_and_the_outermost_driver_drives(graph):
    nodes = graph["nodes"] = {
        name: {k: v for k, v in node.items() if k != "beta"} for name, node in graph["nodes"].items()
    }
    problem = compiled(graph).stages[0].problems[0]
    weights = [term.weight({"shape": 0.3, "connection": 2}) for term in problem.terms if term.kind == "image"]
    assert weights == pytest.approx(weights[:1] * len(weights))

    def drivers(name, outer=None):
        if nodes[name]["kind"] == "generic":
            return {name: outer} if outer else {}
        children = nodes[name].get("children", [])
        outer = outer or next((child for child in children if nodes[child].get("coupling") == "drive"), None)
        return {leaf: driver for child in children for leaf, driver in drivers(child, outer).items()}

    assert problem.driven == drivers("top")
    assert sorted(problem.moved) == sorted(name for name in nodes if name[0] == "g")


KEYS = st.sampled_from(
    [
        *Graph.model_fields,
        *("kind", "source", "landmarks", "split", "outline", "mirror_of", "appearance", "model", "connects", "scheme"),
        *("edges", "children", "beta", "optimize", "predict", "via", "hold", "weights", "optimizer", "names", "label"),
        *("g0", "g1", "top", "generic", "part_of", "masks"),
    ]
)
WORDS = st.sampled_from(
    ["g0", "g1", "top", "c2", "generic", "pairs", "texture", "0..3", "{case}", "~nobody/x", "", "\0"]
)
JUNK = st.recursive(
    st.none() | st.booleans() | st.integers(-1, 4) | st.floats() | WORDS,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(KEYS, inner, max_size=2),
    max_leaves=4,
)


def mappings(value):
    inner = value.values() if isinstance(value, dict) else value if isinstance(value, list) else []
    return [*([value] if isinstance(value, dict) else []), *(found for item in inner for found in mappings(item))]


@settings(max_examples=120)
@given(graphs(), st.data())
def test_an_invalid_graph_never_gives_a_traceback(graph, data):
    graph = json.loads(json.dumps(graph | {"stages": [{"optimize": "top"}, {"optimize": "top", "hold": "g0"}]}))
    for _ in range(data.draw(st.integers(1, 2))):
        spoilt = data.draw(st.sampled_from(mappings(graph)))
        spoilt[data.draw(st.sampled_from(list(spoilt)) | KEYS if spoilt else KEYS)] = data.draw(JUNK)
    try:
        plan = compiled(graph)
    except InputError as error:
        assert error.faults
        assert all(fault.startswith("graph: ") for fault in error.faults)
    else:
        assert explanation(plan)["stages"]
        assert compiled(plan.graph.as_mapping()).stages == plan.stages


@given(graphs())
def test_the_picture_has_each_node_once_and_no_links_on_top_of_each_other(graph):
    plan = compiled(graph)
    rows = rows_of(plan)
    assert sorted(row.name for row in rows) == sorted(graph["nodes"])
    spans = [(link.lane, sorted([link.start, *link.ends])) for link in links_of(plan, rows)]
    assert len(spans) == len(plan.graph.connecting)
    assert set(Counter((lane, row) for lane, ends in spans for row in range(ends[0], ends[-1] + 1)).values()) <= {1}


STAGED = {
    "sources": SOURCES,
    "nodes": {
        "lung": {"kind": "generic", "landmarks": "0..9", "alpha": 0.2},
        "heart": {"kind": "generic", "landmarks": "10..19"},
        "<b>$rib$": {"kind": "generic", "landmarks": 20},
        "layout": {"kind": "connecting", "connects": ["lung", "heart"], "scheme": "topology", "coupling": "drive"},
        "thorax": {"kind": "supervising", "children": ["lung", "heart", "<b>$rib$", "layout"], "beta": {"lung": 3}},
    },
    "stages": [
        {"optimize": "lung"},
        {"predict": "heart", "via": "layout"},
        {"optimize": "thorax", "hold": "lung"},
        {"optimize": "thorax", "weights": {"thorax": {"alpha": 0.25}}},
    ],
}


def test_stages_take_their_scales_from_what_is_placed():
    stages = compiled(STAGED).stages
    assert [stage.scales for stage in stages] == ["all", "all", "all", "fine"]
    assert list(stages[3].run_of(5)) == [2, 3, 4]


def test_explain_gives_parameters_and_weights(cli, tmp_path):
    (path := tmp_path / "graph.yaml").write_text(yaml.safe_dump(STAGED, sort_keys=False))
    held, last = (stage["problems"][0] for stage in json.loads(cli("explain", path, "--json")[1])["stages"][2:])
    assert (held["free"], held["driven"], held["held"]) == (["<b>$rib$"], {"heart": "layout"}, ["lung"])
    assert held["parameters"]["heart"] == {
        "pose": "driven by layout",
        "shape": "1 mode driven by layout, the rest held",
    }
    assert [term["formula"] for term in held["terms"][:2]] == ["1 − αc", "(1 − αc) · αs / (1 − αs)"]
    assert [term["weight"] for term in last["terms"][:2]] == pytest.approx([0.75 * 3 * 0.8, 0.75 * 3 * 0.2])
    lines = [" ".join(line.split()) for line in cli("explain", path, "-o", tmp_path / "graph.png")[1].splitlines()]
    assert "lung image 1.8 (1 − 0.25) [thorax] · β=3 [lung] · (1 − 0.2) [lung]" in lines
    assert "stage 3 optimise thorax all gauss_newton 1 1 1" in lines
    assert Image.open(tmp_path / "graph.png").width > 1000
    assert cli("explain", path, "-o", path)[0] == 2
    assert yaml.safe_load(path.read_text()) == STAGED


def test_names_stay_text_in_the_picture():
    texts = {element.text for element in ElementTree.fromstring(graph_svg(compiled(STAGED))).iter()}
    assert texts >= {*STAGED["nodes"], "held", "driven", "predicted"}


def test_supervisors_nest_up_to_the_limit():
    def tower(depth):
        nodes = {"s0": {"kind": "generic"}}
        for i in range(depth):
            nodes[f"c{i}"] = {"kind": "connecting", "connects": f"s{i}"}
            nodes[f"s{i + 1}"] = {"kind": "supervising", "children": [f"s{i}", f"c{i}"]}
        return compiled({"sources": SOURCES, "nodes": nodes})

    assert rows_of(tower(200))[200].name == "s0"
    with pytest.raises(InputError, match="nested at most 200 deep"):
        tower(201)
