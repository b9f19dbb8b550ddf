"""Running a plan's stages on one case: at each scale, look, then minimise."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import lru_cache
from itertools import accumulate
from statistics import geometric_mean
from typing import NamedTuple

from modelgraph.compiler import Plan
from modelgraph.compiler.plan import PriorWeights
from modelgraph.detection import occlusion
from modelgraph.shape.pose import procrustes
from modelgraph.solve.energy import Energy
from modelgraph.solve.fit import Case, Fit, Landmark
from modelgraph.solve.lowering import Objective
from modelgraph.solve.parts import Parts
from modelgraph.solve.start import start_fit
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
        self.schedule: Schedule = {
            ScaleStep(index, scale, scale == run[-1]): weights_at(tuned, index, stage, scale)
            for index, stage in enumerate(plan.stages)
            for run in [stage.run_of(parts.scales)]
            for scale in run
        }

    def _objectives(self, stage: int, pinned: tuple[Landmark, ...]) -> list[Objective]:
        return [Objective(self.plan.graph, self.parts, problem, pinned) for problem in self.plan.stages[stage].problems]

    def active(self, step: ScaleStep, pins: Iterable[Landmark] = ()) -> Iterator[Objective]:
        """A problem with no evidence that changes with the scale is solved once, in the stage's last step."""
        objectives = self.objectives(step.stage, tuple(sorted(pins)))
        return (objective for objective in objectives if step.last or objective.evidence_terms)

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

    def run(self, case: Case, schedule: Schedule | None = None) -> Fit:
        schedule = schedule or self.schedule
        return self.restart_if_poor(self.run_steps(self.start(case), schedule), schedule)

    def start(self, case: Case) -> Fit:
        return start_fit(self.parts, case, self.plan.graph.robust)

    def run_steps(self, fit: Fit, schedule: Schedule) -> Fit:
        for step, weights in schedule.items():
            self.finish_step(self.look(fit, step), step, weights)
        return fit

    def look(self, fit: Fit, step: ScaleStep) -> Fit:
        """The first half of a step, which no weight changes. A node past its last scale looks with that one again."""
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
                    fit.evidence[name] = appearance.look(view, own, parameters, self.plan.graph.robust)
                    parameters = fit.evidence[name].target
        return fit

    def finish_step(self, fit: Fit, step: ScaleStep, weights: PriorWeights) -> Fit:
        self._minimise(fit, step, weights)
        if step.last:
            fit.history.append(fit.state)
        elif fit.start_in_doubt and occlusion.runs_twice(step.scale, self.parts.scales):
            self._minimise(self.look(fit, step), step, weights)
        return fit

    def _minimise(self, fit: Fit, step: ScaleStep, weights: PriorWeights) -> None:
        for objective in self.active(step, fit.pins):
            energy = Energy(objective, fit, step.scale, weights)
            fit.state = energy.minimum()
            fit.energies |= dict.fromkeys(objective.problem.moved, energy)
            if step.last:
                fit.reduced_chi2 |= energy.reduced_chi2()

    def restart_if_poor(self, fit: Fit, schedule: Schedule) -> Fit:
        """A fit that matches poorly starts again from where it ended, with nothing discounted."""
        if not self.plan.graph.robust or not occlusion.needs_restart(mismatches := self._mismatches(fit)):
            return fit
        ended = {
            name: procrustes(self.parts.sources[name].mean, self.parts.in_world(fit.state, name, fit.placements))
            for name in fit.detections
        }
        detections = {name: one._replace(placement=ended[name]) for name, one in fit.detections.items()}
        again = start_fit(self.parts, fit.case, False, detections)
        again.detections, again.start_in_doubt = fit.detections, True
        self.run_steps(again, schedule)
        return again if occlusion.restart_wins(self._mismatches(again), mismatches) else fit

    def _mismatches(self, fit: Fit) -> list[float]:
        """How much worse than usual each node matches, hidden parts included."""
        found = []
        for name, seen in fit.evidence.items():
            if (view := fit.views[self.parts.nodes[name].anatomy.source]).occlusion:
                appearance = self.parts.quadratic[name]
                seen = appearance.look(view, appearance.scales - 1, fit.state[self.parts.spans[name]], False)
            found.append(max(-(seen.match or 0), 0))
        return found
