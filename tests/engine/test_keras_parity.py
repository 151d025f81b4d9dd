"""`tokenizer="keras"` against the real `TextVectorization`."""

import keras
import numpy as np
import pytest
import tensorflow as tf
from hypothesis import given, settings
from hypothesis import strategies as st

from fastbow import Vectorizer
from tests.support import zipf_texts

PIECES = [
    b"a",
    b"B",
    b"ab ",
    b" ",
    b"\t",
    b"\n",
    b".",
    b"_",
    b"\0",
    b"\x1c",
    b"\xc3\xa9",
    b"x" * 15,
]
DOCUMENTS = st.lists(st.sampled_from(PIECES) | st.binary(max_size=3), max_size=40).map(b"".join)


def assert_equals_keras(fitted, unseen, **arguments):
    layer = keras.layers.TextVectorization(**arguments)
    layer.adapt(tf.constant(fitted))
    vectorizer = Vectorizer(tokenizer="keras", **arguments).fit(fitted)
    # Keras cannot list invalid UTF-8 or trailing NULs, so its table is asked for the ids.
    terms = [term.encode("utf-8", "surrogateescape") for term in vectorizer.get_vocabulary()]
    assert layer.vocabulary_size() == len(terms)
    reserved = len(vectorizer._engine.settings.reserved)
    ids = layer._lookup_layer.lookup_table.lookup(tf.constant(terms[reserved:], tf.string))
    assert ids.numpy().tolist() == list(range(reserved, len(terms)))
    result = vectorizer.transform(fitted + unseen)
    expected = np.asarray(layer(tf.constant(fitted + unseen)))
    dense = result if arguments["output_mode"] == "int" else result.toarray()
    np.testing.assert_allclose(dense, expected, rtol=1e-5)


@settings(max_examples=150)
@given(
    fitted=st.lists(DOCUMENTS, max_size=8),
    unseen=st.lists(DOCUMENTS, max_size=4),
    ngrams=st.sampled_from([None, 2, 3, (2,), (3, 1), (2, 2)]),
    max_tokens=st.sampled_from([None, 3, 9]),
    output_mode=st.sampled_from(["int", "count", "multi_hot", "tf_idf"]),
)
def test_arbitrary_bytes(fitted, unseen, **arguments):
    assert_equals_keras([*fitted, b"one two three"], unseen, **arguments)


@pytest.mark.parametrize("output_mode", ["int", "count", "tf_idf"])
def test_corpus_large_enough_for_threads_and_pruning(output_mode):
    texts = zipf_texts(600, words=500)
    assert_equals_keras(texts[:500], texts[500:], ngrams=2, max_tokens=500, output_mode=output_mode)


@pytest.mark.parametrize("length", [1, 3, 9])
def test_sequence_length(length):
    assert_equals_keras(
        ["a b c", ""], ["d"], ngrams=2, output_mode="int", output_sequence_length=length
    )


@pytest.mark.parametrize(
    "vocabulary", [["b", "a b", "A"], ["[UNK]", "a  b", "b"], ["a", " a", "a b c"]]
)
def test_given_vocabulary(vocabulary):
    arguments = {
        "ngrams": 2,
        "output_mode": "tf_idf",
        "vocabulary": vocabulary,
        "idf_weights": [1.0, 2.0, 4.0],
    }
    texts = ["A  b c", "b b a"]
    result = Vectorizer(tokenizer="keras", **arguments).transform(texts).toarray()
    np.testing.assert_allclose(
        result, keras.layers.TextVectorization(**arguments)(texts), rtol=1e-6
    )
