"""Blocks of documents to one sparse matrix, or to id sequences."""

from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

import numpy as np
from scipy.sparse import csr_array

from fastbow.columns import Columns
from fastbow.documents import Documents
from fastbow.kernels.emit import Rows, emit_rows, emit_sequences, pad_sequences
from fastbow.kernels.layout import for_kernel
from fastbow.limits import MAX_SEQUENCE_LENGTH
from fastbow.output import Output, Piece
from fastbow.scanner import Scanner
from fastbow.scratch import borrow_output_scratch, borrow_scratch
from fastbow.threads import run_in_order
from fastbow.weighting import Weighting

_MAX_INT32 = 2**31 - 1
_EMPTY_MATRIX = csr_array((0, 0))
_EMPTY_MATRIX.has_canonical_format = True


class Ragged(NamedTuple):
    """Id sequences with no padding. Row i is `values[row_splits[i]:row_splits[i + 1]]`."""

    values: np.ndarray  # int32
    row_splits: np.ndarray  # int64, (documents + 1,)

    def to_padded(self, length: int | None = None) -> np.ndarray:
        """Rows cut or filled up with 0 to `length`, or to the longest."""
        values = for_kernel(self.values, np.int32)
        splits = for_kernel(self.row_splits, np.int64)
        if length is None:
            length = np.diff(splits).max(initial=0)
        padded = np.zeros((len(splits) - 1, length), np.int32)
        pad_sequences(values, splits, padded)
        return padded


class Encoder(NamedTuple):
    """`rows` is how many documents to expect, if that is known."""

    scanner: Scanner
    columns: Columns
    threads: int | None = None

    def matrix(
        self, blocks: Iterable[Documents], rows: int | None, weighting: Weighting, dtype: Any
    ) -> csr_array:
        indices, values, row_splits = self._join(
            lambda block: self.count_block(block, weighting), blocks, rows, dtype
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
        ids, row_splits = self._join(
            lambda block: self._list_block(block, length), blocks, rows, None
        )
        return Ragged(ids, row_splits)

    def _join(
        self,
        work: Callable[[Documents], Piece],
        blocks: Iterable[Documents],
        rows: int | None,
        dtype: Any,
    ) -> list[np.ndarray]:
        output = Output(rows, dtype)
        run_in_order(work, blocks, output.append, self.threads)
        return output.finish()

    def count_block(self, block: Documents, weighting: Weighting) -> Piece:
        scanner, columns, _ = self
        with borrow_scratch() as scratch:
            words = scanner.scan(block, scratch)
            matrix = columns.find(words, scratch)
            most, documents = len(scanner.widths) * len(words.starts), len(words.document_ends)
            output = borrow_output_scratch()
            rows = Rows(
                output.get_array("indices", most, np.int32),
                output.get_array("counts", most, np.int32),
                np.empty(documents, np.int64),
                np.empty(documents, np.int64),
            )
            keys = scratch.get_array("keys", 3 * most, np.uint32)
            layout = columns.size << columns.signed, columns.oov, columns.signed
            count = emit_rows(matrix, scanner.widths, words.document_ends, *layout, keys, rows)
        return Piece(rows.indices[:count], weighting.values(rows, count, output), rows.ends, output)

    def _list_block(self, block: Documents, length: int) -> Piece:
        scanner, columns, _ = self
        with borrow_scratch() as scratch:
            words = scanner.scan(block, scratch)
            matrix = columns.find(words, scratch)
            output = borrow_output_scratch()
            ids = output.get_array("indices", len(scanner.widths) * len(words.starts), np.int32)
            row_ends = np.empty_like(words.document_ends)
            options = scanner.widths, words.document_ends, int(columns.oov), length
            count = emit_sequences(matrix, *options, ids, row_ends)
        return Piece(ids[:count], None, row_ends, output)
