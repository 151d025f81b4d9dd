"""Peak memory beyond the texts themselves, with bigrams. Each figure has its own process."""

import pytest

from benches import corpora, peak, peers

OPTIONS = {"ngrams": 2, "max_tokens": 20_000, "output_mode": "multi_hot"}
SKLEARN_OPTIONS = {"ngram_range": (1, 2), "max_features": 20_000, "binary": True}
ROWS = 49_000


def _methods(who, capped):
    """`fit` and `transform` of a new vectorizer."""
    if who == "Keras":
        layer = peers.keras_layer(**OPTIONS)
        return lambda texts: peers.adapt(layer, texts), lambda texts: peers.mapped(
            layer, 1024, texts
        )
    if who == "fastbow":
        from fastbow import Vectorizer

        vectorizer = Vectorizer(tokenizer="keras", **OPTIONS)
        return vectorizer.fit, vectorizer.transform
    if who == "fastbow.sklearn":
        from fastbow.sklearn import TfidfVectorizer
    else:
        from sklearn.feature_extraction.text import TfidfVectorizer
    vectorizer = TfidfVectorizer(**SKLEARN_OPTIONS if capped else {"ngram_range": (1, 2)})
    return vectorizer.fit_transform, vectorizer.transform


def _measure(path, who, capped):
    texts = corpora.load(path).texts
    for warm_up in _methods(who, capped):
        warm_up(corpora.fresh(texts[:200]))
    fit, transform = _methods(who, capped)
    fitting = peak.added_by(lambda: fit(texts))[0]
    if not capped:
        return fitting, None, None
    rows = corpora.fresh(texts[:ROWS])
    transforming, result = peak.added_by(lambda: transform(rows))
    return fitting, transforming, result if who == "fastbow" else None


@pytest.mark.parametrize("who", ["fastbow", "Keras", "scikit-learn"])
def test_capped(record, corpus, corpus_path, who):
    fitting, transforming, matrix = peak.in_new_process(_measure, corpus_path, who, True)
    record("memory, fit", who, corpus.size, memory=fitting)
    record("memory, transform", who, corpus.size, memory=transforming)
    if matrix is not None:
        rows, columns = matrix.shape
        sparse = matrix.data.nbytes + matrix.indices.nbytes + matrix.indptr.nbytes
        record(f"memory, {rows:,} × {columns:,}", who, corpus.size, memory=sparse)
        record(f"memory, {rows:,} × {columns:,}", "dense", corpus.size, memory=4 * rows * columns)


@pytest.mark.parametrize("who", ["fastbow.sklearn", "scikit-learn"])
def test_uncapped(record, corpus, corpus_path, who):
    fitting, *_ = peak.in_new_process(_measure, corpus_path, who, False)
    record("memory, tf-idf with no cap", who, corpus.size, memory=fitting)
