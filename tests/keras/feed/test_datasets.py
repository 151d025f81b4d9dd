import cloudpickle
import keras
import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from scipy import sparse

from fastbow import Vectorizer
from fastbow.corpus import read_batches
from fastbow.keras import TextVectorization, batches, dense_head, tf_dataset
from fastbow.keras import _backends as backends
from fastbow.keras.feed import epochs, keras_input, uploads
from tests.keras.support import BACKEND, dense, off_tensorflow, on_tensorflow, reviews, run_python

PIPELINES = {
    "tensorflow": ["batches", "tf_dataset"],
    "jax": ["batches", "tf_dataset", "batches for a GPU"],
    "torch": ["batches", "batches for a GPU"],
}


@pytest.fixture(params=PIPELINES[BACKEND])
def pipeline(request, monkeypatch):
    # Several chunks and windows, even for a small corpus.
    monkeypatch.setattr(epochs, "_CHUNK_BYTES", 5000)
    monkeypatch.setattr(epochs, "_WINDOW_BYTES", 15000)
    monkeypatch.setattr(uploads, "_GROUP_BYTES", 5000)
    monkeypatch.setattr(backends, "has_only_cpus", lambda: "GPU" not in request.param)
    return tf_dataset if request.param == "tf_dataset" else batches


def matrix_of(features):
    if not isinstance(features, tuple):
        return features if isinstance(features, np.ndarray) else dense(features)
    shape, rows, columns, values = map(dense, features)
    matrix = np.zeros(shape.shape[:2], np.float32)
    np.add.at(matrix, (rows[:, None], columns), values)
    return matrix


def one_pass(data):
    """The sizes of the batches, and all of their features and targets."""
    steps = [(matrix_of(features), *map(dense, rest)) for features, *rest in data]
    if isinstance(data, keras.utils.PyDataset):
        data.on_epoch_end()
    return [len(step[0]) for step in steps], *map(np.concatenate, zip(*steps, strict=True))


def in_parts(*columns, size=37):
    for start in range(0, len(columns[0]), size):
        yield tuple(column[start : start + size] for column in columns)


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


@off_tensorflow
def test_batches_for_a_gpu_may_be_asked_for_in_any_order(corpus, vectorizer, monkeypatch):
    def made(has_only_cpus):
        monkeypatch.setattr(backends, "has_only_cpus", lambda: has_only_cpus)
        return batches(vectorizer, corpus[0], np.arange(403), batch_size=100, shuffle=True, seed=0)

    plain, ahead = made(True), made(False)
    assert keras.ops.is_tensor(ahead[0][1])
    for order in ([0, 1, 0, 3, 1, 2, 3, 4], [0, 1, 2, 3, 4], [4, 0, 1], [2, 0]):
        for index in order:
            np.testing.assert_array_equal(dense(ahead[index][1]), plain[index][1])
        plain.on_epoch_end()
        ahead.on_epoch_end()
    copied = cloudpickle.loads(cloudpickle.dumps(ahead))
    np.testing.assert_array_equal(dense(copied[0][1]), plain[0][1])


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
        (["a"], None, {"validation_split": 1}, "between 0 and 1"),
        (["a"], None, {"validation_split": 0.1}, "too few"),
        ({"title": ["a"]}, None, {}, "dict of vectorizers"),
        (["a"], {"kind": [0, 1]}, {}, r"1 texts, but 2 labels\['kind'\]"),
        (["a"], {"kind": ["x"]}, {"classes": ["x"]}, "`classes` is a dict"),
        (["a"], pd.DataFrame({"x": [1]}), {"classes": ["x", "y"]}, "no column.*'y'"),
        (sparse.csr_array([[1.0], [np.nan]]), None, {}, "Row 1 of texts"),
        (sparse.csr_array(([1.0], [5], [0, 1]), shape=(1, 2)), None, {}, "ind"),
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


def test_a_table_of_labels_is_read_by_name(pipeline, vectorizer):
    table = pd.DataFrame({"y": [1, 0], "other": [5, 5], "x": [0, 1]})
    data = pipeline(vectorizer, ["a", "b"], table, classes=["x", "y"])
    assert one_pass(data)[2].tolist() == [[0, 1], [1, 0]]


def test_large_whole_labels_do_not_wrap_around(pipeline, vectorizer):
    assert one_pass(pipeline(vectorizer, ["a"], [2**33]))[2].tolist() == [2**33]


@pytest.mark.parametrize("kind", [Vectorizer, TextVectorization])
def test_fitting_again_leaves_the_batches_alone(pipeline, kind):
    vectorizer = kind(output_mode="count")
    fit = vectorizer.fit if kind is Vectorizer else vectorizer.adapt
    fit(["a a b"])
    data = pipeline(vectorizer, ["a"], [0])
    before = one_pass(data)[1]
    fit(["a b b"])
    np.testing.assert_array_equal(one_pass(data)[1], before)


def shout(texts):
    import tensorflow as tf

    return tf.strings.upper(texts)


@pytest.mark.parametrize(
    "options",
    [
        {"ngrams": 2, "output_mode": "tf_idf"},
        {"output_mode": "count", "max_tokens": 999, "pad_to_max_tokens": True},
        {"output_mode": "count", "standardize": shout},
        {"output_mode": "multi_hot", "split": None},
    ],
)
def test_a_layer_serves_as_the_vectorizer(pipeline, corpus, options):
    texts, layer = corpus[0][:40], TextVectorization(**options)
    layer.adapt(texts[:30])
    features = one_pass(pipeline(layer, texts, [0] * 40, batch_size=16))[1]
    np.testing.assert_array_equal(features, dense(layer([[text] for text in texts])))


def test_keras_own_layer_is_refused_with_the_way_out(pipeline):
    with pytest.raises(TypeError, match="from_keras"):
        pipeline(keras.layers.TextVectorization(), ["a"])


@pytest.mark.parametrize("form", ["dict", "table", "tuple", "stream"])
def test_several_inputs_and_outputs_stay_in_step(pipeline, corpus, vectorizer, form):
    numbers, letters = np.arange(403), Vectorizer(hash_bins=7)
    texts = {"body": corpus[0], "title": [f"t{number}" for number in numbers], "age": numbers}
    vectorizers = {"body": vectorizer, "title": letters, "age": None}
    labels = {"row": numbers, "kind": np.array(["even", "odd"])[numbers % 2]}
    keys, source = list(vectorizers), (pd.DataFrame(texts) if form == "table" else texts, labels)
    if form == "tuple":
        keys, vectorizers = range(3), tuple(vectorizers.values())
        source = tuple(texts.values()), labels
    if form == "stream":
        spans = [slice(start, start + 50) for start in range(0, 403, 50)]
        steps = [tuple({k: c[span] for k, c in part.items()} for part in source) for span in spans]
        source = (lambda: steps,)
    data = pipeline(vectorizers, *source, classes={"kind": ["even", "odd"]}, shuffle=True)
    seen = []
    for x, y in data:
        rows, (body, title, age) = dense(y["row"]), (matrix_of(x[key]) for key in keys)
        np.testing.assert_array_equal(body, vectorizer.transform(texts["body"]).toarray()[rows])
        np.testing.assert_array_equal(title, letters.transform(texts["title"]).toarray()[rows])
        np.testing.assert_array_equal(age, rows[:, None])
        np.testing.assert_array_equal(dense(y["kind"]), rows % 2)
        seen += list(rows)
    assert sorted(seen) == list(numbers)


@pytest.mark.parametrize("num_texts", ["in memory", None, 403])
def test_held_out_rows_are_apart_and_evenly_spread(pipeline, corpus, vectorizer, num_texts):
    source, options = (corpus[0], np.arange(403)), {"validation_split": 0.25, "shuffle": True}
    if num_texts != "in memory":
        source, options = (list(in_parts(*source)),), options | {"num_texts": num_texts}
    training, validation = pipeline(vectorizer, *source, **options)
    _, features, held = one_pass(validation)
    assert sorted([*one_pass(training)[2], *held]) == list(range(403))
    assert list(one_pass(validation)[2]) == list(held) == sorted(held)
    np.testing.assert_array_equal(features, vectorizer.transform(corpus[0]).toarray()[held])
    for groups in (held % 4, held // 101):  # Labels that take turns, and sorted ones.
        np.testing.assert_allclose(np.bincount(groups), 25, atol=2.5)


@off_tensorflow
def test_pickled_batches_work_in_another_process(corpus, vectorizer, tmp_path):
    parts = list(in_parts(*corpus))
    layer = TextVectorization(output_mode="count", vocabulary=["fun", "dull"])
    datasets = [
        batches(vectorizer, *corpus),
        batches(layer, pa.array(corpus[0])),
        batches(vectorizer, lambda: parts),
    ]
    sums = [sum(float(x[3].sum()) for x, *_ in data) for data in datasets]
    next(iter(datasets[-1]))  # A stream in the middle of a pass.
    (tmp_path / "data").write_bytes(cloudpickle.dumps(datasets))
    code = """
        import pickle, sys
        datasets = pickle.load(open(sys.argv[1], "rb"))
        datasets[-1].on_epoch_begin()
        print([sum(float(x[3].sum()) for x, *_ in data) for data in datasets])
    """
    assert run_python(code, tmp_path / "data", without=["tensorflow"]) == str(sums)


def test_any_function_of_batches_may_vary_its_widths():
    def make(epoch, index):
        return np.ones((2, 1 + index // 2), np.int32), np.zeros(2, np.float32)

    layers = [keras.layers.Embedding(2, 1), keras.layers.GlobalAveragePooling1D()]
    model = keras.Sequential([keras.Input((None,), dtype="int32"), *layers])
    model.compile("sgd", "mse")
    model.fit(keras_input(4, make, free_axes=2), shuffle=False, verbose=0)
    assert int(model.optimizer.iterations) == 4
