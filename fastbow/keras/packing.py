"""A chunk's entries laid out end to end, and one batch cut from them."""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy.sparse import csr_array

from fastbow.keras.feed import Chunk

Batch = tuple[Any, ...]
# Lays out a chunk's entries as (bounds of the batches, *arrays).
Pack = Callable[[csr_array, int], tuple[np.ndarray, ...]]


def packed(chunk: Chunk, pack: Pack, batch_size: int) -> tuple[Any, ...]:
    """A chunk as `(spans, arrays, targets)`. A span bounds a batch's rows and entries."""
    bounds, *arrays = pack(chunk.matrix, batch_size)
    rows = np.minimum(np.arange(len(bounds), dtype=np.int64) * batch_size, chunk.matrix.shape[0])
    spans = np.column_stack([rows[:-1], rows[1:], bounds[:-1], bounds[1:]])
    return spans, tuple(arrays), chunk.targets


def cut_batch(span: Any, arrays: Any, targets: Any, assemble: Callable[..., Any]) -> Batch:
    """One batch of a packed chunk, from NumPy arrays or inside a graph."""
    first_row, end_row, first_entry, end_entry = span
    features = assemble(end_row - first_row, *(array[first_entry:end_entry] for array in arrays))
    return features, *(target[first_row:end_row] for target in targets)
