"""Fitting training cases with parts that have not seen them, which settles `alpha: auto` and calibrates."""

from modelgraph.arrays import spaced
from modelgraph.solve.odds import Settled
from modelgraph.training.calibration import Outcome
from modelgraph.training.folds import Folds, each
from modelgraph.training.settling import Jury

JUDGES = {"gauss_newton": 24, "simplex": 20, "powell": 10}  # cases
CALIBRATORS = 2  # further cases for each judge


def rehearse(folds: Folds) -> tuple[list[Settled], dict[str, Outcome]]:
    """The settled odds, and how held-out cases fare with them."""
    if not folds.cases:
        return [], {}
    count = min(JUDGES[problem.method] for stage in folds.plan.stages for problem in stage.problems)
    judges = spaced(folds.cases, count)
    others = spaced([case for case in folds.cases if case not in judges], CALIBRATORS * count)
    jury = Jury(folds.rehearsals(judges))
    jury.settle()
    fits = each(lambda one: one.fitter.reconsidered(jury.fits[one], one.inputs, jury.odds), jury.rehearsals)
    known = {case: one.outcome(fit) for case, one, fit in zip(judges, jury.rehearsals, fits, strict=True)}
    return jury.settled, known | dict(zip(others, folds.outcomes(others, jury.odds), strict=True))
