"""The head's input: a sparse batch as plain arrays that come in a few sizes, and its product.

A batch is a tuple `(shape, rows, columns, values)`. Each row's entries are cut into blocks of
`BLOCK`, so that a compiler can sum a block in registers:

    shape    int32 (batch, features, 0)  holds nothing; comes first, as Keras counts rows by it
    rows     int32 (blocks,)             the row of each block
    columns  int32 (blocks, BLOCK)       -1 is padding
    values   float32 (blocks, BLOCK)     0 is padding
"""

from collections.abc import Sequence
from typing import Any

import keras
import numpy as np
from keras import ops
from scipy.sparse import csr_array

BLOCK = 8
_FEWEST_BLOCKS = 256


def usual_capacity(sample: csr_array, batch_size: int) -> int:
    """A number of blocks that nearly every batch fits in, judging by a sample of rows.

    XLA compiles once for each size, which takes as long as a thousand steps. Padding is cheap.
    """
    row_blocks = _row_blocks(sample)
    mean, deviation = row_blocks.mean() * batch_size, row_blocks.std() * batch_size**0.5
    wanted = max(min(1.1 * mean + 4 * deviation, 4 * mean), _FEWEST_BLOCKS)
    # Half powers of two, so that the batches of similar texts share a size.
    return int(2 ** (np.ceil(2 * np.log2(wanted)) / 2))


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
    is_entry = np.repeat(np.tile([True, False], len(lengths)), runs).reshape(-1, BLOCK)
    columns = np.full(is_entry.shape, -1, np.int32)
    values = np.zeros(is_entry.shape, np.float32)
    columns[is_entry] = matrix.indices
    values[is_entry] = matrix.data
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
            # One scatter, which drops the padding. Autodiff would make one for each of BLOCK.
            updates = ops.take(upstream, rows, axis=0)[:, None, :] * values[:, :, None]
            return ops.segment_sum(
                ops.reshape(updates, (-1, units)), ops.reshape(columns, (-1,)), num_features
            )

        # Written out, the sum fuses with the gathers; as a reduction it takes seven times as long.
        sums = sum(
            ops.take(kernel, safe_columns[:, i], axis=0) * values[:, i, None] for i in range(BLOCK)
        )
        return ops.segment_sum(sums, rows, num_rows), gradient

    return product(kernel)
