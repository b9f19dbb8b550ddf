"""The prior weights λ = α / (1 − α) that training tuned for `alpha: auto`."""

from collections.abc import Sequence
from dataclasses import dataclass

from modelgraph.compiler import PlannedStage
from modelgraph.io.archive import stored

ROLES = ("connection", "shape")


@stored("tuned_weight")
@dataclass(frozen=True)
class TunedWeight:
    """The λ of one role, in one stage, at one scale."""

    stage: int
    optimised: str
    scale: int
    role: str
    value: float


def optimised(stage: PlannedStage) -> str:
    return " ".join(problem.node for problem in stage.problems)


def weights_at(tuned: Sequence[TunedWeight], index: int, stage: PlannedStage, scale: int) -> dict[str, float]:
    """A stage that was changed after training takes the values of the trained one that is most like it."""
    name = optimised(stage)

    def unlike(entry: TunedWeight) -> tuple[bool, int, int]:
        return entry.optimised != name, abs(entry.scale - scale), abs(entry.stage - index)

    found = {role: min((e for e in tuned if e.role == role), key=unlike, default=None) for role in ROLES}
    return {role: entry.value if entry else 1.0 for role, entry in found.items()}
