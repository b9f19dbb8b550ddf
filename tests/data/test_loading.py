import json
import shutil

import numpy as np
import pytest
import yaml
from scipy.spatial import ConvexHull

from modelgraph.data.loading import examine
from modelgraph.errors import InputError
from modelgraph.io.image_files import read_image
from modelgraph.io.landmarks import write_slicer
from modelgraph.io.meshes import write_mesh
from modelgraph.spec import load_graph
from tests.io.test_images import dicom
from tests.support import toys
from tests.support.studies import CASES, IMAGES, SHAPES, graph_of, loaded, write_all


def audited(change=lambda points: points, cases=(3,), images=IMAGES, exclude=None):
    shapes = [change(points.copy()) if i in cases else points for i, points in enumerate(SHAPES)]
    _, errors, warnings = examine(load_graph(toys.graph()), None, images, shapes, exclude)
    return "\n".join(errors), "\n".join(warnings)


def moved(index, place):
    def change(points):
        points[index] = points[place] if isinstance(place, list) else place
        return points

    return change


def test_origin_and_units(folder):
    write_all(folder, np.add(SHAPES, 1))
    np.testing.assert_allclose(
        loaded(folder, landmarks="{case}.pts", origin=1, spacing=2), np.multiply(SHAPES, 2), 0, 1e-3
    )
    write_all(folder, in_mm := np.multiply(SHAPES, 0.3))
    np.testing.assert_allclose(loaded(folder, landmarks="{case}.pts", units="mm", spacing=0.3), in_mm, 0, 1e-3)
    with pytest.raises(InputError, match="in mm, but its image has no spacing"):
        loaded(folder, landmarks="{case}.pts", units="mm")


def test_mm_on_dicom_read_as_px_is_refused(folder):
    write_all(folder, np.multiply(SHAPES, 0.4))
    for case, image in zip(CASES, IMAGES, strict=True):
        dicom(folder / case, image, ImagerPixelSpacing=[0.4, 0.4]).rename(folder / f"{case}.dcm")
    with pytest.raises(InputError, match=r"in mm, and are read as px\. Set `units: mm`"):
        loaded(folder, images="{case}.dcm", landmarks="{case}.pts")


def test_tps_counts_up_from_the_bottom_row(folder, caplog):
    rows = ["".join(f"{x} {127 - y}\n" for x, y in points) for points in SHAPES]
    (folder / "all.tps").write_text(
        "".join(f"LM=24\n{r}IMAGE={c}.png\nSCALE=2\n" for r, c in zip(rows, CASES, strict=True))
    )
    np.testing.assert_allclose(loaded(folder, landmarks="all.tps"), SHAPES)
    np.testing.assert_allclose(loaded(folder, images=None, landmarks="all.tps"), 2 * np.subtract(SHAPES, [0, 127]))
    assert "TPS names no unit" in caplog.text


def test_slicer_points_on_pictures(folder):
    for case, points in zip(CASES, SHAPES, strict=True):
        (folder / f"{case}.fcsv").write_text(
            "# CoordinateSystem = RAS\n" + "".join(f"n,{-x},{-y},0\n" for x, y in points)
        )
    np.testing.assert_allclose(loaded(folder, landmarks="{case}.fcsv", spacing=0.5), np.multiply(SHAPES, 0.5))
    coronal = {
        "ImagerPixelSpacing": [2, 2],
        "ImagePositionPatient": [5, 6, 7],
        "ImageOrientationPatient": [1, 0, 0, 0, 0, -1],
    }
    for case, image, points in zip(CASES, IMAGES, SHAPES, strict=True):
        picture = read_image(dicom(folder / f"{case}.dcm", image, **coronal))
        write_slicer(folder / f"{case}.mrk.json", points, image=picture)
    x, y = SHAPES[0][0]
    (markup,) = json.loads((folder / "000.mrk.json").read_text())["markups"]
    assert markup["controlPoints"][0]["position"] == pytest.approx([5 + 2 * x, 6, 7 - 2 * y])
    found = loaded(folder, images="{case}.dcm", landmarks="{case}.mrk.json")
    np.testing.assert_allclose(found, np.multiply(SHAPES, 2), atol=1e-5)


def test_named_landmarks_are_matched_by_name(folder):
    names = [f"{letter}_point" for letter in "abcdefghijklmnopqrstuvwx"]
    rows = [f"{i},{n.upper()},{x},{y}" for i, s in enumerate(SHAPES) for n, (x, y) in zip(names, s, strict=True)]
    shuffled = np.random.default_rng(0).permutation(rows[1:])
    (folder / "all.csv").write_text("\n".join(["case,name,x,y", *shuffled]))  # and 001 has become 1
    expected = np.array(SHAPES)
    expected[0, 0] = np.nan
    np.testing.assert_allclose(loaded(folder, landmarks="all.csv", names=names), expected)
    with pytest.raises(InputError, match="no order is the usual one"):
        loaded(folder, landmarks="all.csv")
    with pytest.raises(InputError, match='has a landmark "X_POINT", but the source\'s `names` do not'):
        loaded(folder, landmarks="all.csv", names=[*names[:-1], "other"])


def test_names_that_contradict_the_files_are_refused(folder):
    for case, points in zip(CASES, SHAPES, strict=True):
        rows = [f"p{i}a,{x},{y}" for i, (x, y) in enumerate(points)]
        (folder / f"{case}.csv").write_text("\n".join(["name,x,y", *rows]))
    np.testing.assert_allclose(loaded(folder, landmarks="{case}.csv", names={"p5a": 5}), SHAPES)
    with pytest.raises(InputError, match=r'has "p5a" as landmark 5, but .* make it 6'):
        loaded(folder, landmarks="{case}.csv", names={"p5a": 6})


def test_a_gap_in_the_numbers_is_a_missing_landmark_but_a_short_run_is_a_wrong_count(folder):
    def write(absent):
        for case, points in zip(CASES, SHAPES, strict=True):
            rows = [f"{i},{x},{y}" for i, (x, y) in enumerate(points) if (case, i) != ("002", absent)]
            (folder / f"{case}.csv").write_text("\n".join(["index,x,y", *rows]))

    write(5)
    assert np.argwhere(np.isnan(loaded(folder, landmarks="{case}.csv"))).tolist() == [[2, 5, 0], [2, 5, 1]]
    write(23)
    with pytest.raises(InputError, match=r"002\.csv has 23 landmarks in 2D, but most cases have 24"):
        loaded(folder, landmarks="{case}.csv")


def test_results_are_in_pixels_whatever_the_first_labels_were_in(folder):
    (folder / "site").mkdir()
    for case in CASES:
        (folder / f"{case}.png").rename(folder / "site" / f"{case}.png")
    rows = [f"site/{c},xray,all,{i},{x},{y}" for c, s in zip(CASES, SHAPES, strict=True) for i, (x, y) in enumerate(s)]
    (folder / "landmarks.csv").write_text("\n".join(["case,source,node,landmark,x,y", *rows]))
    found = loaded(folder, landmarks="landmarks.csv", units="mm", origin=1, spacing=0.5)
    np.testing.assert_allclose(found, np.multiply(SHAPES, 0.5))


def test_meshes_must_be_in_correspondence(tmp_path):
    random = np.random.default_rng(0)
    sphere = random.normal(size=(60, 3))
    sphere /= np.linalg.norm(sphere, axis=1, keepdims=True)
    faces, order = ConvexHull(sphere).simplices, random.permutation(60)
    shapes = [sphere * random.normal([30, 20, 10], 1) for _ in range(6)]
    for case, points in enumerate(shapes):
        write_mesh(tmp_path / f"{case}.vtk", points, faces)
    assert loaded(tmp_path, images=None, landmarks="{case}.vtk").shape == (6, 60, 3)
    for points, triangles, message in [
        (shapes[0][:50], ConvexHull(sphere[:50]).simplices, "has 50 vertices.*not in correspondence"),
        (shapes[0][order], np.argsort(order)[faces], "other faces.*not in correspondence"),
        (shapes[0][order], faces, "not in their order|reordered"),
    ]:
        write_mesh(tmp_path / "0.vtk", points, triangles)
        with pytest.raises(InputError, match=f'case "0".*({message})'):
            loaded(tmp_path, images=None, landmarks="{case}.vtk")
    for case, points in enumerate(shapes):
        write_mesh(tmp_path / f"{case}.vtk", random.permutation(points), faces)
    with pytest.raises(InputError, match="not to be in correspondence"):
        loaded(tmp_path, images=None, landmarks="{case}.vtk")


def test_sound_data_raises_no_alarm():
    assert audited() == ("", "")
    assert audited(moved(slice(0, 8), np.nan)) == ("", "")


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda points: points[:, ::-1], "x and y are swapped"),
        (lambda points: points * [-1, 1] + [127, 0], "mirrored against"),
        (lambda points: points * [1, -1] + [0, 127], "mirrored top to bottom"),
        (moved([2, 17], [17, 2]), "landmarks 2, 17 are reordered"),
        (lambda points: points[::-1], "reordered"),
        (moved(4, 900), "landmark 4 is far outside the image (128 × 128)"),
        (lambda points: points + 200, "most landmarks are outside"),
    ],
)
def test_a_sure_fault_in_one_case_is_an_error(change, message):
    errors, _ = audited(change)
    assert errors.startswith('case "3": ') and message in errors and errors.count("case ") == 1


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (moved(4, 0), "is an outlier: landmark 4 is far from the usual place. Write NA"),
        (moved(4, -3), "landmark 4 is outside the image"),
        (lambda points: points / 2, "as if it were in mm and read as px"),
        (lambda _: SHAPES[1], 'its landmarks are a duplicate of those of case "1"'),
    ],
)
def test_a_doubtful_fault_is_a_warning(change, message):
    errors, warnings = audited(change)
    assert not errors and warnings.startswith('case "3": ') and message in warnings


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda points: points[:, ::-1], "x and y seem to be swapped"),
        (lambda p: p * [1, -1] + [0, 127], "top to bottom"),
    ],
)
def test_a_fault_that_every_case_has_shows_in_the_images(change, message):
    assert message in audited(change, range(12))[0]


def test_curves_that_bend_either_way_are_not_taken_for_mirrored():
    along = np.linspace(-1, 1, 17)
    shapes = [np.c_[bend * (1 - along**2), along] for bend in np.random.default_rng(0).normal(0, 0.15, 30)]
    assert examine(graph_of(".", images=None), landmarks=shapes)[1] == []


def test_a_copy_of_an_image_is_found_after_a_change_of_brightness():
    copy = IMAGES[2] * 0.5 + np.random.default_rng(0).normal(20, 0.5, IMAGES[2].shape)
    assert (
        audited(images=[*IMAGES[:7], copy, *IMAGES[8:]])[1] == 'case "7": its image is a duplicate of that of case "2".'
    )


@pytest.mark.parametrize("image", [IMAGES[7][:, ::-1], 255 - IMAGES[7]], ids=["mirrored", "inverted"])
def test_an_image_that_its_landmarks_do_not_fit_is_a_warning(image):
    assert audited(images=[*IMAGES[:7], image, *IMAGES[8:]])[1].startswith('case "7": its landmarks do not fit')


def test_excluded_points_are_not_audited_and_exclusions_are_checked():
    assert audited(moved(4, 900), exclude={"3": ["left"]}) == ("", "")
    errors, _ = audited(exclude={"03": ["left"], "4": ["lefft"]})
    assert 'no such case. Did you mean "3"?' in errors and 'no node is named "lefft"' in errors


def test_check_and_train_tell_every_fault_at_once(cli, toy_folder, tmp_path):
    data = shutil.copytree(toy_folder, tmp_path / "data")
    (data / "images" / "._c00.png").write_text("resource fork")
    assert cli("check", data / "graph.yaml")[:2] == (0, "toys: 5 nodes, 1 stage, 30 cases. No faults.\n")
    (data / "images" / "c01.png").unlink()
    (data / "images" / "c02.png").write_text("not a picture")
    toys.write_pts(data / "landmarks" / "c03.pts", SHAPES[3][:-1])
    toys.write_pts(data / "landmarks" / "c04.pts", SHAPES[4][:, ::-1])
    status, _, said = cli("check", data / "graph.yaml")
    causes = ["no image", "cannot be read as an image", "has 23 landmarks", "x and y are swapped"]
    assert status == 2
    for number, (line, cause) in enumerate(zip(said.splitlines(), causes, strict=True), 1):
        assert line.startswith(f'case "c0{number}"') and cause in line
    assert cli("train", data / "graph.yaml", "-o", tmp_path / "a.mgmodel") == (2, "", said)


def test_check_holds_measures_against_the_data(cli, toy_folder, tmp_path):
    (tmp_path / "graph.yaml").write_text(yaml.safe_dump(toys.graph(measures={"gap": "distance(xray[0], xray[24])"})))
    status, _, said = cli("check", tmp_path / "graph.yaml", "--root", toy_folder)
    assert status == 2 and "measures.gap" in said


def test_train_refuses_a_bad_output_before_it_reads_the_data(cli, tmp_path):
    (graph := tmp_path / "graph.yaml").write_text(yaml.safe_dump(toys.graph()))
    for output, message in [
        (graph / "a.mgmodel", "cannot be written"),
        (graph, "not a model"),
        (tmp_path, "not a model"),
    ]:
        status, _, said = cli("train", graph, "-o", output)
        assert status == 2 and message in said
