"""Flattening a node's energy into weighted terms.

f_G = α·f_INT + (1 − α)·f_EXT
f_S = α·Σ β_c·f_c + (1 − α)·Σ β_i·f_i      c: connecting children; i: the others
"""

from collections.abc import Iterator
from typing import Any

from modelgraph.compiler.plan import Factor, Role, Term
from modelgraph.compiler.structure import Structure
from modelgraph.spec import Generic, Stage
from modelgraph.spec.plugins import appearances, schemes


class WeightedTerms:
    """The terms below one optimised node, during one stage."""

    def __init__(self, structure: Structure, stage: Stage, root: str) -> None:
        self.structure, self.stage = structure, stage
        self.nodes: dict[str, Any] = structure.graph.nodes
        self.depths: dict[str, int] = {}
        self.twice: list[str] = []
        terms = list(self._flatten(root, (), frozenset(), self._alpha(root, frozenset())))
        self.terms = tuple(term for term in terms if term.kind != "distance")
        self.distances = tuple(term for term in terms if term.kind == "distance")

    def _flatten(
        self, name: str, path: tuple[Factor, ...], modelled: frozenset[str], alpha: float | Role, depth: int = 0
    ) -> Iterator[Term]:
        """`modelled` holds the connections further out that already model their members' whole shapes."""
        if not self._reach(name, depth):
            return
        inner, outer = Factor("α", name, alpha), Factor("1 − α", name, alpha)
        if isinstance(node := self.nodes[name], Generic):
            yield Term("distance", name, (*path, outer))
            if name in self.structure.graph.generic:
                yield Term("shape", name, (*path, inner))
            if self.structure.graph.appearance_of(node):
                yield Term("image", name, (*path, outer))
            return
        beta = node.beta | (self.stage.weights[name].beta if name in self.stage.weights else {})
        links = self.structure.links(name)
        for link in links:
            if self._reach(link, depth):
                given = (Factor("β", link, beta[link]),) if link in beta else ()
                yield Term("connection", link, (*path, inner, *given))
        if alpha:
            modelled |= {link for link in links if schemes[self.nodes[link].scheme].whole_shapes and beta.get(link, 1)}
        for child in self.structure.placed_children(name):
            own = self._alpha(child, modelled)
            weight = Factor("β", child, beta[child]) if child in beta else Factor("1 / (1 − α)", child, own)
            yield from self._flatten(child, (*path, outer, weight), modelled, own, depth + 1)

    def _reach(self, name: str, depth: int) -> bool:
        if name in self.depths:
            self.twice.append(name)
            return False
        self.depths[name] = depth
        return True

    def _alpha(self, name: str, modelled: frozenset[str]) -> float | Role:
        """An automatic α is 0 where its prior would count the same knowledge twice."""
        node, structure = self.nodes[name], self.structure
        if name not in structure.graph.generic and not structure.links(name):
            return 0.0
        override = self.stage.weights[name].alpha if name in self.stage.weights else None
        if (alpha := node.alpha if override is None else override) != "auto":
            return float(alpha)

        def known(part: str) -> bool:
            return any(structure.under[link].issuperset(structure.leaves[part]) for link in modelled)

        if not isinstance(node, Generic):
            return 0.0 if all(map(known, structure.links(name))) else "connection"
        appearance = structure.graph.appearance_of(node)
        return 0.0 if known(name) and (not appearance or appearances[appearance.model].knows_shape) else "shape"
