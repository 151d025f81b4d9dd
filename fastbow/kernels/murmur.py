"""Stage 4 as scikit-learn hashes: MurmurHash3 (x86, 32 bits, seed 0) of each n-gram's bytes."""

import numpy as np
from numpy import int32, int64, uint32, uint64

from fastbow.kernels.intrinsics import choose
from fastbow.kernels.jit import inline, kernel
from fastbow.kernels.layout import NO_NGRAM, SPACE, Words, copy_bytes, end_runs, load_16

_HALF = uint64(32)


@inline
def _rotate(bits: uint32, count: int) -> uint32:
    return uint32(uint32(bits) << count | uint32(bits) >> 32 - count)


@inline
def _absorb(state: uint32, block: uint32, size: int) -> uint32:
    """Take in four bytes, of which `size` are left in the text and the rest are zero."""
    state = uint32(state ^ _rotate(uint32(block) * 0xCC9E2D51, 15) * 0x1B873593)
    return uint32(choose(size >= 4, _rotate(state, 13) * 5 + 0xE6546B64, state))


@inline
def _murmur(text: np.ndarray, start: int, size: int) -> int32:
    state = uint32(0)
    left = size
    while True:
        low, high = load_16(text, start, left)
        state = _absorb(_absorb(state, low, left), low >> _HALF, left - 4)
        state = _absorb(_absorb(state, high, left - 8), high >> _HALF, left - 12)
        if left <= 16:
            break
        start += 16
        left -= 16
    state = uint32(state ^ size)
    state = uint32((state ^ state >> 16) * 0x85EBCA6B)
    state = uint32((state ^ state >> 13) * 0xC2B2AE35)
    return int32(state ^ state >> 16)


@kernel
def murmur_columns(
    words: Words,
    widths: np.ndarray,
    gap: int,
    bins: int,
    signed: bool,
    joined: np.ndarray,
    offsets: np.ndarray,
    columns: np.ndarray,
) -> None:
    """Fill the rows `widths` of a column matrix, with `gap` spaces (0 or 1) between words.

    If `signed`, a column is doubled, and odd where the n-gram counts as -1.
    `joined` (uint8) and `offsets` (int64, words + 1) are scratch.
    """
    count = len(words.starts)
    at = 0
    for word in range(count):
        size = int64(words.ends[word] - words.starts[word])
        offsets[word] = at
        copy_bytes(joined, at, words.text, words.starts[word], size)
        joined[uint64(at + size)] = SPACE
        at += size + gap
    offsets[count] = at
    for width in widths:
        row = columns[width - 1]
        for word in range(count - width + 1):
            start = offsets[word]
            row[word] = _murmur(joined, start, offsets[uint64(word + width)] - gap - start)
        for word in range(count):
            value = int64(int32(row[word]))
            # Exact below 2**53, and unlike integer division it vectorizes.
            column = abs(value) - int64(abs(value) / bins) * bins
            row[word] = 2 * column + (value < 0) if signed else column
        end_runs(row, words.run_ends, width, NO_NGRAM)
