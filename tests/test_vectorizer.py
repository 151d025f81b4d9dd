import math
import tracemalloc

import numpy as np
import pyarrow as pa
import pytest
import scipy.sparse
from sklearn.feature_extraction.text import TfidfVectorizer

from fastbow import Vectorizer
from fastbow._encode import encoder
from tests.support import assert_same_matrix, zipf_texts

TEXTS = zipf_texts(8000)
SMALL = ["a b a", "b c", "", "b"]


def test_counts():
    vectorizer = Vectorizer(ngrams=2, max_tokens=4, oov=True).fit(SMALL)
    matrix = vectorizer.transform(["a b b z"])
    assert vectorizer.get_vocabulary() == ["[UNK]", "b", "a", "c"]
    assert vectorizer.document_frequencies.tolist() == [0, 3, 1, 1]
    assert (type(matrix), matrix.dtype) == (scipy.sparse.csr_array, np.float32)
    assert matrix.toarray().tolist() == [[4, 2, 1, 0]]


@pytest.mark.parametrize(
    ("options", "reserved"),
    [
        ({}, []),
        ({"tokenizer": "sklearn", "output_mode": "tf_idf"}, []),
        ({"vocabulary": ["b"]}, []),
        ({"tokenizer": "keras", "output_mode": "bm25"}, []),
        ({"tokenizer": "keras"}, ["[UNK]"]),
        ({"vocabulary": iter(["[UNK]", "b"])}, ["[UNK]"]),
        ({"vocabulary": ["", "[UNK]", "b"]}, ["[UNK]"]),
        ({"output_mode": "int"}, ["", "[UNK]"]),
    ],
)
def test_where_unknown_ngrams_have_a_column(options, reserved):
    vectorizer = Vectorizer(**options).fit(["bb b"])
    assert [term for term in vectorizer.get_vocabulary() if "b" not in term] == reserved
    assert vectorizer.transform(["zz"]).sum() == bool(reserved)


def test_unrelated_texts_are_not_made_alike_by_what_is_unknown():
    options = {"ngrams": 2, "max_tokens": 300, "output_mode": "tf_idf", "norm": "l2"}
    rows = Vectorizer(**options).fit(TEXTS).transform(TEXTS[:100])
    assert (rows @ rows.T).mean() < 0.3


@pytest.mark.parametrize("columns", [{}, {"max_tokens": 300}, {"vocabulary": ["w1", "w2 w1"]}])
def test_bm25_follows_lucene(columns):
    vectorizer = Vectorizer(ngrams=2, output_mode="bm25", k1=1.2, b=0.6, **columns).fit(TEXTS)
    counts = Vectorizer(ngrams=2, vocabulary=vectorizer.get_vocabulary()).transform(TEXTS).tocoo()
    lengths = np.array([max(2 * len(text.split()) - 1, 0) for text in TEXTS])
    having = np.bincount(counts.col)[counts.col]
    idf = np.log(1 + (len(TEXTS) - having + 0.5) / (having + 0.5))
    damping = 1.2 * (0.4 + 0.6 * lengths[counts.row] / lengths.mean())
    expected = idf * counts.data / (counts.data + damping)
    np.testing.assert_allclose(vectorizer.transform(TEXTS).data, expected, rtol=1e-5)
    streamed = Vectorizer(**vectorizer.get_params()).partial_fit(TEXTS[:99]).partial_fit(TEXTS[99:])
    assert_same_matrix(streamed.transform(TEXTS), vectorizer.transform(TEXTS))


@pytest.mark.parametrize("texts", [TEXTS, SMALL, []], ids=len)
def test_arrow_output(texts):
    vectorizer = Vectorizer(output_mode="tf_idf").fit(SMALL + TEXTS[:9])
    matrix, rows = vectorizer.transform(texts).tolil(), vectorizer.transform_arrow(texts)
    rows.validate(full=True)
    assert rows.type == pa.struct(
        {"indices": pa.list_(pa.int32()), "values": pa.list_(pa.float32())}
    )
    assert rows.field("indices").to_pylist() == matrix.rows.tolist()
    assert rows.field("values").to_pylist() == matrix.data.tolist()


def test_arrow_output_of_ids():
    options = {"vocabulary": ["a", "b"], "output_mode": "int"}
    assert Vectorizer(**options).transform_arrow(["a z", ""]).to_pylist() == [[2, 1], [0, 0]]
    assert Vectorizer(**options, ragged=True).transform_arrow(["b", ""]).to_pylist() == [[3], []]


def test_result_is_an_ordinary_canonical_matrix():
    matrix = Vectorizer(ngrams=2, max_tokens=900).fit_transform(TEXTS)
    rebuilt = scipy.sparse.csr_array((matrix.data, matrix.indices, matrix.indptr), matrix.shape)
    rebuilt.check_format()
    assert rebuilt.has_canonical_format
    assert vars(matrix).keys() == vars(rebuilt).keys()


@pytest.mark.parametrize("columns", [2**16 - 1, 2**16, 2**16 + 1])
def test_last_columns_where_sort_keys_widen(columns):
    vectorizer = Vectorizer(vocabulary=[f"w{n}" for n in range(columns)], oov=False)
    matrix = vectorizer.transform([f"w{columns - 1} w0 w{columns - 2} w{columns - 1}"])
    assert matrix.indices.tolist() == [0, columns - 2, columns - 1]
    assert matrix.data.tolist() == [1, 1, 2]


def test_textbook_tf_idf():
    matrix = Vectorizer(output_mode="tf_idf", idf="textbook", oov=False).fit_transform(SMALL)
    np.testing.assert_allclose(
        matrix.toarray()[0], [math.log(4 / 3) / 3, 2 / 3 * math.log(4), 0], 1e-6
    )


@pytest.mark.parametrize("norm", [None, "l1", "l2"])
def test_sklearn_tf_idf(norm):
    options = {"norm": norm, "sublinear_tf": True, "min_df": 3, "max_df": 0.5}
    ours = Vectorizer(
        tokenizer="sklearn", output_mode="tf_idf", idf="sklearn", oov=False, **options
    )
    matrix, theirs = ours.fit_transform(TEXTS), TfidfVectorizer(**options)
    expected = theirs.fit_transform(TEXTS)[
        :, [theirs.vocabulary_[t] for t in ours.get_vocabulary()]
    ]
    assert ours.num_features == len(theirs.vocabulary_)
    assert abs(matrix - expected).max() < 1e-5


def test_sequences():
    options = {"vocabulary": ["", "[UNK]", "a", "b"], "output_mode": "int"}
    assert Vectorizer(**options).transform(SMALL[:3]).tolist() == [[2, 3, 2], [3, 1, 0], [0, 0, 0]]
    values, splits = Vectorizer(**options, ragged=True, output_sequence_length=2).transform(SMALL)
    assert (values.tolist(), splits.tolist()) == ([2, 3, 3, 1, 3], [0, 2, 4, 4, 5])
    assert Vectorizer(**options).transform(["", ""]).shape == (2, 0)


def test_hashed_columns_never_change():
    vectorizer = Vectorizer(ngrams=2, hash_bins=2**20)
    text = "Hello world, é supercalifragilisticexpialidocious"
    assert vectorizer.transform([text]).indices.tolist() == [
        12367,
        158528,
        256881,
        471013,
        527953,
        617693,
        1007931,
    ]
    assert vectorizer.num_features == 2**20


def test_hashing_spreads_evenly():
    words = [f"w{number} {number % 97}" for number in range(200_000)]
    loads = Vectorizer(ngrams=(2,), hash_bins=4096).transform(words).sum(axis=0)
    assert 0.9 < loads.var() / loads.mean() < 1.1


@pytest.mark.parametrize("columns", [{"hash_bins": 64}, {"vocabulary": ["b", "a", "unseen"]}])
def test_fixed_columns_learn_only_the_idf(columns):
    vectorizer = Vectorizer(output_mode="tf_idf", **columns)
    with pytest.raises(ValueError, match="needs an idf"):
        vectorizer.transform(["a"])
    assert vectorizer.fit(SMALL).transform(["b b"]).data == pytest.approx([2 * math.log(1 + 4 / 4)])
    vectorizer.partial_fit(["a"] * 4)
    assert vectorizer.transform(["b"]).data == pytest.approx([math.log(1 + 8 / 4)])


@pytest.mark.parametrize("threads", [2, 3, 16])
def test_thread_count_changes_nothing(threads):
    options = {"ngrams": 3, "max_tokens": 2000, "output_mode": "tf_idf", "norm": "l2"}
    one, many = Vectorizer(threads=1, **options), Vectorizer(threads=threads, **options)
    assert_same_matrix(many.fit_transform(TEXTS), one.fit_transform(TEXTS))
    assert many.get_vocabulary() == one.get_vocabulary()


@pytest.mark.parametrize("batch_size", [1000, 7999, 10_000])
def test_batches_add_up(batch_size):
    vectorizer = Vectorizer(ngrams=2, max_tokens=500).fit(TEXTS)
    batches = list(vectorizer.transform_batches(iter(TEXTS), batch_size=batch_size))
    assert {batch.shape[0] for batch in batches[:-1]} <= {batch_size}
    assert_same_matrix(scipy.sparse.vstack(batches), vectorizer.transform(TEXTS))


def test_batches_take_constant_memory():
    vectorizer = Vectorizer(hash_bins=2**20, threads=1)

    def peak(rounds):
        stream = (f"{text} " for _ in range(rounds) for text in TEXTS)
        tracemalloc.start()
        rows = sum(batch.shape[0] for batch in vectorizer.transform_batches(stream))
        _, most = tracemalloc.get_traced_memory()
        tracemalloc.stop()
        assert rows == rounds * len(TEXTS)
        return most

    peak(1)
    assert peak(40) < 1.3 * peak(8)


def test_indices_widen_together(monkeypatch):
    vectorizer = Vectorizer().fit(SMALL)
    expected = vectorizer.transform(SMALL)
    monkeypatch.setattr(encoder, "_MAX_INT32", expected.nnz - 1)
    matrix = vectorizer.transform(SMALL)
    assert (expected.indptr.dtype, matrix.indptr.dtype, matrix.indices.dtype) == (
        np.int32,
        np.int64,
        np.int64,
    )
    assert_same_matrix(matrix, expected)


def test_statistics():
    statistics = Vectorizer(max_tokens=1).fit(SMALL).statistics(SMALL)
    assert (statistics.documents, statistics.words, statistics.oov_rate) == (4, 6, 0.5)
    assert statistics.length_percentiles == {50: 1, 90: 3, 95: 3, 99: 3, 100: 3}
    unfitted = Vectorizer()
    coverage = unfitted.statistics(iter(TEXTS)).coverage
    totals = unfitted.fit_transform(TEXTS).sum(axis=0, dtype=np.float64)
    assert coverage[100] == pytest.approx(totals[:100].sum() / totals.sum())
    assert coverage[len(totals)] == 1


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"ngrams": 0}, "ngrams must be from 1 to 64"),
        ({"ngrams": 10**9}, "ngrams must be from 1 to 64"),
        ({"ngrams": ()}, "number of widths"),
        ({"ngrams": True}, "whole number"),
        ({"hash_bins": 2**31}, "hash_bins must be from"),
        ({"hash_bins": 9, "max_tokens": 9}, "Hashing has no vocabulary"),
        ({"hash_bins": 9, "vocabulary": ["a"]}, "not both"),
        ({"output_mode": "tfidf"}, "'tf_idf'"),
        ({"output_sequence_length": 3}, 'need output_mode="int"'),
        ({"k1": 1.2}, 'need output_mode="bm25"'),
        ({"output_mode": "bm25", "b": 2}, "b must be from 0 to 1"),
        ({"missing": "drop"}, "'empty'"),
        ({"min_df": 1.5}, "share from"),
        ({"min_df": 3, "max_df": 2}, "above max_df"),
        ({"memory_limit": "lots"}, "500MB"),
        ({"memory_limit": "1kB"}, "16,000,000"),
        ({"vocabulary": ["a", b"a"]}, "repeats 'a'"),
        ({"vocabulary": ["a", ""]}, "Entry 1 .* empty"),
        ({"vocabulary": "words.txt"}, "list of terms"),
        ({"vocabulary": ["a", "b"], "max_tokens": 1}, "more than max_tokens"),
        ({"vocabulary": ["a"], "idf_weights": [1, 2], "output_mode": "tf_idf"}, "shape"),
    ],
)
def test_bad_arguments(arguments, message):
    with pytest.raises((TypeError, ValueError), match=message):
        Vectorizer(**arguments)


def test_use_before_fit():
    with pytest.raises(ValueError, match="Call fit first"):
        Vectorizer().transform(["a"])
