"""Arrow output and BM25 indexing, as the peers' users would write them."""

import numpy as np
import pyarrow as pa
from sklearn.feature_extraction.text import CountVectorizer

from fastbow import Vectorizer


def scikit_learn_into_arrow(ours):
    """A function from a column of texts to what `ours.transform_arrow` gives."""
    theirs = CountVectorizer(ngram_range=(1, 2), vocabulary=ours.get_vocabulary(), dtype=np.float32)

    def vectorize(column):
        is_arrow = isinstance(column, pa.Array | pa.ChunkedArray)
        texts = column.to_pylist() if is_arrow else getattr(column, "to_list", lambda: column)()
        matrix = theirs.transform(texts)
        lists = [pa.ListArray.from_arrays(matrix.indptr, a) for a in (matrix.indices, matrix.data)]
        return pa.StructArray.from_arrays(lists, ["indices", "values"])

    return vectorize


def index_with_bm25s(texts):
    import bm25s

    index = bm25s.BM25(method="lucene", csc_backend="scipy")
    index.index(bm25s.tokenize(texts, stopwords=None, show_progress=False), show_progress=False)
    return index


def index_with_fastbow(texts):
    """As bm25s does, it tokenizes, counts and weighs, and stores the matrix by column."""
    searcher = Vectorizer(tokenizer="sklearn", output_mode="bm25", progress=False)
    return searcher, searcher.fit_transform(texts).tocsc()


def assert_same_scores(ours, theirs, queries):
    searcher, index = ours
    for query in queries:
        scores = index[:, searcher.transform([query]).indices].sum(axis=1, dtype=np.float64)
        expected = theirs.get_scores(sorted(set(searcher.tokenize(query))) or [""])
        np.testing.assert_allclose(scores, expected, rtol=1e-4)
