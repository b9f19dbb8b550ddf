"""Overlays, plots and what the page holds, without a browser."""

import json
import re
import weakref
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pytest
from PIL import Image as Pillow
from PIL import ImageColor
from scipy.stats import wilcoxon

from modelgraph.evaluation import Evaluation
from modelgraph.evaluation.cases import CaseScore, LandmarkErrors
from modelgraph.evaluation.scores import NodeScore
from modelgraph.io.image import Image
from modelgraph.model.record import CaseRecord
from modelgraph.parallel.threads import cores
from modelgraph.report import style
from modelgraph.report.cases import Budget
from modelgraph.report.embedding import without_folders
from modelgraph.report.modes import spaces
from modelgraph.report.overlay import draw_overlay
from modelgraph.report.page import write_report
from modelgraph.report.panes import cut, ellipses, panes_of, pictures, slices
from modelgraph.report.plots import figures, write_plots
from modelgraph.report.tables import tables
from modelgraph.shape.pose import place
from tests.support.reports import ball, ball_model, points_at, record_of

GRID = np.array([[20 + 15 * (i % 6), 20 + 22 * (i // 6)] for i in range(24)], float)


def where(picture, colour):
    """The middle of the pixels of that colour, above the key."""
    rows, columns = np.nonzero((np.asarray(picture)[:768] == ImageColor.getrgb(colour)).all(-1))
    return np.array([columns.mean(), rows.mean()])


def test_marks_lie_on_their_pixels_and_mirroring_changes_nothing(toy_model):
    points = points_at(GRID)
    points.evidence[[3, 20]] = "pinned", "weak"
    image = Image.from_array(np.zeros((128, 128), np.uint8))
    drawn = draw_overlay(toy_model, image, "xray", points)
    assert where(drawn, style.PINNED) == pytest.approx(6 * GRID[3] + 2.5, abs=0.7)
    assert where(drawn, style.WEAK) == pytest.approx(6 * GRID[20] + 2.5, abs=1)
    assert draw_overlay(toy_model, image.with_spacing(0.3, "option").mirror(), "xray", points) == drawn


@pytest.mark.parametrize(("dtype", "gain", "offset"), [(np.uint16, 256, 0), (np.int16, 16, -2000), (float, 2**-8, 0)])
def test_any_bit_depth_gives_the_same_picture(dtype, gain, offset):
    pixels = np.random.default_rng(0).integers(0, 256, (40, 60))
    images = [Image.from_array(pixels.astype(np.uint8)), Image.from_array((pixels * gain + offset).astype(dtype))]
    first, second = (np.asarray(pictures(image, panes_of(image, GRID), 100)[0], int) for image in images)
    assert abs(first - pixels).max() <= 1
    assert abs(first - second).max() <= 1


def test_missing_and_wild_points_and_any_caption_are_drawn(toy_model):
    landmarks = GRID.copy()
    landmarks[0], landmarks[9] = np.nan, 1e12
    points = points_at(landmarks)
    points.covariance[4], points.covariance[5] = np.nan, 1e20
    image = Image.from_array(np.ones((128, 128), bool))
    plain = draw_overlay(toy_model, image, "xray", points)
    assert draw_overlay(toy_model, image, "xray", points, landmarks + 3, "頭\n$x$ " * 200).height > plain.height


def test_an_ellipse_holds_95_in_100():
    covariance = np.array([[9.0, 1, -4], [1, 2, 0], [-4, 0, 5]])
    samples = np.random.default_rng(0).multivariate_normal(np.zeros(3), covariance, 40_000)
    ((long, short, angle),) = ellipses(covariance[None], (0, 2))
    turned = (samples[:, 0] + 1j * samples[:, 2]) * np.exp(-1j * angle)
    assert np.mean((turned.real / long) ** 2 + (turned.imag / short) ** 2 < 1) == pytest.approx(0.95, abs=0.004)


def test_slices_show_the_same_anatomy_however_a_volume_is_stored(toy_model):
    image, points, faces = ball()
    panes = slices(points + 3)
    turn = np.array([[0, 0, 1, 0], [0, -1, 0, image.pixels.shape[1] - 1], [1, 0, 0, 0], [0, 0, 0, 1.0]])
    stored = replace(image, pixels=image.pixels.T[:, ::-1], affine=image.affine @ turn).mirror()
    for pane, picture, again in zip(panes, pictures(image, panes, 200), pictures(stored, panes, 200), strict=True):
        assert abs(np.asarray(picture, int) - np.asarray(again)).max() <= 1
        bright = np.argwhere(np.asarray(picture) > 127)[:, ::-1] + 0.5
        ring = pane.shares(cut(points, faces, pane)).reshape(-1, 2) * picture.size
        assert ring.min(0) == pytest.approx(bright.min(0), abs=3)
        assert ring.max(0) == pytest.approx(bright.max(0), abs=3)
    assert panes[0].shares(points[points[:, 0].argmax()])[0] < 0.5  # the patient's right is on the left
    model = ball_model(toy_model)
    colours = np.asarray(draw_overlay(model, image, "xray", points_at(points)), int)[:480]
    assert all((part[..., 2] - part[..., 0] > 100).sum() > 500 for part in np.hsplit(colours, 3))


def test_no_slice_falls_between_two_pieces():
    _, points, faces = ball()
    both = np.vstack([points, points + np.array([100, 0, 0])])
    assert all(len(cut(points, faces, pane)) for pane in slices(both))


def test_sliders_span_the_training_cases(toy_model):
    layout, *nodes = spaces(toy_model)
    parts, placements = toy_model.parts, toy_model.trained.placements["xray"]
    zoom = np.linalg.norm(np.diff(place(np.median(placements, 0), np.array([[0.0, 0], [1, 0]])), axis=0))
    for space in nodes:
        coefficients = toy_model.trained.states[:, parts.spans[space.name]][:, 7]
        scale = zoom * np.exp(parts.nodes[space.name].rest[6])
        length = np.linalg.norm(space.modes[0].moves[-1])
        assert length == pytest.approx(3 * scale * coefficients.std(ddof=1), rel=0.05)
    shapes = np.array([parts.points(state, "xray").ravel() for state in toy_model.trained.states])
    _, spreads, axes = np.linalg.svd(shapes - shapes.mean(0))
    order = np.argsort(np.concatenate([parts.nodes[leaf].anatomy.indices for leaf in layout.leaves]))
    move = layout.modes[0].moves[layout.knots.index(1)][order, :2].ravel() / zoom
    assert abs(move @ axes[0]) == pytest.approx(spreads[0] / np.sqrt(len(shapes) - 1), rel=0.15)


def evaluation(model, name, errors, swept=None, failed=0):
    """Each case has one error at all of its landmarks, and started 20 px off. A pixel is half a millimetre."""
    cases = [CaseScore(0, f"f{i}", CaseRecord(f"f{i}", "failed", "/home/a/f.png: is empty")) for i in range(failed)]
    for i, error in enumerate(errors):
        each = np.full(24, error)
        sources = {"xray": LandmarkErrors(each, each / 2, np.full(24, 20.0), each + 1)}
        cases.append(CaseScore(0, f"c{i}", CaseRecord(f"c{i}", "ok"), sources, {"left": NodeScore(each, each / 2)}))
    return Evaluation(name, model.graph, [], cases, [1.0], model, swept or {})


def test_plots_and_tables_give_the_cases_figures(toy_model):
    first = np.arange(1.0, 10)
    second = first + np.linspace(0.5, 1.5, 9)
    both = [evaluation(toy_model, "a", first, {"k": "3"}, failed=1), evaluation(toy_model, "b", second, {"k": "5"})]
    drawn = dict(figures(both))
    assert [text.get_text() for text in drawn["errors"].axes[0].texts] == ["5", "6"]
    assert [text.get_text() for text in drawn["relative_errors"].axes[0].texts] == ["25", "30"]
    assert drawn["errors"].axes[0].get_yticklabels()[0].get_text() == "a\n9 cases, and 1 failed"
    p = f"{wilcoxon(first, second).pvalue:.3f}"
    assert drawn["errors"].axes[1].texts[0].get_text() == f"{p}\n*"
    assert np.interp(2.2, *drawn["detection"].axes[0].lines[-2].get_data()) == pytest.approx(40)
    assert list(drawn["sweep"].axes[0].lines[0].get_ydata()) == [5, 6]
    found = {table.title: dict(zip(table.header, table.rows[0], strict=True)) for table in tables(both)}
    assert (found["Errors"]["Median"], found["Errors"]["Failed"]) == ("5.00", "1")
    assert found["Detection"]["Within 2 mm"] == "40.0%"
    assert (found["Paired differences"]["p"], found["Paired differences"]["Significant"]) == (p, "yes")
    assert found["Failed cases"]["Cause"] == "f.png: is empty"


@pytest.mark.filterwarnings("error::UserWarning")
def test_plots_take_any_name_and_a_graph_that_always_failed(toy_model, tmp_path):
    both = [evaluation(toy_model, r"_$\nope{$ 頭", [1.0, 2]), evaluation(toy_model, "b", [], failed=2)]
    paths = write_plots(tmp_path, both)
    assert [path.stem for path in paths] == ["errors", "relative_errors", "nodes", "detection"]
    assert all(path.read_bytes().startswith(b"\x89PNG") for path in paths)
    assert write_plots(tmp_path, both[1:]) == []


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        ("/home/Ann Lee/scans/a.png: is empty.", "a.png: is empty."),
        (r'cannot read "C:\Users\ann\a.png"', 'cannot read "a.png"'),
        (r"\\server\share\a.png is gone", "a.png is gone"),
        ("chest root=/data/ann/chest", "chest root=chest"),
        ("width(a) / width(b) / 2, and/or left/right/a.png", None),
    ],
)
def test_folders_are_left_out(text, shown):
    assert without_folders(text) == (shown or text)


def scripts(page, name):
    return [json.loads(text) for text in re.findall(rf'json" \w+="{name}[-\d]*">(.*?)</script>', page)]


def test_budgets_serve_the_most_doubtful_and_records_are_not_kept(toy_model, toy_folder, tmp_path):
    record, alive, peak = record_of(toy_model, toy_folder), weakref.WeakSet(), []

    class OnDisk(Sequence):
        def __len__(self):
            return 3000

        def __getitem__(self, i):
            alive.add(one := replace(record, case=f"c{range(3000)[i]}", doubt=i / 3000, status="ok"))
            peak.append(len(alive))
            return one

    write_report(tmp_path / "r.html", toy_model, OnDisk(), budget=Budget(pictures=100_000, landmarks=50_000))
    page = (tmp_path / "r.html").read_text("utf-8")
    assert [row["name"] for row in scripts(page, "case")] == [f"c{i}" for i in reversed(range(3000))]
    for name, limit in [("details", 100_000), ("landmarks", 50_000)]:
        held = re.findall(rf'id="{name}-(\d+)">(.*?)</script>', page)
        assert [int(number) for number, _ in held] == list(range(len(held)))
        assert 0.8 * limit < sum(len(text) for _, text in held) <= limit
    assert max(peak) < 16 * cores()
    assert str(toy_folder) not in page


def test_an_image_that_is_gone_or_changed_is_not_shown(toy_model, toy_folder, tmp_path):
    record = record_of(toy_model, toy_folder)
    Pillow.new("L", (64, 128)).save(tmp_path / "other.png")
    others = [replace(record, paths={"xray": str(tmp_path / name)}) for name in ("other.png", "gone.png")]
    write_report(tmp_path / "r.html", toy_model, [record, *others])
    details = scripts((tmp_path / "r.html").read_text("utf-8"), "details")
    assert ["pictures" in one["sources"][0] for one in details] == [True, False, False]
