"""Blocks of documents to one sparse matrix, or to id sequences."""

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


class Encoder:
    """`rows` is how many documents to expect, if that is known."""

    def __init__(self, scanner: Scanner, columns: Columns, threads: int | None = None) -> None:
        self.scanner, self.columns, self.threads = scanner, columns, threads
        self._least_bytes = scanner.python_block_bytes // 2
        # Putting steps together takes as long as vectorizing a short text, so the last are kept.
        self._last: tuple[object, Any] = object(), None

    def entries(
        self, blocks: Iterable[Documents], rows: int | None, weighting: Weighting, dtype: Any
    ) -> list[np.ndarray]:
        """The indices, values and row splits of `matrix`."""
        return self._join(self.job(weighting), blocks, rows, dtype)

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
        job = self.job(MAX_SEQUENCE_LENGTH if length is None else length)
        return Ragged(*self._join(job, blocks, rows, None))

    def job(self, output: Weighting | int) -> Callable[[Documents], Piece]:
        """The function that makes weighted rows, or sequences of up to that many ids."""
        last, job = self._last
        if last is not output:
            _, job = self._last = output, self._new_job(output)
        return job

    def _new_job(self, output: Weighting | int) -> Callable[[Documents], Piece]:
        columns, widths = self.columns, self.scanner.widths
        if isinstance(output, int):
            source, steps = None, [emit_sequences(widths, columns.oov, output)]
        else:
            source, key_range = output.source, columns.size << columns.signed
            emitting = emit_rows(widths, key_range, columns.oov, columns.signed, _COUNTING[source])
            steps = [emitting, *output.steps]
        run_steps = self.scanner.runner(columns.steps + steps)

        def run(documents: Documents) -> Piece:
            workspace = borrow_workspace()
            row_splits = run_steps(documents, workspace)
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
        if block := only_block(blocks, self._least_bytes):
            return copied(job(block), dtype)
        threads, output = thread_count(self.threads), Output(rows, dtype)
        jobs = enumerate(as_jobs(blocks, threads, self._least_bytes))
        run_in_order(lambda each: output.add(each[0], job(each[1])), jobs, lambda _: None, threads)
        return output.finish()
