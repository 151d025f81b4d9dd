"""The default tokenizer and its word steps beside the "keras" rule. Compare the rates."""

import pytest

from benches import corpora
from fastbow import Tokenizer, Vectorizer

TOKENIZERS = {
    "keras rule": {"rule": "keras"},
    "default": {},
    "stop words and stemming": {"stop_words": "english", "stemmer": "english"},
}


@pytest.fixture(scope="module")
def texts(corpus):
    return corpora.repeated(corpus.texts, 30_000_000)


def make(name):
    tokenizer = Tokenizer(**TOKENIZERS[name])
    return Vectorizer(tokenizer=tokenizer, ngrams=2, max_tokens=20_000, progress=False)


@pytest.mark.parametrize("name", TOKENIZERS)
def test_transform(race, texts, name):
    race(
        "tokenizers, transform",
        f"fastbow, {name}",
        make(name).fit(texts).transform,
        texts,
        rounds=11,
    )


@pytest.mark.parametrize("name", TOKENIZERS)
def test_fit_transform(race, texts, name):
    """A new vectorizer each round, so that no stem is remembered."""
    race(
        "tokenizers, fit_transform",
        f"fastbow, {name}",
        lambda texts: make(name).fit_transform(texts),
        texts,
        rounds=5,
    )
