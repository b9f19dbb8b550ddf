"""Connected statistical shape and appearance models, declared in YAML."""

from importlib import import_module
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from modelgraph.compiler import compile_graph as compile_graph
    from modelgraph.errors import InputError as InputError
    from modelgraph.evaluation import evaluate as evaluate
    from modelgraph.io.image import Image as Image
    from modelgraph.model import Model as Model
    from modelgraph.model import Result as Result
    from modelgraph.model import load_model as load_model
    from modelgraph.shapespace import explore as explore
    from modelgraph.spec import Graph as Graph
    from modelgraph.spec import load_graph as load_graph
    from modelgraph.statistics import stats as stats
    from modelgraph.study import fit_study as fit_study
    from modelgraph.training import train as train
else:
    # Imported on first use, so that reading a graph never loads numba.
    _HOMES = {
        "InputError": "errors",
        "Graph": "spec",
        "load_graph": "spec",
        "compile_graph": "compiler",
        "Image": "io.image",
        "Model": "model",
        "Result": "model",
        "load_model": "model",
        "train": "training",
        "fit_study": "study",
        "evaluate": "evaluation",
        "explore": "shapespace",
        "stats": "statistics",
    }
    __all__ = list(_HOMES)

    def __getattr__(name: str) -> Any:
        if name in _HOMES:
            return getattr(import_module(f"modelgraph.{_HOMES[name]}"), name)
        if name.isidentifier() and find_spec(f"modelgraph.{name}"):
            return import_module(f"modelgraph.{name}")
        raise AttributeError(f"module 'modelgraph' has no attribute {name!r}")
