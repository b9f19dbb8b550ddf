"""A problem's compiled objective, and its minimum for one case at one scale."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from modelgraph.appearance.mirror import Mirrored
from modelgraph.appearance.protocol import Evidence
from modelgraph.appearance.texture import Texture, packed_levels, packed_textures
from modelgraph.appearance.view import View
from modelgraph.arrays import Array
from modelgraph.compiler.plan import Odds, Term
from modelgraph.kernels import tape as kernels
from modelgraph.kernels.pose import POSE
from modelgraph.kernels.texture import Textures, Work, textured_objective
from modelgraph.solve import optimizers
from modelgraph.solve.coupling import GaussianTerm
from modelgraph.solve.curvature import Curvature, Solver
from modelgraph.solve.lowering import Landmark, Lowered, packed

_NO_GRADIENT = np.zeros(0)


@dataclass(frozen=True, eq=False)
class Case:
    """What stays the same while one case is fitted."""

    views: Mapping[str, View]
    """Of the sources that are present."""
    placements: dict[str, Array]
    """Each frame's pose, from model space to the world."""
    pins: Mapping[Landmark, Array] = field(default_factory=dict)
    """In model space."""
    excluded: frozenset[str] = frozenset()
    """Nodes that the image does not show."""

    @property
    def suspect(self) -> bool:
        """Whether anything may hide the anatomy."""
        return any(view.visibility for view in self.views.values())


class Objective:
    """Holds no state of any fit, so threads share it."""

    def __init__(self, lowered: Lowered) -> None:
        self.lowered, self.priors = lowered, packed(lowered.priors)
        self._usual: dict[int, tuple[list[Array], kernels.Terms]] = {}
        self._packed: dict[tuple[str, ...], Textures] = {}
        self._solvers: dict[tuple[int, bytes], Solver] = {}

    def usual(self, scale: int) -> tuple[list[Array], kernels.Terms]:
        """The evidence terms' precisions at a scale, as matrices and packed."""
        if scale not in self._usual:
            models = [self.lowered.parts.nodes[term.node].appearance for term in self.lowered.evidence_terms]
            precisions = [model.precision(min(scale, model.scales - 1)) for model in models]
            pairs = zip(self.lowered.evidence, precisions, strict=True)
            self._usual[scale] = (
                precisions,
                packed([GaussianTerm(slots, np.zeros(len(slots)), p) for slots, p in pairs]),
            )
        return self._usual[scale]

    @cached_property
    def textures(self) -> dict[str, Texture]:
        """The opaque terms that the kernels know, by node."""
        found = {}
        for term in self.lowered.opaque_terms:
            model = self.lowered.parts.nodes[term.node].appearance
            if isinstance(model, Mirrored) and isinstance(model.twin, Texture):
                model = model.twin.mirrored()
            if isinstance(model, Texture):
                found[term.node] = model
        return found

    def packed_textures(self, names: tuple[str, ...]) -> Textures:
        if (found := self._packed.get(names)) is None:
            found = packed_textures([self.textures[n] for n in names], [self.lowered.nodes[n] for n in names])
            self._packed = {names: found}
        return found

    @cached_property
    def curvature(self) -> Curvature:
        """At the mean. Model space keeps every fit near it, so one factorisation serves them all."""
        lowered = self.lowered
        values = lowered.start(lowered.parts.rest, dict.fromkeys(lowered.frames, np.zeros(POSE)))
        return Curvature(lowered, lowered.recording.run(np.arange(len(values)), values))

    def solver(self, scale: int, weights: Array) -> Solver:
        key = scale, weights.tobytes()
        if (solver := self._solvers.get(key)) is None:
            if len(self._solvers) >= 32:
                self._solvers = {}
            solver = self._solvers[key] = self.curvature.factor(weights.tolist(), self.usual(scale)[0])
        return solver


class Energy:
    """An objective with one case's state, evidence and weights filled in: a function of the variables."""

    def __init__(
        self, objective: Objective, case: Case, state: Array, evidence: Mapping[str, Evidence], scale: int, odds: Odds
    ) -> None:
        self.objective, self.state, self.scale = objective, state, scale
        self.lowered = lowered = objective.lowered
        self.values = lowered.start(state, case.placements)
        self.start, self.steps = self.values[lowered.variables], lowered.steps
        self._adjoint, self._scratch = np.empty(len(self.values)), np.empty(2 * len(self.values) + 32)
        for landmark, slots in lowered.pins.items():
            self.values[slots[: len(case.pins[landmark])]] = case.pins[landmark]
        nodes = lowered.parts.nodes
        shown = {
            term: view
            for term in lowered.opaque_terms
            if (view := case.views.get(nodes[term.node].anatomy.source)) and term.node not in case.excluded
        }
        self._textured = self._with_textures({t: v for t, v in shown.items() if t.node in objective.textures}, odds)
        self._plugged = [
            (term.weight(odds), nodes[term.node].appearance, view, lowered.nodes[term.node])
            for term, view in shown.items()
            if term.node not in objective.textures
        ]
        self.par = 1.0 if lowered.evidence_terms else lowered.par
        """The weight of half a squared Mahalanobis distance that is on a par with the image terms."""
        weights = np.full(len(lowered.priors), self.par)
        weights[: len(lowered.prior_terms)] = [term.weight(odds) for term in lowered.prior_terms]
        self._priors = objective.priors._replace(weights=weights)
        self._evidence = self._with_evidence([evidence.get(term.node) for term in lowered.evidence_terms], odds)
        self.weights = np.append(weights, self._evidence.weights)

    def _with_textures(self, views: Mapping[Term, View], odds: Odds) -> tuple[Any, ...]:
        if not views:
            return ()
        textures = self.objective.packed_textures(tuple(term.node for term in views))
        levels = packed_levels([self.objective.textures[term.node].level(view) for term, view in views.items()])
        return textures, levels, np.array([term.weight(odds) for term in views]), Work.of(len(textures.entropies))

    def _with_evidence(self, evidence: Sequence[Evidence | None], odds: Odds) -> kernels.Terms:
        precisions, terms = self.objective.usual(self.scale)
        self.precisions, self.unusual = list(precisions), False
        means, weights = terms.means.copy(), np.zeros(len(evidence))
        for index, seen in enumerate(evidence):
            if seen is None:
                continue
            first, count = terms.table[index, :2].tolist()
            self.values[self.lowered.targets[index]] = seen.target[:POSE]
            means[first + POSE : first + count] = seen.target[POSE:]
            weights[index] = self.lowered.evidence_terms[index].weight(odds)
            if seen.precision is not None:
                self.precisions[index], self.unusual = seen.precision, True
        flat = np.concatenate([p.ravel() for p in self.precisions]) if self.unusual else terms.precisions
        return kernels.Terms(terms.table, terms.slots, means, flat, weights)

    def __call__(self, x: Array, gradient: Array = _NO_GRADIENT) -> float:
        """The energy. The gradient, if asked for, is of the quadratic terms."""
        lowered = self.lowered
        terms = lowered.recording.operations, self._priors, self._evidence, lowered.variables
        arguments = (*terms, np.ascontiguousarray(x, float), self.values, self._adjoint, self._scratch, gradient)
        if self._textured:
            energy = textured_objective(*arguments, *self._textured)
        else:
            energy = kernels.objective(*arguments)
        for weight, appearance, view, slots in self._plugged:
            energy += weight * appearance.energy(view, self.values[slots])
        return energy

    def pull(self, x: Array) -> Array:
        """The gradient of the ties and pins alone."""
        lowered, gradient = self.lowered, np.empty(len(x))
        springs = np.arange(len(lowered.priors)) >= len(lowered.prior_terms)
        terms = self._priors._replace(weights=self.par * springs), packed([])
        work = self.values, self._adjoint, self._scratch
        kernels.objective(lowered.recording.operations, *terms, lowered.variables, x, *work, gradient)
        return gradient

    def solver(self, here: bool = False) -> Solver:
        """The Gauss-Newton matrix's inverse at the mean, or `here`, where the energy was last taken."""
        if not here and not self.unusual:
            return self.objective.solver(self.scale, self.weights)
        curvature = Curvature(self.lowered, self.values) if here else self.objective.curvature
        return curvature.factor(self.weights.tolist(), self.precisions)

    def state_at(self, x: Array) -> Array:
        state = self.state.copy()
        self.values[self.lowered.variables] = x
        kernels.forward(self.lowered.recording.operations, self.values, self._scratch)
        state[self.lowered.read] = self.values[self.lowered.outputs]
        return state

    def minimum(self) -> Array:
        """The state with the least energy, by the problem's optimiser."""
        problem = self.lowered.problem
        return self.state_at(optimizers.METHODS[problem.method](self, problem.iterations, problem.tolerance))
