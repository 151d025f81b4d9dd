"""Several devices. A process can split its CPU into them only before it first uses it."""

import pytest

from tests.keras.support import BACKEND, on_tensorflow, run_python

COMPARE = """
    import contextlib, keras, numpy as np
    from fastbow import Vectorizer
    from fastbow.keras import batches, dense_head
    from tests.keras.support import assert_same_weights, reviews

    texts, labels = reviews(73)
    texts[0] = texts[8] = ""  # At the start of each replica's part.
    vectorizer = Vectorizer(ngrams=2, hash_bins=999)

    def trained(scope, lazy):
        with scope:
            head = dense_head(999, 2, units=4, dropout=0, learning_rate=0.01, lazy=lazy, seed=0)
            data = batches(vectorizer, texts[:72], labels[:72], batch_size=16)
            head.fit(data, verbose=0)
        return head

    for lazy in (False, True):
        one, two = trained(contextlib.nullcontext(), lazy), trained(scope(), lazy)
        assert two.train_function is not None
        assert_same_weights(one, two, 1e-4)
"""


@on_tensorflow
def test_two_mirrored_replicas_learn_what_one_does():
    start = """
    import tensorflow as tf
    (cpu,) = tf.config.list_physical_devices("CPU")
    tf.config.set_logical_device_configuration(cpu, [tf.config.LogicalDeviceConfiguration()] * 2)
    scope = tf.distribute.MirroredStrategy(["CPU:0", "CPU:1"]).scope"""
    outside_the_scope = """
    data = batches(vectorizer, texts, batch_size=8)  # The last batch leaves a replica no row.
    np.testing.assert_allclose(*(m.predict(data, verbose=0) for m in (one, two)), atol=1e-5)
    two.fit(batches(vectorizer, texts, labels, batch_size=8), verbose=0)
    assert all(np.isfinite(weights).all() for weights in two.get_weights())
    with tf.distribute.OneDeviceStrategy("CPU:0").scope():
        miscut = batches(vectorizer, texts, batch_size=8)
    try:
        two.predict(miscut, verbose=0)
    except tf.errors.InvalidArgumentError as error:
        print("inside `strategy.scope()`" in error.message)
    """
    assert run_python(start + COMPARE + outside_the_scope) == "True"


@pytest.mark.skipif(BACKEND != "jax", reason="needs the JAX backend")
def test_two_devices_in_parallel_learn_what_one_does():
    start = """
    import keras
    scope = keras.distribution.DataParallel().scope"""
    end = "    print(len(two.layers[0].kernel.value.sharding.device_set))"
    flags = "--xla_force_host_platform_device_count=2"
    assert run_python(start + COMPARE + end, XLA_FLAGS=flags, without=["tensorflow"]) == "2"
