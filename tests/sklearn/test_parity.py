"""The drop-ins against the real classes."""

import contextlib
import io
import pickle
import re
import sys
from unittest import mock

import joblib
import numpy as np
import pandas as pd
import pytest
import sklearn
from hypothesis import example, given, settings
from hypothesis import strategies as st
from sklearn.base import clone
from sklearn.compose import ColumnTransformer
from sklearn.feature_extraction import text as theirs
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline

import fastbow.sklearn as ours
from tests.support import run_python, zipf_texts

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

NAMES = ["CountVectorizer", "TfidfVectorizer", "HashingVectorizer"]
TEXTS = zipf_texts(1500)
PIECES = [*"aAbB1_ \t\n.'-éİΣς\u0301™½ﬁが한\xa0\x1c\x85中😀\u212a", "the ", "ab ", "  ", "x" * 17]
DOCUMENTS = st.lists(st.sampled_from(PIECES) | st.characters(codec="utf-8"), max_size=30).map(
    "".join
)
PATTERNS = [r"(?u)\b\w\w+\b", r"\b\w+\b", r"\S+", "[a-zA-Z]+", r"[\w']{3,}", r"[^\W\d]+"]
PATTERNS += [r"\b[a-zA-Z]{2,}\b", r"\b[^\W\d_]+\b"]


def in_kernels():
    """Makes scikit-learn's own analyzer fail."""
    return mock.patch.object(theirs, "_analyze", side_effect=AssertionError("fallback ran"))


@contextlib.contextmanager
def counted_in_kernels():
    """Lets the analyzer run, but makes scikit-learn's own counting fail."""
    failing = {"side_effect": AssertionError("fallback ran")}
    with (
        mock.patch.object(theirs.CountVectorizer, "_count_vocab", **failing),
        mock.patch.object(theirs.FeatureHasher, "transform", **failing),
    ):
        yield


def assert_same(actual, expected):
    assert (type(actual), actual.shape, actual.dtype) == (
        type(expected),
        expected.shape,
        expected.dtype,
    )
    actual, expected = actual.sorted_indices(), expected.sorted_indices()
    np.testing.assert_array_equal(actual.indptr, expected.indptr)
    np.testing.assert_array_equal(actual.indices, expected.indices)
    np.testing.assert_allclose(
        actual.data, expected.data, 1e-5 if actual.dtype == np.float32 else 1e-12
    )


def assert_parity(name, fitted, unseen, *, within=in_kernels, **parameters):
    real, twin = getattr(theirs, name)(**parameters), getattr(ours, name)(**parameters)
    try:
        expected = real.fit_transform(fitted)
    except (ValueError, AttributeError, TypeError, re.error) as error:
        with pytest.raises(type(error), match=f"^{re.escape(str(error))}$"):
            twin.fit_transform(fitted)
        return
    with within():
        results = twin.fit_transform(fitted), twin.fit(fitted).transform(unseen)
    assert_same(results[0], expected)
    if getattr(real, "use_idf", False):
        np.testing.assert_array_equal(twin.idf_, real.idf_, strict=True)
    assert_same(results[1], real.transform(unseen))
    if name != "HashingVectorizer":
        assert twin.get_feature_names_out().tolist() == real.get_feature_names_out().tolist()
        assert twin.vocabulary_ == real.vocabulary_


def optional(**choices):
    return st.fixed_dictionaries({}, optional={k: st.sampled_from(v) for k, v in choices.items()})


SHARED = optional(
    analyzer=["word", "word", "char", "char_wb"],
    ngram_range=[(1, 2), (2, 2), (3, 5), (4, 5)],
    lowercase=[False],
    strip_accents=["unicode", "ascii"],
    token_pattern=PATTERNS,
    tokenizer=[None, str.split],
    stop_words=["english", ["ab", "É"]],
    binary=[True],
    dtype=[np.float32, np.float64],
)
LIMITS = {
    "min_df": [2, 0.3],
    "max_df": [2, 0.7],
    "max_features": [1, 5],
    "vocabulary": [["ab", " a", " a ", "a b", "b  a"]],
}
OWN = {
    "CountVectorizer": optional(**LIMITS),
    "TfidfVectorizer": optional(
        **LIMITS, norm=[None, "l1"], sublinear_tf=[True], smooth_idf=[False], use_idf=[False]
    ),
    "HashingVectorizer": optional(
        n_features=[1, 7, 2**31 - 2], norm=[None, "l1"], alternate_sign=[False]
    ),
}


@pytest.mark.parametrize("name", NAMES)
@settings(max_examples=400)
@given(data=st.data(), shared=SHARED, texts=st.lists(DOCUMENTS, min_size=2, max_size=9))
def test_any_text_and_fast_setting(name, data, shared, texts):
    assert_parity(name, texts[1:], texts, **shared, **data.draw(OWN[name]))


IN_PYTHON = st.sampled_from(
    [
        {"preprocessor": str.upper},
        {"strip_accents": str.title},
        {"tokenizer": re.compile(r"[^a ]+").findall},
        {"tokenizer": re.compile(r"[^a]+").findall},  # words with spaces
        {"token_pattern": r"(\w)\w+"},
        {"analyzer": list},
    ]
)


@pytest.mark.parametrize("name", NAMES)
@settings(max_examples=150)
@given(shared=SHARED, callables=IN_PYTHON, texts=st.lists(DOCUMENTS, min_size=2, max_size=9))
def test_only_callables_run_in_python(name, shared, callables, texts):
    assert_parity(name, texts[1:], texts, within=counted_in_kernels, **shared | callables)


@pytest.mark.parametrize("name", NAMES)
def test_a_tokenizer_is_called_once_for_each_of_many_texts(name):
    tokenizer = mock.Mock(side_effect=str.split)
    with in_kernels():
        matrix = getattr(ours, name)(tokenizer=tokenizer, ngram_range=(1, 2)).fit_transform(TEXTS)
    assert tokenizer.call_count == len(TEXTS)
    assert_same(matrix, getattr(theirs, name)(ngram_range=(1, 2)).fit_transform(TEXTS))
    lists = [text.split() for text in TEXTS]
    assert_parity(name, lists, lists[:9], within=counted_in_kernels, analyzer=iter)


@settings(max_examples=150)
@given(before=SHARED, after=SHARED, texts=st.lists(DOCUMENTS, min_size=1, max_size=5))
@example(
    before={"analyzer": "char", "ngram_range": (2, 3)},
    after={"analyzer": "word", "ngram_range": (1, 2)},
    texts=["a b"],
)
def test_set_params_after_fit(before, after, texts):
    texts = [*texts, "xy zw xy, longer words"]
    real, twin = (
        module.TfidfVectorizer(**before).fit(texts).set_params(**after) for module in (theirs, ours)
    )
    actual, expected = twin.transform(texts), real.transform(texts)
    assert actual.nnz == expected.nnz
    np.testing.assert_allclose(actual.toarray(), expected.toarray(), 1e-5)


@pytest.mark.parametrize(
    "parameters",
    [
        {},
        {"strip_accents": "unicode", "token_pattern": r"\S+"},
        {"strip_accents": "ascii", "analyzer": "char"},
    ],
)
def test_every_code_point(parameters):
    characters = [chr(code) for code in range(sys.maxunicode + 1) if not 0xD800 <= code < 0xE000]
    # Few to a text: one that needs its context sends the whole text through Python's own folding.
    groups = [characters[n : n + 1] for n in range(0x3400)] + [
        characters[n : n + 16] for n in range(0x3400, len(characters), 16)
    ]
    texts = [" ".join(f"A{character} {character}" for character in group) for group in groups]
    with in_kernels():
        matrix = ours.HashingVectorizer(**parameters).transform(texts)
    assert_same(matrix, theirs.HashingVectorizer(**parameters).transform(texts))


@pytest.mark.parametrize("dtype", [np.int64, np.int32, np.float32, np.float64])
@pytest.mark.parametrize("binary", [False, True])
def test_ties_at_the_cut(dtype, binary):
    assert_parity(
        "CountVectorizer",
        TEXTS,
        TEXTS[:9],
        ngram_range=(1, 2),
        max_features=9000,
        dtype=dtype,
        binary=binary,
    )


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize(
    "parameters",
    [
        {"token_pattern": r"\b[a-z']+\b"},
        {"token_pattern": r"(\w)\w+"},
        {"token_pattern": r"[\w ]+"},
        {"token_pattern": "("},
        {"token_pattern": None},
        {"token_pattern": r"(\w)(\w)"},
        {"tokenizer": lambda text: text.split("c")},
        {"tokenizer": lambda text: text.encode().split()},
        {"analyzer": lambda text: [len(text)]},
        {"preprocessor": str.encode},
        {"preprocessor": lambda text: None},
        {"strip_accents": "none"},
        {"analyzer": "char_wb", "ngram_range": (5, 6)},
        {"ngram_range": (0, 1)},
        {"ngram_range": (2, 1)},
        {"dtype": np.int8},
        {"dtype": "float32"},
        {"stop_words": "french"},
    ],
)
def test_other_settings(name, parameters):
    texts = ["Ab1 cd é a", "cd " * 300, "ab_c AB"]
    assert_parity(name, texts, texts, within=contextlib.nullcontext, **parameters)


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize(
    "texts",
    [
        "bare",
        ["ab", None],
        ["ab", np.nan],
        [b"ab \xff"],
        ["ab\ud800 cd"],
        [""],
        pd.Series(["ab", None]),
    ],
)
def test_odd_documents(name, texts):
    assert_parity(name, texts, texts, within=contextlib.nullcontext)


@pytest.mark.parametrize("name", NAMES)
def test_containers_bytes_and_files(name, tmp_path):
    assert_parity(name, pd.Series(TEXTS), np.array(TEXTS[:9]))
    assert_parity(name, ["été ab".encode("latin-1")], ["été"], encoding="latin-1")
    (tmp_path / "text").write_text("ab cd")
    assert_parity(name, [tmp_path / "text"], [tmp_path / "text"], input="filename")
    for text in ("ab cd", "ab \ud800 cd"):
        results = [
            getattr(m, name)(input="file").fit_transform(iter([io.StringIO(text)]))
            for m in (ours, theirs)
        ]
        assert_same(*results)
    if "sparse_interface" in sklearn.get_config():
        with sklearn.config_context(sparse_interface="sparray"):
            assert_parity(name, TEXTS[:9], TEXTS[:9])


def test_subclass_analyzer_is_honoured():
    class Initials(ours.TfidfVectorizer):
        def build_analyzer(self):
            return lambda text: [word[0] for word in text.split()]

    assert Initials().fit(["one two"]).vocabulary_ == {"o": 0, "t": 1}


@pytest.mark.parametrize("name", ["CountVectorizer", "TfidfVectorizer"])
def test_a_bad_parameter_is_refused_after_an_equal_good_one(name):
    getattr(ours, name)(max_features=5).fit(["aa bb"])
    assert_parity(name, ["aa bb"], [], max_features=5.0)


def test_changes_after_fit_are_honoured():
    vectorizer = ours.CountVectorizer().fit(["aa bb"])
    assert vectorizer.transform(["AA cc"]).toarray().tolist() == [[1, 0]]
    vectorizer.vocabulary_["cc"] = vectorizer.vocabulary_.pop("bb")
    assert vectorizer.transform(["AA cc"]).toarray().tolist() == [[1, 1]]
    assert vectorizer.set_params(lowercase=False).transform(["AA cc"]).toarray().tolist() == [
        [0, 1]
    ]


@pytest.mark.parametrize("name", NAMES)
def test_pickle_joblib_and_clone(name, tmp_path):
    vectorizer = getattr(ours, name)(ngram_range=(1, 2), stop_words=["w1"])
    expected = vectorizer.fit(TEXTS).transform(TEXTS)
    joblib.dump(vectorizer, tmp_path / "saved")
    twins = pickle.loads(pickle.dumps(vectorizer)), joblib.load(tmp_path / "saved", mmap_mode="r")
    with in_kernels():
        for twin in (*twins, clone(vectorizer).fit(TEXTS)):
            assert_same(twin.transform(TEXTS), expected)


def test_grid_search_over_a_column_transformer():
    frame, labels = pd.DataFrame({"text": TEXTS[:300]}), ["w9" in text for text in TEXTS[:300]]

    def scores(module):
        columns = ColumnTransformer([("bag", module.TfidfVectorizer(), "text")])
        grid = {"columntransformer__bag__ngram_range": [(1, 1), (1, 2)]}
        search = GridSearchCV(
            make_pipeline(columns, LogisticRegression()),
            grid,
            cv=2,
            n_jobs=2,
            scoring="neg_log_loss",
        )
        return search.fit(frame, labels).cv_results_["mean_test_score"]

    np.testing.assert_allclose(scores(ours), scores(theirs), rtol=1e-6)


def test_scikit_learns_own_tests_pass(tmp_path):
    code = """
        import sys, pytest, fastbow.sklearn
        from sklearn.feature_extraction import text
        for name in fastbow.sklearn.__all__:
            setattr(text, name, getattr(fastbow.sklearn, name))
        from sklearn.feature_extraction.tests import test_text
        assert test_text.CountVectorizer is fastbow.sklearn.CountVectorizer
        sys.exit(pytest.main(["-q", "-p", "no:cacheprovider", "--pyargs", test_text.__name__]))
    """
    assert " passed" in run_python(code, cwd=tmp_path)
