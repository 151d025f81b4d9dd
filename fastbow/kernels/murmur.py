"""Stage 4 as scikit-learn hashes: MurmurHash3 (x86, 32 bits, seed 0) of each n-gram's bytes."""

import numpy as np
from numpy import int32, int64, uint8, uint32, uint64

from fastbow.kernels.intrinsics import choose, smaller
from fastbow.kernels.jit import inline
from fastbow.kernels.layout import (
    BATCH,
    NO_NGRAM,
    SPACE,
    Batch,
    Words,
    copy_bytes,
    cut_to,
    end_runs,
    load_16,
    load_uncut,
)
from fastbow.kernels.steps import step
from fastbow.kernels.views import part
from fastbow.kernels.word_bounds import total_size
from fastbow.kernels.work import Work, take, take_batch

_HALF = uint64(32)
_SHORT = 16


@inline
def _rotate(bits: uint32, count: int) -> uint32:
    return uint32(uint32(bits) << count | uint32(bits) >> 32 - count)


@inline
def _absorb(state: uint32, block: uint32, size: int) -> uint32:
    """Take in four bytes, of which `size` are left in the text and the rest are zero."""
    state = uint32(state ^ _rotate(uint32(block) * 0xCC9E2D51, 15) * 0x1B873593)
    return uint32(choose(size >= 4, _rotate(state, 13) * 5 + 0xE6546B64, state))


@inline
def _absorb_16(state: uint32, low: uint64, high: uint64, size: int) -> uint32:
    state = _absorb(_absorb(state, low, size), low >> _HALF, size - 4)
    return _absorb(_absorb(state, high, size - 8), high >> _HALF, size - 12)


@inline
def _column(state: uint32, size: int, bins: int, signed: bool) -> int32:
    state = uint32(state ^ size)
    state = uint32((state ^ state >> 16) * 0x85EBCA6B)
    state = uint32((state ^ state >> 13) * 0xC2B2AE35)
    value = int32(state ^ state >> 16)
    # Exact below 2**53, and unlike integer division it vectorizes.
    magnitude = abs(float(value))
    column = int32(magnitude - np.floor(magnitude / bins) * bins)
    return 2 * column + (value < 0) if signed else column


@inline
def _hash_slices(
    text: np.ndarray, starts: np.ndarray, ends: np.ndarray, batch: Batch, row: np.ndarray
) -> None:
    """Absorb the first 16 bytes of all slices at once, and then the rest of the few longer ones."""
    load_uncut(text, starts, batch)
    for index in range(len(starts)):
        size = int32(ends[index] - starts[index])
        low, high = cut_to(
            uint64(smaller(size, int32(_SHORT))), batch.lows[index], batch.highs[index]
        )
        row[index] = _absorb_16(uint32(0), low, high, size)
    for index in range(len(starts)):
        for start in range(starts[index] + _SHORT, ends[index], _SHORT):
            low, high = load_16(text, start, ends[index] - start)
            row[index] = _absorb_16(row[index], low, high, ends[index] - start)


@step
def join_words(work: Work, gap: int) -> None:
    """Copy words end to end, with `gap` spaces (0 or 1) between them."""
    words, at = work.words, int64(0)
    text = take(work, total_size(words) + len(words.starts), uint8)
    for word in range(len(words.starts)):
        size = int64(words.ends[word] - words.starts[word])
        copy_bytes(text, at, words.text, words.starts[word], size)
        text[uint64(at + size)] = SPACE
        words.starts[word], words.ends[word] = at, at + size
        at += size + gap
    work.words = Words(text, words.starts, words.ends, words.document_ends, words.run_ends)


@step
def murmur_columns(work: Work, levels: int, widths: np.ndarray, bins: int, signed: bool) -> None:
    """Fill the rows `widths` of a column matrix.

    If `signed`, a column is doubled, and odd where the n-gram counts as -1.
    """
    joined, batch = work.words, take_batch(work)
    work.matrix = columns = take(work, (levels, len(joined.starts)), uint32)
    for width in widths:
        count = len(joined.starts) - width + 1
        for first in range(0, count, BATCH):
            size = smaller(BATCH, count - first)
            starts, row = part(joined.starts, first, size), part(columns[width - 1], first, size)
            ends = part(joined.ends, first + width - 1, size)
            _hash_slices(joined.text, starts, ends, batch, row)
            for index in range(len(starts)):
                row[index] = _column(row[index], ends[index] - starts[index], bins, signed)
        end_runs(columns[width - 1], joined.run_ends, width, NO_NGRAM)
