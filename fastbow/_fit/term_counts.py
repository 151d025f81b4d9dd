"""Terms with their counts: sorted, summed and partitioned."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from fastbow._input.terms import Terms, offsets_of
from fastbow._support.threads import run_in_order
from fastbow.kernels.layout import SLACK, for_kernel
from fastbow.kernels.radix_sort import (
    RADIX,
    assign_partitions,
    gather_terms,
    sort_terms,
    unsorted_group,
)

_SORTING_JOBS = 16
_SMALLEST_SORTING_JOB = 2**14


@dataclass(frozen=True)
class Extent:
    """How much text has been counted."""

    documents: int = 0
    ngrams: int = 0

    def __add__(self, other: "Extent") -> "Extent":
        return Extent(self.documents + other.documents, self.ngrams + other.ngrams)


@dataclass(frozen=True)
class TermCounts:
    terms: Terms
    counts: np.ndarray  # int64, (terms, 2): occurrences and documents

    @classmethod
    def concatenate(cls, parts: Sequence["TermCounts"]) -> "TermCounts":
        if len(parts) == 1:
            return parts[0]
        text = np.concatenate([*(part.terms.content for part in parts), np.zeros(SLACK, np.uint8)])
        offsets = offsets_of(np.diff(part.terms.offsets) for part in parts)
        counts = np.concatenate([np.empty((0, 2), np.int64), *(part.counts for part in parts)])
        return cls(Terms(text, offsets), counts)

    def __len__(self) -> int:
        return len(self.counts)

    @property
    def occurrences(self) -> np.ndarray:
        return self.counts[:, 0]

    @property
    def documents(self) -> np.ndarray:
        return self.counts[:, 1]

    @property
    def nbytes(self) -> int:
        return int(self.terms.offsets[-1]) + self.terms.offsets.nbytes + self.counts.nbytes

    def within(self, low: float, high: float) -> np.ndarray:
        """The indices of the terms that are in `low` to `high` documents."""
        documents = self.documents
        return ((documents >= low) & (documents <= high)).nonzero()[0]

    def take(self, indices: np.ndarray, repeats: np.ndarray | None = None) -> "TermCounts":
        """The terms at distinct `indices`. One marked as a repeat adds to the one before it."""
        if repeats is None:
            repeats = np.zeros(len(indices), bool)
        count = len(indices) - int(np.count_nonzero(repeats))
        text, offsets = np.empty(len(self.terms.text), np.uint8), np.empty(count + 1, np.int64)
        counts = np.zeros((count, 2), np.int64)
        old = self.terms.text, self.terms.offsets, for_kernel(self.counts, np.int64)
        gather_terms(*old, np.ascontiguousarray(indices, np.int64), repeats, text, offsets, counts)
        text.resize(offsets[-1] + SLACK, refcheck=False)
        return TermCounts(Terms(text, offsets), counts)

    def totals(self, threads: int | None = 1) -> "TermCounts":
        """Each term once, in byte order, with the sums of its counts."""
        return self.take(*_sorted_order(self.terms, threads))

    def partition(self, count: int, seed: int) -> list["TermCounts"]:
        """Split by a hash of the term, so that equal terms meet. Seeds give unrelated splits."""
        numbers = self._partition_numbers(count, seed)
        grouped = self.take(np.argsort(numbers, kind="stable"))
        edges = offsets_of([np.bincount(numbers, minlength=count)])
        return [grouped._slice(first, last) for first, last in itertools.pairwise(edges)]

    def piece(self, number: int, count: int, seed: int) -> "TermCounts":
        """One of `partition(count, seed)`."""
        return self.take(np.flatnonzero(self._partition_numbers(count, seed) == number))

    def _partition_numbers(self, count: int, seed: int) -> np.ndarray:
        numbers = np.empty(len(self), np.uint16)
        assign_partitions(self.terms.text, self.terms.offsets, count, seed, numbers)
        return numbers

    def _slice(self, first: int, last: int) -> "TermCounts":
        offsets = self.terms.offsets[first : last + 1]
        text = self.terms.text[offsets[0] : offsets[-1] + SLACK]
        return TermCounts(Terms(text, offsets - offsets[0]), self.counts[first:last])


def _sorted_order(terms: Terms, threads: int | None) -> tuple[np.ndarray, np.ndarray]:
    """The indices in byte order, and whether each is a repeat of the one before."""
    items, everything = unsorted_group(len(terms))
    spare, repeats = np.empty_like(items), np.zeros(len(terms), bool)

    def sort(groups: np.ndarray, smallest: int = 0) -> np.ndarray:
        stack = np.empty(
            (sum(high - low for low, high, _ in groups.tolist()) // 2 + 2, 3), np.int64
        )
        stack[: len(groups)] = groups
        work = stack, len(groups), smallest, spare, np.empty(RADIX, np.int64)
        return stack[len(stack) - sort_terms(terms.text, terms.offsets, items, repeats, *work) :]

    job_size = max(len(terms) // _SORTING_JOBS, _SMALLEST_SORTING_JOB)
    groups = sort(everything, job_size if len(terms) > job_size else 0)
    if len(groups):
        jobs = (groups[:, 1] - groups[:, 0]).cumsum() // job_size
        edges = np.flatnonzero(np.diff(jobs)) + 1
        run_in_order(sort, np.split(groups, edges), lambda _: None, threads)
    return items[:, 1].astype(np.int64), repeats
