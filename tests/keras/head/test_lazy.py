"""Updating only the rows that a batch touches."""

import keras
import numpy as np
import pytest
from scipy import sparse

from fastbow import Vectorizer
from fastbow.keras import FusedAdam, LazyAdam, batches, dense_head
from fastbow.keras import _backends as backends
from fastbow.keras.head import adam
from tests.keras.support import BACKEND, assert_same_weights, dense, on_cpu, step_losses

# (XLA, the code for a GPU)
ROUTES = [(False, False)] + [(True, False), (True, True)] * (BACKEND != "torch")


def head(width, **options):
    return dense_head(width, 2, units=4, dropout=0, learning_rate=0.01, seed=0, **options)


@pytest.mark.parametrize("on_the_backend", [False, True])
def test_the_update_is_the_one_that_the_manual_states(on_the_backend):
    matrix = sparse.random_array((96, 50), density=0.03, random_state=0, format="csr")
    targets, rate = np.linspace(-1, 2, 96), 0.01
    model = dense_head(50, units=(), regression=True, learning_rate=rate, lazy=True, seed=0)
    weights = np.vstack(model.get_weights())[:, 0].astype(float)
    means, squares, last = np.zeros((3, 51))
    for step, rows in enumerate(np.split(np.arange(96), 12), 1):
        x = np.column_stack([matrix[rows].toarray(), np.ones(8)])
        slopes = x.T @ (x @ weights - targets[rows]) / 4
        for row in np.flatnonzero(slopes):
            k, last[row] = step - last[row], step
            mean = 0.9 * means[row] + 0.1 * slopes[row]
            squares[row] = 0.999**k * squares[row] + 0.001 * slopes[row] ** 2
            move = rate * (1 - 0.999**step) ** 0.5 / (1 - 0.9**step) * mean
            weights[row] -= sum(0.9 ** np.arange(k)) * move / (squares[row] ** 0.5 + 1e-7)
            means[row] = 0.9 ** (k - 1) * mean
    data = batches(None, matrix, targets, batch_size=8)
    step_losses(model, data) if on_the_backend else model.fit(data, verbose=0)
    np.testing.assert_allclose(np.vstack(model.get_weights())[:, 0], weights, atol=2e-5)


@on_cpu
@pytest.mark.parametrize(("jit", "as_on_gpu"), ROUTES)
def test_the_backend_and_the_kernels_agree(corpus, jit, as_on_gpu, monkeypatch, tmp_path):
    vectorizer = Vectorizer(ngrams=2, hash_bins=5000)
    texts, labels = corpus[0][:96], corpus[1][:96]
    data = batches(vectorizer, texts, labels, batch_size=16)
    kernels, backend = head(5000, lazy=True), head(5000, lazy=True)
    start = dense(kernels.layers[0].kernel).copy()
    kernels.fit(data, epochs=2, verbose=0)
    assert kernels.train_function is None

    backend.fit(data, verbose=0)  # One takes over from the other, through a file.
    backend.save(tmp_path / "head.keras")
    backend = keras.saving.load_model(tmp_path / "head.keras")
    backend.jit_compile = jit
    monkeypatch.setattr(adam, "_ROWS_AT_ONCE", 128)  # Several pieces.
    monkeypatch.setattr(backends, "has_only_cpus", lambda: not as_on_gpu)
    step_losses(backend, data)
    assert_same_weights(kernels, backend, 1e-5)
    absent = np.setdiff1d(np.arange(5000), vectorizer.transform(texts).indices)
    assert len(absent) > 1000
    np.testing.assert_array_equal(dense(backend.layers[0].kernel)[absent], start[absent])


def test_rows_that_every_batch_touches_get_adam_itself():
    matrix = sparse.csr_array(np.random.default_rng(0).random((80, 6)))
    data = batches(None, matrix, np.arange(80) % 2, batch_size=8)
    lazy, plain = (head(6, lazy=lazy, activation="tanh") for lazy in (True, False))
    for model in (lazy, plain):
        model.fit(data, verbose=0)
    assert_same_weights(lazy, plain, 1e-6)


def test_a_rare_row_moves_as_far_as_under_adam():
    """Adam spreads the move over the steps that follow, by its momentum."""
    matrix = np.zeros((600, 2))
    matrix[:, 0], matrix[500, 1] = 1, 1
    data = batches(None, sparse.csr_array(matrix), np.ones(600), batch_size=1)
    moves = []
    for lazy in (True, False):
        model = dense_head(2, units=(), lazy=lazy, seed=0)
        before = model.get_weights()[0][1, 0]
        model.fit(data, verbose=0)
        moves.append(model.get_weights()[0][1, 0] - before)
    assert moves[0] == pytest.approx(moves[1], rel=0.03)


def test_a_wide_head_is_lazy_until_it_is_compiled_otherwise(corpus):
    assert type(head(2**16).optimizer) is FusedAdam
    assert type(head(2**16 + 1, kernel_regularizer="l2").optimizer) is FusedAdam
    wide, data = head(2**16 + 1), batches(Vectorizer(hash_bins=2**16 + 1), *corpus, batch_size=403)
    assert type(wide.optimizer) is LazyAdam
    step_losses(wide, data)
    wide.compile("rmsprop", wide.loss)
    first, second = step_losses(wide, data, epochs=2)[::-1]
    assert first != second
    assert not wide.layers[0].sparse_gradient


@pytest.mark.skipif(BACKEND != "jax", reason="reads JAX's compiled step")
@pytest.mark.parametrize("as_on_gpu", [False, True])
def test_a_compiled_step_makes_nothing_as_large_as_the_kernel(corpus, as_on_gpu, monkeypatch):
    import jax

    monkeypatch.setattr(backends, "has_only_cpus", lambda: not as_on_gpu)
    model = dense_head(2**18, 2, units=16)
    batch = batches(Vectorizer(hash_bins=2**18), *corpus)[0]
    model.train_on_batch(*batch)
    kinds = "trainable", "non_trainable", "metrics"
    state = [[v.value for v in getattr(model, f"{kind}_variables")] for kind in kinds]
    state.insert(2, [v.value for v in model.optimizer.variables])
    step = jax.jit(model.train_step, donate_argnums=0).lower(tuple(state), batch).compile()
    assert step.memory_analysis().temp_size_in_bytes < 2**18 * 16 * 4 / 4


def test_options_that_touch_every_row_are_refused():
    with pytest.raises(ValueError, match="weight_decay would touch every row"):
        LazyAdam(weight_decay=0.1)
    with pytest.raises(ValueError, match="kernel_regularizer touches every row"):
        head(9, lazy=True, kernel_regularizer="l2")
