import pickle

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.compute as pc
import pytest

from fastbow import Tokenizer, Vectorizer
from fastbow._engine import located
from fastbow._support.limits import MAX_DOCUMENT_BYTES
from tests.support import assert_same_matrix, run_python, zipf_texts

TEXTS = ["", "é", *zipf_texts(3000), "long " * 200_000, "short one", ""]
SHORT = TEXTS[:300]


def sliced(kind):
    return lambda texts: pa.array(["before", *texts, None], kind)[1:-1]


CONTAINERS = {
    "tuple": tuple,
    "iterator": iter,
    "bytes": lambda texts: [text.encode() for text in texts],
    "mixed": lambda texts: [text.encode() if n % 3 else text for n, text in enumerate(texts)],
    "object array": lambda texts: np.array(texts, object),
    "StringDType": lambda texts: np.array(texts, np.dtypes.StringDType()),
    "pandas": lambda texts: pd.Series(texts, index=range(len(texts), 0, -1)),
    "pandas object": lambda texts: pd.Series(texts, dtype=object),
    "pandas category": lambda texts: pd.Series(texts, dtype="category"),
    "pandas Arrow": lambda texts: pd.Series(texts, dtype=pd.ArrowDtype(pa.string())),
    "pandas Index": pd.Index,
    "polars": pl.Series,
    "polars categorical": lambda texts: pl.Series(texts, dtype=pl.Categorical),
    "string": sliced(pa.string()),
    "large string": sliced(pa.large_string()),
    "binary": sliced(pa.binary()),
    "view": sliced(pa.string_view()),
    "dictionary": sliced(pa.dictionary(pa.int32(), pa.string())),
    "chunked": lambda texts: pa.chunked_array([texts[:7], [], texts[7:]], pa.string()),
    "Arrow batches": lambda texts: (
        pa.array(texts[n : n + 999]) for n in range(0, len(texts), 999)
    ),
    "NumPy batches": lambda texts: [np.array(texts[:9], object), np.array(texts[9:], object)],
}


@pytest.fixture(scope="module")
def vectorizer():
    return Vectorizer(ngrams=2, max_tokens=500).fit(TEXTS)


@pytest.mark.parametrize("name", CONTAINERS)
def test_containers_agree(name, vectorizer):
    make = CONTAINERS[name]
    assert_same_matrix(vectorizer.transform(make(TEXTS)), vectorizer.transform(TEXTS))
    refitted = Vectorizer(ngrams=2, max_tokens=500).fit(make(TEXTS))
    assert refitted.get_vocabulary() == vectorizer.get_vocabulary()


@pytest.mark.parametrize("name", [name for name in CONTAINERS if name != "NumPy batches"])
@pytest.mark.parametrize("count", [1, 9, 64, 65, 129])
def test_few_texts_agree_with_many(name, count, vectorizer):
    matrix = vectorizer.transform(CONTAINERS[name](SHORT[1 : 1 + count]))
    assert_same_matrix(matrix, vectorizer.transform(SHORT)[1 : 1 + count])


def test_few_arrow_strings_need_not_be_utf8():
    texts = pa.array([b"a \xff"]).view(pa.string())
    assert Vectorizer(tokenizer="keras", oov=False).fit(texts).get_vocabulary() == ["\udcff", "a"]


@pytest.mark.parametrize("container", [list, pd.Series, pa.array, lambda t: np.array(t, object)])
@pytest.mark.parametrize("row", [0, 1])
def test_missing_row_among_few_is_named(container, row, vectorizer):
    with pytest.raises(ValueError, match=f"Row {row} is missing"):
        vectorizer.transform(container(["a"] * row + [None, "b"]))


def test_small_result_does_not_share_scratch(vectorizer):
    first = vectorizer.transform(SHORT[2:5])
    kept = first.copy()
    vectorizer.transform(SHORT[5:9])
    assert_same_matrix(first, kept)


@pytest.mark.parametrize("kind", ["U", "S"])
def test_fixed_width_arrays(kind, vectorizer):
    array = np.array([text.encode() for text in SHORT] if kind == "S" else SHORT, kind)
    assert_same_matrix(vectorizer.transform(array[::2]), vectorizer.transform(SHORT[::2]))


@pytest.mark.parametrize(
    "empty", [[], (), iter([]), np.array([]), pa.array([]), pd.Series([], dtype=str), pl.Series([])]
)
def test_empty_batch(empty, vectorizer):
    matrix = vectorizer.transform(empty)
    matrix.check_format()
    assert matrix.shape == (0, 500)


@pytest.mark.parametrize(
    ("value", "error", "message"),
    [
        (None, ValueError, "missing.*fillna"),
        (float("nan"), ValueError, "missing"),
        (pd.NA, ValueError, "missing"),
        (7, TypeError, r"of type int.*str\(\)"),
        (["a"], TypeError, "tokenized"),
        ("a\ud800", ValueError, "lone surrogate.*encode"),
    ],
)
@pytest.mark.parametrize("container", [list, iter, lambda items: pd.Series(items, dtype=object)])
def test_bad_row_is_named(value, error, message, container, vectorizer):
    with pytest.raises(error, match=f"Row 2500 .*{message}"):
        vectorizer.transform(container([*TEXTS[:2500], value, "after"]))


@pytest.mark.parametrize(
    "name", ["pandas", "polars", "view", "dictionary", "chunked", "Arrow batches"]
)
def test_null_row_is_named(name, vectorizer):
    with pytest.raises(ValueError, match="Row 40000 is missing"):
        vectorizer.transform(CONTAINERS[name](["a"] * 40_000 + [None, "b"]))


@pytest.mark.parametrize(
    ("texts", "message"),
    [
        ("one text", r"\[text\]"),
        (b"one text", r"\[text\]"),
        (pd.DataFrame({"text": ["a"]}), "one column"),
        (pl.DataFrame({"text": ["a"]}), "one column"),
        (pa.table({"text": ["a"]}), "one column"),
        ({"text": ["a"]}, "one column"),
        (np.array([["a"]]), "ravel"),
        (np.array("a"), "flat array"),
        (None, "not NoneType"),
        (pa.array([1, 2]), "Row 0 is of type int"),
    ],
)
def test_wrong_container(texts, message, vectorizer):
    for method in (vectorizer.transform, Vectorizer(max_tokens=9).fit):
        with pytest.raises(TypeError, match=message):
            method(texts)


def _int32(*values):
    return pa.py_buffer(np.array(values, np.int32))


@pytest.mark.parametrize(
    "make",
    [
        lambda: pa.Array.from_buffers(
            pa.string(), 2, [None, _int32(0, 10**9, 3), pa.py_buffer(b"abc")]
        ),
        lambda: pa.Array.from_buffers(
            pa.string(), 2, [None, _int32(0, -5, 3), pa.py_buffer(b"abc")]
        ),
        lambda: pa.Array.from_buffers(
            pa.string_view(), 1, [None, _int32(99, 0, 0, 0), pa.py_buffer(b"a")]
        ),
        lambda: pa.DictionaryArray.from_arrays([0, 9], ["a"], safe=False),
    ],
)
def test_malformed_arrow_is_refused(make, vectorizer):
    array = make()
    with pytest.raises(ValueError, match="malformed"):
        vectorizer.transform(array)


def test_document_past_the_limit_is_refused(vectorizer):
    with pytest.raises(ValueError, match=r"Row 1 has 1,000,000,001 bytes.*limit"):
        vectorizer.transform([b"a", bytes(MAX_DOCUMENT_BYTES + 1)])


@pytest.mark.parametrize("container", [list, iter, pa.array, pd.Series, pl.Series])
def test_tokenized_documents(container):
    documents = [["New York", "is", "", "Big!"], [], ["is"] * 200_000, ["x"]]
    vectorizer = Vectorizer(tokenizer=Tokenizer(split="tokenized"), ngrams=2, oov=False)
    matrix = vectorizer.fit_transform(container(documents))
    assert vectorizer.get_vocabulary() == [
        "is",
        "is is",
        "x",
        "is Big!",
        "New_York is",
        "New_York",
        "Big!",
    ]
    assert matrix.toarray().tolist() == [
        [1, 0, 0, 1, 1, 1, 1],
        [0] * 7,
        [200_000, 199_999, 0, 0, 0, 0, 0],
        [0, 0, 1, 0, 0, 0, 0],
    ]


@pytest.mark.parametrize(
    ("documents", "message"),
    [([["a"], "b c"], "Row 1 is one text"), ([["a", "b"], [], ["c", None]], "Row 2 is missing")],
)
def test_bad_tokenized_row_is_named(documents, message):
    with pytest.raises((TypeError, ValueError), match=message):
        Vectorizer(tokenizer=Tokenizer(split="tokenized")).fit(documents)


def test_iterator_is_read_by_the_calling_thread_alone(vectorizer):
    import sqlite3

    database = sqlite3.connect(":memory:")  # refuses use from another thread
    database.execute("create table t (text)")
    database.executemany("insert into t values (?)", zip(TEXTS))
    texts = (text for (text,) in database.execute("select text from t"))
    assert_same_matrix(vectorizer.transform(texts), vectorizer.transform(TEXTS))


MISSING = ["a", None, "b a", None]


@pytest.mark.parametrize("copies", [1, 3000])
@pytest.mark.parametrize(
    "make",
    [
        list,
        iter,
        pd.Series,
        pl.Series,
        pa.array,
        lambda texts: pa.array(texts).dictionary_encode(),
        lambda texts: pc.run_end_encode(pa.array(["cut", *texts])).slice(1),
        lambda texts: pa.ExtensionArray.from_storage(pa.json_(), pa.array(texts)),
        lambda texts: np.array([text or np.nan for text in texts], object),
        lambda texts: [text or pd.NA for text in texts],
    ],
)
def test_missing_values_are_named_or_read_as_empty(make, copies):
    texts = MISSING * copies
    with pytest.raises(ValueError, match="Row 1 is missing"):
        Vectorizer().fit(make(texts))
    matrix = Vectorizer(missing="empty").fit_transform(make(texts))
    assert matrix.toarray().tolist() == [[1, 0], [0, 0], [1, 1], [0, 0]] * copies


@pytest.mark.parametrize("make", [list, pa.array])
def test_missing_lists_and_words(make):
    vectorizer = Vectorizer(tokenizer=Tokenizer(split="tokenized"), missing="empty")
    assert vectorizer.fit_transform(make([None, ["a", None]])).toarray().tolist() == [[0], [1]]


def test_a_number_is_not_missing():
    with pytest.raises(TypeError, match="Row 2 is of type int"):
        Vectorizer(missing="empty").fit([None, "a", 3])


def test_located_texts_travel_to_another_process(tmp_path):
    (tmp_path / "pickle").write_bytes(pickle.dumps(located(["é", "", b"\xff a"])))
    code = "import pickle, sys; print(pickle.load(open(sys.argv[1], 'rb')).read_all())"
    assert run_python(code, tmp_path / "pickle") == str(["é".encode(), b"", b"\xff a"])
