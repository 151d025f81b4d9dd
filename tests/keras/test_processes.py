"""What depends on the modules that a process has, and on the order of their imports."""

import pytest

from tests.keras.support import off_tensorflow, on_tensorflow, run_python

MAIN_JOB = """
    import keras, numpy as np
    from fastbow import Vectorizer
    from fastbow.keras import TextVectorization, batches, dense_head

    texts, labels = ["Good<br />film", "bad film"] * 32, [1, 0] * 32
    layer = TextVectorization(**options)
    layer.adapt(iter(texts))
    vectorizer = Vectorizer().fit(texts)
    head = dense_head(vectorizer.num_features, 2, learning_rate=0.1, seed=0)
    head.fit(batches(vectorizer, texts, labels), epochs=5, shuffle=False, verbose=0)
    predicted = head.predict(batches(vectorizer, texts[:2]), verbose=0).argmax(axis=1)
    print(keras.ops.convert_to_numpy(layer(["film bad"])).tolist(), predicted.tolist())
"""


@on_tensorflow
@pytest.mark.parametrize("first", ["tensorflow, numba", "numba, tensorflow"])
def test_both_import_orders(first, tmp_path):
    # Each brings its own LLVM. An empty cache makes Numba use its compiler.
    code = f"    import {first}; options = dict()" + MAIN_JOB
    assert run_python(code, NUMBA_CACHE_DIR=str(tmp_path)) == "[[2, 4]] [1, 0]"


@off_tensorflow
def test_the_layer_and_the_head_need_no_tensorflow():
    callables = """
    options = dict(
        standardize=lambda texts: np.strings.replace(texts, "<br />", " "),
        split=lambda texts: np.char.split(texts),
    )"""
    assert run_python(callables + MAIN_JOB, without=["tensorflow"]) == "[[2, 3]] [1, 0]"


@on_tensorflow
def test_a_missing_extra_is_named():
    code = """
        try:
            import fastbow.keras
        except ImportError as error:
            print(error)
    """
    assert "[train]" in run_python(code, without=["keras"])
