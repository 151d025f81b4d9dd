"""Many byte strings in one buffer, with or without their counts."""

import bisect
import itertools
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from fastbow.documents import Documents, locate, spans_between
from fastbow.kernels.layout import SLACK, for_kernel
from fastbow.kernels.locate import copy_spans
from fastbow.kernels.terms import RADIX, assign_partitions, gather_terms, sort_terms, unsorted_group
from fastbow.threads import run_in_order

if TYPE_CHECKING:
    import pyarrow as pa

_SORTING_JOBS = 16
_SMALLEST_SORTING_JOB = 2**14


def encode(term: str | bytes) -> bytes:
    """Bytes that are not UTF-8 travel in a `str` as lone surrogates, as in file names."""
    return term.encode("utf-8", "surrogateescape") if isinstance(term, str) else term


def decode(term: bytes) -> str:
    return term.decode("utf-8", "surrogateescape")


def offsets_of(sizes: Iterable[np.ndarray]) -> np.ndarray:
    offsets = np.concatenate([np.zeros(1, np.int64), *sizes])
    return offsets.cumsum(out=offsets)


@dataclass(frozen=True)
class Terms:
    text: np.ndarray  # uint8, with SLACK
    offsets: np.ndarray  # int64, (terms + 1,), from 0

    @classmethod
    def allocate(cls, offsets: np.ndarray) -> "Terms":
        return cls(np.zeros(offsets[-1] + SLACK, np.uint8), offsets)

    @classmethod
    def copy_of(cls, documents: Documents) -> "Terms":
        terms = cls.allocate(offsets_of([documents.spans[:, 1]]))
        copy_spans(documents.spans, terms.text)
        return terms

    @classmethod
    def of(cls, strings: Iterable[str | bytes]) -> "Terms":
        return cls.copy_of(locate(tuple(map(encode, strings))))

    @classmethod
    def checked(cls, text: np.ndarray, offsets: np.ndarray) -> "Terms":
        """Copy arrays that come from outside."""
        if (text.dtype, text.ndim, offsets.dtype, offsets.ndim) != (np.uint8, 1, np.int64, 1):
            raise ValueError("the terms have the wrong type or shape")
        if offsets[0] != 0 or offsets[-1] != len(text) or (offsets[1:] <= offsets[:-1]).any():
            raise ValueError("the terms' offsets do not rise from 0 to the end of their text")
        terms = cls.allocate(offsets.copy())
        terms.content[:] = text
        return terms

    def __len__(self) -> int:
        return len(self.offsets) - 1

    def __reduce__(self) -> tuple[object, ...]:
        # Unpickled arrays can be read-only or mapped; kernels get fresh ones.
        return Terms.checked, (self.content, self.offsets)

    @property
    def content(self) -> np.ndarray:
        return self.text[: self.offsets[-1]]

    def documents(self) -> Documents:
        spans = spans_between(self.text.ctypes.data, self.offsets)
        return Documents(spans, int(self.offsets[-1]), self.text)

    def to_arrow(self) -> "pa.LargeBinaryArray":
        import pyarrow as pa

        buffers = [None, pa.py_buffer(self.offsets), pa.py_buffer(self.text)]
        return pa.LargeBinaryArray.from_buffers(pa.large_binary(), len(self), buffers)

    def to_bytes(self) -> list[bytes]:
        content = self.content.tobytes()
        return [content[start:end] for start, end in itertools.pairwise(self.offsets.tolist())]

    def to_list(self) -> list[str]:
        if not self.content.all():
            return list(map(decode, self.to_bytes()))
        return decode(np.insert(self.content, self.offsets[1:], 0).tobytes()).split("\0")[:-1]

    def sorted_order(self, threads: int | None) -> tuple[np.ndarray, np.ndarray]:
        """The indices in byte order, and whether each is a repeat of the one before."""
        items, everything = unsorted_group(len(self))
        spare, repeats = np.empty_like(items), np.zeros(len(self), bool)

        def sort(groups: np.ndarray, smallest: int = 0) -> np.ndarray:
            stack = np.empty(
                (sum(high - low for low, high, _ in groups.tolist()) // 2 + 2, 3), np.int64
            )
            stack[: len(groups)] = groups
            work = stack, len(groups), smallest, spare, np.empty(RADIX, np.int64)
            return stack[len(stack) - sort_terms(self.text, self.offsets, items, repeats, *work) :]

        job_size = max(len(self) // _SORTING_JOBS, _SMALLEST_SORTING_JOB)
        groups = sort(everything, job_size if len(self) > job_size else 0)
        if len(groups):
            jobs = (groups[:, 1] - groups[:, 0]).cumsum() // job_size
            edges = np.flatnonzero(np.diff(jobs)) + 1
            run_in_order(sort, np.split(groups, edges), lambda _: None, threads)
        return items[:, 1].astype(np.int64), repeats

    def find(self, term: bytes) -> int:
        """The index of `term` among sorted terms, or -1."""
        index = bisect.bisect_left(range(len(self)), term, key=self._bytes_of)
        return index if index < len(self) and self._bytes_of(index) == term else -1

    def _bytes_of(self, index: int) -> bytes:
        return self.text[self.offsets[index] : self.offsets[index + 1]].tobytes()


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
        return self.take(*self.terms.sorted_order(threads))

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
