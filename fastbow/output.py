"""Join the pieces that blocks yield into one result, with no second copy of the whole."""

from typing import Any, NamedTuple

import numpy as np

from fastbow.scratch import Scratch

# glibc can map and unmap arrays of these sizes afresh each time, at a page fault for every 4 KB
# (tf.data makes it do so). Arrow's pool keeps the pages. Larger arrays get huge pages.
_POOLED_BYTES = range(2**17, 2**24)
_ZERO = np.zeros(1, np.int64)


class Piece(NamedTuple):
    indices: np.ndarray
    values: np.ndarray | None  # None if all are 1
    row_ends: np.ndarray
    scratch: Scratch  # holds the arrays; released by whoever consumes them


def allocate(count: int, dtype: Any) -> np.ndarray:
    is_pooled = count * np.dtype(dtype).itemsize in _POOLED_BYTES
    return pooled(count, dtype) if is_pooled else np.empty(count, dtype)


def pooled(count: int, dtype: Any) -> np.ndarray:
    """An empty array from Arrow's memory pool."""
    import pyarrow

    return np.frombuffer(pyarrow.allocate_buffer(count * np.dtype(dtype).itemsize), dtype)


class Output:
    """Arrays are reserved ahead, by what the rows so far suggest: unwritten pages cost nothing.

    With `dtype=None` there are only indices.
    """

    def __init__(self, expected_rows: int | None, dtype: Any) -> None:
        self._expected_rows = expected_rows or 0
        self._rows = self._used = 0
        self._row_ends = [_ZERO]
        self._dtypes = [np.int32] if dtype is None else [np.int32, dtype]
        self._arrays: list[np.ndarray] = []

    def append(self, piece: Piece) -> None:
        first, last = self._used, self._used + len(piece.indices)
        self._rows += len(piece.row_ends)
        if not self._arrays or last > len(self._arrays[0]):
            self._grow(last)
        for array, part in zip(self._arrays, piece, strict=False):
            array[first:last] = 1 if part is None else part
        self._row_ends.append(piece.row_ends + first)
        self._used = last
        piece.scratch.release()

    def finish(self) -> list[np.ndarray]:
        """The indices, the values if any, and the row splits."""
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
        while self._arrays:  # each is freed as soon as it is copied
            arrays[len(self._arrays)][: self._used] = self._arrays.pop()[: self._used]
        self._arrays = arrays
