"""Stage 4 without a vocabulary: hash n-grams to columns. These columns never change."""

import numpy as np
from numpy import int64, uint32, uint64

from fastbow.kernels.intrinsics import folded_product
from fastbow.kernels.jit import inline
from fastbow.kernels.layout import NO_NGRAM, end_runs, load_16
from fastbow.kernels.steps import step
from fastbow.kernels.work import Work, take

# Fractional parts of the square roots of 2, 3, 5 and 7.
_ROOT_2 = uint64(0x6A09E667F3BCC908)
_ROOT_3 = uint64(0xBB67AE8584CAA73B)
_ROOT_5 = uint64(0x3C6EF372FE94F82B)
_ROOT_7 = uint64(0xA54FF53A5F1D36F1)
_HALF = uint64(32)


@inline
def hash_bytes(text: np.ndarray, start: int, size: int, seed: uint64) -> uint64:
    state = seed ^ uint64(size) * _ROOT_5
    while True:
        low, high = load_16(text, start, size)
        state = folded_product(low ^ state ^ _ROOT_2, high ^ seed ^ _ROOT_3)
        if size <= 16:
            return state
        start += 16
        size -= 16


@step
def hash_columns(work: Work, levels: int, bins: int, first_column: int) -> None:
    text, starts, ends, _, run_ends = work.words
    of_words, of_ngrams = take(work, len(starts), uint64), take(work, len(starts), uint64)
    work.matrix = columns = take(work, (levels, len(starts)), uint32)
    for word in range(len(starts)):
        start = int64(starts[word])
        of_words[word] = hash_bytes(text, start, int64(ends[word]) - start, uint64(0))
    for level in range(len(columns)):
        row = columns[level]
        prefixes = of_words if level == 1 else of_ngrams
        for word in range(len(starts) - level if level else 0):
            last = of_words[uint64(word + level)]
            of_ngrams[word] = folded_product(prefixes[word] ^ _ROOT_5, last ^ _ROOT_7)
        current = of_ngrams if level else of_words
        for word in range(len(starts)):
            row[word] = first_column + int64((current[word] >> _HALF) * uint64(bins) >> _HALF)
        end_runs(row, run_ends, level + 1, NO_NGRAM)
