"""Count the n-grams of a stream of documents, on every core."""

from collections.abc import Iterable, Sequence

import numpy as np

from fastbow._fit.ngram_counts import NgramCounts
from fastbow._fit.term_counts import Extent, TermCounts
from fastbow._input.documents import Documents, as_jobs, only_block
from fastbow._support.threads import Lender, run_in_order, thread_count
from fastbow._support.workspace import borrow_workspace
from fastbow._tokenize.ngram_table import NgramTable, resized
from fastbow._tokenize.scanner import Scanner
from fastbow.kernels.lookup import ADD_ALL, ADD_WANTED
from fastbow.kernels.steps import Step
from fastbow.kernels.tally import take_counted, tally_ngrams

Sieve = Sequence[Step]
"""Steps that say, in `work.wanted`, which n-grams are worth counting."""

_MOST_ENTRIES = 2**22 - 2**20  # larger tables miss the cache and the TLB on every access
_MOST_COUNTED = 2**30  # so that 32-bit counts cannot wrap, even in one more job
_MEMORY_FOR_A_SMALL_JOB = 2**24  # about the most that one adds to a tally


class _Tally:
    """One thread's counts, by id."""

    def __init__(self, scanner: Scanner, sieve: Sieve | None) -> None:
        self._scanner, self._table = scanner, NgramTable()
        self._counts = np.zeros(2 * self._table.capacity, np.uint64)
        self._arguments = scanner.widths, self._table.ids_given, np.zeros(1, np.int64)
        self._counted = 0
        finding = self._table.finding(scanner.longest, ADD_WANTED if sieve else ADD_ALL)
        self._first_steps = [*(sieve or ()), finding, *scanner.after_matrix]

    def add(self, job: Documents) -> Extent:
        # Made anew, since a step that the tally held would keep it alive in a cycle.
        tallying = tally_ngrams(*self._arguments, self._counts, help=self._extend)
        with borrow_workspace() as workspace:
            self._scanner.runner([*self._first_steps, tallying])(job, workspace)
            extent = Extent(job.rows, workspace["ngrams"])
        self._counted += extent.documents + extent.ngrams
        return extent

    def _extend(self, workspace: object) -> tuple[np.ndarray, ...]:
        self._counts = resized(self._counts, 2 * self._table.capacity)
        return *self._arguments, self._counts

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
    counts, least = NgramCounts(memory_limit), scanner.python_block_bytes
    if block := only_block(blocks, 2 * least):
        tally = _Tally(scanner, sieve)
        counts.extent = tally.add(block)
        counts.add(tally.finish())
        return counts
    tallies = Lender(lambda: _Tally(scanner, sieve))
    threads = thread_count(threads)
    share = memory_limit * 3 // 4 // threads  # `counts` holds up to a quarter

    def count(block: Documents) -> Extent:
        tally = tallies.take()
        extent = tally.add(block)
        if tally.is_full(share):
            part, tally = tally.finish(), _Tally(scanner, sieve)
            counts.add(part)
        tallies.give_back(tally)
        return extent

    def add_documents(extent: Extent) -> None:
        counts.extent += extent

    most = least * max(share // _MEMORY_FOR_A_SMALL_JOB, 1)
    jobs = (part for job in as_jobs(blocks, threads, least) for part in job.cut(most))
    run_in_order(count, jobs, add_documents, threads)
    # Taking them one by one frees each table as soon as it is finished.
    run_in_order(lambda _: tallies.take().finish(), range(len(tallies.idle)), counts.add, threads)
    return counts
