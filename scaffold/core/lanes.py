"""A Numba type for numbers that stay side by side in the CPU's vector registers.

Numba's own vectoriser gains little on loops as short as a layer of 30 units or an assembly of four
cells. These operations also fix the order of every sum, so that a result does not depend on the
CPU's vector width.
"""

import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import extending, types
from numba.core import cgutils
from numba.extending import models, overload, register_model

from scaffold.core.schedule import Array

# Callers leave out an intrinsic's first argument, which Numba's type stubs do not know.
intrinsic: Any = extending.intrinsic

LANES, DOUBLE_LANES = 32, 4  # of single and of double precision
COUNTS = {types.float32: LANES, types.float64: DOUBLE_LANES}
CACHE_LINE = 64  # bytes
INDEX = ir.IntType(32)


class Lanes(types.Type):
    """Supports arithmetic, comparison and `&` lane by lane. A plain number fills every lane."""

    def __init__(self, dtype: Any, count: int = 0) -> None:
        self.dtype, self.count = dtype, count or COUNTS[dtype]
        super().__init__(f"lanes({dtype}, {self.count})")


@register_model(Lanes)
def _model(manager: Any, kind: Lanes) -> Any:
    element = manager.lookup(kind.dtype).get_value_type()
    return models.PrimitiveModel(manager, kind, ir.VectorType(element, kind.count))


def zeros(*shape: int, dtype: Any = np.float32) -> Array:
    """An array that is aligned, with its last axis padded to whole vectors."""
    padded = (*shape[:-1], -(-shape[-1] // LANES) * LANES)
    size = np.dtype(dtype).itemsize * int(np.prod(padded))
    memory = np.zeros(size + CACHE_LINE, np.uint8)
    skip = -memory.ctypes.data % CACHE_LINE
    return memory[skip : skip + size].view(dtype).reshape(padded)


def _address(context: Any, builder: Any, kind: Any, array: Any, index: Any) -> Any:
    view, indices = context.make_array(kind)(context, builder, array), [index]
    if isinstance(index.type, ir.ArrayType):
        indices = cgutils.unpack_tuple(builder, index)
    return cgutils.get_item_pointer(context, builder, kind, view, indices)


def _shuffle(builder: Any, vector: Any, order: list[int]) -> Any:
    return builder.shuffle_vector(vector, vector, ir.VectorType(INDEX, len(order))(order))


def _as_lanes(context: Any, builder: Any, value: Any, given: Any, wanted: Lanes) -> Any:
    if isinstance(given, Lanes):
        return value
    number, empty = (
        context.cast(builder, value, given, wanted.dtype),
        context.get_value_type(wanted),
    )
    first = builder.insert_element(empty(None), number, INDEX(0))
    return _shuffle(builder, first, [0] * wanted.count)


@intrinsic
def load(_: Any, array: Any, index: Any) -> Any:
    """The lanes that begin at `array[index]`. Nothing checks that the array holds them all."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        vector = context.get_value_type(signature.return_type).as_pointer()
        first = _address(context, builder, array, *arguments)
        return builder.load(builder.bitcast(first, vector), align=4)

    return Lanes(array.dtype)(array, types.UniTuple(types.intp, array.ndim)), emit


@intrinsic
def store(_: Any, array: Any, index: Any, values: Any) -> Any:
    """Write the lanes that begin at `array[index]`."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        first, vector = _address(context, builder, array, *arguments[:2]), arguments[2]
        builder.store(vector, builder.bitcast(first, vector.type.as_pointer()), align=4)

    return types.void(array, types.UniTuple(types.intp, array.ndim), Lanes(array.dtype)), emit


@intrinsic
def prefetch(_: Any, array: Any, index: Any) -> Any:
    """Start to bring `array[index]` into the CPU's cache."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        place = builder.bitcast(_address(context, builder, array, *arguments), cgutils.voidptr_t)
        kind = ir.FunctionType(ir.VoidType(), [place.type, INDEX, INDEX, INDEX])
        fetch = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        builder.call(fetch, [place, INDEX(0), INDEX(3), INDEX(1)])  # to read, to keep, as data

    return types.void(array, types.UniTuple(types.intp, array.ndim)), emit


@intrinsic
def call(_: Any, address: Any, one: Any, two: Any, three: Any) -> Any:
    """Call the C function at `address` on three arrays' data. It returns a 32-bit integer.

    So a kernel can use code that was compiled after it, without being compiled again.
    """

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        arrays = zip((one, two, three), arguments[1:], strict=True)
        data = [context.make_array(kind)(context, builder, array).data for kind, array in arrays]
        kind = ir.FunctionType(INDEX, [pointer.type for pointer in data])
        return builder.call(builder.inttoptr(arguments[0], kind.as_pointer()), data)

    return types.int32(address, one, two, three), emit


@intrinsic
def look_up(_: Any, table: Any, indices: Any) -> Any:
    """`table[index]` for each lane's index, which is a whole number."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        whole = builder.fptosi(arguments[1], ir.VectorType(INDEX, indices.count))
        found = arguments[1]
        for lane in map(INDEX, range(indices.count)):
            index = builder.zext(builder.extract_element(whole, lane), cgutils.intp_t)
            entry = builder.load(_address(context, builder, table, arguments[0], index))
            found = builder.insert_element(found, entry, lane)
        return found

    return Lanes(table.dtype)(table, indices), emit


@intrinsic
def spread(_: Any, value: Any) -> Any:
    """One float in every lane."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return _as_lanes(context, builder, arguments[0], value, signature.return_type)

    return Lanes(value)(value), emit


def _lanewise(combine: Callable[..., Any], compares: bool = False) -> Any:
    @intrinsic
    def apply(_: Any, left: Any, right: Any) -> Any:
        kind = left if isinstance(left, Lanes) else right

        def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            given = zip(arguments, (left, right), strict=True)
            return combine(builder, *(_as_lanes(context, builder, *each, kind) for each in given))

        return (Lanes(types.boolean, kind.count) if compares else kind)(left, right), emit

    return apply


@intrinsic
def where(_: Any, condition: Any, chosen: Any, other: Any) -> Any:
    kind = chosen if isinstance(chosen, Lanes) else other

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        given = zip(arguments[1:], (chosen, other), strict=True)
        return builder.select(
            arguments[0], *(_as_lanes(context, builder, *each, kind) for each in given)
        )

    return kind(condition, chosen, other), emit


def _across(combine: Callable[..., Any]) -> Any:
    """One number from all lanes, by combining halves."""

    @intrinsic
    def reduce(_: Any, values: Any) -> Any:
        def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            vector = arguments[0]
            while half := vector.type.count // 2:
                low, high = (_shuffle(builder, vector, [*range(n, n + half)]) for n in (0, half))
                vector = combine(builder, low, high)
            return builder.extract_element(vector, INDEX(0))

        return values.dtype(values), emit

    return reduce


def _comparison(sign: str) -> Callable[..., Any]:
    return lambda builder, left, right: builder.fcmp_ordered(sign, left, right)


def _extreme(sign: str) -> Callable[..., Any]:
    return lambda builder, a, b: builder.select(builder.fcmp_ordered(sign, a, b), a, b)


def _define(apply: Any, *symbols: Any) -> None:
    def implement(left, right):  # type: ignore[no-untyped-def]  # Numba matches it to the lambda
        if isinstance(left, Lanes) or isinstance(right, Lanes):
            return lambda left, right: apply(left, right)

    for symbol in symbols:
        overload(symbol)(implement)


maximum = _lanewise(_extreme(">"))
total, highest, lowest = map(_across, (ir.IRBuilder.fadd, _extreme(">"), _extreme("<")))

_define(_lanewise(ir.IRBuilder.fadd), operator.add, operator.iadd)
_define(_lanewise(ir.IRBuilder.fsub), operator.sub)
_define(_lanewise(ir.IRBuilder.fmul), operator.mul, operator.imul)
_define(_lanewise(ir.IRBuilder.fdiv), operator.truediv)
_define(_lanewise(ir.IRBuilder.and_), operator.and_)
_define(_lanewise(_comparison(">"), compares=True), operator.gt)
_define(_lanewise(_comparison(">="), compares=True), operator.ge)
_define(_lanewise(_comparison("<="), compares=True), operator.le)
