"""From a finished fit to a `Result` in the user's coordinates."""

import math
from collections.abc import Mapping
from typing import Literal, NamedTuple

import numpy as np

from modelgraph.arrays import Array
from modelgraph.compiler import Plan
from modelgraph.io.image import MIN_SIDE, Image
from modelgraph.measures.measuring import Measures
from modelgraph.model.inputs import as_image
from modelgraph.model.measured import intervals
from modelgraph.model.result import EVIDENCE, Points, Result, StageResult
from modelgraph.shape.pose import SCALE, matrix, radius
from modelgraph.solve.fit import Fit
from modelgraph.solve.parts import Parts
from modelgraph.uncertainty.calibration import Calibration, radius95
from modelgraph.uncertainty.intervals import Sampled
from modelgraph.uncertainty.posterior import added_covariances, least_of_copies
from modelgraph.uncertainty.scores import quality_scores, reason

PINNED, SEEN, WEAK, PREDICTED = range(len(EVIDENCE))
SUPPORTED = 0.5
MOST_HIDDEN = 0.5  # share of a source's landmarks
SIZE_LIMIT = 4.5  # standard deviations of the log size
LEAST_SIZE_LIMIT = math.log(1.35)


class Doubt(NamedTuple):
    size: float
    """Above 1, the case is for review."""
    reason: str


def _user_axes(image: Image) -> Array:
    ends = image.to_user(np.eye(image.dimension + 1, image.dimension, -1))
    return (ends[1:] - ends[0]).T


class Reading:
    def __init__(self, plan: Plan, parts: Parts, calibrations: Mapping[str, Calibration], fit: Fit):
        self.plan, self.parts, self.calibrations, self.case, self.fit = plan, parts, calibrations, fit.case, fit
        self.signals = quality_scores(parts, fit)
        terms = (term for stage in plan.stages for problem in stage.problems for term in problem.terms)
        self.looking = {term.node for term in terms if term.kind == "image"}
        self.supports = {name: self._support(name) for name in parts.nodes}
        lacking = [name for name, support in self.supports.items() if support is None or support.min() < SUPPORTED]
        self.added = added_covariances(fit, [name for name in lacking if parts.nodes[name].appearance])

    def result(self, measures: Measures) -> Result:
        parts, images, placements = self.parts, self.case.images, self.fit.placements
        worlds = [
            {name: parts.in_world(state, name, placements) for name in parts.sources} for state in self.fit.history
        ]
        for (name, index), point in self.case.pins.items():
            worlds[-1][name][index] = point
        grids = {name: images.get(name) or self._stand_in(name) for name in parts.imaged}
        stages = [
            StageResult(title, {name: grids[name].to_user(p) if name in grids else p for name, p in world.items()})
            for title, world in zip(["start", *(stage.name for stage in self.plan.stages)], worlds, strict=True)
        ]
        sources, sampled, doubts = {}, {}, [Doubt(0, "")]
        for name, world in worlds[-1].items():
            grades, own = self._grades(name), self._doubts(name)
            covariances, inflation = self._covariances(name, grades, own)
            to_world = matrix(placements[parts.sources[name].frame], world.shape[1])[:-1, :-1]
            to_user = _user_axes(grids[name]) @ to_world if name in grids else to_world
            covariances = to_user @ covariances @ to_user.T
            sources[name] = Points(
                stages[-1].landmarks[name], np.array(EVIDENCE)[grades], covariances, radius95(covariances)
            )
            size = self._size_doubt(name, world)
            doubts += [self._named(name, doubt) for doubt in [size, *self._reasons(name, own, grades)]]
            if measures.names and name in images and name in self.calibrations:
                misses = self.calibrations[name].residuals * inflation[:, None] @ to_world.T
                scaled = size.size <= 1 and (images[name].units == "mm" or parts.sources[name].units != "mm")
                sampled[name] = Sampled(world, misses, grades, images[name].units, scaled)
        nodes = {name: sources[node.anatomy.source][node.anatomy.indices] for name, node in parts.nodes.items()}
        doubts.sort(reverse=True)
        message = "; ".join(doubt.reason for doubt in doubts if doubt.size > 1)
        if message and self.case.pins:
            message += "; check that the pins agree with the image"
        status: Literal["ok", "review"] = "review" if message else "ok"
        return Result(sources, nodes, images, stages, status, message, doubts[0].size, intervals(measures, sampled))

    def _stand_in(self, source: str) -> Image:
        """For an absent source, so that its landmarks are in the pixels that the graph's `spacing` gives."""
        dimension = self.parts.sources[source].dimension
        return as_image(np.zeros((MIN_SIDE,) * dimension), self.plan.graph.sources[source], self.case.name, dimension)

    def _support(self, name: str) -> Array | None:
        """How well the image shows each of a node's landmarks; None if the node never looked."""
        node, fit = self.parts.nodes[name], self.fit
        view = fit.views.get(node.anatomy.source)
        if view is None or name in fit.case.excluded or name not in self.looking:
            return None
        seen = fit.evidence.get(name)
        support = np.ones(len(node.shape.mean)) if seen is None or seen.support is None else seen.support
        return support * view.shows(node.shape.instance(fit.state[self.parts.spans[name]]))

    def _grades(self, source: str) -> Array:
        """Each landmark's place in EVIDENCE: the best of its copies."""
        grades = np.full(len(self.parts.sources[source].mean), PREDICTED)
        for name, node in self.parts.nodes_of(source).items():
            if (support := self.supports[name]) is not None:
                indices = node.anatomy.indices
                grades[indices] = np.minimum(grades[indices], np.where(support < SUPPORTED, WEAK, SEEN))
        grades[[index for own, index in self.case.pins if own == source]] = PINNED
        return grades

    def _doubts(self, source: str) -> dict[str, float]:
        calibration = self.calibrations.get(source)
        return calibration.doubts(self.signals[source]) if calibration and source in self.signals else {}

    def _covariances(self, name: str, grades: Array, doubts: dict[str, float]) -> tuple[Array, Array]:
        """In model space, and each landmark's spread as a multiple of the usual."""
        source = self.parts.sources[name]
        if calibration := self.calibrations.get(name):
            usual, widening = calibration.covariances, calibration.widening(doubts)
        else:
            usual, widening = np.tile(source.error**2 * np.eye(source.dimension), (len(grades), 1, 1)), 1
        covariances = usual * widening**2 + least_of_copies(self.parts, name, self.added)
        covariances[grades == PINNED] = 0
        return covariances, np.sqrt(np.einsum("nii->n", covariances) / np.einsum("nii->n", usual))

    def _reasons(self, source: str, doubts: dict[str, float], grades: Array) -> list[Doubt]:
        hidden = (grades == WEAK).sum() / max((grades != PREDICTED).sum(), 1)
        found = [Doubt(size, reason(name, self.signals[source][name])) for name, size in doubts.items()]
        return [*found, Doubt(hidden / MOST_HIDDEN, f"{hidden:.0%} of the landmarks are hidden or off the image")]

    def _size_doubt(self, name: str, world: Array) -> Doubt:
        source, image = self.parts.sources[name], self.case.images.get(name)
        if not image or (image.units, source.units) != ("mm", "mm"):
            return Doubt(0, "")
        if len(known := np.flatnonzero(~np.isnan(world[:, 0]))) > 2:
            size = math.log((radius(world.take(known, 0)) + 1e-9) / (radius(source.mean.take(known, 0)) + 1e-9))
        else:
            size = self.fit.placements[source.frame][SCALE]
        usual, deviation = source.sizes
        why = f"the anatomy is {math.exp(size - usual):.2g} times its usual size in mm, so the spacing is in doubt"
        return Doubt(abs(size - usual) / max(SIZE_LIMIT * deviation, LEAST_SIZE_LIMIT), why)

    def _named(self, source: str, doubt: Doubt) -> Doubt:
        return Doubt(float(doubt.size), f"{source}: {doubt.reason}" if len(self.parts.sources) > 1 else doubt.reason)
