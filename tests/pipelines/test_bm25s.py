"""BM25 against bm25s. The other recipes of docs/pipelines.md run in tests/test_docs.py."""

import numpy as np
import pytest
import scipy.sparse

from fastbow import Vectorizer
from tests.support import zipf_texts

bm25s = pytest.importorskip("bm25s")


@pytest.mark.parametrize("options", [{}, {"k1": 0.9, "b": 0.4}, {"b": 0.0}])
@pytest.mark.parametrize("streamed", [False, True])
def test_scores_are_lucenes(options, streamed):
    texts = [*zipf_texts(500), "", "Ünï a I"]
    theirs = bm25s.BM25(method="lucene", **options)
    theirs.index(bm25s.tokenize(texts, stopwords=None, show_progress=False), show_progress=False)
    ours = Vectorizer(tokenizer="sklearn", output_mode="bm25", **options)
    if streamed:
        parts = ours.fit(iter(texts)).transform_batches(iter(texts), batch_size=99)
        index = scipy.sparse.vstack(list(parts)).tocsc()
    else:
        index = ours.fit_transform(texts).tocsc()
    for query in ("w1", "w2 w1f w9", "ünï w3 unseen"):
        scores = index[:, ours.transform([query]).indices].sum(axis=1)
        assert scores.any()
        np.testing.assert_allclose(scores, theirs.get_scores(query.split()), rtol=1e-5)
