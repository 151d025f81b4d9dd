"""What users pass as `vectorizer` and `texts`, read as parts of `Rows`."""

import copy
import functools
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from fastbow.keras._interop import STEP_TEXTS, has_labels, holds_texts, is_tf
from fastbow.keras.feed.in_memory import INPUT, Key, Rows
from fastbow.keras.layer import LayerBags, TextVectorization

_GOLDEN_TURN = np.uint64(0x9E3779B97F4A7C15)  # 2**64 over the golden ratio
_COUNTED_AT_ONCE = 2**20


class Share(NamedTuple):
    """The rows that are held out, or the others.

    Steps of the golden ratio spread evenly over any run of rows, and over every n-th row. So labels
    keep their mix whether they are sorted or take turns, and a stream needs no memory of it.
    """

    fraction: float
    held_out: bool

    def rows(self, first: int, count: int) -> np.ndarray:
        """Those in the share, of `count` rows that start at `first`, numbered from there."""
        turns = np.arange(first + 1, first + 1 + count, dtype=np.uint64) * _GOLDEN_TURN
        return np.flatnonzero((turns < self.fraction * 2**64) == self.held_out)

    def count(self, total: int) -> int:
        starts = range(0, total, _COUNTED_AT_ONCE)
        return sum(len(self.rows(start, min(_COUNTED_AT_ONCE, total - start))) for start in starts)


class Stream(NamedTuple):
    read: Callable[[], Iterable[Any]]
    vectorizers: dict[Key, Any]
    classes: Any
    is_endless: bool
    share: Share | None = None

    def parts(self) -> Iterator[Rows]:
        seen = 0
        for number, step in enumerate(self.read()):
            if hasattr(step, "text_array") and INPUT in self.vectorizers:  # From `read_batches`.
                step = (step.text_array, step.labels)
            texts, labels, weights = (*(step if has_labels(step) else [step]), None, None)[:3]
            try:
                whole = Rows.of(self.vectorizers, self.classes, texts, labels, weights)
            except (TypeError, ValueError) as error:
                raise ValueError(f"In batch {number} of the stream: {error}") from error
            part = whole if self.share is None else whole.take(self.share.rows(seen, whole.length))
            seen += whole.length
            if part.length:
                yield part


def vectorizers_by_input(given: Any) -> dict[Key, Any]:
    """Each as it is now: a later `fit` or `adapt` must not change the columns under a model."""
    named: Any = {None: given}
    if isinstance(given, Mapping | list | tuple):
        named = given if isinstance(given, Mapping) else dict(enumerate(given))
    if not named or not all(each is None or _can_vectorize(each) for each in named.values()):
        raise TypeError(
            "`vectorizer` is a fastbow Vectorizer or TextVectorization, None for numbers, or a "
            "dict or tuple of these. Convert Keras's own layer with TextVectorization.from_keras."
        )
    return {
        (INPUT[0], name): (LayerBags.of if isinstance(each, TextVectorization) else copy.copy)(each)
        for name, each in named.items()
    }


def _can_vectorize(vectorizer: Any) -> bool:
    return isinstance(vectorizer, TextVectorization) or hasattr(vectorizer, "num_features")


def source_of(
    vectorizers: dict[Key, Any], classes: Any, texts: Any, labels: Any, weights: Any
) -> Rows | Stream:
    is_table = isinstance(texts, Mapping) or hasattr(texts, "column_names")
    is_several = INPUT not in vectorizers and (is_table or isinstance(texts, list | tuple))
    if is_several or sparse.issparse(texts) or holds_texts(texts):
        return Rows.of(vectorizers, classes, texts, labels, weights)
    if isinstance(texts, Mapping):
        raise ValueError("For a dict of inputs, pass a dict of vectorizers with the same keys.")
    if labels is not None or weights is not None:
        raise ValueError(
            "A stream brings its own labels: each of its batches is (texts, labels) or "
            "(texts, labels, weights). For separate labels, pass the texts as a list."
        )
    if is_tf(texts, "data.Dataset"):
        import tensorflow as tf

        is_batched = tf.nest.flatten(texts.element_spec)[0].shape.rank != 0
        steps = (texts.rebatch if is_batched else texts.batch)(STEP_TEXTS).prefetch(1)
        is_endless = texts.cardinality() == tf.data.INFINITE_CARDINALITY
        return Stream(steps.as_numpy_iterator, vectorizers, classes, bool(is_endless))
    if isinstance(texts, Iterator):
        raise ValueError(
            "An iterator can be read only once, and each epoch reads the texts again. "
            "Pass a list of texts, or a function that returns a new iterator of batches."
        )
    read = texts if callable(texts) else functools.partial(iter, texts)
    return Stream(read, vectorizers, classes, False)
