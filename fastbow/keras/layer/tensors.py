"""What the engine returns, as the tensors that Keras's layer returns."""

from typing import Any, NamedTuple

import keras
import numpy as np
from keras import ops
from scipy.sparse import csr_array

from fastbow.keras._interop import coordinates_of, pooled_array
from fastbow.keras.layer.flat import Flat

BAG_MODES = ("multi_hot", "count", "tf_idf")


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

    @property
    def parts(self) -> list[tuple[str, list[int | None]]]:
        """The type and shape of each plain array that a TensorFlow result is made of."""
        if self.mode not in BAG_MODES:
            return [("int64", [None])] * 2 if self.ragged else [("int64", [None, self.length])]
        if self.sparse:
            return [("int64", [None, 2]), ("float32", [None]), ("int64", [2])]
        return [("float32", [None, self.width])]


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


def to_parts(result: Any, form: Format) -> tuple[np.ndarray, ...]:
    """The arrays that `Format.parts` describes."""
    if form.mode not in BAG_MODES:
        return tuple(map(_int64, result if form.ragged else [result]))
    if form.sparse:
        return coordinates_of(result), result.data, np.array([result.shape[0], form.width])
    return (_dense(result, form),)


def to_tensorflow(parts: Any, documents: Flat, form: Format) -> Any:
    """A dense, sparse or ragged tensor, shaped as the documents were."""
    import tensorflow as tf

    shape = [tf.cast(size, tf.int64) if tf.is_tensor(size) else size for size in documents.shape]
    if form.mode in BAG_MODES and not form.sparse:
        bags = tf.cast(tf.convert_to_tensor(parts[0]), form.dtype)
        return bags if len(shape) == 1 else tf.reshape(bags, [*shape, form.width])
    if form.mode in BAG_MODES:
        indices, values, dense_shape = parts
        bags = tf.SparseTensor(indices, tf.cast(values, form.dtype), dense_shape)
        bags.set_shape([documents.known_count, form.width])
        return bags if len(shape) == 1 else tf.sparse.reshape(bags, [*shape, form.width])

    if form.ragged:
        ids = tf.RaggedTensor.from_row_splits(*parts, validate=False)
        if not documents.is_ragged or not shape:
            ids = ids.to_tensor()
    else:
        ids = tf.convert_to_tensor(parts[0])
    if isinstance(ids, tf.RaggedTensor):
        for axis in range(len(shape) - 1, 0, -1):
            ids = tf.RaggedTensor.from_uniform_row_length(ids, shape[axis])
    elif form.one_term:
        ids = tf.reshape(ids, shape)
    elif len(shape) != 1:
        ids = tf.reshape(ids, [*shape, ids.shape[1] or tf.shape(ids, tf.int64)[1]])
    return _one_hot(ids, form) if form.mode == "one_hot" else ids


def _one_hot(ids: Any, form: Format) -> Any:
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
    return matrix.toarray(out=pooled_array(matrix.shape, np.float32))


def _int64(array: np.ndarray) -> np.ndarray:
    copy = pooled_array(array.shape, np.int64)
    copy[...] = array
    return copy
