"""From 25,000 raw film reviews to a trained classifier, beside the usual Keras recipe.

The reviews are those of Maas, Daly, Pham, Huang, Ng and Potts (ACL 2011).
"""

import sys
import time
from contextlib import contextmanager
from pathlib import Path

import keras
import numpy as np
import tensorflow as tf

from fastbow import Vectorizer
from fastbow.keras import TextVectorization, batches, dense_head

# Run as a script, this file sees only its own folder.
sys.path.insert(0, str(Path(__file__).parents[1]))
from benches.corpora import movie_reviews

EPOCHS, BINS, TERMS = 2, 2**20, 20_000
BIGRAMS = {"ngrams": 2, "output_mode": "multi_hot"}


def with_hashing(training, test):
    """No vocabulary to learn: each n-gram goes to one of a million bins."""
    return with_the_head(Vectorizer(hash_bins=BINS, **BIGRAMS), BINS, training, test)


def with_the_layer(training, test):
    layer = TextVectorization(TERMS, **BIGRAMS)
    layer.adapt(training[0])
    return with_the_head(layer, layer.vocabulary_size(), training, test)


def with_the_head(vectorizer, width, training, test):
    head = dense_head(width, 2, units=64, dropout=0.5, seed=0)
    head.fit(batches(vectorizer, *training, shuffle=True, seed=0), epochs=EPOCHS, verbose=0)
    return head.evaluate(batches(vectorizer, *test), verbose=0)[1]


def with_keras(training, test):
    layer = keras.layers.TextVectorization(TERMS, sparse=True, **BIGRAMS)
    layer.adapt(training[0])

    def dataset(part):
        rows = tf.data.Dataset.from_tensor_slices(part).shuffle(len(part[0]), seed=0).batch(64)
        return rows.map(lambda x, y: (layer(x), y), tf.data.AUTOTUNE).prefetch(tf.data.AUTOTUNE)

    hidden = [keras.layers.Dense(64, "relu"), keras.layers.Dropout(0.5)]
    inputs = keras.Input((layer.vocabulary_size(),), sparse=True)
    model = keras.Sequential([inputs, *hidden, keras.layers.Dense(2, "softmax")])
    model.compile(
        "adam", "sparse_categorical_crossentropy", metrics=["accuracy"], jit_compile=False
    )
    model.fit(dataset(training), epochs=EPOCHS, shuffle=False, verbose=0)
    return model.evaluate(dataset(test), verbose=0)[1]


@contextmanager
def stage(name):
    print(f"{name:<40}", end="", flush=True)
    start = time.perf_counter()
    yield
    print(f"{time.perf_counter() - start:6.1f} s", end="")


def main():
    keras.utils.set_random_seed(0)
    texts, labels = map(np.array, movie_reviews(), (object, int))
    rows = np.random.default_rng(0).permutation(len(texts))
    training, test = ((texts[part], labels[part]) for part in np.split(rows, [20_000]))
    with stage("Compile the kernels, or load them"):
        few = training[0][:99], training[1][:99]
        with_the_layer(few, few)
        with_the_head(Vectorizer(hash_bins=2**17, **BIGRAMS), 2**17, few, few)

    print(f"\n\nVectorize 20,000 reviews, train for {EPOCHS} epochs, and score 5,000 others:")
    for name, recipe in {
        f"fastbow, {TERMS:,} terms": with_the_layer,
        f"fastbow, {BINS:,} hashed bins": with_hashing,
        f"Keras, {TERMS:,} terms": with_keras,
    }.items():
        with stage(name):
            accuracy = recipe(training, test)
        print(f"   {accuracy:.1%} correct")


if __name__ == "__main__":
    main()
