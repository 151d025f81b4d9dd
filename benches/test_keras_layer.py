"""The layer and `tf_dataset` beside Keras's layer. These need the TensorFlow backend."""

import functools
import math
import os

import keras
import numpy as np
import pytest
import tensorflow as tf

from benches.corpora import size_of
from fastbow import Vectorizer
from fastbow.keras import TextVectorization, tf_dataset

pytestmark = pytest.mark.skipif(keras.backend.backend() != "tensorflow", reason="needs TensorFlow")

KINDS = {"fastbow": TextVectorization, "Keras": keras.layers.TextVectorization}
MODES = {
    "sparse bigrams": {"ngrams": 2, "output_mode": "multi_hot", "sparse": True},
    "sparse unigrams": {"output_mode": "count", "sparse": True},
    "dense tf-idf": {"ngrams": 2, "output_mode": "tf_idf"},
    "int": {},
    "int of 250": {"output_sequence_length": 250},
    "ragged": {"ragged": True},
    "characters": {"split": "character", "output_sequence_length": 1000},
}
MAX_TOKENS = 20_000
MAP_BYTES = 20_000_000


@pytest.fixture(scope="session")
def layers(corpus):
    """`layers(mode)` gives both layers, with one vocabulary and outputs checked to be equal."""

    @functools.cache
    def make(mode):
        ours = TextVectorization(MAX_TOKENS, **MODES[mode])
        ours.adapt(corpus.texts)
        theirs = ours.to_keras()
        assert_equal(ours(corpus.texts[:200]), theirs(corpus.texts[:200]))
        return {"fastbow": ours, "Keras": theirs}

    return make


def assert_equal(ours, theirs):
    parts = (tf.nest.flatten(result, expand_composites=True) for result in (ours, theirs))
    for our_part, their_part in zip(*parts, strict=True):
        np.testing.assert_allclose(our_part, their_part, rtol=1e-5)


def strings(texts, batch_size):
    return tf.data.Dataset.from_tensor_slices(texts).batch(batch_size)


def mapped(layer, batches, tuned=True):
    """With the tuner, the end of a pass often waits for its next tick, at 160, 320, 640 ms..."""
    if tuned:
        return batches.map(layer, num_parallel_calls=tf.data.AUTOTUNE).prefetch(tf.data.AUTOTUNE)
    options = tf.data.Options()
    options.autotune.enabled = False
    return batches.map(layer, num_parallel_calls=2 * os.cpu_count()).with_options(options)


def consume(dataset):
    """Read a dataset inside the graph, and count the values in its features."""

    @tf.autograph.experimental.do_not_convert
    def add(total, batch):
        features = batch[0] if isinstance(batch, tuple) else batch
        return total + tf.size(getattr(features, "values", features), tf.int64)

    return int(dataset.reduce(np.int64(0), add))


@pytest.mark.parametrize("who", KINDS)
def test_adapt(race, corpus, layers, who):
    def adapt(batches):
        layer = KINDS[who](MAX_TOKENS, **MODES["sparse bigrams"])
        layer.adapt(batches)
        return layer

    prepare = functools.partial(strings, batch_size=1024)
    rounds = 3 if who == "fastbow" else 1
    layer = race("adapt, bigrams", who, adapt, corpus.texts, prepare=prepare, rounds=rounds)
    assert layer.get_vocabulary() == layers("sparse bigrams")[who].get_vocabulary()


@pytest.mark.parametrize("who", KINDS)
@pytest.mark.parametrize("batch_size", [8, 64, 1024])
@pytest.mark.parametrize("tuned", [False, True], ids=["fixed", "tuned"])
@pytest.mark.parametrize("mode", MODES)
def test_map(race, corpus, layers, mode, tuned, batch_size, who):
    # A small corpus is repeated, or starting a pass (20 ms on either side) would be the figure.
    texts = corpus.texts * math.ceil(MAP_BYTES / corpus.size)
    if mode != "sparse bigrams":
        texts = texts[: min(len(texts) * MAP_BYTES // size_of(texts), 50_000)]
    texts = texts[: 1000 * batch_size]
    dataset = mapped(layers(mode)[who], strings(texts, batch_size), tuned)
    who += ", AUTOTUNE" if tuned else ", fixed calls"
    assert race(f"map, {mode}, batch {batch_size}", who, consume, texts, prepare=lambda _: dataset)


@pytest.mark.parametrize("who", KINDS)
@pytest.mark.parametrize("batch_size", [1, 64, 1024])
@pytest.mark.parametrize("mode", MODES)
def test_eager_call(race, corpus, layers, mode, batch_size, who):
    layer = layers(mode)[who]

    def call(texts):
        for start in range(0, len(texts), batch_size):
            layer(texts[start : start + batch_size])

    texts = corpus.texts[: min(30 * batch_size, 2048)]
    race(f"eager call, {mode}, batch {batch_size}", who, call, texts)


@pytest.mark.parametrize("who", KINDS)
@pytest.mark.parametrize("batch_size", [64, 1024])
def test_pipeline(race, corpus, layers, batch_size, who):
    """Building the dataset from a list, and one pass over it."""
    layer, labels = layers("sparse bigrams")[who], np.zeros(len(corpus.texts), np.int32)
    vectorizer = Vectorizer(
        tokenizer="keras", ngrams=2, output_mode="multi_hot", vocabulary=layer.get_vocabulary()
    )

    def run(texts):
        if who == "fastbow":
            return consume(tf_dataset(vectorizer, texts, labels, batch_size=batch_size))
        pairs = strings((texts, labels), batch_size)
        return consume(mapped(lambda batch, labels: (layer(batch), labels), pairs))

    entries = race(f"tf_dataset, batch {batch_size}", who, run, corpus.texts)
    assert entries == vectorizer.transform(corpus.texts).nnz
