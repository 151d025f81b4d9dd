"""Blocks of documents to one sparse matrix, or to id sequences."""

from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

import numpy as np
from scipy.sparse import csr_array

from fastbow.columns import Columns
from fastbow.documents import Documents
from fastbow.kernels.emit import Rows, emit_rows, emit_sequences, pad_sequences
from fastbow.kernels.layout import SLACK
from fastbow.limits import MAX_SEQUENCE_LENGTH
from fastbow.scanner import Scanner
from fastbow.scratch import borrow_scratch
from fastbow.threads import run_in_order
from fastbow.weighting import Weighting

_MAX_INT32 = 2**31 - 1
_FIRST_RESERVATION = 2**26  # entries; more only as they prove to be needed
_EMPTY_MATRIX = csr_array((0, 0))
_EMPTY_MATRIX.has_canonical_format = True


class Ragged(NamedTuple):
    """Id sequences with no padding. Row i is `values[row_splits[i]:row_splits[i + 1]]`."""

    values: np.ndarray  # int32
    row_splits: np.ndarray  # int64, (documents + 1,)

    def to_padded(self, length: int | None = None) -> np.ndarray:
        """Rows cut or filled up with 0 to `length`, or to the longest."""
        values = np.require(self.values, np.int32, "CAW")
        splits = np.require(self.row_splits, np.int64, "CAW")
        if length is None:
            length = np.diff(splits).max(initial=0)
        padded = np.zeros((len(splits) - 1, length), np.int32)
        pad_sequences(values, splits, padded)
        return padded


class _Piece(NamedTuple):
    indices: np.ndarray
    values: np.ndarray | None  # None if all are 1
    row_ends: np.ndarray


class _Output:
    """Joins pieces in arrays that are reserved ahead: unwritten pages cost nothing."""

    def __init__(self, expected_rows: int | None, dtype: Any) -> None:
        self._expected_rows, self._dtype = expected_rows or 0, dtype
        self._rows = self._used = 0
        self._row_ends = [np.zeros(1, np.int64)]
        self._indices = np.empty(0, np.int32)
        self._values = np.empty(0, dtype)

    def append(self, piece: _Piece) -> None:
        first, last = self._used, self._used + len(piece.indices)
        self._rows += len(piece.row_ends)
        if last > len(self._indices):
            self._reserve(last)
        self._indices[first:last] = piece.indices
        if self._dtype is not None:
            self._values[first:last] = 1 if piece.values is None else piece.values
        self._row_ends.append(piece.row_ends + first)
        self._used = last

    def finish(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        if len(self._indices) > self._used:
            self._indices.resize(self._used, refcheck=False)
            self._values.resize(min(self._used, len(self._values)), refcheck=False)
        return self._indices, self._values, np.concatenate(self._row_ends)

    def _reserve(self, needed: int) -> None:
        size = needed
        if self._rows != self._expected_rows:
            expected = 3 * needed * self._expected_rows // (2 * self._rows)
            size = max(min(expected, _FIRST_RESERVATION), min(expected, 8 * needed), 2 * needed)
        self._indices = self._moved(self._indices, size)
        if self._dtype is not None:
            self._values = self._moved(self._values, size)

    def _moved(self, array: np.ndarray, size: int) -> np.ndarray:
        new = np.empty(size, array.dtype)
        if self._used:
            new[: self._used] = array[: self._used]
        return new


class Encoder(NamedTuple):
    """`rows` is how many documents to expect, if that is known."""

    scanner: Scanner
    columns: Columns
    threads: int | None = None

    def matrix(
        self, blocks: Iterable[Documents], rows: int | None, weighting: Weighting, dtype: Any
    ) -> csr_array:
        indices, values, row_splits = self._join(
            lambda block: self.count(block, weighting), blocks, rows, dtype
        )
        index_type = np.int32 if max(len(indices), len(row_splits)) <= _MAX_INT32 else np.int64
        # The constructor's checks would take longer than vectorizing a short text.
        matrix = csr_array.__new__(csr_array)
        vars(matrix).update(
            vars(_EMPTY_MATRIX),
            _shape=(len(row_splits) - 1, self.columns.size),
            data=values,
            indices=indices.astype(index_type, copy=False),
            indptr=row_splits.astype(index_type, copy=False),
        )
        return matrix

    def sequences(
        self, blocks: Iterable[Documents], rows: int | None, length: int | None
    ) -> Ragged:
        length = MAX_SEQUENCE_LENGTH if length is None else length
        ids, _, row_splits = self._join(lambda block: self._list(block, length), blocks, rows, None)
        return Ragged(ids, row_splits)

    def _join(
        self,
        work: Callable[[Documents], _Piece],
        blocks: Iterable[Documents],
        rows: int | None,
        dtype: Any,
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        output = _Output(rows, dtype)
        run_in_order(work, blocks, output.append, self.threads)
        return output.finish()

    def count(self, block: Documents, weighting: Weighting) -> _Piece:
        scanner, columns, _ = self
        with borrow_scratch() as scratch:
            words = scanner.scan(block, scratch)
            matrix = columns.find(words, scratch)
            most, documents = len(scanner.widths) * len(words.starts), len(words.document_ends)
            rows = Rows(
                np.empty(most + SLACK, np.int32),
                np.empty(most + SLACK, np.int32),
                np.empty(documents, np.int64),
                np.empty(documents, np.int64),
            )
            keys = scratch.get_array("keys", 3 * most, np.uint32)
            layout = columns.size << columns.signed, columns.oov, columns.signed
            count = emit_rows(matrix, scanner.widths, words.document_ends, *layout, keys, rows)
        return _Piece(rows.indices[:count], weighting.values(rows, count), rows.ends)

    def _list(self, block: Documents, length: int) -> _Piece:
        scanner, columns, _ = self
        with borrow_scratch() as scratch:
            words = scanner.scan(block, scratch)
            matrix = columns.find(words, scratch)
            ids = np.empty(len(scanner.widths) * len(words.starts) + SLACK, np.int32)
            row_ends = np.empty_like(words.document_ends)
            options = scanner.widths, words.document_ends, int(columns.oov), length
            count = emit_sequences(matrix, *options, ids, row_ends)
        return _Piece(ids[:count], None, row_ends)
