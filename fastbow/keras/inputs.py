"""The containers of Keras and TensorFlow, as containers that the engine reads."""

import sys
from collections.abc import Sized
from typing import Any

import numpy as np


def is_tf_dataset(data: Any) -> bool:
    tf = sys.modules.get("tensorflow")
    return tf is not None and isinstance(data, tf.data.Dataset)


def is_tf_tensor(data: Any) -> bool:
    tf = sys.modules.get("tensorflow")
    return tf is not None and isinstance(data, tf.Tensor)


def holds_texts(data: Any) -> bool:
    """Whether `data` is a container of texts, and not a stream of batches."""
    if isinstance(data, list | tuple):
        return not data or isinstance(data[0], str | bytes) or not isinstance(data[0], Sized)
    return isinstance(data, str | bytes) or any(
        hasattr(data, protocol) for protocol in ("__array__", "__arrow_c_stream__")
    )


def to_texts(data: Any) -> Any:
    """Turn a tensor into an array, and a column of shape (B, 1) into a vector."""
    if is_tf_tensor(data):
        data = np.atleast_1d(np.asarray(data.numpy(), dtype=object))
    if isinstance(data, np.ndarray) and data.shape[1:] == (1,):
        return data[:, 0]
    return data
