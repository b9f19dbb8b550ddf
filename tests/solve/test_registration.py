"""Fitting shapes to surfaces, outlines and pins."""

import numpy as np
import pytest
from scipy.spatial import KDTree

import modelgraph
from modelgraph.shape.anatomy import Anatomy
from modelgraph.shape.silhouettes import silhouette
from tests.support import bones

RANDOM = np.random.default_rng(0)
UPRIGHT = [bones.bone(RANDOM) for _ in range(5)]
NEW = [bones.posed(points, RANDOM) for points in UPRIGHT]
GRAPH = {
    "sources": {"ct": {"landmarks": "ct/{case}.ply"}, "front": {"view_of": "ct"}, "side": {"view_of": "ct"}},
    "nodes": {
        "bone": {"kind": "generic", "source": "ct"},
        "from_front": {"kind": "generic", "source": "front", "outline_of": "bone"},
        "from_side": {"kind": "generic", "source": "side", "outline_of": "bone"},
        "all": {"kind": "supervising", "children": ["bone", "from_front", "from_side"]},
    },
    "measures": {"size": "volume(bone)"},
}


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    folder, random = tmp_path_factory.mktemp("bones"), np.random.default_rng(1)
    bones.write(folder / "ct", [bones.bone(random) for _ in range(20)])
    modelgraph.train(modelgraph.load_graph(GRAPH, root=folder)).save(folder / "bones.mgmodel")
    return modelgraph.load_model(folder / "bones.mgmodel")


def distance(found, truth):
    return KDTree(bones.cloud(truth, 200_000)).query(found)[0].mean()


def errors(results, truths=NEW):
    return np.linalg.norm(np.array([result.landmarks for result in results]) - truths, axis=-1)


def covered(results):
    return (errors(results) <= [result.sources["ct"].radius95 for result in results]).mean()


def test_a_cloud_in_any_pose_gives_the_bone_in_its_coordinates(model):
    results = [model.fit(bones.cloud(points)) for points in NEW]
    assert [result.status for result in results] == ["ok"] * 5 and covered(results) > 0.88
    assert distance(results[0].landmarks, NEW[0]) < 0.25 and errors(results).mean() < 1.2
    assert "predicted" not in results[0].sources["ct"].evidence
    for result, points in zip(results, NEW, strict=True):
        size = result.intervals["size"]
        assert size.low < bones.mesh(points).volume < size.high < 1.1 * size.low


def test_noise_and_stray_points_do_little_harm(model):
    points, random = bones.cloud(NEW[0]), np.random.default_rng(2)
    strays = random.uniform(points.min(0), points.max(0), (120, 3))
    result = model.fit(np.vstack([points + random.normal(0, 0.4, points.shape), strays]))
    assert result.status == "ok" and distance(result.landmarks, NEW[0]) < 0.4


def test_what_a_fragment_lacks_is_predicted_with_a_wider_radius(model):
    results = [
        model.fit(bones.cloud(points)[bones.cloud(upright)[:, 2] < 45])
        for points, upright in zip(NEW, UPRIGHT, strict=True)
    ]
    found, height = results[0].sources["ct"], UPRIGHT[0][:, 2]
    assert set(found.evidence[height > 70]) == {"predicted"} and "predicted" not in found.evidence[height < 40]
    assert found.radius95[height > 70].mean() > 1.5 * found.radius95[height < 40].mean()
    assert covered(results) > 0.88 and errors(results).mean() < 4 and np.isnan(results[0].measures["size"])


def test_the_other_side_is_fitted_rightly_and_is_for_review_and_so_is_another_shape(model):
    result = model.fit(bones.cloud(NEW[1] * [-1, 1, 1]))
    assert result.status == "review" and "other handedness" in result.message and result.orientations["ct"].mirrored
    np.testing.assert_allclose(result.landmarks * [-1, 1, 1], model.fit(bones.cloud(NEW[1])).landmarks, atol=0.2)
    other = model.fit(bones.cloud(np.array(bones.BALL.vertices) * [50, 40, 20]))
    assert other.status == "review" and "does not fit" in other.message


def test_a_few_pins_alone_give_a_shape(model):
    chosen = [np.argmax(UPRIGHT[0] @ axis) for axis in (*np.eye(3), *-np.eye(3))]
    results = [model.fit(pins={int(index): points[index] for index in chosen}) for points in NEW]
    evidence = results[0].sources["ct"].evidence
    assert set(evidence[chosen]) == {"pinned"} and set(np.delete(evidence, chosen)) == {"predicted"}
    assert errors(results).mean() < 1.5 and covered(results) > 0.88
    with pytest.raises(modelgraph.InputError, match="too few landmarks"):
        model.fit(pins={0: (0, 0, 0), 1: (9, 0, 0)})


def test_a_silhouette_is_the_outline_of_the_drawn_triangles():
    camera, _, mask = bones.view(NEW[0], 40)
    found = silhouette(NEW[0], Anatomy("ct", np.arange(len(NEW[0])), faces=bones.FACES), camera)
    beyond, within = (np.rint(found.points + step * found.normals).astype(int) for step in (2, -2))
    assert len(beyond) > 40 and not mask[beyond[:, 1], beyond[:, 0]].any() and mask[within[:, 1], within[:, 0]].all()


def test_two_views_give_the_bone_and_one_leaves_its_depth_open(model):
    (front, outline, _), (side, _, mask) = bones.view(NEW[2], 10), bones.view(NEW[2], 95)
    both = model.fit({"front": outline, "side": mask}, cameras={"front": front, "side": side})
    start = both.stages[0].landmarks["ct"]
    assert both.status == "ok" and distance(both.landmarks, NEW[2]) < min(distance(start, NEW[2]), 1)
    one = model.fit({"front": outline}, cameras={"front": front}).sources["ct"]
    sizes, axes = np.linalg.eigh(one.covariance.mean(0))
    assert abs(axes[:, -1] @ front[2, :3]) > 0.99 and sizes[-1] > 25 * both.sources["ct"].covariance.max()
    with pytest.raises(modelgraph.InputError, match='behind the camera of "side"'):
        model.fit({"front": outline, "side": mask}, cameras={"front": front, "side": -side})


def test_a_scan_in_other_units_is_refused(model):
    with pytest.raises(modelgraph.InputError, match="in metres"):
        model.fit(bones.cloud(NEW[0]) / 1000)


def test_an_outline_must_be_optimised_with_its_node():
    nodes = {name: node for name, node in GRAPH["nodes"].items() if name != "all"}
    with pytest.raises(modelgraph.InputError, match='never optimised with "bone"'):
        modelgraph.train(GRAPH | {"nodes": nodes})


def test_a_whole_bone_tells_its_mirror_s_missing_end(tmp_path):
    own = np.random.default_rng(3)
    right, left = ([bones.bone(np.random.default_rng(n), own) * [x, 1, 1] for n in range(15)] for x in (1, -1))
    bones.write(tmp_path / "r", right[:12])
    bones.write(tmp_path / "l", left[:12])
    nodes = {
        "right": {"kind": "generic", "source": "r"},
        "left": {"kind": "generic", "source": "l", "mirror_of": "right"},
        "pair": {"kind": "connecting", "connects": ["right", "left"]},
        "all": {"kind": "supervising", "children": ["right", "left", "pair"]},
    }
    sources = {name: {"landmarks": name + "/{case}.ply"} for name in "rl"}
    model, misses = modelgraph.train({"root": str(tmp_path), "sources": sources, "nodes": nodes}), []
    for whole, other in zip(right[12:], left[12:], strict=True):
        part = {"r": bones.cloud(whole)[bones.cloud(whole)[:, 2] < 45]}
        fits = model.fit(part), model.fit(part | {"l": bones.cloud(bones.posed(other, own))})
        misses.append(errors(fits, whole)[:, whole[:, 2] > 55].mean(1))
    alone, together = np.mean(misses, 0)
    assert together < 0.6 * alone
