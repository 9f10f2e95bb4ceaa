"""Explicit SIMD for Numba: numbers that move through arithmetic together.

LLVM's auto-vectoriser cannot keep a block of accumulators in registers across a loop, and gives
up on loops that stop when *any* lane is done. These vectors are plain LLVM IR, which is split or
merged to fit whatever registers the processor has.

Lanes of floats support ``+ - * / abs min max``, and those of integers ``+ & >>``, lane by lane.
This is the only file that uses llvmlite.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import config, extending, types
from numba.core import cgutils
from numba.core.codegen import get_host_cpu_features
from numba.extending import lower_builtin, models, register_model, type_callable

intrinsic: Any = extending.intrinsic  # its own annotations count the typing context
LANES = 8  # one AVX2 register of float32
#: One register of float32. Such lanes are never summed, so their number changes no result.
WIDE = 16 if "+avx512f" in get_host_cpu_features() and config.CPU_FEATURES is None else 8  # type: ignore[attr-defined]
_I32 = ir.IntType(32)


class Lanes(types.Type):
    def __init__(self, dtype: types.Number, count: int) -> None:
        self.dtype, self.count = dtype, count
        super().__init__(name=f"Lanes({dtype}, {count})")


@register_model(Lanes)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, lanes: Lanes) -> None:
        element = manager.lookup(lanes.dtype).get_value_type()
        super().__init__(manager, lanes, ir.VectorType(element, lanes.count))


def _define(name: Callable[..., Any], arity: int, emit: Callable[..., Any]) -> None:
    def unary(a: Any) -> Any:
        return a if isinstance(a, Lanes) else None

    def binary(a: Any, b: Any) -> Any:
        return a if isinstance(a, Lanes) and a == b else None

    type_callable(name)(lambda context: unary if arity == 1 else binary)
    lower_builtin(name, *[Lanes] * arity)(lambda context, builder, _, args: emit(builder, *args))


def _call(builder: Any, name: str, *args: Any) -> Any:
    vector = args[0].type
    suffix = f"v{vector.count}{vector.element.intrinsic_name}"
    signature = ir.FunctionType(vector, [vector] * len(args))
    return builder.call(
        cgutils.get_or_insert_function(builder.module, signature, f"llvm.{name}.{suffix}"), args
    )


def _add(builder: Any, a: Any, b: Any) -> Any:
    return builder.add(a, b) if a.type.element == _I32 else builder.fadd(a, b)


_define(operator.add, 2, _add)
_define(operator.iadd, 2, _add)
_define(operator.sub, 2, lambda builder, a, b: builder.fsub(a, b))
_define(operator.mul, 2, lambda builder, a, b: builder.fmul(a, b))
_define(operator.truediv, 2, lambda builder, a, b: builder.fdiv(a, b))
_define(operator.and_, 2, lambda builder, a, b: builder.and_(a, b))
_define(operator.rshift, 2, lambda builder, a, b: builder.lshr(a, b))
_define(abs, 1, lambda builder, a: _call(builder, "fabs", a))
_define(min, 2, lambda builder, a, b: builder.select(builder.fcmp_ordered("<", a, b), a, b))
_define(max, 2, lambda builder, a, b: builder.select(builder.fcmp_ordered(">", a, b), a, b))


@intrinsic
def pointer(typing: Any, array: Any) -> Any:
    """A C-contiguous array's flat data, indexed with no test for negative indices.

    Use it only on a function's arguments: a pointer does not keep its array alive.
    """

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return context.make_array(array)(context, builder, args[0]).data

    return (types.CPointer(array.dtype)(array), emit) if array.layout == "C" else None


def _address(builder: Any, data: Any, index: Any, vector: Any) -> Any:
    return builder.bitcast(builder.gep(data, [index]), vector.as_pointer())


def _load(builder: Any, data: Any, index: Any, vector: Any) -> Any:
    return builder.load(_address(builder, data, index, vector), align=4, typ=vector)


def _shuffle(builder: Any, a: Any, b: Any, places: list[int]) -> Any:
    return builder.shuffle_vector(a, b, ir.Constant(ir.VectorType(_I32, len(places)), places))


def _makers(count: int) -> tuple[Any, Any]:
    """For vectors of so many lanes: ``load(data, index)`` from a pointer, and ``splat(value)``."""

    @intrinsic
    def load(typing: Any, data: Any, index: Any) -> Any:
        def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
            return _load(builder, args[0], args[1], context.get_value_type(signature.return_type))

        return Lanes(data.dtype, count)(data, types.intp), emit

    @intrinsic
    def splat(typing: Any, value: Any) -> Any:
        def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
            empty = ir.Constant(context.get_value_type(signature.return_type), ir.Undefined)
            first = builder.insert_element(empty, args[0], _I32(0))
            return _shuffle(builder, first, empty, [0] * count)

        return Lanes(value, count)(value), emit

    return load, splat


load, splat = _makers(LANES)
load_four, splat_four = _makers(4)
load_wide, splat_wide = _makers(WIDE)


@intrinsic
def gather_quad(typing: Any, data: Any, rows: Any, index: Any) -> Any:
    """The columns of ``data[rows[index : index + WIDE]]``, as four vectors. A row has four values."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        quad = ir.VectorType(context.get_value_type(data.dtype), 4)

        def row(lane: int) -> Any:
            place = builder.gep(args[1], [builder.add(args[2], args[2].type(lane))])
            start = builder.shl(builder.load(place, typ=_I32), _I32(2))
            return _load(builder, args[0], builder.zext(start, args[2].type), quad)

        def joined(parts: list[Any]) -> Any:
            while len(parts) > 1:
                places = list(range(2 * parts[0].type.count))
                pairs = zip(parts[::2], parts[1::2], strict=True)
                parts = [_shuffle(builder, a, b, places) for a, b in pairs]
            return parts[0]

        def mixed(a: Any, b: Any, pattern: tuple[int, ...]) -> Any:
            """The same pattern within every four lanes, where 4 to 7 stand for those of b."""
            places = [at + k % 4 + WIDE * (k // 4) for at in range(0, WIDE, 4) for k in pattern]
            return _shuffle(builder, a, b, places)

        a, b, c, d = (joined([row(lane) for lane in range(k, WIDE, 4)]) for k in range(4))
        halves = [(mixed(a, b, half), mixed(c, d, half)) for half in ((0, 4, 1, 5), (2, 6, 3, 7))]
        columns = [mixed(u, v, pair) for u, v in halves for pair in ((0, 1, 4, 5), (2, 3, 6, 7))]
        return context.make_tuple(builder, signature.return_type, columns)

    return types.UniTuple(Lanes(data.dtype, WIDE), 4)(data, rows, types.intp), emit


@intrinsic
def store(typing: Any, data: Any, index: Any, lanes: Any) -> Any:
    """Write the lanes to a pointer, from `index` on."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        builder.store(args[2], _address(builder, args[0], args[1], args[2].type), align=4)
        return context.get_dummy_value()

    return types.none(data, types.intp, Lanes(data.dtype, lanes.count)), emit


@intrinsic
def lanes_of(typing: Any, lanes: Any) -> Any:
    """Their values, as a tuple."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        values = [builder.extract_element(args[0], _I32(lane)) for lane in range(lanes.count)]
        return context.make_tuple(builder, signature.return_type, values)

    return types.UniTuple(lanes.dtype, lanes.count)(lanes), emit


@intrinsic
def as_floats(typing: Any, lanes: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.sitofp(args[0], context.get_value_type(signature.return_type))

    return Lanes(types.float32, lanes.count)(lanes), emit


@intrinsic
def multiply_add(typing: Any, a: Any, b: Any, c: Any) -> Any:
    """``a * b + c``, fused where the processor can."""
    return a(a, a, a), lambda context, builder, _, args: _call(builder, "fmuladd", *args)


@intrinsic
def count_less(typing: Any, a: Any, b: Any) -> Any:
    """The number of lanes in which ``a < b``."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        bits = builder.bitcast(builder.fcmp_ordered("<", *args), ir.IntType(a.count))
        return builder.zext(builder.ctpop(bits), context.get_value_type(types.intp))

    return types.intp(a, a), emit


@intrinsic
def where_less(typing: Any, a: Any, b: Any, chosen: Any, other: Any) -> Any:
    """`chosen` in the lanes where ``a < b``, and `other` elsewhere."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.select(builder.fcmp_ordered("<", *args[:2]), *args[2:])

    return a(a, a, a, a), emit


@intrinsic
def total(typing: Any, lanes: Any) -> Any:
    """The sum of the lanes, in float64."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        terms = [builder.extract_element(args[0], _I32(lane)) for lane in range(lanes.count)]
        terms = [context.cast(builder, term, lanes.dtype, types.float64) for term in terms]
        while len(terms) > 1:
            terms = [builder.fadd(a, b) for a, b in zip(terms[::2], terms[1::2], strict=True)]
        return terms[0]

    return types.float64(lanes), emit
