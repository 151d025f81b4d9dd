"""Several float32 as one value. Sixteen are a cache line, and one or a few registers.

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

WIDTH, NARROW_WIDTH = FEW_LANES, 4


class Lanes(types.Type):
    def __init__(self, count: int) -> None:
        self.count, self.vector = count, ir.VectorType(ir.FloatType(), count)
        super().__init__(f"Lanes{count}")


@register_model(Lanes)
class _InRegisters(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: Lanes) -> None:
        super().__init__(manager, kind, kind.vector)


def _operation(write: Callable[..., Any], result_type: Any = None) -> Any:
    """Make `write(builder, *vectors)` callable in kernels. A number arrives in every lane."""

    def lanes_among(kinds: Any) -> Lanes:
        return next(kind for kind in kinds if isinstance(kind, Lanes))

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        def as_vector(place: int, kind: Any) -> Any:
            value = builder.extract_value(values[0], place)
            if isinstance(kind, Lanes):
                return value
            number = context.cast(builder, value, kind, types.float32)
            blank = lanes_among(signature.args[0]).vector(None)
            first = builder.insert_element(blank, number, I32(0))
            return shuffle(builder, first, [0] * blank.type.count)

        return write(builder, *(as_vector(*each) for each in enumerate(signature.args[0])))

    def type_call(typing_context: Any, *arguments: Any) -> Any:
        result = result_type or lanes_among(arguments)
        return result(types.StarArgTuple.from_types(arguments)), generate

    return intrinsic(type_call)


def _zeros(kind: Lanes) -> Any:
    return intrinsic(lambda typing_context: (kind(), lambda *_: kind.vector(None)))


def _llvm(name: str) -> Any:
    def write(builder: Any, *vectors: Any) -> Any:
        kind = vectors[0].type
        return call(builder, f"llvm.{name}.v{kind.count}f32", kind, *vectors)

    return _operation(write)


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

zeros, narrow_zeros = _zeros(Lanes(WIDTH)), _zeros(Lanes(NARROW_WIDTH))
every = _operation(lambda builder, number, like: number)
multiply_add, absolute = _llvm("fmuladd"), _llvm("fabs")
if_positive = _operation(
    lambda builder, test, then, otherwise: builder.select(
        builder.fcmp_ordered(">", test, test.type(None)), then, otherwise
    )
)
nonzero_bits = _operation(
    lambda builder, vector: as_bits(builder, builder.fcmp_ordered("!=", vector, vector.type(None))),
    types.int64,
)


@intrinsic
def load(typing_context: Any, array: Any, index: Any, like: Any) -> Any:
    """As many elements as `like` has, from a flat `index` on."""

    def generate(context: Any, builder: Any, _: Any, values: Any) -> Any:
        return Array(context, builder, array, values[0]).load(values[1], like.count)

    return like(array, types.int64, like), generate


@intrinsic
def store(typing_context: Any, array: Any, index: Any, lanes: Any) -> Any:
    def generate(context: Any, builder: Any, _: Any, values: Any) -> Any:
        Array(context, builder, array, values[0]).store(values[1], values[2])
        return context.get_dummy_value()

    return types.void(array, types.int64, lanes), generate
