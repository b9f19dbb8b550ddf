"""What each function and operator of the measure language takes and gives. `measures/geometry.py` computes them."""

import math
import operator
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from itertools import count
from typing import Any, Literal, NamedTuple

from modelgraph.spec.expressions import COMPARISONS, ExpressionError
from modelgraph.spec.units import Unit, common, of_direction

Kind = Literal["number", "vector", "set", "condition", "class"]
_serials = count()


class Pick(NamedTuple):
    """Landmarks of one source."""

    source: str
    indices: tuple[int, ...] | None
    """None until the data says."""
    node: str | None = None
    """The generic node, if these are all of its landmarks."""
    forms: frozenset[str] = frozenset()
    """Which of `length`, `area` and `volume` that node may have."""


@dataclass(frozen=True, eq=False)
class Value:
    """One step of a calculation, with all that is known of its result."""

    operation: str
    """A function, an operator, `constant`, `landmarks`, `stated` (a unit is named) or `classify`."""
    operands: tuple["Value", ...] = field(repr=False)
    kind: Kind
    unit: Unit = field(default_factory=Unit)
    data: Any = None
    """A constant's number, a `Pick`, a stated unit, or the name of each criterion's class and then of the rest."""
    frame: str | None = None
    dimension: int | None = None
    weight: float | None = None
    """1 for a point and 0 for a vector, so (a + b) / 2 is a point and a − b is not. None may be either."""
    serial: int = field(default_factory=lambda: next(_serials))
    """Operands are made first, so this orders the steps."""

    def __str__(self) -> str:
        if self.kind == "vector":
            return {1.0: "a point", 0.0: "a vector", None: "a vector"}.get(self.weight, "a sum of points")
        return {"set": "a set of points", "condition": "a comparison", "class": "a class"}.get(self.kind, "a number")


def steps_of(results: Sequence[Value]) -> list[Value]:
    """Every value that these need, each after its operands."""
    found, waiting = set(results), list(results)
    while waiting:
        fresh = set(waiting.pop().operands) - found
        found |= fresh
        waiting += fresh
    return sorted(found, key=lambda value: value.serial)


def picks_of(results: Sequence[Value]) -> list[Pick]:
    return [step.data for step in steps_of(results) if step.operation == "landmarks"]


def stated_units(value: Value) -> list[Value]:
    """The steps of `value` whose unit the graph names, without those that lie behind another."""
    found, seen, waiting = [], {value}, [value]
    while waiting:
        if (step := waiting.pop()).operation == "stated":
            found.append(step)
        else:
            waiting += set(step.operands) - seen
            seen.update(step.operands)
    return found


def constant(number: float) -> Value:
    if not isinstance(number, float) or not math.isfinite(number):
        raise ExpressionError("is not a finite number.")
    return Value("constant", (), "number", Unit(loose=True), number)


def _as(wanted: str, value: Value) -> Value:
    """`value` as a number, point, vector, "point or vector", set or comparison."""
    if value.kind == "set" and wanted.startswith("point"):
        if len(value.data.indices or ()) > 1:
            raise ExpressionError(f"expected a {wanted}, but found a set of points. Take its mean(…), or one by [0].")
        return replace(value, kind="vector", weight=1, data=value.data._replace(node=None))
    fits = {
        "point": value.kind == "vector" and value.weight in (1, None),
        "vector": value.kind == "vector" and value.weight in (0, None),
        "point or vector": value.kind == "vector",
        "set": value.kind in ("set", "vector"),
        "comparison": value.kind == "condition",
    }
    if not fits.get(wanted, value.kind == wanted):
        advice = " The vector from a to b is b - a." if wanted == "vector" else ""
        raise ExpressionError(f"expected a {wanted}, but found {value}.{advice}")
    return value


def _space(values: Sequence[Value], only: int | None = None) -> dict[str, Any]:
    """The frame and dimension that these points and vectors share."""
    frames = sorted({value.frame for value in values if value.frame})
    if len(frames) > 1:
        names = " and ".join(f'"{frame}"' for frame in frames[:2])
        raise ExpressionError(
            f"mixes points of {names}, whose coordinates are unrelated. Give the sources one `frame`."
        )
    dimensions = {value.dimension for value in values if value.dimension}
    if len(dimensions) > 1:
        raise ExpressionError("mixes 2D and 3D.")
    if only and dimensions - {only}:
        raise ExpressionError(f"is for {only}D only, but this is {dimensions.pop()}D.")
    return {"frame": next(iter(frames), None), "dimension": next(iter(dimensions), only)}


class Signature(NamedTuple):
    takes: str
    gives: str
    only: int | None = None
    fewest: int = 1
    """Points that a set needs."""


_GEOMETRY = {
    "distance": [Signature("point, point", "length")],
    "distance_to_line": [Signature("point, point, point", "length")],
    "signed_distance_to_line": [Signature("point, point, point", "length", 2)],
    "project": [Signature("point, point, point", "point")],
    "intersection": [Signature("point, point, point, point", "point")],
    "dot": [Signature("vector, vector", "product")],
    "angle": [Signature("vector, vector", "angle"), Signature("point, point, point", "angle")],
    "signed_angle": [Signature("vector, vector", "angle", 2)],
    "perpendicular": [Signature("vector", "vector", 2)],
    "x": [Signature("point or vector", "length")],
    "y": [Signature("point or vector", "length")],
    "z": [Signature("point or vector", "length", 3)],
    "norm": [Signature("vector", "length")],
    "mean": [Signature("set", "point")],
    "width": [Signature("set", "length", None, 2)],
    "height": [Signature("set", "length", None, 2)],
    "depth": [Signature("set", "length", 3, 2)],
    "axis": [Signature("set", "direction", None, 2)],
    "circle_center": [Signature("set", "point", None, 3)],
    "sphere_center": [Signature("set", "point", 3, 4)],
    "radius": [Signature("set", "length", None, 3)],
}
OF_SETS = frozenset(name for name, (first, *_) in _GEOMETRY.items() if first.takes == "set")
OF_NODES = {"length": 1, "area": 2, "volume": 3}
_LACKS = {
    "length": "has no outline. Give it `outline: open` or `outline: closed`.",
    "area": "has neither a closed outline nor a surface. Give it `outline: closed`, or read it from meshes.",
    "volume": "has no closed surface, with all its faces turned one way.",
}


def _count(name: str, given: Sequence[Value], *counts: int) -> None:
    if len(given) not in counts:
        wanted = " or ".join(map(str, counts))
        raise ExpressionError(f"{name} takes {wanted} argument{'s' * (wanted != '1')}, but has {len(given)}.")


def _geometry(name: str, given: Sequence[Value]) -> Value:
    if name in OF_SETS:
        signature, operands = _GEOMETRY[name][0], tuple(_as("set", value) for value in given)
        if (size := _size(operands)) < signature.fewest:
            raise ExpressionError(f"{name} needs {signature.fewest} or more points, but has {size}.")
    else:
        by_count = {signature.takes.count(",") + 1: signature for signature in _GEOMETRY[name]}
        _count(name, given, *by_count)
        signature = by_count[len(given)]
        operands = tuple(map(_as, signature.takes.split(", "), given))
    space, units = _space(operands, signature.only), [value.unit for value in operands]
    if signature.gives == "angle":
        return Value(name, operands, "number", Unit({}, 1, of_direction(units if len(units) == 2 else [common(units)])))
    if signature.gives == "product":
        return Value(name, operands, "number", units[0] * units[1])
    if signature.gives == "length":
        return Value(name, operands, "number", common(units))
    if signature.gives == "direction":  # loose, so that a point plus a direction is a second point on a line
        return Value(name, operands, "vector", Unit({}, 0, of_direction([common(units)]), True), weight=0, **space)
    weights = {1 if value.kind == "set" else value.weight for value in operands}
    return Value(name, operands, "vector", common(units), weight=weights.pop() if len(weights) == 1 else None, **space)


def _size(sets: Sequence[Value]) -> float:
    picks = [value.data for value in sets if value.operation == "landmarks"]
    if any(pick.indices is None or min(pick.indices) < 0 for pick in picks):
        return math.inf
    return len({(pick.source, index) for pick in picks for index in pick.indices}) + len(sets) - len(picks)


def _of_node(name: str, given: Sequence[Value]) -> Value:
    _count(name, given, 1)
    (value,) = given
    if name == "length" and value.kind == "vector":
        return _geometry("norm", given)
    if value.kind != "set" or not value.data.node:
        raise ExpressionError(f"{name} takes a generic node, but found {value}.")
    _space(given, 3 if name == "volume" else None)
    if name not in value.data.forms:
        raise ExpressionError(f'"{value.data.node}" {_LACKS[name]}')
    return Value(name, (value,), "number", value.unit ** OF_NODES[name])


def _vector(name: str, given: Sequence[Value]) -> Value:
    _count(name, given, 2, 3)
    numbers = tuple(_as("number", value) for value in given)
    units = [value.unit for value in numbers if value.data != 0]  # zero is zero in any unit
    return Value(name, numbers, "vector", common(units or [Unit(loose=True)]), dimension=len(given))


def _statistic(name: str, given: Sequence[Value]) -> Value:
    if name == "mean" and not any(value.kind == "number" for value in given):
        return _geometry(name, given)
    if name in ("abs", "sqrt"):
        _count(name, given, 1)
    elif len(given) < 2 and name != "mean":
        raise ExpressionError(f"{name} takes two numbers or more, or one over a split node.")
    numbers = tuple(_as("number", value) for value in given)
    if name == "sqrt":
        return _product("^", [numbers[0], constant(0.5)])
    unit = common([value.unit for value in numbers if value.data != 0] or [Unit(loose=True)])
    return Value("average" if name == "mean" else name, numbers, "number", unit)


def _trigonometric(name: str, given: Sequence[Value]) -> Value:
    _count(name, given, 1)
    angle = _as("number", given[0])
    if angle.unit.powers != (0, 1) and not angle.unit.loose:
        raise ExpressionError(f"{name} takes an angle, but found {angle.unit}.")
    return Value(name, (angle,), "number", Unit(rests_on=angle.unit.frames, loose=angle.operation == "constant"))


def _sum(name: str, given: Sequence[Value]) -> Value:
    if all(value.kind == "number" for value in given):
        return Value(name, tuple(given), "number", common([value.unit for value in given]))
    a, b = (_as("point or vector", value) for value in given)
    weight = None if a.weight is None or b.weight is None else round(_ARITHMETIC[name](a.weight, b.weight), 9)
    space = _space([a, b])
    return Value(name, (a, b), "vector", common([a.unit, b.unit]), weight=weight, **space)


def _product(name: str, given: Sequence[Value]) -> Value:
    a, b = given[::-1] if name == "*" and given[0].kind == "number" else given
    b = _as("number", b)
    if name == "^":
        if b.operation != "constant":
            raise ExpressionError("an exponent must be a written number.")
        return Value(name, (_as("number", a), b), "number", a.unit**b.data)
    if name == "/" and b.data == 0:
        raise ExpressionError("divides by zero.")
    unit = a.unit * (b.unit if name == "*" else b.unit**-1)
    if a.kind == "number":
        return Value(name, (a, b), "number", unit)
    a = _as("point or vector", a)
    known = a.weight is not None and b.operation == "constant"
    weight = round(_ARITHMETIC[name](a.weight, b.data), 9) if known else 0 if a.weight == 0 else None
    return Value(name, (a, b), "vector", unit, weight=weight, **_space([a]))


def _negative(_: str, given: Sequence[Value]) -> Value:
    value = _product("*", [given[0], constant(-1.0)])
    return replace(value, unit=given[0].unit)


def _condition(name: str, given: Sequence[Value]) -> Value:
    operands = tuple(_as("number" if name in COMPARISONS else "comparison", value) for value in given)
    units = [value.unit for value in operands if value.data != 0]  # a sign does not depend on the scale
    if name in COMPARISONS and units:
        units = [common(units)]
    return Value(name, operands, "condition", Unit(rests_on=of_direction(units)))


Rule = Callable[[str, Sequence[Value]], Value]
FUNCTIONS: dict[str, Rule] = {
    **dict.fromkeys(sorted(_GEOMETRY.keys() - {"norm"}), _geometry),
    **dict.fromkeys(OF_NODES, _of_node),
    **dict.fromkeys(("abs", "min", "max", "sqrt", "mean"), _statistic),
    **dict.fromkeys(("sin", "cos", "tan"), _trigonometric),
    "vector": _vector,
}
_OPERATORS: dict[str, Rule] = {
    **dict.fromkeys("+-", _sum),
    **dict.fromkeys("*/^", _product),
    **dict.fromkeys((*COMPARISONS, "and", "or", "not"), _condition),
    "negative": _negative,
}
_ARITHMETIC: dict[str, Callable[..., Any]] = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "/": operator.truediv,
    "^": math.pow,
}


def apply(name: str, given: Sequence[Value]) -> Value:
    """The result of a function or an operator, or an ExpressionError that says why it has none."""
    value = (FUNCTIONS.get(name) or _OPERATORS[name])(name, given)
    if value.operation in _ARITHMETIC and all(operand.operation == "constant" for operand in value.operands):
        try:
            return constant(_ARITHMETIC[value.operation](*(operand.data for operand in value.operands)))
        except (ValueError, OverflowError):
            raise ExpressionError("is not a finite number.") from None
    return value
