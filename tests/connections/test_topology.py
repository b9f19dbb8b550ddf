import numpy as np
import pytest
from PIL import Image
from scipy.linalg import orthogonal_procrustes

import modelgraph
from modelgraph.kernels.pose import POSE
from modelgraph.report.topology import topologies, write_topology
from modelgraph.solve.coupling import drive, driver_start, prior
from tests.connections.test_pairs import chains, on_tape, values

ALIGNMENTS = ["none", "rigid", "similarity", "affine"]


def trained(shapes, extra=None, **settings):
    count = shapes.shape[1]
    nodes = {"v": {"kind": "generic", "landmarks": f"0..{count - 1}", "split": count // 5}} | (extra or {})
    nodes["link"] = {"kind": "connecting", "connects": "v", "scheme": "topology"} | settings
    return modelgraph.train({"sources": {"s": {}}, "nodes": nodes}, landmarks=shapes)


def modes(model):
    return [gaussian.modes for gaussian in model.parts.connections["link"].scheme.gaussians]


def driven(model, case, held=None):
    """The state that a driver gives from a training case's projection. It takes what it leaves out from `held`."""
    tape, connection, nodes, _ = on_tape(model, model.trained.states[case])
    placements = {frame: tape.given(poses[case]) for frame, poses in model.trained.placements.items()}
    start, freedoms = driver_start(tape, connection, nodes, placements)
    if held is not None:
        nodes = {name: tape.given(held[span]) for name, span in model.parts.spans.items()}
    driver = drive(tape, connection, nodes, placements, freedoms)
    found = tape.finish().run(driver.inputs, values(tape)[start])
    return np.concatenate([found[(nodes | driver.nodes)[name]] for name in model.parts.nodes])


def assert_round_trips(model):
    for case in range(model.cases):
        np.testing.assert_allclose(driven(model, case), model.trained.states[case], atol=1e-3)


def energy(model, state):
    tape, *rest = on_tape(model, state)
    terms = prior(tape, *rest, "mahalanobis")
    found = values(tape)
    return sum((found[q.slots] - q.mean) @ q.precision @ (found[q.slots] - q.mean) for q in terms) / 2


@pytest.mark.parametrize(("members", "topology_modes", "transform_modes"), [(3, 0, 11), (6, 0, 26), (8, 10, 26)])
def test_affine_alignment_leaves_topology_modes_only_beyond_r_plus_one_members(
    members, topology_modes, transform_modes
):
    """R = 5. T has R·min(M, R + 1) effective parameters, less the 4 of the frame's free pose."""
    model = trained(chains(50, members), align="affine")
    assert modes(model)[0] == topology_modes
    assert transform_modes <= modes(model)[1] <= 5 * min(members, 6)
    before, after = topologies(model, "link")
    assert before.std(0).max() > 1e-3
    assert (after.std(0).max() < 1e-10) == (members <= 6)


@pytest.mark.parametrize("align", ALIGNMENTS)
@pytest.mark.parametrize("members", [1, 3, 6, 8])
def test_every_training_case_round_trips_with_all_modes(members, align):
    assert_round_trips(trained(chains(10, members), align=align))


@pytest.mark.parametrize("align", ["similarity", "affine"])
def test_solid_cases_round_trip(align):
    model = trained(chains(10, 4, dimension=3), align=align)
    assert model.parts.connections["link"].scheme.scales.shape == (4, 8)
    assert_round_trips(model)


def test_the_modelled_parameters_come_from_the_code_and_the_others_are_held():
    model = trained(chains(12, 4), align="none", parameters={"pose": ["y", "angle"], "shape_modes": 2})
    own, other = model.trained.states[:2].reshape(2, 4, -1)
    model.trained.placements["s"][:] = model.trained.placements["s"][0]
    found = driven(model, 0, held=other.ravel()).reshape(4, -1)
    np.testing.assert_allclose(found[:, [5, POSE, POSE + 1]], own[:, [5, POSE, POSE + 1]], atol=1e-6)
    np.testing.assert_allclose(found[:, [6, POSE + 2]], other[:, [6, POSE + 2]], atol=1e-6)


@pytest.mark.parametrize(
    "parameters", [{"pose": False}, {"pose": ["scale"], "shape_modes": 0}, {"pose": ["z"], "shape_modes": 99}]
)
@pytest.mark.parametrize("align", ["rigid", "affine"])
def test_any_subset_of_parameters_round_trips(parameters, align):
    assert_round_trips(trained(chains(8, 4), align=align, parameters=parameters))


@pytest.mark.parametrize("align", ["rigid", "similarity"])
def test_alignment_agrees_with_orthogonal_procrustes(align):
    model = trained(chains(12, 8), align=align)
    reference = model.parts.connections["link"].scheme.reference
    for z, aligned in zip(*topologies(model, "link"), strict=True):
        turn, overlap = orthogonal_procrustes(z - z.mean(0), reference)
        zoom = (reference**2).sum() / overlap if align == "similarity" else 1
        np.testing.assert_allclose(aligned, zoom * (z - z.mean(0)) @ turn, atol=1e-4)


def test_affine_alignment_agrees_with_least_squares():
    model = trained(chains(12, 8), align="affine")
    reference = model.parts.connections["link"].scheme.reference
    assert np.linalg.cond(reference) < 3
    for z, aligned in zip(*topologies(model, "link"), strict=True):
        w = np.linalg.lstsq(np.c_[reference, np.ones(8)], z)[0]
        np.testing.assert_allclose(aligned @ w[:-1] + w[-1], z, atol=1e-10)


def test_mode_counts_are_kept_and_clamped_to_the_rank():
    shapes = chains(12, 8)
    assert modes(trained(shapes, align="affine", modes=2, transform_modes=3)) == [2, 3]
    assert modes(trained(shapes, align="affine", modes=99, transform_modes=99)) == [10, 11]


def test_supervisors_and_single_points_are_members():
    extra = {
        "pair": {"kind": "supervising", "children": ["v_1", "v_2"]},
        "tip": {"kind": "generic", "landmarks": [19]},
    }
    model = trained(chains(10, 4), extra, connects=["pair", "v_3", "tip"], align="affine")
    has = model.parts.connections["link"].scheme.scales > 0
    assert has.tolist() == [[True] * 4 + [False], [True] * 5, [True] * 2 + [False] * 3]
    assert_round_trips(model)


def test_members_in_a_flat_and_a_solid_frame_round_trip(tmp_path):
    nodes = {name: {"kind": "generic", "source": name, "landmarks": "0..9", "split": 2} for name in "ab"}
    nodes["link"] = {"kind": "connecting", "connects": ["a", "b"], "scheme": "topology"}
    landmarks = {"a": 100 * chains(10, 2), "b": chains(10, 2, dimension=3, seed=1)}
    model = modelgraph.train({"sources": {"a": {}, "b": {}}, "nodes": nodes}, landmarks=landmarks)
    model.save(tmp_path / "model")
    assert_round_trips(modelgraph.load_model(tmp_path / "model"))


@pytest.mark.parametrize("align", ["similarity", "affine"])
@pytest.mark.parametrize("cases", [10, 80])
def test_the_prior_accepts_unseen_cases_and_refuses_a_displaced_member(cases, align):
    shapes = chains(cases + 10, 7)
    model = trained(shapes[:cases], align=align)

    def cost(points):
        return energy(
            model, np.concatenate([n.shape.parameters(points[n.anatomy.indices]) for n in model.parts.nodes.values()])
        )

    usual = np.median([cost(points) for points in shapes[cases:]])
    assert 5 < usual < 60  # half of the 31 degrees of freedom, had it seen every case
    shapes[0, 10:15] += [8, 0]
    assert cost(shapes[0]) > 4 * usual


def test_the_order_of_the_members_changes_nothing():
    shapes, names = chains(20, 8), [f"v_{i}" for i in range(1, 9)]
    models = [trained(shapes, align="affine", modes=3, transform_modes=4, connects=c) for c in (names, names[::-1])]
    np.testing.assert_allclose(driven(models[0], 0), driven(models[1], 0), atol=1e-6)


def test_pictures_are_written_for_a_topology_alone(tmp_path):
    model = trained(chains(8, 3), align="affine", transform_modes=2, parameters={"shape_modes": 0})
    assert write_topology(tmp_path, model, "v_1") == []
    paths = write_topology(tmp_path, model, "link", "m3_")
    assert [path.name for path in paths] == ["m3_link_alignment.png", "m3_link_traces.png"]
    for path in paths:
        assert (np.ptp(np.asarray(Image.open(path))[..., :3], axis=2) > 100).sum() > 100  # coloured dots
