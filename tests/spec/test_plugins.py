"""The example in docs/extending.md, installed as a package would be."""

import re
import tomllib
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import yaml

import modelgraph
from modelgraph.spec.plugins import appearances
from tests.support import toys

PAGE = (Path(__file__).parents[2] / "docs/extending.md").read_text("utf-8")


def blocks(language):
    return re.findall(f"```{language}\n(.*?)```", PAGE, re.DOTALL)


def graph(*settings):
    return modelgraph.load_graph(
        {"sources": {"xray": {"images": "{case}"}}} | yaml.safe_load(blocks("yaml")[0]), settings
    )


@pytest.fixture
def installed(tmp_path, monkeypatch):
    for code in blocks("python"):
        (tmp_path / code.split()[1]).write_text(code)
    groups = tomllib.loads(blocks("toml")[0])["project"]["entry-points"]
    groups["modelgraph.schemes"] |= {"absent": "no_such_module:X", "mistaken": "blobs:BLOB"}
    (info := tmp_path / "blobs-1.0.dist-info").mkdir()
    (info / "METADATA").write_text("Metadata-Version: 2.1\nName: blobs\nVersion: 1.0\n")
    lines = [line for group, own in groups.items() for line in (f"[{group}]", *map(" = ".join, own.items()))]
    (info / "entry_points.txt").write_text("\n".join(lines))
    monkeypatch.syspath_prepend(tmp_path)
    return monkeypatch


def test_plugins_train_save_load_and_fit(installed, tmp_path):
    images, shapes = toys.cases(16)
    path = tmp_path / "blobs.mgmodel"
    modelgraph.train(graph("start=mean"), images=images[:12], landmarks=shapes[:12]).save(path)
    truth = np.reshape(shapes[12:], (4, 3, 8, 2)).mean(2)
    for coupling in ("prior", "drive"):
        model = modelgraph.load_model(path).with_settings([f"nodes.layout.coupling={coupling}"])
        results = [model.fit(image) for image in images[12:]]
        start, end = (
            np.reshape([r.stages[i].landmarks["xray"] for r in results], (4, 3, 8, 2)).mean(2) for i in (0, -1)
        )
        assert toys.error(end, truth) < 0.4 * toys.error(start, truth)
    installed.undo()
    with pytest.raises(modelgraph.InputError, match=r'blobs.mgmodel: .*no appearance model is named "blob"'):
        modelgraph.load_model(path)


@pytest.mark.parametrize(
    ("setting", "message"),
    [
        ("nodes.left.appearance.treshold=3", 'unknown key "treshold". Did you mean "threshold"'),
        ("nodes.layout.slack=-1", "nodes.layout.slack: should be greater than 0"),
        ("nodes.layout.scheme=ofsets", 'Did you mean "offsets"'),
        ("nodes.layout.scheme=absent", 'the plug-in "absent" does not load: No module named'),
        ("nodes.layout.scheme=mistaken", "blobs:BLOB is no SchemePlugin"),
    ],
)
def test_a_plugins_settings_are_checked(installed, setting, message):
    with pytest.raises(modelgraph.InputError, match=message):
        graph(setting)


def test_a_cached_plugin_trains_again_when_its_code_changes(installed, tmp_path):
    images, shapes = toys.cases(8)
    plugin, code, calls = replace(appearances["blob"], cached=True), tmp_path / "blob_models.py", []
    installed.setattr("modelgraph.spec.plugins._installed", lambda *_: plugin)
    trainer = appearances.trainer("blob")
    installed.setattr("blob_models.train_blob", lambda *given: calls.append(1) or trainer(*given))
    installed.setattr("blob_models.__file__", str(code))
    counts = []
    for addition in ("", "", "# changed"):
        code.write_text(code.read_text() + addition)
        node = {"kind": "generic", "appearance": "blob"}
        modelgraph.train({"sources": {"x": {}}, "nodes": {"a": node}, "start": "mean"}, images=images, landmarks=shapes)
        counts.append(len(calls))
    assert counts == [1, 1, 2]
