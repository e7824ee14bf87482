"""Vectors of 32 bytes for Numba kernels, which cannot keep arrays in registers by themselves.

All is portable LLVM: AVX2 instructions on x86, and pairs of NEON ones on ARM. An index counts an
array's elements from its start, whatever its shape, and is not checked.

Each operation takes float32 or int16 arrays, so one kernel's source serves both precisions.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

FLOAT_LANES = 8

_BYTE, _I32 = ir.IntType(8), ir.IntType(32)
_ELEMENTS = {types.float32: ir.FloatType(), types.int32: _I32, types.int16: ir.IntType(16)}


class Vector(types.Type):
    def __init__(self, dtype: Any) -> None:
        self.dtype = dtype
        self.lanes = 256 // dtype.bitwidth
        self.llvm = ir.VectorType(_ELEMENTS[dtype], self.lanes)
        super().__init__(name=f"keras_lfm.Vector({dtype})")


@register_model(Vector)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, vector: Vector) -> None:
        super().__init__(manager, vector, vector.llvm)


_FLOATS, _INTEGERS, _SHORTS = Vector(types.float32), Vector(types.int32), Vector(types.int16)
_EIGHT_SHORTS = ir.VectorType(ir.IntType(16), FLOAT_LANES)
# For each byte, the positions of its set bits.
_SET_BITS = b"".join(
    bytes(bit for bit in range(8) if byte >> bit & 1).ljust(8, b"\0") for byte in range(256)
)


def _address(context: Any, builder: Any, signature: Any, values: Any, pointee: Any) -> Any:
    """Of the element that the first two arguments, an array and an index, name."""
    data = context.make_array(signature.args[0])(context, builder, values[0]).data
    index = context.cast(builder, values[1], signature.args[1], types.intp)
    return builder.bitcast(builder.gep(data, [index]), pointee.as_pointer())


def _pick(builder: Any, vector: Any, lanes: Any) -> Any:
    return builder.shuffle_vector(vector, vector, ir.VectorType(_I32, len(lanes))(list(lanes)))


def _repeat(builder: Any, scalar: Any, count: int) -> Any:
    vector = builder.insert_element(ir.VectorType(scalar.type, count)(None), scalar, _I32(0))
    return _pick(builder, vector, [0] * count)


def _call_on_floats(builder: Any, name: str, *vectors: Any) -> Any:
    kind = ir.FunctionType(_FLOATS.llvm, [_FLOATS.llvm] * len(vectors))
    function = cgutils.get_or_insert_function(builder.module, kind, f"llvm.{name}.v8f32")
    return builder.call(function, vectors)


def _define(operation: Callable[..., Any], on_floats: str, on_integers: str | None = None) -> None:
    @type_callable(operation)
    def result_type(context: Any) -> Any:
        return lambda left, right: left if isinstance(left, Vector) and left == right else None

    @lower_builtin(operation, Vector, Vector)
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        name = on_floats if signature.return_type == _FLOATS else on_integers
        return getattr(builder, str(name))(*values)


_define(operator.add, "fadd", "add")
_define(operator.sub, "fsub")
_define(operator.mul, "fmul")
_define(operator.truediv, "fdiv")


@intrinsic
def lanes(_: Any, array: Any) -> Any:
    """How many of the array's elements a vector holds."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return context.get_constant(types.intp, Vector(array.dtype).lanes)

    return types.intp(array), generate


@intrinsic
def fill(_: Any, number: Any) -> Any:
    """Eight floats, all the same."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return _repeat(builder, values[0], FLOAT_LANES)

    return _FLOATS(types.float32), generate


@intrinsic
def zeros(_: Any, array: Any) -> Any:
    """A vector of the array's type."""
    vector = Vector(array.dtype)
    return vector(array), lambda *_: vector.llvm(None)


@intrinsic
def load(_: Any, array: Any, index: Any) -> Any:
    vector = Vector(array.dtype)

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.load(_address(context, builder, signature, values, vector.llvm), align=1)

    return vector(array, index), generate


@intrinsic
def store(_: Any, array: Any, index: Any, vector: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
        address = _address(context, builder, signature, values, vector.llvm)
        builder.store(values[2], address, align=1)

    return types.none(array, index, Vector(array.dtype)), generate


@intrinsic
def load_floats(_: Any, array: Any, index: Any) -> Any:
    """Eight elements as floats."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        kind = _EIGHT_SHORTS if array.dtype == types.int16 else _FLOATS.llvm
        stored = builder.load(_address(context, builder, signature, values, kind), align=1)
        return builder.sitofp(stored, _FLOATS.llvm) if kind is _EIGHT_SHORTS else stored

    return _FLOATS(array, index), generate


@intrinsic
def store_floats(_: Any, array: Any, index: Any, vector: Any) -> Any:
    """Eight floats. For an int16 array they are rounded, and must fit."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
        stored = values[2]
        if array.dtype == types.int16:
            stored = builder.fptosi(_call_on_floats(builder, "rint", stored), _EIGHT_SHORTS)
        builder.store(stored, _address(context, builder, signature, values, stored.type), align=1)

    return types.none(array, index, _FLOATS), generate


@intrinsic
def prefetch(_: Any, array: Any, index: Any) -> Any:
    """Start bringing the element's cache line in."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
        address = _address(context, builder, signature, values, _BYTE)
        kind = ir.FunctionType(ir.VoidType(), [address.type, _I32, _I32, _I32])
        function = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        to_read, to_second_level, as_data = _I32(0), _I32(2), _I32(1)
        builder.call(function, [address, to_read, to_second_level, as_data])

    return types.none(array, index), generate


def _choose(kind: Any, comparison: str) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        compare = builder.fcmp_ordered if kind == _FLOATS else builder.icmp_signed
        return builder.select(compare(comparison, *values), *values)

    return kind(kind, kind), generate


@intrinsic
def maximum(_: Any, left: Any, right: Any) -> Any:
    return _choose(left, ">")


@intrinsic
def minimum(_: Any, left: Any, right: Any) -> Any:
    return _choose(left, "<")


@intrinsic
def total(_: Any, vector: Any) -> Any:
    """The sum of eight floats."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        sums = values[0]
        for half in (4, 2, 1):
            low, high = range(half), range(half, 2 * half)
            sums = builder.fadd(_pick(builder, sums, low), _pick(builder, sums, high))
        return builder.extract_element(sums, _I32(0))

    return types.float32(_FLOATS), generate


@intrinsic
def list_nonzero(_: Any, array: Any, index: Any, vector: Any, first: Any) -> Any:
    """Write which of the vector's eight words are not zero, counted from `first`, as uint32.

    It returns how many those are, and writes eight numbers regardless, so it needs no branch.
    """

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        words = builder.bitcast(values[2], _INTEGERS.llvm)
        bits = builder.bitcast(builder.icmp_signed("!=", words, words.type(None)), _BYTE)
        bits = builder.zext(bits, context.get_value_type(types.intp))
        lists = context.insert_const_bytes(builder.module, _SET_BITS, "keras_lfm.set_bits")
        lists = builder.bitcast(lists, ir.VectorType(_BYTE, FLOAT_LANES).as_pointer())
        found = builder.zext(builder.load(builder.gep(lists, [bits]), align=1), words.type)
        found = builder.add(found, _repeat(builder, values[3], FLOAT_LANES))
        builder.store(found, _address(context, builder, signature, values, found.type), align=1)
        return builder.ctpop(bits)

    return types.intp(array, index, vector, types.int32), generate


@intrinsic
def zero_sums(_: Any, array: Any) -> Any:
    """Eight sums for `multiply_add` of the array's elements: float32, or int32 for int16."""
    vector = _INTEGERS if array.dtype == types.int16 else _FLOATS
    return vector(array), lambda *_: vector.llvm(None)


@intrinsic
def spread(_: Any, array: Any, index: Any) -> Any:
    """Four bytes of the array, one float32 or two int16, eight times over."""
    vector = Vector(array.dtype)

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        word = builder.load(_address(context, builder, signature, values, _I32), align=1)
        return builder.bitcast(_repeat(builder, word, FLOAT_LANES), vector.llvm)

    return vector(array, index), generate


@intrinsic
def multiply_add(_: Any, sums: Any, left: Any, right: Any) -> Any:
    """sums + left right. With int16, each sum takes two neighbouring products."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        if left == _FLOATS:
            return _call_on_floats(builder, "fmuladd", values[1], values[2], values[0])
        # LLVM knows this pattern as one instruction: twice the products of a float32 one.
        wide = ir.VectorType(_I32, _SHORTS.lanes)
        products = builder.mul(builder.sext(values[1], wide), builder.sext(values[2], wide))
        even, odd = (_pick(builder, products, range(i, _SHORTS.lanes, 2)) for i in (0, 1))
        return builder.add(values[0], builder.add(even, odd))

    return sums(sums, left, left), generate


@intrinsic
def as_floats(_: Any, sums: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return values[0] if sums == _FLOATS else builder.sitofp(values[0], _FLOATS.llvm)

    return _FLOATS(sums), generate


@intrinsic
def exp(_: Any, vector: Any) -> Any:
    """Of floats that are at most 80. It stops falling at exp(-60), clear of slow subnormals."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        def constant(number: float, vector: Vector = _FLOATS) -> Any:
            return vector.llvm([number] * FLOAT_LANES)

        floor = constant(-60.0)
        x = builder.select(builder.fcmp_ordered("<", values[0], floor), floor, values[0])
        # exp(x) = 2^n exp(rest), where the rest is small enough for a short Taylor series.
        n = _call_on_floats(builder, "rint", builder.fmul(x, constant(1.4426950408889634)))
        rest = _call_on_floats(builder, "fmuladd", n, constant(-0.6931471805599453), x)
        series = constant(1 / 5040)
        for factorial in (720, 120, 24, 6, 2, 1, 1):
            series = _call_on_floats(builder, "fmuladd", series, rest, constant(1 / factorial))
        exponent = builder.add(builder.fptosi(n, _INTEGERS.llvm), constant(127, _INTEGERS))
        power = builder.bitcast(builder.shl(exponent, constant(23, _INTEGERS)), _FLOATS.llvm)
        return builder.fmul(series, power)

    return _FLOATS(_FLOATS), generate
