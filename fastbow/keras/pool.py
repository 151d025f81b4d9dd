"""Arrays for handing to TensorFlow, from Arrow's memory pool.

tf.data tells `malloc` to give large blocks back to the system, after which a new NumPy array costs
a page fault for every 4 KB: more than vectorizing does. The pool keeps its pages, and aligns its
blocks so that TensorFlow and JAX take them without a copy.
"""

import math
from typing import Any

import numpy as np

from fastbow._support.allocation import pooled


def empty(shape: tuple[int, ...], dtype: Any) -> np.ndarray:
    return pooled(math.prod(shape), dtype).reshape(shape)


def full(shape: tuple[int, ...], values: Any, dtype: Any) -> np.ndarray:
    array = empty(shape, dtype)
    array[...] = values
    return array


def copy(array: np.ndarray, dtype: Any) -> np.ndarray:
    return full(array.shape, array, dtype)
