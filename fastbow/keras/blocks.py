"""The head's input: a sparse batch as plain arrays that come in a few sizes, and its product.

A batch is a tuple `(shape, rows, columns, values)`. Each row's entries are cut into blocks of
`BLOCK`, so that a compiler can sum a block in registers:

    shape    int32 (batch, features, 0)  holds nothing; comes first, as Keras counts rows by it
    rows     int32 (blocks,)             the row of each block
    columns  int32 (blocks, BLOCK)       -1 is padding
    values   float32 (blocks, BLOCK)     0 is padding
"""

import functools
import math
from collections.abc import Sequence
from typing import Any

import keras
import numpy as np
from keras import ops
from scipy.sparse import csr_array

from fastbow.keras import pool

BLOCK = 8
_PIECE = 256  # Blocks whose share of the gradient fits in a core's cache. Sizes are multiples.


def usual_capacity(sample: csr_array, batch_size: int) -> int:
    """A number of blocks that nearly every batch fits in, judging by a sample of rows.

    XLA compiles once for each size, which takes as long as a thousand steps. Padding is cheap.
    """
    row_blocks = _row_blocks(sample)
    mean, deviation = row_blocks.mean() * batch_size, row_blocks.std() * batch_size**0.5
    pieces = max(min(1.1 * mean + 4 * deviation, 4 * mean) / _PIECE, 1)
    # Half powers of two, so that the batches of similar texts share a size.
    return _PIECE * math.ceil(2 ** (math.ceil(2 * math.log2(pieces)) / 2))


def pack(matrix: csr_array, batch_size: int, capacity: int) -> tuple[np.ndarray, ...]:
    """Lay out batches end to end as `(bounds, rows, columns, values)`.

    Batch `i` has the blocks from `bounds[i]` to `bounds[i + 1]`: `capacity` of them, doubled as
    often as it needs.
    """
    lengths = np.diff(matrix.indptr)
    batch, row = np.divmod(np.arange(len(lengths)), batch_size)
    row_blocks = _row_blocks(matrix)
    used = np.bincount(batch, weights=row_blocks).astype(np.int64)
    doublings = np.ceil(np.log2(np.maximum(used / capacity, 1))).astype(np.int64)
    bounds = np.concatenate([[0], np.cumsum(capacity << doublings)])
    # A batch's spare blocks count as padding of its last row.
    row_blocks[np.cumsum(np.bincount(batch)) - 1] += np.diff(bounds) - used

    runs = np.column_stack([lengths, row_blocks * BLOCK - lengths]).ravel()
    is_entry = np.repeat(np.tile([True, False], len(lengths)), runs)
    columns = pool.full((bounds[-1], BLOCK), -1, np.int32)
    values = pool.full((bounds[-1], BLOCK), 0, np.float32)
    columns.ravel()[is_entry] = matrix.indices
    values.ravel()[is_entry] = matrix.data
    return bounds, np.repeat(row.astype(np.int32), row_blocks), columns, values


def _row_blocks(matrix: csr_array) -> np.ndarray:
    return -(-np.diff(matrix.indptr) // BLOCK)


def multiply(batch: Sequence[Any], kernel: Any) -> Any:
    """Return `batch @ kernel`. The gradient for `kernel` is dense, which suits every optimizer."""
    shape, rows, columns, values = batch
    num_rows, (num_features, units) = ops.shape(shape)[0], kernel.shape
    kernel = ops.reshape(kernel, kernel.shape)  # Reads the variable as a plain tensor.
    values = ops.cast(values, kernel.dtype)
    safe_columns = ops.maximum(columns, 0)

    if keras.backend.backend() == "torch":
        from torch.nn.functional import embedding_bag

        sums = embedding_bag(safe_columns, kernel, per_sample_weights=values, mode="sum")
        return sums.new_zeros(num_rows, units).index_add(0, rows, sums)

    @ops.custom_gradient
    def product(kernel: Any) -> Any:
        def gradient(upstream: Any) -> Any:
            scatter = _scatter_in_pieces if _has_only_cpus() else _scatter_at_once
            return scatter(upstream, rows, columns, values, num_features)

        # Written out, the sum fuses with the gathers; as a reduction it takes seven times as long.
        sums = sum(
            ops.take(kernel, safe_columns[:, i], axis=0) * values[:, i, None] for i in range(BLOCK)
        )
        return ops.segment_sum(sums, rows, num_rows), gradient

    return product(kernel)


@functools.cache
def _has_only_cpus() -> bool:
    return all(device.lower().startswith("cpu") for device in keras.distribution.list_devices())


def _scatter_at_once(upstream: Any, rows: Any, columns: Any, values: Any, width: int) -> Any:
    """`batch.T @ upstream`. Padding is dropped, so a GPU's threads do not queue for one row."""
    return ops.segment_sum(_shares(upstream, rows, values), ops.reshape(columns, (-1,)), width)


def _scatter_in_pieces(upstream: Any, rows: Any, columns: Any, values: Any, width: int) -> Any:
    """The same, a piece at a time, stopping where the spare blocks begin."""

    def add_piece(number: Any, total: Any) -> Any:
        start = number * _PIECE
        piece_rows = ops.slice(rows, [start], [_PIECE])
        piece_columns, piece_values = (
            ops.slice(array, [start, 0], [_PIECE, BLOCK]) for array in (columns, values)
        )
        targets = ops.reshape(ops.maximum(piece_columns, 0), (-1, 1))
        shares = _shares(upstream, piece_rows, piece_values)
        return ops.scatter_update(total, targets, shares, reduction="add")

    pieces = ops.sum(ops.cast(columns[::_PIECE, 0] >= 0, "int32"))
    zeros = ops.zeros((width, upstream.shape[1]), upstream.dtype)
    return ops.fori_loop(0, pieces, add_piece, zeros)


def _shares(upstream: Any, rows: Any, values: Any) -> Any:
    """What each entry adds to its column's row of the gradient."""
    shares = ops.take(upstream, rows, axis=0)[:, None, :] * values[:, :, None]
    return ops.reshape(shares, (-1, upstream.shape[1]))
