"""How a measure is written: an expression with its unit and reference range, or classes."""

from collections.abc import Sequence
from typing import Annotated, Any, Self

from pydantic import Field, StrictBool, WrapValidator, model_validator

from modelgraph.spec.expressions import ExpressionError
from modelgraph.spec.functions import Value
from modelgraph.spec.units import Unit
from modelgraph.spec.values import Settings, Text, as_text, expecting, fault, fault_at

MAX_CLASSES = 100

_Limit = Annotated[float, Field(strict=True)]


class Definition(Settings):
    """A number with a `value`, or a category with `classes`."""

    value: Text | None = None
    """The expression."""
    unit: Text | None = None
    """Names the unit and converts nothing. The measure is then blank where it needs a spacing that is unknown."""
    normal: Annotated[tuple[_Limit, _Limit], expecting("two numbers, as [low, high]")] | None = None
    """The reference range, as `[low, high]`. Its ends are normal."""
    sum: StrictBool = False
    """Whether the value is also summed over each subject's cases, as the slices of a volume are."""
    classes: Annotated[dict[str, Text], Field(max_length=MAX_CLASSES)] = {}
    """Each class's criterion. The first that holds names the case."""
    otherwise: Text | None = None
    """The class where no criterion holds. Default: blank."""

    @model_validator(mode="after")
    def _of_one_kind(self) -> Self:
        if (self.value is None) != bool(self.classes):
            raise fault("needs either a `value` or `classes`.")
        for key in ("unit", "normal", "sum") if self.classes else ("otherwise",):
            if getattr(self, key):
                raise fault_at(key, f"goes with {'a `value`' if self.classes else '`classes`'}.")
        if self.normal and self.normal[0] > self.normal[1]:
            raise fault_at("normal", f"runs backwards. Write [{self.normal[1]:g}, {self.normal[0]:g}].")
        return self

    @property
    def expressions(self) -> list[str]:
        return list(self.classes.values()) if self.value is None else [self.value]

    @property
    def endings(self) -> tuple[str, ...]:
        """Of the names of its columns in a fit's table."""
        if self.classes:
            return "", "_probability", "_evidence"
        return "", "_low", "_high", "_evidence", "_unit", *["_abnormal"] * bool(self.normal)

    def is_abnormal(self, values: Any) -> Any:
        assert self.normal
        return (values < self.normal[0]) | (values > self.normal[1])

    def __str__(self) -> str:
        parts = [
            self.value,
            self.unit and f"in {self.unit}",
            self.normal and "normal from {:g} to {:g}".format(*self.normal),
            *(f"{name} if {criterion}" for name, criterion in self.classes.items()),
            self.otherwise and f"otherwise {self.otherwise}",
        ]
        return "; ".join(filter(None, parts))


def _written(value: Any, _: Any) -> str | Definition:
    """Chooses the branch itself, so that a fault is told once."""
    if isinstance(value, dict | Definition):
        return Definition.model_validate(value)
    if not isinstance(text := as_text(value), str):
        raise fault(f"expected an expression, or keys such as {{value: …, unit: mL}}, but found {value!r:.60}.")
    return text


Written = Annotated[Text | Definition, WrapValidator(_written)]


def quantity(name: str, definition: Definition, value: Value) -> Value:
    """The result of a measure that has a `value`."""
    if value.kind == "condition":
        raise ExpressionError("is a comparison, which belongs in a region's `where` or in `classes`.")
    if name.startswith("_") and (definition.normal or definition.sum):
        raise ExpressionError("starts with _ and is not written out, so it takes no `normal` or `sum`.")
    if value.kind == "class":
        raise ExpressionError("is a class, which no other measure can use.")
    if value.kind != "number" and (definition.unit or not name.startswith("_")):
        advice = "It takes no `unit`." if definition.unit else f'Name it "_{name}" to use it in other measures.'
        raise ExpressionError(f"is {value}, not a number. {advice}")
    return Value("stated", (value,), "number", value.unit, definition.unit) if definition.unit else value


def classified(definition: Definition, criteria: Sequence[Value]) -> Value:
    """The result of a measure that has `classes`."""
    for name, criterion in zip(definition.classes, criteria, strict=True):
        if criterion.kind != "condition":
            raise ExpressionError(f'the criterion of "{name}" is {criterion}, but must be a comparison, such as a > 5.')
    unit = Unit(rests_on=frozenset().union(*(criterion.unit.frames for criterion in criteria)))
    return Value("classify", tuple(criteria), "class", unit, (*definition.classes, definition.otherwise or ""))
