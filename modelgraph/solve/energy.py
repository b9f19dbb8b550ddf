"""An objective with one case's state, evidence and weights filled in: a function of the variables."""

from collections.abc import Sequence

import numpy as np

from modelgraph.appearance.protocol import Evidence
from modelgraph.arrays import Array
from modelgraph.compiler.plan import PriorWeights
from modelgraph.kernels import tape as kernels
from modelgraph.kernels.pose import POSE
from modelgraph.solve import optimizers
from modelgraph.solve.curvature import Solver
from modelgraph.solve.fit import Fit
from modelgraph.solve.lowering import Objective, packed

_NO_GRADIENT = np.zeros(0)


class Energy:
    def __init__(self, objective: Objective, fit: Fit, scale: int, weights: PriorWeights) -> None:
        self.objective, self.state, self.scale = objective, fit.state, scale
        self.values = objective.start(fit.state, fit.placements)
        self.start, self.steps = self.values[objective.variables], objective.steps
        self._adjoint, self._scratch = np.empty(len(self.values)), np.empty(2 * len(self.values) + 32)
        for landmark, slots in objective.pins.items():
            self.values[slots[: len(fit.pins[landmark])]] = fit.pins[landmark]
        self._opaque = [
            (weight, objective.parts.opaque[term.node], view, objective.nodes[term.node])
            for term in objective.opaque_terms
            if (view := fit.views.get(objective.parts.nodes[term.node].anatomy.source))
            and term.node not in fit.case.excluded
            and (weight := term.weight(weights))
        ]
        self.unit = 1.0 if objective.evidence_terms else objective.opaque_unit
        """The weight at which half a squared Mahalanobis distance counts as much as the image terms."""
        of_priors = np.full(len(objective.priors), self.unit)
        of_priors[: len(objective.prior_terms)] = [term.weight(weights) for term in objective.prior_terms]
        self._priors = objective.packed_priors._replace(weights=of_priors)
        evidence = [*map(fit.evidence.get, objective.quadratic), *map(fit.distances.get, objective.matched)]
        self._evidence = self._with_evidence(evidence, weights)
        self.weights = np.append(of_priors, self._evidence.weights)

    def _with_evidence(self, evidence: Sequence[Evidence | None], weights: PriorWeights) -> kernels.Terms:
        precisions, terms = self.objective.nominal_evidence(self.scale)
        self.precisions, self.nominal = list(precisions), True
        means, own = terms.means.copy(), np.zeros(len(evidence))
        for index, seen in enumerate(evidence):
            if seen is None:
                continue
            first, count = terms.table[index, :2].tolist()
            self.values[self.objective.targets[index]] = seen.target[:POSE]
            means[first : first + POSE], means[first + POSE : first + count] = seen.offset, seen.target[POSE:]
            own[index] = self.objective.evidence_terms[index].weight(weights)
            if seen.precision is not None:
                self.precisions[index], self.nominal = seen.precision, False
        flat = terms.precisions if self.nominal else np.concatenate([p.ravel() for p in self.precisions])
        return kernels.Terms(terms.table, terms.slots, means, flat, own)

    def __call__(self, x: Array, gradient: Array = _NO_GRADIENT) -> float:
        """The energy. The gradient, if asked for, is of the Gaussian terms."""
        energy = self._gaussian(self._priors, self._evidence, x, gradient)
        for weight, appearance, view, slots in self._opaque:
            energy += weight * appearance.energy(view, self.values[slots])
        return energy

    def _gaussian(self, priors: kernels.Terms, evidence: kernels.Terms, x: Array, gradient: Array) -> float:
        objective, work = self.objective, (self.values, self._adjoint, self._scratch)
        x = np.ascontiguousarray(x, float)
        return kernels.objective(
            objective.recording.operations, priors, evidence, objective.variables, x, *work, gradient
        )

    def constraint_gradient(self, x: Array) -> Array:
        """Of the ties and pins alone."""
        constraints = np.arange(len(self.objective.priors)) >= len(self.objective.prior_terms)
        self._gaussian(self._priors._replace(weights=self.unit * constraints), packed([]), x, out := np.empty(len(x)))
        return out

    def unread_variables(self) -> Array:
        """Those that change none of the opaque terms, if there are such terms."""
        if not self._opaque:
            return np.zeros(0, int)
        read = self.objective.curvature.jacobians.of(np.concatenate([slots for *_, slots in self._opaque])).columns
        return np.setdiff1d(np.arange(len(self.start)), read)

    def solver(self, here: bool = False) -> Solver:
        """The Gauss-Newton matrix's inverse at the mean, or `here`, where the energy was last taken."""
        if not here and self.nominal:
            return self.objective.solver(self.scale, tuple(self.weights.tolist()))
        curvature = self.objective.curvature_at(self.values) if here else self.objective.curvature
        return curvature.factor(self.weights.tolist(), self.precisions)

    def state_at(self, x: Array) -> Array:
        state = self.state.copy()
        self.values[self.objective.variables] = x
        kernels.forward(self.objective.recording.operations, self.values, self._scratch)
        state[self.objective.read] = self.values[self.objective.outputs]
        return state

    def minimum(self) -> Array:
        """The state with the least energy, by the problem's optimiser."""
        problem = self.objective.problem
        return self.state_at(optimizers.METHODS[problem.method](self, problem.iterations, problem.tolerance))
