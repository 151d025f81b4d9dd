"""Arrays on their way in from Keras and TensorFlow, and on their way out."""

import math
import operator
import sys
from collections.abc import Sized
from typing import Any

import numpy as np
from scipy.sparse import csr_array

from fastbow._support.allocation import pooled
from fastbow.kernels.batching import list_coordinates
from fastbow.kernels.layout import for_kernel

# A step of a dataset's iterator costs as much as vectorizing a hundred texts.
STEP_TEXTS = 1024


def is_tf(data: Any, kind: str) -> bool:
    """Whether `data` is a `tf.<kind>`, found without importing TensorFlow."""
    tf = sys.modules.get("tensorflow")
    return tf is not None and isinstance(data, operator.attrgetter(kind)(tf))


def in_graph(data: Any) -> bool:
    is_tensor = is_tf(data, "Tensor") or is_tf(data, "RaggedTensor")
    return is_tensor and not sys.modules["tensorflow"].executing_eagerly()


def holds_texts(data: Any) -> bool:
    """Whether `data` is a container of texts, and not a stream of batches."""
    if isinstance(data, list | tuple):
        return not data or isinstance(data[0], str | bytes) or not isinstance(data[0], Sized)
    return isinstance(data, str | bytes) or any(
        hasattr(data, protocol) for protocol in ("__array__", "__arrow_c_stream__")
    )


def to_array(data: Any) -> Any:
    """Make an array of a string, a list or an eager tensor, and leave other containers alone."""
    if is_tf(data, "Tensor") and not in_graph(data):
        data = data.numpy()
    return np.array(data, dtype=object) if isinstance(data, str | bytes | list | tuple) else data


def has_labels(step: Any) -> bool:
    """Whether a stream's step is `(texts, labels, ...)`. A tuple of strings is only texts."""
    return isinstance(step, tuple) and not all(isinstance(item, str | bytes) for item in step)


def without_last_axis(texts: Any) -> Any:
    """Texts of shape (B, 1) are a column of B texts."""
    if not (isinstance(texts, np.ndarray) or in_graph(texts) or is_tf(texts, "RaggedTensor")):
        return texts
    if len(texts.shape) > 1 and texts.shape[-1] != 1:
        raise ValueError(
            "To be split into words, the input's rank must be 1 or its last dimension must be 1. "
            f"Received shape {texts.shape}."
        )
    return texts[..., 0] if len(texts.shape) > 1 else texts


def pooled_array(shape: tuple[int, ...], dtype: Any) -> np.ndarray:
    """An empty array from Arrow's memory pool, for handing to a backend.

    tf.data tells `malloc` to give large blocks back to the system, after which a new NumPy array
    costs a page fault for every 4 KB: more than vectorizing does. The pool keeps its pages, and
    aligns its blocks so that TensorFlow and JAX take them without a copy.
    """
    return pooled(math.prod(shape), dtype).reshape(shape)


def coordinates_of(matrix: csr_array) -> np.ndarray:
    """The `indices` of the matrix as a `tf.SparseTensor`."""
    coordinates = pooled_array((len(matrix.data), 2), np.int64)
    indices, row_splits = for_kernel(matrix.indices, np.int32), for_kernel(matrix.indptr, np.int64)
    list_coordinates(indices, row_splits, coordinates)
    return coordinates
