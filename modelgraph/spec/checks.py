"""Whether the names in a graph refer to things that exist and fit. Each check yields keys and messages."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from modelgraph.errors import suggest
from modelgraph.spec.document import Key
from modelgraph.spec.graph import Graph, Group
from modelgraph.spec.nodes import Connecting, Generic, Supervising
from modelgraph.spec.plugins import appearances
from modelgraph.spec.tracing import outline_name

MAX_SELECTED = 5_000_000

Faults = Iterator[tuple[Key, str]]
_PLACEABLE = (Generic, Supervising)


def _repeated(items: Iterable[Any]) -> list[Any]:
    return [item for item, count in Counter(items).items() if count > 1]


def _references(graph: Graph, key: Key, names: Sequence[str], kinds: tuple[type, ...] = (object,)) -> Faults:
    for index, name in enumerate(names):
        node: Any = graph.nodes.get(name)
        if node is None:
            yield (*key, index), _unknown(name, [*graph.nodes, *graph.splits])
        elif not isinstance(node, kinds):
            wanted = " or ".join(kind.__name__.lower() for kind in kinds)
            yield (*key, index), f'"{name}" is a {node.kind} node, but a {wanted} node is needed here.'
    yield from ((key, f'"{name}" is listed twice.') for name in _repeated(names))


def sources(graph: Graph) -> Faults:
    for name, source in graph.sources.items():
        if source.landmarks and source.masks:
            yield ("sources", name, "masks"), "give landmarks or masks, not both."
        if isinstance(source.spacing, str) and not graph.covariates:
            yield ("sources", name, "spacing"), f'"{source.spacing}" must be a number, or a column of `covariates`.'
        if isinstance(source.names, tuple):
            yield from ((("sources", name, "names"), f'"{n}" is listed twice.') for n in _repeated(source.names))


def selections(graph: Graph) -> Faults:
    items: dict[Key, Generic | Group] = {("nodes", name): node for name, node in graph.generic.items()}
    items |= {("groups", name): group for name, group in graph.groups.items()}
    total = 0
    for key, item in items.items():
        if item.source is None and len(graph.sources) > 1:
            yield key, f"there are several sources, so `source` is required. Choose from: {', '.join(graph.sources)}."
        elif item.source is not None and item.source not in graph.sources:
            yield (*key, "source"), f'no source is named "{item.source}".{suggest(item.source, graph.sources)}'
        elif not (isinstance(item, Generic) and item.points and outline_name(graph, item, item.landmarks)):
            try:
                indices = graph.landmarks_of(item)
            except ValueError as error:
                yield (*key, "landmarks"), str(error)
                continue
            if (total := total + len(indices or ())) > MAX_SELECTED:
                yield (*key, "landmarks"), f"nodes and groups may list at most {MAX_SELECTED:,} landmarks in all."
                return
            if indices == []:
                yield (*key, "landmarks"), "is empty. Leave it out to take all the landmarks."
            if repeated := _repeated(indices or ()):
                yield (*key, "landmarks"), f"landmark {repeated[0]} is listed twice."


def generic_nodes(graph: Graph) -> Faults:
    if not graph.generic:
        yield ("nodes",), "there is no generic node."
    for name, node in graph.generic.items():
        key, source = ("nodes", name), graph.sources[graph.source_of(node)]
        if source.masks and node.label is None:
            yield key, "its source has masks, so `label` is required."
        if source.masks and node.landmarks is not None:
            yield (*key, "landmarks"), "its source has masks. Use `label` and `points`."
        if not source.masks and node.label is not None:
            yield (*key, "label"), "needs a source with `masks`."
        if not source.masks and node.points and node.outline not in ("open", "closed"):
            yield (*key, "points"), "needs a source with `masks`, or an `outline` that is open or closed."
        if node.clicks is not None and (source.masks or not node.points):
            yield (*key, "clicks"), "is set by `points`. Write `landmarks`."
        indices = graph.landmarks_of(node)
        if isinstance(node.outline, tuple):
            if len(set(node.outline)) < max(3, len(node.outline)):
                yield (*key, "outline"), "needs three points or more, each once."
            elif indices and max(node.outline) >= len(indices):
                yield (*key, "outline"), f"counts within the node, from 0 to {len(indices) - 1}."
        if node.mirror_of is not None:
            yield from _mirror(graph, name, node, indices)


def _mirror(graph: Graph, name: str, node: Generic, indices: list[int] | None) -> Faults:
    key, twin = ("nodes", name, "mirror_of"), graph.nodes.get(node.mirror_of or "")
    if not isinstance(twin, Generic):
        yield from _references(graph, key, [node.mirror_of or ""], (Generic,))
    elif twin.mirror_of is not None:
        yield key, f'"{node.mirror_of}" is itself a mirror. Set mirror_of on one of a pair only.'
    elif others := [n for n, other in graph.generic.items() if other.mirror_of == node.mirror_of and n < name]:
        yield key, f'"{others[0]}" already mirrors "{node.mirror_of}". A node can have one mirror.'
    elif graph.source_of(twin) != graph.source_of(node) and (twin.label or node.label):
        yield key, "points on masks correspond only within a source, so a node and its mirror must have the same one."
    elif len(graph.landmarks_of(twin) or indices or ()) != len(indices or graph.landmarks_of(twin) or ()):
        yield key, f'"{node.mirror_of}" has another number of landmarks.'
    elif (twin.shape, graph.appearance_of(twin)) != (node.shape, graph.appearance_of(node)):
        yield key, f'shares its training with "{node.mirror_of}", so both need the same shape and appearance.'
    elif (settings := graph.appearance_of(node)) and not appearances[settings.model].mirrors:
        yield key, f"a {settings.model} appearance cannot be mirrored. Remove mirror_of, or use another appearance."


def views(graph: Graph) -> Faults:
    for name, source in graph.sources.items():
        key, own = ("sources", name), [n for n, node in graph.outlines.items() if graph.source_of(node) == name]
        if not source.view_of:
            yield from (((*key, "camera"), "needs `view_of`.") for _ in filter(None, [source.camera]))
        elif (solid := graph.sources.get(source.view_of)) is None:
            yield (*key, "view_of"), f'no source is named "{source.view_of}".{suggest(source.view_of, graph.sources)}'
        elif solid.view_of:
            yield (*key, "view_of"), f'"{source.view_of}" is itself a view. Name the 3D source.'
        elif not own:
            yield (*key, "view_of"), "no node of this source has `outline_of`, so the view tells nothing."
        elif not source.images:
            for setting in sorted(k for k in source.model_fields_set - {"view_of", "camera"} if getattr(source, k)):
                yield (*key, setting), "has no meaning in a view with no `images`, whose outlines are in pixels."
            if len(own) > 1:
                yield key, "has no `images`, so a fit gives it one outline. Give each node a source of its own."
    for name, node in graph.outlines.items():
        key, view, whole = ("nodes", name), graph.sources[graph.source_of(node)], node.outline_of or ""
        if not view.view_of:
            yield (*key, "outline_of"), "needs a source with `view_of`."
        elif whole not in graph.generic or graph.source_of(graph.generic[whole]) != view.view_of:
            known = [n for n, one in graph.generic.items() if graph.source_of(one) == view.view_of]
            yield (*key, "outline_of"), f'"{view.view_of}" has no generic node "{whole}".{suggest(whole, known)}'
        elif view.images and not node.label and node.outline in ("none", "open"):
            yield (*key, "outline"), "must be closed, as the node is a silhouette."
        elif not view.images and any(name in link.connects for link in graph.connecting.values()):
            yield key, f'has no shape model to connect, as its view has no `images`. Connect "{whole}".'


def _betas(key: Key, beta: dict[str, float], children: Sequence[str]) -> Faults:
    for child in beta:
        if child not in children:
            yield (*key, "beta", child), f'"{child}" is not a child of this node.{suggest(child, children)}'


def wiring(graph: Graph) -> Faults:
    for name, link in graph.connecting.items():
        yield from _references(graph, ("nodes", name, "connects"), link.connects, _PLACEABLE)
        yield from ((("nodes", name, key), message) for key, message in link.faults())
    for name, node in graph.supervising.items():
        yield from _references(graph, ("nodes", name, "children"), node.children)
        yield from _betas(("nodes", name), node.beta, node.children)


def stages(graph: Graph) -> Faults:
    for index, stage in enumerate(graph.stages):
        key = ("stages", index)
        if bool(stage.optimize) == bool(stage.predict):
            yield key, "a stage needs either `optimize` or `predict`."
        elif bool(stage.predict) != (stage.via is not None):
            yield key, "`predict` and `via` go together: `via` names the connecting node that predicts."
        for setting in stage.model_fields_set & {"hold", "scales", "weights"} if stage.predict else ():
            yield (*key, setting), "has no meaning in a stage that predicts."
        for setting in ("optimize", "predict", "hold"):
            yield from _references(graph, (*key, setting), getattr(stage, setting), _PLACEABLE)
        yield from _references(graph, (*key, "via"), [stage.via] if stage.via else [], (Connecting,))
        for name, weights in stage.weights.items():
            yield from _references(graph, (*key, "weights", name), [name], _PLACEABLE)
            yield from _betas((*key, "weights", name), weights.beta, getattr(graph.nodes.get(name), "children", ()))


def groups_and_regions(graph: Graph) -> Faults:
    for name, group in graph.groups.items():
        if (group.landmarks is None) == (group.file is None):
            yield ("groups", name), "a group needs either `landmarks` or `file`."
    for name, region in graph.regions.items():
        yield from _references(graph, ("regions", name, "space"), [region.space], (Generic, Connecting))


def names_alone(document: dict[str, Any]) -> Faults:
    """Unknown node names in a document that has other faults too, so that all are told at once."""
    nodes = document.get("nodes")
    if not isinstance(nodes, dict):
        return
    written = {name: node for name, node in nodes.items() if isinstance(node, dict)}
    split = tuple(f"{name}_" for name, node in written.items() if "split" in node)
    for name, node in written.items():
        for key in ("connects", "children"):
            for index, other in enumerate(node[key] if isinstance(node.get(key), list) else ()):
                if isinstance(other, str) and other not in nodes and not other.startswith(split):
                    yield ("nodes", name, key, index), _unknown(other, nodes)


def _unknown(name: str, names: Iterable[str]) -> str:
    return f'no node is named "{name}".{suggest(name, names)}'
