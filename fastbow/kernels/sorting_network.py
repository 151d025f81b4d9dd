"""Gather, sort and count the keys of one row, in vectors. Keys are uint16 or uint32."""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numpy import uint64

from fastbow.kernels.jit import inline
from fastbow.kernels.layout import NO_NGRAM
from fastbow.kernels.vectors import (
    FEW_LANES,
    I32,
    I64,
    LANES,
    Array,
    as_bits,
    shuffle,
    splat,
    written_in_ir,
)

_PLACES = ir.VectorType(I32, FEW_LANES)(list(range(FEW_LANES)))


@inline
def sort_keys(keys: np.ndarray, count: int) -> None:
    """A bitonic network, with no branch on the data. Sets every bit of the next 64 keys."""
    for lane in range(LANES):
        keys[uint64(count + lane)] = NO_NGRAM
    if count <= FEW_LANES:
        _sort_few(keys, 0)
        return
    for block in range(0, count, LANES):
        _sort_block(keys, block)
    span = LANES
    while span < count:
        # Blocks past the end would hold the largest keys and never move, so they are left out.
        for block in range(span, count, LANES):
            if block & span:
                _order_mirrored_blocks(keys, block ^ (2 * span - LANES), block)
        distance = span // 2
        while distance >= LANES:
            for block in range(distance, count, LANES):
                if block & distance:
                    _order_blocks(keys, block - distance, block)
            distance //= 2
        for block in range(0, count, LANES):
            _sort_bitonic_block(keys, block)
        span *= 2


@written_in_ir(types.uint64)
def keys_below(builder: Any, keys: Array, index: Any, limit: Any) -> Any:
    """A bit for each of 16 keys that is below `limit`."""
    vector = keys.load(index, FEW_LANES)
    return as_bits(builder, builder.icmp_unsigned("<", vector, splat(builder, limit, vector)))


@written_in_ir(types.uint64)
def run_ends(builder: Any, keys: Array, index: Any) -> Any:
    """A bit for each of 16 keys that differs from the next."""
    these, following = (keys.load(builder.add(index, I64(step)), FEW_LANES) for step in (0, 1))
    return as_bits(builder, builder.icmp_unsigned("!=", these, following))


@written_in_ir(types.void)
def copy_keys(builder: Any, target: Array, at: Any, keys: Array, index: Any, bits: Any) -> None:
    """Of 16 keys, copy those at `bits`, and then anything, up to 16 in all."""
    target.store_chosen(at, builder.zext(keys.load(index, FEW_LANES), _PLACES.type), bits)


@written_in_ir(types.void)
def copy_places(builder: Any, target: Array, at: Any, index: Any, bits: Any) -> None:
    """The same with the keys' places."""
    target.store_chosen(at, builder.add(_PLACES, splat(builder, index, _PLACES)), bits)


def _ordered(builder: Any, left: Any, right: Any) -> tuple[Any, Any]:
    less = builder.icmp_unsigned("<", left, right)
    return builder.select(less, left, right), builder.select(less, right, left)


def _order_lanes(builder: Any, vector: Any, distance: int) -> Any:
    """One step of a sorting network: order each lane with lane `index ^ distance`."""
    count = vector.type.count
    partners = [lane ^ distance for lane in range(count)]
    low, high = _ordered(builder, vector, shuffle(builder, vector, partners))
    picks = [lane + count * (lane > partner) for lane, partner in enumerate(partners)]
    return shuffle(builder, low, picks, high)


def _sort_bitonic(builder: Any, vector: Any, span: int) -> Any:
    while span := span // 2:
        vector = _order_lanes(builder, vector, span)
    return vector


def _sort_lanes(builder: Any, keys: Array, index: Any, count: int) -> None:
    vector = keys.load(index, count)
    for level in range(count.bit_length() - 1):
        vector = _sort_bitonic(builder, _order_lanes(builder, vector, (2 << level) - 1), 1 << level)
    keys.store(index, vector)


@written_in_ir(types.void)
def _sort_few(builder: Any, keys: Array, index: Any) -> None:
    _sort_lanes(builder, keys, index, FEW_LANES)


@written_in_ir(types.void)
def _sort_block(builder: Any, keys: Array, index: Any) -> None:
    _sort_lanes(builder, keys, index, LANES)


@written_in_ir(types.void)
def _sort_bitonic_block(builder: Any, keys: Array, index: Any) -> None:
    """Sort 64 keys that rise and then fall, or are a rotation of that."""
    keys.store(index, _sort_bitonic(builder, keys.load(index, LANES), LANES))


def _exchange(builder: Any, keys: Array, first: Any, second: Any, lanes: list[int]) -> None:
    left, right = keys.load(first, LANES), keys.load(second, LANES)
    low, high = _ordered(builder, left, shuffle(builder, right, lanes))
    keys.store(first, low)
    keys.store(second, shuffle(builder, high, lanes))


@written_in_ir(types.void)
def _order_blocks(builder: Any, keys: Array, first: Any, second: Any) -> None:
    """Lane by lane, put the smaller key in the first block and the larger in the second."""
    _exchange(builder, keys, first, second, list(range(LANES)))


@written_in_ir(types.void)
def _order_mirrored_blocks(builder: Any, keys: Array, first: Any, second: Any) -> None:
    """As `_order_blocks`, with the second block's lanes taken from the end."""
    _exchange(builder, keys, first, second, list(reversed(range(LANES))))
