"""Count the n-grams of a stream of documents, on every core."""

from collections.abc import Callable, Iterable

import numpy as np

from fastbow._fit.store import NgramCounts
from fastbow._fit.term_counts import Extent, TermCounts
from fastbow._input.documents import Documents, only_block
from fastbow._support.scratch import Scratch, borrow_scratch
from fastbow._support.threads import Lender, run_in_order, thread_count
from fastbow._tokenize.ngram_table import NgramTable, resized
from fastbow._tokenize.scanner import Scanner
from fastbow.kernels.layout import Words
from fastbow.kernels.tally import take_counted, tally_ngrams

Sieve = Callable[[Words, Scratch], np.ndarray]
"""Says, in uint8 shaped as a column matrix, which n-grams are worth counting."""

_MOST_ENTRIES = 2**22 - 2**17  # larger tables miss the cache and the TLB on every access
_MOST_COUNTED = 2**30  # so that 32-bit counts cannot wrap, even in one more block


class _Tally:
    """One thread's counts, by id."""

    def __init__(self, scanner: Scanner) -> None:
        self._scanner = scanner
        self._table = NgramTable()
        self._counts = np.zeros((self._table.capacity, 3), np.uint32)
        self._documents = self._counted = 0

    def add(self, block: Documents, sieve: Sieve | None) -> Extent:
        scanner, table = self._scanner, self._table
        with borrow_scratch() as scratch:
            words = scanner.scan(block, scratch)
            wanted = () if sieve is None else (sieve(words, scratch),)
            ids = table.add(words, scanner.longest, scratch, *wanted)
            if table.capacity > len(self._counts):
                self._counts = resized(self._counts, table.capacity)
            tally_ngrams(ids, scanner.widths, words.document_ends, self._documents, self._counts)
        self._documents += block.rows
        self._counted += block.rows + len(words.starts) * len(scanner.widths)
        runs = np.diff(words.run_ends, prepend=0)
        return Extent(block.rows, int((runs[:, None] - scanner.widths + 1).clip(0).sum()))

    def is_full(self, memory: int) -> bool:
        """Allows for the table, and for two copies of its terms on their way to disk."""
        table, longest = self._table, self._scanner.longest
        size = len(table) * (112 + 16 * longest) + table.spelled * 2 * longest**2
        return size > memory or len(table) > _MOST_ENTRIES or self._counted > _MOST_COUNTED

    def finish(self) -> TermCounts:
        entries = len(self._table)
        ids, counts = np.empty(entries, np.uint32), np.empty((entries, 2), np.int64)
        count = take_counted(self._counts, ids, counts)
        return TermCounts(self._table.spell(ids[:count], self._scanner.gap), counts[:count])


def count_ngrams(
    blocks: Iterable[Documents],
    scanner: Scanner,
    memory_limit: int,
    threads: int | None,
    sieve: Sieve | None = None,
) -> NgramCounts:
    counts = NgramCounts(memory_limit)
    if block := only_block(blocks):
        tally = _Tally(scanner)
        counts.extent = tally.add(block, sieve)
        counts.add(tally.finish())
        return counts
    tallies = Lender(lambda: _Tally(scanner))
    share = memory_limit * 3 // 4 // thread_count(threads)  # `counts` holds up to a quarter

    def count(block: Documents) -> Extent:
        tally = tallies.take()
        extent = tally.add(block, sieve)
        if tally.is_full(share):
            part, tally = tally.finish(), _Tally(scanner)
            counts.add(part)
        tallies.give_back(tally)
        return extent

    def add_documents(extent: Extent) -> None:
        counts.extent += extent

    run_in_order(count, blocks, add_documents, threads)
    # Taking them one by one frees each table as soon as it is finished.
    run_in_order(lambda _: tallies.take().finish(), range(len(tallies.idle)), counts.add, threads)
    return counts
