"""Borrowing held-out fits from the unconnected nodes, whose fits are cached as no wiring changes them.

Connections mostly change little on clean images. Whether that is so for a graph is measured, on cases fitted both ways.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from modelgraph.arrays import Array
from modelgraph.compiler.plan import Factor, Plan, PlannedStage, Problem, Term
from modelgraph.io.cache import Cache, digest
from modelgraph.spec import Graph
from modelgraph.spec.plugins import appearances
from modelgraph.training.calibration import Outcome
from modelgraph.training.folds import Folds
from modelgraph.training.settling import FACTOR, USUAL

AGREEMENT = 1.12  # the factor within which every node's mean error must be the same both ways
FEWEST = 12  # cases that show a node, for that to be known


def may_borrow(folds: Folds, judges: int) -> bool:
    """Whether there is a wiring to change, every node can be cached and fitted by itself, and the cases are enough."""
    graph = folds.plan.graph
    models = [appearances[one.model] if (one := graph.appearance_of(node)) else None for node in graph.generic.values()]
    reusable = all(model and model.cached and model.quadratic for model in models)
    return bool(graph.connecting) and reusable and FEWEST <= judges < len(folds.cases) / 2


def borrowed(folds: Folds, known: Mapping[str, Outcome], cases: Sequence[str], store: Cache) -> list[Outcome] | None:
    """Stand-ins for the outcomes of `cases`, scaled to the `known` ones, or None if these must be fitted."""
    apart = replace(folds, plan=_unconnected(folds.plan.graph))
    both, scales = [list(known.values()), _cached(apart, list(known), store)], {}
    for source in folds.sources:
        own, unconnected = (_lengths(outcomes, source) for outcomes in both)
        nodes = [node.anatomy.indices for node in folds.parts.nodes_of(source).values()]
        if len(own) < FEWEST or not all(_agree(own[:, indices], unconnected[:, indices]) for indices in nodes):
            return None
        scales[source] = np.nansum(own) / np.nansum(unconnected)
    return [
        replace(one, misses={source: scales[source] * misses for source, misses in one.misses.items()})
        for one in _cached(apart, cases, store)
    ]


def _lengths(outcomes: Sequence[Outcome], source: str) -> Array:
    return np.array([np.linalg.norm(one.misses[source], axis=1) for one in outcomes if source in one.misses])


def _agree(first: Array, second: Array) -> bool:
    least, most = sorted([np.nansum(first), np.nansum(second)])
    return bool((~np.isnan(first)).any(1).sum() >= FEWEST and most < AGREEMENT * least)


def _cached(folds: Folds, cases: Sequence[str], store: Cache) -> Sequence[Outcome]:
    graph, excluded = folds.plan.graph, folds.dataset.excluded
    sources = [(name, graph.frame_of(name), source.key) for name, source in sorted(folds.sources.items())]
    key = digest("outcomes", sources, graph.robust, [(case, sorted(excluded.get(case, ()))) for case in cases])
    return store.fetch(key, lambda: folds.outcomes(cases))


def _unconnected(graph: Graph) -> Plan:
    """Each node under its own shape prior at the usual odds, whatever the graph says of weights and stages."""
    nodes = {name: node.model_copy(update={"deformation": "mahalanobis"}) for name, node in graph.generic.items()}
    names = tuple(sorted(nodes))
    images = (Term("image", name, ()) for name in names)
    shapes = (Term("shape", name, (Factor("β", name, FACTOR**USUAL),)) for name in names)
    problem = Problem("", names, {}, (), (*images, *shapes), "gauss_newton")
    return Plan(graph.model_copy(update={"nodes": nodes}), {}, (PlannedStage("", (problem,), "all"),))
