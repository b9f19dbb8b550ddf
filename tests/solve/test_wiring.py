"""Any scheme, coupling, appearance and optimiser, and any depth."""

from itertools import product

import numpy as np
import pytest

import modelgraph
from tests.support import toys
from tests.support.detector import maps

IMAGES, SHAPES = toys.cases(12)
SCHEMES, COUPLINGS = ("joint", "topology", "pairs"), ("prior", "drive")
METHODS = ("gauss_newton", "simplex", "powell")
APPEARANCES = {
    "regression": {"model": "regression", "starts": 300, "scales": 3},
    "texture": {"model": "texture"},
    "heatmap": {"model": "heatmap", "maps": "{case}.npy"},
}


def trained(graph, *settings):
    return modelgraph.train(modelgraph.load_graph(graph, settings), images=IMAGES[:10], landmarks=SHAPES[:10])


def errors(model, case):
    """Of the start, and after each stage."""
    stages = model.fit(IMAGES[case], case=str(case)).stages
    return [toys.error(stage.landmarks["xray"], SHAPES[case]) for stage in stages]


@pytest.mark.parametrize("appearance", APPEARANCES)
@pytest.mark.parametrize("scheme", SCHEMES)
def test_every_combination_runs_or_is_refused_with_the_reason(scheme, appearance, tmp_path):
    """`base` has no appearance, so that is walked too."""
    for case, points in enumerate(SHAPES if appearance == "heatmap" else ()):
        np.save(tmp_path / f"{case}.npy", maps(points))
    alpha = 0.002 if appearance == "texture" else 0.2
    generic = {"appearance": APPEARANCES[appearance], "shape": {"modes": 2, "residual": False}, "alpha": alpha}
    graph = toys.graph(root=tmp_path, sources={"xray": {}}, defaults={"generic": generic}, start="mean")
    model = trained(graph, f"nodes.layout.scheme={scheme}", "nodes.base.appearance=none", f"nodes.all.alpha={alpha}")
    for coupling, method in product(COUPLINGS, METHODS):
        settings = f"nodes.layout.coupling={coupling}", f"nodes.all.optimizer={method}"
        if (appearance, method) == ("texture", "gauss_newton"):
            with pytest.raises(modelgraph.InputError, match=r"gives only a value\. Use simplex or powell"):
                model.with_settings(settings)
        else:
            start, end = errors(model.with_settings(settings), 10)
            assert end < 0.7 * start, settings


def test_the_default_simplex_reaches_the_minimum_under_a_driven_root_with_no_image():
    generic = {"appearance": APPEARANCES["regression"], "shape": {"modes": 2, "residual": False}, "alpha": 0.2}
    graph = toys.graph(sources={"xray": {}}, defaults={"generic": generic}, start="mean")
    model = trained(graph, "nodes.layout={scheme: pairs, coupling: drive}", "nodes.base.appearance=none")
    for image in IMAGES[10:]:
        found = model.with_settings(["nodes.all.optimizer=simplex"]).fit(image).landmarks
        assert toys.error(found, model.fit(image).landmarks) < 0.2


def test_a_deformation_that_is_set_after_training_keeps_the_priors_as_strong():
    generic = {"appearance": APPEARANCES["regression"], "shape": {"modes": 1, "residual": False}}
    graph = toys.graph(sources={"xray": {}}, defaults={"generic": generic}, stages=[{"optimize": list(toys.BLOBS)}])
    model = trained(graph, "nodes.left.alpha=0", "nodes.base.alpha=0")
    changed = model.with_settings(["nodes.right.deformation=euclidean"])
    # With one mode, the two deformations differ only by a factor.
    np.testing.assert_allclose(changed.fit(IMAGES[10]).landmarks, model.fit(IMAGES[10]).landmarks, atol=1e-4)


def test_another_scheme_or_coupling_retrains_no_appearance(monkeypatch):
    graph = toys.graph(sources={"xray": {}}, defaults={"generic": {"appearance": APPEARANCES["regression"]}})
    trained(graph, "start=mean")
    monkeypatch.setattr("modelgraph.appearance.regression.training.train", lambda *_: pytest.fail("trained again"))
    assert errors(trained(graph, "start=mean", "nodes.layout={scheme: pairs, coupling: drive}"), 10)[-1] < 0.7


def nested(scheme):
    """Halves of blobs, in blobs, in a pair, in the whole. Each level has its own connection."""
    nodes = {
        name: {"kind": "generic", "landmarks": f"{8 * i}..{8 * i + 7}", "split": 2} for i, name in enumerate("abc")
    }
    levels = {"A": ["a"], "B": ["b"], "C": ["c"], "pair": ["A", "B"], "whole": ["pair", "C"]}
    for name, members in levels.items():
        nodes[f"{name}_link"] = {"kind": "connecting", "connects": members, "scheme": scheme}
        nodes[name] = {"kind": "supervising", "children": [*members, f"{name}_link"], "alpha": 0.1}
    stages = [{"optimize": "whole"}, {"optimize": ["pair", "C"]}, {"optimize": ["A", "B", "C"]}]
    defaults = {"generic": {"appearance": APPEARANCES["regression"], "alpha": 0.1}}
    return {"sources": {"xray": {}}, "defaults": defaults, "nodes": nodes, "stages": stages, "start": "mean"}


@pytest.mark.parametrize("scheme", SCHEMES)
def test_every_scheme_works_over_supervisors_as_priors_and_as_nested_drivers(scheme):
    model = trained(nested(scheme))
    driven = model.with_settings(f"nodes.{name}.coupling=drive" for name in model.graph.connecting)
    drivers = [{link for problem in stage.problems for link in problem.driven.values()} for stage in driven.plan.stages]
    assert drivers == [{"whole_link"}, {"pair_link", "C_link"}, {"A_link", "B_link", "C_link"}]
    for one, case in product((model, driven), (10, 11)):
        start, first, _, last = errors(one, case)
        assert first < 0.5 * start
        assert last < 0.7
