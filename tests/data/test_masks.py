from dataclasses import replace

import numpy as np
import PIL.Image
import pytest
from scipy import ndimage
from scipy.spatial import ConvexHull, Delaunay
from scipy.spatial.transform import Rotation
from skimage.draw import polygon2mask

import modelgraph
from modelgraph.data import masks
from modelgraph.data.dataset import Dataset, Labelled, SourceData
from modelgraph.errors import InputError
from modelgraph.evaluation.scores import score_node
from modelgraph.io.cache import Cache
from modelgraph.io.image import Image
from modelgraph.io.meshes import read_mesh, write_mesh
from modelgraph.model.masks import cells_of, label_image, label_values
from modelgraph.shape.anatomy import Anatomy
from modelgraph.shape.correspondence.remeshing import boundary, remeshed, topology
from modelgraph.shape.outlines import links
from modelgraph.shape.pose import place, procrustes
from modelgraph.shape.rasterising import enclosed, is_closed, labelled
from modelgraph.shape.surfaces import Surface
from tests.support import solids

HEART = {"blood": 1, "wall": 2, "side": 3}


def filled(points, cells, image):
    return enclosed(points, cells, image).within(np.zeros(image.dimension, int), np.array(image.pixels.shape)).inside


def placed(labels, label_images, changes=(), cache=None, images=None):
    label_images = [one if isinstance(one, Image) else Image.from_array(one) for one in label_images]
    cases = {f"c{i}": Labelled(None, (images or label_images)[i], mask) for i, mask in enumerate(label_images)}
    graph = modelgraph.load_graph(solids.graph(labels, ".png"), changes)
    return masks.with_points(graph, Dataset({"scan": SourceData(cases, "px")}), cache).sources["scan"]


def hearts(count):
    return [solids.heart(seed)[1] for seed in range(count)]


@pytest.mark.parametrize("seed", range(4))
def test_rasterising_agrees_with_scikit_image_and_qhull(seed):
    random = np.random.default_rng(seed)
    tangled, picture = random.uniform(-5, 35, (9, 2)), Image(np.zeros((24, 30)), np.eye(3))
    assert np.array_equal(
        filled(tangled, links([np.arange(9)], True), picture), polygon2mask((24, 30), tangled[:, ::-1])
    )
    volume = solids.restored(solids.volume(0)[0], (2, 0, 1), (1,))
    cloud = random.normal([100, -40, 20], 10, (30, 3))
    expected = Delaunay(cloud).find_simplex(solids.world(volume.pixels.shape, volume.affine)) >= 0
    assert np.array_equal(filled(cloud, ConvexHull(cloud).simplices, volume), expected)


def test_a_region_off_the_image_is_empty():
    cloud = np.random.default_rng(0).normal(500, 3, (10, 3))
    assert not filled(cloud, ConvexHull(cloud).simplices, solids.volume(0)[0]).any()


@pytest.mark.parametrize("count", [150, 900])
def test_remeshing_gives_the_count_and_keeps_a_torus_a_torus(count):
    z, y, x = np.indices((12, 26, 26)) - np.reshape([6, 13, 13], (3, 1, 1, 1))
    torus = remeshed(boundary(labelled(np.hypot(np.hypot(x, y) - 8, z) < 3.5, [1]), np.eye(4)), count)
    assert len(torus.points) == count and is_closed(torus.cells) and topology(torus) == (1, 0)
    volume = (torus.centres * torus.facing).sum() / 3
    assert volume == pytest.approx(2 * np.pi**2 * 8 * 3.5**2, rel=0.15)


def test_scores_of_two_concentric_spheres():
    ball = np.random.default_rng(0).normal(size=(1500, 3))
    ball /= np.linalg.norm(ball, axis=1, keepdims=True)
    anatomy = Anatomy("scan", np.arange(1500), faces=ConvexHull(ball).simplices)
    score = score_node(anatomy, 10 * ball + [100, -40, 20], 12 * ball + [100, -40, 20], solids.volume(0)[0])
    assert (score.curve, score.hausdorff) == pytest.approx((2, 2), abs=0.1)
    assert score.dice == pytest.approx(2 * 10**3 / (10**3 + 12**3), abs=0.015)


def test_outline_points_give_the_masks_back_with_their_holes():
    data = placed(HEART | {"both": [1, 2]}, hearts(5), ["nodes.side.points=31"])
    assert [len(data.anatomies[name].outlines) for name in ("blood", "wall", "both")] == [1, 2, 1]
    assert len(data.anatomies["side"].indices) == 31
    for one in data.cases.values():
        for name, values in (HEART | {"both": [1, 2]}).items():
            anatomy = data.anatomies[name]
            found = filled(one.points[anatomy.indices], cells_of(anatomy), one.mask)
            assert solids.overlap(found, np.isin(one.mask.pixels, values)) > 0.97


def test_surface_points_give_the_masks_back_in_any_storage_order():
    volumes = [solids.restored(solids.volume(seed)[1], np.roll([0, 1, 2], seed), range(seed)) for seed in range(3)]
    data = placed({"front": 1}, volumes)
    for one in data.cases.values():
        assert solids.overlap(filled(one.points, data.anatomies["front"].faces, one.mask), one.mask.pixels == 1) > 0.97


def test_points_correspond_on_volumes_that_lie_any_way():
    upright, moves = [solids.volume(seed)[1] for seed in range(4)], np.tile(np.eye(4), (4, 1, 1))
    moves[:, :3, :3] = Rotation.random(4, random_state=1).as_matrix()
    volumes = [replace(one, affine=move @ one.affine) for one, move in zip(upright, moves, strict=True)]
    cases = placed({"front": 1, "back": 7}, volumes, ["defaults.generic.points=100"]).cases.values()
    back = [(one.points - one.points.mean(0)) @ move[:3, :3] for one, move in zip(cases, moves, strict=True)]
    assert np.linalg.norm(back - np.mean(back, 0), axis=-1).mean() < 1.5


def test_a_thin_folded_surface_gets_the_points_that_it_needs():
    z, y, x = np.indices((24, 64, 64))
    sheet = (np.abs(z - 12 - 5 * np.sin(x / 4)) < 2.6) & (np.hypot(x - 32, y - 32) < 28)
    data = placed({"sheet": 1}, [Image(sheet.astype(np.uint8), np.eye(4))] * 2)
    one = data.cases["c0"]
    assert len(one.points) > 1000
    assert solids.overlap(filled(one.points, data.anatomies["sheet"].faces, one.mask), sheet) > 0.95


def test_a_coarse_boundary_has_fewer_triangles_and_the_same_volume():
    ball = labelled(np.linalg.norm(np.indices((70,) * 3) - 34.3, axis=0) < 32, [True])
    fine, coarse = (boundary(ball, np.eye(4), coarse) for coarse in (False, True))
    assert len(coarse.cells) < len(fine.cells) / 5
    assert coarse.volume == pytest.approx(ball.size, rel=0.015) and np.allclose(coarse.moments[0], 34.3, atol=0.1)


def test_a_discs_points_turn_with_its_neighbour():
    turns = np.array([-0.4, -0.2, 0, 0.2, 0.4])
    data = placed(HEART, [solids.heart(seed, turn)[1] for seed, turn in enumerate(turns)])
    discs = [one.points[data.anatomies["blood"].indices] for one in data.cases.values()]
    assert np.allclose([procrustes(discs[2], disc)[5] for disc in discs], turns, atol=0.1)


def test_a_mirrored_nodes_points_are_its_twins_reflected():
    halves = [np.where(labels == 3, 1, 0) | np.roll(labels == 1, -9, 0) for labels in hearts(4)]
    data = placed(
        {"left": 1, "right": 2}, [np.hstack([h, 2 * h[:, ::-1]]) for h in halves], ["nodes.right.mirror_of=left"]
    )
    for one in data.cases.values():
        left, right = (one.points[data.anatomies[name].indices] for name in ("left", "right"))
        assert np.linalg.norm([191, 0] + right * [-1, 1] - left, axis=1).mean() < 1


def test_an_absent_label_is_missing_landmarks_and_a_speck_is_ignored():
    labels = hearts(4)
    labels[0][labels[0] == 3] = 0
    labels[1][1, 94] = 2
    data = placed(HEART, labels)
    assert np.array_equal(np.flatnonzero(np.isnan(data.cases["c0"].points[:, 0])), data.anatomies["side"].indices)
    assert data.cases["c1"].points[:, 0].max() < 80


def test_a_mask_that_the_points_cannot_follow_is_named(caplog):
    labels = hearts(5)
    labels[3][2:22, 70:92] = 1
    placed({"blood": 1}, labels)
    assert "follow 1 of the masks poorly, by Dice: c3" in caplog.text


def test_masks_that_cannot_be_right_are_refused():
    with pytest.raises(
        InputError, match=r"nodes.liver.label: no training mask shows label 9. The masks hold 0, 1, 2, 3"
    ):
        placed({"blood": 1, "liver": 9}, hearts(3))
    with pytest.raises(InputError, match=r'"c0": its mask has values that are not whole'):
        placed(HEART, [ndimage.gaussian_filter(hearts(1)[0] * 1.0, 1)])
    with pytest.raises(InputError, match="its mask is 96×96 pixels, but its image is 60×50"):
        placed(HEART, hearts(1), images=[Image.from_array(np.zeros((50, 60)))])
    image, mask = solids.volume(0)
    with pytest.raises(InputError, match="in different places"):
        placed({"front": 1}, [replace(mask, affine=np.eye(4))], images=[image])


def test_points_are_cached_by_the_masks_content(tmp_path, monkeypatch):
    monkeypatch.setenv("MODELGRAPH_CACHE", str(tmp_path))
    first = placed(HEART, hearts(3), cache=Cache())
    monkeypatch.setattr(masks, "learn_templates", None)
    assert np.array_equal(placed(HEART, hearts(3), cache=Cache()).cases["c1"].points, first.cases["c1"].points)
    with pytest.raises(TypeError):
        placed(HEART, hearts(4)[1:], cache=Cache())


def test_a_model_from_2d_masks_labels_an_unseen_image(tmp_path):
    for kind in ("images", "masks"):
        (tmp_path / kind).mkdir()
    for seed in range(12):
        pixels, labels = solids.heart(seed)
        PIL.Image.fromarray(pixels).save(tmp_path / "images" / f"c{seed}.png")
        PIL.Image.fromarray(np.where((labels == 3) & (seed == 0), 0, labels)).save(tmp_path / "masks" / f"c{seed}.png")
    model = modelgraph.train(solids.graph({"blood": 1, "outer": [1, 2], "side": 3}, ".png") | {"root": str(tmp_path)})
    pixels, labels = solids.heart(40)
    found = label_image(model, model.fit(pixels), "scan").pixels
    assert label_values(model, "scan") == {"blood": 1, "outer": 2, "side": 3}
    assert min(solids.overlap(found == value, labels == value) for value in (1, 2, 3)) > 0.88


def test_outline_nodes_count_by_name_and_the_smaller_shows(toy_model, toy_folder):
    result = toy_model.fit(toy_folder / "images" / "c25.png")
    left = result.nodes["left"].landmarks
    result.nodes["right"].landmarks[:] = (left + left.mean(0)) / 2
    found = label_image(toy_model, result, "xray").pixels
    assert label_values(toy_model, "xray") == {"base": 1, "left": 2, "right": 3}
    assert np.array_equal(found == 3, polygon2mask(found.shape, result.nodes["right"].landmarks[:, ::-1]))
    assert np.array_equal(found >= 2, polygon2mask(found.shape, left[:, ::-1]))


@pytest.fixture(scope="module")
def bone():
    """With three unlike knobs, so that it has a handedness."""
    places = solids.world((30, 30, 44), np.eye(4))
    knobs = [((8 + x, 12, 12), 5) for x in range(0, 26, 2)] + [((35, 19, 12), 7), ((8, 12, 20), 6), ((20, 6, 12), 4)]
    inside = np.any([np.linalg.norm(places - centre, axis=-1) < size for centre, size in knobs], 0)
    return boundary(labelled(inside, [1]), np.eye(4))


def test_correspond_finds_the_same_places_on_loose_meshes(cli, tmp_path, bone):
    random, poses = np.random.default_rng(0), []
    for i, suffix in enumerate([".stl", ".ply", ".obj", ".ply"]):
        own = remeshed(bone, 400 + 70 * i)
        poses.append(np.r_[random.normal(0, 50, 3), Rotation.random(random_state=i).as_rotvec(), 0.1 * i])
        cells = np.where(random.random((len(own.cells), 1)) < 0.3 * i, own.cells[:, ::-1], own.cells)
        write_mesh(tmp_path / "in" / f"b{i}{suffix}", place(poses[i], own.points * [1, 1, 1 - 2 * (i == 3)]), cells)
    arguments = ["correspond", tmp_path / "in", "-o", tmp_path / "out", "--points", 300]
    status, _, message = cli(*arguments)
    assert status == 2 and "mirror images of the rest: b3.ply." in message and not (tmp_path / "out").exists()
    assert cli(*arguments, "--mirror")[0] == 0
    meshes = [read_mesh(tmp_path / "out" / f"b{i}.ply") for i in range(4)]
    back = np.array(
        [
            (m[0] - p[:3]) @ Rotation.from_rotvec(p[3:6]).as_matrix() / np.exp(p[6])
            for m, p in zip(meshes, poses, strict=True)
        ]
    )
    back[3, :, 2] *= -1
    assert back.shape == (4, 300, 3) and np.linalg.norm(back - back.mean(0), axis=-1).mean(1).max() < 0.6
    assert bone.nearest(back.reshape(-1, 3)).distances.max() < 0.8
    assert all(Surface(*mesh).outward().cells is mesh[1] for mesh in meshes)
    assert "already there" in cli(*arguments, "--mirror")[2]


def test_correspond_names_what_is_not_a_surface(cli, tmp_path, bone):
    write_mesh(tmp_path / "a.ply", bone.points, bone.cells)
    write_mesh(tmp_path / "cloud.ply", bone.points, None)
    status, _, message = cli("correspond", tmp_path, tmp_path / "gone.stl", "-o", tmp_path / "out")
    assert status == 2 and "cloud.ply: has no triangles" in message and "gone.stl: cannot be read" in message
