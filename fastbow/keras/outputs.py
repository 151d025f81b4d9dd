"""What the engine returns, as the tensors that Keras's layer returns."""

from collections.abc import Callable
from typing import Any, NamedTuple

import keras
import numpy as np
from keras import ops
from scipy.sparse import csr_array

from fastbow.keras import pool
from fastbow.keras.inputs import Flat, in_graph
from fastbow.kernels.emit import list_coordinates
from fastbow.kernels.layout import for_kernel

BAG_MODES = ("multi_hot", "count", "tf_idf")
_UNSAVEABLE = (
    "This function was traced with fastbow's TextVectorization as a Python callback, which a "
    "SavedModel cannot hold. Use `model.export`, or save a `tf.function` that has an "
    "`input_signature`, or convert the layer with `to_keras()`."
)


class Format(NamedTuple):
    """The form of a layer's output. `width` is that of a bag or of a one-hot row."""

    mode: str
    width: int | None
    length: int | None
    sparse: bool
    ragged: bool
    one_term: bool = False  # Ids have no axis of their own.

    @property
    def dtype(self) -> str:
        return "int64" if self.mode == "int" else keras.config.floatx()


def sparse_arrays(matrix: csr_array, batch_size: int | None = None) -> tuple[np.ndarray, ...]:
    """The indices and values of a `tf.SparseTensor`. Rows count from 0 in each batch."""
    coordinates = pool.empty((len(matrix.data), 2), np.int64)
    indices, row_splits = for_kernel(matrix.indices, np.int32), for_kernel(matrix.indptr, np.int64)
    list_coordinates(indices, row_splits, batch_size or len(row_splits), coordinates)
    return coordinates, matrix.data


def to_backend(result: Any, documents: Flat, form: Format) -> Any:
    """A dense tensor of JAX or PyTorch."""
    if form.mode in BAG_MODES:
        result = _dense(result, form)
    elif form.one_term:
        result = result[:, 0]
    result = result.reshape((*documents.shape, *result.shape[1:]))
    if form.mode == "one_hot":
        return ops.one_hot(result - 1, form.width)
    return ops.convert_to_tensor(result, form.dtype)


def to_tensorflow(transform: Callable[..., Any], documents: Flat, form: Format) -> Any:
    """A dense, sparse or ragged tensor. In a graph, `transform` runs as a callback."""
    import tensorflow as tf

    def run(convert: Callable[[Any], Any], *specs: tuple[str, list[int | None]]) -> Any:
        def callback(*arrays: Any) -> Any:
            return convert(transform(*arrays))

        arrays = documents.arrays
        if not in_graph(arrays[0]):
            return callback(*arrays)
        graph = tf.compat.v1.get_default_graph()
        if hasattr(graph, "mark_as_unsaveable"):
            graph.mark_as_unsaveable(_UNSAVEABLE)
        tensors = tf.numpy_function(callback, list(arrays), [dtype for dtype, _ in specs])
        for tensor, (_, shape) in zip(tensors, specs, strict=True):
            tensor.set_shape(shape)
        return tensors

    shape = [tf.cast(size, tf.int64) if tf.is_tensor(size) else size for size in documents.shape]
    if form.mode in BAG_MODES and not form.sparse:
        (bags,) = run(lambda matrix: (_dense(matrix, form),), ("float32", [None, form.width]))
        bags = tf.cast(tf.convert_to_tensor(bags), form.dtype)
        return bags if len(shape) == 1 else tf.reshape(bags, [*shape, form.width])
    if form.mode in BAG_MODES:
        indices, values, dense_shape = run(
            lambda matrix: (*sparse_arrays(matrix), np.array([matrix.shape[0], form.width])),
            ("int64", [None, 2]),
            ("float32", [None]),
            ("int64", [2]),
        )
        bags = tf.SparseTensor(indices, tf.cast(values, form.dtype), dense_shape)
        bags.set_shape([documents.known_count, form.width])
        return bags if len(shape) == 1 else tf.sparse.reshape(bags, [*shape, form.width])

    if form.ragged:
        values, row_splits = run(_ragged_arrays, ("int64", [None]), ("int64", [None]))
        ids = tf.RaggedTensor.from_row_splits(values, row_splits, validate=False)
        if not documents.is_ragged or not shape:
            ids = ids.to_tensor()
    else:
        (ids,) = run(_padded_arrays, ("int64", [None, form.length]))
        ids = tf.convert_to_tensor(ids)
    if isinstance(ids, tf.RaggedTensor):
        for axis in range(len(shape) - 1, 0, -1):
            ids = tf.RaggedTensor.from_uniform_row_length(ids, shape[axis])
    elif form.one_term:
        ids = tf.reshape(ids, shape)
    elif len(shape) != 1:
        ids = tf.reshape(ids, [*shape, ids.shape[1] or tf.shape(ids, tf.int64)[1]])
    return one_hot(ids, form) if form.mode == "one_hot" else ids


def one_hot(ids: Any, form: Format) -> Any:
    """Id 0 is padding, and id 1 is column 0."""
    import tensorflow as tf

    if not form.sparse:
        return tf.one_hot(ids - 1, form.width, dtype=form.dtype)
    words = tf.where(ids > 0)
    return tf.SparseTensor(
        tf.concat([words, tf.gather_nd(ids - 1, words)[:, None]], axis=1),
        tf.ones(tf.shape(words)[0], form.dtype),
        [*tf.unstack(tf.shape(ids, tf.int64)), form.width],
    )


def _dense(matrix: csr_array, form: Format) -> np.ndarray:
    matrix.resize(matrix.shape[0], form.width)
    return matrix.toarray(out=pool.empty(matrix.shape, np.float32))


def _ragged_arrays(ids: Any) -> tuple[np.ndarray, ...]:
    return pool.copy(ids.values, np.int64), ids.row_splits.astype(np.int64)


def _padded_arrays(ids: np.ndarray) -> tuple[np.ndarray, ...]:
    return (pool.copy(ids, np.int64),)
