"""`explore`, `shapes` and `measure`, on ellipsoids whose radii are known."""

import csv
import io
import json
from itertools import combinations

import numpy as np
import pytest
import yaml
from PIL import Image
from scipy.spatial import ConvexHull
from scipy.spatial.transform import Rotation
from scipy.stats import norm

import modelgraph
from modelgraph import InputError
from modelgraph.io.meshes import read_mesh, write_mesh
from modelgraph.shapespace import cover, space_of
from modelgraph.shapespace.sizing import best_windows
from tests.support import toys
from tests.support.ellipsoids import ellipsoid

RADII = np.random.default_rng(1).normal([30, 20, 12], [3, 1.5, 0.6], (24, 3))
SPHERE, FACES = ellipsoid(1)
ENDS = SPHERE[:, 0].argmin(), SPHERE[:, 0].argmax()
SPANS = np.linalg.norm((SPHERE[ENDS[0]] - SPHERE[ENDS[1]]) * RADII, axis=1)  # very nearly linear in the radii
GAUSSIAN = norm(SPANS.mean(), SPANS.std(ddof=1))
GRAPH = {
    "sources": {"ct": {"landmarks": "{case}.ply"}},
    "nodes": {"bone": {"kind": "generic", "shape": {"align": "rigid"}}},
    "groups": {"tip": {"file": "groups.json"}},
    "measures": {"span": f"distance(tip, bone[{ENDS[1]}])", "size": "volume(bone)"},
    "regions": {"odd": {"space": "bone", "where": "not 56 <= span <= 62", "resolution": 31}},
}


def table(text):
    return list(csv.DictReader(io.StringIO(text)))


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    path, random = tmp_path_factory.mktemp("solids"), np.random.default_rng(2)
    for number, radii in enumerate(RADII):
        posed = Rotation.from_rotvec(random.normal(0, 0.3, 3)).apply(SPHERE * radii) + random.normal(0, 40, 3)
        write_mesh(path / f"c{number:02}.vtk", posed, FACES)
    (path / "groups.json").write_text(json.dumps({"tip": [int(ENDS[0])]}))
    (path / "graph.yaml").write_text(yaml.safe_dump(GRAPH | {"sources": {"ct": {"landmarks": "{case}.vtk"}}}))
    modelgraph.train(path / "graph.yaml").save(path / "model")
    return path


@pytest.fixture(scope="module")
def model(folder):
    return modelgraph.load_model(folder / "model")


def test_explore_gives_the_gaussians_shares_and_a_shape_for_each_component(folder, tmp_path, cli):
    status, out, _ = cli("explore", folder / "model", "odd", "--json", "-o", tmp_path)
    found, expected = json.loads(out), GAUSSIAN.cdf(56) + GAUSSIAN.sf(62)
    assert status == 0
    assert found["population_share"] == pytest.approx(expected, abs=0.003)
    assert found["map_share"] == pytest.approx(expected, abs=0.04)
    assert found["cases_inside"] == (np.abs(SPANS - 59) > 3).sum()
    assert (found["components"], found["grid_nodes"]) == (2, 31**3)
    assert found["measures"]["span"]["sd"] == pytest.approx(GAUSSIAN.std(), rel=0.01)
    assert sum(found["measures"]["span"]["mode_variance"]) == pytest.approx(1, abs=0.01)
    resampled = np.random.default_rng(0).choice(SPANS, (4000, len(SPANS)))
    again = norm(resampled.mean(1), resampled.std(1, ddof=1))
    assert found["population_interval"] == pytest.approx(
        np.percentile(again.cdf(56) + again.sf(62), [2.5, 97.5]), abs=0.04
    )
    shapes = [read_mesh(tmp_path / f"odd_component_{number}.ply")[0] for number in (1, 2)]
    short, long = sorted(np.linalg.norm(shape[ENDS[0]] - shape[ENDS[1]]) for shape in shapes)
    assert short < 56 < 62 < long
    for name in ("slices", "3d", "shapes"):
        assert len(Image.open(tmp_path / f"odd_{name}.png").getcolors(1 << 24)) > 100


def test_a_map_of_few_modes_says_how_little_it_shows(model):
    heights = np.linalg.norm((SPHERE[0] - SPHERE[-1]) * RADII, axis=1)
    settings = ["regions.odd.modes=1", f"regions.odd.where=distance(bone[0], bone[59]) > {heights.mean() + 1}"]
    found = modelgraph.explore(model.with_settings(settings), "odd")
    carried = np.corrcoef(heights, found.space.coefficients[:, 0])[0, 1] ** 2
    assert found.measures[0].map_variance == pytest.approx(carried, abs=0.03)
    assert found.measures[0].mode_variance[0] == pytest.approx(carried, abs=0.01)
    assert found.population_share == pytest.approx(norm.sf(1 / heights.std(ddof=1)), abs=0.01)
    assert found.map_share == pytest.approx(norm.sf(1 / heights.std(ddof=1) / np.sqrt(carried)), abs=0.025)


@pytest.mark.parametrize(
    ("setting", "message"),
    [
        ("regions.odd.modes=9", "at most 100,000,000 nodes"),
        ("regions.odd.where=span", "must be a comparison"),
        ("regions.odd.where=span == 60", "abs(a - b) <= tolerance"),
        ("regions.odd.where=1 < 2", "reads no landmark"),
        ("nodes.bone.shape.align=similarity", "has lost its size. Give it `shape: {align: rigid}`"),
    ],
)
def test_a_region_that_cannot_work_is_refused_with_no_data(setting, message):
    with pytest.raises(InputError) as error:
        modelgraph.load_graph(GRAPH, [setting])
    assert message in str(error.value)


def test_a_connecting_node_is_a_space(toy_folder):
    shapes = np.array(toys.cases(24)[1])
    document = toys.graph(sources={"xray": {"units": "mm"}}, defaults={})
    document["nodes"]["layout"]["align"] = "rigid"
    document["measures"] = {"gap": "distance(mean(left), mean(right))"}
    document["regions"] = {"wide": {"space": "layout", "where": "gap > 52", "resolution": 21}}
    model = modelgraph.train(document, landmarks=list(shapes))
    gaps = np.linalg.norm(shapes[:, :8].mean(1) - shapes[:, 8:16].mean(1), axis=1)
    found = modelgraph.explore(model, "wide")
    assert found.population_share == pytest.approx(norm.sf(52, gaps.mean(), gaps.std(ddof=1)), abs=0.01)
    assert found.cases_inside.sum() == (gaps > 52).sum()
    assert cover(model, "gap", 1, 1).space.name == "layout"
    with pytest.raises(InputError, match='reads "right", which is not in the space "left"'):
        model.with_settings(["regions.wide.space=left"])


def test_a_mirrored_pair_shares_one_space():
    left = np.array(toys.cases(10)[1])[:, :8]
    nodes = {"left": {"kind": "generic", "landmarks": "0..7"}}
    nodes["right"] = {"kind": "generic", "landmarks": "8..15", "mirror_of": "left"}
    model = modelgraph.train(
        {"sources": {"xray": {}}, "nodes": nodes}, landmarks=list(np.hstack([left, left * [-1, 1]]))
    )
    space = space_of(model, "right")
    assert space.cases.tolist() == [*range(10), *range(10)]
    assert space.shapes[:10] == pytest.approx(space.shapes[10:], abs=1e-4)


def test_the_sizes_that_fit_most_of_a_gaussian_lie_side_by_side(folder, tmp_path, cli):
    _, out, _ = cli(
        "explore", folder / "model", "--cover", "span", "--sizes", 3, "--tolerance", 1, "--json", "-o", tmp_path
    )
    found = json.loads(out)
    assert found["sizes"] == pytest.approx(GAUSSIAN.mean() + np.array([-2, 0, 2]), abs=0.4)
    assert found["by_count"] == pytest.approx(2 * norm.cdf(np.arange(1, 4) / GAUSSIAN.std()) - 1, abs=0.004)
    assert found["population_share"] == pytest.approx(found["by_count"][-1])
    assert (tmp_path / "cover_span_sizes.png").is_file()


@pytest.mark.parametrize("seed", range(8))
def test_the_best_windows_are_those_of_a_search_of_all(seed):
    values = np.sort(np.random.default_rng(seed).integers(0, 4 * seed + 4, 14)).astype(float)
    held = (values >= values[:, None]) & (values <= values[:, None] + 3)
    best = max(held[list(starts)].any(0).sum() for starts in combinations(range(14), 3))
    centres, counts, _ = best_windows(values, 3, 1.5)
    assert counts.sum() == (np.abs(values[:, None] - centres) <= 1.5).any(1).sum() == best


def test_shapes_scores_samples_and_completes(folder, model, tmp_path, cli):
    whole = Rotation.from_rotvec([0.3, 0.1, -0.2]).apply(SPHERE * [33, 18, 12.5]) + 70
    rows = "".join(f"{index},{x},{y},{z}\n" for index, (x, y, z) in list(enumerate(whole))[20:])
    (tmp_path / "part.csv").write_text("landmark,x,y,z\n" + rows)
    assert (
        cli("shapes", folder / "model", "bone", "-o", tmp_path, "--sample", 2, "--complete", tmp_path / "part.csv")[0]
        == 0
    )
    assert read_mesh(tmp_path / "bone_completed_part.ply")[0] == pytest.approx(whole, abs=0.2)
    quality = table((tmp_path / "bone_quality.csv").read_text())
    variances = np.linalg.svd((SPHERE * (RADII - RADII.mean(0))[:, None]).reshape(24, -1), compute_uv=False) ** 2
    assert float(quality[0]["compactness"]) == pytest.approx(variances[0] / variances.sum(), abs=1e-3)
    assert float(quality[2]["generalisation"]) < 0.01 < 0.5 < float(quality[0]["generalisation"])
    first = [float(row["mode_1"]) for row in table((tmp_path / "bone_coefficients.csv").read_text())]
    assert abs(np.corrcoef(first, RADII[:, 0])[0, 1]) > 0.98
    assert np.std(first, ddof=1) == pytest.approx(1)
    drawn = np.array(list(table((tmp_path / "bone_samples.csv").read_text())[1].values()), float)[1:]
    sample = read_mesh(tmp_path / "bone_sample_2.ply")[0]
    assert sample == pytest.approx(space_of(model, "bone").instance(drawn)["ct"], abs=1e-4)


def test_measure_reads_a_graphs_own_labels(folder, cli):
    rows = table(cli("measure", folder / "graph.yaml")[1])
    assert [float(row["span"]) for row in rows] == pytest.approx(SPANS)
    assert [float(row["size"]) for row in rows] == pytest.approx(ConvexHull(SPHERE).volume * RADII.prod(1))
    assert (rows[3]["case"], rows[3]["size_unit"]) == ("c03", "mm³")


def test_measure_reads_an_earlier_fit(toy_folder, toy_model_file, tmp_path, cli):
    gap = "measures.gap=distance(left[0], right[0])"
    assert cli("fit", toy_model_file, toy_folder / "images/c29.png", "-o", tmp_path, "--spacing", "0.5x0.55")[0] == 0
    marks = np.array([[row["x"], row["y"]] for row in table((tmp_path / "landmarks.csv").read_text())], float)
    for given in (toy_model_file, toy_folder / "graph.yaml"):
        (row,) = table(cli("measure", given, "--landmarks", tmp_path / "landmarks.csv", "--set", gap)[1])
        assert float(row["gap"]) == pytest.approx(np.linalg.norm((marks[0] - marks[8]) * [0.5, 0.55]))


def test_a_length_is_never_in_mm_from_an_unknown_spacing_or_a_predicted_landmark(tmp_path, cli):
    measures = {"gap": "distance(all[0], all[1])", "slope": "height(all) / width(all)"}
    source = {"images": "{case}.dcm", "spacing": 9}  # a header may have said otherwise
    (tmp_path / "g.yaml").write_text(
        yaml.safe_dump({"sources": {"xray": source}, "nodes": {"all": {"kind": "generic"}}, "measures": measures})
    )
    evidence = {"known": "seen", "doubted": "seen", "unknown": "weak", "hidden": "predicted"}
    rows = "".join(f"{case},xray,all,1,4,3,{word}\n{case},xray,all,0,0,0,seen\n" for case, word in evidence.items())
    (tmp_path / "landmarks.csv").write_text("case,source,node,landmark,x,y,evidence\n" + rows)
    (tmp_path / "cases.csv").write_text(
        "case,message,spacing_x,spacing_y,spacing_from\n"
        "known,,2,2,PixelSpacing\ndoubted,so the spacing is in doubt,2,2,PixelSpacing\nhidden,,2,2,PixelSpacing\n"
    )
    out = cli("measure", tmp_path / "g.yaml", "--landmarks", tmp_path / "landmarks.csv")[1]
    assert out.splitlines()[1:] == ["known,10,mm,0.75,", "doubted,,,0.75,", "unknown,5,px,0.75,", "hidden,,,,"]
