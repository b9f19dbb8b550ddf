"""How much less sure a fit is of each landmark because evidence is missing."""

from collections.abc import Mapping, Sequence
from weakref import WeakKeyDictionary

import numpy as np

from modelgraph.arrays import Array
from modelgraph.solve.curvature import Solver
from modelgraph.solve.energy import Energy
from modelgraph.solve.fit import Fit
from modelgraph.solve.lowering import Objective
from modelgraph.solve.parts import Parts

FREE_PRECISION = 0.1  # per squared step, of a variable that nothing else bears on


_NOMINAL: WeakKeyDictionary[Objective, dict[int, dict[str, Array]]] = WeakKeyDictionary()


def added_covariances(fit: Fit, names: Sequence[str]) -> dict[str, Array]:
    """For these nodes, (n, d, d) in model space: the posterior's covariance less the one with nothing hidden.

    Every term has its full weight here. The fitted weights suit the minimum, not the spread round it.
    """
    solvers, added = {}, {}
    for name in names:
        if (energy := fit.energies.get(name)) is None:
            continue
        objective = energy.objective
        if energy not in solvers:
            solvers[energy] = _posterior(energy, FREE_PRECISION)
        difference = _covariances(objective, solvers[energy], name)
        if name not in {term.node for term in objective.opaque_terms}:
            difference -= _nominal(objective, energy.scale)[name]
        sizes, axes = np.linalg.eigh(difference)
        added[name] = axes * np.maximum(sizes, 0)[:, None] @ axes.transpose(0, 2, 1)
    return added


def least_of_copies(parts: Parts, source: str, added: Mapping[str, Array]) -> Array:
    """For a source's landmarks. One that nodes share is known as well as the surest of them knows it."""
    count, dimension = parts.sources[source].mean.shape
    least, traces = np.zeros((count, dimension, dimension)), np.full(count, np.inf)
    for name, node in parts.nodes_of(source).items():
        indices = node.anatomy.indices
        own = added.get(name, 0 * least[indices])
        surer = np.einsum("nii->n", own) < traces[indices]
        least[indices[surer]], traces[indices[surer]] = own[surer], np.einsum("nii->n", own[surer])
    return least


def _nominal(objective: Objective, scale: int) -> dict[str, Array]:
    """For each node that the objective moves."""
    if scale not in (known := _NOMINAL.setdefault(objective, {})):
        precisions = objective.nominal_evidence(scale)[0]
        solve = objective.curvature.factor(
            [1.0] * (len(objective.priors) + len(precisions)), precisions, FREE_PRECISION
        )
        known[scale] = {name: _covariances(objective, solve, name) for name in objective.problem.moved}
    return known[scale]


def parameter_covariance(energy: Energy, names: Sequence[str], free_precision: float) -> Array:
    """The posterior's, of these nodes' parameters in a row."""
    return _of_parameters(energy.objective, _posterior(energy, free_precision), names)


def _posterior(energy: Energy, free_precision: float) -> Solver:
    return energy.objective.curvature.factor((energy.weights > 0).tolist(), energy.precisions, free_precision)


def _of_parameters(objective: Objective, solve: Solver, names: Sequence[str]) -> Array:
    columns, by_variable = objective.curvature.jacobians.of(np.concatenate([objective.nodes[name] for name in names]))
    right = np.zeros((len(objective.variables), len(by_variable)), order="F")
    right[columns] = by_variable.T
    return by_variable @ solve(right)[columns]


def _covariances(objective: Objective, solve: Solver, name: str) -> Array:
    shape = objective.parts.nodes[name].shape
    jacobian = shape.jacobian.reshape(shape.size, *shape.mean.shape)
    spread = (_of_parameters(objective, solve, [name]) @ shape.jacobian).reshape(jacobian.shape)
    return jacobian.transpose(1, 2, 0) @ spread.transpose(1, 0, 2)
