"""A wrong convention is refused with the key that mends it, and that key gives the true points."""

import json

import numpy as np
import pytest
import yaml
from scipy.ndimage import gaussian_filter
from scipy.spatial import ConvexHull

import modelgraph
from modelgraph.data.audit.conventions import mending
from modelgraph.data.checking import check_data
from modelgraph.data.loading import examine, load_dataset
from modelgraph.errors import InputError
from modelgraph.io.image import Image
from modelgraph.io.meshes import write_mesh
from modelgraph.spec import load_graph
from tests.support.studies import CASES, IMAGES, SHAPES, graph_of, loaded, write_all

TRUE = np.array(SHAPES)


@pytest.mark.parametrize(
    ("written", "setting"),
    [
        (TRUE[..., ::-1], "axes: [y, x]"),
        (TRUE * [1, -1] + [0, 127], "axes: [x, -y]"),
        (TRUE * [-1, 1] + [127, 0], "axes: [-x, y]"),
        ((TRUE + 0.5) / 128, "units: fraction"),
        ((TRUE + 0.5) / 1.28, "units: percent"),
    ],
    ids=range(5),
)
def test_the_message_gives_the_key(folder, written, setting):
    write_all(folder, written)
    (fault,) = examine(graph_of(folder, landmarks="{case}.pts"))[1]
    assert mending(fault) == [setting]
    np.testing.assert_allclose(loaded(folder, landmarks="{case}.pts", **yaml.safe_load(setting)), TRUE, atol=0.01)


def test_slicer_was_given_the_spacing_of_a_picture(folder):
    for case, points in zip(CASES, TRUE, strict=True):
        (folder / f"{case}.csv").write_text("l,p,s\n" + "".join(f"{x},{y},0\n" for x, y in 0.5 * points))
    (fault,) = examine(graph_of(folder, landmarks="{case}.csv", spacing=0.5))[1]
    assert mending(fault) == ["units: mm"]
    np.testing.assert_allclose(loaded(folder, landmarks="{case}.csv", spacing=0.5, units="mm"), 0.5 * TRUE)


def test_shares_are_of_the_width_and_of_the_height():
    graph = graph_of(".", units="fraction", axes=["-y", "x"])
    data = examine(graph, images=[np.eye(50, 200)], landmarks=[[[0.1, 0.25], [1, 1]]])[0]
    np.testing.assert_allclose(data.sources["xray"].cases["0"].points, [[49.5, 44.5], [199.5, -0.5]])


@pytest.mark.parametrize("value", [9999, -999, 999])
def test_stand_ins_for_missing_landmarks(folder, value):
    written = TRUE.copy()
    written[3, 5] = written[7, 2] = value
    write_all(folder, written)
    with pytest.raises(InputError, match=rf"set `missing: \[{value}\]`"):
        loaded(folder, landmarks="{case}.pts")
    expected = np.where(written == value, np.nan, TRUE)
    np.testing.assert_allclose(loaded(folder, landmarks="{case}.pts", missing=[value]), expected, atol=1e-3)


def test_a_table_in_lps_on_volumes_about_the_origin():
    random = np.random.default_rng(0)
    shapes = random.uniform(-11, 11, (12, 3)) + random.normal(0, 1.5, (8, 1, 3)) + random.normal(0, 0.3, (8, 12, 3))
    affine, volumes = np.eye(4), np.zeros((8, 40, 40, 40))
    affine[:3, 3] = -19.5
    for volume, points in zip(volumes, shapes, strict=True):
        volume[tuple(np.rint(points + 19.5).astype(int).T[::-1])] = 1
    images = [Image(gaussian_filter(one, 1) + random.normal(0, 1e-3, one.shape), affine, "header") for one in volumes]
    written = list(shapes * [-1, -1, 1])
    (fault,) = examine(graph_of(".", units="mm"), images=images, landmarks=written)[1]
    assert mending(fault) == ["space: LPS"]
    cases = load_dataset(graph_of(".", space="LPS"), images=images, landmarks=written).sources["xray"].cases
    np.testing.assert_allclose([one.points for one in cases.values()], shapes)


@pytest.mark.parametrize("joined", [False, True])
def test_a_mesh_that_does_not_say_its_space_is_held_against_its_landmarks(tmp_path, joined):
    random = np.random.default_rng(0)
    sphere = random.normal(size=(60, 3))
    sphere /= np.linalg.norm(sphere, axis=1, keepdims=True)
    for case in range(5):
        lps = sphere * random.normal([30, 20, 10], 1) + [8, 5, 0]
        write_mesh(tmp_path / f"{case}.ply", lps, ConvexHull(sphere).simplices, space=None)
        markup = {"coordinateSystem": "LPS", "controlPoints": [{"position": list(point)} for point in lps[:6]]}
        (tmp_path / f"{case}.mrk.json").write_text(json.dumps({"markups": [markup]}))

    def read(**space):
        sources = {"bone": {"landmarks": ["{case}.ply", "{case}.mrk.json"][: 1 + joined], "frame": "ct", **space}}
        sources |= {} if joined else {"marks": {"landmarks": "{case}.mrk.json", "frame": "ct"}}
        nodes = {f"{name}_node": {"kind": "generic", "source": name} for name in sources}
        data = load_dataset(load_graph({"root": str(tmp_path), "sources": sources, "nodes": nodes}))
        return np.vstack([source.cases["4"].points for source in data.sources.values()])

    with pytest.raises(InputError, match=r"sources\.bone: .*Set `space: LPS`"):
        read()
    np.testing.assert_allclose(read(space="LPS"), np.vstack([lps, lps[:6]]) * [-1, -1, 1], atol=1e-4)


@pytest.mark.parametrize("images", ["{case}.png", None])
def test_each_photograph_has_its_own_scale(folder, images):
    scales = np.linspace(0.9, 1.2, 12)
    rows = ["".join(f"{x} {127 - y}\n" for x, y in points) for points in TRUE]
    text = "".join(f"LM=24\n{r}IMAGE={c}.png\nSCALE={s}\n" for r, c, s in zip(rows, CASES, scales, strict=True))
    (folder / "all.tps").write_text(text)
    data = load_dataset(graph_of(folder, images=images, landmarks="all.tps", units="mm", spacing=2)).sources["xray"]
    pixels = TRUE if images else TRUE - [0, 127]
    np.testing.assert_allclose([one.points for one in data.cases.values()], pixels * scales[:, None, None])
    assert data.units == "mm"
    if images:
        np.testing.assert_allclose([one.image.to_user(one.points) for one in data.cases.values()], TRUE)
    (folder / "all.tps").write_text(text.replace("SCALE=0.9\n", "SCALE=\n"))
    with pytest.raises(InputError, match='case "000": has no SCALE'):
        loaded(folder, images=images, landmarks="all.tps", units="mm")
    np.testing.assert_allclose(loaded(folder, images=images, landmarks="all.tps"), pixels)


def test_each_case_has_its_own_spacing_from_the_covariates(folder):
    write_all(folder, TRUE)
    sizes = np.linspace(0.45, 0.55, 12)
    (table := folder / "cases.csv").write_text("case,Pixel (mm)\n" + "".join(f"{c},{s}\n" for c, s in enumerate(sizes)))
    top = {"covariates": "cases.csv", "measures": {"wide": "width(all)"}}
    settings = {"landmarks": "{case}.pts", "spacing": "pixel_mm"}
    for images in ("{case}.png", None):
        found = loaded(folder, top=top, images=images, **settings)
        np.testing.assert_allclose(found, TRUE * sizes[:, None, None], atol=1e-3)
    nodes = {"all": {"appearance": {"model": "regression", "starts": 300}}}
    model = modelgraph.train(graph_of(folder, nodes, top, **settings))
    for result in (
        model.fit(folder / "011.png", covariates=table),
        model.fit(IMAGES[11], covariates={"Pixel mm": 0.55}),
    ):
        assert result.intervals["wide"].unit == "mm"
        assert result.intervals["wide"].value == pytest.approx(0.55 * np.ptp(TRUE[11, :, 0]), rel=0.05)
    table.write_text(table.read_text().replace("\n0,0.45", ""))
    assert check_data(graph_of(folder, top=top, landmarks="{case}.pts"))[2] == [f"{table}: has no row for 000."]
    with pytest.raises(InputError, match='case "000": has no "pixel_mm" in'):
        loaded(folder, top=top, **settings)


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ({"axes": ["x", "x"]}, "each once"),
        ({"spacing": "pixel"}, "a column of `covariates`"),
        ({"missing": "x"}, "number"),
    ],
)
def test_faults_in_the_keys(source, message):
    with pytest.raises(InputError, match=message):
        graph_of(".", **source)
