"""The drop-ins beside scikit-learn's own classes."""

import pytest
from sklearn.feature_extraction import text

import fastbow.sklearn
from benches import peers

BIGRAMS = {"ngram_range": (1, 2)}
CHARACTERS = {"analyzer": "char_wb", "ngram_range": (2, 5)}
CASES = {
    "tf-idf bigrams, fit_transform": ("TfidfVectorizer", {**BIGRAMS, "max_features": 20_000}),
    "tf-idf bigrams, transform": ("TfidfVectorizer", {**BIGRAMS, "max_features": 20_000}),
    "tf-idf bigrams, no cap, fit_transform": ("TfidfVectorizer", BIGRAMS),
    "tf-idf char_wb 2-5, fit_transform": ("TfidfVectorizer", CHARACTERS),
    "HashingVectorizer unigrams, transform": ("HashingVectorizer", {}),
    "HashingVectorizer bigrams, transform": ("HashingVectorizer", BIGRAMS),
}


def contender(module, work, texts):
    name, parameters = CASES[work]
    if work.endswith("fit_transform"):
        return lambda texts: getattr(module, name)(**parameters).fit_transform(texts)
    vectorizer = getattr(module, name)(**parameters)
    if name == "TfidfVectorizer":
        fitted = fastbow.sklearn.TfidfVectorizer(**parameters).fit(texts)
        vectorizer.vocabulary_, vectorizer.idf_ = fitted.vocabulary_, fitted.idf_
    return vectorizer.transform


@pytest.fixture(scope="module", params=CASES)
def work(request, corpus):
    """The case, with a place for scikit-learn's result: its one slow run is also the check."""
    return request.param, []


def test_scikit_learn(race, corpus, work):
    name, expected = work
    expected.append(
        race(name, "scikit-learn", contender(text, name, corpus.texts), corpus.texts, rounds=1)
    )


def test_fastbow(race, corpus, work):
    name, expected = work
    ours = contender(fastbow.sklearn, name, corpus.texts)
    theirs = expected.pop() if expected else contender(text, name, corpus.texts)(corpus.texts)
    peers.assert_equal(ours(corpus.texts), theirs)
    race(name, "fastbow.sklearn", ours, corpus.texts, rounds=5)
