"""Input pipelines for `model.fit`: vectorize a chunk at a time, and cut it into batches."""

import functools
import itertools
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import keras
import numpy as np
from scipy.sparse import csr_array

from fastbow.extras import require
from fastbow.keras import blocks
from fastbow.keras.feed import Chunk, Feed
from fastbow.keras.inputs import is_tf
from fastbow.keras.outputs import sparse_arrays

_BATCHES_AHEAD = 4
_BATCHES_AT_ONCE = 3
_SAMPLE_ROWS = 256
Batch = tuple[Any, ...]
# Lays out a chunk's entries as (bounds of the batches, *arrays).
Pack = Callable[[csr_array, int], tuple[np.ndarray, ...]]


def tf_dataset(
    vectorizer: Any,
    texts: Any,
    labels: Any = None,
    *,
    sample_weight: Any = None,
    classes: Sequence[Any] | None = None,
    batch_size: int = 64,
    shuffle: bool = False,
    seed: int | None = None,
    num_texts: int | None = None,
) -> Any:
    """Return a `tf.data.Dataset` of `(tf.SparseTensor, labels)`, for stock Keras layers.

    Texts are vectorized a chunk at a time, while the model works on the chunk before.

    Args:
        vectorizer: a fitted `Vectorizer` in a bag mode, or None if `texts` is a matrix.
        texts: a container of texts, a SciPy sparse matrix of features, or a stream. A stream is
            a `tf.data.Dataset`, an object that can be iterated again, or a function that returns
            an iterator. It yields `texts`, `(texts, labels)` or `(texts, labels, weights)` in
            batches of any size, or the batches of `fastbow.corpus.read_batches`.
        labels: numbers, one or one row for each text. Leave them out to predict.
        sample_weight: one weight for each text.
        classes: names that labels are numbered by. A list of names becomes a row of 0s and 1s.
        batch_size: the rows in each batch but the last.
        shuffle: use a new order in each epoch. A stream is shuffled within 64 MB of text.
        seed: fixes those orders.
        num_texts: the length of a stream, which saves reading it once to count.
    """
    tf = require("tensorflow", extra="train")
    if keras.backend.backend() == "torch":
        raise ValueError("PyTorch models take no tf.SparseTensor. Use `fastbow.keras.batches`.")
    feed = Feed(
        vectorizer, texts, labels, sample_weight, classes, batch_size, shuffle, seed, num_texts
    )
    width = feed.example.matrix.shape[1]

    def assemble(num_rows: Any, indices: Any, values: Any) -> Any:
        return tf.SparseTensor(indices, values, tf.stack([num_rows, width]))

    return _dataset(feed, _pack_coordinates, assemble)


def batches(
    vectorizer: Any,
    texts: Any,
    labels: Any = None,
    *,
    sample_weight: Any = None,
    classes: Sequence[Any] | None = None,
    batch_size: int = 64,
    shuffle: bool = False,
    seed: int | None = None,
    num_texts: int | None = None,
) -> Any:
    """Return the input of `dense_head` and `SparseDense`, for `fit`, `evaluate` and `predict`.

    The arguments are those of `tf_dataset`. The result is a `tf.data.Dataset` on the TensorFlow
    backend and a `keras.utils.PyDataset` on the others.
    """
    feed = Feed(
        vectorizer, texts, labels, sample_weight, classes, batch_size, shuffle, seed, num_texts
    )
    width = feed.example.matrix.shape[1]
    capacity = blocks.usual_capacity(feed.sample(_SAMPLE_ROWS).matrix, feed.batch_size)
    pack = functools.partial(blocks.pack, capacity=capacity)
    on_tensorflow = keras.backend.backend() == "tensorflow"
    zeros = keras.ops.zeros if on_tensorflow else np.zeros

    def assemble(num_rows: Any, *arrays: Any) -> Any:
        return zeros((num_rows, width, 0), "int32"), *arrays

    def cut_chunk(chunk: Chunk) -> Iterator[Batch]:
        spans, arrays, targets = _packed(chunk, pack, feed.batch_size)
        return (_cut(span, arrays, targets, assemble) for span in spans)

    if on_tensorflow:
        data = _dataset(feed, pack, assemble)
    else:
        data = (_StreamedBatches if feed.table is None else _TableBatches)(feed, cut_chunk)
    data.fastbow_feed = feed  # `DenseHead` reads its length and its range of labels.
    return data


def _pack_coordinates(matrix: csr_array, batch_size: int) -> tuple[np.ndarray, ...]:
    num_rows = matrix.shape[0]
    bounds = np.append(matrix.indptr[:num_rows:batch_size], matrix.nnz).astype(np.int64)
    return bounds, *sparse_arrays(matrix, batch_size)


def _packed(chunk: Chunk, pack: Pack, batch_size: int) -> tuple[Any, ...]:
    """A chunk as `(spans, arrays, targets)`. A span bounds a batch's rows and entries."""
    bounds, *arrays = pack(chunk.matrix, batch_size)
    rows = np.minimum(np.arange(len(bounds), dtype=np.int64) * batch_size, chunk.matrix.shape[0])
    spans = np.column_stack([rows[:-1], rows[1:], bounds[:-1], bounds[1:]])
    return spans, tuple(arrays), chunk.targets


def _cut(span: Any, arrays: Any, targets: Any, assemble: Callable[..., Any]) -> Batch:
    """One batch of a packed chunk, from NumPy arrays or inside a graph."""
    first_row, end_row, first_entry, end_entry = span
    features = assemble(end_row - first_row, *(array[first_entry:end_entry] for array in arrays))
    return features, *(target[first_row:end_row] for target in targets)


def _dataset(feed: Feed, pack: Pack, assemble: Callable[..., Any]) -> Any:
    import tensorflow as tf

    signature = tf.nest.map_structure(
        lambda array: tf.TensorSpec((None, *array.shape[1:]), array.dtype),
        _packed(feed.example, pack, feed.batch_size),
    )
    make = _by_batches if feed.suits_single_batches else _by_chunks
    # There is nothing to tune or rewrite, and the end of a pass can wait long for the tuner.
    options = tf.data.Options()
    options.autotune.enabled = False
    options.experimental_optimization.apply_default_optimizations = False
    return make(feed, pack, assemble, signature).prefetch(_BATCHES_AHEAD).with_options(options)


def _by_batches(feed: Feed, pack: Pack, assemble: Callable[..., Any], signature: Any) -> Any:
    """A callback for each batch. Its one function is ready in a third of a generator's time."""
    import tensorflow as tf

    count, epochs = feed.num_batches, itertools.count()
    _, array_specs, target_specs = signature
    specs = [tf.TensorSpec((), tf.int64), *array_specs, *target_specs]

    def make_batch(number: int) -> tuple[Any, ...]:
        chunk = feed.batch(*divmod(int(number), count))
        _, *arrays = pack(chunk.matrix, feed.batch_size)
        return np.int64(chunk.matrix.shape[0]), *arrays, *chunk.targets

    def fetch(number: Any) -> Any:
        tensors = tf.numpy_function(make_batch, [number], [spec.dtype for spec in specs])
        for tensor, spec in zip(tensors, specs, strict=True):
            tensor.set_shape(spec.shape)
        first_target = 1 + len(array_specs)
        return _element((assemble(*tensors[:first_target]), *tensors[first_target:]))

    def next_epoch(_: Any) -> Any:
        first = tf.numpy_function(lambda: np.int64(next(epochs) * count), [], tf.int64)
        return tf.data.Dataset.range(first, first + count)

    numbers = tf.data.Dataset.range(count)
    if feed.shuffle:
        numbers = _counted(tf.data.Dataset.range(1).flat_map(_plain(next_epoch)), feed)
    return numbers.map(_plain(fetch), num_parallel_calls=_BATCHES_AT_ONCE, deterministic=True)


def _by_chunks(feed: Feed, pack: Pack, assemble: Callable[..., Any], signature: Any) -> Any:
    """A generator of chunks, which are cut into batches inside the graph."""
    import tensorflow as tf

    epochs = itertools.count()

    def packed_chunks() -> Iterator[tuple[Any, ...]]:
        return (_packed(chunk, pack, feed.batch_size) for chunk in feed.chunks(next(epochs)))

    def cut_chunk(spans: Any, arrays: Any, targets: Any) -> Any:
        def cut(span: Any) -> Any:
            return _element(_cut(tf.unstack(span), arrays, targets, assemble))

        return tf.data.Dataset.from_tensor_slices(spans).map(_plain(cut))

    chunks = tf.data.Dataset.from_generator(packed_chunks, output_signature=signature)
    return _counted(chunks.prefetch(1).flat_map(_plain(cut_chunk)), feed)


def _element(batch: Batch) -> Any:
    """A sparse tensor with no labels stands alone."""
    return batch[0] if is_tf(batch[-1], "SparseTensor") else batch


def _counted(dataset: Any, feed: Feed) -> Any:
    import tensorflow as tf

    length = tf.data.INFINITE_CARDINALITY if feed.num_batches is None else feed.num_batches
    return dataset.apply(tf.data.experimental.assert_cardinality(length))


def _plain(function: Callable[..., Any]) -> Callable[..., Any]:
    """Converting these few lines would take AutoGraph longer than a pass over a small corpus."""
    import tensorflow as tf

    return tf.autograph.experimental.do_not_convert(function)


class _TableBatches(keras.utils.PyDataset):
    """Rows in memory. Keras asks for their batches in any order, so each is made when asked for."""

    def __init__(self, feed: Feed, cut: Callable[[Chunk], Iterator[Batch]]) -> None:
        super().__init__()
        self._feed, self._cut, self._epoch = feed, cut, 0

    def __len__(self) -> int:
        return self._feed.num_batches

    def __getitem__(self, index: int) -> Batch:
        return next(self._cut(self._feed.batch(self._epoch, index)))

    def on_epoch_end(self) -> None:
        self._epoch += 1


class _StreamedBatches(keras.utils.PyDataset):
    """A stream cannot seek, so it gives its next batch, whichever one Keras asks for."""

    def __init__(self, feed: Feed, cut: Callable[[Chunk], Iterator[Batch]]) -> None:
        super().__init__()
        self._feed, self._cut, self._epochs = feed, cut, itertools.count()
        self._batches, self._at_epoch_start = self._endless(), False

    def __len__(self) -> int:
        return self._feed.num_batches

    @property
    def num_batches(self) -> int | None:
        return self._feed.num_batches

    def on_epoch_begin(self) -> None:
        self._at_epoch_start = True

    def __getitem__(self, index: int) -> Batch:
        # A pass in order, as `predict` makes, starts at the top even if the last was cut short.
        if self._at_epoch_start and index == 0:
            self._batches = self._endless()
        self._at_epoch_start = False
        return next(self._batches)

    def _endless(self) -> Iterator[Batch]:
        for epoch in self._epochs:
            for chunk in self._feed.chunks(epoch):
                yield from self._cut(chunk)
