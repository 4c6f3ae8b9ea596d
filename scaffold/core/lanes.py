"""A Numba type for numbers that stay side by side in the CPU's vector registers.

Numba's own vectoriser gains little on loops as short as a layer of 30 units or an assembly of four
cells. These operations also fix the order of every sum, so that a result does not depend on the
CPU's vector width.

Each operation is a Numba intrinsic. Its outer function runs at compile time and is given the
*types* of the arguments. It returns the operation's signature, as `result_type(*argument_types)`,
and a function `emit`, which is given the arguments' LLVM values and writes the instructions.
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

LANES = 32  # of single precision
DOUBLE_LANES = 4  # of double precision
LANE_COUNTS = {types.float32: LANES, types.float64: DOUBLE_LANES}
CACHE_LINE = 64  # bytes
INT32 = ir.IntType(32)


class Lanes(types.Type):
    """The Numba type of a short vector of numbers, each of which is a *lane*.

    Arithmetic, comparison and `&` work lane by lane. A plain number fills every lane.
    """

    def __init__(self, dtype: Any, count: int = 0) -> None:
        self.dtype = dtype
        self.count = count or LANE_COUNTS[dtype]
        super().__init__(f"lanes({dtype}, {self.count})")


@register_model(Lanes)
def _data_model(manager: Any, lanes_type: Lanes) -> Any:
    """Tell Numba to hold lanes as an LLVM vector."""
    element_type = manager.lookup(lanes_type.dtype).get_value_type()
    return models.PrimitiveModel(manager, lanes_type, ir.VectorType(element_type, lanes_type.count))


def zeros(*shape: int, dtype: Any = np.float32) -> Array:
    """Return zeros that start on a cache line, with the last axis padded to whole vectors."""
    vectors = (shape[-1] + LANES - 1) // LANES
    padded_shape = (*shape[:-1], vectors * LANES)
    size = np.dtype(dtype).itemsize * int(np.prod(padded_shape))
    memory = np.zeros(size + CACHE_LINE, np.uint8)
    offset = -memory.ctypes.data % CACHE_LINE
    return memory[offset : offset + size].view(dtype).reshape(padded_shape)


def _index_type(array_type: Any) -> Any:
    """Return the type of a tuple with one integer for each axis of the array."""
    return types.UniTuple(types.intp, array_type.ndim)


def _address(context: Any, builder: Any, array_type: Any, array: Any, index: Any) -> Any:
    """Emit a pointer to `array[index]`, where the index is an integer or a tuple."""
    view = context.make_array(array_type)(context, builder, array)
    is_tuple = isinstance(index.type, ir.ArrayType)
    indices = cgutils.unpack_tuple(builder, index) if is_tuple else [index]
    return cgutils.get_item_pointer(context, builder, array_type, view, indices)


def _shuffle(builder: Any, vector: Any, order: list[int]) -> Any:
    """Emit a vector made of the lanes that `order` lists."""
    mask = ir.VectorType(INT32, len(order))(order)
    return builder.shuffle_vector(vector, vector, mask)


def _as_lanes(context: Any, builder: Any, value: Any, value_type: Any, lanes_type: Lanes) -> Any:
    """Emit a plain number copied into every lane. Lanes are returned as they are."""
    if isinstance(value_type, Lanes):
        return value
    number = context.cast(builder, value, value_type, lanes_type.dtype)
    vector_type = context.get_value_type(lanes_type)
    in_first_lane = builder.insert_element(vector_type(None), number, INT32(0))
    return _shuffle(builder, in_first_lane, [0] * lanes_type.count)


@intrinsic
def load(_: Any, array: Any, index: Any) -> Any:
    """Read the lanes that begin at `array[index]`. Nothing checks that the array holds them all."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        pointer_type = context.get_value_type(signature.return_type).as_pointer()
        address = _address(context, builder, array, *arguments)
        return builder.load(builder.bitcast(address, pointer_type), align=4)

    return Lanes(array.dtype)(array, _index_type(array)), emit


@intrinsic
def store(_: Any, array: Any, index: Any, values: Any) -> Any:
    """Write the lanes that begin at `array[index]`."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        array_value, index_value, vector = arguments
        address = _address(context, builder, array, array_value, index_value)
        builder.store(vector, builder.bitcast(address, vector.type.as_pointer()), align=4)

    return types.void(array, _index_type(array), Lanes(array.dtype)), emit


@intrinsic
def prefetch(_: Any, array: Any, index: Any) -> Any:
    """Start to bring `array[index]` into the CPU's cache."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        address = builder.bitcast(_address(context, builder, array, *arguments), cgutils.voidptr_t)
        function_type = ir.FunctionType(ir.VoidType(), [address.type, INT32, INT32, INT32])
        fetch = cgutils.get_or_insert_function(builder.module, function_type, "llvm.prefetch.p0")
        builder.call(fetch, [address, INT32(0), INT32(3), INT32(1)])  # to read, to keep, as data

    return types.void(array, _index_type(array)), emit


@intrinsic
def call(_: Any, address: Any, first: Any, second: Any, third: Any) -> Any:
    """Call the C function at `address` on three arrays' data. It returns a 32-bit integer.

    This lets a kernel use code that was compiled after it, without being compiled again.
    """

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        address_value, *arrays = arguments
        pointers = [
            context.make_array(array_type)(context, builder, array).data
            for array_type, array in zip((first, second, third), arrays, strict=True)
        ]
        function_type = ir.FunctionType(INT32, [pointer.type for pointer in pointers])
        function = builder.inttoptr(address_value, function_type.as_pointer())
        return builder.call(function, pointers)

    return types.int32(address, first, second, third), emit


@intrinsic
def look_up(_: Any, table: Any, indices: Any) -> Any:
    """Return `table[index]` for each lane's index, which is a whole number held as a float."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        table_value, float_indices = arguments
        integer_indices = builder.fptosi(float_indices, ir.VectorType(INT32, indices.count))
        entries = float_indices  # any vector of this type would do, as every lane is replaced
        for lane in range(indices.count):
            index = builder.extract_element(integer_indices, INT32(lane))
            index = builder.zext(index, cgutils.intp_t)
            entry = builder.load(_address(context, builder, table, table_value, index))
            entries = builder.insert_element(entries, entry, INT32(lane))
        return entries

    return Lanes(table.dtype)(table, indices), emit


@intrinsic
def spread(_: Any, value: Any) -> Any:
    """Copy one float into every lane."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return _as_lanes(context, builder, arguments[0], value, signature.return_type)

    return Lanes(value)(value), emit


@intrinsic
def where(_: Any, condition: Any, if_true: Any, if_false: Any) -> Any:
    """Choose lane by lane, as `np.where` does. One of the choices may be a plain number."""
    lanes_type = if_true if isinstance(if_true, Lanes) else if_false

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        true_lanes = _as_lanes(context, builder, arguments[1], if_true, lanes_type)
        false_lanes = _as_lanes(context, builder, arguments[2], if_false, lanes_type)
        return builder.select(arguments[0], true_lanes, false_lanes)

    return lanes_type(condition, if_true, if_false), emit


def _lanewise(combine: Callable[..., Any], compares: bool = False) -> Any:
    """Make an intrinsic that applies `combine(builder, left, right)` lane by lane."""

    @intrinsic
    def apply(_: Any, left: Any, right: Any) -> Any:
        lanes_type = left if isinstance(left, Lanes) else right
        result_type = Lanes(types.boolean, lanes_type.count) if compares else lanes_type

        def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            left_lanes = _as_lanes(context, builder, arguments[0], left, lanes_type)
            right_lanes = _as_lanes(context, builder, arguments[1], right, lanes_type)
            return combine(builder, left_lanes, right_lanes)

        return result_type(left, right), emit

    return apply


def _reduction(combine: Callable[..., Any]) -> Any:
    """Make an intrinsic that reduces all lanes to one number, by combining halves repeatedly."""

    @intrinsic
    def reduce(_: Any, values: Any) -> Any:
        def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            vector = arguments[0]
            while vector.type.count > 1:
                half = vector.type.count // 2
                low_half = _shuffle(builder, vector, list(range(half)))
                high_half = _shuffle(builder, vector, list(range(half, 2 * half)))
                vector = combine(builder, low_half, high_half)
            return builder.extract_element(vector, INT32(0))

        return values.dtype(values), emit

    return reduce


def _comparison(sign: str) -> Callable[..., Any]:
    """Return a function that emits `left <sign> right`, which is false if either is NaN."""

    def compare(builder: Any, left: Any, right: Any) -> Any:
        return builder.fcmp_ordered(sign, left, right)

    return compare


def _extreme(sign: str) -> Callable[..., Any]:
    """Return a function that emits `left if left <sign> right else right`."""

    def choose(builder: Any, left: Any, right: Any) -> Any:
        return builder.select(builder.fcmp_ordered(sign, left, right), left, right)

    return choose


def _overload_operators(operation: Any, *operators: Any) -> None:
    """Make Python's operators call the intrinsic `operation` when either side is lanes."""

    def implement(left, right):  # type: ignore[no-untyped-def]  # Numba matches it to the lambda
        if isinstance(left, Lanes) or isinstance(right, Lanes):
            return lambda left, right: operation(left, right)

    for python_operator in operators:
        overload(python_operator)(implement)


# The larger of two values in each lane.
maximum = _lanewise(_extreme(">"))

# One number from all the lanes.
total = _reduction(ir.IRBuilder.fadd)
highest = _reduction(_extreme(">"))
lowest = _reduction(_extreme("<"))

_overload_operators(_lanewise(ir.IRBuilder.fadd), operator.add, operator.iadd)
_overload_operators(_lanewise(ir.IRBuilder.fsub), operator.sub)
_overload_operators(_lanewise(ir.IRBuilder.fmul), operator.mul, operator.imul)
_overload_operators(_lanewise(ir.IRBuilder.fdiv), operator.truediv)
_overload_operators(_lanewise(ir.IRBuilder.and_), operator.and_)
_overload_operators(_lanewise(_comparison(">"), compares=True), operator.gt)
_overload_operators(_lanewise(_comparison(">="), compares=True), operator.ge)
_overload_operators(_lanewise(_comparison("<="), compares=True), operator.le)
