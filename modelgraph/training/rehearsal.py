"""Fitting training cases with parts that have not seen them, which settles `alpha: auto`."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from statistics import geometric_mean

import numpy as np

from modelgraph.arrays import Array, spaced_indices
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
RETRIAL = 2  # scales
USUAL = -1  # the rung to start from
# The share of the error that each rung from the usual one must save. A round's own error slightly favours too weak a
# prior, and searches without derivatives, for opaque terms, are noisy.
TOLL, OPAQUE_TOLL = 0.01, 0.03
JUDGES = {"gauss_newton": 24, "simplex": 20, "powell": 10}  # cases
CALIBRATORS = 2  # further cases for each judge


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
    return [items[i] for i in spaced_indices(len(items), most)]


def rehearse(plan: Plan, rehearsals: Sequence[Rehearsal]) -> tuple[list[Settled], list[tuple[Rehearsal, Fit]]]:
    """The settled odds, and held-out cases fitted with them.

    Round by round, a few cases choose the odds with the least error, and go on from that result.
    """
    if not rehearsals:
        return [], []
    judges = min(JUDGES[problem.method] for stage in plan.stages for problem in stage.problems)
    chosen = evenly(rehearsals, judges)
    fits = spread(lambda one: _lightened(one.fitter.begin(one.inputs)), chosen)
    rounds, rungs, odds, settled = chosen[0].fitter.rounds, dict.fromkeys(ROLES, USUAL), {}, []
    for at in track(rounds, "Settling weights", len(rounds)):
        judge = _Judge(plan, chosen, fits, at)
        odds[at] = judge.play(rungs)
        settled += [Settled(at.stage, optimised(judge.stage), at.scale, role, odds[at][role]) for role in judge.roles]
    others = [one for one in rehearsals if one not in chosen]
    others = evenly(others, CALIBRATORS * judges) if others else []
    fits += spread(lambda one: _lightened(one.fitter.run(one.inputs, odds)), others, "Calibrating")
    return settled, list(zip([*chosen, *others], fits, strict=True))


def _lightened(fit: Fit) -> Fit:
    """Every case is in memory at once here, so none keeps its pyramid."""
    for view in fit.case.views.values():
        view.memo.clear()
    fit.energies.clear()
    return fit


class _Judge:
    def __init__(self, plan: Plan, rehearsals: list[Rehearsal], fits: list[Fit], at: Round) -> None:
        self.stage, self.at = plan.stages[at.stage], at
        self.pairs = list(zip(rehearsals, fits, strict=True))
        lowered = [objective.lowered for objective in rehearsals[0].fitter.active(at, fits[0].case)]
        self.roles = sorted({role for one in lowered for role in one.problem.roles})
        self.pars = {
            role: geometric_mean([one.par_odds(role) for one in lowered if role in one.problem.roles] or [1])
            for role in ROLES
        }
        self.toll = OPAQUE_TOLL if any(one.opaque_terms for one in lowered) else TOLL
        self.trial = cache(self._trial)

    def odds(self, rungs: tuple[int, ...]) -> dict[str, float]:
        return {role: self.pars[role] * FACTOR**rung for role, rung in zip(ROLES, rungs, strict=True)}

    def _trial(self, rungs: tuple[int, ...]) -> tuple[float, list[tuple[Array, list[Energy]]]]:
        def minimise(pair: tuple[Rehearsal, Fit]) -> tuple[float, tuple[Array, list[Energy]]]:
            outcome = pair[0].fitter.minimise(pair[1], self.at, self.odds(rungs))
            return pair[0].error(pair[1], outcome[0]), outcome

        errors, outcomes = zip(*spread(minimise, self.pairs), strict=True)
        return sum(errors), list(outcomes)

    def play(self, rungs: dict[str, int]) -> dict[str, float]:
        """Walks downhill from `rungs`, one role at a time, and leaves them at the best."""
        spread(self._look, self.pairs)

        def error(**change: int) -> float:
            tried = tuple((rungs | change).values())
            return self.trial(tried)[0] / (1 - self.toll) ** sum(abs(rung - USUAL) for rung in tried)

        # Neighbouring scales want much the same odds, so every other takes those of the one before.
        for role in self.roles if self.at.last or self.at.scale % RETRIAL == 0 else ():
            for step in (-1, 1):
                while rungs[role] + step in RUNGS and error(**{role: rungs[role] + step}) < error():
                    rungs[role] += step
        best = tuple(rungs.values())
        for (rehearsal, fit), outcome in zip(self.pairs, self.trial(best)[1], strict=True):
            rehearsal.fitter.accept(fit, self.at, *outcome)
            _lightened(fit)
        return self.odds(best)

    def _look(self, pair: tuple[Rehearsal, Fit]) -> None:
        pair[0].fitter.look(pair[1], self.at)
        _lightened(pair[1])
