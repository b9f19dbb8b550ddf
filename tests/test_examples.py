from pathlib import Path

import numpy as np
import pytest

import modelgraph
from modelgraph.demo.folders import phantom, write_phantoms

EXAMPLES = Path(__file__).parent.parent / "example_graphs"
# A search and the choice of `alpha: auto` would take most of the time.
QUICK = ["start=mean", "defaults.generic.appearance={model: regression, starts: 300, scales: 3}"]
QUICK_TEXTURE = ["defaults.generic.alpha=0.001", "defaults.supervising.alpha=0.001"]
SIZES = {"pelvis": (340, 240), "spine": (150, 300), "hand": (160, 200), "heart": (96, 96)}


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    root = tmp_path_factory.mktemp("phantoms")
    return {kind: (root / kind, write_phantoms(kind, root / kind, 14, SIZES[kind])) for kind in SIZES}


@pytest.mark.parametrize("file", sorted(EXAMPLES.glob("*/*.yaml")), ids=lambda file: file.stem)
def test_an_example_has_no_faults_and_says_where_its_data_is(cli, file):
    status, _, errors = cli("check", file, "--no-data")
    assert status == 0, errors
    assert "Data:" in file.read_text("utf-8")


@pytest.mark.parametrize("kind", SIZES)
def test_an_example_has_its_phantoms_spacing(kind):
    sources = modelgraph.load_graph(EXAMPLES / kind / f"{kind}.yaml").sources
    spacings = {source: view.spacing for source, view in phantom(kind, 0).items()}
    assert {name: source.spacing for name, source in sources.items()} == pytest.approx(spacings)


def gain(data, kind, file, settings):
    """The error on unseen phantoms, as a share of that of the training cases' mean."""
    root, (train, test, _) = data[kind]
    graph = modelgraph.load_graph(EXAMPLES / kind / file, settings, root)
    model = modelgraph.train(graph, train)
    cases = [phantom(kind, index, SIZES[kind]) for index in range(len(train + test))]
    errors = []
    for views in cases[len(train) :]:
        result = model.fit({source: view.pixels for source, view in views.items()})
        for source, view in views.items():
            mean = np.mean([case[source].landmarks for case in cases[: len(train)]], 0)
            errors.append(np.linalg.norm([result.sources[source].landmarks, mean] - view.landmarks, axis=2).mean(1))
    return np.divide(*np.mean(errors, 0))


@pytest.mark.parametrize("kind", SIZES)
def test_an_example_learns_its_phantoms(data, kind):
    assert gain(data, kind, f"{kind}.yaml", QUICK) < 0.5


@pytest.mark.parametrize("name", ["m1", "m2", "m3", "m4"])
def test_the_papers_models_learn_the_pelvis_phantoms(data, name):
    assert gain(data, "pelvis", f"{name}.yaml", QUICK_TEXTURE) < 0.8
