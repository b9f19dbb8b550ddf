"""Running a plan's stages on one case: at each scale, look, then minimise."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from itertools import accumulate
from typing import NamedTuple

from modelgraph.appearance.protocol import Evidence
from modelgraph.arrays import Array
from modelgraph.compiler import Plan
from modelgraph.compiler.plan import Odds
from modelgraph.shape.pose import procrustes
from modelgraph.solve.lowering import Landmark, Lowered
from modelgraph.solve.objective import Case, Energy, Objective
from modelgraph.solve.odds import Settled, odds_for
from modelgraph.solve.parts import Parts
from modelgraph.solve.placing import Inputs, Sighting, begin

POOR = 2  # standard deviations by which a node matches worse than usual
FAR_BETTER = 0.2  # of the mismatch. A structure that only flees a true occluder leaves more.


class Round(NamedTuple):
    """One scale of one stage."""

    stage: int
    scale: int
    last: bool


@dataclass(eq=False)
class Fit:
    """One case on its way through the rounds."""

    case: Case
    state: Array
    sightings: dict[str, Sighting]
    history: list[Array]
    """The state at the start and after each stage."""
    misled: bool
    """Whether the start is in doubt, as near an occluder. Then the coarse scales are played twice."""
    evidence: dict[str, Evidence] = field(default_factory=dict)
    """Each node's latest."""
    energies: dict[str, Energy] = field(default_factory=dict)
    """For each node, the energy that last moved it."""
    strains: dict[str, float] = field(default_factory=dict)
    """For each connection, the greatest energy per feature among its Gaussians when it was last used."""


class Fitter:
    def __init__(self, plan: Plan, parts: Parts, settled: Sequence[Settled] = ()) -> None:
        self.plan, self.parts = plan, parts
        self.objectives = lru_cache(2 * len(plan.stages) + 8)(self._objectives)
        self.rounds = [
            Round(index, scale, scale == run[-1])
            for index, stage in enumerate(plan.stages)
            for run in [stage.run_of(parts.scales)]
            for scale in run
        ]
        self._predicted = list(accumulate(stage.predicts for stage in plan.stages))
        self.odds = {at: odds_for(settled, at.stage, plan.stages[at.stage], at.scale) for at in self.rounds}

    def _objectives(self, stage: int, pinned: tuple[Landmark, ...]) -> list[Objective]:
        problems = self.plan.stages[stage].problems
        return [Objective(Lowered(self.plan.graph, self.parts, problem, pinned)) for problem in problems]

    def active(self, at: Round, pins: Iterable[Landmark] = ()) -> Iterator[Objective]:
        """A problem with no evidence that changes with the scale is solved once, in the stage's last round."""
        objectives = self.objectives(at.stage, tuple(sorted(pins)))
        return (objective for objective in objectives if at.last or objective.lowered.evidence_terms)

    def run(self, inputs: Inputs, odds: Mapping[Round, Odds] | None = None) -> Fit:
        odds = odds or self.odds
        return self.reconsidered(self._finished(self.begin(inputs), odds), inputs, odds)

    def begin(self, inputs: Inputs) -> Fit:
        case, state, sightings = begin(self.parts, inputs, self.plan.graph.robust)
        return Fit(case, state, sightings, [state], misled=case.suspect)

    def _finished(self, fit: Fit, odds: Mapping[Round, Odds]) -> Fit:
        for at in self.rounds:
            self.play(fit, at, odds[at])
        return fit

    def play(self, fit: Fit, at: Round, odds: Odds) -> None:
        for _ in range(2 if fit.misled and not at.last and 2 * at.scale < self.parts.scales else 1):
            self.look(fit, at)
            self.accept(fit, at, *self.minimise(fit, at, odds))

    def reconsidered(self, fit: Fit, inputs: Inputs, odds: Mapping[Round, Odds]) -> Fit:
        """A structure that is far from its start may be missed, or taken for an occluder. So a fit that matches
        poorly starts another, with nothing discounted, which takes its place if it matches far better.
        """
        if not self.plan.graph.robust or max(mismatches := self._mismatches(fit), default=0) < POOR:
            return fit
        found = {}
        for name, sighting in fit.sightings.items():
            points = self.parts.in_world(fit.state, name, fit.case.placements)
            found[name] = sighting.found._replace(placement=procrustes(self.parts.sources[name].mean, points))
        case, state, _ = begin(self.parts, inputs, False, found)
        rival = self._finished(Fit(case, state, fit.sightings, [state], misled=True), odds)
        return rival if sum(self._mismatches(rival)) < FAR_BETTER * sum(mismatches) else fit

    def _mismatches(self, fit: Fit) -> list[float]:
        """How much worse than usual each node matches, hidden parts included."""
        found = []
        for name, seen in fit.evidence.items():
            if fit.case.suspect:
                node = self.parts.nodes[name]
                view, parameters = fit.case.views[node.anatomy.source], fit.state[self.parts.spans[name]]
                seen = node.appearance.look(view, node.appearance.scales - 1, parameters, False)
            found.append(max(-(seen.match or 0), 0))
        return found

    def look(self, fit: Fit, at: Round) -> None:
        """A node that is past its last scale looks with that one again."""
        for objective in self.active(at, fit.case.pins):
            for term in objective.lowered.evidence_terms:
                node = self.parts.nodes[term.node]
                if (view := fit.case.views.get(node.anatomy.source)) and term.node not in fit.case.excluded:
                    parameters = fit.state[self.parts.spans[term.node]]
                    # Each scale corrects what the last one leaves, so a node that was only predicted catches up.
                    behind = term.node not in fit.evidence and term.node in self._predicted[at.stage]
                    for scale in range(0 if behind else at.scale, at.scale + 1):
                        own = min(scale, node.appearance.scales - 1)
                        fit.evidence[term.node] = node.appearance.look(view, own, parameters, self.plan.graph.robust)
                        parameters = fit.evidence[term.node].target

    def minimise(self, fit: Fit, at: Round, odds: Odds) -> tuple[Array, list[Energy]]:
        """The state after this round, without changing the fit."""
        state, energies = fit.state, []
        for objective in self.active(at, fit.case.pins):
            energies.append(Energy(objective, fit.case, state, fit.evidence, at.scale, odds))
            state = energies[-1].minimum()
        return state, energies

    def accept(self, fit: Fit, at: Round, state: Array, energies: list[Energy]) -> None:
        fit.state = state
        fit.energies |= {name: energy for energy in energies for name in energy.lowered.problem.moved}
        if at.last:
            fit.history.append(state)
            for energy in energies:
                fit.strains |= _strains(energy)


def _strains(energy: Energy) -> dict[str, float]:
    strains: dict[str, float] = {}
    for term, (slots, mean, precision) in zip(energy.lowered.prior_terms, energy.lowered.priors, strict=False):
        if term.kind == "connection" and len(slots):
            residual = energy.values[slots] - mean
            strain = residual @ (precision @ residual if precision.ndim == 2 else precision * residual) / len(slots)
            strains[term.node] = max(strains.get(term.node, 0), strain)
    return strains
