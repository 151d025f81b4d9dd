"""Words that are already split, as with `split=None` or a callable.

Keras lets such a word be empty or hold spaces, and joins it into n-grams all the same. The kernels
do neither, so here they get whole terms to look up.
"""

from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fastbow import Ragged, Vectorizer
from fastbow._engine import Terms, offsets_of

_SPACE = pa.scalar(b" ", pa.large_binary())


def cut(joined: Any, sizes: Any) -> pa.LargeBinaryArray:
    """Words from one string or scalar tensor, and their sizes."""
    text = np.frombuffer(np.asarray(joined, object).item(), np.uint8)
    return Terms(text, offsets_of([np.asarray(sizes)])).to_arrow()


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
