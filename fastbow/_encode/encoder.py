"""Blocks of documents to one sparse matrix, or to id sequences."""

import functools
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

import numpy as np

from fastbow._encode.columns import Columns
from fastbow._encode.joining import Output, Piece, copied
from fastbow._encode.weighting import Weighting
from fastbow._input.documents import Documents, as_jobs, only_block
from fastbow._support.limits import MAX_SEQUENCE_LENGTH
from fastbow._support.scipy_insides import unchecked_csr
from fastbow._support.threads import run_in_order, thread_count
from fastbow._support.workspace import borrow_workspace
from fastbow._tokenize.scanner import Scanner
from fastbow.kernels.emit import (
    KEEP_COUNTS,
    NO_COUNTS,
    PASS_COUNTS,
    emit_rows,
    emit_sequences,
    pad_sequences,
)
from fastbow.kernels.layout import for_kernel
from fastbow.kernels.steps import Step

_MAX_INT32 = 2**31 - 1
_COUNTING = {None: NO_COUNTS, "values": PASS_COUNTS, "counts": KEEP_COUNTS}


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
        return self._join(self.counting(weighting), blocks, rows, dtype)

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
        return unchecked_csr(kind, values, indices, row_splits, self.columns.size)

    def sequences(
        self, blocks: Iterable[Documents], rows: int | None, length: int | None
    ) -> Ragged:
        longest = MAX_SEQUENCE_LENGTH if length is None else length
        emitting = _sequence_step(self.scanner.widths.tobytes(), self.columns.oov, longest)
        return Ragged(*self._join(self._job([emitting], None), blocks, rows, None))

    def counting(self, weighting: Weighting) -> Callable[[Documents], Piece]:
        """The function that makes a job's rows."""
        columns, source = self.columns, weighting.source
        options = columns.size << columns.signed, columns.oov, columns.signed, _COUNTING[source]
        emitting = _row_step(self.scanner.widths.tobytes(), *options)
        return self._job([emitting, *weighting.steps], source)

    def _job(self, last_steps: list[Step], source: str | None) -> Callable[[Documents], Piece]:
        scanner, steps = self.scanner, self.columns.steps + last_steps

        def run(documents: Documents) -> Piece:
            workspace = borrow_workspace()
            row_splits = scanner.run(documents, steps, workspace)
            results, count = workspace.results, workspace["entries"]
            values = results[source][:count] if source else None
            return Piece(results["indices"][:count], values, row_splits, workspace)

        return run

    def _join(
        self,
        job: Callable[[Documents], Piece],
        blocks: Iterable[Documents],
        rows: int | None,
        dtype: Any,
    ) -> list[np.ndarray]:
        least = self.scanner.python_block_bytes // 2
        if block := only_block(blocks, least):
            return copied(job(block), dtype)
        threads, output = thread_count(self.threads), Output(rows, dtype)
        jobs = enumerate(as_jobs(blocks, threads, least))
        run_in_order(lambda each: output.add(each[0], job(each[1])), jobs, lambda _: None, threads)
        return output.finish()


# Making a step takes as long as vectorizing a short text. `widths` are the bytes of the array.
@functools.lru_cache
def _row_step(widths: bytes, *options: int) -> Step:
    return emit_rows(np.frombuffer(widths, np.int64).copy(), *options)


@functools.lru_cache
def _sequence_step(widths: bytes, *options: int) -> Step:
    return emit_sequences(np.frombuffer(widths, np.int64).copy(), *options)
