"""What a second training takes from the cache, and that the model is none the worse for it."""

import os

import numpy as np
import pytest

import modelgraph
from modelgraph.io.cache import Cache
from modelgraph.solve.fitter import Fitter
from modelgraph.uncertainty.calibration import radius95
from tests.support import toys

CASES, JUDGES = 60, 24
IMAGES, SHAPES = toys.cases(CASES + 1)
DRIVE = "nodes.layout.coupling=drive"


def trained(*settings, shapes=SHAPES, **options):
    graph = modelgraph.load_graph(toys.graph(sources={"xray": {}}), settings)
    return modelgraph.train(graph, images=IMAGES[:CASES], landmarks=shapes[:CASES], **options)


def radii(model):
    return radius95(model.trained.calibrations["xray"].covariances)


@pytest.fixture
def fitted(monkeypatch):
    """The names of the cases that are fitted from here on, once the plain graph is in the cache."""
    trained()
    names, begin = [], Fitter.begin
    monkeypatch.setattr(Fitter, "begin", lambda self, inputs: names.append(inputs.name) or begin(self, inputs))
    return names


@pytest.mark.parametrize("change", [DRIVE, "stages=[{optimize: all}, {optimize: [left, right]}]"])
def test_a_new_wiring_fits_only_the_judges_and_gives_the_model_that_no_cache_gives(change, fitted, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(Cache, "put", lambda *_: pytest.fail("something was trained again"))
        warm = trained(change)
    assert len(fitted) == JUDGES
    cold = trained(change, cache=False)
    assert np.allclose(radii(warm), radii(cold), rtol=1e-6)
    assert np.allclose(warm.fit(IMAGES[-1]).landmarks, cold.fit(IMAGES[-1]).landmarks, atol=1e-6)


def test_borrowed_fits_calibrate_as_the_wirings_own_do(monkeypatch):
    borrowing = trained(DRIVE)
    monkeypatch.setattr("modelgraph.training.rehearsal.borrowed", lambda *_: None)
    own = trained(DRIVE)
    assert not np.array_equal(radii(borrowing), radii(own))
    assert radii(borrowing).mean() == pytest.approx(radii(own).mean(), rel=0.07)


@pytest.mark.parametrize(
    ("change", "least", "most"),
    [("nodes.layout={coupling: drive, modes: 1}", 2, np.inf), ("nodes.layout.scheme=pairs", 0, 0.95)],
)
def test_a_wiring_that_errs_more_or_less_is_calibrated_on_its_own_fits(change, least, most, fitted):
    other = trained(change)
    assert len(set(fitted)) == len(fitted) == CASES
    assert least < radii(other).mean() / radii(trained()).mean() < most


@pytest.mark.parametrize(
    ("settings", "options"),
    [
        (["robust=false"], {}),
        (["nodes.left.appearance.starts=500"], {}),
        (["nodes.left.shape.modes=3"], {}),
        ([], {"exclude": {"7": ["left"]}}),
        ([], {"shapes": [SHAPES[0] + 0.1, *SHAPES[1:]]}),
    ],
)
def test_held_out_fits_are_not_reused_after_a_change_that_bears_on_them(settings, options, fitted):
    trained(*settings, **options)
    assert len(fitted) == CASES + JUDGES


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
