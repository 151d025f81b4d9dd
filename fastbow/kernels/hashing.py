"""Stage 4 without a vocabulary: hash n-grams to columns. These columns never change."""

import numpy as np
from numpy import int64, uint64

from fastbow.kernels.intrinsics import folded_product
from fastbow.kernels.jit import direct_kernel, inline, kernel
from fastbow.kernels.layout import NO_NGRAM, Words, end_runs, load_16

# Fractional parts of the square roots of 2, 3, 5 and 7.
_ROOT_2 = uint64(0x6A09E667F3BCC908)
_ROOT_3 = uint64(0xBB67AE8584CAA73B)
_ROOT_5 = uint64(0x3C6EF372FE94F82B)
_ROOT_7 = uint64(0xA54FF53A5F1D36F1)
_HALF = uint64(32)
_MAX_COUNT = 0xFFFFFFFF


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


@direct_kernel
def hash_columns(
    words: Words, bins: int, first_column: int, hashes: np.ndarray, columns: np.ndarray
) -> None:
    """Fill a column matrix. `hashes` is uint64 scratch, (2, words)."""
    text, starts, ends = words.text, words.starts, words.ends
    of_words, of_ngrams = hashes[0], hashes[1]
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
        end_runs(row, words.run_ends, level + 1, NO_NGRAM)


@kernel
def count_bins(columns: np.ndarray, counts: np.ndarray) -> None:
    """Add a column matrix to `counts`, uint32 (bins + 1,); the last is for NO_NGRAM."""
    spare = uint64(len(counts) - 1)
    for level in range(len(columns)):
        for column in columns[level]:
            index = min(uint64(column), spare)
            counts[index] += counts[index] != _MAX_COUNT


@kernel
def look_up_bins(columns: np.ndarray, chosen: np.ndarray, passed: np.ndarray) -> None:
    """Look each column up in the bitmap `chosen`, whose last byte is for NO_NGRAM."""
    spare = uint64(len(chosen) - 1)
    for level in range(len(columns)):
        for word in range(columns.shape[1]):
            column = columns[level, word]
            passed[level, word] = chosen[min(uint64(column >> 3), spare)] >> (column & 7) & 1
