import numpy as np
import pytest
from PIL import Image

import modelgraph
from modelgraph.data.loading import load_dataset
from modelgraph.shape.partition import Part, parts_of
from tests.support import toys

IMAGES, SHAPES = toys.cases(6)


def write(folder, images, labels):
    for number, (image, points) in enumerate(zip(IMAGES, SHAPES, strict=True)):
        picture, label = (folder / pattern.replace("{case}", f"{number:03}") for pattern in (images, labels))
        for path in (picture, label):
            path.parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(image).save(picture)
        if label.suffix == ".pts":
            toys.write_pts(label, points)
        elif label.suffix == ".png":
            Image.fromarray(np.digitize(image, [100, 210]).astype(np.uint8) * 3).save(label)
        else:
            rows = "".join(f"{number:03},{index},{x},{y}\n" for index, (x, y) in enumerate(points))
            label.write_text((label.read_text() if label.exists() else "case,landmark,x,y\n") + rows)


@pytest.mark.parametrize(
    ("images", "labels"),
    [
        ("images/{case}.png", "points/{case}.pts"),
        ("{case}.png", "{case}.pts"),
        ("x rays/img_{case}.tif", "marks #1/{case}-points.pts"),
        ("{case}/scan.png", "{case}/{case}.pts"),
        ("images/{case}.png", "all.csv"),
    ],
)
def test_a_folder_in_any_layout_gives_a_graph_that_reads_it(cli, tmp_path, images, labels):
    write(tmp_path / "data", images, labels)
    (tmp_path / "data" / "notes.txt").write_text("Scanned in March.\n")
    assert cli("init", tmp_path / "data", "-o", tmp_path / "graphs" / "new.yaml")[0] == 0
    graph = modelgraph.load_graph(tmp_path / "graphs" / "new.yaml")
    assert [(graph.landmarks_of(node), node.outline) for node in graph.generic.values()] == [
        (list(range(first, first + 8)), "closed") for first in (0, 8, 16)
    ]
    cases = list(load_dataset(graph).sources["main"].cases.values())
    np.testing.assert_allclose([one.points for one in cases], SHAPES, atol=1e-3)
    np.testing.assert_array_equal([one.image.pixels for one in cases], IMAGES)


@pytest.mark.parametrize(("images", "masks"), [("a/{case}.png", "b/{case}.png"), ("{case}.png", "{case}_mask.png")])
def test_masks_are_told_from_images(cli, tmp_path, images, masks):
    write(tmp_path, images, masks)
    assert cli("init", tmp_path, "-o", tmp_path / "new.yaml")[0] == 0
    graph = modelgraph.load_graph(tmp_path / "new.yaml")
    assert (graph.sources["main"].images, graph.sources["main"].masks) == (images, masks)
    assert [node.label for node in graph.generic.values()] == [(3,), (6,)]


def test_a_graph_is_replaced_only_on_request(cli, tmp_path, toy_folder):
    path = tmp_path / "mine.yaml"
    path.write_text("my work")
    status, _, message = cli("init", toy_folder, "-o", path)
    assert (status, path.read_text()) == (2, "my work")
    assert "--force" in message
    assert cli("init", toy_folder, "-o", path, "--force")[0] == 0
    assert len(modelgraph.load_graph(path).generic) == 3


def test_a_folder_that_cannot_be_used_says_why(cli, tmp_path):
    def refusal():
        status, _, message = cli("init", tmp_path, "-o", tmp_path / "new.yaml")
        assert status == 2
        assert not (tmp_path / "new.yaml").exists()
        return message

    assert "found no landmarks or masks" in refusal()
    write(tmp_path, "{case}.png", "7{case}.pts")
    assert '{case}.png has "000", but {case}.pts has "7000"' in refusal()
    for number, path in enumerate(sorted(tmp_path.glob("*.pts"))):
        toys.write_pts(path.rename(tmp_path / path.name[1:]), SHAPES[0][: 10 + number])
    assert "differ in their number of landmarks" in refusal()


@pytest.mark.parametrize("dimension", [2, 3])
def test_scattered_landmarks_are_parted_by_how_they_move(dimension):
    random = np.random.default_rng(0)
    owner = random.permutation(16) % 4
    moves = random.normal(0, 2, (40, 4, dimension))[:, owner] + random.normal(0, 0.2, (40, 16, dimension))
    found = parts_of(random.uniform(0, 100, (16, dimension)) + moves)
    assert found == sorted(Part(np.flatnonzero(owner == part).tolist()) for part in range(4))


def test_rings_one_inside_the_other_and_an_arc_are_found():
    random = np.random.default_rng(0)

    def arc(radius, count, sweep):
        places = random.normal(radius, 0.6) * np.exp(1j * sweep * np.arange(count) / count)
        return np.c_[places.real, places.imag] + random.normal(0, 0.4, 2)

    shapes = np.array([np.vstack([arc(20, 20, 2 * np.pi), arc(26, 24, 2 * np.pi), arc(50, 12, 2)]) for _ in range(30)])
    assert [(part.indices[0], part.indices[-1], part.outline) for part in parts_of(shapes)] == [
        (0, 19, "closed"),
        (20, 43, "closed"),
        (44, 55, "open"),
    ]
