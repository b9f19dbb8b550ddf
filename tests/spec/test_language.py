"""The rules of the graph language, and what a user is told when one is broken."""

import json
import subprocess
import sys
from pathlib import Path

import jsonschema
import pytest

from modelgraph import InputError, compile_graph, load_graph
from modelgraph.spec.document import parse_document
from modelgraph.spec.reference import with_reference
from modelgraph.spec.schema import graph_schema

PROJECT = Path(__file__).parents[2]
CHEST = """\
sources:
  xray: {images: "images/{case}.png", landmarks: "points/{case}.pts"}
nodes:
  lung: {kind: generic, landmarks: 0..9}
  heart: {kind: generic, landmarks: 10..19}
  layout: {kind: connecting, connects: [lung, heart]}
  thorax: {kind: supervising, children: [lung, heart, layout]}
"""


@pytest.fixture
def read(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def read(text=CHEST, *settings, name="chest.yaml"):
        Path(name).parent.mkdir(exist_ok=True)
        Path(name).write_text(text, "utf-8")
        return load_graph(name, settings)

    return read


@pytest.fixture
def faults(read):
    def faults(text=CHEST, *settings, **options):
        with pytest.raises(InputError) as error:
            compile_graph(read(text, *settings, **options))
        return error.value.faults

    return faults


def test_a_fault_has_its_file_line_column_and_a_suggestion(faults):
    assert faults(CHEST.replace("[lung, heart]", "[lung, hart]")) == [
        'chest.yaml:6:47: nodes.layout.connects: no node is named "hart". Did you mean "heart"?'
    ]


def test_all_faults_come_together(faults):
    text = CHEST.replace("landmarks: 0..9", "landmark: 0..9").replace("10..19", "10..19, alpha: 1")
    found = faults(text.replace("heart, layout]", "heart, layuot]") + "start: serch\n")
    assert sorted(found) == [
        'chest.yaml:4:25: nodes.lung.landmark: unknown key "landmark". Did you mean "landmarks"?',
        'chest.yaml:5:45: nodes.heart.alpha: expected a number from 0 to below 1, or "auto", but found 1.',
        'chest.yaml:7:55: nodes.thorax.children: no node is named "layuot". Did you mean "layout"?',
        'chest.yaml:8:1: start: "serch" is not allowed here. Did you mean "search"?',
    ]


def test_a_fault_points_to_where_the_value_was_written(read, faults):
    Path("base.yaml").write_text(CHEST + "defaults:\n  generic: {outline: shut}\n")
    assert {fault.split(": ")[0] for fault in faults("extends: base.yaml\n")} == {"base.yaml:9:13"}
    assert faults(CHEST, "nodes.lung.alpha=7")[0].startswith("--set nodes.lung.alpha=7: nodes.lung.alpha: expected")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (CHEST + "nodes: {}\n", 'chest.yaml:8:1: "nodes" is repeated from line 3'),
        (CHEST.replace('"images/{case}.png"', "images/{case}.png"), "in quotes"),
        (CHEST + "measures: {gap: distance(lung[0], heart[0])}\n", "in quotes"),
        (CHEST + "measures: {gap: distance(a, b)}\n", "in quotes"),
        (CHEST.replace("  lung", "\tlung"), "chest.yaml:4:1: .* not tabs"),
        (CHEST + "seed: !!python/object/apply:os.getpid []\n", "tags such as"),
        (CHEST + "---\n" + CHEST, "one document"),
        ("version:\N{NO-BREAK SPACE}1\n" + CHEST, "no-break spaces"),
        ("", "a graph is a mapping"),
        ("extends: chest.yaml\n", "in a loop: chest.yaml -> chest.yaml"),
        ("extends: other.yaml\n", "there is no graph file other.yaml"),
    ],
    ids=range(11),
)
def test_faults_in_the_text(read, text, message):
    with pytest.raises(InputError, match=message):
        read(text)


SECOND = "sources.mr={images: 'mr/{case}.png'}", "nodes.lung.source=xray", "nodes.heart.source=mr"
RIB = "nodes.rib={kind: generic, landmarks: 20..29}"
DRIVER = "{kind: connecting, coupling: drive, connects: [heart, rib]}"


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        (["version=2"], '"2" is not allowed here'),
        (["sources.xray.spacing=0,35"], "Did you mean the number 0.35"),
        (["robust=no"], "should be a valid boolean"),
        (["subjects='(a'"], "not a regular expression"),
        (["subjects='a{99999999999}'"], "not a regular expression"),
        (["sources.xray.images=a.png"], "must have {case}"),
        (["sources.xray.masks=m/{case}.png"], "landmarks or masks, not both"),
        (["sources.mr={}"], "`source` is required"),
        (["nodes.lung.kind=genric"], 'Did you mean "generic"?'),
        (["nodes.lung.appearance=textur"], 'Did you mean "texture"?'),
        (["nodes.lung.appearance={model: regression, modes: 3}"], 'unknown key "modes"'),
        (["nodes.lung.landmarks=9..0"], "Write 0..9"),
        (["nodes.lung.landmarks=[0..3, 2]"], "landmark 2 is listed twice"),
        (["sources.xray.names=[apex, base]", "nodes.lung.landmarks=apx"], 'Did you mean "apex"?'),
        (["nodes.lung.split=3"], "10 landmarks cannot be cut into 3"),
        (["nodes.lung.outline=[0, 1, 10]"], "from 0 to 9"),
        (["nodes.lung.label=1"], "needs a source with `masks`"),
        (["nodes.lung.mirror_of=heart", "nodes.lung.landmarks=0..4"], "another number of landmarks"),
        (
            [
                "nodes.a={kind: generic, mirror_of: c}",
                "nodes.b={kind: generic, mirror_of: c}",
                "nodes.c={kind: generic}",
            ],
            "one mirror",
        ),
        (["nodes.lung.mirror_of=heart", "defaults.generic.appearance={model: heatmap, maps: '{case}'}"], "mirrored"),
        (["nodes.layout.edges=chain"], 'unknown key "edges"'),
        (["nodes.layout.align=affine"], '"affine" is not allowed here'),
        (["nodes.layout={scheme: pairs, edges: [[lung, hart]]}"], 'not in connects. Did you mean "heart"?'),
        (["nodes.layout={scheme: pairs, edges: [[lung, heart], [heart, lung]]}"], "joined twice"),
        (
            [
                RIB,
                "nodes.layout={scheme: pairs, coupling: drive, connects: [lung, heart, rib]}",
                "nodes.layout.edges=[[lung, heart], [heart, rib], [rib, lung]]",
            ],
            "would drive a member twice",
        ),
        (["nodes.layout.connects=[lung, layout]"], "is a connecting node"),
        (["nodes.layout.connects=[lung, thorax]"], "cycle: layout -> thorax -> layout"),
        (["nodes.thorax.children=[lung, layout]"], '"heart", which is not under "thorax"'),
        (["nodes.thorax.beta={rib: 2}"], '"rib" is not a child'),
        (["nodes.other={kind: supervising, children: lung}"], '"lung" is reached twice'),
        (["stages=[{optimize: [thorax, lung]}]"], 'from "thorax" and the stage'),
        (["stages=[{optimize: lung}]"], "nodes.heart: no stage places this node"),
        (["stages=[{optimize: thorax, hold: lung}]"], '"lung" is not yet placed'),
        (["stages=[{predict: heart}]"], "`predict` and `via` go together"),
        (["stages=[{predict: heart, via: layout}, {optimize: thorax}]"], "is placed yet"),
        (["stages=[{optimize: [lung, heart], weights: {thorax: {alpha: 0.5}}}]"], "takes no part"),
        (["nodes.lung.appearance=texture", "nodes.thorax.optimizer=gauss_newton"], "Use simplex or powell"),
        (
            [
                RIB,
                f"nodes.b={DRIVER}",
                "nodes.layout.coupling=drive",
                "nodes.thorax.children=[lung,heart,rib,layout,b]",
            ],
            'both drive "heart"',
        ),
        ([*SECOND, "nodes.far={kind: connecting, scheme: topology, connects: thorax}"], "spans several frames"),
        (
            [
                *SECOND,
                "nodes.side={kind: supervising, children: lung}",
                "nodes.layout={scheme: pairs, connects: [side, heart]}",
            ],
            "no other member is in its frame",
        ),
        (["nodes"], "path.to.key=value"),
        (["nodes.layout.connects.5=lung"], "from 0 to 1"),
    ],
)
def test_each_rule_has_its_message(faults, settings, message):
    assert message in "\n".join(faults(CHEST, *settings))


def test_scalars_follow_yaml_1_2_and_names_stay_text(read):
    assert parse_document("[1e-3, 010, no, 0x1F, ~, 1_000, 12:30]", "f")[0] == [
        1e-3,
        10,
        "no",
        31,
        None,
        "1_000",
        "12:30",
    ]
    graph = read(CHEST.replace("lung", "001").replace("heart", "1.50"))
    assert graph.connecting["layout"].connects == ("001", "1.50")


def test_a_variant_merges_replaces_and_deletes(read, tmp_path):
    base = CHEST + "name: base\ndescription: The first.\nroot: ../data\nseed: 4\nstages: [{optimize: thorax}]\n"
    read(base.replace("0..9", "0..9, shape: {modes: 3, residual: false}"), name="graphs/base.yaml")
    variant = "extends: graphs/base.yaml\nseed: null\nnodes: {lung: {shape: {modes: 5}}}\n"
    graph = read(variant + "stages: [{optimize: [lung, heart]}]\n", name="variant.yaml")
    assert (graph.name, graph.description, graph.seed, Path(graph.root)) == ("variant", "", 0, tmp_path / "data")
    assert (graph.generic["lung"].shape.modes, graph.generic["lung"].shape.residual) == (5, False)
    assert [stage.optimize for stage in graph.stages] == [("lung", "heart")]


def test_a_new_choice_drops_only_the_old_ones_keys(read):
    old = "nodes.layout={scheme: topology, align: affine, transform_modes: 3, modes: 4}"
    layout = read(CHEST, old, "nodes.layout.scheme=pairs").connecting["layout"]
    assert (layout.scheme, layout.align, layout.modes) == ("pairs", "similarity", 4)
    graph = read(CHEST, "defaults.generic.appearance={model: texture, step: 4}", "nodes.lung.appearance=regression")
    assert (graph.generic["lung"].appearance.model, graph.generic["heart"].appearance.step) == ("regression", 4)


def test_settings_come_before_defaults_and_defaults_before_split(read):
    graph = read(
        CHEST + "defaults: {generic: {split: 5, alpha: 0.1}}\n", "defaults.generic.split=2", "nodes.lung.alpha=0.3"
    )
    assert {name: node.alpha for name, node in graph.generic.items()} == {
        "heart_1": 0.1,
        "heart_2": 0.1,
        "lung_1": 0.3,
        "lung_2": 0.3,
    }


def test_a_split_name_stands_for_its_parts_everywhere(read):
    graph = read(
        CHEST,
        "nodes.lung.split=[top, low]",
        "nodes.heart={split: 2, mirror_of: lung}",
        "nodes.layout={scheme: pairs, edges: [[lung, heart], [lung_top, lung_low]]}",
        "nodes.thorax.beta={lung: 2, lung_low: 3}",
    )
    assert graph.landmarks_of(graph.generic["lung_low"]) == [5, 6, 7, 8, 9]
    assert graph.generic["heart_2"].mirror_of == "lung_low"
    assert graph.connecting["layout"].edges == (
        ("lung_top", "heart_1"),
        ("lung_low", "heart_2"),
        ("lung_top", "lung_low"),
    )
    assert graph.supervising["thorax"].beta == {"lung_top": 2, "lung_low": 3}
    assert load_graph(graph.as_mapping()).as_mapping() == graph.as_mapping()


def aliased(first, step, count):
    return "\n".join(
        [f"a0: &a0 {first}", *(f"a{i + 1}: &a{i + 1} {step.replace('*', f'*a{i}')}" for i in range(count))]
    )


def many_nodes(count, node):
    return CHEST + "".join(f"  n{i}: {node}\n" for i in range(count))


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: "#" * 2_000_001, "at most 2,000,000 bytes"),
        (lambda: "a: " + "[" * 500 + "]" * 500, "nested at most 32"),
        (lambda: aliased("x", "[*, *, *, *, *, *, *, *, *]", 30), "at most 200,000 values"),
        (lambda: aliased("x", "[" * 20 + "*" + "]" * 20, 100), "nested at most 32"),
        (lambda: "a: &a [*a]", "no anchor &a ends before this"),
        (lambda: many_nodes(2000, "{kind: generic}"), "at most 2,000"),
        (lambda: CHEST.replace("0..9", "0..9999, split: 10000"), "at most 2,000 nodes"),
        (lambda: CHEST.replace("0..9", "0..999999999"), "at most 2,000,000 landmarks"),
        (lambda: many_nodes(1000, "{kind: generic, landmarks: 0..999999}"), "at most 5,000,000 landmarks"),
        (
            lambda: many_nodes(1000, "{kind: generic}") + f"defaults: {{generic: {{outline: {list(range(5000))}}}}}",
            "at most 200,000 values",
        ),
    ],
)
def test_past_a_limit_a_graph_is_refused(read, make, message):
    with pytest.raises(InputError, match=message):
        read(make())


def test_the_limit_on_nesting_holds_for_mappings_and_settings_too(read):
    endless = {}
    endless["nodes"] = endless
    with pytest.raises(InputError, match="nested at most"):
        load_graph(endless)
    with pytest.raises(InputError, match="nested at most"):
        read(CHEST, "a." * 3000 + "b=1")


def test_the_schema_is_current(cli):
    assert cli("schema")[1] == (PROJECT / "schemas/graph.schema.json").read_text("utf-8"), (
        "modelgraph schema > that file"
    )


def test_the_schema_accepts_the_examples_and_catches_a_typo():
    validator = jsonschema.Draft202012Validator(graph_schema())
    examples = sorted(PROJECT.glob("example_graphs/**/*.yaml"))
    assert examples
    for path in examples:
        validator.validate(json.loads(json.dumps(parse_document(path.read_text("utf-8"), path.name)[0])))
    assert validator.is_valid(parse_document(CHEST, "")[0])
    assert not validator.is_valid(parse_document(CHEST.replace("connects", "conects"), "")[0])


def test_the_reference_is_current():
    page = (PROJECT / "docs/language.md").read_text("utf-8")
    assert page == with_reference(page), "python -m modelgraph.spec.reference docs/language.md"


def test_reading_a_graph_never_imports_numba(read):
    read()
    script = """
import sys
from modelgraph.cli import main
for words in ("--help", "check chest.yaml --no-data", "explain chest.yaml -o chest.svg"):
    try:
        main(words.split())
    except SystemExit as stop:
        assert not stop.code, words
assert "numba" not in sys.modules
"""
    subprocess.run([sys.executable, "-c", f"import sys; sys.path.insert(0, {str(PROJECT)!r})" + script], check=True)
    assert Path("chest.svg").exists()
