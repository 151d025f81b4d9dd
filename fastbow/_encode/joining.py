"""Join the pieces that blocks yield into one result, with no second copy of the whole."""

from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

import numpy as np

from fastbow._input.documents import Documents, only_block
from fastbow._support.allocation import allocate
from fastbow._support.scratch import Scratch
from fastbow._support.threads import run_in_order

_SMALL_BLOCK_BYTES = 2**16
_ZERO = np.zeros(1, np.int64)


class Piece(NamedTuple):
    indices: np.ndarray
    values: np.ndarray | None  # None if all are 1
    row_splits: np.ndarray  # int64, (documents + 1,)
    scratch: Scratch  # holds the arrays; released by whoever consumes them
    ngrams: int = 0


def join(
    work: Callable[[Documents], Piece],
    blocks: Iterable[Documents],
    rows: int | None,
    dtype: Any,
    threads: int | None,
) -> list[np.ndarray]:
    """The indices, the values unless `dtype` is None, and the row splits of all blocks' pieces."""
    block = only_block(blocks)
    if block is None or block.size > _SMALL_BLOCK_BYTES:
        output = Output(rows, dtype)
        run_in_order(work, blocks, output.append, threads)
        return output.finish()
    indices, values, row_splits, scratch, _ = work(block)
    arrays = [indices.copy(), row_splits]
    if dtype is not None:
        arrays.insert(1, np.empty(len(indices), dtype))
        arrays[1][...] = 1 if values is None else values
    scratch.release()
    return arrays


class Output:
    """Arrays are reserved ahead, by what the rows so far suggest: unwritten pages cost nothing."""

    def __init__(self, expected_rows: int | None, dtype: Any) -> None:
        self._expected_rows = expected_rows or 0
        self._rows = self._used = 0
        self._row_ends = [_ZERO]
        self._dtypes = [np.int32] if dtype is None else [np.int32, dtype]
        self._arrays: list[np.ndarray] = []

    def append(self, piece: Piece) -> None:
        first, last = self._used, self._used + len(piece.indices)
        self._rows += len(piece.row_splits) - 1
        if not self._arrays or last > len(self._arrays[0]):
            self._grow(last)
        for array, part in zip(self._arrays, piece, strict=False):
            array[first:last] = 1 if part is None else part
        self._row_ends.append(piece.row_splits[1:] + first)
        self._used = last
        piece.scratch.release()

    def finish(self) -> list[np.ndarray]:
        if not self._arrays:
            self._reserve(0)
        for index, array in enumerate(self._arrays):
            if array.flags.owndata:
                array.resize(self._used, refcheck=False)
            else:
                self._arrays[index] = array[: self._used]
        return [*self._arrays, np.concatenate(self._row_ends)]

    def _grow(self, needed: int) -> None:
        if self._rows == self._expected_rows:
            return self._reserve(needed)
        expected = needed * self._expected_rows // self._rows
        try:
            self._reserve(max(expected, needed) * 3 // 2)
        except MemoryError:  # the first rows were far fuller than the rest can be
            self._reserve(needed * 3 // 2)

    def _reserve(self, count: int) -> None:
        arrays = [allocate(count, dtype) for dtype in self._dtypes]
        for array in arrays[: len(self._arrays)]:  # each old one is freed as soon as it is copied
            array[: self._used] = self._arrays.pop(0)[: self._used]
        self._arrays = arrays
