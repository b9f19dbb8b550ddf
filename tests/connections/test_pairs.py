import numpy as np
import pytest
from scipy.spatial.transform import Rotation

import modelgraph
from modelgraph.connections.edges import mutual_information
from modelgraph.solve.coupling import drive, driver_start, prior
from modelgraph.solve.tape import Tape

CORNERS = np.array([[-4.0, -3, 0], [4, -3, 2], [4, 3, -2], [-4, 3, 1], [0, 0, 4]])


def turn(random, spread, dimension):
    axis = random.normal(0, spread, 3) * [dimension == 3, dimension == 3, 1]
    return Rotation.from_rotvec(axis).as_matrix()[:dimension, :dimension]


def chains(cases, links, dimension=2, seed=0):
    """Articulated chains: each link hangs on the one before it, at a random angle."""
    random, shapes = np.random.default_rng(seed), []
    for _ in range(cases):
        place, facing, points = random.normal(0, 5, dimension), turn(random, 0.1, dimension), []
        for _ in range(links):
            own = CORNERS[:, :dimension] + random.normal(0, 0.1, (5, dimension))
            points.append(place + own @ facing.T)
            facing = facing @ turn(random, 0.08, dimension)
            place = place + facing[:, 1] * random.normal(12, 0.4)
        shapes.append(np.vstack(points))
    return np.array(shapes)


def trained(shapes, extra=None, **settings):
    count = shapes.shape[1]
    nodes = {"v": {"kind": "generic", "landmarks": f"0..{count - 1}", "split": count // 5}} | (extra or {})
    nodes["link"] = {"kind": "connecting", "connects": "v", "scheme": "pairs"} | settings
    return modelgraph.train({"sources": {"s": {}}, "nodes": nodes}, landmarks=shapes)


def on_tape(model, state):
    tape = Tape()
    nodes = {name: tape.given(state[span]) for name, span in model.parts.spans.items()}
    placements = {frame: tape.given(poses[0]) for frame, poses in model.trained.placements.items()}
    return tape, model.parts.connections["link"], nodes, placements


def values(tape):
    return tape.finish().run(np.zeros(0, int), np.zeros(0))


def energy(model, points):
    """Of landmarks in model space, by source."""
    points = points if isinstance(points, dict) else {"s": points}
    nodes = model.parts.nodes.values()
    state = np.concatenate([n.shape.parameters(points[n.anatomy.source][n.anatomy.indices]) for n in nodes])
    tape, *rest = on_tape(model, state)
    terms = prior(tape, *rest, "mahalanobis")
    found = values(tape)
    return sum((found[q.slots] - q.mean) @ q.precision @ (found[q.slots] - q.mean) for q in terms) / 2


def joined(model):
    scheme = model.parts.connections["link"].scheme
    names = [member.name for member in scheme.members]
    return {frozenset((names[edge.parent], names[edge.child])) for edge in scheme.edges if edge.parent is not None}


def pairs(*numbers):
    return {frozenset((f"v_{a}", f"v_{b}")) for a, b in numbers}


@pytest.mark.parametrize(
    ("edges", "expected"),
    [
        ("chain", pairs((3, 1), (1, 2), (2, 4))),
        ("star", pairs((3, 1), (3, 2), (3, 4))),
        ([["v_1", "v_2"], ["v_4", "v_3"]], pairs((1, 2), (3, 4))),
        ([["v_1", "v_2"], ["v_2", "v_3"], ["v_3", "v_1"], ["v_3", "v_4"]], pairs((1, 2), (2, 3), (1, 3), (3, 4))),
    ],
)
def test_edges_are_the_ones_asked_for(edges, expected):
    assert joined(trained(chains(12, 4), connects=["v_3", "v_1", "v_2", "v_4"], edges=edges)) == expected


@pytest.mark.parametrize(("cases", "dimension", "right"), [(30, 2, 9), (20, 3, 9), (10, 2, 8)])
def test_the_tree_finds_a_chain_whatever_the_order(cases, dimension, right):
    shuffled = [f"v_{i}" for i in np.random.default_rng(0).permutation(10) + 1]
    found = joined(trained(chains(cases, 10, dimension), connects=shuffled))
    assert len(found) == 9
    assert len(found & pairs(*((i, i + 1) for i in range(1, 10)))) >= right


def test_mutual_information_matches_the_closed_form():
    first, noise, other = np.random.default_rng(0).normal(size=(3, 20_000, 1))
    found = mutual_information([first, 0.8 * first + 0.6 * noise, other])
    np.testing.assert_allclose([found[0, 1], found[0, 2]], [-0.5 * np.log(1 - 0.8**2), 0], atol=0.02)


@pytest.mark.parametrize("dimension", [2, 3])
def test_the_energy_ignores_pose_and_is_a_calibrated_distance(dimension):
    model, new = trained(chains(100, 3, dimension), edges="chain"), chains(30, 3, dimension, seed=1)
    moved = 1.7 * new[0] @ turn(np.random.default_rng(0), 0.6, dimension) + 30
    assert energy(model, moved) == pytest.approx(energy(model, new[0]), rel=1e-5)
    freedoms = new[0].size - {2: 4, 3: 7}[dimension]
    assert np.mean([2 * energy(model, points) for points in new]) == pytest.approx(freedoms, rel=0.25)


def test_a_dislocation_costs_far_more_than_a_bend():
    model, points = trained(chains(30, 6), edges="chain"), chains(1, 6, seed=1)[0]
    bent, broken = points.copy(), points.copy()
    hinge = points[10:15].mean(0)
    bent[15:] = (points[15:] - hinge) @ Rotation.from_rotvec([0, 0, 0.08]).as_matrix()[:2, :2] + hinge
    broken[15:] += [np.linalg.norm(bent - points, axis=1)[15:].mean(), 0]
    usual = energy(model, points)
    assert abs(energy(model, bent) - usual) < 3
    assert energy(model, broken) - usual > 50


@pytest.mark.parametrize("align", ["similarity", "rigid", "none"])
@pytest.mark.parametrize("dimension", [2, 3])
def test_driving_reproduces_a_case_with_supervisors_and_points_as_members(dimension, align):
    extra = {
        "top": {"kind": "supervising", "children": ["v_3", "v_4"]},
        "dot": {"kind": "generic", "landmarks": 0},
    }
    connects = ["v_1", "dot", "v_2", "top"]
    model = trained(chains(12, 4, dimension), extra, connects=connects, edges="chain", align=align, coupling="drive")
    state = model.trained.states[0]
    tape, *rest = on_tape(model, state)
    start, freedoms = driver_start(tape, *rest)
    # From the mean for what is driven; a supervisor's nodes keep their places within it.
    before = model.parts.rest.copy()
    for name in ("v_3", "v_4"):
        before[model.parts.spans[name]] = state[model.parts.spans[name]]
    second, *others = on_tape(model, before)
    driver = drive(second, *others, freedoms)
    found = second.finish().run(driver.inputs, values(tape)[start])
    for name, span in model.parts.spans.items():
        np.testing.assert_allclose(found[driver.nodes[name]], state[span], atol=1e-5, err_msg=name)


def test_between_frames_shape_carries_over_and_pose_does_not():
    random = np.random.default_rng(0)
    widths = np.append(random.normal(1, 0.15, 30), [1.25, 0.75])
    shapes = CORNERS[:, :2] * np.c_[widths, 1 / widths][:, None]
    data = {name: zoom * (shapes[:30] + random.normal(0, 0.02, (30, 5, 2))) for name, zoom in (("a", 1), ("b", 50))}
    nodes = {name: {"kind": "generic", "source": name} for name in "ab"}
    nodes["link"] = {"kind": "connecting", "connects": ["a", "b"], "scheme": "pairs"}
    model = modelgraph.train({"sources": {"a": {}, "b": {}}, "nodes": nodes}, landmarks=data)
    wide, narrow = shapes[30:]
    alike = energy(model, {"a": wide, "b": 50 * wide})
    assert energy(model, {"a": wide, "b": 9 * wide @ turn(random, 0.5, 2) + 70}) == pytest.approx(alike, rel=1e-4)
    assert energy(model, {"a": wide, "b": 50 * narrow}) > 20 * alike


def test_no_term_reads_more_than_two_members():
    model = trained(chains(10, 30), edges="chain")
    tape, *rest = on_tape(model, model.parts.rest)
    terms = prior(tape, *rest, "mahalanobis")
    reads = np.array(
        [[tape.finish(slots).operations.varies[q.slots].any() for q in terms] for slots in rest[1].values()]
    )
    assert reads.sum(0).max() == 2
    assert reads.sum() == 2 * 29 + 1
