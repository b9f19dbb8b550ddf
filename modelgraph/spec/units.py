"""Dimensional analysis: what a value is measured in, and whose spacing it rests on."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

from modelgraph.spec.expressions import ExpressionError

_RAISED = {1: "", 2: "²", 3: "³"}


@dataclass(frozen=True)
class Unit:
    lengths: Mapping[str, float] = field(default_factory=dict)
    """The power of each frame's length."""
    degrees: float = 0
    rests_on: frozenset[str] = frozenset()
    """Frames whose scale matters although it may not show in the powers, as in (length − 5) / length."""
    loose: bool = False
    """Whether a written number is a factor. It may stand for any unit, as a formula's coefficients do."""

    @property
    def frames(self) -> frozenset[str]:
        """Those whose scale changes the value."""
        return self.rests_on.union(self.lengths)

    @property
    def powers(self) -> tuple[float, float]:
        return round(sum(self.lengths.values()), 6), self.degrees

    def __mul__(self, other: "Unit") -> "Unit":
        sums = {f: round(self.lengths.get(f, 0) + other.lengths.get(f, 0), 6) for f in {*self.lengths, *other.lengths}}
        lengths, degrees = {frame: power for frame, power in sums.items() if power}, self.degrees + other.degrees
        return Unit(lengths, round(degrees, 6), self.rests_on | other.rests_on, self.loose or other.loose)

    def __pow__(self, exponent: float) -> "Unit":
        lengths = {frame: power * exponent for frame, power in self.lengths.items()}
        return replace(self, lengths=lengths, degrees=self.degrees * exponent) * Unit()

    def written(self, length: str) -> str:
        """As in `mm²` or `°/px`, given the unit of length."""
        factors = list(zip((length, "°"), self.powers, strict=True))
        above, below = (
            "·".join(name + _RAISED.get(abs(p), f"^{abs(p):.3g}") for name, p in factors if sign * p > 0)  # type: ignore[call-overload]
            for sign in (1, -1)
        )
        return f"{above or 1}/{below}" if below else above

    def __str__(self) -> str:
        known = {(0, 0): "a ratio", (1, 0): "a length", (2, 0): "an area", (3, 0): "a volume", (0, 1): "an angle"}
        return known.get(self.powers, f"a value in {self.written('length')}")  # type: ignore[arg-type]


def common(units: Sequence[Unit]) -> Unit:
    """The unit of a sum, or of things compared."""
    firm = [unit for unit in units if not unit.loose]
    for unit in firm:
        if unit.powers != firm[0].powers:
            raise ExpressionError(f"{firm[0]} cannot be added to or compared with {unit}.")
    leading = firm or [unit for unit in units if unit.powers != (0, 0)] or units
    first = leading[0] if len({unit.powers for unit in leading}) == 1 else Unit(loose=True)
    alike = all(unit.lengths == first.lengths for unit in units)
    return replace(first, rests_on=frozenset().union(*(unit.rests_on if alike else unit.frames for unit in units)))


def of_direction(units: Sequence[Unit]) -> frozenset[str]:
    """What the direction of these vectors still rests on, once their size is gone."""
    return frozenset().union(*(unit.rests_on for unit in units))
