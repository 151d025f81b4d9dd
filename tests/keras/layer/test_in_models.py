"""The layer inside models: training, saving and export."""

import copy
import json
import pickle

import keras
import numpy as np
import pytest
import tensorflow as tf
from keras import layers

from fastbow.keras import TextVectorization
from tests.keras.support import dense, on_tensorflow, run_python

AWKWARD = [b"a \xc2\x85 b", "x\u2028y \x1c 中".encode(), b"a\0 a \xff\xfe", b"line\nbreak"]


@keras.saving.register_keras_serializable(package="tests")
def without_breaks(texts):
    return tf.strings.regex_replace(tf.strings.lower(texts), "<br />|[[:punct:]]", " ")


TUTORIALS = {
    "bigrams": ({"ngrams": 2, "output_mode": "multi_hot"}, lambda: [layers.Dense(8, "relu")]),
    "sparse": ({"output_mode": "tf_idf", "sparse": True}, lambda: [layers.Dense(8, "relu")]),
    "pooling": (
        {"output_sequence_length": 30, "standardize": without_breaks},
        lambda: [layers.Embedding(200, 8), layers.GlobalAveragePooling1D()],
    ),
    "lstm": ({}, lambda: [layers.Embedding(200, 8, mask_zero=True), layers.LSTM(8)]),
}


@on_tensorflow
def test_tutorial_models_train_reload_and_serve_without_fastbow(corpus, tmp_path):
    texts, labels = np.array(corpus[0], object), corpus[1]
    samples, expected = ["Great fun<br />w1", "dull unheard-of w2 w3", "w4"], []
    for name, (options, body) in TUTORIALS.items():
        keras.utils.set_random_seed(0)
        layer = TextVectorization(max_tokens=200, **options)
        layer.adapt(texts)
        stack = [layer, *body(), layers.Dense(1, "sigmoid")]
        if name in ("bigrams", "lstm"):
            model = keras.Sequential([keras.Input((1,), dtype="string"), *stack])
        else:
            inputs = outputs = keras.Input((1,), dtype="string")
            for step in stack:
                outputs = step(outputs)
            model = keras.Model(inputs, outputs)
        model.compile(keras.optimizers.Adam(0.03), "binary_crossentropy", metrics=["accuracy"])
        history = model.fit(texts, labels, epochs=4, verbose=0).history
        assert history["accuracy"][-1] > 0.8, name

        expected.append(model.predict(tf.constant(samples), verbose=0))
        model.export(tmp_path / name, verbose=False)
        model.save(tmp_path / f"{name}.keras")
        loaded = keras.saving.load_model(tmp_path / f"{name}.keras")
        np.testing.assert_allclose(loaded(tf.constant(samples)), expected[-1], atol=1e-6)

    serve = """
        import json, sys, tensorflow as tf
        texts = tf.constant(json.loads(sys.argv[1]))[:, None]
        models = [tf.saved_model.load(path) for path in sys.argv[2:]]
        print(json.dumps([model.serve(texts).numpy().tolist() for model in models]))
    """
    paths = [tmp_path / name for name in TUTORIALS]
    served = run_python(serve, json.dumps(samples), *paths, without=["fastbow"])
    np.testing.assert_allclose(json.loads(served), expected, atol=1e-5)


@on_tensorflow
def test_export_follows_the_vocabulary_and_keeps_awkward_terms(tmp_path):
    layer = TextVectorization()
    model = keras.Sequential([keras.Input((), dtype="string"), layer])
    for texts in (["first"], AWKWARD):
        layer.adapt(texts)
        model.export(tmp_path / "model", verbose=False)
        assert b"PyFunc" not in (tmp_path / "model" / "saved_model.pb").read_bytes()
        served = tf.saved_model.load(tmp_path / "model").serve(tf.constant(AWKWARD))
        np.testing.assert_array_equal(served, layer(AWKWARD))


@on_tensorflow
def test_a_function_traced_with_the_callback_refuses_to_be_saved(tmp_path):
    layer = TextVectorization(vocabulary=["a"])
    traced = tf.function(layer).get_concrete_function(tf.TensorSpec([None], tf.string))
    with pytest.raises(ValueError, match="Python callback"):
        tf.saved_model.save(tf.Module(), tmp_path, signatures=traced)


@pytest.mark.parametrize(
    "options",
    [
        {"ngrams": (1, 2)},
        {"split": "character", "output_mode": "count"},
        {"output_mode": "tf_idf", "max_tokens": 99, "pad_to_max_tokens": True},
        {"output_mode": "one_hot", "standardize": None},
    ],
)
def test_every_way_of_copying_keeps_every_id(options, tmp_path):
    layer = TextVectorization(**options)
    layer.adapt(AWKWARD)
    keras.Sequential([keras.Input((), dtype="string"), layer]).save(tmp_path / "model.keras")
    for copied in (
        keras.saving.load_model(tmp_path / "model.keras").layers[0],
        TextVectorization.from_config(layer.get_config()),
        TextVectorization.from_keras(layer.to_keras()),
        pickle.loads(pickle.dumps(layer)),
        copy.deepcopy(layer),
    ):
        assert copied.get_vocabulary() == layer.get_vocabulary()
        np.testing.assert_array_equal(dense(copied(AWKWARD)), dense(layer(AWKWARD)))


def test_a_copy_has_the_latest_vocabulary_and_can_adapt_if_the_original_could():
    given = TextVectorization(vocabulary=["old"])
    given.set_vocabulary(["new"])
    assert copy.deepcopy(given).get_vocabulary(False) == ["new"]
    learned = copy.deepcopy(TextVectorization())
    learned.adapt(["first"])
    learned = copy.deepcopy(learned)
    learned.adapt(["second"])
    assert learned.get_vocabulary(False) == ["second"]


def test_a_saved_layer_may_not_name_a_file(tmp_path):
    (tmp_path / "terms.txt").write_text("private")
    config = TextVectorization().get_config() | {"vocabulary": str(tmp_path / "terms.txt")}
    with pytest.raises(ValueError, match="may not name a file"):
        TextVectorization.from_config(config)


@pytest.mark.parametrize("vocabulary", [["cat", "dog"], None])
def test_in_a_feature_space(vocabulary, tmp_path):
    data = {"text": ["cat dog dog", "dog emu"], "age": [1.0, 2.0]}

    def space(kind):
        layer = kind(output_mode="tf_idf" if vocabulary is None else "count", vocabulary=vocabulary)
        text = keras.utils.FeatureSpace.feature("string", layer, "float")
        made = keras.utils.FeatureSpace({"text": text, "age": "float"}, output_mode="dict")
        made.adapt(tf.data.Dataset.from_tensor_slices(data))
        return made

    ours, expected = space(TextVectorization), space(layers.TextVectorization)(data)["text"]
    ours.save(tmp_path / "space.keras")
    for made in (ours, keras.saving.load_model(tmp_path / "space.keras")):
        np.testing.assert_allclose(dense(made(data)["text"]), dense(expected), rtol=1e-6)


@on_tensorflow
def test_an_export_to_onnx_says_what_to_do(tmp_path):
    pytest.importorskip("tf2onnx")
    model = keras.Sequential([keras.Input((), dtype="string"), TextVectorization(vocabulary=["a"])])
    model(tf.constant(["a"]))
    with pytest.raises(ValueError, match=r"ONNX cannot hold.*to_keras"):
        model.export(tmp_path / "model.onnx", format="onnx", verbose=False)
    assert not (tmp_path / "model.onnx").exists()


def test_a_saved_idf_that_is_not_a_number_is_refused():
    layer = TextVectorization(output_mode="tf_idf", vocabulary=["a"], idf_weights=[1.0])
    for idf in ([1.0, np.nan], [1.0, 2.0, 3.0]):
        with pytest.raises(ValueError, match="idf_weights"):
            TextVectorization.from_config(layer.get_config() | {"idf_weights": idf})
