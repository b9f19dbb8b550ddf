"""Fitting training cases with parts that have not seen them, which settles `alpha: auto`."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache

import numpy as np

from modelgraph.arrays import Array
from modelgraph.compiler import Plan
from modelgraph.parallel import spread
from modelgraph.progress import track
from modelgraph.shape.pose import unplace
from modelgraph.solve.fitter import Fit, Fitter, Round
from modelgraph.solve.objective import Energy
from modelgraph.solve.odds import ROLES, Settled, optimised
from modelgraph.solve.placing import Inputs

FACTOR = 3.0  # between the odds that are tried
RUNGS = range(-5, 4)  # as powers of it
JUDGED = {"gauss_newton": 48, "simplex": 20, "powell": 10}  # cases


@dataclass(frozen=True, eq=False)
class Rehearsal:
    """A training case, and the fitter of its fold."""

    fitter: Fitter
    inputs: Inputs
    labels: dict[str, Array]
    """By source, in the world; NaN where missing."""

    def misses(self, fit: Fit, state: Array) -> dict[str, Array]:
        """From each labelled landmark to the fitted one, in model space."""
        parts = self.fitter.parts
        return {
            name: parts.points(state, name) - unplace(fit.case.placements[parts.sources[name].frame], labels)
            for name, labels in self.labels.items()
        }

    def error(self, fit: Fit, state: Array) -> float:
        sources = self.fitter.parts.sources
        misses = self.misses(fit, state).items()
        return sum(float(np.nansum(np.linalg.norm(miss, axis=1))) / sources[name].error for name, miss in misses)


def evenly(items: Sequence[Rehearsal], most: int) -> list[Rehearsal]:
    return [items[i] for i in np.unique(np.linspace(0, len(items) - 1, most).astype(int))]


def settle(plan: Plan, rehearsals: Sequence[Rehearsal]) -> list[Settled]:
    """Round by round, choose the odds with the least error on held-out cases, and go on from that result."""
    problems = [problem for stage in plan.stages for problem in stage.problems]
    if not any(problem.roles for problem in problems):
        return []
    chosen = evenly(rehearsals, min(JUDGED[problem.method] for problem in problems))
    fits = spread(lambda one: one.fitter.begin(one.inputs), chosen)
    rounds, rungs, settled = chosen[0].fitter.rounds, dict.fromkeys(ROLES, 0), []
    for at in track(rounds, "Settling weights", len(rounds)):
        settled += _Judge(plan, chosen, fits, at).play(rungs)
    return settled


class _Judge:
    def __init__(self, plan: Plan, rehearsals: list[Rehearsal], fits: list[Fit], at: Round) -> None:
        self.stage, self.at = plan.stages[at.stage], at
        self.pairs = list(zip(rehearsals, fits, strict=True))
        lowered = [objective.lowered for objective in rehearsals[0].fitter.active(at, fits[0].case)]
        self.roles = sorted({role for one in lowered for role in one.problem.roles})
        pars = [one.parts.nodes[term.node].appearance.odds for one in lowered for term in one.opaque_terms]
        self.unit = math.exp(np.mean(np.log(pars))) if pars else 1.0
        self.trial = cache(self._trial)

    def odds(self, rungs: tuple[int, ...]) -> dict[str, float]:
        return {role: self.unit * FACTOR**rung for role, rung in zip(ROLES, rungs, strict=True)}

    def _trial(self, rungs: tuple[int, ...]) -> tuple[float, list[tuple[Array, list[Energy]]]]:
        def minimise(pair: tuple[Rehearsal, Fit]) -> tuple[float, tuple[Array, list[Energy]]]:
            outcome = pair[0].fitter.minimise(pair[1], self.at, self.odds(rungs))
            return pair[0].error(pair[1], outcome[0]), outcome

        errors, outcomes = zip(*spread(minimise, self.pairs), strict=True)
        return sum(errors), list(outcomes)

    def play(self, rungs: dict[str, int]) -> list[Settled]:
        """Walks downhill from `rungs`, one role at a time, and leaves them at the best."""
        spread(self._look, self.pairs)

        def error(**change: int) -> float:
            return self.trial(tuple((rungs | change).values()))[0]

        for role in self.roles:
            for step in (-1, 1):
                while rungs[role] + step in RUNGS and error(**{role: rungs[role] + step}) < error():
                    rungs[role] += step
        best = tuple(rungs.values())
        for (rehearsal, fit), outcome in zip(self.pairs, self.trial(best)[1], strict=True):
            rehearsal.fitter.accept(fit, self.at, *outcome)
        odds = self.odds(best)
        return [Settled(self.at.stage, optimised(self.stage), self.at.scale, role, odds[role]) for role in self.roles]

    def _look(self, pair: tuple[Rehearsal, Fit]) -> None:
        rehearsal, fit = pair
        # Every case is in memory at once here, so none keeps its pyramid.
        fit.case = replace(fit.case, views={name: view.fresh() for name, view in fit.case.views.items()})
        rehearsal.fitter.look(fit, self.at)
        for view in fit.case.views.values():
            view.memo.clear()
