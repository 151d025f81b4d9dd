"""Mergeable n-gram counts, the one structure of fitting. What does not fit memory goes to disk."""

import itertools
import math
import tempfile
import threading
import weakref
from collections.abc import Callable, Iterator
from typing import NamedTuple, TypeVar

import numpy as np

from fastbow.kernels.layout import SLACK
from fastbow.terms import TermCounts, Terms
from fastbow.threads import run_in_order, thread_count

Result = TypeVar("Result")

_PARTITIONS = 256
_SPILL_SEED, _PIECE_SEED = 1, 2
_WORKING_COPIES = 4  # summing counts takes this many times their size
_MOST_SUMMED_BYTES = 2**28  # at once, so that Ctrl-C never waits long


class _SpillFile:
    """Has no name on disk, so even a killed process leaves nothing behind."""

    def __init__(self) -> None:
        self._file = tempfile.TemporaryFile(prefix="fastbow-")  # noqa: SIM115
        weakref.finalize(self, self._file.close)
        self._lock = threading.Lock()

    def append(self, part: TermCounts) -> "_Spilled":
        with self._lock:
            position = self._file.seek(0, 2)
            self._file.writelines([part.terms.offsets, part.counts, part.terms.content])
        return _Spilled(self, position, len(part), part.nbytes)

    def read(self, position: int, count: int) -> TermCounts:
        offsets, counts = np.empty(count + 1, np.int64), np.empty((count, 2), np.int64)
        with self._lock:
            self._file.seek(position)
            self._file.readinto(offsets)
            self._file.readinto(counts)
            text = np.empty(offsets[-1] + SLACK, np.uint8)
            self._file.readinto(text[:-SLACK])
        return TermCounts(Terms(text, offsets), counts)


class _Spilled(NamedTuple):
    file: _SpillFile
    position: int
    terms: int
    nbytes: int

    def read(self) -> TermCounts:
        return self.file.read(self.position, self.terms)


class NgramCounts:
    """Occurrences and document frequencies of n-grams, in parts that may repeat a term."""

    def __init__(self, memory_limit: int) -> None:
        self.documents = 0
        self.memory_limit = memory_limit
        self._most_held = min(memory_limit // _WORKING_COPIES, _MOST_SUMMED_BYTES)
        self._held: list[TermCounts] = []
        self._spilled: list[list[_Spilled]] = []  # each spill has _PARTITIONS partitions
        self._file: _SpillFile | None = None
        self._lock = threading.Lock()

    def add(self, part: TermCounts) -> None:
        """Threads may add at once."""
        with self._lock:
            self._held.append(part)
            if not self._spilled and sum(held.nbytes for held in self._held) <= self._most_held:
                return
            file = self._file = self._file or _SpillFile()
            parts, self._held = self._held, []
        while parts:
            partitions = parts.pop().partition(_PARTITIONS, _SPILL_SEED)
            self._spilled.append([file.append(partition) for partition in partitions])

    def merged(self, other: "NgramCounts") -> "NgramCounts":
        """The counts of both, which stay as they are."""
        merged = NgramCounts(self.memory_limit)
        merged.documents = self.documents + other.documents
        merged._spilled, merged._file = self._spilled + other._spilled, self._file or other._file
        held = self._held + other._held
        # Summing when the newer parts outweigh the older keeps many small merges linear in all.
        while len(held) > 1 and 2 * held[-1].nbytes >= held[-2].nbytes:
            held[-2:] = [TermCounts.concatenate(held[-2:]).totals()]
        for part in held:
            merged.add(part)
        return merged

    def parts(self) -> Iterator[TermCounts]:
        yield from self._held
        for spill in self._spilled:
            yield TermCounts.concatenate([partition.read() for partition in spill])

    def reduce(
        self,
        select: Callable[[TermCounts], Result],
        consume: Callable[[Result], object],
        threads: int | None,
    ) -> None:
        """Call `consume(select(totals))` on sorted totals that between them have each term once."""
        if not self._spilled:
            consume(select(TermCounts.concatenate(self._held).totals()))
            return
        held = TermCounts.concatenate(self._held).partition(_PARTITIONS, _SPILL_SEED)
        piece_bytes = self._most_held / thread_count(threads)

        def pieces() -> Iterator[tuple[int, int, int]]:
            for partition in range(_PARTITIONS):
                size = sum(spill[partition].nbytes for spill in self._spilled)
                count = min(math.ceil(size / piece_bytes), 2**16)
                yield from ((partition, piece, count) for piece in range(count))

        def sum_piece(address: tuple[int, int, int]) -> Result:
            partition, piece, count = address
            on_disk = (spill[partition].read() for spill in self._spilled)
            parts = [
                part if count == 1 else part.piece(piece, count, _PIECE_SEED)
                for part in itertools.chain([held[partition]], on_disk)
            ]
            return select(TermCounts.concatenate(parts).totals())

        run_in_order(sum_piece, pieces(), consume, threads)

    def __getstate__(self) -> tuple[int, int, list[TermCounts]]:
        return self.memory_limit, self.documents, list(self.parts())

    def __setstate__(self, state: tuple[int, int, list[TermCounts]]) -> None:
        memory_limit, documents, parts = state
        NgramCounts.__init__(self, memory_limit)
        self.documents = documents
        for part in parts:
            self.add(part)
