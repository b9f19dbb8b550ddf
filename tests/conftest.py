import pytest
from hypothesis import settings

from modelgraph.cli import main

settings.register_profile("quick", max_examples=40, deadline=None, derandomize=True, database=None)
settings.load_profile("quick")


@pytest.fixture(autouse=True, scope="session")
def private_cache(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("MODELGRAPH_CACHE", str(tmp_path_factory.mktemp("cache")))
        yield


@pytest.fixture
def cli(capsys):
    """Runs the command in this process, and gives its exit status, stdout and stderr."""

    def run(*arguments):
        with pytest.raises(SystemExit) as stop:
            main([str(argument) for argument in arguments])
        return (stop.value.code or 0, *capsys.readouterr())

    return run


@pytest.fixture(scope="session")
def toy_folder(tmp_path_factory):
    """`graph.yaml`, `images/`, `landmarks/`, `train.txt` (24 cases) and `test.txt` (6). Do not write into it."""
    from tests.support import toys

    return toys.write(tmp_path_factory.mktemp("toys"))


@pytest.fixture(scope="session")
def toy_model(toy_folder):
    import modelgraph

    return modelgraph.train(toy_folder / "graph.yaml", (toy_folder / "train.txt").read_text().split())


@pytest.fixture(scope="session")
def toy_model_file(toy_model, tmp_path_factory):
    path = tmp_path_factory.mktemp("model") / "toys.mgmodel"
    toy_model.save(path)
    return path


@pytest.fixture(scope="session")
def femur_model_file(tmp_path_factory):
    """Of shapes alone, with two views. Its graph, femur.yaml, lies beside it."""
    import modelgraph
    from tests.support import femurs

    graph = femurs.write(tmp_path_factory.mktemp("femurs"))
    modelgraph.train(graph).save(path := graph.with_suffix(".mgmodel"))
    return path
