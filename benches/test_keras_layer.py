"""The layer and `tf_dataset` beside Keras's layer. These need the TensorFlow backend."""

import functools
import os

import keras
import numpy as np
import pytest
import tensorflow as tf

from benches.corpora import repeated, size_of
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


def test_adapt(race, corpus):
    def adapt(kind, batches):
        layer = kind(MAX_TOKENS, **MODES["sparse bigrams"])
        layer.adapt(batches)
        return layer

    sides = {who: functools.partial(adapt, kind) for who, kind in KINDS.items()}
    prepare = functools.partial(strings, batch_size=1024)
    layers = race.in_turn("adapt, bigrams", sides, corpus.texts, prepare=prepare, rounds=2)
    assert layers["fastbow"].get_vocabulary() == layers["Keras"].get_vocabulary()


@pytest.mark.parametrize("batch_size", [1, 8, 64, 1024])
@pytest.mark.parametrize("calls", ["fixed", "AUTOTUNE"])
@pytest.mark.parametrize("mode", MODES)
def test_map(race, corpus, layers, mode, calls, batch_size):
    # A small corpus is repeated, or starting a pass (20 ms on either side) would be the figure.
    texts = repeated(corpus.texts, MAP_BYTES)
    texts = texts[: min(len(texts) * MAP_BYTES // size_of(texts), 50_000, 1000 * batch_size)]

    def side(layer):
        dataset = mapped(layer, strings(texts, batch_size), calls == "AUTOTUNE")
        return lambda _: consume(dataset)

    sides = {who: side(layer) for who, layer in layers(mode).items()}
    work = f"map, {mode}, batch {batch_size}, {calls}"
    values = race.in_turn(work, sides, texts, prepare=list, rounds=3)
    assert values["fastbow"] == values["Keras"]


@pytest.mark.parametrize("batch_size", [1, 64, 1024])
@pytest.mark.parametrize("mode", MODES)
def test_eager_call(race, corpus, layers, mode, batch_size):
    def call(layer, texts):
        for start in range(0, len(texts), batch_size):
            layer(texts[start : start + batch_size])

    sides = {who: functools.partial(call, layer) for who, layer in layers(mode).items()}
    texts = corpus.texts[: min(30 * batch_size, 2048)]
    race.in_turn(f"eager call, {mode}, batch {batch_size}", sides, texts, rounds=3)


@pytest.mark.parametrize("batch_size", [64, 1024])
def test_pipeline(race, corpus, layers, batch_size):
    """Building the dataset from a list, and one pass over it."""
    layer, stock = layers("sparse bigrams").values()
    labels = np.zeros(len(corpus.texts), np.int32)

    def ours(texts):
        return consume(tf_dataset(layer, texts, labels, batch_size=batch_size))

    def theirs(texts):
        return consume(mapped(lambda x, y: (stock(x), y), strings((texts, labels), batch_size)))

    sides = {"fastbow": ours, "Keras": theirs}
    entries = race.in_turn(f"tf_dataset, batch {batch_size}", sides, corpus.texts, rounds=3)
    assert entries["fastbow"] == entries["Keras"]
