"""Eight float32 lanes as one value inside kernels.

A pixel's eight orientation channels fill one vector register, but the compiler does not vectorise so short a loop
by itself. These are LLVM's portable vector instructions, so they suit any processor.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

LANES = 8
_VECTOR = ir.VectorType(ir.FloatType(), LANES)
_NUMBERS = ir.VectorType(ir.IntType(32), LANES)
_FLAGS = ("reassoc", "contract", "nsz")
_intrinsic: Any = intrinsic  # numba's annotations keep the first parameter, which callers do not pass


class _Lanes(types.Type):
    def __init__(self) -> None:
        super().__init__(name="Lanes")


@register_model(_Lanes)
class _Model(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: Any) -> None:
        super().__init__(manager, kind, _VECTOR)


_LANES = _Lanes()


def _address(context: Any, builder: Any, kind: Any, array: Any, index: Any) -> Any:
    data = context.make_array(kind)(context, builder, array).data
    return builder.bitcast(builder.gep(data, [index]), _VECTOR.as_pointer())


def _call(builder: Any, name: str, result: Any, *arguments: Any) -> Any:
    kind = ir.FunctionType(result, [argument.type for argument in arguments])
    return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), arguments, fastmath=_FLAGS)


@_intrinsic
def load(_: Any, array: Any, index: Any) -> Any:
    """From a contiguous float32 array, counted flat, with no check of bounds."""

    def build(context: Any, builder: Any, signature: Any, given: Any) -> Any:
        return builder.load(_address(context, builder, array, *given), align=4, typ=_VECTOR)

    return (_LANES(array, types.intp), build) if array.dtype == types.float32 and array.layout == "C" else None


@_intrinsic
def store(_: Any, array: Any, index: Any, value: Any) -> Any:
    def build(context: Any, builder: Any, signature: Any, given: Any) -> Any:
        builder.store(given[2], _address(context, builder, array, *given[:2]), align=4)

    return (
        (types.none(array, types.intp, _LANES), build) if array.dtype == types.float32 and array.layout == "C" else None
    )


@_intrinsic
def splat(_: Any, number: Any) -> Any:
    """The number in every lane."""

    def build(context: Any, builder: Any, signature: Any, given: Any) -> Any:
        one = builder.insert_element(_VECTOR(ir.Undefined), given[0], ir.IntType(32)(0))
        return builder.shuffle_vector(one, one, _NUMBERS([0] * LANES))

    return _LANES(types.float32), build


@_intrinsic
def total(_: Any, value: Any) -> Any:
    def build(context: Any, builder: Any, signature: Any, given: Any) -> Any:
        return _call(builder, "llvm.vector.reduce.fadd.v8f32", ir.FloatType(), ir.FloatType()(0), given[0])

    return types.float32(_LANES), build


@_intrinsic
def paired(_: Any, first: Any, second: Any) -> Any:
    """The sums of neighbouring lanes: four from `first`, then four from `second`."""

    def build(context: Any, builder: Any, signature: Any, given: Any) -> Any:
        even, odd = (builder.shuffle_vector(*given, _NUMBERS(list(range(k, 2 * LANES, 2)))) for k in (0, 1))
        return builder.fadd(even, odd, flags=_FLAGS)

    return _LANES(_LANES, _LANES), build


@_intrinsic
def root(_: Any, value: Any) -> Any:
    """Of the magnitude, as rounding can leave a zero just below itself."""

    def build(context: Any, builder: Any, signature: Any, given: Any) -> Any:
        return _call(builder, "llvm.sqrt.v8f32", _VECTOR, _call(builder, "llvm.fabs.v8f32", _VECTOR, given[0]))

    return _LANES(_LANES), build


@_intrinsic
def excess(_: Any, first: Any, second: Any) -> Any:
    """max(0, first − |second|)"""

    def build(context: Any, builder: Any, signature: Any, given: Any) -> Any:
        difference = builder.fsub(given[0], _call(builder, "llvm.fabs.v8f32", _VECTOR, given[1]))
        return builder.select(builder.fcmp_ordered(">", difference, _VECTOR(None)), difference, _VECTOR(None))

    return _LANES(_LANES, _LANES), build


@_intrinsic
def reverse(_: Any, value: Any) -> Any:
    def build(context: Any, builder: Any, signature: Any, given: Any) -> Any:
        return builder.shuffle_vector(given[0], given[0], _NUMBERS(list(range(LANES))[::-1]))

    return _LANES(_LANES), build


def _arithmetic(symbol: Callable[..., Any], instruction: str) -> None:
    type_callable(symbol)(lambda _: lambda first, second: _LANES if first == second == _LANES else None)
    lower_builtin(symbol, _LANES, _LANES)(
        lambda _, builder, __, given: getattr(builder, instruction)(*given, flags=_FLAGS)
    )


_arithmetic(operator.add, "fadd")
_arithmetic(operator.sub, "fsub")
_arithmetic(operator.mul, "fmul")
