"""`points` on a traced outline: the node's landmarks become the points that are placed along its clicks."""

from collections.abc import Sequence
from itertools import count

from modelgraph.errors import refuse
from modelgraph.spec.graph import Graph
from modelgraph.spec.nodes import Generic
from modelgraph.spec.values import MAX_LANDMARKS, select

Selected = Sequence[int | str] | None


def outline_name(graph: Graph, node: Generic, selection: Selected) -> str | None:
    """One word that is no landmark's name is that of an outline in the files."""
    match selection:
        case [str(name)] if ".." not in name and name not in graph.sources[graph.source_of(node)].indices:
            return name
    return None


def clicked(graph: Graph, node: Generic, selection: Selected) -> list[int]:
    """The indices in the files of a traced node's clicks, if it gives them so."""
    if not selection or outline_name(graph, node, selection):
        return []
    return select(selection, graph.sources[graph.source_of(node)].indices)


def kept_indices(graph: Graph, source: str) -> set[int]:
    """Of the landmarks that stay as the files have them, beside traced outlines."""
    nodes = [node for node in graph.generic.values() if graph.source_of(node) == source and not node.points]
    return {index for node in nodes for index in graph.landmarks_of(node) or ()}


def with_traces(graph: Graph) -> Graph:
    """Each traced node takes the lowest run of indices that is free, in the order of their clicks."""
    nodes = dict(graph.nodes)
    for source, settings in graph.sources.items():
        own = {name: node for name, node in graph.generic.items() if graph.source_of(node) == source}
        clicks = {
            n: node.landmarks or () if node.clicks is None else node.clicks for n, node in own.items() if node.points
        }
        if settings.masks or not clicks:
            continue
        refuse(
            graph.fault(("nodes", name), "needs `landmarks`, as another node of its source has `points`.")
            for name, node in own.items()
            if not node.points and node.landmarks is None
        )
        if sum(own[name].points or 0 for name in clicks) > MAX_LANDMARKS:
            refuse([graph.fault(("sources", source), f"its nodes may have at most {MAX_LANDMARKS:,} `points` in all.")])
        taken, start = kept_indices(graph, source) | set(settings.indices.values()), 0
        for name in sorted(clicks, key=lambda name: clicked(graph, own[name], clicks[name])[:1]):
            size = own[name].points or 0
            start = next(first for first in count(start) if taken.isdisjoint(range(first, first + size)))
            update = {"landmarks": (f"{start}..{start + size - 1}",), "clicks": clicks[name]}
            nodes[name], start = own[name].model_copy(update=update), start + size
    return graph.model_copy(update={"nodes": nodes})
