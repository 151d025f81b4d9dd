"""A layer's input of any shape, as a flat run of documents."""

import itertools
import math
import sys
from typing import Any, NamedTuple

import numpy as np

from fastbow.keras._interop import in_graph, is_tf, to_array, without_last_axis


class Flat(NamedTuple):
    # (texts,), or (words, row_splits), or, from eager tensors, (joined words, row_splits, sizes).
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
    if in_graph(words):
        return words, row_splits
    strings = sys.modules["tensorflow"].strings
    return strings.reduce_join(words, axis=0), row_splits, strings.length(words)


def _flat(array: Any) -> Any:
    if len(array.shape) == 1:
        return array
    return (sys.modules["tensorflow"] if is_tf(array, "Tensor") else np).reshape(array, [-1])


def _shape(array: Any) -> tuple[Any, ...]:
    return tuple(
        sys.modules["tensorflow"].shape(array)[axis] if size is None else size
        for axis, size in enumerate(array.shape)
    )
