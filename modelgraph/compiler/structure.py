"""The graph's wiring as a directed acyclic graph."""

from collections import Counter
from collections.abc import Iterator

import networkx as nx

from modelgraph.errors import InputError, refuse
from modelgraph.spec import Connecting, Generic, Graph, Supervising
from modelgraph.spec.plugins import schemes

MAX_NESTING = 200


class Structure:
    """Edges run from a supervisor to its children, and from a connecting node to its members."""

    def __init__(self, graph: Graph) -> None:
        self.graph = graph
        self.wiring = nx.DiGraph()
        self.wiring.add_nodes_from(graph.nodes)
        self.wiring.add_edges_from((name, c) for name, node in graph.supervising.items() for c in node.children)
        self.wiring.add_edges_from((name, m) for name, node in graph.connecting.items() for m in node.connects)
        self._refuse_cycles()
        self.under: dict[str, set[str]] = {}
        """The generic and supervising nodes at or below each node."""
        for name in reversed(list(nx.topological_sort(self.wiring))):
            node = graph.nodes[name]
            inner = node.connects if isinstance(node, Connecting) else self.placed_children(name)
            self.under[name] = {name}.union(*(self.under[child] for child in inner))
        generic = graph.generic.keys()
        self.leaves = {name: tuple(sorted(under & generic)) for name, under in self.under.items()}
        refuse([*self._supervisors(), *self._connections()])

    def links(self, name: str) -> list[str]:
        """A node's connecting children."""
        return [child for child in self._children(name) if isinstance(self.graph.nodes[child], Connecting)]

    def placed_children(self, name: str) -> list[str]:
        return [child for child in self._children(name) if not isinstance(self.graph.nodes[child], Connecting)]

    def _children(self, name: str) -> list[str]:
        node = self.graph.nodes[name]
        return sorted(node.children) if isinstance(node, Supervising) else []

    def roots(self) -> list[str]:
        children = {child for node in self.graph.supervising.values() for child in node.children}
        return sorted((self.graph.generic.keys() | self.graph.supervising.keys()) - children)

    def _refuse_cycles(self) -> None:
        if not nx.is_directed_acyclic_graph(self.wiring):
            cycle = [edge[0] for edge in nx.find_cycle(self.wiring)]
            message = f"the nodes form a cycle: {' -> '.join([*cycle, cycle[0]])}. Remove one of these links."
            raise InputError(self.graph.fault(("nodes", cycle[0]), message))
        if nx.dag_longest_path_length(self.wiring.subgraph(self.graph.supervising)) >= MAX_NESTING:
            raise InputError(self.graph.fault(("nodes",), f"supervisors may be nested at most {MAX_NESTING} deep."))

    def _supervisors(self) -> Iterator[str]:
        for name in self.graph.supervising:
            for link in self.links(name):
                if outside := sorted(set(self.leaves[link]) - self.under[name]):
                    yield self.graph.fault(
                        ("nodes", name, "children"),
                        f'"{link}" connects "{outside[0]}", which is not under "{name}". Add it to the children.',
                    )

    def _connections(self) -> Iterator[str]:
        graph = self.graph
        for name, node in graph.connecting.items():
            key = ("nodes", name, "connects")
            counts = Counter(leaf for member in node.connects for leaf in self.leaves[member])
            if twice := [leaf for leaf, count in counts.items() if count > 1]:
                yield graph.fault(key, f'"{twice[0]}" is in two of the members. Connect it once.')
            if not schemes[node.scheme].whole_shapes:
                remedy = "Give the sources one `frame`, or use scheme: joint."
                yield from (graph.fault(key, f"{fault} {remedy}") for fault in self._poses(node))

    def _poses(self, node: Connecting) -> Iterator[str]:
        """A supervisor offers this scheme only a pose, which means something only beside others in its frame."""
        frames = {member: {self.frame(leaf) for leaf in self.leaves[member]} for member in node.connects}
        counts = Counter(frame for own in frames.values() for frame in own)
        for member, own in frames.items():
            if len(own) > 1:
                yield f'"{member}" spans several frames, so it has no one pose for {node.scheme}.'
            elif member in self.graph.supervising and len(counts) > 1 and all(counts[frame] == 1 for frame in own):
                yield f'"{member}" offers {node.scheme} only its pose, and no other member is in its frame.'

    def frame(self, leaf: str) -> str:
        node = self.graph.nodes[leaf]
        assert isinstance(node, Generic)
        return self.graph.frame_of(self.graph.source_of(node))
