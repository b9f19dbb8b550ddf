import numpy as np
import pytest
from PIL import Image

import modelgraph
from modelgraph.appearance.heatmap.maps import read_masses
from tests.support import toys
from tests.support.detector import maps

IMAGES, SHAPES = toys.cases(13)
IMAGE, TRUTH = IMAGES[12], SHAPES[12]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder, random = tmp_path_factory.mktemp("maps"), np.random.default_rng(0)
    for case, points in enumerate(SHAPES):
        np.save(folder / f"{case}.npy", maps(points + random.normal(0, 0.5, points.shape)))
    return folder


@pytest.fixture(scope="module")
def model(folder):
    defaults = {"generic": {"appearance": {"model": "heatmap", "maps": "{case}.npy"}}}
    graph = toys.graph(
        root=folder, sources={"xray": {"images": "{case}.png", "mirror": "L$"}}, defaults=defaults, start="mean"
    )
    for case, image in enumerate(IMAGES):
        Image.fromarray(image).save(folder / f"{case}.png")
    return modelgraph.train(graph, landmarks=SHAPES[:12])


def errors(model, stack):
    found = model.fit(IMAGE, maps=dict.fromkeys(toys.BLOBS, stack)).landmarks
    return np.linalg.norm(found - TRUTH, axis=1)


def test_noisy_peaks_are_made_more_accurate_by_the_graph(model):
    peaks = TRUTH + np.random.default_rng(1).normal(0, 0.7, TRUTH.shape)
    assert errors(model, maps(peaks)).mean() < 0.7 * toys.error(peaks, TRUTH)


@pytest.mark.parametrize("distance", [8, 14, 25, 45])
@pytest.mark.parametrize("right_peak", [0, 0.3])
def test_one_wrong_peak_drags_neither_its_structure_nor_its_landmark(model, distance, right_peak):
    stack = maps(TRUTH)
    stack[3] = right_peak * stack[3] + maps([TRUTH[3] + distance * np.array([0.6, 0.8])])[0]
    assert errors(model, stack).max() < (1.5 if distance == 8 else 0.5)  # at 8 px its pull has not quite faded


def test_a_structure_with_blank_maps_is_carried_by_the_rest(model):
    stack = maps(TRUTH)
    stack[16:] = 0
    found = errors(model, stack)
    assert found[:16].max() < 0.6
    assert found[16:].mean() < 3


def test_a_saved_model_takes_other_maps_from_a_setting(model, folder, tmp_path):
    model.save(tmp_path / "model")
    np.save(tmp_path / "12.npy", maps(TRUTH + 3))
    loaded = modelgraph.load_model(tmp_path / "model")
    changed = loaded.with_settings(f"nodes.{name}.appearance.maps={tmp_path}/{{case}}.npy" for name in toys.BLOBS)
    assert toys.error(loaded.fit(folder / "12.png").landmarks, TRUTH) < 0.6
    assert toys.error(changed.fit(folder / "12.png").landmarks, TRUTH + 3) < 0.3


def test_maps_lie_as_the_image_file_does_for_a_mirrored_case(model):
    flipped = IMAGE[:, ::-1]
    result = model.fit(flipped, case="12L", maps={"all": maps(TRUTH)[..., ::-1]})
    assert toys.error(result.landmarks, TRUTH * [-1, 1] + [toys.SIZE - 1, 0]) < 0.6


def test_maps_place_landmarks_in_a_volume(tmp_path):
    random, affine = np.random.default_rng(0), np.diag([1.0, -1.5, 2, 1])
    indices = random.uniform(8, 16, (6, 3)) + random.normal(0, 0.5, (9, 6, 3)) + random.normal(0, 1.5, (9, 1, 3))
    grid = np.indices((22, 24, 26))[::-1]
    for case, points in enumerate(indices):
        np.save(tmp_path / f"{case}.npy", np.exp(-((grid - points[..., None, None, None]) ** 2).sum(1) / 2))
    node = {"kind": "generic", "appearance": {"model": "heatmap", "maps": "{case}.npy"}}
    graph = {"root": tmp_path, "start": "mean", "sources": {"ct": {"units": "mm"}}, "nodes": {"bone": node}}
    volume, shapes = modelgraph.Image(random.random(grid.shape[1:]), affine, "header"), indices @ affine[:3, :3]
    model = modelgraph.train(graph, images=[volume] * 8, landmarks=shapes[:8])
    assert toys.error(model.fit(volume, case="8").landmarks, shapes[8]) < 0.3


def save_pages(path, stack):
    first, *rest = map(Image.fromarray, stack)
    first.save(path, save_all=True, append_images=rest)


def save_pictures(path, stack):
    for index, one in enumerate(stack):
        Image.fromarray((20 + 200 * one).astype(np.uint8)).save(str(path).replace("{landmark}", str(index)))


@pytest.mark.parametrize(
    ("pattern", "save", "grid"),
    [
        ("{case}.npy", np.save, (128, 128)),
        ("{case}.npy", lambda path, stack: np.save(path, stack[None, [9, 4]]), (50, 70)),
        ("{case}.npz", np.savez_compressed, (600, 600)),
        ("{case}.tif", save_pages, (64, 64)),
        ("{case}_{landmark}.png", save_pictures, (96, 96)),
    ],
)
def test_every_form_of_file_gives_the_peaks_in_place(tmp_path, pattern, save, grid):
    save(tmp_path / pattern.replace("{case}", "a"), maps(TRUTH[:10], grid, width=3))
    places, weights = read_masses(str(tmp_path / pattern), "a", np.array([9, 4]), IMAGE.shape)
    centres = np.average(places, 1, np.repeat(weights[..., None], 2, -1)) * toys.SIZE - 0.5
    np.testing.assert_allclose(centres, TRUTH[[9, 4]], atol=0.1)


def test_a_volumes_maps_are_read_as_z_y_x():
    stack = np.zeros((1, 10, 20, 30))
    stack[0, 2, 7, 21] = 1
    places, _ = read_masses(stack, None, np.array([0]), (20, 40, 60))
    np.testing.assert_allclose(places[0, 0] * [60, 40, 20] - 0.5, [42.5, 14.5, 4.5])


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda stack: stack[:5], "holds 5 maps"),
        (lambda stack: stack.transpose(1, 2, 0), "with the landmarks last"),
        (lambda stack: stack * np.nan, "NaN"),
        (lambda stack: 12 * stack - 8, "logits"),
        (lambda stack: stack[0, 0], "expected numbers as"),
        (lambda stack: np.array([{}]), "cannot be read"),
    ],
)
def test_wrong_maps_are_refused_by_name(tmp_path, spoil, message):
    np.save(tmp_path / "a.npy", spoil(maps(TRUTH)))
    with pytest.raises(modelgraph.InputError, match=f"a.npy: .*{message}"):
        read_masses(str(tmp_path / "{case}.npy"), "a", np.arange(8, 16), IMAGE.shape)


def test_missing_maps_are_named(model):
    with pytest.raises(modelgraph.InputError, match=r"other\.npy: there is no such file"):
        model.fit(IMAGE, case="other")
    with pytest.raises(modelgraph.InputError, match="need the name of the case"):
        model.fit(IMAGE)
