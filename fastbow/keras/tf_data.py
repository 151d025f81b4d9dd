"""A feed as a `tf.data.Dataset`."""

import itertools
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import tensorflow as tf

from fastbow.keras.feed import Feed
from fastbow.keras.packing import Batch, Pack, cut_batch, packed

_BATCHES_AHEAD = 4
_BATCHES_AT_ONCE = 3
# Converting these few lines would take AutoGraph longer than a pass over a small corpus.
_plain = tf.autograph.experimental.do_not_convert


def as_dataset(feed: Feed, pack: Pack, assemble: Callable[..., Any]) -> Any:
    signature = tf.nest.map_structure(
        lambda array: tf.TensorSpec((None, *array.shape[1:]), array.dtype),
        packed(feed.example, pack, feed.batch_size),
    )
    make = _by_batches if feed.suits_single_batches else _by_chunks
    # There is nothing to tune or rewrite, and the end of a pass can wait long for the tuner.
    options = tf.data.Options()
    options.autotune.enabled = False
    options.experimental_optimization.apply_default_optimizations = False
    return make(feed, pack, assemble, signature).prefetch(_BATCHES_AHEAD).with_options(options)


def _by_batches(feed: Feed, pack: Pack, assemble: Callable[..., Any], signature: Any) -> Any:
    """A callback for each batch. Its one function is ready in a third of a generator's time."""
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
    epochs = itertools.count()

    def packed_chunks() -> Iterator[tuple[Any, ...]]:
        return (packed(chunk, pack, feed.batch_size) for chunk in feed.chunks(next(epochs)))

    def cut_chunk(spans: Any, arrays: Any, targets: Any) -> Any:
        def cut(span: Any) -> Any:
            return _element(cut_batch(tf.unstack(span), arrays, targets, assemble))

        return tf.data.Dataset.from_tensor_slices(spans).map(_plain(cut))

    chunks = tf.data.Dataset.from_generator(packed_chunks, output_signature=signature)
    return _counted(chunks.prefetch(1).flat_map(_plain(cut_chunk)), feed)


def _element(batch: Batch) -> Any:
    """A sparse tensor with no labels stands alone."""
    return batch[0] if isinstance(batch[-1], tf.SparseTensor) else batch


def _counted(dataset: Any, feed: Feed) -> Any:
    length = tf.data.INFINITE_CARDINALITY if feed.num_batches is None else feed.num_batches
    return dataset.apply(tf.data.experimental.assert_cardinality(length))
