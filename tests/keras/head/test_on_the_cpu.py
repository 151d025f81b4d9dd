"""The head's own loops, beside the same head on the backend."""

import inspect

import keras
import numpy as np
import pytest
from scipy import sparse

from fastbow import Vectorizer
from fastbow.keras import FusedAdam, batches, dense_head
from fastbow.keras import _backends as backends
from fastbow.keras.head import adam, cpu_network
from tests.keras.support import assert_same_weights, dense, on_cpu, step_losses

pytestmark = on_cpu

SCHEDULE = keras.optimizers.schedules.ExponentialDecay(0.01, 2, 0.5)
CASES = {
    "softmax": ({"num_classes": 3, "units": (8, 4)}, lambda y: 2 * y),
    "linear": ({"num_classes": 2, "units": (), "learning_rate": SCHEDULE}, lambda y: y[:, None]),
    "sigmoid": ({"units": 5, "activation": "gelu", "metrics": ["auc"]}, lambda y: y),
    "labels": (
        {"num_classes": 2, "multi_label": True, "units": 5, "activation": "tanh"},
        lambda y: np.eye(2)[y],
    ),
    "regression": (
        {"num_classes": 2, "regression": True, "units": 5, "kernel_regularizer": "l1_l2"},
        lambda y: np.column_stack([3.0 * y, -y]),
    ),
}


def on_backend(model):
    return any(getattr(model, f"{task}_function") for task in ("train", "test", "predict"))


@pytest.mark.parametrize("case", CASES)
def test_the_numbers_are_those_of_the_backend(corpus, vectorizer, case):
    options, encode = CASES[case]
    if options.get("kernel_regularizer"):
        options = options | {"kernel_regularizer": keras.regularizers.L1L2(0.001, 0.01)}
    texts, labels = corpus[0][:128], encode(corpus[1][:128])
    weights = {"sample_weight": np.linspace(0, 2, 128)} if case in ("linear", "labels") else {}
    fitting = {"class_weight": {0: 0.5, 2: 3}} if case == "softmax" else {}
    data = batches(vectorizer, texts, labels, batch_size=32, **weights)
    ours, theirs = (dense_head(300, dropout=0, seed=0, **options) for _ in range(2))

    history = ours.fit(data, epochs=2, validation_data=data, verbose=0, **fitting).history
    scores, predicted = ours.evaluate(data, verbose=0), ours.predict(data, verbose=0)
    assert not on_backend(ours)
    step_losses(theirs, data, epochs=2, validation_data=data, validation_steps=4, **fitting)
    assert history.keys() == theirs.history.history.keys()
    for name, values in theirs.history.history.items():
        np.testing.assert_allclose(history[name], values, rtol=1e-4)
    np.testing.assert_allclose(scores, theirs.evaluate(data, steps=4, verbose=0), rtol=1e-4)
    np.testing.assert_allclose(predicted, theirs.predict(data, steps=4, verbose=0), atol=1e-4)
    assert theirs.train_function and theirs.test_function and theirs.predict_function  # noqa: PT018
    assert_same_weights(ours, theirs, 1e-4)
    for mine, other in zip(ours.optimizer.variables, theirs.optimizer.variables, strict=True):
        np.testing.assert_allclose(dense(mine), dense(other), rtol=1e-3, atol=1e-4)


@pytest.mark.parametrize("lazy", [False, True])
def test_threads_learn_what_one_does(corpus, lazy, monkeypatch):
    order = np.argsort(list(map(len, corpus[0])))  # Batches outgrow their room.
    texts, labels = np.array(corpus[0])[order], corpus[1][order]
    data = batches(Vectorizer(ngrams=2, hash_bins=999), texts, labels, batch_size=16)
    options = {"units": 20, "activation": "tanh", "dropout": 0, "lazy": lazy, "seed": 0}
    one, many = (dense_head(999, 2, **options) for _ in range(2))
    one.fit(data, verbose=0)
    monkeypatch.setattr(cpu_network, "_WEIGHTS_A_THREAD", 1)
    monkeypatch.setattr(cpu_network, "thread_count", lambda _: 5)
    many.fit(data, verbose=0)
    assert_same_weights(one, many, 1e-5)


def test_dropout_acts_only_in_training_and_keeps_the_scale():
    head = dense_head(1, units=4000, dropout=0.25, regression=True, learning_rate=0.0, seed=0)
    head.set_weights([np.ones((1, 4000)), np.zeros(4000), np.ones((4000, 1)) / 4000, np.zeros(1)])
    data = batches(None, sparse.csr_array(np.ones((500, 1))), np.ones(500))
    first, second = head.fit(data, epochs=2, verbose=0).history["loss"]
    assert first != second
    assert first == pytest.approx(0.25 / 0.75 / 4000, rel=0.2)  # The variance of the mean.
    assert head.evaluate(data, verbose=0)[0] < 1e-8
    assert not on_backend(head)


def test_callbacks_see_and_change_the_model_between_epochs(corpus, vectorizer, tmp_path, capsys):
    data, head = batches(vectorizer, *corpus), dense_head(300, 2, units=4, seed=0)
    twin, kept, seen = dense_head(300, 2, units=4), [], []

    def end_epoch(epoch, logs):
        kept.append(dense(head.layers[0].kernel).copy())
        if epoch == 0:
            twin.layers[0].kernel.assign(head.layers[0].kernel.value)  # May share the memory.
        if epoch == 1:
            head.layers[0].kernel.assign(np.ones((300, 4)))
            head.optimizer.learning_rate = 0.0
        head.stop_training = epoch == 2

    watcher = keras.callbacks.LambdaCallback(
        on_epoch_end=end_epoch, on_train_batch_end=lambda batch, logs: seen.append(batch)
    )
    watcher.needs_every_batch = False
    saver = keras.callbacks.ModelCheckpoint(tmp_path / "head{epoch}.keras")
    history = head.fit(data, epochs=9, callbacks=[saver, watcher], validation_data=data)
    assert (history.epoch, seen, on_backend(head)) == ([0, 1, 2], [6] * 3, False)
    assert "7/7" in (shown := capsys.readouterr().out)
    assert "val_accuracy" in shown
    np.testing.assert_array_equal(dense(twin.layers[0].kernel), kept[0])
    np.testing.assert_array_equal(kept[2], 1)
    loaded = keras.saving.load_model(tmp_path / "head2.keras")
    np.testing.assert_array_equal(dense(loaded.layers[0].kernel), kept[1])
    assert int(loaded.optimizer.iterations) == 14
    loaded.fit(data, verbose=0)
    assert not on_backend(loaded)


def test_an_interrupted_fit_keeps_what_it_learned(corpus, vectorizer, monkeypatch):
    monkeypatch.setattr("fastbow.keras.feed.epochs._CHUNK_BYTES", 1)
    head, whole = (dense_head(300, 2, units=4, dropout=0, seed=0) for _ in range(2))

    def stream():
        yield corpus[0][:64], corpus[1][:64]
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        head.fit(batches(vectorizer, stream, num_texts=403), verbose=0)
    whole.fit(batches(vectorizer, corpus[0][:64], corpus[1][:64]), verbose=0)
    assert_same_weights(head, whole, 0)
    assert int(head.optimizer.iterations) == 1


@pytest.mark.parametrize(
    "change", ["frozen", "clipped", "loss", "weighted", "activation", "steps", "order"]
)
def test_what_the_kernels_do_not_know_goes_to_the_backend(corpus, vectorizer, change, monkeypatch):
    head = dense_head(300, 2, units=4, activation="elu" if change == "activation" else "relu")
    head.layers[-1].trainable = change != "frozen"
    if change in ("clipped", "loss"):
        loss = keras.losses.SparseCategoricalCrossentropy(ignore_class=0)
        clipping = FusedAdam(clipnorm=1.0 if change == "clipped" else None)
        head.compile(clipping, loss if change == "loss" else head.loss)
    if change == "weighted":
        head.compile(FusedAdam(), head.loss, loss_weights=2.0)
    options = {"steps": {"steps_per_epoch": 1}, "order": {"shuffle": True}}.get(change, {})
    monkeypatch.setattr(keras.Sequential, "fit", lambda *_, **__: "on the backend")
    assert head.fit(batches(vectorizer, *corpus), verbose=0, **options) == "on the backend"


def test_a_wide_kernel_is_copied_only_while_something_else_holds_it(corpus):
    head = dense_head(2**14, 2, seed=0)
    data, kernel = batches(Vectorizer(hash_bins=2**14), *corpus), head.layers[0].kernel
    head.fit(data, verbose=0)
    assert np.shares_memory(backends.read_only(kernel), backends.read_only(kernel))
    address = backends.read_only(kernel).ctypes.data
    head.fit(data, epochs=2, validation_data=data, verbose=0)
    assert backends.read_only(kernel).ctypes.data == address
    held, before = backends.read_only(kernel), head.get_weights()[0]
    head.fit(data, verbose=0)
    np.testing.assert_array_equal(held, before)
    assert (head.get_weights()[0] != before).any()


@pytest.mark.parametrize(
    ("kind", "known"),
    [
        (keras.optimizers.Adam, {"learning_rate", "beta_1", "beta_2", "epsilon", "name"}),
        (keras.layers.Dense, {"units", "activation", "use_bias", "kernel_regularizer"}),
    ],
)
def test_keras_has_no_option_that_the_kernels_overlook(kind, known):
    harmless = {"kernel_initializer", "bias_initializer", "kwargs", "ema_momentum"}
    with_others = {"ema_overwrite_frequency", "lora_rank", "lora_alpha", "quantization_config"}
    refused = {*adam._EXTRAS, *cpu_network._DENSE_EXTRAS}
    assert set(inspect.signature(kind.__init__).parameters) - {"self"} <= (
        known | harmless | with_others | refused
    )
