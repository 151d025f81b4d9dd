"""Helpers for writing LLVM IR over vectors.

The IR names no instruction set: LLVM lowers it to AVX-512, AVX2, SSE or NEON. Accesses are
unaligned and little-endian, and are checked only under NUMBA_BOUNDSCHECK=1.
"""

from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils

from fastbow.kernels.jit import BOUNDS_CHECKS, intrinsic

LANES = 64
FEW_LANES = 16

I8, I32, I64, I128 = (ir.IntType(bits) for bits in (8, 32, 64, 128))


class Array:
    """An array argument, as seen while IR is being written. Indices are flat."""

    def __init__(self, context: Any, builder: Any, array_type: Any, value: Any) -> None:
        self._context, self._builder = context, builder
        self._array = context.make_array(array_type)(context, builder, value)
        self.element = context.get_data_type(array_type.dtype)

    def pointer(self, index: Any, count: Any, pointee: Any) -> Any:
        """Point at `count` elements from `index` on."""
        builder = self._builder
        if BOUNDS_CHECKS:
            past_end = builder.add(self._array.nitems, I64(1))
            for edge in (index, builder.add(index, count)):
                cgutils.do_boundscheck(self._context, builder, edge, past_end)
        return builder.bitcast(builder.gep(self._array.data, [index]), pointee.as_pointer())

    def load(self, index: Any, count: int) -> Any:
        """A vector of `count` elements."""
        pointer = self.pointer(index, I64(count), ir.VectorType(self.element, count))
        return self._builder.load(pointer, align=1)

    def store(self, index: Any, vector: Any) -> None:
        """Store a vector, with its lanes cut or widened to the array's type."""
        builder, count = self._builder, vector.type.count
        kind = ir.VectorType(self.element, count)
        is_narrow = vector.type.element.width < self.element.width
        vector = (builder.zext if is_narrow else builder.trunc)(vector, kind)
        builder.store(vector, self.pointer(index, I64(count), kind), align=1)


def written_in_ir(result_type: Any) -> Callable[[Callable[..., Any]], Any]:
    """Make `write(builder, *arguments)` callable in kernels. Integers arrive as 64 bits."""

    def decorate(write: Callable[..., Any]) -> Any:
        def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            def convert(kind: Any, value: Any) -> Any:
                if isinstance(kind, types.Array):
                    return Array(context, builder, kind, value)
                if members := getattr(kind, "types", None):
                    return list(map(convert, members, cgutils.unpack_tuple(builder, value)))
                return context.cast(builder, value, kind, types.int64)

            result = write(builder, *convert(signature.args[0], values[0]))
            return context.get_dummy_value() if result is None else result

        def type_call(typing_context: Any, *arguments: Any) -> Any:
            return result_type(types.StarArgTuple.from_types(arguments)), generate

        type_call.__name__, type_call.__doc__ = write.__name__, write.__doc__
        return intrinsic(type_call)

    return decorate


def call(builder: Any, name: str, result_type: Any, *arguments: Any) -> Any:
    signature = ir.FunctionType(result_type, [argument.type for argument in arguments])
    return builder.call(cgutils.get_or_insert_function(builder.module, signature, name), arguments)


def shuffle(builder: Any, vector: Any, lanes: list[int], other: Any = None) -> Any:
    """Pick `lanes`, counted through `vector` and then `other`."""
    other = vector if other is None else other
    return builder.shuffle_vector(vector, other, ir.VectorType(I32, len(lanes))(lanes))


def splat(builder: Any, value: Any, like: Any) -> Any:
    """`value` in every lane of a vector such as `like`."""
    kind = like.type
    vector = builder.insert_element(kind(None), builder.trunc(value, kind.element), I32(0))
    return shuffle(builder, vector, [0] * kind.count)


def as_mask(builder: Any, bits: Any, count: int) -> Any:
    """The lowest bits of a number, one in each lane."""
    bits = builder.trunc(bits, ir.IntType(count))
    return builder.bitcast(bits, ir.VectorType(cgutils.bool_t, count))


def as_bits(builder: Any, mask: Any) -> Any:
    return builder.zext(builder.bitcast(mask, ir.IntType(mask.type.count)), I64)


def compress(builder: Any, vector: Any, mask: Any) -> Any:
    """Move the lanes that `mask` has to the front."""
    name = f"llvm.experimental.vector.compress.v{vector.type.count}{vector.type.element}"
    return call(builder, name, vector.type, vector, mask, vector.type(ir.Undefined))
