"""Running a plan's stages on one case: at each scale, look, then minimise."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import lru_cache
from itertools import accumulate
from statistics import geometric_mean
from typing import NamedTuple

from modelgraph.appearance.view import Memo
from modelgraph.compiler import Plan
from modelgraph.compiler.plan import PriorWeights
from modelgraph.detection import occlusion
from modelgraph.solve import matching
from modelgraph.solve.distances import evidence_of
from modelgraph.solve.energy import Energy
from modelgraph.solve.fit import Case, Fit, Landmark, Pair
from modelgraph.solve.lowering import Objective
from modelgraph.solve.parts import Parts
from modelgraph.solve.start import detect, start_fit
from modelgraph.solve.weights import ROLES, TunedWeight, optimised, weights_at


class ScaleStep(NamedTuple):
    """One scale of one stage."""

    stage: int
    scale: int
    last: bool


Schedule = Mapping[ScaleStep, PriorWeights]
"""The steps of a fit in order, each with its weights."""


class Fitter:
    def __init__(self, plan: Plan, parts: Parts, tuned: Sequence[TunedWeight] = ()) -> None:
        self.plan, self.parts = plan, parts
        self.objectives = lru_cache(2 * len(plan.stages) + 8)(self._objectives)
        self._predicted = list(accumulate(stage.predicts for stage in plan.stages))
        self.schedule = self._schedule(tuned, 0, parts.scales)
        self.registration = self._schedule(tuned, parts.scales, matching.SCALES)
        """The steps that follow for surfaces, outlines and landmarks. Images keep their last evidence."""

    def _schedule(self, tuned: Sequence[TunedWeight], first: int, count: int) -> Schedule:
        return {
            ScaleStep(index, first + scale, scale == run[-1]): weights_at(tuned, index, stage, first + scale)
            for index, stage in enumerate(self.plan.stages)
            for run in [stage.run_of(count)]
            for scale in run
        }

    def _objectives(self, stage: int, pinned: tuple[Landmark, ...], matched: tuple[Pair, ...]) -> list[Objective]:
        problems = self.plan.stages[stage].problems
        return [Objective(self.plan.graph, self.parts, problem, pinned, matched) for problem in problems]

    def active(
        self, step: ScaleStep, pins: Iterable[Landmark] = (), matched: Iterable[Pair] = ()
    ) -> Iterator[Objective]:
        """A problem with no evidence that changes with the scale is solved once, in the stage's last step."""
        for one in self.objectives(step.stage, tuple(sorted(pins)), tuple(sorted(matched))):
            if step.scale < self.parts.scales:
                changes, once = bool(one.evidence_terms), True
            else:
                changes, once = bool(one.matched), not (one.quadratic or one.opaque_terms)
            if changes or (once and step.last):
                yield one

    def release(self) -> None:
        """Training has a fitter for each fold, whose matrices together would be most of its memory."""
        if self.objectives.cache_info().currsize:
            for objective in {one for step in self.schedule for one in self.active(step)}:
                objective.release()

    def roles(self, step: ScaleStep) -> list[str]:
        """Those whose λ changes the step's outcome."""
        return sorted({role for objective in self.active(step) for role in objective.problem.roles})

    def reference_weight(self, step: ScaleStep, role: str) -> float:
        """The λ at which the role's priors weigh as much as the image terms."""
        own = [one.reference_weight(role) for one in self.active(step) if role in one.problem.roles]
        return geometric_mean(own or [1])

    def as_tuned(self, schedule: Schedule) -> list[TunedWeight]:
        """The form in which a model keeps a schedule."""
        return [
            TunedWeight(step.stage, optimised(self.plan.stages[step.stage]), step.scale, role, weights[role])
            for step, weights in schedule.items()
            for role in self.roles(step)
        ]

    def converted(self, other: "Fitter") -> Schedule:
        """Its schedule, with each λ the same multiple of the reference weight of `other`."""
        return {
            step: {r: weights[r] * other.reference_weight(step, r) / self.reference_weight(step, r) for r in ROLES}
            for step, weights in self.schedule.items()
        }

    def start(self, case: Case) -> Fit:
        """From each detector's first hypothesis."""
        memos: dict[str, Memo] = {name: {} for name in case.images}
        detections = {name: detect(self.parts, case, name, memo)[0] for name, memo in memos.items()}
        return start_fit(self.parts, case, detections, self.plan.graph.robust, memos)

    def run_steps(self, fit: Fit, schedule: Schedule) -> Fit:
        for step, weights in schedule.items():
            self.finish_step(self.look(fit, step), step, weights)
        return fit

    def look(self, fit: Fit, step: ScaleStep) -> Fit:
        """The first half of a step, which no weight changes. A node past its last scale looks with that one again."""
        if step.scale >= self.parts.scales:
            fit.planes = matching.matched(self.plan.graph, self.parts, fit, step.scale - self.parts.scales)
            fit.distances = {pair: evidence_of(self.parts, fit, pair.node, own) for pair, own in fit.planes.items()}
            return fit
        for objective in self.active(step, fit.pins):
            for name, appearance in objective.quadratic.items():
                view = fit.views.get(self.parts.nodes[name].anatomy.source)
                if not view or name in fit.case.excluded:
                    continue
                parameters = fit.state[self.parts.spans[name]]
                # Each scale corrects what the last one leaves, so a node that was only predicted catches up.
                behind = name not in fit.evidence and name in self._predicted[step.stage]
                for scale in range(0 if behind else step.scale, step.scale + 1):
                    own = min(scale, appearance.scales - 1)
                    fit.evidence[name] = seen = appearance.look(view, own, parameters, self.plan.graph.robust)
                    parameters = seen.target
                if seen.match is not None:
                    fit.matches[name] = (*fit.matches.get(name, ()), seen.match)
        return fit

    def finish_step(self, fit: Fit, step: ScaleStep, weights: PriorWeights) -> Fit:
        self._minimise(fit, step, weights)
        if step.last:
            fit.history.append(fit.state)
        elif fit.start_in_doubt and occlusion.runs_twice(step.scale, self.parts.scales):
            self._minimise(self.look(fit, step), step, weights)
        return fit

    def _minimise(self, fit: Fit, step: ScaleStep, weights: PriorWeights) -> None:
        for objective in self.active(step, fit.pins, fit.distances):
            energy = Energy(objective, fit, step.scale, weights)
            fit.state = energy.minimum()
            fit.energies |= dict.fromkeys(objective.problem.moved, energy)
        fit.path = (*fit.path, fit.state)
