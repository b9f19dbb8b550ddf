import tracemalloc

import numpy as np
import pytest
from scipy import ndimage
from scipy.spatial.transform import Rotation

import modelgraph
from modelgraph.appearance.features import voxels
from modelgraph.appearance.view import View
from modelgraph.data.dataset import Labelled
from modelgraph.detection.search import all_headings
from modelgraph.evaluation.scores import score_case
from modelgraph.io.image import Image, transformed
from modelgraph.io.nifti import write_nifti
from modelgraph.io.volumes import read_volume
from modelgraph.model.masks import label_image
from tests.support import solids

BOX = np.array([[-15.0] * 3, [15] * 3])
FEATURES = voxels.VoxelHistograms()
AT_SOLID = np.array([100.0, -40, 20, 0, 0, 0, 0])


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    folder = tmp_path_factory.mktemp("solids")
    for seed in range(10):
        for kind, image in zip(("images", "masks"), solids.volume(seed), strict=True):
            write_nifti(folder / kind / f"c{seed}.nii.gz", image)
    graph = solids.graph({"front": 1, "back": 7}, ".nii.gz", points=140) | {"root": str(folder)}
    modelgraph.train(graph).save(folder / "solids.mgmodel")
    return modelgraph.load_model(folder / "solids.mgmodel")


def test_a_descriptor_equals_one_made_with_scipy():
    random = np.random.default_rng(1)
    values = ndimage.gaussian_filter(random.normal(0, 9, (20, 22, 24)), 1).astype(np.float32)
    pose, centre, cell = np.array([0, 0, 0, 0.3, -0.2, 0.5, 0.1]), np.array([12.3, 3.1, 9.6]), 3.0
    level = voxels.Level(values, np.eye(4), cell, np.array([0.2, 1.1]))
    found = FEATURES.sample(level, centre[None, None], pose[None], voxels.GRID * cell)[0, 0]

    lattice = (np.moveaxis(np.indices((8, 8, 8))[::-1], 0, -1).reshape(-1, 3) - 3.5) * cell / 2
    places = centre + np.exp(0.1) * Rotation.from_rotvec(pose[3:6]).apply(lattice)
    seen = ndimage.map_coordinates(values, places.T[::-1], order=1, mode="nearest").reshape(8, 8, 8)
    cubes = np.lib.stride_tricks.sliding_window_view(((seen - 0.2) / 1.1).clip(-3, 3), (2, 2, 2))
    gradient = np.array([np.diff(cubes, axis=axis).sum((3, 4, 5)) for axis in (5, 4, 3)])
    gradient /= np.sqrt(np.linalg.norm(gradient, axis=0))
    signed = [np.maximum(sign * part, 0) for part in gradient for sign in (1, -1)]
    tones = [np.interp(cubes.mean((3, 4, 5)), np.arange(4) - 1.5, own) for own in np.eye(4)]
    weights = np.einsum("i,j,k", *[[1, 2, 1]] * 3)
    groups = [np.array([ndimage.correlate(one, weights)[1::2, 1::2, 1::2] for one in g]) for g in (signed, tones)]
    expected = np.concatenate([share * g / np.linalg.norm(g) for share, g in zip((0.8, 0.6), groups, strict=True)])
    assert np.allclose(found**2 * expected.sum(), np.moveaxis(expected, 0, -1).ravel(), atol=5e-4)


def test_a_level_is_scipys_gaussian_blur():
    image = solids.volume(0)[0]
    level = voxels.make_level(View(image, AT_SOLID, BOX), 10, 0, 0.2)
    sigmas = np.sqrt((0.2 * 10 / image.spacing) ** 2 - 1 / 12)
    blurred = ndimage.gaussian_filter(image.pixels.astype(float), sigmas[::-1], mode="nearest")
    places = solids.world(level.values.shape, View(image, AT_SOLID, BOX).to_index @ np.linalg.inv(level.to_values))
    expected = ndimage.map_coordinates(blurred, np.moveaxis(places, -1, 0)[::-1], mode="nearest")
    assert np.abs(level.values - expected).max() < 0.04 * np.ptp(expected)


def test_descriptors_ignore_gain_and_offset_and_are_zero_off_the_image():
    image, centres = solids.volume(0)[0], np.array([[[7.0, 0, 0], [500, 0, 0], [np.nan, 0, 0]]])
    brighter = Image(image.pixels * 300.0 - 5000, image.affine, "test")
    seen, again = (
        FEATURES.describe(View(one, AT_SOLID, BOX), 4, centres, np.zeros((1, 7)), voxels.GRID)[0]
        for one in (image, brighter)
    )
    assert np.allclose(seen, again, atol=1e-4)
    assert np.linalg.norm(seen[0]) == pytest.approx(1, abs=1e-3) and not seen[1:].any()


def test_an_unseen_volume_is_labelled_with_no_gap_between_its_parts(model):
    image, mask = solids.volume(50)
    result = model.fit(image)
    labels, scores = (
        label_image(model, result, "scan"),
        score_case(model, result, {"scan": Labelled(None, image, mask)}),
    )
    assert np.array_equal(labels.affine, image.affine) and set(np.unique(labels.pixels)) == {0, 1, 7}
    for name, value in [("front", 1), ("back", 7)]:
        assert scores[name].dice == pytest.approx(solids.overlap(labels.pixels == value, mask.pixels == value))
        assert scores[name].dice > 0.88 and scores[name].curve < 0.6 and not len(scores[name].errors)
    assert labels.pixels[ndimage.binary_erosion(mask.pixels > 0, iterations=2)].all()


def test_a_gap_between_neighbours_is_filled(model):
    image = solids.volume(50)[0]
    result = model.fit(image)
    result.nodes["front"].landmarks[:, 1] += 2
    column = label_image(model, result, "scan").pixels[11, :, 18]
    assert [int(column[i]) for i in np.flatnonzero(np.diff(column)) + 1] == [7, 1, 0]


@pytest.mark.parametrize(("order", "flips"), [((0, 1, 2), (0,)), ((2, 0, 1), (1, 2)), ((1, 0, 2), (0, 1, 2))])
def test_permuted_and_flipped_storage_gives_the_same_world_result(model, tmp_path, order, flips):
    image = solids.volume(51)[0]
    write_nifti(tmp_path / "other.nii.gz", solids.restored(image, order, flips))
    first, second = model.fit(image), model.fit(tmp_path / "other.nii.gz")
    assert np.abs(first.landmarks - second.landmarks).max() < 0.01
    write_nifti(tmp_path / "labels.nii.gz", label_image(model, second, "scan"))
    expected = solids.restored(label_image(model, first, "scan"), order, flips)
    assert np.count_nonzero(read_volume(tmp_path / "labels.nii.gz").pixels != expected.pixels) <= 2


def test_the_anatomy_is_found_in_a_larger_oblique_scan_of_another_spacing(model):
    image = solids.volume(52)[0]
    affine = np.eye(4)
    affine[:3, :3] = Rotation.from_rotvec([0.5, 0.2, -0.6]).as_matrix() * [0.8, 1.2, 0.9]
    affine[:3, 3] = [100, -40, 20] - affine[:3, :3] @ [70, 25, 60]
    places = solids.world((90, 70, 100), np.linalg.solve(image.affine, affine))
    pixels = ndimage.map_coordinates(image.pixels, np.moveaxis(places, -1, 0)[::-1], np.int16, 1, "mirror")
    outside = (np.abs(places / image.pixels.shape[::-1] - 0.5) > 0.5).any(-1)
    pixels[outside] = np.random.default_rng(0).normal(40, 4, outside.sum())
    moved = model.fit(Image(pixels, affine, "test")).landmarks - model.fit(image).landmarks
    assert np.linalg.norm(moved, axis=1).mean() < 1


def turned(image, seed):
    """Resampled in a larger volume of zeros. Also gives where its points go."""
    turn, affine = np.eye(4), np.eye(4)
    turn[:3, :3], affine[:3, 3] = Rotation.random(random_state=seed).as_matrix(), -28
    turn[:3, 3] = AT_SOLID[:3]
    places = solids.world((56,) * 3, image.to_index @ turn @ affine)
    pixels = ndimage.map_coordinates(image.pixels, np.moveaxis(places, -1, 0)[::-1], order=1)
    return Image(pixels, affine, "test"), np.linalg.inv(turn)


@pytest.mark.parametrize("seed", range(3))
def test_a_volume_on_zeros_is_fitted_in_any_rotation(model, seed):
    image = solids.volume(53 + seed)[0]
    other, move = turned(image, seed)
    moved = model.fit(other).landmarks - transformed(move, model.fit(image).landmarks)
    assert np.linalg.norm(moved, axis=1).mean() < 1


def test_every_rotation_is_near_a_heading():
    headings, rotations = Rotation.from_rotvec(all_headings(3)), Rotation.random(200, random_state=0)
    assert not all_headings(3)[0].any()
    assert max((headings.inv() * one).magnitude().min() for one in rotations) < np.radians(45)


def test_a_large_sheared_scan_is_searched_in_little_memory(model):
    affine = np.eye(4)
    affine[0, 2] = 1
    scan = Image(np.zeros((120, 150, 150), np.uint8), affine, "test")
    search = model.parts.sources["scan"].start
    tracemalloc.start()
    search.detect(scan, {})
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 100e6
