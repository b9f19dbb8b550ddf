"""Tuning `alpha: auto`. Step by step, λ is chosen by cross-validation among powers of a base."""

from collections.abc import Mapping, Sequence
from functools import cache, partial
from itertools import product
from statistics import geometric_mean

import numpy as np

from modelgraph.arrays import spaced
from modelgraph.parallel.threads import thread_map
from modelgraph.progress import track
from modelgraph.solve.fit import Fit
from modelgraph.solve.fitter import Fitter, ScaleStep, Schedule
from modelgraph.solve.weights import ROLES
from modelgraph.training.cross_validation import HeldOutCase

TUNING_CASES = {"gauss_newton": 24, "simplex": 20, "powell": 10}
BASE = 3.0  # λ is the reference weight times a power of this
EXPONENTS = range(-5, 4)
DEFAULT_EXPONENT = -1
TUNED_STEPS = 3  # of a stage. The rest take the exponents before them, as neighbouring scales want much the same.
# The share of the error that each power from the default must save. A step's own error slightly favours too weak a
# prior, and searches without derivatives, for opaque terms, are noisy.
LEAST_GAIN, LEAST_OPAQUE_GAIN = 0.01, 0.03

Exponents = Mapping[str, int]
"""By role."""


def tune_weights(cases: Sequence[HeldOutCase]) -> tuple[Schedule, dict[int, Schedule]]:
    """The model's schedule, and for each fold one that its cases had no part in.

    The even and the odd folds each tune one for the others, and the model takes their geometric mean.
    """
    count = min(TUNING_CASES[problem.method] for stage in cases[0].fitter.plan.stages for problem in stage.problems)
    halves = [[one for one in cases if one.fold % 2 == side] or cases for side in (0, 1)]
    even, odd = (_tuned(spaced(half, count // 2)) for half in halves)
    mean = {step: {role: geometric_mean([even[step][role], odd[step][role]]) for role in ROLES} for step in even}
    return mean, {one.fold: even if one.fold % 2 else odd for one in cases}


def _tuned(cases: Sequence[HeldOutCase]) -> Schedule:
    """The cases are fitted side by side, and at a few steps they try other weights."""
    fitter = cases[0].fitter
    stages = [[step for step in fitter.schedule if step.stage == index] for index in range(len(fitter.plan.stages))]
    tuned = {step for steps in stages for step in spaced(steps, TUNED_STEPS)}
    exponents: Exponents = dict.fromkeys(ROLES, DEFAULT_EXPONENT)
    fits: dict[HeldOutCase, Fit] = {}
    schedule: dict[ScaleStep, dict[str, float]] = {}
    done = 0
    for index, step in enumerate(track(fitter.schedule, "Tuning weights", len(fitter.schedule))):
        if step in tuned:
            looked = thread_map(partial(_looked, fits, dict(list(schedule.items())[done:]), step), cases)
            exponents, fits = _descend(dict(zip(cases, looked, strict=True)), step, exponents)
            done = index + 1
            for own in {one.fitter for one in cases}:
                own.release()
        schedule[step] = _weights(fitter, step, exponents)
    return schedule


def _looked(fits: Mapping[HeldOutCase, Fit], before: Schedule, step: ScaleStep, one: HeldOutCase) -> Fit:
    fit = one.fitter.run_steps(fits.get(one) or one.fitter.start(one.case), before)
    return one.fitter.look(fit, step).released()  # every case is in memory at once


def _weights(fitter: Fitter, step: ScaleStep, exponents: Exponents) -> dict[str, float]:
    return {role: fitter.reference_weight(step, role) * BASE**exponent for role, exponent in exponents.items()}


def _descend(
    fits: Mapping[HeldOutCase, Fit], step: ScaleStep, best: Exponents
) -> tuple[Exponents, dict[HeldOutCase, Fit]]:
    """Coordinate descent from `best`. Gives the exponents that it ends at, and the fits after the step with them."""
    cases = list(fits)
    fitter = cases[0].fitter
    roles, opaque = fitter.roles(step), any(objective.opaque_terms for objective in fitter.active(step))
    least = LEAST_OPAQUE_GAIN if opaque else LEAST_GAIN

    @cache
    def finished(weights: tuple[tuple[str, float], ...]) -> dict[HeldOutCase, Fit]:
        ends = thread_map(lambda one: one.fitter.finish_step(fits[one].copy(), step, dict(weights)).released(), cases)
        return dict(zip(cases, ends, strict=True))

    def after(exponents: Exponents) -> dict[HeldOutCase, Fit]:
        return finished(tuple(_weights(fitter, step, exponents).items()))

    def improves(tried: Exponents, role: str) -> bool:
        """A move away from the default must gain more than its standard error, and a move back lose less."""
        before, then = (np.array([one.error(fit) for one, fit in after(own).items()]) for own in (best, tried))
        gains = before - then
        margin = max(least * before.mean(), gains.std(ddof=1) / np.sqrt(len(gains)) if len(gains) > 1 else np.inf)
        return gains.mean() > margin * (abs(tried[role] - DEFAULT_EXPONENT) - abs(best[role] - DEFAULT_EXPONENT))

    for role, direction in product(roles, (-1, 1)):
        while (tried := {**best, role: best[role] + direction})[role] in EXPONENTS and improves(tried, role):
            best = tried
    return best, after(best)
