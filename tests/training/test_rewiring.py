"""What a second training takes from the cache, and that the model is none the worse for it."""

import os

import numpy as np
import pytest

import modelgraph
from modelgraph.io.cache import Cache
from modelgraph.uncertainty.conformal import radius95
from tests.support import toys

CASES = 20
IMAGES, SHAPES = toys.cases(CASES + 1)
DRIVE = "nodes.layout.coupling=drive"


def trained(*settings, **options):
    graph = modelgraph.load_graph(toys.graph(sources={"xray": {}}), settings)
    return modelgraph.train(graph, images=IMAGES[:CASES], landmarks=SHAPES[:CASES], **options)


def radii(model):
    return radius95(model.trained.calibrations["xray"].covariances)


@pytest.mark.parametrize("change", [DRIVE, "stages=[{optimize: all}, {optimize: [left, right]}]"])
def test_a_new_wiring_trains_no_node_again_and_gives_the_model_that_no_cache_gives(change, monkeypatch):
    trained()
    with monkeypatch.context() as patch:
        patch.setattr(Cache, "put", lambda *_: pytest.fail("something was trained again"))
        warm = trained(change)
    cold = trained(change, cache=False)
    assert np.allclose(radii(warm), radii(cold), rtol=1e-6)
    assert np.allclose(warm.fit(IMAGES[-1]).landmarks, cold.fit(IMAGES[-1]).landmarks, atol=1e-6)


def test_lost_and_damaged_entries_are_made_again(tmp_path, monkeypatch):
    monkeypatch.setenv("MODELGRAPH_CACHE", str(tmp_path))
    first, entries = trained(), sorted(tmp_path.iterdir())
    for path in entries[::3]:
        path.unlink()
    for path in entries[1::3]:
        path.write_bytes(path.read_bytes()[:-100])
    assert np.allclose(radii(trained()), radii(first), rtol=1e-6)


def test_the_cache_drops_what_was_used_longest_ago(tmp_path, monkeypatch):
    monkeypatch.setenv("MODELGRAPH_CACHE", str(tmp_path))
    monkeypatch.setattr("modelgraph.io.cache.MAX_BYTES", 25_000)
    with Cache() as cache:
        cache.put("used", np.zeros(1200))
        cache.put("unused", np.zeros(1200))
        for path in tmp_path.iterdir():
            os.utime(path, (0, 0))
        cache.get("used")
        cache.put("new", np.zeros(1200))
    assert [key for key in ("used", "unused", "new") if cache.get(key) is not None] == ["used", "new"]
