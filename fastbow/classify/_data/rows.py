"""The training texts as sparse rows: in memory, or on disk and read back in shuffled loads."""

import itertools
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from fastbow._support.allocation import allocate, release_freed_memory
from fastbow._support.progress import with_progress
from fastbow._support.threads import run_in_order
from fastbow.classify._data.features import Features, Views
from fastbow.classify._data.spool import Spool
from fastbow.classify._data.text_store import BLOCK_BYTES, TextStore
from fastbow.kernels.feature_index import SparseRows, mark_bins, tally_features

_ENTRY_BYTES = 8
_SHARE_HELD, _SHARE_KEPT, _SHARE_IN_A_LOAD = 1 / 4, 1 / 8, 1 / 32  # of the memory
_MOST_KEPT = 2**28  # bytes: beyond it, memory is dearer than hashing again
_MOST_IN_A_LOAD = 2**23
_BLOCKS_IN_A_LOAD = 64  # so that a load has many classes, even if the texts are sorted by class


class Resources(NamedTuple):
    """What the work may use."""

    memory: int
    threads: int | None
    progress: bool

    def release(self, freed: int) -> None:
        """Allocators keep what a stage has `freed`, which must not count against the next."""
        if freed > _SHARE_IN_A_LOAD * self.memory:
            release_freed_memory()


class Load(NamedTuple):
    rows: SparseRows
    numbers: np.ndarray  # each row's place among all


class Block(NamedTuple):
    numbers: range
    entries: int
    read: Callable[[], list[np.ndarray]]


@dataclass(frozen=True)
class Rows:
    count: int
    held: Load | None
    blocks: list[Block]  # if the rows are not held
    load_entries: int

    @property
    def load_bytes(self) -> int:
        """What a pass takes, while one load follows another."""
        return 2 * _ENTRY_BYTES * self.load_entries

    def loads(self, random: np.random.Generator | None = None) -> Iterator[Load]:
        """Every row once: in order, or given `random`, by blocks drawn with it."""
        if self.held:
            yield self.held
            return
        blocks = (
            [self.blocks[i] for i in random.permutation(len(self.blocks))]
            if random
            else self.blocks
        )
        ends = np.cumsum([block.entries for block in blocks]) // self.load_entries
        for first, last in itertools.pairwise([0, *np.flatnonzero(np.diff(ends)) + 1, len(blocks)]):
            chosen = blocks[first:last]
            joiner = _Joiner(sum(block.entries for block in chosen))
            for block in chosen:
                joiner.add(SparseRows(*block.read()))
            numbers = [np.arange(block.numbers.start, block.numbers.stop) for block in chosen]
            yield Load(joiner.finish(), np.concatenate(numbers))

    def tally(self, features: int, kinds: np.ndarray, last_kind: int) -> np.ndarray:
        """For each feature, its squared values' sum, and its number of rows of each kind from 1."""
        tally = np.zeros((features, last_kind + 1), np.float32)
        for rows, numbers in self.loads():
            tally_features(rows, kinds[numbers], tally)
        return tally


class _Joiner:
    def __init__(self, most_entries: int) -> None:
        self._arrays = [allocate(most_entries, dtype) for dtype in (np.int32, np.float32)]
        self._splits, self._used = [np.zeros(1, np.int64)], 0

    def add(self, rows: SparseRows) -> None:
        first, self._used = self._used, self._used + len(rows.columns)
        for array, part in zip(self._arrays, rows, strict=False):
            array[first : self._used] = part
        self._splits.append(rows.splits[1:] + first)

    def finish(self) -> SparseRows:
        columns, values = (array[: self._used] for array in self._arrays)
        return SparseRows(columns, values, np.concatenate(self._splits))


def vectorize(
    texts: TextStore, views: Views, only_repeated: range, most_features: int, resources: Resources
) -> tuple[Features, Rows]:
    """Choose the features, as `Features` does; if they are too many, the heaviest."""
    load_entries = int(min(_SHARE_IN_A_LOAD * resources.memory / _ENTRY_BYTES, _MOST_IN_A_LOAD))
    block_bytes = int(np.clip(2 * load_entries // _BLOCKS_IN_A_LOAD, 2**14, BLOCK_BYTES))
    kept: list[SparseRows] = []  # If they do not all fit, the texts are hashed again.

    def blocks(task: str) -> Iterable:
        cut = texts.blocks(size=block_bytes)
        return with_progress(cut, task, texts.rows) if resources.progress else cut

    def each_block(features: Features, consume: Callable[[SparseRows], object]) -> None:
        def renumbered(hashed: SparseRows) -> SparseRows:
            return features.renumbered(hashed, (len(hashed.splits) - 1) // len(views.engines))

        if kept:
            run_in_order(renumbered, kept, consume, resources.threads)
        else:
            run_in_order(features.rows, blocks("vectorizing"), consume, resources.threads)

    index, entries = views.blank_index(), 0

    def mark(hashed: SparseRows) -> None:
        nonlocal entries
        mark_bins(index, hashed.columns)
        entries += len(hashed.columns)
        kept.append(hashed)
        if _ENTRY_BYTES * entries > min(_SHARE_KEPT * resources.memory, _MOST_KEPT):
            kept.clear()

    run_in_order(views.hashed, blocks("counting"), mark, resources.threads)
    features = Features(views, index, only_repeated)
    if not features.count:
        raise ValueError("The training texts have no words to learn from.")
    if features.count > most_features:
        mass = np.zeros((features.count, 1), np.float32)
        each_block(
            features,
            lambda rows: tally_features(rows, np.zeros(len(rows.splits) - 1, np.int64), mass),
        )
        features = Features.of_keys(views, features.keys()[_largest(mass[:, 0], most_features)])
        del index, mass

    if _ENTRY_BYTES * entries <= _SHARE_HELD * resources.memory:
        each_block(features, (joiner := _Joiner(entries)).add)
        rows = Rows(texts.rows, Load(joiner.finish(), np.arange(texts.rows)), [], 0)
    else:
        spool, spilled = Spool(), list[Block]()

        def spill(rows: SparseRows) -> None:
            first = spilled[-1].numbers.stop if spilled else 0
            numbers = range(first, first + len(rows.splits) - 1)
            spilled.append(Block(numbers, len(rows.columns), spool.put(rows)))

        each_block(features, spill)
        rows = Rows(texts.rows, None, spilled, load_entries)
    kept.clear()
    resources.release(_ENTRY_BYTES * entries)
    return features, rows


def _largest(values: np.ndarray, count: int) -> np.ndarray:
    """A mask of the `count` largest, and among equals the first."""
    cut = np.partition(values, -count)[-count]
    chosen = values > cut
    chosen[np.flatnonzero(values == cut)[: count - chosen.sum()]] = True
    return chosen
