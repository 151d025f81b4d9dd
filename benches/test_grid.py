"""A sample of every interface × operation × input size × width × container × thread count.

Give it several kinds of text with --corpus. Each also runs joined into very long documents if its
texts are long already. Widths, containers and thread counts rotate through the cells.
"""

import compileall
import functools
import itertools
import pickle
import random
import subprocess
import sys

import pandas as pd
import pyarrow as pa
import pyarrow.parquet
import pytest
import scipy.sparse
from sklearn.feature_extraction import text as sklearn_text

import fastbow.keras
import fastbow.sklearn
from benches import corpora, peers
from benches.accuracy import sklearn_pipeline
from fastbow import TextClassifier, Vectorizer

CORPUS_BYTES = 4_000_000
FEATURES = (1000, 20_000, 2_000_000)
CONTAINERS = {"list": corpora.fresh, "pandas": pd.Series, "Arrow": pa.array}
SIZES = {"1 text": 1, "64 texts": 64, "corpus": None}
OPERATIONS = ("fit", "transform", "hashing")
DEFAULT = "fastbow with its default tokenizer"
SKLEARN_SCRIPT = """
import pickle, sys, pyarrow.parquet, scipy.sparse
from sklearn.feature_extraction.text import CountVectorizer, HashingVectorizer
texts = pyarrow.parquet.read_table(sys.argv[1])["text"].to_pylist()
matrix = {}(texts)
scipy.sparse.save_npz(sys.argv[2], matrix, compressed=False)
"""
WORDS = ["--tokenizer=sklearn", "--ngrams=2"]
COMMANDS = {  # our flags, and what scikit-learn's script calls
    "fit": (WORDS, "CountVectorizer(ngram_range=(1, 2)).fit_transform"),
    "transform": (["--vectorizer=saved"], "pickle.load(open('pickled', 'rb')).transform"),
    "hashing": (
        [*WORDS, "--hash-bins=1048576"],
        "HashingVectorizer(ngram_range=(1, 2), alternate_sign=False, norm=None).transform",
    ),
}


def as_list(texts):
    return texts if isinstance(texts, list) else texts.tolist()


class Cell:
    def __init__(self, corpus, long, operation, size):
        rng = random.Random(f"{corpus.name} {long} {operation} {size}")
        self.features, self.threads = rng.choice(FEATURES), rng.choice([1, 2])
        self.container = rng.choice(list(CONTAINERS))
        texts = corpora.repeated(corpus.texts, CORPUS_BYTES)
        self.corpus = rng.sample(texts, len(texts) * CORPUS_BYTES // corpora.size_of(texts))
        if long:
            self.corpus = [" ".join(self.corpus[n::8]) for n in range(8)]
        self.texts = self.corpus[: SIZES[size]]
        self.name = (
            f"{operation}, {'very long, ' * long}{size}, {self.features:,}, {self.container}"
        )
        self.rounds = 30 if corpora.size_of(self.texts) < 200_000 else 5

    def race(self, race, interface, who, function):
        prepare = CONTAINERS[self.container]
        race(
            f"{interface}: {self.name}",
            who,
            function,
            self.texts,
            prepare=prepare,
            rounds=self.rounds,
        )


@pytest.fixture(
    scope="module",
    params=[
        cell
        for cell in itertools.product([False, True], OPERATIONS, SIZES)
        if not (cell[0] and cell[2] == "64 texts")
    ],
    ids=lambda cell: f"{'long-' * cell[0]}{cell[1]}-{cell[2]}",
)
def cell(request, corpus):
    long, operation, _ = request.param
    if long and corpus.size < 1000 * len(corpus.texts):
        pytest.skip("the texts are short")
    return operation, Cell(corpus, *request.param)


def through_keras(layer, cell):
    """A traced call for a few texts, and tf.data for a corpus."""
    if len(cell.texts) < len(cell.corpus):
        call = peers.traced(layer)
    else:
        call = functools.partial(peers.mapped, layer, min(len(cell.texts) // 8, 1024))
    return lambda texts: call(as_list(texts))


@pytest.fixture(scope="module")
def contenders(cell):
    """{(interface, who): function}, once outputs have proved equal."""
    operation, cell = cell
    ours = functools.partial(Vectorizer, ngrams=2, output_mode="multi_hot", threads=cell.threads)
    threads = f"{cell.threads} thread{'s' * (cell.threads - 1)}"
    me = f"fastbow, {threads}"
    found = {}
    if operation == "hashing":
        options = {"ngram_range": (1, 2), "n_features": cell.features}
        real, twin = (m.HashingVectorizer(**options) for m in (sklearn_text, fastbow.sklearn))
        found["Vectorizer", me] = ours(tokenizer="keras", hash_bins=cell.features).transform
        found["Vectorizer", f"{DEFAULT}, {threads}"] = ours(hash_bins=cell.features).transform
        found["Vectorizer", "Keras"] = through_keras(peers.keras_hashing(cell.features, 2), cell)
    else:
        options = {"ngram_range": (1, 2), "max_features": cell.features}
        real, twin = (m.CountVectorizer(**options) for m in (sklearn_text, fastbow.sklearn))
        arguments = {"ngrams": 2, "max_tokens": cell.features}
        layer = functools.partial(
            fastbow.keras.TextVectorization, output_mode="multi_hot", sparse=True, **arguments
        )
        fitted = cell.texts if operation == "fit" else cell.corpus
        vectorizer = ours(tokenizer="keras", max_tokens=cell.features).fit(fitted)
        stock = peers.adapt(peers.keras_layer(**arguments), fitted)
        assert vectorizer.get_vocabulary() == stock.get_vocabulary()
        if operation == "fit":
            found["Vectorizer", me] = ours(tokenizer="keras", max_tokens=cell.features).fit
            found["Keras layer", "fastbow"] = lambda texts: layer().adapt(texts)
            theirs = lambda texts: peers.keras_layer(**arguments).adapt(as_list(texts))  # noqa: E731
        else:
            swapped = layer(vocabulary=vectorizer.get_vocabulary())
            theirs, expected = through_keras(stock, cell), vectorizer.transform(cell.texts)
            found["Vectorizer", me] = vectorizer.transform
            found["Keras layer", "fastbow"] = through_keras(swapped, cell)
            for function in (theirs, found["Keras layer", "fastbow"]):
                peers.assert_equal(expected, peers.joined(function(cell.texts)))
            if cell.texts == cell.corpus:
                size = min(len(cell.texts) // 8, 1024)
                found["tf_dataset", "fastbow"] = lambda texts: list(
                    fastbow.keras.tf_dataset(vectorizer, texts, batch_size=size)
                )
                found["tf_dataset", "Keras"] = theirs
        found["Vectorizer", "Keras"] = found["Keras layer", "Keras"] = theirs
        real.fit(fitted), twin.fit(fitted)
    peers.assert_equal(twin.transform(cell.texts), real.transform(cell.texts))
    method = "fit" if operation == "fit" else "transform"
    found["scikit-learn classes", "fastbow"] = getattr(twin, method)
    for interface in ("Vectorizer", "scikit-learn classes"):
        found[interface, "scikit-learn"] = lambda texts: getattr(real, method)(as_list(texts))
    return found


@pytest.mark.parametrize("library", ["fastbow", DEFAULT, "Keras", "scikit-learn"])
@pytest.mark.parametrize(
    "interface", ["Vectorizer", "Keras layer", "tf_dataset", "scikit-learn classes"]
)
def test_features(race, cell, contenders, interface, library):
    for (door, who), function in contenders.items():
        if door == interface and who.partition(",")[0] == library:
            return cell[1].race(race, interface, who, function)
    pytest.skip("no such cell")


@pytest.fixture(scope="module")
def classifiers(corpus):
    if corpus.labels is None or len(set(corpus.labels)) > len(corpus.labels) / 10:
        pytest.skip("the corpus has no classes")
    rows = random.Random(0).sample(range(len(corpus.texts)), min(len(corpus.texts), 5000))
    texts, labels = ([column[row] for row in rows] for column in (corpus.texts, corpus.labels))
    makers = {"fastbow": TextClassifier, "scikit-learn": sklearn_pipeline}
    return texts, labels, {who: make().fit(texts, labels) for who, make in makers.items()}


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("who", ["fastbow", "scikit-learn"])
@pytest.mark.parametrize("size", ["fit", *SIZES])
def test_classifier(race, classifiers, size, who):
    texts, labels, fitted = classifiers
    if size == "fit":
        fit = functools.partial(fitted[who].fit, y=labels)
        race("TextClassifier: fit", who, fit, texts, rounds=2)
    else:
        some, rounds = texts[: SIZES[size]], 30 if SIZES[size] else 3
        race(f"TextClassifier: predict, {size}", who, fitted[who].predict, some, rounds=rounds)


@pytest.mark.parametrize("who", ["fastbow", "scikit-learn script"])
@pytest.mark.parametrize("operation", OPERATIONS)
def test_command(race, corpus, operation, who, tmp_path):
    """A new process, from a Parquet file to a saved matrix."""
    texts = corpus.texts[: len(corpus.texts) * 4 * CORPUS_BYTES // corpus.size]
    pyarrow.parquet.write_table(pa.table({"text": texts}), tmp_path / "texts.parquet")
    peer = sklearn_text.CountVectorizer(ngram_range=(1, 2), max_features=20_000)
    flags, call = COMMANDS[operation]
    if who == "fastbow":
        Vectorizer(tokenizer="sklearn", ngrams=2, max_tokens=20_000).fit(texts).save(
            tmp_path / "saved"
        )
        compileall.compile_dir(fastbow.__path__[0], quiet=1)  # as pip does, and did for the peer
        arguments = ["-m", "fastbow", "vectorize", "texts.parquet", "-o", "matrix.npz", *flags]
    else:
        if operation == "transform":
            (tmp_path / "pickled").write_bytes(pickle.dumps(peer.fit(texts)))
        arguments = ["-c", SKLEARN_SCRIPT.format(call), "texts.parquet", "matrix.npz"]

    def run(_):
        subprocess.run([sys.executable, *arguments], check=True, capture_output=True, cwd=tmp_path)

    race(f"command: {operation}", who, run, texts, rounds=2)
    counted = scipy.sparse.load_npz(tmp_path / "matrix.npz").sum(dtype="int64")
    if who != "fastbow" and operation == "transform":  # it has no column for unknown terms
        assert counted == peer.transform(texts).sum()
    else:
        assert counted == sum(len(terms) for terms in map(peer.build_analyzer(), texts))
