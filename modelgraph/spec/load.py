"""From a file or a mapping to a checked `Graph`."""

from collections.abc import Iterable, Mapping
from os import PathLike
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from modelgraph.errors import InputError, refuse
from modelgraph.spec import checks, measures
from modelgraph.spec.document import Places
from modelgraph.spec.graph import Graph
from modelgraph.spec.merging import read_with_parents, with_defaults, with_parents, with_setting
from modelgraph.spec.splitting import with_splits
from modelgraph.spec.tracing import with_traces


def load_graph(
    graph: str | PathLike[str] | Mapping[str, Any],
    settings: Iterable[str] = (),
    root: str | PathLike[str] | None = None,
) -> Graph:
    """Read and check a graph. `settings` are `path.to.key=value` texts, and `root` replaces the graph's own."""
    if isinstance(graph, Mapping):
        document, places = with_parents(dict(graph), Places("graph"), Path())
    else:
        document, places = read_with_parents(Path(graph))
    for setting in settings:
        document = with_setting(document, places, setting)
    if root is not None:
        document["root"] = str(Path(root).absolute())
    return _checked(_validated(with_defaults(document, places), places))


def _validated(document: dict[str, Any], places: Places) -> Graph:
    try:
        graph = Graph.model_validate(document)
    except ValidationError as error:
        faults = [places.fault(item["loc"], item["msg"]) for item in error.errors()]
        raise InputError(*faults, *(places.fault(*fault) for fault in checks.names_alone(document))) from None
    graph._places = places
    return graph


def _checked(graph: Graph) -> Graph:
    faults = [*checks.sources(graph), *checks.selections(graph)]
    if faults:
        faults += checks.names_alone(graph.as_mapping())
    else:
        graph = with_traces(with_splits(graph))
        for check in (checks.generic_nodes, checks.views, checks.wiring, checks.stages, checks.groups_and_regions):
            faults += check(graph)
        faults += measures.faults(graph)
    refuse(graph.fault(*fault) for fault in faults)
    return graph
