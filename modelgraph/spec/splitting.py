"""`split`: one written node becomes several, and its name stands for them all."""

from typing import Any

from modelgraph.errors import refuse
from modelgraph.spec.graph import MAX_NODES, Graph, Stage
from modelgraph.spec.nodes import Connecting, Generic, Supervising, expand
from modelgraph.spec.values import Settings


def with_splits(graph: Graph) -> Graph:
    runs: dict[str, dict[str, list[int]]] = {}
    faults = []
    for name, node in graph.generic.items():
        if node.split is not None:
            try:
                runs[name] = _runs(graph, name, node)
            except ValueError as error:
                faults.append(graph.fault(("nodes", name, "split"), str(error)))
    refuse(faults)
    parts = graph.splits | {name: list(cut) for name, cut in runs.items()}
    nodes: dict[str, Settings] = {}
    for name, any_node in graph.nodes.items():
        for index, (part, landmarks) in enumerate(runs.get(name, {}).items()):
            assert isinstance(any_node, Generic)
            if part in graph.nodes or part in nodes:
                faults.append(graph.fault(("nodes", name, "split"), f'there is already a node "{part}".'))
            update: dict[str, Any] = {"landmarks": tuple(landmarks), "split": None, "part_of": name}
            if len(twins := parts.get(any_node.mirror_of or "", [])) == len(runs[name]):
                update["mirror_of"] = twins[index]
            nodes[part] = any_node.model_copy(update=update)
            graph._places.inherit(("nodes", part), ("nodes", name), any_node.model_dump(exclude_unset=True))
        if name not in runs:
            nodes[name] = _renamed(any_node, parts)
    if len(nodes) > MAX_NODES:
        faults.append(graph.fault(("nodes",), f"a graph may have at most {MAX_NODES:,} nodes."))
    refuse(faults)
    return graph.model_copy(update={"nodes": nodes, "stages": tuple(_renamed(stage, parts) for stage in graph.stages)})


def _runs(graph: Graph, name: str, node: Generic) -> dict[str, list[int]]:
    landmarks = graph.landmarks_of(node)
    if landmarks is None:
        raise ValueError("needs `landmarks`, to know what to cut.")
    count = node.split if isinstance(node.split, int) else len(node.split or ())
    if not count or len(landmarks) % count:
        raise ValueError(f"{len(landmarks)} landmarks cannot be cut into {count} equal runs.")
    if count > MAX_NODES:
        raise ValueError(f"a graph may have at most {MAX_NODES:,} nodes.")
    suffixes = node.split if isinstance(node.split, tuple) else tuple(map(str, range(1, count + 1)))
    if len(set(suffixes)) < count:
        raise ValueError("a name is repeated.")
    size = len(landmarks) // count
    return {f"{name}_{suffix}": landmarks[i * size : (i + 1) * size] for i, suffix in enumerate(suffixes)}


def _by_part(mapping: dict[str, Any], parts: dict[str, list[str]]) -> dict[str, Any]:
    """A part's own entry wins over the one for the whole."""
    shared = {part: value for name, value in mapping.items() for part in parts.get(name, [])}
    return shared | {name: value for name, value in mapping.items() if name not in parts}


def _renamed(item: Settings, parts: dict[str, list[str]]) -> Any:
    update: dict[str, Any] = {}
    if isinstance(item, Connecting):
        update = item.with_parts(parts)
    elif isinstance(item, Supervising):
        update = {"children": expand(item.children, parts), "beta": _by_part(item.beta, parts)}
    elif isinstance(item, Stage):
        update = {key: expand(getattr(item, key), parts) for key in ("optimize", "predict", "hold")}
        weights = {name: w.model_copy(update={"beta": _by_part(w.beta, parts)}) for name, w in item.weights.items()}
        update["weights"] = _by_part(weights, parts)
    return item.model_copy(update={key: value for key, value in update.items() if key in item.model_fields_set})
