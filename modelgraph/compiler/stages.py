"""Compiling a graph's stages into problems."""

from collections import Counter
from dataclasses import replace

from modelgraph.compiler.energy import WeightedTerms
from modelgraph.compiler.plan import Plan, PlannedStage, Problem, Term
from modelgraph.compiler.structure import Structure
from modelgraph.errors import refuse
from modelgraph.spec import Graph, Optimizer, Stage
from modelgraph.spec.document import Key
from modelgraph.spec.plugins import appearances


def compile_graph(graph: Graph) -> Plan:
    """Resolve parameter flow and weights, or raise InputError with every fault in the wiring."""
    compiler = _Compiler(graph)
    written = graph.stages or (Stage(optimize=tuple(compiler.structure.roots())),)
    stages = tuple(compiler.stage(index, stage) for index, stage in enumerate(written))
    for name, node in compiler.generic.items():
        if name not in compiler.placed and graph.sources[graph.source_of(node)].images:
            compiler.fault(("nodes", name), "no stage places this node. Optimise or predict it in one.")
    problems = [problem for stage in stages for problem in stage.problems]
    together = {
        (term.node, moved)
        for one in problems
        for term in one.distances
        if term.node in graph.outlines
        for moved in one.moved
    }
    for name, node in graph.outlines.items():
        if (name, node.outline_of) not in together:
            compiler.fault(("nodes", name), f'is never optimised with "{node.outline_of}". Give both one supervisor.')
    refuse(compiler.faults)
    return Plan(graph, compiler.structure.leaves, stages)


class _Compiler:
    def __init__(self, graph: Graph) -> None:
        self.graph, self.structure = graph, Structure(graph)
        self.generic, self.connecting = graph.generic, graph.connecting
        self.placed: set[str] = set()
        self.faults: list[str] = []

    def fault(self, key: Key, message: str) -> None:
        self.faults.append(self.graph.fault(key, message))

    def leaves(self, names: tuple[str, ...]) -> set[str]:
        return {leaf for name in names for leaf in self.structure.leaves[name]}

    def stage(self, index: int, stage: Stage) -> PlannedStage:
        key: Key = ("stages", index) if self.graph.stages else ("nodes",)
        name = stage.name or f"stage {index + 1}"
        if stage.via:
            predicts = self.leaves(stage.predict)
            problem = self.prediction(key, stage, stage.via, predicts)
            self.placed |= predicts
            return PlannedStage(name, (problem,), "all", tuple(sorted(predicts)))
        held = self.leaves(stage.hold)
        energies = {root: WeightedTerms(self.structure, stage, root) for root in sorted(stage.optimize)}
        self.check_reach(key, stage, held, list(energies.values()))
        problems = tuple(self.problem(key, stage, root, energy, held) for root, energy in energies.items())
        moved = {leaf for problem in problems for leaf in problem.moved}
        scales = stage.scales or ("fine" if moved <= self.placed else "all")
        self.placed |= moved
        return PlannedStage(name, tuple(problem for problem in problems if problem.moved), scales)

    def check_reach(self, key: Key, stage: Stage, held: set[str], energies: list[WeightedTerms]) -> None:
        reached = Counter(name for energy in energies for name in (*energy.depths, *energy.twice))
        for name in sorted(name for name, count in reached.items() if count > 1):
            parents = [p for p, node in self.graph.supervising.items() if p in reached and name in node.children]
            ways = " and ".join([*(f'"{p}"' for p in parents), *(["the stage"] if name in stage.optimize else [])])
            if len(parents) + (name in stage.optimize) > 1:
                where = key if self.graph.stages else ("nodes", name)
                self.fault(where, f'"{name}" is reached twice in one stage, from {ways}. Use one in each stage.')
        for name in sorted(held - self.placed):
            self.fault((*key, "hold"), f'"{name}" is not yet placed. Optimise or predict it in an earlier stage.')
        for name in sorted(stage.weights.keys() - reached.keys()):
            self.fault((*key, "weights", name), f'"{name}" takes no part in this stage.')
        if held >= self.leaves(stage.optimize):
            self.fault((*key, "hold"), "holds every node, which leaves nothing to optimise.")

    def prediction(self, key: Key, stage: Stage, via: str, predicts: set[str]) -> Problem:
        members = set(self.structure.leaves[via])
        for name in sorted(predicts - members):
            self.fault((*key, "predict"), f'"{name}" is not connected by "{via}", so that cannot predict it.')
        given = (members & self.placed) - predicts
        if not given:
            self.fault((*key, "via"), f'no other member of "{via}" is placed yet. Optimise one in an earlier stage.')
        terms = (Term("connection", via, ()),)
        problem = Problem(via, tuple(sorted(members - given)), {}, tuple(sorted(given)), terms, "gauss_newton")
        return self.with_optimizer(key, problem, Optimizer(), stage.optimizer)

    def problem(self, key: Key, stage: Stage, root: str, energy: WeightedTerms, held: set[str]) -> Problem:
        leaves = self.structure.leaves[root]
        driven = {leaf: driver for leaf, driver in sorted(self.drivers(energy).items()) if leaf not in held}
        free = tuple(leaf for leaf in leaves if leaf not in held and leaf not in driven)
        terms = tuple(term for term in energy.terms if not held.issuperset(self.structure.leaves[term.node]))
        problem = Problem(root, free, driven, tuple(leaf for leaf in leaves if leaf in held), terms, "")
        problem = replace(problem, distances=energy.distances)
        where = (*key, "optimizer") if stage.optimizer.method else ("nodes", root, "optimizer")
        return self.with_optimizer(where, problem, energy.nodes[root].optimizer, stage.optimizer)

    def drivers(self, energy: WeightedTerms) -> dict[str, str]:
        """The driver of each generic node. The outermost drives, and those inside it act as priors."""
        leaves = self.structure.leaves
        links = [t.node for t in energy.terms if t.kind == "connection" and energy.nodes[t.node].coupling == "drive"]
        driven: dict[str, str] = {}
        for link in sorted(links, key=lambda link: (-len(leaves[link]), energy.depths[link], link)):
            rivals = sorted({driven[leaf] for leaf in leaves[link] if leaf in driven})
            if not rivals:
                driven |= dict.fromkeys(leaves[link], link)
                continue
            rival = rivals[0]
            inside = all(driven.get(leaf) == rival for leaf in leaves[link])
            if not inside or (leaves[link] == leaves[rival] and energy.depths[link] == energy.depths[rival]):
                shared = next(leaf for leaf in leaves[link] if driven.get(leaf) == rival)
                self.fault(
                    ("nodes", link, "coupling"),
                    f'"{link}" and "{rival}" both drive "{shared}", and neither is nested in the other. '
                    "Make one of them coupling: prior.",
                )
        return driven

    def with_optimizer(self, key: Key, problem: Problem, own: Optimizer, override: Optimizer) -> Problem:
        inherited = {} if override.method and own.method not in (None, override.method) else dict(own)
        chosen = inherited | {setting: value for setting, value in override if value is not None}
        models = {t.node: self.graph.appearance_of(self.generic[t.node]) for t in problem.terms if t.kind == "image"}
        opaque = [name for name, settings in models.items() if not appearances[settings.model].quadratic]
        method = chosen.get("method") or ("simplex" if opaque else "gauss_newton")
        if opaque and method == "gauss_newton":
            self.fault(
                key,
                f'gauss_newton needs quadratic terms, but the {models[opaque[0]].model} appearance of "{opaque[0]}" '
                "gives only a value. Use simplex or powell, or appearance: regression.",
            )
        return replace(problem, method=method, iterations=chosen.get("iterations"), tolerance=chosen.get("tolerance"))
