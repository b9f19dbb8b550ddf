"""Which landmarks the names in a measure stand for, as far as that is known."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

from modelgraph.errors import suggest
from modelgraph.spec.expressions import ExpressionError
from modelgraph.spec.functions import OF_NODES, Pick
from modelgraph.spec.graph import Graph, Group
from modelgraph.spec.nodes import Generic
from modelgraph.spec.values import select

_MESHES = (".ply", ".stl", ".obj", ".vtk")


@dataclass(frozen=True)
class Facts:
    """What the data adds to a graph. Before there is data, part of it follows from the graph."""

    nodes: Mapping[str, Pick]
    """The generic ones."""
    groups: Mapping[str, Pick]
    dimensions: Mapping[str, int | None]
    """By source, as are the units."""
    units: Mapping[str, str]

    @classmethod
    def foreseen(cls, graph: Graph) -> "Facts":
        meshes = {n for n, s in graph.sources.items() if any(p.lower().endswith(_MESHES) for p in s.landmarks)}

        def pick(item: Generic | Group) -> Pick:
            indices = graph.landmarks_of(item)
            return Pick(graph.source_of(item), None if indices is None else tuple(indices))

        def forms(node: Generic) -> frozenset[str]:
            if graph.source_of(node) in meshes or graph.sources[graph.source_of(node)].masks:
                return frozenset(OF_NODES)
            return frozenset({"none": (), "open": ("length",)}.get(str(node.outline), ("length", "area")))

        dimensions = {
            name: 3 if name in meshes else len(source.spacing) if isinstance(source.spacing, tuple) else None
            for name, source in graph.sources.items()
        }
        nodes = {name: pick(node)._replace(node=name, forms=forms(node)) for name, node in graph.generic.items()}
        return cls(nodes, {name: pick(group) for name, group in graph.groups.items()}, dimensions, {})


class Names:
    def __init__(self, graph: Graph, facts: Facts) -> None:
        self.graph, self.facts = graph, facts
        self.landmarks = {name: source.indices for name, source in graph.sources.items()}

    @cached_property
    def splits(self) -> dict[str, dict[str, str]]:
        """The nodes of each split name, by the ends of their names."""
        return {name: {p.removeprefix(f"{name}_"): p for p in parts} for name, parts in self.graph.splits.items()}

    @cached_property
    def modelled(self) -> dict[str, frozenset[int] | None]:
        """The landmarks of each source that some node has."""
        return {source: self.held_by(list(self.facts.nodes), source) for source in self.graph.sources}

    @cached_property
    def all(self) -> dict[str, None]:
        names = [*self.graph.nodes, *self.splits, *self.graph.groups, *self.graph.sources]
        return dict.fromkeys(names + [name for landmarks in self.landmarks.values() for name in landmarks])

    def leaves(self, name: str) -> list[str]:
        """The generic nodes that a node stands for. The compiler, not this, reports cycles."""
        found, waiting = {name}, [name]
        for one in waiting:
            node = self.graph.nodes.get(one)
            fresh = [n for n in getattr(node, "children", getattr(node, "connects", ())) if n not in found]
            found.update(fresh)
            waiting += fresh
        return [one for one in waiting if one in self.facts.nodes]

    def held_by(self, nodes: list[str], source: str) -> frozenset[int] | None:
        runs = [pick.indices for node in nodes if (pick := self.facts.nodes[node]).source == source]
        return None if None in runs else frozenset(index for run in runs for index in run or ())

    def meanings(self, name: str, index: str | None) -> dict[str, Pick]:
        """Each thing of this name, by what it is, with `[index]` applied."""
        found: dict[str, Pick] = {}
        if name in self.graph.nodes:
            found["a node"] = self.counted(self._node(name), name, index)
        if name in self.facts.groups:
            found["a group"] = self.counted(self.facts.groups[name], name, index)
        if name in self.graph.sources:
            whole = self.modelled[name]
            indices = _select(index, self.landmarks[name]) if index is not None else whole and tuple(sorted(whole))
            found["a source"] = Pick(name, indices if isinstance(indices, tuple) else None)
        for source, landmarks in self.landmarks.items():
            if name in landmarks and index is None:
                found[f"the landmark {source}[{name}]"] = Pick(source, (landmarks[name],))
        return found

    def _node(self, name: str) -> Pick:
        if name in self.facts.nodes:
            return self.facts.nodes[name]
        picks = [self.facts.nodes[leaf] for leaf in self.leaves(name)]
        if not picks:
            raise ExpressionError(f'"{name}" has no landmarks, as its view has no `images`.')
        if len({pick.source for pick in picks}) != 1:
            raise ExpressionError(f'"{name}" is not within one source. Name its generic nodes.')
        indices = dict.fromkeys(index for pick in picks for index in pick.indices or ())
        return Pick(picks[0].source, tuple(indices) if all(pick.indices for pick in picks) else None)

    def counted(self, pick: Pick, name: str, index: str | None) -> Pick:
        """`name[index]`, counted within the node or group. Unknown landmarks are given as −1, −2 and so on."""
        if index is None:
            return pick
        places = _select(index, {})
        if pick.indices is None:
            return Pick(pick.source, tuple(-1 - place for place in places))
        if max(places) >= len(pick.indices):
            raise ExpressionError(f'"{name}" has {len(pick.indices)} landmarks, counted from 0 within it.')
        return Pick(pick.source, tuple(pick.indices[place] for place in places))

    def check_modelled(self, pick: Pick) -> None:
        if (index := first_outside(pick, self.modelled[pick.source])) is not None:
            raise ExpressionError(f'no node of "{pick.source}" has landmark {index}, so a fit cannot measure it.')


def first_outside(pick: Pick, held: frozenset[int] | None) -> int | None:
    return None if held is None else next((i for i in pick.indices or () if i >= 0 and i not in held), None)


def _select(index: str, names: dict[str, int]) -> tuple[int, ...]:
    items: list[int | str] = []
    for item in (item.strip().strip("'\"`") for item in index.split(",")):
        if item not in names and ".." not in item and not item.isdecimal():
            hint = suggest(item, names) or " Write an index from 0, a range a..b, or a name from a source's `names`."
            raise ExpressionError(f'"{item}" is not a landmark.{hint}')
        items.append(int(item) if item.isdecimal() else item)
    try:
        return tuple(select(items, names))
    except ValueError as error:
        raise ExpressionError(str(error)) from None
