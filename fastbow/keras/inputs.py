"""The containers of Keras and TensorFlow, as containers that the engine reads."""

import itertools
import math
import operator
import sys
from collections.abc import Sized
from typing import Any, NamedTuple

import numpy as np

# A step of a dataset's iterator costs as much as vectorizing a hundred texts.
STEP_TEXTS = 1024


def is_tf(data: Any, kind: str) -> bool:
    """Whether `data` is a `tf.<kind>`, found without importing TensorFlow."""
    tf = sys.modules.get("tensorflow")
    return tf is not None and isinstance(data, operator.attrgetter(kind)(tf))


def in_graph(data: Any) -> bool:
    is_tensor = is_tf(data, "Tensor") or is_tf(data, "RaggedTensor")
    return is_tensor and not sys.modules["tensorflow"].executing_eagerly()


def holds_texts(data: Any) -> bool:
    """Whether `data` is a container of texts, and not a stream of batches."""
    if isinstance(data, list | tuple):
        return not data or isinstance(data[0], str | bytes) or not isinstance(data[0], Sized)
    return isinstance(data, str | bytes) or any(
        hasattr(data, protocol) for protocol in ("__array__", "__arrow_c_stream__")
    )


def to_array(data: Any) -> Any:
    """Make an array of a string, a list or an eager tensor, and leave other containers alone."""
    if is_tf(data, "Tensor") and not in_graph(data):
        data = data.numpy()
    return np.array(data, dtype=object) if isinstance(data, str | bytes | list | tuple) else data


def has_labels(step: Any) -> bool:
    """Whether a stream's step is `(texts, labels, ...)`. A tuple of strings is only texts."""
    return isinstance(step, tuple) and not all(isinstance(item, str | bytes) for item in step)


class Flat(NamedTuple):
    """A layer's input of any shape, as a flat run of documents. Texts may be in a graph."""

    # (texts,), or (words, row_splits), or, from TensorFlow, (joined words, row_splits, sizes).
    arrays: tuple[Any, ...]
    shape: tuple[Any, ...]  # How the documents were arranged; (-1,) is a row of any length.
    is_ragged: bool = True  # False where the input itself gave every document the same length.

    @classmethod
    def of_texts(cls, texts: Any) -> "Flat":
        texts = without_last_axis(to_array(texts))
        if not (isinstance(texts, np.ndarray) or in_graph(texts)):
            return cls((texts,), (len(texts),))
        if len(texts.shape) == 1:  # asking a graph for its length would double the time to trace
            return cls((texts,), (-1 if texts.shape[0] is None else texts.shape[0],))
        return cls((_flat(texts),), _shape(texts))

    @property
    def known_count(self) -> int | None:
        """The number of documents, unless only the running graph knows it."""
        known = all(isinstance(size, int) and size >= 0 for size in self.shape)
        return math.prod(self.shape) if known else None

    @classmethod
    def of_words(cls, words: Any) -> "Flat":
        """The last axis runs over the words of a document."""
        if is_tf(words, "RaggedTensor"):
            return cls(_joined(words.values, words.row_splits), (words.nrows(),))
        if is_tf(words, "Tensor"):
            *shape, length = _shape(words) or (1,)
            row_splits = sys.modules["tensorflow"].range(math.prod(shape) + 1) * length
            return cls(_joined(_flat(words), row_splits), tuple(shape), False)
        words = np.asarray(to_array(words))
        if words.ndim == 1 and len(words) and isinstance(words[0], list):
            row_splits = np.cumsum([0, *map(len, words)])
            return cls((list(itertools.chain(*words)), row_splits), words.shape)
        *shape, length = words.shape or (1,)
        return cls((words.ravel(), np.arange(math.prod(shape) + 1) * length), tuple(shape), False)


def _joined(words: Any, row_splits: Any) -> tuple[Any, ...]:
    """As one string, or TensorFlow would make a Python object of each word."""
    strings = sys.modules["tensorflow"].strings
    return strings.reduce_join(words, axis=0), row_splits, strings.length(words)


def without_last_axis(texts: Any) -> Any:
    """Texts of shape (B, 1) are a column of B texts."""
    if not (isinstance(texts, np.ndarray) or in_graph(texts) or is_tf(texts, "RaggedTensor")):
        return texts
    if len(texts.shape) > 1 and texts.shape[-1] != 1:
        raise ValueError(
            "To be split into words, the input's rank must be 1 or its last dimension must be 1. "
            f"Received shape {texts.shape}."
        )
    return texts[..., 0] if len(texts.shape) > 1 else texts


def _flat(array: Any) -> Any:
    if len(array.shape) == 1:
        return array
    return (sys.modules["tensorflow"] if is_tf(array, "Tensor") else np).reshape(array, [-1])


def _shape(array: Any) -> tuple[Any, ...]:
    return tuple(
        sys.modules["tensorflow"].shape(array)[axis] if size is None else size
        for axis, size in enumerate(array.shape)
    )
