"""Join the pieces that jobs yield into one result, with no second copy of the whole."""

import threading
from typing import Any, NamedTuple

import numpy as np

from fastbow._support.allocation import allocate
from fastbow._support.workspace import Workspace

_ZERO = np.zeros(1, np.int64)


class Piece(NamedTuple):
    indices: np.ndarray
    values: np.ndarray | None  # None if all are 1
    row_splits: np.ndarray  # int64, (documents + 1,)
    workspace: Workspace  # holds the arrays; released by whoever consumes them


def copied(piece: Piece, dtype: Any) -> list[np.ndarray]:
    """The indices, the values unless `dtype` is None, and the row splits of a lone piece."""
    indices, values, row_splits, workspace = piece
    arrays = [indices.copy(), row_splits]
    if dtype is not None:
        arrays.insert(1, np.empty(len(indices), dtype))
        arrays[1][...] = 1 if values is None else values
    workspace.release()
    return arrays


class Output:
    """The same for many pieces, which threads copy into place side by side.

    Arrays are reserved ahead, by what the rows so far suggest: unwritten pages cost nothing.
    """

    def __init__(self, expected_rows: int | None, dtype: Any) -> None:
        self._expected_rows = expected_rows or 0
        self._rows = self._used = 0
        self._row_ends = [_ZERO]
        self._dtypes = [np.int32] if dtype is None else [np.int32, dtype]
        self._arrays: list[np.ndarray] = []
        self._waiting: dict[int, Piece] = {}
        self._turn = threading.Lock()
        self._copies: list[threading.Lock] = []  # each is held while a piece is being copied

    def add(self, number: int, piece: Piece) -> None:
        """Copy the pieces whose turn has come. Whoever adds an earlier one takes the others on."""
        self._waiting[number] = piece
        while True:
            with self._turn:
                if (due := self._waiting.pop(len(self._row_ends) - 1, None)) is None:
                    return
                places = self._allot(due)
                self._copies = [*filter(lambda lock: lock.locked(), self._copies), threading.Lock()]
                (copying := self._copies[-1]).acquire()
            try:
                for place, part in zip(places, due, strict=False):
                    place[...] = 1 if part is None else part
            finally:
                copying.release()
            due.workspace.release()

    def _allot(self, piece: Piece) -> list[np.ndarray]:
        first, last = self._used, self._used + len(piece.indices)
        self._rows += len(piece.row_splits) - 1
        if not self._arrays or last > len(self._arrays[0]):
            while self._copies:
                self._copies.pop().acquire()
            self._grow(last)
        self._row_ends.append(piece.row_splits[1:] + first)
        self._used = last
        return [array[first:last] for array in self._arrays]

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
