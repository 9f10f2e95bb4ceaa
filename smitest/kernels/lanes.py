"""Explicit SIMD for Numba: eight floats that move through arithmetic together.

LLVM's auto-vectoriser cannot keep a block of accumulators in registers across a loop, and gives
up on loops that stop when *any* lane is done. These vectors are plain LLVM IR, which is split or
merged to fit whatever registers the processor has.

Lanes support ``+ - * abs min max``, lane by lane. This is the only file that uses llvmlite.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import extending, types
from numba.core import cgutils
from numba.extending import lower_builtin, models, register_model, type_callable

intrinsic: Any = extending.intrinsic  # its own annotations count the typing context
LANES = 8  # one AVX2 register of float32
_I32 = ir.IntType(32)


class Lanes(types.Type):
    def __init__(self, dtype: types.Float) -> None:
        self.dtype = dtype
        super().__init__(name=f"Lanes({dtype})")


@register_model(Lanes)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, lanes: Lanes) -> None:
        element = manager.lookup(lanes.dtype).get_value_type()
        super().__init__(manager, lanes, ir.VectorType(element, LANES))


def _define(name: Callable[..., Any], arity: int, emit: Callable[..., Any]) -> None:
    def unary(a: Any) -> Any:
        return a if isinstance(a, Lanes) else None

    def binary(a: Any, b: Any) -> Any:
        return a if isinstance(a, Lanes) and a == b else None

    type_callable(name)(lambda context: unary if arity == 1 else binary)
    lower_builtin(name, *[Lanes] * arity)(lambda context, builder, _, args: emit(builder, *args))


def _call(builder: Any, name: str, *args: Any) -> Any:
    vector = args[0].type
    suffix = f"v{LANES}{vector.element.intrinsic_name}"
    signature = ir.FunctionType(vector, [vector] * len(args))
    return builder.call(
        cgutils.get_or_insert_function(builder.module, signature, f"llvm.{name}.{suffix}"), args
    )


_define(operator.add, 2, lambda builder, a, b: builder.fadd(a, b))
_define(operator.iadd, 2, lambda builder, a, b: builder.fadd(a, b))
_define(operator.sub, 2, lambda builder, a, b: builder.fsub(a, b))
_define(operator.mul, 2, lambda builder, a, b: builder.fmul(a, b))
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


@intrinsic
def load(typing: Any, data: Any, index: Any) -> Any:
    """The lanes ``data[index : index + LANES]`` of a pointer."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        vector = context.get_value_type(signature.return_type)
        return builder.load(_address(builder, args[0], args[1], vector), align=4, typ=vector)

    return Lanes(data.dtype)(data, types.intp), emit


@intrinsic
def store(typing: Any, data: Any, index: Any, lanes: Any) -> Any:
    """Set ``data[index : index + LANES]`` of a pointer."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        builder.store(args[2], _address(builder, args[0], args[1], args[2].type), align=4)
        return context.get_dummy_value()

    return types.none(data, types.intp, Lanes(data.dtype)), emit


@intrinsic
def splat(typing: Any, value: Any) -> Any:
    """One value in every lane."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        empty = ir.Constant(context.get_value_type(signature.return_type), ir.Undefined)
        first = builder.insert_element(empty, args[0], _I32(0))
        return builder.shuffle_vector(first, empty, ir.Constant(ir.VectorType(_I32, LANES), None))

    return Lanes(value)(value), emit


@intrinsic
def multiply_add(typing: Any, a: Any, b: Any, c: Any) -> Any:
    """``a * b + c``, fused where the processor can."""
    return a(a, a, a), lambda context, builder, _, args: _call(builder, "fmuladd", *args)


@intrinsic
def count_less(typing: Any, a: Any, b: Any) -> Any:
    """The number of lanes in which ``a < b``."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        bits = builder.bitcast(builder.fcmp_ordered("<", *args), ir.IntType(LANES))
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
        terms = [builder.extract_element(args[0], _I32(lane)) for lane in range(LANES)]
        terms = [context.cast(builder, term, lanes.dtype, types.float64) for term in terms]
        while len(terms) > 1:
            terms = [builder.fadd(a, b) for a, b in zip(terms[::2], terms[1::2], strict=True)]
        return terms[0]

    return types.float64(lanes), emit
