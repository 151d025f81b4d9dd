"""Words that are already split, as with `split=None` or a callable.

Keras lets such a word be empty or hold spaces, and joins it into n-grams all the same. The kernels
do neither, so here they get whole terms to look up.
"""

import string
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fastbow import Ragged, Vectorizer

_PUNCTUATION = string.punctuation.encode()
_IS_PUNCTUATION = bytes(byte in _PUNCTUATION for byte in range(256))
_SPACE = pa.scalar(b" ", pa.large_binary())


def cut(joined: Any, sizes: Any) -> pa.LargeBinaryArray:
    """Words from one string or scalar tensor, and their sizes."""
    return _array(np.asarray(joined, object).item(), np.append(0, np.cumsum(sizes, dtype=np.int64)))


def standardized(words: pa.LargeBinaryArray, lower: bool, strip: bool) -> pa.LargeBinaryArray:
    """Takes an array that has not been sliced."""
    _, offsets, text = words.buffers()
    offsets, text = np.frombuffer(offsets, np.int64, len(words) + 1), text.to_pybytes()
    if strip:
        marks = np.flatnonzero(np.frombuffer(text.translate(_IS_PUNCTUATION), bool))
        offsets, text = (
            offsets - np.searchsorted(marks, offsets),
            text.translate(None, _PUNCTUATION),
        )
    return _array(text.lower() if lower else text, offsets)


def _array(text: bytes, offsets: np.ndarray) -> pa.LargeBinaryArray:
    buffers = [None, pa.py_buffer(offsets), pa.py_buffer(text)]
    return pa.Array.from_buffers(pa.large_binary(), len(offsets) - 1, buffers)


def terms(
    words: pa.LargeBinaryArray, row_splits: Any, widths: tuple[int, ...]
) -> pa.LargeListArray:
    """Each document's n-grams, by width and then by place."""
    row_splits = np.asarray(row_splits, np.int64)
    if widths == (1,):
        return pa.LargeListArray.from_arrays(row_splits, words)
    row_of_word = np.repeat(np.arange(len(row_splits) - 1), np.diff(row_splits))
    words_left = row_splits[1:][row_of_word] - np.arange(len(words))
    ngrams, rows = [], []
    for width in widths:
        starts = np.flatnonzero(words_left >= width)
        parts = [words.take(starts + offset) for offset in range(width)]
        ngrams.append(pc.binary_join_element_wise(*parts, _SPACE))
        rows.append(row_of_word[starts])
    row_of_ngram = np.concatenate(rows)
    order = np.argsort(row_of_ngram, kind="stable")
    splits = np.searchsorted(row_of_ngram[order], np.arange(len(row_splits)))
    return pa.LargeListArray.from_arrays(splits, pa.concat_arrays(ngrams).take(order))


def ids(vectorizer: Vectorizer, documents: pa.LargeListArray, length: int | None) -> Ragged:
    """An empty term keeps its place, with id 0."""
    if length is not None:
        documents = pc.list_slice(documents, 0, length)
    is_term = pc.binary_length(documents.values).to_numpy() > 0
    values = np.zeros(len(is_term), np.int32)
    values[is_term] = vectorizer.transform(documents).values
    return Ragged(values, documents.offsets.to_numpy())
