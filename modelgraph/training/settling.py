"""Settling `alpha: auto`: round by round, a few held-out cases choose the odds that leave the least error."""

from collections.abc import Sequence
from functools import cache, partial
from itertools import product
from math import prod
from statistics import geometric_mean

from modelgraph.arrays import Array, spaced
from modelgraph.progress import track
from modelgraph.solve.fitter import Fit, Round
from modelgraph.solve.objective import Energy
from modelgraph.solve.odds import ROLES, Settled, optimised
from modelgraph.training.folds import Rehearsal, each

FACTOR = 3.0  # between the odds that are tried
RUNGS = range(-5, 4)  # as powers of it
USUAL = -1  # the rung to start from
TRIALS = 3  # rounds of a stage. The rest take the odds of the one before, as neighbouring scales want much the same.
SCREEN = 8  # cases
# The share of the error that each rung from the usual one must save. A round's own error slightly favours too weak a
# prior, and searches without derivatives, for opaque terms, are noisy.
TOLL, OPAQUE_TOLL = 0.01, 0.03
# Few cases flatter the evidence, as held-out ones still shape the training starts. So weakening a problem's only prior
# must save this over the square of their count.
FLATTERY = 5


class Jury:
    """Cases that are fitted side by side."""

    def __init__(self, rehearsals: Sequence[Rehearsal]) -> None:
        self.rehearsals, self.fitter = rehearsals, rehearsals[0].fitter
        self.fits: dict[Rehearsal, Fit] = {}
        self.rungs = dict.fromkeys(ROLES, USUAL)
        self.odds: dict[Round, dict[str, float]] = {}
        self.settled: list[Settled] = []

    def settle(self) -> None:
        """Fills in `odds` and `settled`, and leaves the `fits` finished with them."""
        rounds = self.fitter.rounds
        between: list[Round] = []
        stages = [[at for at in rounds if at.stage == stage] for stage in range(len(self.fitter.plan.stages))]
        trials = {at for own in stages for at in spaced(own, TRIALS)}
        for at in track(rounds, "Settling weights", len(rounds)):
            if at in trials:
                each(partial(self._reach, between, at), self.rehearsals)
                self._try(at)
            between = [] if at in trials else [*between, at]
            self.odds[at], name = self._odds(at, self.rungs), optimised(self.fitter.plan.stages[at.stage])
            self.settled += [Settled(at.stage, name, at.scale, role, self.odds[at][role]) for role in self._roles(at)]

    def _reach(self, between: list[Round], trial: Round, one: Rehearsal) -> None:
        if one not in self.fits:
            self.fits[one] = one.fitter.begin(one.inputs)
        fit = self.fits[one]
        for at in between:
            one.fitter.play(fit, at, self.odds[at])
        one.fitter.look(fit, trial)
        # Every case is in memory at once here, so none keeps its pyramid.
        fit.energies.clear()
        for view in fit.case.views.values():
            view.memo.clear()

    def _roles(self, at: Round) -> list[str]:
        return sorted({role for one in self.fitter.active(at) for role in one.lowered.problem.roles})

    def _odds(self, at: Round, rungs: dict[str, int]) -> dict[str, float]:
        lowered = [objective.lowered for objective in self.fitter.active(at)]
        pars = {role: [one.par_odds(role) for one in lowered if role in one.problem.roles] for role in ROLES}
        return {role: geometric_mean(pars[role] or [1]) * FACTOR**rung for role, rung in rungs.items()}

    def _try(self, at: Round) -> None:
        """Walks downhill from the last rungs, one role at a time, and moves the fits on with the best."""
        roles, opaque = self._roles(at), any(one.lowered.opaque_terms for one in self.fitter.active(at))
        stronger = OPAQUE_TOLL if opaque else TOLL
        weaker = stronger if opaque or len(roles) > 1 else max(TOLL, FLATTERY / len(self.rehearsals) ** 2)
        # Most steps are plainly uphill, which a few cases show, unless their searches are noisy.
        few = self.rehearsals if opaque else spaced(self.rehearsals, SCREEN)

        @cache
        def end(one: Rehearsal, odds: tuple[tuple[str, float], ...]) -> tuple[float, tuple[Array, list[Energy]]]:
            state, energies = one.fitter.minimise(self.fits[one], at, dict(odds))
            return one.error(self.fits[one], state), (state, energies)

        def ends(cases: Sequence[Rehearsal], rungs: dict[str, int]) -> list[tuple[float, tuple[Array, list[Energy]]]]:
            return each(partial(end, odds=tuple(self._odds(at, rungs).items())), cases)

        def error(cases: Sequence[Rehearsal], rungs: dict[str, int]) -> float:
            return sum(error for error, _ in ends(cases, rungs))

        def cost(rungs: dict[str, int]) -> float:
            kept = prod((1 - (weaker if r < USUAL else stronger)) ** abs(r - USUAL) for r in rungs.values())
            return error(self.rehearsals, rungs) / kept

        for role, step in product(roles, (-1, 1)):
            while (tried := self.rungs | {role: self.rungs[role] + step})[role] in RUNGS:
                outward = abs(tried[role] - USUAL) > abs(self.rungs[role] - USUAL)
                if (outward and error(few, tried) > error(few, self.rungs)) or not cost(tried) < cost(self.rungs):
                    break
                self.rungs = tried
        for one, (_, last) in zip(self.rehearsals, ends(self.rehearsals, self.rungs), strict=True):
            one.fitter.accept(self.fits[one], at, *last)
