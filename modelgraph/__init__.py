"""Connected statistical shape and appearance models, declared in YAML."""

from importlib import import_module
from typing import Any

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
    "evaluate": "evaluation",
    "explore": "shapespace",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'modelgraph' has no attribute {name!r}")
    return getattr(import_module(f"modelgraph.{_HOMES[name]}"), name)
