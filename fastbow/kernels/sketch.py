"""Count n-grams roughly, by hash bin, and tell which are worth counting exactly."""

import numpy as np
from numpy import uint8, uint32, uint64

from fastbow.kernels.intrinsics import smaller
from fastbow.kernels.keys import Seeds, hash_pair, key_words
from fastbow.kernels.layout import BATCH, end_runs
from fastbow.kernels.steps import step
from fastbow.kernels.views import part
from fastbow.kernels.work import Work, take, take_batch

_MAX_COUNT = 0xFFFFFFFF


@step
def bin_ngrams(work: Work, seeds: Seeds, levels: int, bin_count: int) -> None:
    """Make `work.matrix` the n-grams' bins. `bin_count`, a power of two, stands for no n-gram.

    Words that share their first 15 bytes share a bin, which only loosens its bound.
    """
    words, count = work.words, len(work.words.starts)
    bins, batch = take(work, (levels, count), uint32), take_batch(work)
    for first in range(0, count, BATCH):
        size = smaller(BATCH, count - first)
        key_words(words, first, seeds, batch, part(bins[0], first, size))
    for level in range(1, levels):
        row, prefixes, of_words = bins[level], bins[level - 1], bins[0]
        for word in range(count - level):
            row[word] = hash_pair(seeds, prefixes[word], of_words[uint64(word + level)])
    for level in range(levels):
        row = bins[level]
        for word in range(count):
            row[word] &= uint32(bin_count - 1)
        end_runs(row, words.run_ends, level + 1, bin_count)
    work.matrix = bins


@step
def count_bins(work: Work, counts: np.ndarray) -> None:
    """Add the bins to `counts`, uint32."""
    bins = work.matrix
    for level in range(len(bins)):
        for each in bins[level]:
            counts[each] += counts[each] != _MAX_COUNT


@step
def look_up_bins(work: Work, chosen: np.ndarray) -> None:
    """Want the n-grams whose bins are in the bitmap `chosen`, uint32."""
    bins = work.matrix
    work.wanted = wanted = take(work, bins.shape, uint8)
    for level in range(len(bins)):
        row, passed = bins[level], wanted[level]
        for word in range(len(row)):
            passed[word] = chosen[uint64(row[word] >> 5)] >> (row[word] & 31) & 1
