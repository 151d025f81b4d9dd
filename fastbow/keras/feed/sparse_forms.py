"""A sparse batch as plain arrays: in blocks for `batches`, as coordinates for `tf_dataset`.

Blocks are a tuple `(shape, rows, columns, values)` that comes in a few sizes. Each row's entries
are cut into blocks of `BLOCK`, so that a compiler can sum a block in registers:

    shape    int32 (batch, features, 0)  holds nothing; comes first, as Keras counts rows by it
    rows     int32 (blocks,)             the row of each block
    columns  int32 (blocks, BLOCK)       -1 is padding
    values   float32 (blocks, BLOCK)     0 is padding

`tf.distribute` cuts every array into equal parts along its first axis. So each replica's rows have
the same number of blocks, and the batch is valid both whole and cut.
"""

import math
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from fastbow.keras._interop import coordinates_of, pooled_array
from fastbow.kernels.batching import fill_blocks
from fastbow.kernels.layout import for_kernel

BLOCK = 8
PIECE = 256  # Blocks whose share of the gradient fits in a core's cache. Sizes are multiples.


class Coordinates(NamedTuple):
    """What becomes a `tf.SparseTensor`."""

    shape: np.ndarray  # as in blocks
    indices: np.ndarray
    values: np.ndarray

    @classmethod
    def of(cls, matrix: csr_array) -> "Coordinates":
        return cls(np.empty((*matrix.shape, 0), np.int32), coordinates_of(matrix), matrix.data)


class BlockLayout(NamedTuple):
    capacity: int  # Blocks for each replica. A batch doubles it as often as it needs.
    replicas: int

    @classmethod
    def suiting(cls, sample: csr_array, batch_size: int, replicas: int) -> "BlockLayout":
        """One that nearly every batch fits in, judging by a sample of rows.

        XLA compiles once for each size, which takes as long as a thousand steps. Padding is cheap.
        """
        row_blocks, rows = _row_blocks(sample), -(-batch_size // replicas)
        mean, deviation = row_blocks.mean() * rows, row_blocks.std() * rows**0.5
        pieces = max(min(1.1 * mean + 4 * deviation, 4 * mean) / PIECE, 1)
        # Half powers of two, so that the batches of similar texts share a size.
        return cls(PIECE * math.ceil(2 ** (math.ceil(2 * math.log2(pieces)) / 2)), replicas)

    def __call__(self, matrix: csr_array) -> tuple[np.ndarray, ...]:
        _, rows, columns, values = self._in_parts(matrix, self.replicas)
        blocks = columns.reshape(-1, BLOCK), values.reshape(-1, BLOCK)
        return np.empty((*matrix.shape, 0), np.int32), rows.ravel(), *blocks

    def stacked(self, matrix: csr_array, count: int) -> tuple[np.ndarray, ...]:
        """`count` batches of one length for one replica, along a new first axis."""
        edges, rows, *blocks = self._in_parts(matrix, count)
        rows -= edges[:-1, None].astype(np.int32)
        return np.empty((count, edges[1], matrix.shape[1], 0), np.int32), rows, *blocks

    def _in_parts(self, matrix: csr_array, parts: int) -> tuple[np.ndarray, ...]:
        edges = np.minimum(np.arange(parts + 1) * -(-matrix.shape[0] // parts), matrix.shape[0])
        ends = np.append(0, _row_blocks(matrix).cumsum())[edges]
        most = int((ends[1:] - ends[:-1]).max())
        shape = parts, self.capacity << ((most - 1) // self.capacity).bit_length(), BLOCK
        rows = pooled_array(shape[:2], np.int32)
        columns, values = pooled_array(shape, np.int32), pooled_array(shape, np.float32)
        entries = for_kernel(matrix.indices, np.int32), for_kernel(matrix.data, np.float32)
        fill_blocks(*entries, for_kernel(matrix.indptr, np.int64), edges, rows, columns, values)
        return edges, rows, columns, values


def _row_blocks(matrix: csr_array) -> np.ndarray:
    return np.maximum((matrix.indptr[1:] - matrix.indptr[:-1] + (BLOCK - 1)) // BLOCK, 1)
