"""Lowering a `Problem` and trained parts to flat arrays: variables, a tape from them to the nodes, and terms."""

from collections.abc import Sequence
from functools import cache, cached_property, lru_cache
from itertools import pairwise
from statistics import geometric_mean

import numpy as np

from modelgraph.arrays import Array
from modelgraph.compiler import Problem, Term
from modelgraph.kernels.pose import POSE
from modelgraph.kernels.tape import Terms
from modelgraph.shape.pose import radius
from modelgraph.solve.coupling import GaussianTerm, drive, driver_start, prior
from modelgraph.solve.curvature import Curvature, Jacobians, Solver
from modelgraph.solve.fit import Landmark, Pair
from modelgraph.solve.parts import Parts
from modelgraph.solve.tape import Slots, Tape
from modelgraph.spec import Graph

TIE_TOLERANCE = 0.02  # how far copies of a landmark may part, as a share of the mean shape's error
PIN_TOLERANCE = 0.005  # how far a landmark may be from its pin, likewise
MOST_SOLVERS = 32  # factorisations that an objective keeps


def packed(terms: Sequence[GaussianTerm]) -> Terms:
    counts = np.array([[len(q.slots), q.precision.size] for q in terms], np.int64).reshape(-1, 2)
    firsts = counts.cumsum(0) - counts
    return Terms(
        np.ascontiguousarray(np.stack([firsts, counts], -1).reshape(-1, 4)),
        np.concatenate([np.zeros(0, np.int64), *(q.slots for q in terms)]),
        np.concatenate([np.zeros(0), *(q.mean for q in terms)]),
        np.concatenate([np.zeros(0), *(q.precision.ravel() for q in terms)]),
        np.ones(len(terms)),
    )


class Objective:
    """Built once for a problem, its pins and its distance terms, then shared by every fit and thread."""

    def __init__(
        self,
        graph: Graph,
        parts: Parts,
        problem: Problem,
        pinned: Sequence[Landmark] = (),
        matched: Sequence[Pair] = (),
    ) -> None:
        self.graph, self.parts, self.problem = graph, parts, problem
        names = sorted((*problem.moved, *problem.held))
        self.frames = sorted({parts.frame(name) for name in names})
        self.read = np.concatenate([np.arange(len(parts.rest))[parts.spans[name]] for name in names])
        """The entries of the state that the problem reads, and after its solution writes."""

        self._tape, self._starter = Tape(), Tape()
        for tape in (self._starter, self._tape):  # so that the same slots are the inputs of both
            self._given = {name: tape.given(parts.nodes[name].rest) for name in names}
            self._placements = {frame: tape.given(np.zeros(POSE)) for frame in self.frames}
        self.inputs = np.concatenate([*self._given.values(), *self._placements.values()])
        self.nodes = dict(self._given)
        """Each node's parameters, after any driver."""

        copies = self._copies(names)
        self._whitened: dict[str, Sequence[Slots]] = {}
        self._choose_variables({name for landmark in pinned for name, _ in copies.get(landmark, ())})
        self.outputs = np.concatenate(list(self.nodes.values()))

        weighed = [(term, q) for term in problem.terms if term.kind != "image" for q in self._priors(term)]
        self.pins = {landmark: self._tape.given(np.zeros(3)) for landmark in pinned if landmark in copies}
        self.priors = [*(q for _, q in weighed), *self._ties(copies)]
        self.packed_priors = packed(self.priors)
        self.prior_terms = [term for term, _ in weighed]
        """The term of each prior; the ties and pins that follow have none."""

        images = [term for term in problem.terms if term.kind == "image"]
        self.opaque_terms = [term for term in images if term.node in parts.opaque]
        self.opaque_unit = geometric_mean([parts.opaque[term.node].odds for term in self.opaque_terms] or [1])
        """The weight at which half a squared Mahalanobis distance counts as much as the opaque terms."""
        self.evidence_terms = [term for term in images if term.node in parts.quadratic]
        self.quadratic = {term.node: parts.quadratic[term.node] for term in self.evidence_terms}
        distances = {term.node: term for term in problem.distances}
        self.matched = [pair for pair in matched if pair.observed in distances and pair.node in problem.moved]
        self.evidence_terms += [distances[pair.observed] for pair in self.matched]
        subjects = [*self.quadratic, *(pair.node for pair in self.matched)]
        self.targets = [self._tape.given(parts.nodes[name].rest[:POSE]) for name in subjects]
        self.evidence = [
            np.append(self._tape.relative(target, self.nodes[name][:POSE]), self.nodes[name][POSE:])
            for name, target in zip(subjects, self.targets, strict=True)
        ]
        self.recording, self._starts = self._tape.finish(self.variables), self._starter.finish()
        self.nominal_evidence, self.solver = cache(self._nominal_evidence), lru_cache(MOST_SOLVERS)(self._solver)

    def start(self, state: Array, placements: dict[str, Array]) -> Array:
        """The tape's values before a run, with each driver at the projection of the state."""
        given = np.concatenate([state[self.read], *(placements[frame] for frame in self.frames)])
        values = self.recording.values.copy()
        values[self.inputs] = given
        if len(self._driver_inputs):
            values[self._driver_inputs] = self._starts.run(self.inputs, given)[self._driver_starts]
        return values

    def _nominal_evidence(self, scale: int) -> tuple[list[Array], Terms]:
        """The evidence terms' precisions at a scale with nothing hidden, as matrices and packed."""
        precisions = [model.precision(min(scale, model.scales - 1)) for model in self.quadratic.values()]
        precisions += [np.zeros((len(slots),) * 2) for slots in self.evidence[len(precisions) :]]
        pairs = zip(self.evidence, precisions, strict=True)
        return precisions, packed([GaussianTerm(slots, np.zeros(len(slots)), own) for slots, own in pairs])

    def curvature_at(self, values: Array) -> Curvature:
        jacobians = Jacobians(self.recording.operations, self.variables, values)
        return Curvature(jacobians, self.steps, self.priors, self.evidence)

    @cached_property
    def curvature(self) -> Curvature:
        """At the mean. Model space keeps every fit near it, so one factorisation serves them all."""
        values = self.start(self.parts.rest, dict.fromkeys(self.frames, np.zeros(POSE)))
        return self.curvature_at(self.recording.run(np.arange(len(values)), values))

    def release(self) -> None:
        """Drop the large matrices, which are made again if they are needed."""
        self.solver.cache_clear()
        self.nominal_evidence.cache_clear()
        vars(self).pop("curvature", None)

    def _solver(self, scale: int, weights: tuple[float, ...]) -> Solver:
        return self.curvature.factor(weights, self.nominal_evidence(scale)[0])

    def reference_weight(self, role: str) -> float:
        """The λ at which the priors of a role weigh as much as the image terms."""
        sizes = []
        for term in self.problem.terms:
            if term.kind != role:
                continue
            if self.graph.nodes[term.node].deformation != "euclidean":  # type: ignore[attr-defined]
                sizes.append(1.0)
            elif (variances := self._variances(term)).any():  # it is 2·variance times the Mahalanobis energy
                sizes.append(2 * np.average(variances, weights=variances))
        return self.opaque_unit / geometric_mean(sizes or [1])

    def _variances(self, term: Term) -> Array:
        if term.kind == "shape":
            return self.parts.nodes[term.node].shape.variances
        scheme = self.parts.connections[term.node].scheme
        assert scheme
        return np.concatenate([gaussian.variances for gaussian in scheme.gaussians])

    def _copies(self, names: list[str]) -> dict[Landmark, list[tuple[str, int]]]:
        copies: dict[Landmark, list[tuple[str, int]]] = {}
        for name in names:
            anatomy = self.parts.nodes[name].anatomy
            for own, index in enumerate(anatomy.indices.tolist()):
                copies.setdefault((anatomy.source, index), []).append((name, own))
        return copies

    def _choose_variables(self, pinned: set[str]) -> None:
        """A pinned node leaves its driver, which may have no way to reach the pin."""
        driven = {name: driver for name, driver in self.problem.driven.items() if name not in pinned}
        variables, steps = [], []
        for name in sorted(set(self.problem.moved) - driven.keys()):
            node = self.parts.nodes[name]
            variables.append(self.nodes[name][node.shape.free])
            steps.append(node.deviations[node.shape.free])
        inputs, starts = [Tape.zeros(0)], [Tape.zeros(0)]
        for name in sorted(set(driven.values())):
            connection = self.parts.connections[name]
            start, freedoms = driver_start(self._starter, connection, self._given, self._placements)
            driver = drive(self._tape, connection, self._given, self._placements, freedoms)
            self.nodes |= {leaf: slots for leaf, slots in driver.nodes.items() if leaf in driven}
            if driver.nodes.keys() <= driven.keys():
                self._whitened[name] = driver.whitened
            source = self.parts.sources[self.parts.nodes[next(iter(driver.nodes))].anatomy.source]
            pose_step = 0.5 * source.error / np.array([1, 1, 1, *[max(radius(source.mean), source.error)] * 4])
            step = np.append(np.tile(pose_step, len(freedoms)), np.ones(len(start) - POSE * len(freedoms)))
            variables.append(driver.inputs[driver.free])
            steps.append(step[driver.free])
            inputs.append(driver.inputs)
            starts.append(start)
        self.variables, self.steps = np.concatenate(variables), np.concatenate(steps)
        """`steps` is about one standard deviation of each variable."""
        self._driver_inputs, self._driver_starts = np.concatenate(inputs), np.concatenate(starts)

    def _priors(self, term: Term) -> list[GaussianTerm]:
        if not term.weight({"shape": 1, "connection": 1}):
            return []
        deformation = self.graph.nodes[term.node].deformation  # type: ignore[attr-defined]
        if term.kind == "shape":
            variances = self._variances(term)
            precision = np.full(len(variances), 2.0) if deformation == "euclidean" else 1 / variances
            return [GaussianTerm(self.nodes[term.node][POSE:], np.zeros(len(variances)), precision)]
        connection = self.parts.connections[term.node]
        if term.node not in self._whitened:
            return prior(self._tape, connection, self.nodes, self._placements, deformation)
        assert connection.scheme
        pairs = zip(self._whitened[term.node], connection.scheme.gaussians, strict=True)
        return [GaussianTerm(slots, np.zeros(len(slots)), g.whitened_precision(deformation)) for slots, g in pairs]

    def _ties(self, copies: dict[Landmark, list[tuple[str, int]]]) -> list[GaussianTerm]:
        """Stiff springs between the copies of a landmark, and from them to its pin."""
        ties = []
        for landmark, holders in copies.items():
            if len(holders) == 1 and landmark not in self.pins:
                continue
            source, points = self.parts.sources[landmark[0]], [self._point(*holder) for holder in holders]
            springs = [(first, second, TIE_TOLERANCE) for first, second in pairwise(points)]
            if landmark in self.pins:
                springs = [(point, self.pins[landmark][: source.dimension], PIN_TOLERANCE) for point in points]
            for first, second, tolerance in springs:
                precision = np.kron([[1, -1], [-1, 1]], np.eye(source.dimension)) / (tolerance * source.error) ** 2
                ties.append(GaussianTerm(np.append(first, second), np.zeros(len(precision)), precision))
        return ties

    def _point(self, name: str, index: int) -> Slots:
        shape = self.parts.nodes[name].shape
        return self._tape.point(
            self.nodes[name], shape.mean[index], shape.basis.reshape(-1, *shape.mean.shape)[:, index]
        )
