"""A batch in blocks times a kernel, and the kernel's gradient: dense, or as the rows touched."""

from collections.abc import Sequence
from typing import Any

import keras
from keras import ops

from fastbow.keras import _backends as backends
from fastbow.keras._backends import BACKEND, take_rows
from fastbow.keras.feed import BLOCK, PIECE

_MISCUT = (
    "These batches were laid out for another number of replicas. "
    "Call `fastbow.keras.batches` inside `strategy.scope()`."
)


def multiply(batch: Sequence[Any], kernel: Any, sparse_gradient: bool) -> Any:
    """Return `batch @ kernel`. It and the gradient are summed in at least float32."""
    shape, rows, columns, values = batch
    # To build a mirrored model, Keras averages the replicas' batches, which makes floats of them.
    rows, columns = ops.cast(rows, "int32"), ops.cast(columns, "int32")
    num_rows = segments = ops.shape(shape)[0]
    if backends.is_in_replica():
        rows, segments = _numbered_from_zero(rows, num_rows), ops.maximum(num_rows, 1)
    dtype = keras.backend.result_type(kernel.dtype, "float32")
    values, width = ops.cast(values, dtype), kernel.shape[0]
    if not sparse_gradient:
        kernel = ops.cast(ops.reshape(kernel, kernel.shape), dtype)  # A variable as a plain tensor.

    if BACKEND == "torch":
        from torch.nn.functional import embedding_bag

        table, ids = ops.convert_to_tensor(kernel), columns.clamp(min=0)
        sums = embedding_bag(
            ids, table, mode="sum", sparse=sparse_gradient, per_sample_weights=values
        )
        return sums.new_zeros(num_rows, sums.shape[1]).index_add(0, rows, sums)

    def product(table: Any, rows: Any, columns: Any, values: Any) -> Any:
        # Written out, the sum fuses with the gathers; as a reduction it takes seven times as long.
        columns = ops.maximum(columns, 0)
        sums = sum(take_rows(table, columns[:, i]) * values[:, i, None] for i in range(BLOCK))
        return ops.segment_sum(sums, rows, segments)

    scatter: Any = _scatter_in_pieces if backends.has_only_cpus() else _scatter_at_once

    @ops.custom_gradient
    def with_dense_gradient(table: Any) -> Any:
        blocks = rows, columns, values
        return product(table, *blocks), lambda upstream: scatter(upstream, *blocks, width)

    if not sparse_gradient:
        return with_dense_gradient(kernel)[:num_rows]
    if BACKEND == "tensorflow":  # There, the gradient of a gather is its rows already.
        return product(kernel, rows, columns, values)[:num_rows]
    import jax

    # JAX's gradients are dense. The rows go beside it, and XLA drops the form that is not used.
    def backward(blocks: Any, upstream: Any) -> Any:
        dense = scatter(upstream, *blocks, width)
        ids = ops.reshape(ops.maximum(blocks[1], 0), (-1,))
        kernel.fastbow_rows = dense, ids, _shares(upstream, blocks[0], blocks[2])
        return dense, None, None, None

    with_rows = jax.custom_vjp(product)
    with_rows.defvjp(lambda table, *blocks: (product(table, *blocks), blocks), backward)
    return with_rows(kernel.value, rows, columns, values)


def rows_of(gradient: Any, variable: Any) -> tuple[Any, Any] | None:
    """A sparse gradient as ids, which may repeat, and a row for each. None for a dense one."""
    if BACKEND == "torch":
        if not gradient.is_sparse:
            return None
        gradient = gradient.coalesce()
        return gradient.indices()[0], gradient.values()
    if BACKEND == "tensorflow":
        return (gradient.indices, gradient.values) if hasattr(gradient, "dense_shape") else None
    dense, ids, rows = vars(variable).pop("fastbow_rows", (None, None, None))
    return (ids, rows) if dense is gradient else None  # Else something was added to it.


def _numbered_from_zero(rows: Any, num_rows: Any) -> Any:
    """A replica's rows. Every row has a block, so a cut inside a row shows in some replica."""
    import tensorflow as tf

    is_whole = tf.logical_or(num_rows == 0, rows[-1] - rows[0] == num_rows - 1)
    with tf.control_dependencies([tf.Assert(is_whole, [_MISCUT])]):
        return rows - rows[0]


def _scatter_at_once(upstream: Any, rows: Any, columns: Any, values: Any, width: int) -> Any:
    """`batch.T @ upstream`. Padding is dropped, so a GPU's threads do not queue for one row."""
    return ops.segment_sum(_shares(upstream, rows, values), ops.reshape(columns, (-1,)), width)


def _scatter_in_pieces(upstream: Any, rows: Any, columns: Any, values: Any, width: int) -> Any:
    """The same, a piece at a time, stopping where the spare blocks begin."""

    def add_piece(number: Any, total: Any) -> Any:
        start = number * PIECE
        piece_rows = ops.slice(rows, [start], [PIECE])
        piece_columns, piece_values = (
            ops.slice(array, [start, 0], [PIECE, BLOCK]) for array in (columns, values)
        )
        targets = ops.reshape(ops.maximum(piece_columns, 0), (-1,))
        return backends.plus_rows(total, targets, _shares(upstream, piece_rows, piece_values))

    places = ops.arange(ops.shape(rows)[0], dtype="int32")
    pieces = ops.max(ops.where(columns[:, 0] >= 0, places, -1)) // PIECE + 1
    zeros = ops.zeros((width, upstream.shape[1]), upstream.dtype)
    return ops.fori_loop(0, pieces, add_piece, zeros)


def _shares(upstream: Any, rows: Any, values: Any) -> Any:
    """What each entry adds to its column's row of the gradient."""
    shares = take_rows(upstream, rows)[:, None, :] * values[:, :, None]
    return ops.reshape(shares, (-1, upstream.shape[1]))
