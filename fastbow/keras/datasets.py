"""The input pipelines for `model.fit`."""

import functools
from collections.abc import Iterator, Sequence
from typing import Any

import keras
import numpy as np
from scipy.sparse import csr_array

from fastbow._support.extras import require
from fastbow.keras import blocks
from fastbow.keras.feed import Chunk, Feed
from fastbow.keras.outputs import sparse_arrays
from fastbow.keras.packing import Batch, cut_batch, packed
from fastbow.keras.py_data import StreamedBatches, TableBatches

_SAMPLE_ROWS = 256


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

    Texts are vectorized a little ahead of the model, while it works.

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

    from fastbow.keras.tf_data import as_dataset

    return as_dataset(feed, _pack_coordinates, assemble)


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
        spans, arrays, targets = packed(chunk, pack, feed.batch_size)
        return (cut_batch(span, arrays, targets, assemble) for span in spans)

    if on_tensorflow:
        from fastbow.keras.tf_data import as_dataset

        data = as_dataset(feed, pack, assemble)
    else:
        data = (StreamedBatches if feed.table is None else TableBatches)(feed, cut_chunk)
    data.fastbow_feed = feed  # `DenseHead` reads its length and its range of labels.
    return data


def _pack_coordinates(matrix: csr_array, batch_size: int) -> tuple[np.ndarray, ...]:
    num_rows = matrix.shape[0]
    bounds = np.append(matrix.indptr[:num_rows:batch_size], matrix.nnz).astype(np.int64)
    return bounds, *sparse_arrays(matrix, batch_size)
