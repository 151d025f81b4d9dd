import keras
import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from scipy import sparse

from fastbow import Vectorizer
from fastbow.corpus import read_batches
from fastbow.keras import batches, dense_head, feed, tf_dataset
from tests.keras.support import BACKEND, dense, on_tensorflow, reviews


@pytest.fixture(params=[batches] if BACKEND == "torch" else [batches, tf_dataset])
def pipeline(request, monkeypatch):
    # Several chunks and windows, even for a small corpus.
    monkeypatch.setattr(feed, "_CHUNK_BYTES", 5000)
    monkeypatch.setattr(feed, "_WINDOW_BYTES", 15000)
    return request.param


def matrix_of(features):
    if not isinstance(features, tuple):
        return dense(features)
    shape, rows, columns, values = map(np.asarray, features)
    matrix = np.zeros(shape.shape[:2], np.float32)
    np.add.at(matrix, (rows[:, None], columns), values)
    return matrix


def one_pass(data):
    """The sizes of the batches, and all of their features and targets."""
    steps = [(matrix_of(features), *map(np.asarray, rest)) for features, *rest in data]
    if isinstance(data, keras.utils.PyDataset):
        data.on_epoch_end()
    return [len(step[0]) for step in steps], *map(np.concatenate, zip(*steps, strict=True))


def in_parts(*columns, size=37):
    for start in range(0, len(columns[0]), size):
        yield tuple(column[start : start + size] for column in columns)


@pytest.fixture(params=["by batches", "by chunks"] if BACKEND != "torch" else ["by batches"])
def _either_route(request, monkeypatch):
    if request.param == "by chunks":
        monkeypatch.setattr(feed, "_FEW_BATCHES", 0)


@pytest.mark.usefixtures("_either_route")
@pytest.mark.parametrize("container", [list, np.array, pd.Series, pa.array, "matrix", "stream"])
@pytest.mark.parametrize("shuffle", [False, True])
def test_every_row_comes_once_with_its_label_and_weight(
    pipeline, corpus, vectorizer, container, shuffle
):
    texts, numbers = corpus[0], np.arange(403)
    expected, options = vectorizer.transform(texts), {"batch_size": 10, "shuffle": shuffle}
    if container == "stream":
        data = pipeline(vectorizer, lambda: in_parts(texts, numbers, numbers / 2), **options)
    else:
        source = sparse.coo_matrix(expected) if container == "matrix" else container(texts)
        data = pipeline(vectorizer, source, numbers, sample_weight=numbers / 2, **options)

    sizes, features, labels, weights = one_pass(data)
    assert len(data) == 41
    assert sizes == [10] * 40 + [3]
    assert sorted(labels) == list(numbers)
    assert (list(labels) != list(numbers)) == shuffle
    np.testing.assert_array_equal(features, expected.toarray()[labels])
    np.testing.assert_array_equal(weights, labels / 2)


@pytest.mark.usefixtures("_either_route")
@pytest.mark.parametrize("streamed", [False, True])
def test_each_epoch_has_a_new_order_that_the_seed_fixes(pipeline, corpus, vectorizer, streamed):
    source = (corpus[0], np.arange(403))
    source = (list(in_parts(*source)),) if streamed else source

    def orders(seed):
        data = pipeline(vectorizer, *source, shuffle=True, seed=seed)
        return [list(one_pass(data)[2]) for _ in range(2)]

    first, second = orders(0)
    assert first != second
    assert orders(0) == [first, second] != orders(1)


@on_tensorflow
@pytest.mark.parametrize("batch_size", [None, 3])
def test_a_dataset_from_a_directory(pipeline, vectorizer, tmp_path, batch_size):
    texts = [f"w{number} fun" for number in range(10)]
    for number, text in enumerate(texts):
        folder = tmp_path / "ab"[number // 5]
        folder.mkdir(exist_ok=True)
        (folder / f"{number}.txt").write_text(text)
    strings = keras.utils.text_dataset_from_directory(
        tmp_path, batch_size=batch_size, shuffle=False, verbose=False
    )
    data = pipeline(vectorizer, strings, batch_size=4)
    sizes, features, labels = one_pass(data)
    assert (len(data), sizes, list(labels)) == (3, [4, 4, 2], [0] * 5 + [1] * 5)
    np.testing.assert_array_equal(features, vectorizer.transform(texts).toarray())
    endless = pipeline(vectorizer, strings.repeat(), batch_size=4)
    assert one_pass(endless.take(30))[0] == [4] * 30


def test_a_file_streams_with_its_class_names(pipeline, corpus, vectorizer, tmp_path):
    texts, labels = [f"w1 {text}" for text in corpus[0]], corpus[1]
    names = np.array(["bad", "good"])[labels]
    pd.DataFrame({"text": texts, "label": names}).to_parquet(tmp_path / "reviews.parquet")

    def read():
        return read_batches(tmp_path / "reviews.parquet", batch_size=50)

    _, features, numbers = one_pass(pipeline(vectorizer, read, classes=["bad", "good"]))
    np.testing.assert_array_equal(features, vectorizer.transform(texts).toarray())
    np.testing.assert_array_equal(numbers, labels)
    with pytest.raises(ValueError, match=r"Row \d+ has the label 'good'"):
        pipeline(vectorizer, read, classes=["bad", "fine"])


def test_lists_of_class_names_become_rows_of_zeros_and_ones(pipeline, vectorizer):
    data = pipeline(vectorizer, ["a", "b", "c"], [["y", "x"], [], ["y"]], classes=["x", "y"])
    assert one_pass(data)[2].tolist() == [[1, 1], [0, 0], [0, 1]]


def test_a_stream_is_read_only_a_little_ahead(pipeline, corpus, vectorizer):
    parts_read = []

    def read():
        for number in range(10_000):
            parts_read.append(number)
            yield corpus[0][:50], corpus[1][:50]

    data = pipeline(vectorizer, read, shuffle=True, num_texts=500_000, batch_size=50)
    assert len(data) == 10_000
    next(iter(data))
    assert len(parts_read) < 30


def test_a_streamed_model_trains_and_predicts_in_order(corpus, vectorizer):
    texts, labels = corpus
    head = dense_head(vectorizer.num_features, 2, learning_rate=0.01, seed=0)
    stream = batches(vectorizer, lambda: in_parts(texts, labels), shuffle=True)
    assert head.fit(stream, epochs=3, verbose=0).history["accuracy"][-1] > 0.8
    unlabelled = batches(vectorizer, lambda: (part for (part,) in in_parts(texts)))
    head.predict(unlabelled, steps=2, verbose=0)
    np.testing.assert_allclose(
        head.predict(unlabelled, verbose=0), head.predict(batches(vectorizer, texts), verbose=0)
    )


def test_batches_come_in_few_sizes_and_an_outlier_pads_only_its_own():
    texts, _ = reviews(6400)
    texts[1000] = " ".join(map(str, range(50_000)))
    data = batches(Vectorizer(hash_bins=2**20, ngrams=2), texts)
    sizes = [len(features[1]) for (features,) in data]
    assert len(set(sizes)) == 2
    assert sizes.count(max(sizes)) == 1


@on_tensorflow
def test_a_stock_model_trains_and_predicts_on_a_tf_dataset(corpus, vectorizer):
    inputs = keras.Input((vectorizer.num_features,), sparse=True)
    model = keras.Sequential([inputs, keras.layers.Dense(2, "softmax")])
    model.compile(keras.optimizers.Adam(0.05), "sparse_categorical_crossentropy", jit_compile=False)
    data = tf_dataset(vectorizer, *corpus, shuffle=True)
    assert data.element_spec[0].shape.as_list() == [None, 300]
    model.fit(data, epochs=3, shuffle=False, verbose=0)
    predicted = model.predict(tf_dataset(vectorizer, corpus[0]), verbose=0).argmax(axis=1)
    assert np.mean(predicted == corpus[1]) > 0.8


@pytest.mark.parametrize(
    ("texts", "labels", "options", "message"),
    [
        (["a", "b"], [0], {}, "2 texts, but 1 labels"),
        (["a", "b"], ["pos", "neg"], {}, "labels must be numbers.*classes"),
        (["a", "b"], [0, np.nan], {}, "Row 1 of labels is missing"),
        (["a", "b"], [0, None], {}, "Row 1 of labels"),
        (["a"] * 900 + [None], None, {}, "900"),
        (["a"] * 900 + ["\ud800"], None, {}, "900"),
        ("a text", None, {}, "(?i)list"),
        (pd.DataFrame({"text": ["a"]}), None, {}, "(?i)column"),
        ([], None, {}, "no texts"),
        (["a"], None, {"sample_weight": [1]}, "needs labels"),
        (["a"], None, {"batch_size": 0}, "batch_size"),
        (iter(["a"]), None, {}, "only once"),
        (lambda: [["a", "b"]], None, {"num_texts": 1}, "was to have 1 texts"),
        (lambda: [["a"]], [0], {}, "its own labels"),
        (lambda: [["a"], ["b", None]], None, {}, "batch 1 of the stream"),
    ],
)
def test_bad_input_is_named(pipeline, vectorizer, texts, labels, options, message):
    with pytest.raises((TypeError, ValueError), match=message):
        pipeline(vectorizer, texts, labels, **options)


def test_a_stream_that_ends_early_is_an_error(pipeline, vectorizer):
    once = iter([["a"]])
    with pytest.raises(ValueError, match="must start anew"):
        pipeline(vectorizer, lambda: once)
    data = pipeline(vectorizer, lambda: [["a", "b"]], batch_size=1, num_texts=3)
    with pytest.raises(Exception, match="was to have 3 texts, and has given 2"):
        list(data)


def test_id_sequences_are_refused(pipeline):
    with pytest.raises(ValueError, match="output_mode"):
        pipeline(Vectorizer(output_mode="int").fit(["a"]), ["a"])
