"""Results as Arrow arrays, on their own buffers."""

import numpy as np
import pyarrow as pa

from fastbow._encode.encoder import Ragged

_MAX_INT32 = 2**31 - 1


def entry_lists(indices: np.ndarray, values: np.ndarray, row_splits: np.ndarray) -> pa.StructArray:
    return pa.StructArray.from_arrays(_lists(row_splits, indices, values), ["indices", "values"])


def id_lists(ids: Ragged | np.ndarray) -> pa.Array:
    if not isinstance(ids, Ragged):
        ids = Ragged(ids.ravel(), np.arange(len(ids) + 1) * ids.shape[1])
    return _lists(ids.row_splits, ids.values)[0]


def _lists(row_splits: np.ndarray, *contents: np.ndarray) -> list[pa.Array]:
    """Plain lists, which every reader takes, unless they would overflow."""
    is_large = row_splits[-1] > _MAX_INT32
    offsets = _wrapped(row_splits if is_large else row_splits.astype(np.int32))
    kind = pa.LargeListArray if is_large else pa.ListArray
    return [kind.from_arrays(offsets, _wrapped(content)) for content in contents]


def _wrapped(array: np.ndarray) -> pa.Array:
    """`pa.array` would import pandas."""
    buffers = [None, pa.py_buffer(array)]
    return pa.Array.from_buffers(pa.from_numpy_dtype(array.dtype), len(array), buffers)
