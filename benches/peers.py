"""Keras's `TextVectorization` at its best, and checks that outputs are equal."""

import functools
import os
import timeit

import numpy as np
import scipy.sparse

KERAS_BATCH_SIZES = (256, 1024, 4096)


def keras_layer(output_mode="multi_hot", **arguments):
    import keras

    sparse = output_mode in ("multi_hot", "count")
    return keras.layers.TextVectorization(output_mode=output_mode, sparse=sparse, **arguments)


def adapt(layer, texts):
    import tensorflow as tf

    layer.adapt(tf.data.Dataset.from_tensor_slices(tf.constant(texts)).batch(1024))
    return layer


def keras_hashing(bins, ngrams):
    """Keras's standardizing, splitting and n-grams, then its `Hashing` layer's op, made sparse."""
    import tensorflow as tf

    preprocess = keras_layer(ngrams=ngrams)._preprocess

    def layer(texts):
        columns = tf.strings.to_hash_bucket_fast(preprocess(texts), bins)
        return tf.sparse.bincount(columns, axis=-1, minlength=bins, binary_output=True)

    return layer


def _mapped(layer, batch_size, texts, tuned=False):
    """With tf.data's tuner on, the end of a pass can wait up to a second for its next tick."""
    import tensorflow as tf

    options = tf.data.Options()
    options.autotune.enabled = tuned
    calls = tf.data.AUTOTUNE if tuned else 2 * os.cpu_count()
    batches = tf.data.Dataset.from_tensor_slices(tf.constant(texts)).batch(batch_size)
    return batches.map(layer, num_parallel_calls=calls).with_options(options)


def mapped(layer, batch_size, texts):
    """Batches of results, left as tensors: joining them would only add to Keras's time."""
    return list(_mapped(layer, batch_size, texts))


def consumed(layer, batch_size, texts, tuned=False):
    """One pass inside the graph, which keeps no result: Keras at its fastest."""
    results = _mapped(layer, batch_size, texts, tuned)
    return results.reduce(0, lambda batches, _: batches + 1).numpy()


def at_its_best(layer, texts):
    """`{name: function}` of the quickest way to `consumed`, by one trial of each."""
    set_ups = {
        f"Keras, batch {size}{', AUTOTUNE' * tuned}": functools.partial(
            consumed, layer, size, tuned=tuned
        )
        for size in KERAS_BATCH_SIZES
        for tuned in (False, True)
    }
    best = min(set_ups, key=lambda name: timeit.timeit(lambda: set_ups[name](texts), number=1))
    return {best: set_ups[best]}


def traced(layer):
    """The layer in a `tf.function`, traced beforehand, as a function of a list of texts."""
    import tensorflow as tf

    graph = tf.function(layer).get_concrete_function(tf.TensorSpec([None], tf.string))
    return lambda texts: [graph(tf.constant(texts))]


def joined(batches):
    if not hasattr(batches[0], "dense_shape"):
        return np.concatenate(batches)
    parts = (
        scipy.sparse.coo_array(
            (np.asarray(b.values), np.asarray(b.indices).T), np.asarray(b.dense_shape)
        )
        for b in batches
    )
    return functools.reduce(lambda a, b: scipy.sparse.vstack([a, b]), parts).tocsr()


def assert_equal(ours, theirs, tolerance=1e-12):
    ours, theirs = (scipy.sparse.csr_array(matrix, dtype=np.float64) for matrix in (ours, theirs))
    assert ours.shape == theirs.shape
    assert (abs(ours - theirs) - tolerance * abs(theirs)).max() <= 0
