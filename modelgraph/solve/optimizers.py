"""Minimising an energy."""

from collections.abc import Callable
from typing import TYPE_CHECKING

import numpy as np

from modelgraph.arrays import Array
from modelgraph.solve.curvature import Solver

if TYPE_CHECKING:
    from modelgraph.solve.energy import Energy

REFACTORISE_EVERY = 8  # steps after which the Gauss-Newton matrix is formed anew
SIMPLEX_RUNS = 8


def gauss_newton(energy: "Energy", iterations: int | None, tolerance: float | None) -> Array:
    """Gauss-Newton steps with a line search. The matrix changes little, so its factorisation is reused.

    In between factorisations, BFGS updates make up for what it has changed.
    """
    x, gradient = energy.start, np.empty(len(energy.start))
    tolerance = tolerance or 1e-3 * len(x)
    value, solve = energy(x, gradient), energy.solver()
    updates: list[tuple[Array, Array, float]] = []
    for iteration in range(1, (iterations or 40) + 1):
        step = -_updated(solve, updates, gradient)
        expected = -float(gradient @ step)
        if expected < 2 * tolerance:
            return x + step
        after = np.empty(len(x))
        for _ in range(20):
            if (trial := energy(x + step, after)) < value:
                break
            step *= 0.3
        else:
            return x
        if iteration % REFACTORISE_EVERY == 0:
            solve, updates = energy.solver(here=True), []
        elif (curvature := float(step @ (change := after - gradient))) > 0:
            updates.append((step, change, curvature))
        x, value, gradient = x + step, trial, after
    return x


def _updated(solve: Solver, updates: list[tuple[Array, Array, float]], gradient: Array) -> Array:
    if not updates:
        return solve(gradient)
    step, change, curvature = updates[-1]
    share = step @ gradient / curvature
    inner = _updated(solve, updates[:-1], gradient - share * change)
    return inner + (share - change @ inner / curvature) * step


def _axes(energy: "Energy", here: bool) -> Array:
    """A row for each variable: one standard deviation of it, squeezed to the width that the quadratic terms leave.

    Connections, ties and pins make narrow valleys, in which a search along the plain variables stalls.
    """
    covariance = energy.solver(here)(np.diag(1 / energy.steps)) / energy.steps[:, None]
    variances, axes = np.linalg.eigh(energy.unit * covariance)
    return axes * np.sqrt(variances.clip(0, 1)) @ axes.T * energy.steps


def _tied(energy: "Energy", x: Array) -> Array:
    """The nearest place where the ties and pins hold, by Newton's steps."""
    for _ in range(3):
        if not (gradient := energy.constraint_gradient(x)).any():
            break
        axes = _axes(energy, here=True)
        x = x - axes @ gradient @ axes / energy.unit
    return x


def _scipy(energy: "Energy", start: Array, method: str, options: dict[str, object]) -> Array:
    from scipy.optimize import minimize

    start = _tied(energy, start)
    axes = _axes(energy, here=start is not energy.start)
    found = minimize(lambda u: energy(start + u.dot(axes)), 0 * start, method=method, options=options)
    return _tied(energy, _rest_solved(energy, start + found.x @ axes))


def _rest_solved(energy: "Energy", x: Array) -> Array:
    """With Newton's steps on the variables that no opaque term reads, which a search among the others leaves behind."""
    if not len(rest := energy.unread_variables()):
        return x
    gradient = np.empty(len(x))
    for _ in range(3):
        value, trial = energy(x, gradient), x.copy()
        matrix = np.linalg.inv(energy.solver(here=True)(np.eye(len(x))))
        trial[rest] -= np.linalg.solve(matrix[np.ix_(rest, rest)], gradient[rest])
        if energy(trial) >= value:
            break
        x = trial
    return x


def simplex(energy: "Energy", iterations: int | None, tolerance: float | None) -> Array:
    """Nelder and Mead's, from a first simplex of one standard deviation, with SciPy's steps for many variables.

    A simplex collapses in a curved valley, so unless the iterations are limited it restarts while that still gains.
    """
    corners = np.eye(len(energy.start) + 1, len(energy.start), -1)
    # Without a tolerance it ends when it has shrunk to nothing, which spares SciPy a test at every step.
    limits = {"fatol": tolerance, "xatol": np.inf} if tolerance else {"fatol": np.inf, "xatol": 1e-3}
    options = {"maxiter": iterations or 300, "initial_simplex": corners, "adaptive": len(corners) > 3, **limits}
    x = energy.start
    for _ in range(1 if iterations else SIMPLEX_RUNS):
        before, x = energy(x), _scipy(energy, x, "Nelder-Mead", options)
        if before - energy(x) < (tolerance or energy.unit * len(x) / 2):  # what chance alone gives a Gaussian's energy
            break
    return x


def powell(energy: "Energy", iterations: int | None, tolerance: float | None) -> Array:
    return _scipy(
        energy, energy.start, "Powell", {"maxiter": iterations or 10, "ftol": tolerance or 1e-4, "xtol": 1e-2}
    )


METHODS: dict[str, Callable[["Energy", int | None, float | None], Array]] = {
    "gauss_newton": gauss_newton,
    "simplex": simplex,
    "powell": powell,
}
