"""What the drop-ins do beyond scikit-learn's classes."""

import pickle
import pickletools
import re

import numpy as np
import pyarrow as pa
import pytest
from sklearn.feature_extraction import text as theirs
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline

import fastbow.sklearn as ours
from fastbow.sklearn import _sklearn_private as private
from tests.support import ROOT, run_python, zipf_texts

NAMES = ["CountVectorizer", "TfidfVectorizer", "HashingVectorizer"]
TEXTS = zipf_texts(200)


@pytest.mark.parametrize("name", NAMES)
def test_to_sklearn(name):
    vectorizer = getattr(ours, name)(ngram_range=(1, 2), binary=True)
    assert vectorizer.to_sklearn().get_params() == vectorizer.get_params()
    expected = vectorizer.fit_transform(TEXTS)
    stock = vectorizer.to_sklearn()
    assert type(stock) is getattr(theirs, name)
    assert b"fastbow" not in pickle.dumps(stock)
    vectorizer.fit(["other words"])
    assert abs(stock.transform(TEXTS) - expected).max() < 1e-12


def test_to_sklearn_refuses_to_lose_a_method():
    class Initials(ours.CountVectorizer):
        def build_tokenizer(self):
            return list

    with pytest.raises(TypeError, match="build_tokenizer"):
        Initials().to_sklearn()


def test_to_sklearn_opens_the_way_to_onnx():
    skl2onnx = pytest.importorskip("skl2onnx")
    runtime = pytest.importorskip("onnxruntime")
    labels = ["w9" in text for text in TEXTS]
    model = make_pipeline(ours.TfidfVectorizer(), LogisticRegression()).fit(TEXTS, labels)
    stock = make_pipeline(model[0].to_sklearn(), model[1])
    options = {id(stock[0]): {"locale": "C"}, id(stock[1]): {"zipmap": False}}
    graph = skl2onnx.to_onnx(stock, np.array(TEXTS[:1]), options=options)
    session = runtime.InferenceSession(graph.SerializeToString())
    _, probabilities = session.run(None, {"X": np.array(TEXTS[:20])})
    np.testing.assert_allclose(probabilities, model.predict_proba(TEXTS[:20]), atol=1e-5)


def test_counts_then_the_transformer_are_tf_idf():
    steps = make_pipeline(ours.CountVectorizer(), ours.TfidfTransformer())
    difference = steps.fit_transform(TEXTS) - ours.TfidfVectorizer().fit_transform(TEXTS)
    assert abs(difference).max() < 1e-12


@pytest.mark.parametrize(
    ("parameters", "path"),
    [
        ({}, "kernels"),
        ({"tokenizer": str.split}, "kernels"),
        ({"token_pattern": r"\b[a-zA-Z]{2,}\b"}, "kernels"),
        ({"analyzer": "char_wb", "ngram_range": (4, 5)}, "kernels"),
        ({"preprocessor": str.upper}, "preprocessor in Python, then kernels"),
        ({"tokenizer": list}, "tokenizer in Python, then kernels"),
        ({"token_pattern": r"\w+|!"}, "tokenizer in Python, then kernels"),
        ({"analyzer": list}, "analyzer in Python, then kernels"),
        ({"dtype": np.int8}, "scikit-learn, because of dtype"),
    ],
)
def test_execution_path(parameters, path):
    assert ours.TfidfVectorizer(**parameters).execution_path() == path


@pytest.mark.parametrize("name", NAMES)
def test_a_pickle_names_only_the_public_package(name):
    saved = pickle.dumps(getattr(ours, name)().fit(TEXTS))
    strings = {str(argument) for _, argument, _ in pickletools.genops(saved)}
    assert {string for string in strings if "fastbow" in string} == {"fastbow.sklearn"}


def test_a_parameter_of_a_later_scikit_learn_is_obeyed():
    code = """
        import inspect
        from sklearn.feature_extraction import text

        stock, analyze = text.CountVectorizer.__init__, text._VectorizerMixin.build_analyzer
        def init(self, *, backwards=False, **known):
            stock(self, **known)
            self.backwards = backwards
        new, old = inspect.signature(init).parameters["backwards"], inspect.signature(stock)
        init.__signature__ = old.replace(parameters=[*old.parameters.values(), new])
        text.CountVectorizer.__init__ = init
        text._VectorizerMixin.build_analyzer = lambda self: (
            lambda text: analyze(self)(text[::-1] if self.backwards else text)
        )

        from fastbow.sklearn import CountVectorizer
        for vectorizer in CountVectorizer(), CountVectorizer(backwards=True):
            print(*vectorizer.fit(["abc"]).vocabulary_)
            print(vectorizer.execution_path())
    """
    lines = ["abc", "kernels", "cba", "scikit-learn, because of backwards"]
    assert run_python(code).splitlines() == lines


def test_scikit_learns_limit_on_threads_holds():
    code = """
        import os, threading, psutil, threadpoolctl
        from fastbow.sklearn import HashingVectorizer, TfidfVectorizer

        texts = [f"word{n} " * 200 for n in range(5000)]
        started = []
        start = threading.Thread.start
        threading.Thread.start = lambda thread: (started.append(thread.name), start(thread))
        with threadpoolctl.threadpool_limits(1):
            TfidfVectorizer().fit_transform(texts), HashingVectorizer().transform(texts)
        held = len(started)
        HashingVectorizer().transform(texts)
        print(held, bool(started) or len(os.sched_getaffinity(0)) == 1)
    """
    assert run_python(code) == "0 True"


@pytest.mark.parametrize("name", ["preprocessor", "tokenizer", "analyzer"])
def test_callables_get_strings_from_an_arrow_column(name):
    options = {name: str.upper if name == "preprocessor" else str.rsplit}
    expected = theirs.HashingVectorizer(**options).transform(TEXTS)
    assert (ours.HashingVectorizer(**options).transform(pa.array(TEXTS)) != expected).nnz == 0


def test_private_names_exist_and_stay_in_their_module():
    fitted = theirs.TfidfVectorizer().fit(TEXTS)
    assert isinstance(getattr(fitted, private.TRANSFORMER), theirs.TfidfTransformer)
    assert all(callable(getattr(fitted, name)) for name in private.NGRAM_METHODS)
    names = {name for name in dir(fitted) if re.match("_[a-z]", name)}
    users = {
        path.name
        for path in ROOT.glob("fastbow/sklearn/*.py")
        if names & set(re.findall(r"\w+", path.read_text("utf-8")))
    }
    assert users == {"_sklearn_private.py"}
