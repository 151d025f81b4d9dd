"""A faster, smaller fit for a capped vocabulary: count only n-grams that could make the cut.

A first pass counts n-grams by hash bin. A bin's count is an upper bound for each n-gram in it, so
the second pass skips those in bins below a threshold. If the vocabulary then fills up with terms
that all reach the threshold, nothing skipped could have entered it, and the result is exact.
"""

import os
import struct
from collections.abc import Callable, Iterable

import numpy as np

from fastbow._fit.counter import Sieve
from fastbow._fit.selection import nth_largest
from fastbow._fit.term_counts import TermCounts
from fastbow._input.documents import Documents, as_jobs
from fastbow._support.threads import Lender, run_in_order, thread_count
from fastbow._support.workspace import borrow_workspace
from fastbow._tokenize.scanner import Scanner
from fastbow.kernels.sketch import bin_ngrams, count_bins, look_up_bins
from fastbow.kernels.steps import Step

_LEAST_BINS_PER_TERM = 24
_FEWEST_BINS = 2**16
_SPARE_FACTOR = 2  # the threshold lets this many bins through for each term wanted
_LEAST_WORDS_PER_TERM = 12  # on less text, counting everything is as quick
_SAMPLE_ROWS, _MOST_SAMPLED_BYTES, _USUAL_WORD_BYTES = 64, 2**17, 6


def _bin_count(terms: int) -> int:
    return max(1 << (_LEAST_BINS_PER_TERM * terms).bit_length(), _FEWEST_BINS)


def is_worth_pruning(
    first: Documents,
    size: int,
    scanner: Scanner,
    terms: int,
    memory_limit: int,
    threads: int | None,
) -> bool:
    """`first` is the first block of `size` bytes of text."""
    sketch_bytes = _bin_count(terms) * (4 * thread_count(threads) + 16)
    repeats_a_width = len(set(scanner.widths.tolist())) < len(scanner.widths)
    if scanner.longest == 1 or repeats_a_width or sketch_bytes > min(memory_limit, 2**32):
        return False
    least = _LEAST_WORDS_PER_TERM * terms
    return size >= least > 0 and size >= least * _word_bytes(first, scanner)


def _word_bytes(block: Documents, scanner: Scanner) -> float:
    """Judging by a few texts, the bytes that go with one word."""
    sample = block.slice(0, min(block.rows, _SAMPLE_ROWS))
    if not 0 < sample.size <= _MOST_SAMPLED_BYTES:
        return _USUAL_WORD_BYTES
    with borrow_workspace() as workspace:
        scanner.runner((), whole=True)(sample, workspace)
        return sample.size / max(len(workspace["words"].starts), 1)


def choose_with_pruning(
    blocks: Iterable[Documents],
    scanner: Scanner,
    terms: int,
    threads: int | None,
    choose: Callable[[Sieve], TermCounts],
) -> TermCounts:
    """`choose` counts what a sieve lets through, and ranks the best `terms` of that."""
    bins, seeds = _bin_count(terms), struct.unpack("qq", os.urandom(16))
    binning = [bin_ngrams(seeds, scanner.longest, bins), *scanner.after_matrix]
    bounds = _count_by_bin(blocks, scanner, binning, bins, threads)
    threshold = nth_largest(bounds, _SPARE_FACTOR * terms)
    while True:
        chosen = choose([*binning, look_up_bins(_bitmap(bounds >= threshold))])
        lowest = chosen.occurrences[-1] if len(chosen) == terms else 0
        if lowest >= threshold or threshold <= 1:
            return chosen
        threshold = lowest  # the true cut is no lower, so this round is the last


def _count_by_bin(
    blocks: Iterable[Documents],
    scanner: Scanner,
    binning: list[Step],
    bins: int,
    threads: int | None,
) -> np.ndarray:
    """All widths count, so that the words and prefixes of a frequent n-gram get through too."""
    sketches = Lender(lambda: np.zeros(bins + 1, np.uint32))

    def count(block: Documents) -> None:
        sketch = sketches.take()
        with borrow_workspace() as workspace:
            scanner.runner([*binning, count_bins(sketch)])(block, workspace)
        sketches.give_back(sketch)

    jobs = as_jobs(blocks, thread_count(threads), scanner.python_block_bytes)
    run_in_order(count, jobs, lambda _: None, threads)
    bounds = np.zeros(bins, np.int64)
    for sketch in sketches.idle:
        bounds += sketch[:-1]
    return bounds


def _bitmap(chosen: np.ndarray) -> np.ndarray:
    """With a last, empty place for what is no n-gram."""
    return np.append(np.packbits(chosen, bitorder="little").view(np.uint32), np.uint32(0))
