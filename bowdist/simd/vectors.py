"""A vector type for use inside kernels.

A vector has a constant number of lanes, which LLVM spreads over whatever registers the CPU has.
Vectors take `+ - * / & < >` with each other or with a scalar, which is cast to the lanes' type.
Integer lanes are signed, except when converted from an unsigned type. Nothing is reordered, or
fused unasked, so the result does not depend on the CPU. Loads and stores check no bounds.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

# An operation gets the IR builder, the vector type and the operands, and emits the result.
Emit = Callable[..., Any]


class Vector(types.Type):
    """The Numba type of a fixed number of lanes of one scalar type."""

    def __init__(self, dtype: Any, lanes: int) -> None:
        self.dtype = dtype
        self.lanes = lanes
        self.is_float = isinstance(dtype, types.Float)
        super().__init__(name=f"Vector({dtype}, {lanes})")


@register_model(Vector)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, vector: Vector) -> None:
        lane = manager.lookup(vector.dtype).get_value_type()
        vector_type = ir.VectorType(lane, vector.lanes)
        super().__init__(manager, vector, vector_type)  # type: ignore[no-untyped-call]


def operation(typer: Callable[..., Any]) -> Callable[..., Any]:
    """Declare a function for kernels; `typer` returns its signature and its code generator."""
    return intrinsic(prefer_literal=True)(typer)


def call_llvm(builder: Any, name: str, result: Any, *operands: Any) -> Any:
    signature = ir.FunctionType(result, [operand.type for operand in operands])
    return builder.call(cgutils.get_or_insert_function(builder.module, signature, name), operands)


def shuffle(builder: Any, first: Any, second: Any, lanes: list[int]) -> Any:
    mask = ir.Constant(ir.VectorType(ir.IntType(32), len(lanes)), lanes)
    return builder.shuffle_vector(first, second, mask)


def _as_vector(context: Any, builder: Any, value: Any, kind: Any, vector: Vector) -> Any:
    if isinstance(kind, Vector):
        return value
    scalar = context.cast(builder, value, kind, vector.dtype)
    empty = ir.Constant(context.get_value_type(vector), ir.Undefined)
    one_lane = builder.insert_element(empty, scalar, ir.IntType(32)(0))
    return shuffle(builder, one_lane, empty, [0] * vector.lanes)


def _address(context: Any, builder: Any, signature: Any, arguments: Any, vector: Vector) -> Any:
    array_type, index_type = signature.args[:2]
    is_tuple = isinstance(index_type, types.BaseTuple)
    values = cgutils.unpack_tuple(builder, arguments[1]) if is_tuple else [arguments[1]]
    axes = zip(values, index_type if is_tuple else [index_type], strict=True)
    index = [context.cast(builder, value, kind, types.intp) for value, kind in axes]
    array = context.make_array(array_type)(context, builder, arguments[0])
    first = cgutils.get_item_pointer(context, builder, array_type, array, index)
    return builder.bitcast(first, context.get_value_type(vector).as_pointer())


@operation
def load(_: Any, array: Any, index: Any, lanes: Any) -> Any:
    """The `lanes` values of a C-contiguous array that start at `index`."""
    if array.layout != "C" or not isinstance(lanes, types.IntegerLiteral):
        return None
    vector = Vector(array.dtype, lanes.literal_value)

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.load(_address(context, builder, signature, arguments, vector), align=1)

    return vector(array, index, lanes), generate


@operation
def store(_: Any, array: Any, index: Any, vector: Any) -> Any:
    """Write a vector into a C-contiguous array of its type, from `index` on."""
    if array.layout != "C" or array.dtype != vector.dtype:
        return None

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        address = _address(context, builder, signature, arguments, vector)
        builder.store(arguments[2], address, align=1)

    return types.void(array, index, vector), generate


@operation
def prefetch(_: Any, array: Any, index: Any) -> Any:
    """Start to fetch the cache line that holds a value. A place outside the array does no harm."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        address = _address(context, builder, signature, arguments, Vector(types.uint8, 1))
        for_reading, closest_cache, as_data = map(ir.IntType(32), (0, 3, 1))
        options = for_reading, closest_cache, as_data
        call_llvm(builder, "llvm.prefetch.p0", ir.VoidType(), address, *options)

    return types.void(array, index), generate


@operation
def splat(_: Any, scalar: Any, lanes: Any) -> Any:
    """A vector with `scalar` in every lane."""
    if not isinstance(lanes, types.IntegerLiteral):
        return None
    vector = Vector(types.unliteral(scalar), lanes.literal_value)

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return _as_vector(context, builder, arguments[0], scalar, vector)

    return vector(scalar, lanes), generate


@operation
def convert(_: Any, vector: Any, dtype: Any) -> Any:
    """The lanes as another type. Floats are truncated, and must fit."""
    result = Vector(dtype.instance_type, vector.lanes)

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        value, target = arguments[0], context.get_value_type(result)
        widens = result.dtype.bitwidth > vector.dtype.bitwidth
        if result == vector:
            return value
        if vector.is_float and result.is_float:
            return (builder.fpext if widens else builder.fptrunc)(value, target)
        if vector.is_float:
            # Every CPU converts floats to int32 in one instruction, and few to anything narrower.
            whole = builder.fptosi(value, ir.VectorType(ir.IntType(32), vector.lanes))
            return whole if whole.type == target else builder.trunc(whole, target)
        if result.is_float:
            return (builder.sitofp if vector.dtype.signed else builder.uitofp)(value, target)
        extend = builder.sext if vector.dtype.signed else builder.zext
        return (extend if widens else builder.trunc)(value, target)

    return result(vector, dtype), generate


@operation
def reinterpret(_: Any, vector: Any, dtype: Any) -> Any:
    """The lanes' bits as another type of the same width."""
    result = Vector(dtype.instance_type, vector.lanes)

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.bitcast(arguments[0], context.get_value_type(result))

    return result(vector, dtype), generate


@operation
def permute(_: Any, vector: Any, places: Any) -> Any:
    """The lanes at some places. For 16 bytes, LLVM makes this one instruction."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        result = arguments[0]
        for lane in map(ir.IntType(32), range(vector.lanes)):
            chosen = builder.extract_element(
                arguments[0], builder.extract_element(arguments[1], lane)
            )
            result = builder.insert_element(result, chosen, lane)
        return result

    return vector(vector, places), generate


@operation
def as_bits(_: Any, mask: Any) -> Any:
    """The results of a comparison of 64 lanes as one number, with the first in its lowest bit."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.bitcast(arguments[0], ir.IntType(64))

    return (types.uint64(mask), generate) if mask.lanes == 64 else None


@operation
def lowest_bit(_: Any, bits: Any) -> Any:
    """The place of the lowest bit that is set."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.cttz(arguments[0], ir.IntType(1)(0))

    return bits(bits), generate


@operation
def where(_: Any, mask: Any, chosen: Any, otherwise: Any) -> Any:
    """Choose lanes of the vector `chosen` where a comparison held, and of `otherwise` elsewhere."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        other = _as_vector(context, builder, arguments[2], otherwise, chosen)
        return builder.select(arguments[0], arguments[1], other)

    return chosen(mask, chosen, otherwise), generate


@operation
def multiply_add(_: Any, vector: Any, scalar: Any, addend: Any) -> Any:
    """`vector * scalar + addend`, with one rounding on the CPUs that can fuse the two."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        factor = _as_vector(context, builder, arguments[1], scalar, vector)
        symbol = f"llvm.fmuladd.v{vector.lanes}f{vector.dtype.bitwidth}"
        return call_llvm(builder, symbol, factor.type, arguments[0], factor, arguments[2])

    return vector(vector, scalar, addend), generate


def _binary(function: Any, emit: Emit, *, gives_mask: bool = False) -> None:
    def result_type(first: Any, second: Any) -> Vector | None:
        vectors = {operand for operand in (first, second) if isinstance(operand, Vector)}
        if len(vectors) != 1:
            return None
        vector = vectors.pop()
        return Vector(types.boolean, vector.lanes) if gives_mask else vector

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        vector = next(kind for kind in signature.args if isinstance(kind, Vector))
        pairs = zip(arguments, signature.args, strict=True)
        return emit(builder, vector, *(_as_vector(context, builder, *p, vector) for p in pairs))

    type_callable(function)(lambda _: result_type)
    for operands in ((Vector, Vector), (Vector, types.Number), (types.Number, Vector)):
        lower_builtin(function, *operands)(generate)


def _arithmetic(integer: str, floating: str) -> Emit:
    return lambda builder, vector, a, b: getattr(builder, floating if vector.is_float else integer)(
        a, b
    )


def _comparison(symbol: str) -> Emit:
    return lambda builder, vector, a, b: (
        builder.fcmp_ordered if vector.is_float else builder.icmp_signed
    )(symbol, a, b)


def _choice(symbol: str) -> Emit:
    compare = _comparison(symbol)
    return lambda builder, vector, a, b: builder.select(compare(builder, vector, a, b), a, b)


def minimum(first: Any, second: Any) -> Any:
    """The lesser of two values, lane by lane."""
    raise TypeError("only for use inside a kernel")


def maximum(first: Any, second: Any) -> Any:
    """The greater of two values, lane by lane."""
    raise TypeError("only for use inside a kernel")


_ADD, _LESSER, _GREATER = _arithmetic("add", "fadd"), _choice("<"), _choice(">")
_binary(operator.add, _ADD)
_binary(operator.iadd, _ADD)
_binary(operator.sub, _arithmetic("sub", "fsub"))
_binary(operator.mul, _arithmetic("mul", "fmul"))
_binary(operator.truediv, _arithmetic("sdiv", "fdiv"))
_binary(operator.and_, _arithmetic("and_", "and_"))
_binary(operator.lt, _comparison("<"), gives_mask=True)
_binary(operator.gt, _comparison(">"), gives_mask=True)
_binary(minimum, _LESSER)
_binary(maximum, _GREATER)


def _function(name: str) -> Callable[..., Any]:
    def typer(_: Any, vector: Any) -> Any:
        def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            lane = f"{'f' if vector.is_float else 'i'}{vector.dtype.bitwidth}"
            symbol = f"llvm.{name}.v{vector.lanes}{lane}"
            return call_llvm(builder, symbol, arguments[0].type, arguments[0])

        return vector(vector), generate

    return operation(typer)


def _reduction(emit: Emit) -> Callable[..., Any]:
    def typer(_: Any, vector: Any) -> Any:
        def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            value, half = arguments[0], vector.lanes
            while half := half // 2:
                low = shuffle(builder, value, value, list(range(half)))
                high = shuffle(builder, value, value, list(range(half, 2 * half)))
                value = emit(builder, vector, low, high)
            return builder.extract_element(value, ir.IntType(32)(0))

        return (vector.dtype(vector), generate) if vector.lanes.bit_count() == 1 else None

    return operation(typer)


sqrt = _function("sqrt")
absolute = _function("fabs")
rint = _function("rint")
count_ones = _function("ctpop")
total = _reduction(_ADD)
least = _reduction(_LESSER)
greatest = _reduction(_GREATER)
