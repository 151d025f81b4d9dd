import keras
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse

from fastbow.keras import (
    FusedAdam,
    LazyAdam,
    SparseDense,
    batches,
    dense_head,
    sparse_input,
    tf_dataset,
)
from fastbow.keras import _backends as backends
from tests.keras.support import BACKEND, assert_same_weights, dense, on_tensorflow, step_losses

# (XLA, the code for a GPU)
ROUTES = [(False, False)] * (BACKEND != "jax") + [(True, False), (True, True)] * (
    BACKEND != "torch"
)


def stock_twin(head, optimizer="adam", **first_layer):
    """The same model and weights in stock layers."""
    width, units = head.layers[0].kernel.shape
    model = keras.Sequential(
        [
            keras.Input((width,)),
            keras.layers.Dense(units, "relu", **first_layer),
            keras.layers.Dense(2, "softmax", **first_layer),
        ]
    )
    model.set_weights([dense(weight) for weight in head.trainable_weights])
    model.compile(optimizer, "sparse_categorical_crossentropy", metrics=["accuracy"])
    return model


@settings(max_examples=15, deadline=None, derandomize=True)
@given(st.integers(1, 20), st.sampled_from([1, 7, 900]), st.sampled_from([0, 0.05, 1]))
def test_sparse_dense_is_the_matrix_product(rows, width, density):
    matrix = sparse.random_array((rows, width), density=density, random_state=rows, format="csr")
    layer = SparseDense(3, bias_initializer="ones")
    outputs = [dense(layer(batch[0])) for batch in batches(None, matrix, batch_size=8)]
    np.testing.assert_allclose(np.vstack(outputs), matrix @ dense(layer.kernel) + 1, atol=1e-5)
    np.testing.assert_allclose(dense(layer(matrix.toarray())), np.vstack(outputs), atol=1e-5)


@pytest.mark.parametrize(("jit", "as_on_gpu"), ROUTES)
def test_fifty_steps_give_the_losses_of_stock_dense_and_adam(
    corpus, vectorizer, jit, as_on_gpu, monkeypatch
):
    if as_on_gpu:
        monkeypatch.setattr(backends, "has_only_cpus", lambda: False)
    texts, labels = corpus
    head = dense_head(vectorizer.num_features, 2, units=16, dropout=0, seed=0)
    head.jit_compile = jit
    stock, features = stock_twin(head), vectorizer.transform(texts).toarray()
    data = batches(vectorizer, texts, labels, batch_size=8)

    losses = step_losses(head, data)
    assert len(losses) == 51
    np.testing.assert_allclose(
        losses, step_losses(stock, features, labels, batch_size=8), atol=1e-4
    )
    assert_same_weights(head, stock)
    np.testing.assert_allclose(
        head.evaluate(data, verbose=0), stock.evaluate(features, labels, verbose=0), atol=1e-4
    )
    np.testing.assert_allclose(
        head.predict(batches(vectorizer, texts), verbose=0), dense(stock(features)), atol=1e-4
    )


@pytest.mark.parametrize("weighting", ["class_weight", "sample_weight"])
def test_weights_and_regularizers_act_as_on_dense_input(corpus, vectorizer, weighting):
    texts, labels = corpus
    penalty = {"kernel_regularizer": keras.regularizers.L2(0.01)}
    head = dense_head(vectorizer.num_features, 2, units=8, dropout=0, seed=0, **penalty)
    stock, weights = stock_twin(head, **penalty), np.where(labels, 3.0, 0.5)
    if weighting == "class_weight":
        ours = step_losses(head, batches(vectorizer, texts, labels), class_weight={0: 0.5, 1: 3})
    else:
        ours = step_losses(head, batches(vectorizer, texts, labels, sample_weight=weights))
    features = vectorizer.transform(texts).toarray()
    theirs = step_losses(stock, features, labels, sample_weight=weights, batch_size=64)
    np.testing.assert_allclose(ours, theirs, atol=1e-4)


def test_functional_model_with_a_stock_optimizer_saves_and_loads(corpus, vectorizer, tmp_path):
    texts, labels = corpus
    inputs = sparse_input(vectorizer.num_features)
    hidden = SparseDense(8, "relu")(inputs)
    model = keras.Model(inputs, keras.layers.Dense(2, "softmax")(hidden))
    model.compile("rmsprop", "sparse_categorical_crossentropy")
    stock = stock_twin(keras.Sequential(model.layers[-2:]), "rmsprop")
    data, features = batches(vectorizer, texts, labels), vectorizer.transform(texts).toarray()
    np.testing.assert_allclose(
        step_losses(model, data), step_losses(stock, features, labels, batch_size=64), atol=1e-4
    )
    model.save(tmp_path / "model.keras")
    loaded = keras.saving.load_model(tmp_path / "model.keras")
    np.testing.assert_allclose(loaded.predict(data, verbose=0), dense(stock(features)), atol=1e-3)


def test_a_loaded_head_trains_on_as_the_original_does(corpus, vectorizer, tmp_path):
    data = batches(vectorizer, *corpus)
    head = dense_head(vectorizer.num_features, 2, units=(8, 4), dropout=0)
    head.fit(data, shuffle=False, verbose=0)
    head.save(tmp_path / "head.keras")
    loaded = keras.saving.load_model(tmp_path / "head.keras")
    np.testing.assert_allclose(step_losses(loaded, data), step_losses(head, data), atol=1e-6)


@pytest.mark.parametrize(
    ("options", "encode"),
    [
        ({"num_classes": 1}, lambda labels: labels),
        ({"num_classes": 2, "lazy": True}, lambda labels: labels),
        ({"num_classes": 3, "units": ()}, lambda labels: labels * 2),
        ({"num_classes": 2, "multi_label": True}, lambda labels: np.eye(2, dtype=bool)[labels]),
    ],
)
def test_each_kind_of_head_learns(corpus, vectorizer, options, encode):
    texts, labels = corpus[0], encode(corpus[1])
    head = dense_head(vectorizer.num_features, learning_rate=0.01, seed=0, **options)
    history = head.fit(
        batches(vectorizer, texts[:320], labels[:320], batch_size=32, shuffle=True, seed=0),
        validation_data=batches(vectorizer, texts[320:], labels[320:], batch_size=100),
        epochs=4,
        shuffle=False,
        verbose=0,
    )
    assert history.history["val_accuracy"][-1] > 0.8


def test_a_seed_fixes_the_result(corpus, vectorizer):
    def trained(seed):
        head = dense_head(vectorizer.num_features, 2, units=4, seed=seed)
        data = batches(vectorizer, corpus[0][:128], corpus[1][:128], shuffle=True, seed=0)
        return head.fit(data, epochs=2, shuffle=False, verbose=0).history["loss"]

    assert trained(1) == trained(1) != trained(2)


@pytest.mark.parametrize(
    "options", [{}, {"epsilon": 0.01, "weight_decay": 0.1, "clipnorm": 1}, {"amsgrad": True}]
)
def test_fused_adam_gives_the_numbers_of_adam(options):
    ids, targets = np.arange(40).reshape(20, 2) % 7, np.arange(20.0)

    def trained(optimizer):
        keras.utils.set_random_seed(0)
        layers = [keras.layers.Embedding(7, 3), keras.layers.Flatten(), keras.layers.Dense(1)]
        model = keras.Sequential(layers)
        rate = keras.optimizers.schedules.ExponentialDecay(0.1, 5, 0.5)
        model.compile(optimizer(rate, **options), "mse")
        model.fit(ids, targets, batch_size=2, shuffle=False, verbose=0)
        return model

    assert_same_weights(trained(FusedAdam), trained(keras.optimizers.Adam), 1e-4)


def test_a_batch_of_another_width_is_refused(corpus, vectorizer):
    with pytest.raises(ValueError, match="built for 299 features, and the batch has 300"):
        dense_head(299, 2).predict(batches(vectorizer, corpus[0]), verbose=0)


@pytest.mark.parametrize("label", [2, -1])
def test_a_label_outside_the_classes_is_not_trained_on_silently(corpus, vectorizer, label):
    head = dense_head(vectorizer.num_features, 2)
    with pytest.raises(ValueError, match=f"label {label}"):
        head.fit(batches(vectorizer, corpus[0][:2], [0, label]), shuffle=False, verbose=0)


def test_the_head_says_where_rows_are_held_out(corpus, vectorizer):
    with pytest.raises(ValueError, match="Give `validation_split` to `batches`"):
        dense_head(300, 2).fit(batches(vectorizer, *corpus), validation_split=0.2)


def test_the_head_says_what_to_use_for_a_tf_dataset(corpus, vectorizer):
    head = dense_head(vectorizer.num_features, 2)
    with pytest.raises(ValueError, match=r"fastbow\.keras\.batches"):
        head.fit(tf_dataset(vectorizer, *corpus), shuffle=False, verbose=0)


@on_tensorflow
def test_without_xla_the_head_takes_a_tf_dataset(corpus, vectorizer):
    head = dense_head(vectorizer.num_features, 2, dropout=0)
    head.jit_compile = False
    stock, data = stock_twin(head), tf_dataset(vectorizer, *corpus)
    features = vectorizer.transform(corpus[0]).toarray()
    np.testing.assert_allclose(
        step_losses(head, data), step_losses(stock, features, corpus[1], batch_size=64), atol=1e-4
    )


def test_mixed_precision_sums_the_gradient_in_float32():
    """Thousands of rows add to one column. In bfloat16 the sum would stop growing at 256."""
    matrix = sparse.csr_array(np.ones((2000, 1)))
    inputs = sparse_input(1)
    layer = SparseDense(1, use_bias=False, kernel_initializer="zeros", dtype="mixed_bfloat16")
    model = keras.Model(inputs, layer(inputs))
    model.compile(keras.optimizers.SGD(1.0), "mae")
    model.fit(batches(None, matrix, np.ones(2000), batch_size=2000), shuffle=False, verbose=0)
    np.testing.assert_allclose(dense(layer.kernel), 1, rtol=0.01)
    for output in (layer(next(iter(batches(None, matrix)))[0]), layer(np.ones((1, 1)))):
        assert keras.backend.standardize_dtype(output.dtype) == "bfloat16"


def test_a_model_with_several_inputs_and_outputs_learns(corpus, vectorizer):
    texts, labels = corpus
    ages = np.linspace(-1, 1, len(texts))
    inputs = {"text": sparse_input(vectorizer.num_features), "age": keras.Input((1,), name="age")}
    first = SparseDense(8, "relu", sparse_gradient=True)
    outputs = {
        "kind": keras.layers.Dense(2, "softmax")(first(inputs["text"])),
        "twice": keras.layers.Dense(1, kernel_initializer="ones")(inputs["age"]),
    }
    model = keras.Model(inputs, outputs)
    model.compile(LazyAdam(0.05), {"kind": "sparse_categorical_crossentropy", "twice": "mse"})
    data = batches(
        {"text": vectorizer, "age": None},
        {"text": texts, "age": ages},
        {"kind": labels, "twice": 2 * ages},
        batch_size=31,
        shuffle=True,
        seed=0,
    )
    model.fit(data, epochs=4, shuffle=False, verbose=0)
    data = batches({"text": vectorizer, "age": None}, {"text": texts, "age": ages}, batch_size=403)
    predicted = model.predict(data, verbose=0)
    assert np.mean(predicted["kind"].argmax(axis=1) == labels) > 0.9
    np.testing.assert_allclose(predicted["twice"][:, 0], 2 * ages, atol=0.3)
