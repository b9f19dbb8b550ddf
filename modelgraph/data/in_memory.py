"""Graphs whose images or masks come as arrays, so that they name no files for them."""

from collections.abc import Mapping
from os import PathLike
from typing import Any

from modelgraph.spec import Graph, load_graph


def graph_for_arrays(graph: Graph | str | PathLike[str] | Mapping[str, Any], images: Any, masks: Any) -> Graph:
    """Each source that is given images or masks gets a pattern for them, which is never read."""
    if isinstance(graph, Mapping):
        graph = _with_pattern(graph, "masks", masks)  # before it is checked, as a node's `label` needs them
    graph = graph if isinstance(graph, Graph) else load_graph(graph)
    if images is None:
        return graph
    written = graph.as_mapping()
    return graph if (changed := _with_pattern(written, "images", images)) == written else load_graph(changed)


def _with_pattern(document: Mapping[str, Any], key: str, arrays: Any) -> Mapping[str, Any]:
    if arrays is None or not isinstance(sources := document.get("sources"), dict):
        return document
    named = arrays if isinstance(arrays, Mapping) and arrays.keys() <= sources.keys() else sources
    changed = {name: {key: "{case}"} | sources[name] for name in named if isinstance(sources[name], dict)}
    return {**document, "sources": sources | changed}
