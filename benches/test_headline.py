"""`Vectorizer` beside Keras and scikit-learn: 20,000 features, a Python list in."""

import copy

import pytest
from sklearn.feature_extraction.text import CountVectorizer

from benches import peers
from fastbow import Vectorizer

FEATURES = 20_000
NAMES = {1: "unigrams", 2: "bigrams"}
CALLS = 1000
ROUNDS, SLOW_ROUNDS = 7, 2  # the same for both sides; fewer where a peer takes many seconds


@pytest.fixture(scope="module", params=NAMES, ids=NAMES.get)
def ngrams(request):
    return request.param


def make(ngrams, **options):
    options = {"max_tokens": FEATURES, "output_mode": "multi_hot", **options}
    return Vectorizer(tokenizer="keras", ngrams=ngrams, progress=False, **options)


@pytest.mark.parametrize("output_mode", ["count", "tf_idf", "int"])
def test_other_outputs_equal_keras(corpus, output_mode):
    """Keras's tf-idf is only dense, and slow to adapt, so a part of a large corpus stands in."""
    texts = corpus.texts[:: 1 + corpus.size // 4_000_000]
    ours = make(2, output_mode=output_mode).fit(texts)
    layer = peers.adapt(peers.keras_layer(output_mode, ngrams=2, max_tokens=FEATURES), texts)
    assert ours.get_vocabulary() == layer.get_vocabulary()
    for start in range(0, len(texts), 2048):
        batch = texts[start : start + 2048]
        peers.assert_equal(ours.transform(batch), peers.joined([layer(batch)]), 1e-5)


@pytest.fixture(scope="module")
def fitted(corpus, ngrams):
    """Ours and Keras's, once their vocabularies and outputs have proved equal."""
    ours = make(ngrams).fit(corpus.texts)
    theirs = peers.adapt(peers.keras_layer(ngrams=ngrams, max_tokens=FEATURES), corpus.texts)
    assert ours.get_vocabulary() == theirs.get_vocabulary()
    peers.assert_equal(
        ours.transform(corpus.texts), peers.joined(peers.mapped(theirs, 4096, corpus.texts))
    )
    return ours, theirs


def counter(ngrams):
    """scikit-learn finds slightly other words, so its output is not compared."""
    return CountVectorizer(ngram_range=(1, ngrams), max_features=FEATURES, binary=True)


@pytest.mark.usefixtures("fitted")
def test_fit(race, corpus, ngrams):
    sides = {
        "fastbow": lambda texts: make(ngrams).fit(texts),
        "Keras": lambda texts: peers.adapt(
            peers.keras_layer(ngrams=ngrams, max_tokens=FEATURES), texts
        ),
    }
    race.in_turn(f"fit, {NAMES[ngrams]}", sides, corpus.texts, rounds=SLOW_ROUNDS)


def test_transform(race, corpus, ngrams, fitted):
    ours, theirs = fitted
    sides = {
        "fastbow": ours.transform,
        "fastbow, one thread": copy.copy(ours).set_params(threads=1).transform,
        **peers.at_its_best(theirs, corpus.texts),
    }
    race.in_turn(f"transform, {NAMES[ngrams]}", sides, corpus.texts, rounds=ROUNDS)


@pytest.mark.parametrize("method", ["fit", "transform"])
def test_beside_sklearn(race, corpus, ngrams, method):
    sides = {"fastbow": make(ngrams), "scikit-learn": counter(ngrams)}
    if method == "transform":
        terms = sides["fastbow"].fit(corpus.texts).get_vocabulary()
        sides["scikit-learn"].set_params(vocabulary=terms)
    sides = {who: getattr(vectorizer, method) for who, vectorizer in sides.items()}
    work = f"{method}, {NAMES[ngrams]}, beside scikit-learn"
    race.in_turn(work, sides, corpus.texts, rounds=SLOW_ROUNDS)


def test_hashing(race, corpus, ngrams):
    """Each library has its own hash function, so the columns differ."""
    sides = {
        "fastbow": make(ngrams, max_tokens=None, hash_bins=FEATURES).transform,
        **peers.at_its_best(peers.keras_hashing(FEATURES, ngrams), corpus.texts),
    }
    race.in_turn(f"hashing, {NAMES[ngrams]}", sides, corpus.texts, rounds=ROUNDS)


def test_one_document(race, corpus, ngrams, fitted):
    def one_by_one(transform):
        return lambda texts: [transform([text]) for text in texts]

    sides = {
        "fastbow": one_by_one(fitted[0].transform),
        "Keras, traced": one_by_one(peers.traced(fitted[1])),
    }
    work = f"{CALLS:,} single documents, {NAMES[ngrams]}"
    race.in_turn(work, sides, corpus.texts[:CALLS], rounds=ROUNDS)


def test_sequences(race, corpus):
    options = {"output_mode": "int", "output_sequence_length": 200}
    ours = make(1, **options).fit(corpus.texts)
    layer = peers.keras_layer(vocabulary=ours.get_vocabulary(), **options)
    peers.assert_equal(
        ours.transform(corpus.texts), peers.joined(peers.mapped(layer, 4096, corpus.texts))
    )
    sides = {"fastbow": ours.transform, **peers.at_its_best(layer, corpus.texts)}
    race.in_turn("transform, 200 ids", sides, corpus.texts, rounds=ROUNDS)
