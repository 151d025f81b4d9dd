"""A sample of the interfaces to features × operation × size × width × container × thread count.

Give it several kinds of text with --corpus. Each also runs joined into very long documents if its
texts are long already. Widths, containers and thread counts rotate through the cells.
"""

import functools
import itertools
import random
import re

import pandas as pd
import pyarrow as pa
import pyarrow.parquet
import pytest
from sklearn.feature_extraction import text as sklearn_text

import fastbow.keras
import fastbow.sklearn
from benches import corpora, peers, recipes
from fastbow import Vectorizer

CORPUS_BYTES = 4_000_000
FEATURES = (1000, 20_000, 2_000_000)
CONTAINERS = {"list": corpora.fresh, "pandas": pd.Series, "Arrow": pa.array}
SIZES = {"1 text": 1, "64 texts": 64, "corpus": None}
OPERATIONS = ("fit", "transform", "hashing")
DEFAULT = "fastbow with its default tokenizer"
INTERFACES = (
    *("Vectorizer", "Keras layer", "tf_dataset", "transform_arrow", "BM25"),
    *("scikit-learn classes", "with a preprocessor", "with a tokenizer"),
)
DROP_INS = {
    "scikit-learn classes": {},
    "with a preprocessor": {"preprocessor": str.casefold},
    "with a tokenizer": {"tokenizer": re.compile(r"\w+|[!?]").findall, "token_pattern": None},
}


def as_list(texts):
    return texts if isinstance(texts, list) else texts.tolist()


class Cell:
    def __init__(self, corpus, long, operation, size):
        rng = random.Random(f"{corpus.name} {long} {operation} {size}")
        self.operation, self.is_whole = operation, SIZES[size] is None
        self.features, self.threads = rng.choice(FEATURES), rng.choice([1, 2])
        self.container = rng.choice(list(CONTAINERS))
        texts = corpora.repeated(corpus.texts, CORPUS_BYTES)
        self.corpus = rng.sample(texts, len(texts) * CORPUS_BYTES // corpora.size_of(texts))
        if long:
            self.corpus = [" ".join(self.corpus[n::8]) for n in range(8)]
        self.texts = self.corpus[: SIZES[size]]
        self.name = f"{operation}, {'very long, ' * long}{size}, {self.features:,}"
        self.name += f", {self.container}, threads={self.threads}"
        self.rounds = 30 if corpora.size_of(self.texts) < 200_000 else 2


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
    if request.param[0] and corpus.size < 1000 * len(corpus.texts):
        pytest.skip("the texts are short")
    return Cell(corpus, *request.param)


def through_keras(layer, cell):
    """A traced call for a few texts, and tf.data for a corpus."""
    if not cell.is_whole:
        call = peers.traced(layer)
    else:
        call = functools.partial(peers.mapped, layer, min(len(cell.texts) // 8, 1024))
    return lambda texts: call(as_list(texts))


def beside_sklearn(cell, **options):
    """The drop-in's and scikit-learn's functions, once their outputs have proved equal."""
    name, width = "CountVectorizer", "max_features"
    if cell.operation == "hashing":
        name, width = "HashingVectorizer", "n_features"
    options |= {"ngram_range": (1, 2), width: cell.features}
    twin, real = (getattr(module, name)(**options) for module in (fastbow.sklearn, sklearn_text))
    for vectorizer in (twin, real):
        vectorizer.fit(cell.corpus if cell.operation == "transform" else cell.texts)
    peers.assert_equal(twin.transform(cell.texts), real.transform(cell.texts))
    method = "fit" if cell.operation == "fit" else "transform"
    return {
        "fastbow": getattr(twin, method),
        "scikit-learn": lambda texts: getattr(real, method)(as_list(texts)),
    }


def beside_keras(cell):
    """{interface: {who: function}}, once outputs have proved equal."""
    ours = functools.partial(Vectorizer, ngrams=2, output_mode="multi_hot", threads=cell.threads)
    if cell.operation == "hashing":
        sides = {
            "fastbow": ours(tokenizer="keras", hash_bins=cell.features).transform,
            DEFAULT: ours(hash_bins=cell.features).transform,
            "Keras": through_keras(peers.keras_hashing(cell.features, 2), cell),
        }
        return {"Vectorizer": sides}
    arguments = {"ngrams": 2, "max_tokens": cell.features}
    layer = functools.partial(
        fastbow.keras.TextVectorization, output_mode="multi_hot", sparse=True, **arguments
    )
    fitted = cell.texts if cell.operation == "fit" else cell.corpus
    vectorizer = ours(tokenizer="keras", max_tokens=cell.features).fit(fitted)
    stock = peers.adapt(peers.keras_layer(**arguments), fitted)
    assert vectorizer.get_vocabulary() == stock.get_vocabulary()
    if cell.operation == "fit":
        theirs = lambda texts: peers.keras_layer(**arguments).adapt(as_list(texts))  # noqa: E731
        found = {"Vectorizer": vectorizer.fit, "Keras layer": lambda texts: layer().adapt(texts)}
    else:
        theirs = through_keras(stock, cell)
        swapped = through_keras(layer(vocabulary=vectorizer.get_vocabulary()), cell)
        for function in (theirs, swapped):
            peers.assert_equal(vectorizer.transform(cell.texts), peers.joined(function(cell.texts)))
        found = {"Vectorizer": vectorizer.transform, "Keras layer": swapped}
        if cell.is_whole:
            size = min(len(cell.texts) // 8, 1024)
            found["tf_dataset"] = lambda texts: list(
                fastbow.keras.tf_dataset(vectorizer, texts, batch_size=size)
            )
    return {name: {"fastbow": function, "Keras": theirs} for name, function in found.items()}


def into_arrow(cell):
    ours = Vectorizer(tokenizer="sklearn", ngrams=2, max_tokens=cell.features, threads=cell.threads)
    theirs = recipes.scikit_learn_into_arrow(ours.fit(cell.corpus))
    assert ours.transform_arrow(cell.texts).equals(theirs(cell.texts))
    return {"fastbow": ours.transform_arrow, "scikit-learn": theirs}


def indexing(cell):
    pytest.importorskip("bm25s")
    recipes.assert_same_scores(
        recipes.index_with_fastbow(cell.texts), recipes.index_with_bm25s(cell.texts), cell.texts[:3]
    )
    return {
        "fastbow": recipes.index_with_fastbow,
        "bm25s": lambda texts: recipes.index_with_bm25s(as_list(texts)),
    }


@pytest.fixture(scope="module")
def contenders(cell):
    found = beside_keras(cell)
    found |= {name: beside_sklearn(cell, **options) for name, options in DROP_INS.items()}
    found["Vectorizer"]["scikit-learn"] = found["scikit-learn classes"]["scikit-learn"]
    if cell.operation == "transform":
        found["transform_arrow"] = into_arrow(cell)
    if cell.operation == "fit":
        found["BM25"] = indexing(cell)
    return found


@pytest.mark.parametrize("interface", INTERFACES)
def test_features(race, cell, contenders, interface):
    if interface not in contenders:
        pytest.skip("no such cell")
    work, prepare = f"{interface}: {cell.name}", CONTAINERS[cell.container]
    race.in_turn(work, contenders[interface], cell.texts, rounds=cell.rounds, prepare=prepare)
