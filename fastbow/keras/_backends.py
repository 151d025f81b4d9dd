"""What the head and the feed need of a backend that `keras.ops` does not give."""

import functools
import gc
import math
import sys
import weakref
from collections.abc import Callable
from typing import Any

import keras
import numpy as np

BACKEND = keras.backend.backend()
_ALIGNMENT = 64
# By address, the views that a backend holds. Each goes when the last tensor on it does.
_handed: weakref.WeakValueDictionary[int, np.ndarray] = weakref.WeakValueDictionary()


@functools.cache
def has_only_cpus() -> bool:
    if BACKEND == "torch":
        return keras.ops.zeros(()).device.type == "cpu"
    return all(device.lower().startswith("cpu") for device in keras.distribution.list_devices())


def is_in_replica() -> bool:
    """Whether this code runs in one of several TensorFlow replicas, on its own cut of a batch."""
    if BACKEND != "tensorflow":
        return False
    import tensorflow as tf

    context = tf.distribute.get_replica_context()
    return context is not None and context.num_replicas_in_sync > 1


def is_distributed(model: Any = None) -> bool:
    """Only TensorFlow needs the model."""
    if BACKEND == "tensorflow":
        return model.distribute_strategy.num_replicas_in_sync > 1
    if BACKEND == "torch":
        import torch

        return torch.distributed.is_available() and torch.distributed.is_initialized()
    return keras.distribution.distribution() is not None


def take_rows(table: Any, ids: Any) -> Any:
    """`table[ids]` for ids in range, with no copy of a variable, and no checks under XLA."""
    table = table.value if isinstance(table, keras.Variable) else table
    if BACKEND == "tensorflow":
        import tensorflow as tf

        return tf.gather(table, ids)
    return table.at[ids].get(mode="promise_in_bounds") if BACKEND == "jax" else table[ids]


def plus_rows(table: Any, ids: Any, rows: Any) -> Any:
    """A tensor with `rows` added at `ids`, which may repeat. For TensorFlow and JAX."""
    if BACKEND == "jax":
        return table.at[ids].add(rows, mode="promise_in_bounds")
    import tensorflow as tf

    return tf.tensor_scatter_nd_add(table, ids[:, None], rows)


def update_rows(variables: Any, count: Any, change: Callable[[Any, Any], Any]) -> None:
    """For each number below `count`, `change(number, tables)` gives ids, and new rows for each.

    The rows are set in place. Ids that repeat must come with equal rows.
    """
    tables = tuple(v.value if isinstance(v, keras.Variable) else v for v in variables)

    def on_jax(number: Any, tables: Any) -> Any:
        ids, changed = change(number, tables)
        # Or XLA would read one table's old rows while it writes another, and so have to copy it.
        changed = sys.modules["jax"].lax.optimization_barrier(changed)
        pairs = zip(tables, changed, strict=True)
        return tuple(table.at[ids].set(rows, mode="promise_in_bounds") for table, rows in pairs)

    def in_place(number: Any, nothing: Any) -> Any:
        ids, changed = change(number, tables)
        for table, rows in zip(tables, changed, strict=True):
            if BACKEND == "torch":
                table.data.index_copy_(0, ids, rows)
            else:
                table.scatter_update(sys.modules["tensorflow"].IndexedSlices(rows, ids))
        return nothing

    if BACKEND == "jax":
        results = keras.ops.fori_loop(0, count, on_jax, tables)
        for variable, table in zip(variables, results, strict=True):
            variable.assign(table)
    else:
        keras.ops.fori_loop(0, count, in_place, 0)


def read_only(variable: keras.Variable) -> np.ndarray:
    """A variable's present value on the CPU, with no copy."""
    if BACKEND == "tensorflow":  # NumPy would copy the variable, but not a tensor's buffer.
        value = memoryview(variable.value.value())
    else:
        tensor = keras.ops.convert_to_tensor(variable)
        value = tensor.detach() if BACKEND == "torch" else tensor
    array = np.ascontiguousarray(value).view()
    array.flags.writeable = False
    return array


def aligned_zeros(shape: tuple[int, ...], dtype: Any) -> np.ndarray:
    """Backends take these without a copy. They cost no memory until they are written."""
    size = math.prod(shape) * np.dtype(dtype).itemsize
    memory = np.zeros(size + _ALIGNMENT, np.uint8)
    start = -memory.ctypes.data % _ALIGNMENT
    return memory[start : start + size].view(dtype).reshape(shape)


def take_over(variable: keras.Variable) -> np.ndarray:
    """The variable's value as an array to change in place, and then to `hand_over`.

    Other tensors may share a variable's memory, and count on it not to change. So the array is a
    copy, unless the memory came from `hand_over` and is released when the variable lets it go.
    """
    address = read_only(variable).ctypes.data
    array = _handed.get(address, np.empty(0)).view()
    is_ours = array.shape == variable.shape
    array = array if is_ours else read_only(variable)
    spare = aligned_zeros(array.shape, array.dtype)
    if is_ours:
        try:
            hand_over(variable, spare)
            gc.collect(0)  # JAX lets go of arrays at a collection.
            is_ours = address not in _handed
        finally:
            hand_over(variable, array)
    if not is_ours:
        spare[...] = array
        hand_over(variable, array := spare)  # Frees the original.
    return array


def hand_over(variable: keras.Variable, array: np.ndarray) -> None:
    """Assign an aligned array with no copy. Later writes to the array may or may not show."""
    array = _handed.setdefault(array.ctypes.data, array.view())
    if BACKEND == "torch":
        import torch

        variable.value.data = torch.from_numpy(array)
    elif BACKEND == "tensorflow":
        import tensorflow as tf

        variable.assign(tf.experimental.dlpack.from_dlpack(array.__dlpack__()))
    else:
        import jax

        variable.assign(jax.dlpack.from_dlpack(array))
