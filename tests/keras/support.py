import os
import subprocess
import sys
import textwrap
from pathlib import Path

import keras
import numpy as np
import pytest

from fastbow.keras._backends import has_only_cpus

BACKEND = keras.backend.backend()
on_tensorflow = pytest.mark.skipif(BACKEND != "tensorflow", reason="needs the TensorFlow backend")
off_tensorflow = pytest.mark.skipif(BACKEND == "tensorflow", reason="needs another backend")
on_cpu = pytest.mark.skipif(not has_only_cpus(), reason="a GPU keeps the head on the backend")


def reviews(count, seed=0):
    """Texts of 0 to 40 words, and labels that the words give away."""
    rng = np.random.default_rng(seed)
    labels = rng.integers(2, size=count)
    common = [f"w{number}" for number in range(150)]
    words = [[*common, *["Awful!", "dull"] * 20], [*common, *["Great,", "fun"] * 20]]
    return [" ".join(rng.choice(words[label], rng.integers(41))) for label in labels], labels


def dense(tensor):
    """A tensor of any kind and backend as an array. Ragged rows are padded with -1."""
    kind = type(tensor).__name__
    if kind == "ndarray":
        return tensor
    if kind == "SparseTensor":
        import tensorflow as tf

        return tf.sparse.to_dense(tensor).numpy()  # Also checks that the indices are in order.
    if kind == "RaggedTensor":
        return tensor.to_tensor(default_value=-1).numpy()
    return tensor.numpy() if kind == "EagerTensor" else keras.ops.convert_to_numpy(tensor)


def run_python(code, *arguments, without=(), **environment):
    """Run code in a new process in which the modules `without` cannot be imported."""
    blocker = f"import sys; sys.modules.update(dict.fromkeys({list(without)}))\n"
    done = subprocess.run(
        [sys.executable, "-c", blocker + textwrap.dedent(code), *map(str, arguments)],
        env=os.environ | environment,
        cwd=Path(__file__).parents[2],
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr[-3000:]
    return done.stdout.splitlines()[-1]


def step_losses(model, *data, **options):
    """Fit with a callback that watches each batch, which keeps a head on the backend."""
    losses = []
    record = keras.callbacks.LambdaCallback(
        on_train_batch_end=lambda step, logs: losses.append((step, float(logs["loss"])))
    )
    model.fit(*data, shuffle=False, verbose=0, callbacks=[record], **options)
    return [loss for _, loss in sorted(losses)]


def assert_same_weights(model, other, tolerance=2e-4):
    for ours, theirs in zip(model.trainable_weights, other.trainable_weights, strict=True):
        np.testing.assert_allclose(dense(ours), dense(theirs), atol=tolerance)
