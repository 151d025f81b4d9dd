"""The arrays that stages hand to each other."""

from typing import Any, NamedTuple

import numpy as np
from numba import types
from numpy import uint64

from fastbow.kernels.intrinsics import (
    larger,
    load_8,
    load_slices,
    smaller,
    store_8,
)
from fastbow.kernels.jit import inline
from fastbow.kernels.vectors import FEW_LANES, I64, LANES, written_in_ir

# Spare elements after every buffer of ours, so that wide loads and stores need no tail case.
SLACK = 5 * LANES
BATCH = 256

# Every `Words.text` starts with these bytes, for words that the documents do not spell out.
PREAMBLE = " \N{REPLACEMENT CHARACTER}".encode().ljust(8)
FIRST_BYTE = len(PREAMBLE)
PADDING_AT = 0
REPLACEMENT_AT = 1
SPACE = ord(" ")
SIZE_BY_FIRST_BYTE = np.repeat(np.arange(1, 5, dtype=uint64), [0xC0, 0x20, 0x10, 0x10])

# A column matrix is uint32, (longest width, words): [w - 1, i] is the n-gram of width w at word i.
UNKNOWN = 0xFFFFFFFE  # an n-gram that has no column
NO_NGRAM = 0xFFFFFFFF  # too few words are left in the run


class Words(NamedTuple):
    """The words (or characters) of some documents. Word i is `text[starts[i]:ends[i]]`."""

    text: np.ndarray  # uint8, with SLACK
    starts: np.ndarray  # uint32, (words,)
    ends: np.ndarray  # uint32, (words,)
    document_ends: np.ndarray  # int64, (documents,): how many words come up to the end of each
    run_ends: np.ndarray  # int64: the same for the runs of words that no n-gram may leave


class Batch(NamedTuple):
    """Scratch for up to BATCH lookups in progress."""

    lows: np.ndarray  # uint64: the first half of each key
    highs: np.ndarray  # uint64: the second
    hashes: np.ndarray  # uint32
    heads: np.ndarray  # uint32
    matches: np.ndarray  # uint8
    doubts: np.ndarray  # uint8


class Rows(NamedTuple):
    """A block's part of a sparse matrix."""

    indices: np.ndarray  # int32
    counts: np.ndarray  # int32
    splits: np.ndarray  # int64, (documents + 1,)


def for_kernel(array: Any, dtype: Any) -> np.ndarray:
    """An outside array in the one form that kernels are compiled for."""
    array = np.ascontiguousarray(array, dtype)
    return array if array.flags.behaved else array.copy()


@written_in_ir(types.uint64)
def low_bits(builder: Any, count: Any) -> Any:
    """A mask of the lowest `count` bits; none if it is negative, all if it is 64 or more."""
    count = builder.select(builder.icmp_signed("<", count, I64(0)), I64(0), count)
    mask = builder.sub(builder.shl(I64(1), builder.and_(count, I64(63))), I64(1))
    all_or_some = builder.sext(builder.icmp_signed(">=", count, I64(64)), I64)
    return builder.or_(mask, all_or_some)


_ALL_BITS = uint64(2**64 - 1)
# [size], up to 16: two uint64 that keep that many bytes.
_KEY_MASKS = np.tril(np.full((17, 16), 0xFF, np.uint8), -1).view(np.uint64)


@inline
def load_16(text: np.ndarray, start: int, size: int) -> tuple[uint64, uint64]:
    """The first 16 of `size` bytes, filled up with zeros."""
    row = smaller(uint64(size), uint64(16))
    return load_8(text, start) & _KEY_MASKS[row, 0], load_8(text, start + 8) & _KEY_MASKS[row, 1]


@inline
def load_uncut(text: np.ndarray, starts: np.ndarray, batch: Batch) -> None:
    """The 16 bytes at each of up to BATCH places, into `batch.lows` and `batch.highs`."""
    count = len(starts)
    for index in range(count):
        batch.heads[index] = starts[index]
    for index in range(count, count + -count % FEW_LANES):  # so that spare lanes read a safe place
        batch.heads[index] = 0
    for index in range(0, count, FEW_LANES):
        load_slices(batch.lows, batch.highs, index, text, batch.heads)


@inline
def cut_to(size: uint64, low: uint64, high: uint64) -> tuple[uint64, uint64]:
    """Keep the first `size` of 16 bytes. Unlike the masks of `load_16`, shifts vectorize."""
    kept, dropped = size * uint64(8), uint64(128) - size * uint64(8)
    low &= ~(_ALL_BITS << kept if kept < uint64(64) else uint64(0))
    return low, high & (_ALL_BITS >> dropped if dropped < uint64(64) else uint64(0))


@inline
def copy_bytes(target: np.ndarray, at: int, text: np.ndarray, start: int, size: int) -> None:
    """Copy `size` bytes, and up to 16 more."""
    for offset in range(0, larger(size, 1), 16):
        store_8(target, at + offset, load_8(text, start + offset))
        store_8(target, at + offset + 8, load_8(text, start + offset + 8))


@inline
def end_runs(row: np.ndarray, run_ends: np.ndarray, width: int, marker: int) -> None:
    """Mark the places where an n-gram of `width` words would leave its run."""
    for end in run_ends:
        # Places that belong to an earlier, short run are due the same mark.
        for index in range(larger(end - width + 1, 0), end):
            row[uint64(index)] = marker
