"""Helpers for writing LLVM IR over vectors.

LLVM lowers the IR to AVX-512, AVX2, SSE or NEON. Accesses are
unaligned and little-endian, and are checked only under NUMBA_BOUNDSCHECK=1.
"""

from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils

from fastbow.kernels.jit import intrinsic
from fastbow.kernels.numba_insides import BOUNDS_CHECKS, target

LANES = 64
FEW_LANES = 16

I8, I32, I64, I128 = (ir.IntType(bits) for bits in (8, 32, 64, 128))
# For each byte, its eight places, with those of set bits first.
_SET_BITS_FIRST = b"".join(
    bytes(sorted(range(8), key=lambda place: ~bits >> place & 1)) for bits in range(256)
)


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
        """Store a vector of the array's elements."""
        pointer = self.pointer(index, I64(vector.type.count), vector.type)
        self._builder.store(vector, pointer, align=1)

    def store_chosen(self, index: Any, vector: Any, bits: Any) -> None:
        """Store the lanes at `bits`, and then anything, up to the vector's length in all."""
        builder = self._builder
        if has_feature("avx512vbmi2" if self.element == I8 else "avx512f"):
            return self.store(index, compress(builder, vector, bits))
        # LLVM would move lanes one by one. A table of orders moves eight at once.

        def reordered(first: int, places: Any) -> Any:
            return _reorder(
                builder, shuffle(builder, vector, list(range(first, first + 8))), places
            )

        self.store_by_eights(index, bits, vector.type.count, reordered)

    def store_by_eights(self, index: Any, bits: Any, lanes: int, make: Any) -> None:
        """For each 8 `bits`, store `make(first lane, places of the set bits)`, and keep as many."""
        builder, kind = self._builder, ir.VectorType(self.element, 8)
        orders = self._context.insert_const_bytes(builder.module, _SET_BITS_FIRST)
        orders = builder.bitcast(orders, ir.VectorType(I8, 8).as_pointer())
        for first in range(0, lanes, 8):
            byte = builder.and_(builder.lshr(bits, I64(first)), I64(0xFF))
            places = builder.load(builder.gep(orders, [byte]), align=1)
            self.store(index, make(first, builder.zext(places, kind)))
            index = builder.add(index, builder.ctpop(byte))


def _reorder(builder: Any, vector: Any, order: Any) -> Any:
    """A shuffle of eight lanes that is known only at run time."""
    if has_feature("avx2"):  # LLVM often misses these two instructions
        if vector.type.element == I32:
            return call(builder, "llvm.x86.avx2.permd", vector.type, vector, order)
        wide = [
            shuffle(builder, each, list(range(16)), each.type(None)) for each in (vector, order)
        ]
        moved = call(builder, "llvm.x86.ssse3.pshuf.b.128", wide[0].type, *wide)
        return shuffle(builder, moved, list(range(8)))
    moved = vector
    for lane in map(I32, range(vector.type.count)):
        value = builder.extract_element(vector, builder.extract_element(order, lane))
        moved = builder.insert_element(moved, value, lane)
    return moved


def has_feature(name: str) -> bool:
    """Whether the CPU that is compiled for has it."""
    return f"+{name}" in target()[1].split(",")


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


def as_bits(builder: Any, mask: Any) -> Any:
    return builder.zext(builder.bitcast(mask, ir.IntType(mask.type.count)), I64)


def compress(builder: Any, vector: Any, bits: Any) -> Any:
    """Move the lanes at `bits` to the front."""
    count = vector.type.count
    bits = builder.trunc(bits, ir.IntType(count))
    mask = builder.bitcast(bits, ir.VectorType(cgutils.bool_t, count))
    name = f"llvm.experimental.vector.compress.v{count}{vector.type.element}"
    return call(builder, name, vector.type, vector, mask, vector.type(ir.Undefined))
