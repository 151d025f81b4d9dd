"""The layer beside Keras's own."""

import threading
from unittest import mock

import keras
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import tensorflow as tf
from hypothesis import assume, given, settings
from hypothesis import strategies as st

from fastbow.keras import TextVectorization
from fastbow.keras.layer import graph
from tests.keras.support import BACKEND, dense, off_tensorflow, on_tensorflow

Stock = keras.layers.TextVectorization
TEXTS = ["The cat sat.", "the DOG sat, the cat ran", "", "a dog"]
MODES = ["int", "one_hot", "multi_hot", "count", "tf_idf"]
ROUTES = ["eager", "twin", "callback"]
PIECES = [*"aAbé中 .-\t\n\0\x85", " ", " ", "ab", "[UNK]", "<br />"]
pieces = st.sampled_from([piece.encode() for piece in PIECES] + [b"\xff", b"\xe2\x82"])
text_lists = st.lists(st.lists(pieces, max_size=10).map(b"".join), min_size=1, max_size=5)


def strip_breaks(texts):
    return tf.strings.regex_replace(tf.strings.lower(texts), "<br />", " ")


def split_at_dashes(texts):
    return tf.strings.split(texts, "-")


@st.composite
def arguments(draw):
    def choose(*choices):
        return draw(st.sampled_from(choices))

    on_tf = BACKEND == "tensorflow"
    options = {
        "output_mode": choose(*MODES if on_tf else [mode for mode in MODES if mode != "one_hot"]),
        "standardize": choose(
            "lower_and_strip_punctuation", "lower", "strip_punctuation", None, strip_breaks
        ),
        "split": choose("whitespace", "whitespace", "character", None, split_at_dashes),
        "ngrams": choose(None, None, 2, 3, (2,), (3, 1), [2, 2]),
        "max_tokens": choose(None, 3, 8, 50),
    }
    if options["output_mode"] == "int":
        options["output_sequence_length"] = choose(None, 1, 6)
        options["ragged"] = on_tf and choose(False, True)
    else:
        options["pad_to_max_tokens"] = bool(options["max_tokens"]) and choose(False, True)
        options["sparse"] = on_tf and choose(False, True)
    return options


def adapted(kind, data=TEXTS, **options):
    layer = kind(**options)
    layer.adapt(data)
    return layer


def assert_same(ours, theirs):
    assert dense(ours).shape == dense(theirs).shape
    np.testing.assert_allclose(dense(ours), dense(theirs), rtol=1e-5)


@settings(max_examples=250 if BACKEND == "tensorflow" else 60, deadline=None, derandomize=True)
@given(arguments(), text_lists, text_lists, st.booleans(), st.sampled_from(ROUTES))
def test_any_arguments_and_texts_agree_with_keras(options, learned, texts, column, route):
    if BACKEND != "tensorflow" and callable(options["standardize"]):
        # The callable gets NumPy's own strings there.
        learned, texts = (
            [text.decode(errors="ignore").replace("\0", "") for text in part]
            for part in (learned, texts)
        )
    ours = adapted(TextVectorization, learned, **options)
    assume(ours.get_vocabulary(include_special_tokens=False))
    sparse_fails = options["output_mode"] in ("tf_idf", "one_hot")
    if isinstance(options["ngrams"], list):  # which older Keras refuses
        options = options | {"ngrams": tuple(options["ngrams"])}
    theirs = adapted(Stock, learned, **options | ({"sparse": False} if sparse_fails else {}))
    assert ours.get_vocabulary() == TextVectorization.from_keras(theirs).get_vocabulary()

    inputs = tf.constant(texts + learned)[:, None] if column else tf.constant(texts + learned)
    call = ours
    if route != "eager" and BACKEND == "tensorflow":
        signature = [tf.TensorSpec((None, 1) if column else (None,), tf.string)]
        with mock.patch.object(graph, "_CALLBACK_BYTES", -999 if route == "callback" else 10**9):
            call = tf.function(ours, autograph=False).get_concrete_function(*signature)
    result, expected = call(inputs), theirs(inputs)
    if not options.get("sparse") or not sparse_fails:
        assert isinstance(result, tf.RaggedTensor) == isinstance(expected, tf.RaggedTensor)
    elif isinstance(expected, tf.RaggedTensor):
        expected = expected.to_tensor()
    assert isinstance(result, tf.SparseTensor) == options.get("sparse", False)
    assert_same(result, expected)
    assert_same(ours.to_keras()(inputs), theirs(inputs))


@pytest.mark.parametrize("mode", ["int", "count", "tf_idf"])
@pytest.mark.parametrize(
    ("split", "inputs"),
    [
        ("whitespace", "the cat"),
        ("whitespace", ["", ""]),
        ("whitespace", np.array([], object)),
        ("whitespace", [["the cat"], ["dog"]]),
        ("whitespace", np.array(["the cat", "dog"])),
        ("whitespace", pd.Series(["the cat", "dog"])),
        ("whitespace", pa.array(["the cat", "dog"])),
        (None, "a dog"),
        (None, [["A dog!", ""], ["x", "a dog"]]),
        (None, tf.ragged.constant([["A dog!", "", "x"], [], ["a dog"]])),
    ],
)
def test_shapes_and_containers_agree_with_keras(mode, split, inputs):
    ours, theirs = (
        adapted(kind, output_mode=mode, split=split) for kind in (TextVectorization, Stock)
    )
    assert_same(ours(inputs), theirs(inputs))
    assert dense(ours(inputs)).dtype.kind == ("i" if mode == "int" else "f")
    if BACKEND == "tensorflow" and isinstance(inputs, str | list | np.ndarray | tf.RaggedTensor):
        tensor = inputs if isinstance(inputs, tf.RaggedTensor) else tf.constant(inputs, tf.string)
        assert_same(tf.function(ours, autograph=False)(tensor), theirs(inputs))


@pytest.mark.parametrize(
    "source",
    [
        lambda: tuple(TEXTS),
        lambda: np.array(TEXTS)[:, None],
        lambda: tf.constant(TEXTS),
        lambda: pd.Series(TEXTS),
        lambda: pl.Series(TEXTS),
        lambda: pa.chunked_array([TEXTS[:1], TEXTS[1:]]),
        lambda: iter(TEXTS),
        lambda: iter([TEXTS[:2], TEXTS[2], TEXTS[3:]]),
        lambda: iter([tuple(TEXTS[:2]), tuple(TEXTS[2:])]),
        lambda: iter([(TEXTS[:2], [0, 1]), (TEXTS[2], 1), (TEXTS[3], 0)]),
        lambda: map(tf.constant, TEXTS),
        lambda: tf.data.Dataset.from_tensor_slices(TEXTS),
        lambda: tf.data.Dataset.from_tensor_slices((TEXTS, [0] * 4)),
        lambda: tf.data.Dataset.from_tensor_slices((TEXTS, [0] * 4)).batch(3),
    ],
)
def test_adapt_learns_the_same_from_any_source(source):
    options = {"output_mode": "tf_idf", "ngrams": 2}
    ours, theirs = adapted(TextVectorization, source(), **options), adapted(Stock, **options)
    assert ours.get_vocabulary() == theirs.get_vocabulary()
    assert_same(ours(TEXTS), theirs(TEXTS))


def test_adapt_stops_after_steps_and_shows_progress(capsys):
    layer, endless = TextVectorization(), tf.data.Dataset.from_tensor_slices(TEXTS).repeat()
    layer.adapt(endless.batch(1), steps=1)
    assert layer.get_vocabulary(False) == ["the", "sat", "cat"]
    assert "1/1" in capsys.readouterr().out
    with pytest.raises(ValueError, match="steps"):
        layer.adapt(endless)


@pytest.mark.parametrize("mode", ["int", "one_hot", "tf_idf"])
def test_updating_state_by_parts_equals_adapt(mode):
    layer = TextVectorization(output_mode=mode, max_tokens=5)
    layer.update_state(["forgotten"] * 9)
    layer.reset_state()
    layer.update_state(TEXTS[:1])
    layer.update_state(TEXTS[1:])
    layer.finalize_state()
    whole = adapted(TextVectorization, output_mode=mode, max_tokens=5)
    assert layer.get_vocabulary() == whole.get_vocabulary()
    assert_same(layer(TEXTS), whole(TEXTS))


@pytest.mark.parametrize(
    "options",
    [
        {"vocabulary": ["dog", "cat"]},
        {"vocabulary": np.array(["", "[UNK]", "cat"])},
        {"vocabulary": tf.constant(["dog", "the cat"]), "ngrams": 2, "output_mode": "binary"},
        {"vocabulary": ("[UNK]", "cat"), "output_mode": "one_hot", "split": None},
        {"vocabulary": ["dog", "cat"], "output_mode": "tf-idf", "idf_weights": [1.0, 2.0]},
        {"vocabulary": ["[UNK]", "cat"], "output_mode": "tf_idf", "idf_weights": [7.0, 2.0]},
    ],
)
def test_given_vocabularies_agree_with_keras(options):
    ours, theirs = TextVectorization(**options), Stock(**options)
    assert ours.get_vocabulary() == theirs.get_vocabulary()
    assert ours.vocabulary_size() == theirs.vocabulary_size()
    assert_same(ours([*TEXTS, "cat"]), theirs([*TEXTS, "cat"]))
    with pytest.raises(ValueError, match="Cannot adapt"):
        ours.adapt(TEXTS)


@pytest.mark.parametrize("content", ["a\nb\x85 c\n", "a\r\nb\x85 c", "\ufeffa\nb\x85 c\n\n"])
def test_a_vocabulary_file(tmp_path, content):
    path = tmp_path / "terms.txt"
    path.write_bytes(content.encode())
    assert TextVectorization(vocabulary=path).get_vocabulary(False) == ["a", "b\x85 c"]


def test_encoding_decodes_the_vocabulary_for_display():
    ours, theirs = (
        adapted(kind, [b"caf\xe9"], encoding="latin-1") for kind in (TextVectorization, Stock)
    )
    assert ours.get_vocabulary() == theirs.get_vocabulary() == ["", "[UNK]", "café"]


def test_results_where_keras_has_a_bug():
    weighted = TextVectorization(output_mode="tf_idf", vocabulary=["a", "b"], idf_weights=[1, 2])
    assert dense(weighted(["x"])).tolist() == [[1.5, 0, 0]]
    assert TextVectorization(vocabulary=["[UNK]", "a"]).get_vocabulary() == ["", "[UNK]", "a"]
    assert dense(adapted(TextVectorization, max_tokens=2)(["the cat"])).tolist() == [[1, 1]]
    assert weighted(keras.Input((1,), dtype="string")).shape == (None, 3)
    assert dense(weighted([[["a"]], [["b"]]])).tolist() == [[[0, 1, 0]], [[0, 0, 2]]]
    emptied = adapted(TextVectorization)
    emptied.adapt(iter([]))
    assert emptied.get_vocabulary() == ["", "[UNK]"]


@off_tensorflow
def test_one_hot_is_padded_where_there_are_no_ragged_tensors():
    layer = TextVectorization(output_mode="one_hot", vocabulary=["a"])
    assert dense(layer(["a x", "a"])).tolist() == [[[0, 1], [1, 0]], [[0, 1], [0, 0]]]


@pytest.mark.parametrize("mode", ["int", "multi_hot"])
def test_parallel_calls_in_a_dataset_on_any_backend(corpus, mode, monkeypatch):
    monkeypatch.setattr(graph, "_CALLBACK_BYTES", 5500)  # Some batches go each way.
    layer = adapted(TextVectorization, corpus[0], output_mode=mode, ngrams=2)
    strings = tf.data.Dataset.from_tensor_slices(corpus[0])
    mapped = strings.batch(16).map(layer, num_parallel_calls=8)
    assert mapped.element_spec.shape.as_list() == [
        None,
        None if mode == "int" else layer.vocabulary_size(),
    ]
    for start, batch in zip(range(0, 403, 16), mapped, strict=True):
        assert_same(batch, layer(corpus[0][start : start + 16]))
    assert_same(next(iter(strings.map(layer))), layer(corpus[0][0]))


@on_tensorflow
@pytest.mark.parametrize("options", [{}, {"ragged": True}])
def test_int_mode_keeps_further_axes(options):
    ours, theirs = (adapted(kind, **options) for kind in (TextVectorization, Stock))
    inputs = tf.reshape(TEXTS, (2, 2, 1))
    traced = tf.function(ours, input_signature=[tf.TensorSpec((None, None, 1), tf.string)])
    assert_same(ours(inputs), theirs(inputs))
    assert_same(traced(inputs), theirs(inputs))


@pytest.mark.parametrize(
    "options",
    [
        {"max_tokens": 1},
        {"standardize": "upper"},
        {"split": "words"},
        {"output_mode": "bag"},
        {"ngrams": 0},
        {"ngrams": ()},
        {"ngrams": True},
        {"output_mode": "count", "output_sequence_length": 3},
        {"output_mode": "count", "ragged": True},
        {"output_mode": "count", "pad_to_max_tokens": True},
        {"sparse": True},
        {"idf_weights": [1.0]},
        {"vocabulary": ["a"], "idf_weights": [1.0]},
        {"vocabulary": ["a"], "output_mode": "tf_idf"},
        {"vocabulary": []},
        {"vocabulary": ["a", "a"]},
        {"vocabulary": {"a", "b"}},
        {"vocabulary": ["a", "b"], "max_tokens": 3},
        {"vocabulary": "no-such-file.txt"},
    ],
)
def test_a_bad_argument_is_refused_by_name(options):
    with pytest.raises((TypeError, ValueError), match="|".join(options)):
        TextVectorization(**options)


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (lambda layer: layer(["a", None]), "(?i)row 1"),
        (lambda layer: layer([["a", "b"]]), "last dimension must be 1"),
        (lambda layer: layer.adapt("one text"), "(?i)list"),
        (lambda layer: layer.adapt(pd.DataFrame({"text": TEXTS})), "(?i)column"),
        (lambda layer: layer.adapt(["one"]), "cannot become 2 wide"),
        (lambda layer: TextVectorization()(["a"]), "Call `adapt`"),
        (lambda layer: TextVectorization(output_mode="count")(["a"]), "Call `adapt`"),
    ],
)
def test_a_mistake_is_named_and_loses_nothing(mistake, message):
    layer = adapted(TextVectorization, output_mode="count")
    before = layer.get_vocabulary()
    with pytest.raises((TypeError, ValueError, RuntimeError), match=message):
        mistake(layer)
    assert layer.get_vocabulary() == before


@on_tensorflow
@pytest.mark.parametrize(
    "options", [{}, {"ragged": True}, {"output_mode": "count", "sparse": True, "ngrams": 2}]
)
def test_a_graph_calls_back_for_large_batches_and_after_a_new_vocabulary(options):
    layer = TextVectorization(**options)
    layer.set_vocabulary(["a", "b"])
    traced = tf.function(layer).get_concrete_function(tf.TensorSpec([None], tf.string))

    def calls_back(texts):
        texts = tf.constant(texts, tf.string)
        expected = layer(texts)
        with mock.patch.object(layer, "_transform", wraps=layer._transform) as kernels:
            assert_same(traced(texts), expected)
        return kernels.called

    assert [calls_back(texts) for texts in ([], ["a"], ["a b"] * 20_000)] == [False, False, True]
    layer.set_vocabulary(["b", "a"])
    assert calls_back(["a"])


def test_threads_that_update_the_state_lose_no_terms():
    layer, start = TextVectorization(), threading.Barrier(4)

    def update(number):
        start.wait()
        for step in range(20):
            layer.update_state([f"w{number}x{step}"])

    threads = [threading.Thread(target=update, args=[number]) for number in range(4)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    layer.finalize_state()
    assert len(layer.get_vocabulary(False)) == 80


def test_the_message_that_keras_own_tests_look_for():
    with pytest.raises(ValueError, match="`output_sequence_length` must not be set if `output_mo"):
        TextVectorization(output_mode="multi_hot", output_sequence_length=5)
