"""A model on disk. NAME.mgmodel can be shared, and NAME.mgcases beside it holds what belongs to single cases."""

import logging
import os
from dataclasses import replace
from importlib import import_module
from pathlib import Path, PurePath
from typing import Any

import numpy as np

from modelgraph.arrays import Array
from modelgraph.compiler import Plan, compile_graph
from modelgraph.errors import InputError
from modelgraph.io.archive import read_archive, write_archive
from modelgraph.io.cache import digest
from modelgraph.model.state import TrainedState
from modelgraph.parallel.threads import serial_blas
from modelgraph.shape.statistics import with_same_moments
from modelgraph.spec import Graph, load_graph
from modelgraph.spec.plugins import appearances, schemes

FEWEST_MIXED = 3  # cases. The mean and covariance of fewer give them away.


def cases_file(path: Path) -> Path:
    return path.with_suffix(".mgcases") if path.suffix == ".mgmodel" else path.with_name(f"{path.name}.mgcases")


def write_model(path: Path, graph: Graph, trained: TrainedState) -> None:
    """The cases first, so that no model is left without them."""
    with serial_blas():
        whole, shared = graph.as_mapping(), _anonymous(trained)
    header = {"training_cases": len(trained.states), "graph": _without_folders(whole | {"root": "."})}
    header["cases_key"] = digest(repr(header), shared.states)
    if trained.case_names is not None:
        cases = {name: getattr(trained, name) for name in ("case_names", "states", "placements")}
        write_archive(cases_file(path), {"cases_key": header["cases_key"], "graph": whole}, cases)
    write_archive(path, header, shared)


def read_model(path: Path) -> tuple[Plan, TrainedState]:
    def prepare(header: dict[str, Any]) -> tuple[Plan, dict[str, Any]]:
        mapping, cases = _cases(cases_file(path), header)
        mapping = {key: value for key, value in mapping.items() if key != "extends"}
        try:
            plan = compile_graph(load_graph(mapping, root=path.parent / mapping.get("root", ".")))
        except InputError as error:
            raise InputError(*(f"{path}: {fault}" for fault in error.faults)) from error
        import_classes(plan.graph)
        return plan, cases

    (plan, cases), trained = read_archive(path, prepare)
    if not isinstance(trained, TrainedState):
        raise InputError(f"{path}: is not a modelgraph model.")
    return plan, replace(trained, **cases)


def _cases(path: Path, model_header: dict[str, Any]) -> tuple[dict[str, Any], dict[str, Any]]:
    """The graph with its folders and the cases, or the model's own graph and none. No fit needs them."""
    try:
        if "cases_key" in model_header and path.exists():
            header, cases = read_archive(path)
            if header.get("cases_key") != model_header["cases_key"]:
                raise InputError(f"{path}: belongs to another model.")
            return header["graph"], cases
    except InputError as error:
        logging.getLogger("modelgraph").warning("warning: %s It is left out.", error)
    return model_header["graph"], {}


def import_classes(graph: Graph) -> None:
    """Register the stored classes that this graph's trained parts can hold."""
    for module in ("detection.search", "appearance.mirror"):
        import_module(f"modelgraph.{module}")
    for node in graph.generic.values():
        if settings := graph.appearance_of(node):
            appearances.trainer(settings.model)
    for link in graph.connecting.values():
        schemes.trainer(link.scheme)


def _anonymous(trained: TrainedState) -> TrainedState:
    """With synthetic cases in place of the real ones. Those with the same sources keep their mean and covariance."""
    if trained.case_names is None:
        return trained
    blocks = [trained.states, *trained.placements.values()]
    rows = np.hstack(blocks)
    patterns, counts = np.unique(np.isnan(rows), axis=0, return_counts=True)
    mixed: list[Array] = []
    for absent, count in zip(patterns, counts, strict=True):
        mixed.append(np.full((count, len(absent)), np.nan))
        if count >= min(FEWEST_MIXED, counts.max()):
            mixed[-1][:, ~absent] = with_same_moments(rows[(np.isnan(rows) == absent).all(1)][:, ~absent])
    states, *poses = np.hsplit(np.vstack(mixed), np.cumsum([block.shape[1] for block in blocks[:-1]]))
    return replace(
        trained, case_names=None, states=states, placements=dict(zip(trained.placements, poses, strict=True))
    )


def _without_folders(value: Any, key: str = "") -> Any:
    """A path that leads out of the graph's root keeps only its last part, or those from `{case}` on."""
    if isinstance(value, dict):
        return {name: _without_folders(inner, name) for name, inner in value.items()}
    if isinstance(value, list):
        return [_without_folders(inner, key) for inner in value]
    if not isinstance(value, str) or key in ("description", "mirror", "subjects"):
        return value
    path = PurePath(os.path.expanduser(value))
    if not path.is_absolute() and ".." not in path.parts[:-1]:
        return value
    first = next((index for index, part in enumerate(path.parts) if "{" in part), -1)
    return "/".join(path.parts[first:])
