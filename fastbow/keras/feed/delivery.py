"""The one way in which batches reach Keras: a function of the epoch and the batch's number."""

import itertools
from collections.abc import Callable
from typing import Any

import keras
import numpy as np

from fastbow.keras.feed.sparse_forms import Coordinates

Make = Callable[[int, int], tuple[Any, ...]]

_BATCHES_AHEAD = 4
_BATCHES_AT_ONCE = 3
_ENDLESS = 2**40


def keras_input(
    count: int | None,
    make: Make,
    *,
    free_axes: int = 1,
    example: Any = None,
    in_order: bool = False,
    epochs_differ: bool = True,
    for_tf_data: bool = False,
) -> Any:
    """A `tf.data.Dataset` on TensorFlow, and a `keras.utils.PyDataset` on the other backends.

    Args:
        count: the batches in an epoch, or None if there is no end.
        make: `make(epoch, index)` gives `(x, y, weights)`, or fewer, of NumPy arrays.
        free_axes: how many leading axes of an array may differ between batches.
        example: a batch, if one comes cheaper than `make(0, 0)`.
        in_order: `make` cannot seek, and gives the epoch's next batch for any index.
        epochs_differ: False saves TensorFlow the work of counting epochs.
        for_tf_data: give a `tf.data.Dataset` on any backend.
    """
    if not (for_tf_data or keras.backend.backend() == "tensorflow"):
        return _PyBatches(count, make, in_order)
    import tensorflow as tf

    # Converting these few lines would take AutoGraph longer than a pass over a small corpus.
    plain = tf.autograph.experimental.do_not_convert
    example = make(0, 0) if example is None else example
    arrays, length, epochs = tf.nest.flatten(example), count or _ENDLESS, itertools.count()

    def make_arrays(number: int) -> list[np.ndarray]:
        return tf.nest.flatten(make(*divmod(int(number), length)))

    def fetch(number: Any) -> Any:
        tensors = tf.numpy_function(make_arrays, [number], [array.dtype for array in arrays])
        for tensor, array in zip(tensors, arrays, strict=True):
            tensor.set_shape([None if n < free_axes else s for n, s in enumerate(array.shape)])
        x, *rest = tf.nest.pack_sequence_as(example, tensors)
        x = keras.tree.traverse(sparse_tensor, x)
        return (x, *rest) if rest or not isinstance(x, tf.SparseTensor) else x

    def sparse_tensor(node: Any) -> Any:
        if not isinstance(node, Coordinates):
            return None
        shape = tf.stack([tf.shape(node.shape, tf.int64)[0], node.shape.shape[1]])
        return tf.SparseTensor(node.indices, node.values, shape)

    def next_epoch(_: Any) -> Any:
        first = tf.numpy_function(lambda: np.int64(next(epochs) * length), [], tf.int64)
        return tf.data.Dataset.range(first, first + length)

    numbers = tf.data.Dataset.range(length)
    if epochs_differ or in_order:
        counted = tf.data.experimental.assert_cardinality(count or tf.data.INFINITE_CARDINALITY)
        numbers = tf.data.Dataset.range(1).flat_map(plain(next_epoch)).apply(counted)
    data = numbers.map(plain(fetch), num_parallel_calls=None if in_order else _BATCHES_AT_ONCE)
    # There is nothing to tune or rewrite, and the end of a pass can wait long for the tuner.
    options = tf.data.Options()
    options.autotune.enabled = False
    options.experimental_optimization.apply_default_optimizations = False
    return data.prefetch(_BATCHES_AHEAD).with_options(options)


class _PyBatches(keras.utils.PyDataset):
    """Keras may ask in any order, peek at a batch, and end an epoch in the middle of a pass."""

    def __init__(self, count: int | None, make: Make, in_order: bool) -> None:
        super().__init__()
        self._count, self._make, self._in_order = count, make, in_order
        self._epoch = self._served = 0
        self._at_epoch_start = False

    def __len__(self) -> int:
        if self._count is None:
            raise TypeError("This stream has no end.")
        return self._count

    @property
    def num_batches(self) -> int | None:
        return self._count

    def on_epoch_begin(self) -> None:
        self._at_epoch_start = True

    def on_epoch_end(self) -> None:
        self._epoch += not self._in_order

    def __getitem__(self, index: int) -> tuple[Any, ...]:
        if not self._in_order:
            return self._make(self._epoch, range(len(self))[index])
        # A pass in order, as `predict` makes, starts at the top even if the last was cut short.
        if self._served == self._count or (self._served and self._at_epoch_start and index == 0):
            self._epoch, self._served = self._epoch + 1, 0
        self._served, self._at_epoch_start = self._served + 1, False
        return self._make(self._epoch, self._served - 1)
