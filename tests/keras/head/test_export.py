import json
import pickle

import keras
import numpy as np
import pytest

import fastbow.keras
from fastbow.keras import TextVectorization, batches, dense_head
from tests.keras.support import BACKEND, dense, on_tensorflow, run_python

SAMPLES = ["Great fun w1", "", "dull unheard-of w2 w3"]


def trained(corpus, **options):
    layer = TextVectorization(200, ngrams=2, output_mode="tf_idf", **options)
    layer.adapt(corpus[0])
    head = dense_head(layer.vocabulary_size(), 2, units=(8, 4), seed=0)
    head.fit(batches(layer, *corpus), verbose=0)
    return layer, head, head.predict(batches(layer, SAMPLES), verbose=0)


def test_to_keras_is_the_same_model_of_stock_layers(corpus):
    layer, head, expected = trained(corpus)
    stock = head.to_keras()
    assert "fastbow" not in stock.to_json()
    np.testing.assert_allclose(dense(stock(layer(SAMPLES))), expected, atol=1e-6)
    copied = pickle.loads(pickle.dumps(head))
    np.testing.assert_array_equal(copied.predict(batches(layer, SAMPLES), verbose=0), expected)


def test_public_names_belong_to_the_package_itself():
    names = fastbow.keras.__all__
    assert {getattr(fastbow.keras, name).__module__ for name in names} == {"fastbow.keras"}


@pytest.mark.skipif(BACKEND == "torch", reason="Keras needs torch-xla for a SavedModel")
def test_an_exported_head_serves_without_fastbow(corpus, tmp_path):
    layer, head, expected = trained(corpus)
    head.export(tmp_path / "alone", verbose=False)
    inputs = {"alone": dense(layer(SAMPLES)).tolist()}
    for sparse in [False, True] * (BACKEND == "tensorflow"):
        layer, head, _ = trained(corpus, sparse=sparse)
        model = keras.Sequential([keras.Input((), dtype="string"), layer, head])
        model.export(tmp_path / f"sparse={sparse}", verbose=False)
        inputs[f"sparse={sparse}"] = SAMPLES
    serve = """
        import json, sys, tensorflow as tf
        inputs = json.loads(sys.argv[2])
        models = {name: tf.saved_model.load(f"{sys.argv[1]}/{name}") for name in inputs}
        print([models[name].serve(tf.constant(x)).numpy().tolist() for name, x in inputs.items()])
    """
    served = run_python(serve, tmp_path, json.dumps(inputs), without=["fastbow", "keras"])
    np.testing.assert_allclose(json.loads(served), [expected] * len(inputs), atol=1e-6)


@on_tensorflow
def test_the_layer_and_the_head_save_as_one_model(corpus, tmp_path):
    layer, head, expected = trained(corpus)
    keras.Sequential([keras.Input((), dtype="string"), layer, head]).save(tmp_path / "all.keras")
    loaded = keras.saving.load_model(tmp_path / "all.keras")
    np.testing.assert_allclose(
        loaded.predict(np.array(SAMPLES, object), verbose=0), expected, atol=1e-6
    )
