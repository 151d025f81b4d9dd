"""Mergeable n-gram counts, the one structure of fitting. What does not fit memory goes to disk."""

import itertools
import math
import mmap
import os
import tempfile
import threading
import weakref
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from fastbow._fit.term_counts import Extent, TermCounts
from fastbow._input.terms import Terms
from fastbow._support.atomic import naming_the_temporary_folder
from fastbow._support.threads import ForkSafeLock, run_in_order, thread_count
from fastbow.kernels.layout import SLACK

_PARTITIONS = 256
_SPLIT_SEED, _PIECE_SEED = 1, 2
_WORKING_COPIES = 4  # summing counts takes this many times their size
_MOST_SUMMED_BYTES = 2**28  # at once, so that Ctrl-C never waits long


class _SpillFile:
    """Has no name on disk, so even a killed process leaves nothing behind.

    A forked child shares the file and its position. So only the process that made it appends,
    with no buffer, and reading maps it.
    """

    def __init__(self) -> None:
        self._file = tempfile.TemporaryFile(prefix="fastbow-", buffering=0)  # noqa: SIM115
        weakref.finalize(self, self._file.close)
        self._lock = ForkSafeLock()
        self.process = os.getpid()

    def append(self, part: TermCounts) -> "_Spilled":
        arrays = part.terms.offsets, part.counts, part.terms.content
        left = memoryview(b"".join(array.data for array in arrays))
        with self._lock, naming_the_temporary_folder("Counts past memory_limit"):
            position = self._file.seek(0, os.SEEK_END)
            while left:
                left = left[self._file.write(left) :]
        return _Spilled(self, position, len(part), part.nbytes)

    def read(self, position: int, count: int, size: int) -> TermCounts:
        skipped = position % mmap.ALLOCATIONGRANULARITY
        place: dict[str, Any] = {"offset": position - skipped, "access": mmap.ACCESS_READ}
        content = np.empty(size + SLACK, np.uint8)
        with self._lock, mmap.mmap(self._file.fileno(), skipped + size, **place) as mapped:
            content[:size] = np.frombuffer(mapped, np.uint8, size, skipped)
        offsets, counts, text = np.split(content, [8 * (count + 1), 8 * (3 * count + 1)])
        return TermCounts(Terms(text, offsets.view(np.int64)), counts.view(np.int64).reshape(-1, 2))


class _Spilled(NamedTuple):
    file: _SpillFile
    position: int
    terms: int
    nbytes: int

    def read(self) -> TermCounts:
        return self.file.read(self.position, self.terms, self.nbytes)


def _read(partition: TermCounts | _Spilled) -> TermCounts:
    return partition.read() if isinstance(partition, _Spilled) else partition


class NgramCounts:
    """Occurrences and document frequencies of n-grams, in parts that may repeat a term.

    Parts stay whole while they can be summed at once. After that each is split by a hash of the
    term, to be summed a partition at a time, and goes to disk if memory is short.
    """

    def __init__(self, memory_limit: int) -> None:
        self.extent = Extent()
        self.memory_limit = memory_limit
        self._most_held = memory_limit // _WORKING_COPIES
        self._most_summed = min(self._most_held, _MOST_SUMMED_BYTES)
        self._held_bytes = 0
        self._whole: list[TermCounts] = []
        self._split: list[Sequence[TermCounts | _Spilled]] = []
        self._file: _SpillFile | None = None
        self._lock = threading.Lock()

    def add(self, part: TermCounts) -> None:
        """Threads may add at once."""
        with self._lock:
            self._whole.append(part)
            self._held_bytes += part.nbytes
            if not self._split and self._held_bytes <= self._most_summed:
                return
            parts, self._whole = self._whole, []
        while parts:
            self._keep(parts.pop().partition(_PARTITIONS, _SPLIT_SEED))

    def _keep(self, partitions: list[TermCounts]) -> None:
        with self._lock:
            if self._held_bytes <= self._most_held:
                self._split.append(partitions)
                return
            self._held_bytes -= sum(partition.nbytes for partition in partitions)
            if self._file is None or self._file.process != os.getpid():
                self._file = _SpillFile()
            file = self._file
        self._split.append([file.append(partition) for partition in partitions])

    def merged(self, other: "NgramCounts") -> "NgramCounts":
        """The counts of both, which stay as they are."""
        merged = NgramCounts(self.memory_limit)
        merged.extent = self.extent + other.extent
        merged._file = self._file or other._file
        merged._split = list(self._split)
        merged._held_bytes = self._held_bytes - sum(part.nbytes for part in self._whole)
        whole = self._whole + other._whole
        # Summing when the newer parts rival the older keeps many small merges near linear in all.
        while len(whole) > 1 and 2 * whole[-1].nbytes >= whole[-2].nbytes:
            whole[-2:] = [TermCounts.concatenate(whole[-2:]).totals()]
        for part in itertools.chain(whole, other._rejoined()):
            merged.add(part)
        return merged

    def parts(self) -> Iterator[TermCounts]:
        return itertools.chain(self._whole, self._rejoined())

    def _rejoined(self) -> Iterator[TermCounts]:
        return (TermCounts.concatenate(list(map(_read, split))) for split in self._split)

    def totals(self, threads: int | None) -> TermCounts:
        """All terms at once, sorted."""
        self._whole = [TermCounts.concatenate(self._whole)]  # frees the parts before the sort
        return TermCounts.concatenate(list(self.parts())).totals(threads)

    def reduce[Result](
        self,
        select: Callable[[TermCounts], Result],
        consume: Callable[[Result], object],
        threads: int | None,
    ) -> None:
        """Call `consume(select(totals))` on sorted totals that between them have each term once."""
        if not self._split:
            consume(select(self.totals(threads)))
            return
        splits = [*self._split, *(part.partition(_PARTITIONS, _SPLIT_SEED) for part in self._whole)]
        piece_bytes = self._most_summed / thread_count(threads)

        def pieces() -> Iterator[tuple[int, int, int]]:
            for partition in range(_PARTITIONS):
                size = sum(split[partition].nbytes for split in splits)
                count = min(math.ceil(size / piece_bytes), 2**16)
                yield from ((partition, piece, count) for piece in range(count))

        def sum_piece(address: tuple[int, int, int]) -> Result:
            partition, piece, count = address
            parts = (_read(split[partition]) for split in splits)
            if count > 1:
                parts = (part.piece(piece, count, _PIECE_SEED) for part in parts)
            return select(TermCounts.concatenate(list(parts)).totals())

        run_in_order(sum_piece, pieces(), consume, threads)

    def __getstate__(self) -> tuple[int, Extent, list[TermCounts]]:
        return self.memory_limit, self.extent, list(self.parts())

    def __setstate__(self, state: tuple[int, Extent, list[TermCounts]]) -> None:
        memory_limit, extent, parts = state
        NgramCounts.__init__(self, memory_limit)
        self.extent = extent
        for part in parts:
            self.add(part)
