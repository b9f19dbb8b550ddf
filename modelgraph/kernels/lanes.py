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
_INDEX = ir.IntType(32)
_NUMBERS = ir.VectorType(_INDEX, LANES)
_PAIRS = ir.VectorType(ir.DoubleType(), LANES)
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


def _repeated(builder: Any, number: Any) -> Any:
    one = builder.insert_element(ir.VectorType(number.type, LANES)(ir.Undefined), number, _INDEX(0))
    return builder.shuffle_vector(one, one, _NUMBERS([0] * LANES))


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
        return _repeated(builder, given[0])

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
def magnitude(_: Any, value: Any) -> Any:
    def build(context: Any, builder: Any, signature: Any, given: Any) -> Any:
        return _call(builder, "llvm.fabs.v8f32", _VECTOR, given[0])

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


@_intrinsic
def clipped(_: Any, value: Any, least: Any, most: Any) -> Any:
    """NaN becomes `least`."""

    def build(context: Any, builder: Any, signature: Any, given: Any) -> Any:
        raised = builder.select(builder.fcmp_ordered(">", given[0], given[1]), given[0], given[1])
        return builder.select(builder.fcmp_ordered("<", raised, given[2]), raised, given[2])

    return _LANES(_LANES, _LANES, _LANES), build


@_intrinsic
def trilinear(_: Any, volume: Any, x: Any, y: Any, z: Any) -> Any:
    """A contiguous float32 volume at eight indices, each from 0 to below the last, with no check of bounds."""

    def build(context: Any, builder: Any, signature: Any, given: Any) -> Any:
        array = context.make_array(volume)(context, builder, given[0])
        _, height, width = cgutils.unpack_tuple(builder, array.shape)
        wholes = [builder.fptosi(one, _NUMBERS) for one in given[1:]]
        parts = [builder.fsub(a, builder.sitofp(b, _VECTOR)) for a, b in zip(given[1:], wholes, strict=True)]
        index = wholes[2]
        for side, whole in ((height, wholes[1]), (width, wholes[0])):
            index = builder.add(builder.mul(index, _repeated(builder, builder.trunc(side, _INDEX))), whole)
        firsts = [builder.gep(array.data, [builder.extract_element(index, _INDEX(k))]) for k in range(LANES)]

        def between(near: Any, far: Any, part: Any) -> Any:
            return builder.fadd(near, builder.fmul(part, builder.fsub(far, near), flags=_FLAGS), flags=_FLAGS)

        def along_x(offset: Any) -> Any:
            # Neighbours in a row come in one load, which is quicker than a processor's gather.
            pairs = _PAIRS(ir.Undefined)
            for lane, first in enumerate(firsts):
                address = builder.bitcast(builder.gep(first, [offset]), _PAIRS.element.as_pointer())
                pairs = builder.insert_element(pairs, builder.load(address, align=4, typ=_PAIRS.element), _INDEX(lane))
            both = builder.bitcast(pairs, ir.VectorType(ir.FloatType(), 2 * LANES))
            near, far = (builder.shuffle_vector(both, both, _NUMBERS(list(range(k, 2 * LANES, 2)))) for k in (0, 1))
            return between(near, far, parts[0])

        def in_plane(offset: Any) -> Any:
            return between(along_x(offset), along_x(builder.add(offset, width)), parts[1])

        return between(in_plane(width.type(0)), in_plane(builder.mul(height, width)), parts[2])

    suits = volume.dtype == types.float32 and volume.layout == "C" and volume.ndim == 3
    return (_LANES(volume, _LANES, _LANES, _LANES), build) if suits else None


def _arithmetic(symbol: Callable[..., Any], instruction: str) -> None:
    type_callable(symbol)(lambda _: lambda first, second: _LANES if first == second == _LANES else None)
    lower_builtin(symbol, _LANES, _LANES)(
        lambda _, builder, __, given: getattr(builder, instruction)(*given, flags=_FLAGS)
    )


_arithmetic(operator.add, "fadd")
_arithmetic(operator.sub, "fsub")
_arithmetic(operator.mul, "fmul")
_arithmetic(operator.truediv, "fdiv")
