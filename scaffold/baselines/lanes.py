"""A Numba type for 32 floats that stay in the CPU's vector registers.

Numba's own vectoriser gains little on loops as short as a layer of 30 units. These operations also
fix the order of every sum, so that a result does not depend on the CPU's vector width.
"""

import operator
from typing import Any

import numpy as np
from llvmlite import ir
from numba import extending, types
from numba.core import cgutils
from numba.extending import models, overload, register_model

from scaffold.schedule import Array

# Callers leave out an intrinsic's first argument, which Numba's type stubs do not know.
intrinsic: Any = extending.intrinsic

LANES = 32
CACHE_LINE = 64  # bytes
VECTOR = ir.VectorType(ir.FloatType(), LANES)


class Lanes(types.Type):
    """Supports `+` and `*`, lane by lane."""


lanes = Lanes("lanes")
register_model(Lanes)(lambda manager, kind: models.PrimitiveModel(manager, kind, VECTOR))


def zeros(*shape: int) -> Array:
    """An array for `load` and `store`: aligned, with its last axis padded to whole vectors."""
    padded = (*shape[:-1], -(-shape[-1] // LANES) * LANES)
    size = 4 * int(np.prod(padded))
    memory = np.zeros(size + CACHE_LINE, np.uint8)
    skip = -memory.ctypes.data % CACHE_LINE
    return memory[skip : skip + size].view(np.float32).reshape(padded)


def _address(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    kind = signature.args[0]
    array = context.make_array(kind)(context, builder, arguments[0])
    index = cgutils.unpack_tuple(builder, arguments[1])
    pointer = cgutils.get_item_pointer(context, builder, kind, array, index)
    return builder.bitcast(pointer, VECTOR.as_pointer())


def _shuffle(builder: Any, vector: Any, order: list[int]) -> Any:
    mask = ir.Constant(ir.VectorType(ir.IntType(32), len(order)), order)
    return builder.shuffle_vector(vector, vector, mask)


@intrinsic
def load(_: Any, array: Any, index: Any) -> Any:
    """The lanes that begin at `array[index]`."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.load(_address(context, builder, signature, arguments), align=4)

    return lanes(array, types.UniTuple(types.intp, array.ndim)), emit


@intrinsic
def store(_: Any, array: Any, index: Any, values: Any) -> Any:
    """Write the lanes that begin at `array[index]`."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        builder.store(arguments[2], _address(context, builder, signature, arguments), align=4)

    return types.void(array, types.UniTuple(types.intp, array.ndim), lanes), emit


@intrinsic
def spread(_: Any, value: Any) -> Any:
    """One number in every lane."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        first = builder.insert_element(VECTOR(None), arguments[0], ir.IntType(32)(0))
        return _shuffle(builder, first, [0] * LANES)

    return lanes(types.float32), emit


@intrinsic
def total(_: Any, values: Any) -> Any:
    """The sum of the lanes, by adding halves."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        vector = arguments[0]
        while half := vector.type.count // 2:
            low, high = (_shuffle(builder, vector, [*range(n, n + half)]) for n in (0, half))
            vector = builder.fadd(low, high)
        return builder.extract_element(vector, ir.IntType(32)(0))

    return types.float32(lanes), emit


@intrinsic
def where_positive(_: Any, gate: Any, values: Any) -> Any:
    """Zero where the gate is at most zero. A NaN gate is open, so that divergence shows."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        is_open = builder.fcmp_unordered(">", arguments[0], VECTOR(None))
        return builder.select(is_open, arguments[1], VECTOR(None))

    return lanes(lanes, lanes), emit


def _define(instruction: str, *operators: Any) -> None:
    @intrinsic
    def apply(_: Any, left: Any, right: Any) -> Any:
        def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            return getattr(builder, instruction)(*arguments)

        return lanes(lanes, lanes), emit

    def implement(left, right):  # type: ignore[no-untyped-def]  # Numba matches it to the lambda
        return (lambda left, right: apply(left, right)) if left == right == lanes else None

    for symbol in operators:
        overload(symbol)(implement)


_define("fadd", operator.add, operator.iadd)
_define("fmul", operator.mul)
