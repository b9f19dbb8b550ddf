import json

import numpy as np
import pytest
from PIL import Image, ImageDraw

import modelgraph
from modelgraph.evaluation.agreement import Pairs, icc
from tests.support import toys


def test_the_icc_of_shrout_and_fleiss():
    ratings = np.array([[9, 2, 5, 8], [6, 1, 3, 2], [8, 4, 6, 8], [7, 1, 2, 6], [10, 5, 6, 9], [6, 2, 4, 7]], float)
    assert icc(ratings) == pytest.approx((0.290, 0.019, 0.761), abs=0.001)


def test_limits_and_the_icc_interval_cover_what_they_should():
    random, covered, within = np.random.default_rng(0), [], []
    for _ in range(400):
        truth, value = random.normal(0, 2, 40) + random.normal(0, 1, (2, 40))
        figures = Pairs(truth, value, value, value, "", 0).figures()
        covered.append(figures["icc_low"] <= 4 / 5 <= figures["icc_high"])
        within.append(figures["limit_low"] <= random.normal(0, 2**0.5) <= figures["limit_high"])
    assert 0.92 < np.mean(covered) < 0.98 and 0.91 < np.mean(within) < 0.97


def test_measures_classes_and_sums_are_scored_against_masks(cli, tmp_path):
    areas, widths, images, masks = {}, {}, {}, {}
    for number, (image, points) in enumerate(zip(*toys.cases(20), strict=True)):
        mask, case = Image.new("L", (toys.SIZE, toys.SIZE)), f"p{number // 2}_{number % 2}"
        ImageDraw.Draw(mask).polygon([tuple(point) for point in points[:8]], 1)
        mask.save(tmp_path / f"{case}_mask.png")
        Image.fromarray(image).save(tmp_path / f"{case}_image.png")
        images[case], masks[case] = image, np.asarray(mask)
        areas[case], widths[case] = np.sum(mask) * 0.5**2 / 100, np.any(mask, 0).sum() * 0.5
    cut = float(np.median(list(areas.values())))
    graph = {
        "sources": {"xray": {"images": "{case}_image.png", "masks": "{case}_mask.png", "spacing": 0.5}},
        "nodes": {"blob": {"kind": "generic", "label": 1, "appearance": {"starts": 200}}},
        "subjects": r"p\d",
        "start": "mean",
        "measures": {
            "size": {"value": "area(blob) / 100", "unit": "cm²", "sum": True},
            "across": "width(blob)",
            "kind": {"classes": {"large": f"size > {cut + 1e-6}"}, "otherwise": "small"},
        },
    }
    (tmp_path / "graph.yaml").write_text(json.dumps(graph))
    names = list(areas)
    bare = graph | {"sources": {"xray": {"spacing": 0.5}}}
    (evaluation,) = modelgraph.evaluate(bare, names[:12], names[12:], images=images, masks=masks, jobs=1)
    truths = {case.case: case.true_measures for case in evaluation.cases}
    assert [one["size"] for one in truths.values()] == pytest.approx([areas[case] for case in truths])
    assert [one["across"] for one in truths.values()] == pytest.approx([widths[case] for case in truths], abs=0.75)

    assert evaluation.to_frame().size_truth.tolist() == pytest.approx([areas[case] for case in truths])

    figures = evaluation.summary()
    assert (figures["sums"]["size"]["cases"], figures["lost"] + figures["sound"]) == (4, 8)
    assert figures["sums"]["size"]["bias"] == pytest.approx(2 * figures["measures"]["size"]["bias"])
    expected = {true: {"large": 0, "small": 0} for true in ("large", "small")}
    for case in evaluation.cases:
        true, found = areas[case.case], case.record.intervals["size"].value
        expected["large" if true > cut + 1e-6 else "small"]["large" if found > cut + 1e-6 else "small"] += 1
    assert figures["classes"]["kind"]["confusion"] == expected

    for side, cases in [("train", names[:12]), ("test", names[12:])]:
        (tmp_path / side).write_text("\n".join(cases))
    lists = ["--train", tmp_path / "train", "--test", tmp_path / "test", "--jobs", 1]
    status, printed, _ = cli("evaluate", tmp_path / "graph.yaml", *lists, "-o", tmp_path / "out")
    page = (tmp_path / "out/report.html").read_text("utf-8")
    assert status == 0 and (tmp_path / "out/plots/bland_altman.png").exists()
    assert all(text in printed and text in page for text in ("Confusion table of kind", "ICC", "and flagged"))
