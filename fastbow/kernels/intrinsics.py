"""Bit, byte and memory operations that Numba lacks."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils

from fastbow.kernels.jit import intrinsic
from fastbow.kernels.vectors import (
    FEW_LANES,
    I8,
    I32,
    I64,
    I128,
    LANES,
    Array,
    as_bits,
    call,
    compress,
    has_feature,
    shuffle,
    splat,
    written_in_ir,
)

_WORD_BYTES = ir.VectorType(I8, 8)


@written_in_ir(types.int64)
def trailing_zeros(builder: Any, bits: Any) -> Any:
    """The position of the lowest set bit; 64 if there is none."""
    return builder.cttz(bits, cgutils.false_bit)


@written_in_ir(types.int64)
def leading_zeros(builder: Any, bits: Any) -> Any:
    return builder.ctlz(bits, cgutils.false_bit)


@written_in_ir(types.int64)
def count_bits(builder: Any, bits: Any) -> Any:
    return builder.ctpop(bits)


@written_in_ir(types.uint64)
def swap_bytes(builder: Any, bits: Any) -> Any:
    return builder.bswap(bits)


@written_in_ir(types.uint64)
def folded_product(builder: Any, left: Any, right: Any) -> Any:
    """The two halves of the 128-bit product, xored."""
    product = builder.mul(builder.zext(left, I128), builder.zext(right, I128))
    high = builder.lshr(product, I128(64))
    return builder.trunc(builder.xor(product, high), I64)


@written_in_ir(types.uint32)
def short_product(builder: Any, left: Any, right: Any) -> Any:
    """The low 32 bits of the product. Numba's own takes 64, and so half the lanes."""
    return builder.mul(builder.trunc(left, I32), builder.trunc(right, I32))


@written_in_ir(types.int64)
def choose(builder: Any, condition: Any, if_true: Any, if_false: Any) -> Any:
    """`if_true if condition else if_false`, for a condition that a branch would mispredict."""
    choice = builder.select(cgutils.is_not_null(builder, condition), if_true, if_false)
    choice.set_metadata("unpredictable", builder.module.add_metadata([]))
    return choice


def _picker(comparison: str) -> Any:
    def pick(typing_context: Any, left: Any, right: Any) -> Any:
        kind = typing_context.unify_types(types.unliteral(left), types.unliteral(right))

        def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            compare = builder.icmp_signed if kind.signed else builder.icmp_unsigned
            return builder.select(compare(comparison, *values), *values)

        return kind(kind, kind), generate

    return intrinsic(pick)


# `min` and `max` of two whole numbers. Numba's own are compiled anew for each pair of types.
smaller, larger = _picker("<"), _picker(">")


@written_in_ir(types.uint64)
def load_8(builder: Any, text: Array, index: Any) -> Any:
    return builder.bitcast(text.load(index, 8), I64)


@written_in_ir(types.void)
def store_8(builder: Any, text: Array, index: Any, bits: Any) -> None:
    text.store(index, builder.bitcast(bits, _WORD_BYTES))


@written_in_ir(types.void)
def load_slices(
    builder: Any, lows: Array, highs: Array, index: Any, text: Array, starts: Array
) -> None:
    """For 16 lanes, copy the 16 bytes at `starts[i]` into the uint64 `lows[i]` and `highs[i]`."""

    def side_by_side(lanes: range) -> Any:
        if len(lanes) > 1:
            halves = side_by_side(lanes[: len(lanes) // 2]), side_by_side(lanes[len(lanes) // 2 :])
            return shuffle(builder, halves[0], list(range(2 * len(lanes))), halves[1])
        start = builder.load(starts.pointer(builder.add(index, I64(lanes[0])), I64(1), I32))
        return builder.bitcast(text.load(builder.zext(start, I64), 16), ir.VectorType(I64, 2))

    # From these two, no number has to leave its 16 bytes of a register, which is slow.
    even, odd = (side_by_side(range(first, FEW_LANES, 2)) for first in (0, 1))
    for half, target in enumerate((lows, highs)):
        picks = [lane // 2 * 2 + half + lane % 2 * FEW_LANES for lane in range(FEW_LANES)]
        target.store(index, shuffle(builder, even, picks, odd))


@written_in_ir(types.void)
def prefetch(builder: Any, address: Any) -> None:
    """Start loading a cache line. Any address is safe."""
    pointer = builder.inttoptr(address, I8.as_pointer())
    call(builder, "llvm.prefetch.p0", ir.VoidType(), pointer, I32(0), I32(3), I32(1))


@written_in_ir(types.int64)
def address_of(builder: Any, array: Array) -> Any:
    return builder.ptrtoint(array.pointer(I64(0), I64(0), I8), I64)


@written_in_ir(types.void)
def copy_from_address(builder: Any, text: Array, index: Any, address: Any, size: Any) -> None:
    source = builder.inttoptr(address, I8.as_pointer())
    cgutils.raw_memcpy(builder, text.pointer(index, size, I8), source, size, 1)


def _between(builder: Any, block: Any, low: Any, high: Any) -> Any:
    distance = builder.sub(block, splat(builder, low, block))
    return builder.icmp_unsigned("<=", distance, splat(builder, builder.sub(high, low), block))


@written_in_ir(types.uint64)
def bytes_in(builder: Any, text: Array, index: Any, ranges: list[Any]) -> Any:
    """A bit for each of 64 bytes that lies in one of the inclusive ranges (low, high, low, ...)."""
    block = text.load(index, LANES)
    found = ir.VectorType(cgutils.bool_t, LANES)(None)
    for low, high in zip(ranges[::2], ranges[1::2], strict=True):
        found = builder.or_(found, _between(builder, block, low, high))
    # Hidden from LLVM, which would carry the lanes across branches one by one.
    return builder.asm(ir.FunctionType(I64, [I64]), "", "=r,0", [as_bits(builder, found)], False)


def _load_block(builder: Any, text: Array, index: Any, lower: Any) -> Any:
    block = text.load(index, LANES)
    capital = _between(builder, block, I64(ord("A")), I64(ord("Z")))
    lowered = builder.or_(block, splat(builder, builder.shl(lower, I64(5)), block))
    return builder.select(capital, lowered, block)


@written_in_ir(types.void)
def copy_block(builder: Any, target: Array, at: Any, text: Array, index: Any, lower: Any) -> None:
    """Copy 64 bytes, with A to Z in lower case if `lower` is true."""
    target.store(at, _load_block(builder, text, index, lower))


@written_in_ir(types.void)
def compress_block(
    builder: Any, target: Array, at: Any, text: Array, index: Any, lower: Any, kept: Any
) -> None:
    """As `copy_block`, with the bytes at the bits `kept` moved to the front."""
    target.store_chosen(at, _load_block(builder, text, index, lower), kept)


@written_in_ir(types.int64)
def append_positions(builder: Any, bits: Any, base: Any, positions: Array, at: Any) -> Any:
    """Store `base` plus the place of each set bit, and up to 32 more uint32. Returns the end."""
    count, lanes = builder.ctpop(bits), list(range(LANES))

    def shifted(first: int, places: Any) -> Any:
        start = builder.add(splat(builder, base, places), splat(builder, I64(first), places))
        return builder.add(places, start)

    if not has_feature("avx512vbmi2"):
        positions.store_by_eights(at, bits, LANES, shifted)
        return builder.add(at, count)
    places = compress(builder, ir.VectorType(I8, LANES)(lanes), bits)

    def store_half(first: int) -> None:
        half = shuffle(builder, places, lanes[first : first + 32])
        wide = shifted(0, builder.zext(half, ir.VectorType(I32, 32)))
        positions.store(builder.add(at, I64(first)), wide)

    store_half(0)
    with cgutils.if_unlikely(builder, builder.icmp_unsigned(">", count, I64(32))):
        store_half(32)
    return builder.add(at, count)
