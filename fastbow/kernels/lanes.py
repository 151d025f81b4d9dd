"""Sixteen float32 as one value: a cache line, and one or a few registers.

Kernels may use +, -, * and / on them, also with a number on the right.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import models, overload, register_model

from fastbow.kernels.jit import intrinsic
from fastbow.kernels.vectors import FEW_LANES, I32, Array, as_bits, call, shuffle

WIDTH = FEW_LANES
_VECTOR = ir.VectorType(ir.FloatType(), WIDTH)


class Lanes(types.Type):
    def __init__(self) -> None:
        super().__init__("Lanes")


@register_model(Lanes)
class _InRegisters(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: Lanes) -> None:
        super().__init__(manager, kind, _VECTOR)


def _operation(write: Callable[..., Any], result_type: Any = None) -> Any:
    """Make `write(builder, *vectors)` callable in kernels. A number arrives in every lane."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        def as_vector(place: int, kind: Any) -> Any:
            value = builder.extract_value(values[0], place)
            if isinstance(kind, Lanes):
                return value
            number = context.cast(builder, value, kind, types.float32)
            return shuffle(builder, builder.insert_element(_VECTOR(None), number, I32(0)), [0] * 16)

        return write(builder, *(as_vector(*each) for each in enumerate(signature.args[0])))

    def type_call(typing_context: Any, *arguments: Any) -> Any:
        return (result_type or Lanes())(types.StarArgTuple.from_types(arguments)), generate

    return intrinsic(type_call)


def _overload(symbol: Any, operation: Any) -> None:
    @overload(symbol, jit_options={"forceinline": True})
    def implement(left: Any, right: Any) -> Any:
        def apply(left: Any, right: Any) -> Any:
            return operation(left, right)

        return apply if isinstance(left, Lanes) else None


_overload(operator.add, _operation(ir.IRBuilder.fadd))
_overload(operator.sub, _operation(ir.IRBuilder.fsub))
_overload(operator.mul, _operation(ir.IRBuilder.fmul))
_overload(operator.truediv, _operation(ir.IRBuilder.fdiv))

every = _operation(lambda builder, number: number)
multiply_add = _operation(lambda builder, *abc: call(builder, "llvm.fmuladd.v16f32", _VECTOR, *abc))
absolute = _operation(lambda builder, vector: call(builder, "llvm.fabs.v16f32", _VECTOR, vector))
if_positive = _operation(
    lambda builder, test, then, otherwise: builder.select(
        builder.fcmp_ordered(">", test, _VECTOR(None)), then, otherwise
    )
)
nonzero_bits = _operation(
    lambda builder, vector: as_bits(builder, builder.fcmp_ordered("!=", vector, _VECTOR(None))),
    types.int64,
)


@intrinsic
def load(typing_context: Any, array: Any, index: Any) -> Any:
    """The 16 elements from a flat `index` on."""

    def generate(context: Any, builder: Any, _: Any, values: Any) -> Any:
        return Array(context, builder, array, values[0]).load(values[1], WIDTH)

    return Lanes()(array, types.int64), generate


@intrinsic
def store(typing_context: Any, array: Any, index: Any, lanes: Any) -> Any:
    def generate(context: Any, builder: Any, _: Any, values: Any) -> Any:
        Array(context, builder, array, values[0]).store(values[1], values[2])
        return context.get_dummy_value()

    return types.void(array, types.int64, lanes), generate
