"""Blocks of documents to one sparse matrix, or to id sequences."""

import functools
from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np

from fastbow._encode.columns import Columns
from fastbow._encode.joining import Piece, join
from fastbow._encode.weighting import Weighting
from fastbow._input.documents import Documents
from fastbow._support.limits import MAX_SEQUENCE_LENGTH
from fastbow._support.scratch import borrow_output_scratch, borrow_scratch
from fastbow._tokenize.scanner import Scanner
from fastbow.kernels.emit import Rows, emit_rows, emit_sequences, pad_sequences
from fastbow.kernels.layout import for_kernel

_MAX_INT32 = 2**31 - 1
_FOR_EMITTING = (3, np.uint32), (1, np.uint16), (1, np.int64)
_ENTRIES = (1, np.int32), (1, np.int32)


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

    def entries(
        self, blocks: Iterable[Documents], rows: int | None, weighting: Weighting, dtype: Any
    ) -> list[np.ndarray]:
        """The indices, values and row splits of `matrix`."""
        return join(
            lambda block: self.count_block(block, weighting), blocks, rows, dtype, self.threads
        )

    def matrix(
        self,
        blocks: Iterable[Documents],
        rows: int | None,
        weighting: Weighting,
        dtype: Any,
        kind: str = "csr_array",
    ) -> Any:
        indices, values, row_splits = self.entries(blocks, rows, weighting, dtype)
        if len(indices) <= _MAX_INT32 and len(row_splits) <= _MAX_INT32:
            row_splits = row_splits.astype(np.int32)
        else:
            indices = indices.astype(np.int64)
        # The constructor's checks would take longer than vectorizing a short text.
        empty = _empty_matrix(kind)
        matrix = object.__new__(type(empty))
        matrix.__dict__ = vars(empty).copy()
        matrix._shape = len(row_splits) - 1, self.columns.size
        matrix.data, matrix.indices, matrix.indptr = values, indices, row_splits
        return matrix

    def sequences(
        self, blocks: Iterable[Documents], rows: int | None, length: int | None
    ) -> Ragged:
        work = functools.partial(
            self._list_block, MAX_SEQUENCE_LENGTH if length is None else length
        )
        return Ragged(*join(work, blocks, rows, None, self.threads))

    def count_block(self, block: Documents, weighting: Weighting) -> Piece:
        scanner, columns, _ = self
        with borrow_scratch() as scratch:
            words = scanner.scan(block, scratch)
            matrix, widths, ends = columns.find(words, scratch), scanner.widths, words.document_ends
            most = len(widths) * len(words.starts) + len(ends)
            *keys, lengths = scratch.get_arrays("emitting", most, _FOR_EMITTING)
            output = borrow_output_scratch()
            indices, counts = output.get_arrays("entries", most, _ENTRIES)
            rows = Rows(indices, counts, np.empty(len(ends) + 1, np.int64))
            key_range, oov, signed = columns.size << columns.signed, columns.oov, columns.signed
            count = emit_rows(matrix, widths, ends, key_range, oov, signed, *keys, rows, lengths)
            values = weighting.values(rows, lengths, count, output)
            ngrams = int(lengths[: len(ends)].sum())
        return Piece(indices[:count], values, rows.splits, output, ngrams)

    def _list_block(self, length: int, block: Documents) -> Piece:
        scanner, columns, _ = self
        with borrow_scratch() as scratch:
            words = scanner.scan(block, scratch)
            matrix, widths, ends = columns.find(words, scratch), scanner.widths, words.document_ends
            output = borrow_output_scratch()
            ids, _ = output.get_arrays("entries", len(widths) * len(words.starts), _ENTRIES)
            row_splits = np.empty(len(ends) + 1, np.int64)
            count = emit_sequences(matrix, widths, ends, int(columns.oov), length, ids, row_splits)
        return Piece(ids[:count], None, row_splits, output)


@functools.cache
def _empty_matrix(kind: str) -> Any:
    import scipy.sparse

    matrix = getattr(scipy.sparse, kind)((0, 0))
    matrix.has_canonical_format = True
    return matrix
