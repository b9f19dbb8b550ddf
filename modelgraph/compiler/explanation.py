"""A plan in words and plain values, for `explain` and the graph's picture."""

from collections import Counter
from math import prod
from typing import Any

from modelgraph.compiler.plan import Factor, Plan, PlannedStage, Problem, Term
from modelgraph.spec import Connecting, Generic, Graph, Supervising
from modelgraph.spec.plugins import Pairs

SYMBOLS = {"connection": "αc", "shape": "αs"}
"""The automatic α of each role, which training settles."""


def explanation(plan: Plan) -> dict[str, Any]:
    """Nodes and terms are listed in the order of the file."""
    nodes: dict[str, Any] = plan.graph.nodes
    place = {name: index for index, name in enumerate(nodes)}
    return {
        "name": plan.graph.name,
        "nodes": {name: {"kind": node.kind, "summary": node_summary(plan, name)} for name, node in nodes.items()},
        "stages": [
            {
                "name": stage.name,
                "scales": stage.scales,
                "predicts": list(stage.predicts),
                "problems": [_problem(plan, stage, problem, place) for problem in stage.problems],
            }
            for stage in plan.stages
        ],
    }


def _problem(plan: Plan, stage: PlannedStage, problem: Problem, place: dict[str, int]) -> dict[str, Any]:
    leaves = sorted(plan.leaves[problem.node], key=place.__getitem__)
    terms = [*problem.terms, *(term for term in problem.distances if _is_usual(plan.graph, term.node))]
    return {
        "node": problem.node,
        "optimizer": {"method": problem.method, "iterations": problem.iterations, "tolerance": problem.tolerance},
        "free": list(problem.free),
        "driven": dict(problem.driven),
        "held": list(problem.held),
        "parameters": {name: _parameters(plan, stage, problem, name) for name in leaves},
        "terms": [_term(term) for term in sorted(terms, key=lambda term: (place[term.node], term.kind))],
    }


def _is_usual(graph: Graph, name: str) -> bool:
    """Whether a node's distance term is the usual evidence: it is an outline, or its source has no images."""
    return name in graph.outlines or not graph.sources[graph.source_of(graph.generic[name])].images


def _term(term: Term) -> dict[str, Any]:
    number, powers = _reduced(term)
    return {
        "node": term.node,
        "kind": term.kind,
        "weight": None if powers else number,
        "formula": _formula(number, powers),
        "derivation": " · ".join(map(_step, term.factors)) or "the only term",
        "factors": [
            {"form": f.form, "node": f.node, "setting": SYMBOLS.get(str(f.setting), f.setting)} for f in term.factors
        ],
    }


def _reduced(term: Term) -> tuple[float, dict[str, int]]:
    """A weight as a number times powers of each automatic α and 1 − α."""
    number = prod((f.value({}) for f in term.factors if not isinstance(f.setting, str)), start=1.0)
    powers: Counter[str] = Counter()
    for factor in term.factors:
        if isinstance(factor.setting, str):
            symbol = SYMBOLS[factor.setting]
            powers[symbol if factor.form == "α" else f"(1 − {symbol})"] += -1 if factor.form == "1 / (1 − α)" else 1
    return number, {symbol: power for symbol, power in powers.items() if power and number}


def _formula(number: float, powers: dict[str, int]) -> str:
    def written(sign: int) -> list[str]:
        return [s if p == sign else f"{s}^{abs(p)}" for s, p in powers.items() if p * sign > 0]

    digits = f"{number:.4g}"
    above = [*([] if digits == "1" and written(1) else [digits]), *written(1)]
    text = " / ".join([" · ".join(above), *written(-1)])
    return text[1:-1] if text in powers and text.startswith("(") else text


def _step(factor: Factor) -> str:
    setting = SYMBOLS[factor.setting] if isinstance(factor.setting, str) else f"{factor.setting:g}"
    forms = {"α": "{}", "1 − α": "(1 − {})", "1 / (1 − α)": "β=1/(1 − {})", "β": "β={}"}
    return f"{forms[factor.form].format(setting)} [{factor.node}]"


def _parameters(plan: Plan, stage: PlannedStage, problem: Problem, name: str) -> dict[str, str]:
    """What becomes of a generic node's pose and of its shape."""
    if name not in problem.driven:
        return dict.fromkeys(("pose", "shape"), _role(stage, problem, name))
    driver = plan.graph.connecting[problem.driven[name]]
    pose, shape = driver.driven_parameters(name in driver.connects)

    def state(part: bool | str) -> str:
        if isinstance(part, str):
            return f"{part} driven by {problem.driven[name]}, the rest held"
        return f"driven by {problem.driven[name]}" if part else "held"

    return {"pose": state(pose), "shape": state(shape)}


def _role(stage: PlannedStage, problem: Problem, name: str) -> str:
    if name in problem.held:
        return "held"
    return "driven" if name in problem.driven else "predicted" if stage.predicts else "free"


def roles_in(plan: Plan, stage: PlannedStage) -> dict[str, str]:
    """One word for each node that takes part in a stage."""
    roles: dict[str, str] = {}
    for problem in stage.problems:
        drivers = set(problem.driven.values())
        roles |= {problem.node: "optimised"}
        roles |= {t.node: "drive" if t.node in drivers else "prior" for t in problem.terms if t.kind == "connection"}
        roles |= {term.node: "given" for term in problem.distances if term.node not in plan.graph.generic}
        roles |= {name: _role(stage, problem, name) for name in plan.leaves[problem.node]}
    return roles


def node_summary(plan: Plan, name: str) -> str:
    graph = plan.graph
    node, words = graph.nodes[name], []
    if isinstance(node, Generic) and name not in graph.generic:
        words += [graph.source_of(node), f"outline of {node.outline_of}"]
    elif isinstance(node, Generic):
        if len(graph.sources) > 1:
            words.append(graph.source_of(node))
        if node.label:
            words.append(f"label {'+'.join(map(str, node.label))}")
        else:
            count = len(graph.landmarks_of(node) or ())
            words.append("1 point" if count == 1 else f"{count or 'all'} points")
        appearance = graph.appearance_of(node)
        words.append(appearance.model if appearance else "no image")
        if node.mirror_of:
            words.append(f"mirror of {node.mirror_of}")
        if node.outline_of:
            words.append(f"outline of {node.outline_of}")
    elif isinstance(node, Connecting):
        words.append(node.scheme)
        if isinstance(node, Pairs):
            words.append(node.edges if isinstance(node.edges, str) else f"{len(node.edges)} listed")
        words.append(node.coupling)
    elif isinstance(node, Supervising):
        words.append(f"{len(plan.leaves[name])} structure{'s' * (len(plan.leaves[name]) > 1)}")
    return ", ".join(words)
