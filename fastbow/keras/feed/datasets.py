"""The input pipelines for `model.fit`."""

import functools
from collections.abc import Callable
from typing import Any

import keras
from scipy import sparse

from fastbow._support.extras import require
from fastbow._support.limits import whole_number
from fastbow.keras.feed.delivery import Make, keras_input
from fastbow.keras.feed.epochs import Feed
from fastbow.keras.feed.in_memory import Key, Rows
from fastbow.keras.feed.sources import Share, source_of, vectorizers_by_input
from fastbow.keras.feed.sparse_forms import BlockLayout, Coordinates
from fastbow.keras.feed.uploads import Uploads, has_one_gpu

_SAMPLE_ROWS = 256


def batches(
    vectorizer: Any,
    texts: Any,
    labels: Any = None,
    *,
    sample_weight: Any = None,
    classes: Any = None,
    batch_size: int = 64,
    shuffle: bool = False,
    seed: int | None = None,
    num_texts: int | None = None,
    validation_split: float | None = None,
) -> Any:
    """Return the input of `dense_head` and `SparseDense`, for `fit`, `evaluate` and `predict`.

    It is a `tf.data.Dataset` on the TensorFlow backend and a `keras.utils.PyDataset` on the others.
    Texts are vectorized anew in each epoch, with the vocabulary as it is at this call.

    Args:
        vectorizer: a fitted `Vectorizer` or `TextVectorization` in a bag mode, or None if `texts`
            holds numbers. For a model with several inputs, a dict or tuple of these.
        texts: a container of texts, a SciPy sparse matrix of features, or a stream. A stream is
            a `tf.data.Dataset`, an object that can be iterated again, or a function that returns
            an iterator. It yields `texts`, `(texts, labels)` or `(texts, labels, weights)` in
            batches of any size, or the batches of `fastbow.corpus.read_batches`. For several
            inputs, a dict, table or tuple with a column for each vectorizer.
        labels: numbers, one or one row for each text, or a dict of these for several outputs.
            Leave them out to predict.
        sample_weight: one weight for each text, or a dict of these for several outputs.
        classes: names that labels are numbered by, or a dict of these for several outputs. A list
            of names becomes a row of 0s and 1s. A table's columns are taken by these names.
        batch_size: the rows in each batch but the last.
        shuffle: use a new order in each epoch. A stream is shuffled within 64 MB of text.
        seed: fixes those orders.
        num_texts: the length of a stream, which saves reading it once to count.
        validation_split: hold out this share of the rows, spread evenly and the same each time.
            The result is then a pair, `(training, validation)`.
    """
    return _datasets(_in_blocks, **locals())


def tf_dataset(
    vectorizer: Any,
    texts: Any,
    labels: Any = None,
    *,
    sample_weight: Any = None,
    classes: Any = None,
    batch_size: int = 64,
    shuffle: bool = False,
    seed: int | None = None,
    num_texts: int | None = None,
    validation_split: float | None = None,
) -> Any:
    """Return a `tf.data.Dataset` of `(tf.SparseTensor, labels)`, for stock Keras layers.

    The arguments are those of `batches`.
    """
    require("tensorflow", extra="train")
    if keras.backend.backend() == "torch":
        raise ValueError("PyTorch models take no tf.SparseTensor. Use `fastbow.keras.batches`.")
    return _datasets(_in_coordinates, **locals())


def _datasets(
    deliver: Callable[[Feed], Any],
    vectorizer: Any,
    texts: Any,
    labels: Any,
    sample_weight: Any,
    classes: Any,
    batch_size: int,
    shuffle: bool,
    seed: int | None,
    num_texts: int | None,
    validation_split: float | None,
) -> Any:
    batch_size = whole_number("batch_size", batch_size, 1, 2**63)
    vectorizers = vectorizers_by_input(vectorizer)
    source = source_of(vectorizers, classes, texts, labels, sample_weight)
    if validation_split is None:
        return deliver(Feed(vectorizers, source, num_texts, batch_size, shuffle, seed))
    if not 0 < validation_split < 1:
        raise ValueError(f"validation_split must lie between 0 and 1, not {validation_split!r}.")

    def part(share: Share, shuffle: bool) -> Any:
        if isinstance(source, Rows):
            rows: Any = source.take(share.rows(0, source.length))
            if not rows.length:
                raise ValueError(
                    f"{source.length} texts are too few for validation_split={validation_split}."
                )
        else:
            rows = source._replace(share=share)
        count = None if num_texts is None else share.count(num_texts)
        return deliver(Feed(vectorizers, rows, count, batch_size, shuffle, seed))

    return part(Share(validation_split, False), shuffle), part(Share(validation_split, True), False)


def _in_blocks(feed: Feed) -> Any:
    replicas, matrices = _replicas(), _matrices(feed.sample(_SAMPLE_ROWS))
    layouts = {
        key: BlockLayout.suiting(matrix, feed.batch_size, replicas)
        for key, matrix in matrices.items()
    }
    data = _delivered(feed, layouts, for_tf_data=False)
    data.fastbow_feed = feed  # `DenseHead` checks its labels, and on a CPU reads its chunks.
    return data


def _in_coordinates(feed: Feed) -> Any:
    layouts = dict.fromkeys(_matrices(feed.example), Coordinates.of)
    return _delivered(feed, layouts, for_tf_data=True)


def _replicas() -> int:
    """Those of the strategy in scope, or else those that a `MirroredStrategy` would have."""
    if keras.backend.backend() != "tensorflow":
        return 1
    import tensorflow as tf

    if tf.distribute.has_strategy():
        return tf.distribute.get_strategy().num_replicas_in_sync
    return len(tf.config.list_logical_devices("GPU") or tf.config.list_logical_devices("CPU"))


def _matrices(rows: Rows) -> dict[Key, Any]:
    return {key: column for key, column in rows.columns.items() if sparse.issparse(column)}


def _delivered(feed: Feed, layouts: dict[Key, Any], for_tf_data: bool) -> Any:
    make: Make = functools.partial(_make_batch, feed, layouts)
    if not for_tf_data and has_one_gpu():
        make = Uploads(feed, layouts, make)
    return keras_input(
        feed.num_batches,
        make,
        example=_laid_out(feed.example, layouts),
        in_order=feed.is_stream,
        epochs_differ=feed.shuffle,
        for_tf_data=for_tf_data,
    )


def _make_batch(feed: Feed, layouts: dict[Key, Any], epoch: int, index: int) -> tuple[Any, ...]:
    return _laid_out(feed.batch(epoch, index), layouts)


def _laid_out(rows: Rows, layouts: dict[Key, Any]) -> tuple[Any, ...]:
    inputs = {key: layout(rows.columns[key]) for key, layout in layouts.items()}
    return Rows(rows.columns | inputs).nested()
