"""An epoch of `dense_head` beside the same model behind Keras's layer, on the current backend."""

import functools
import time

import keras
import numpy as np
import pytest
import tensorflow as tf

from benches.corpora import size_of
from fastbow import Vectorizer
from fastbow.keras import batches, dense_head

BACKEND = keras.backend.backend()
FEATURES, UNITS, BATCH_SIZE, TEXTS = 20_000, 64, 64, 25_000
SETUPS = ["fastbow", "fastbow, watched", "Keras, dense", "Keras, sparse", "Keras, in model"]


@pytest.fixture(scope="session")
def job(corpus):
    if corpus.labels is None:
        pytest.skip("the corpus has no labels")
    rows = np.random.default_rng(0).permutation(len(corpus.texts))[:TEXTS]
    texts, labels = [corpus.texts[row] for row in rows], np.array(corpus.labels)[rows]
    options = {"ngrams": 2, "max_tokens": FEATURES, "output_mode": "multi_hot"}
    vectorizer = Vectorizer(tokenizer="keras", **options).fit(texts)
    return vectorizer, texts, np.unique(labels, return_inverse=True)[1]


def set_up(who, vectorizer, texts, labels, dropout=0.5):
    """A compiled model, and its data."""
    width, classes = vectorizer.num_features, int(labels.max()) + 1
    if who.startswith("fastbow"):
        head = dense_head(width, classes, units=UNITS, dropout=dropout)
        return head, batches(vectorizer, texts, labels, batch_size=BATCH_SIZE)

    if who != "Keras, dense" and BACKEND != "tensorflow":
        pytest.skip("needs the TensorFlow backend")
    sparse = who == "Keras, sparse"
    layer = keras.layers.TextVectorization(
        ngrams=2, output_mode="multi_hot", sparse=sparse, vocabulary=vectorizer.get_vocabulary()
    )
    data = tf.data.Dataset.from_tensor_slices((texts, labels)).batch(BATCH_SIZE)
    front = [keras.Input((), dtype="string"), layer]
    if who != "Keras, in model":
        data = data.map(lambda x, y: (layer(x), y), num_parallel_calls=tf.data.AUTOTUNE)
        front = [keras.Input((width,), sparse=sparse)]
    model = keras.Sequential(
        [
            *front,
            keras.layers.Dense(UNITS, "relu"),
            keras.layers.Dropout(dropout),
            keras.layers.Dense(classes, "softmax"),
        ]
    )
    model.compile("adam", "sparse_categorical_crossentropy", metrics=["accuracy"])
    return model, data.prefetch(tf.data.AUTOTUNE)


def epoch(model, data, callbacks=None):
    return model.fit(data, shuffle=False, callbacks=callbacks, verbose=0).history["loss"][0]


def test_fifty_steps_give_the_same_loss(job):
    vectorizer, texts, labels = job
    first = vectorizer, texts[: 50 * BATCH_SIZE], labels[: 50 * BATCH_SIZE]
    ours, theirs = (set_up(who, *first, dropout=0) for who in ("fastbow", "Keras, dense"))
    theirs[0].set_weights(ours[0].get_weights())
    difference = abs(epoch(*ours) - epoch(*theirs))
    print(f"The losses differ by {difference:.1e}")
    assert difference < 1e-4


@pytest.mark.parametrize("who", SETUPS)
def test_epoch(race, record, job, who):
    """A callback that watches each batch makes the head take one step a call."""
    watcher = keras.callbacks.LambdaCallback(on_train_batch_end=lambda batch, logs: None)
    run = functools.partial(epoch, *set_up(who, *job), [watcher] if "watched" in who else None)
    texts, start = job[1], time.perf_counter()
    run()
    seconds = time.perf_counter() - start
    record(f"first epoch, {BACKEND}", who, size_of(texts), seconds=seconds)
    race(f"later epoch, {BACKEND}", who, lambda _: run(), texts, prepare=len)
