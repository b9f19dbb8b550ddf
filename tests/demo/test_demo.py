from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from scipy.ndimage import gaussian_gradient_magnitude, map_coordinates

import modelgraph
from modelgraph.demo import tour
from modelgraph.demo.film import Film, View
from modelgraph.demo.folders import KINDS, phantom
from modelgraph.demo.geometry import arc

SMALL = (64, 48)


def files(folder):
    return {path: path.read_bytes() for path in folder.rglob("*.*") if ".modelgraph" not in path.parts}


@pytest.mark.parametrize("size", [(200, 150), (1200, 700)])
def test_a_landmark_is_where_its_shape_is_drawn(size):
    film = Film(size, (100, 75), lambda shape: shape + np.array([3, -2]), np.random.default_rng(0))
    film.shade(arc((7.3, 4.1), 12), 0.8)
    view = film.expose(np.array([[7.3, 4.1]]), noise=0, unevenness=0)
    weights = (view.pixels / 100 - 0.5).clip(0, 1)
    weights[: size[1] // 8] = 0  # the label
    rows, columns = np.indices(weights.shape)
    centre = [np.average(axis, weights=weights) for axis in (columns, rows)]
    assert centre == pytest.approx(view.landmarks[0], abs=0.2)
    assert np.count_nonzero(weights > 0.5) * view.spacing**2 == pytest.approx(np.pi * 12**2, rel=0.05)


def test_pelvis_landmarks_lie_on_edges():
    view = phantom("pelvis", 0, (850, 600))["xray"]
    edges = gaussian_gradient_magnitude(view.pixels.astype(float), 1.5)
    shifts = [(0, 0), (3, 0), (-3, 0), (0, 3), (0, -3)]
    on, *off = (map_coordinates(edges, (view.landmarks + shift).T[::-1], order=1).mean() for shift in shifts)
    assert view.landmarks.shape == (68, 2)
    assert on > 1.3 * max(off)


def test_the_demos_outlines_follow_the_bones():
    """Midway between two landmarks, an outline is on a stronger edge than it would be beside itself."""
    view = phantom("pelvis_outlines", 0, tour.SIZE)["xray"]
    edges = gaussian_gradient_magnitude(view.pixels.astype(float), 2)
    graph = modelgraph.load_graph(Path(tour.__file__).with_name(tour.GRAPH))
    for node in graph.generic.values():
        indices = graph.landmarks_of(node)
        points = view.landmarks[indices + indices[: node.outline == "closed"]]
        along = np.diff(points, axis=0)
        across = along[:, ::-1] * (1, -1) / np.linalg.norm(along, axis=1, keepdims=True)
        on, *off = (
            map_coordinates(edges, (points[1:] - along / 2 + side * across).T[::-1], order=1) for side in (0, 9, -9)
        )
        assert np.mean(on > np.maximum(*off)) > 0.75


@pytest.mark.parametrize("kind", KINDS)
def test_a_case_is_the_same_anatomy_at_any_size(kind):
    small, large, other = phantom(kind, 3, SMALL), phantom(kind, 3, (90, 120)), phantom(kind, 4, SMALL)

    def in_mm(view):
        return (view.landmarks + 0.5 - np.array(view.pixels.shape[::-1]) / 2) * view.spacing

    for source in (name for name, view in small.items() if isinstance(view, View)):
        assert large[source].pixels.shape == (120, 90)
        assert in_mm(small[source]) == pytest.approx(in_mm(large[source]))
        assert np.abs(in_mm(small[source]) - in_mm(other[source])).max() > 2


def test_phantoms_are_labelled_synthetic_and_replace_earlier_ones(cli, tmp_path):
    for count in (6, 5):
        assert cli("phantoms", "hand", tmp_path, "--count", count, "--size", *SMALL)[0] == 0
    assert [path.stem for path in sorted(tmp_path.glob("images/*"))] == [f"synthetic_00{i}" for i in range(5)]
    assert (tmp_path / "splits/test.txt").read_text() == "synthetic_004\n"
    assert "synthetic" in (tmp_path / "SYNTHETIC.txt").read_text()
    with Image.open(tmp_path / "images/synthetic_000.png") as picture:
        assert "Synthetic" in picture.info["Description"]


def test_phantoms_keep_a_changed_file_and_stay_out_of_other_data(cli, tmp_path):
    cli("phantoms", "hand", tmp_path / "made", "--count", 2, "--size", *SMALL)
    (tmp_path / "made/landmarks/synthetic_001.pts").write_text("corrected")
    before = files(tmp_path)
    for folder, message in [(tmp_path / "made", "synthetic_001.pts: is not as"), (tmp_path, "holds other files")]:
        status, _, errors = cli("phantoms", "hand", folder, "--count", 2, "--size", *SMALL, "--seed", 1)
        assert status == 2 and message in errors
    assert files(tmp_path) == before


@pytest.mark.parametrize(
    ("arguments", "message"), [(["pelvic"], 'Did you mean "pelvis"?'), (["hand", "--size", 9000, 50], "32 to 8192")]
)
def test_impossible_phantoms_are_refused(cli, tmp_path, arguments, message):
    status, _, errors = cli("phantoms", arguments[0], tmp_path / "new", *arguments[1:])
    assert status == 2 and message in errors
    assert not (tmp_path / "new").exists()


@pytest.mark.parametrize("name", ["report.html", "pelvis.yaml", "phantoms/mine.txt"])
def test_the_demo_leaves_a_users_file_alone(cli, tmp_path, name):
    (tmp_path / name).parent.mkdir(exist_ok=True)
    (tmp_path / name).write_text("mine")
    status, _, errors = cli("demo", tmp_path)
    assert status == 2 and name.split("/")[0] in errors
    assert files(tmp_path) == {tmp_path / name: b"mine"}


def test_the_demo_trains_fits_and_reports(cli, tmp_path, monkeypatch):
    monkeypatch.setattr(tour, "CASES", 14)
    status, output, _ = cli("demo", tmp_path)
    assert status == 0 and "Synthetic" in output and "right_femur" in output
    assert "Synthetic phantoms" in (tmp_path / "report.html").read_text("utf-8")
    assert sorted(path.stem for path in tmp_path.glob("overlays/*")) == ["synthetic_012", "synthetic_013"]

    model, unseen = (
        modelgraph.load_model(tmp_path / "pelvis.mgmodel"),
        phantom("pelvis_outlines", 99, tour.SIZE)["xray"],
    )
    assert model.graph.sources["xray"].spacing == pytest.approx(unseen.spacing)
    assert np.linalg.norm(model.fit(unseen.pixels).landmarks - unseen.landmarks, axis=1).mean() < 5
