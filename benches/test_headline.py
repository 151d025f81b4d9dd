"""`Vectorizer` beside Keras and scikit-learn: 20,000 features, a Python list in."""

import functools

import pytest
from sklearn.feature_extraction.text import CountVectorizer, HashingVectorizer

from benches import peers
from fastbow import Vectorizer

FEATURES = 20_000
NAMES = {1: "unigrams", 2: "bigrams"}
CALLS = 1000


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
@pytest.mark.parametrize("who", ["fastbow", "Keras", "scikit-learn"])
def test_fit(race, corpus, ngrams, who):
    fit = {
        "fastbow": lambda texts: make(ngrams).fit(texts),
        "Keras": lambda texts: peers.adapt(
            peers.keras_layer(ngrams=ngrams, max_tokens=FEATURES), texts
        ),
        "scikit-learn": lambda texts: counter(ngrams).fit(texts),
    }[who]
    race(f"fit, {NAMES[ngrams]}", who, fit, corpus.texts, rounds=9 if who == "fastbow" else 1)


@pytest.mark.parametrize("threads", [None, 1])
def test_transform(race, corpus, ngrams, fitted, threads):
    vectorizer = make(ngrams, vocabulary=fitted[0].get_vocabulary(), threads=threads)
    who = "fastbow, one thread" if threads else "fastbow"
    race(f"transform, {NAMES[ngrams]}", who, vectorizer.transform, corpus.texts, rounds=15)


@pytest.mark.parametrize("tuned", [False, True], ids=["fixed", "tuned"])
@pytest.mark.parametrize("batch_size", peers.KERAS_BATCH_SIZES)
def test_transform_keras(race, corpus, ngrams, fitted, batch_size, tuned):
    transform = functools.partial(peers.consumed, fitted[1], batch_size, tuned=tuned)
    who = f"Keras, batch {batch_size}{', AUTOTUNE' * tuned}"
    race(f"transform, {NAMES[ngrams]}", who, transform, corpus.texts, rounds=2)


def test_transform_sklearn(race, corpus, ngrams, fitted):
    vectorizer = counter(ngrams).set_params(vocabulary=fitted[0].get_vocabulary())
    race(
        f"transform, {NAMES[ngrams]}", "scikit-learn", vectorizer.transform, corpus.texts, rounds=1
    )


@pytest.mark.parametrize("who", ["fastbow", "Keras", "scikit-learn"])
def test_hashing(race, corpus, ngrams, who):
    """Each library has its own hash function, so the columns differ."""
    transform = {
        "fastbow": make(ngrams, max_tokens=None, hash_bins=FEATURES).transform,
        "Keras": functools.partial(peers.consumed, peers.keras_hashing(FEATURES, ngrams), 1024),
        "scikit-learn": HashingVectorizer(
            ngram_range=(1, ngrams), n_features=FEATURES, norm=None
        ).transform,
    }[who]
    rounds = {"fastbow": 15, "Keras": 3, "scikit-learn": 1}[who]
    race(f"hashing, {NAMES[ngrams]}", who, transform, corpus.texts, rounds=rounds)


@pytest.mark.parametrize("who", ["fastbow", "Keras, traced"])
def test_one_document(race, corpus, ngrams, fitted, who):
    transform = fitted[0].transform if who == "fastbow" else peers.traced(fitted[1])

    def one_by_one(texts):
        for text in texts:
            transform([text])

    race(
        f"{CALLS:,} single documents, {NAMES[ngrams]}",
        who,
        one_by_one,
        corpus.texts[:CALLS],
        rounds=9,
    )


@pytest.mark.parametrize("batch_size", [None, *peers.KERAS_BATCH_SIZES])
def test_sequences(race, corpus, batch_size):
    options = {"output_mode": "int", "output_sequence_length": 200}
    ours = make(1, **options).fit(corpus.texts)
    work = "transform, 200 ids"
    if batch_size is None:
        race(work, "fastbow", ours.transform, corpus.texts, rounds=15)
        return
    layer = peers.keras_layer(vocabulary=ours.get_vocabulary(), **options)
    transform = functools.partial(peers.consumed, layer, batch_size)
    peers.assert_equal(
        ours.transform(corpus.texts), peers.joined(peers.mapped(layer, batch_size, corpus.texts))
    )
    race(work, f"Keras, batch {batch_size}", transform, corpus.texts)
