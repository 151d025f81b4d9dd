"""The grid's cells for files: reading them, and commands in a new process. Up to 16 MB."""

import compileall
import pickle
import subprocess
import sys

import pandas as pd
import pytest
import scipy.sparse
from sklearn.feature_extraction.text import CountVectorizer

import fastbow
from benches.accuracy import sklearn_pipeline
from benches.test_reading import PANDAS, WRITERS

MOST_BYTES = 16_000_000
READ = """
import pickle, pyarrow.parquet
table = pyarrow.parquet.read_table("texts.parquet")
texts = table["text"].to_pylist()
"""
VECTORIZE = """
import scipy.sparse
from sklearn.feature_extraction.text import CountVectorizer, HashingVectorizer
scipy.sparse.save_npz("theirs.npz", {}(texts), compressed=False)
"""
PREDICT = """
labels = pickle.load(open("pickled", "rb")).predict(texts)
pyarrow.parquet.write_table(table.append_column("label", [labels]), "theirs.parquet")
"""
WORDS = "--tokenizer=sklearn --ngrams=2"
COMMANDS = {  # our flags, and what scikit-learn's script calls
    "fit": (WORDS, "CountVectorizer(ngram_range=(1, 2)).fit_transform"),
    "transform": ("--vectorizer=saved", "pickle.load(open('pickled', 'rb')).transform"),
    "hashing": (
        f"{WORDS} --hash-bins=1048576",
        "HashingVectorizer(ngram_range=(1, 2), alternate_sign=False, norm=None).transform",
    ),
}


@pytest.fixture
def texts(corpus, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    texts = corpus.texts[: len(corpus.texts) * MOST_BYTES // corpus.size]
    pd.DataFrame({"text": texts}).to_parquet("texts.parquet")
    return texts


def race_processes(race, work, command, script, texts):
    compileall.compile_dir(fastbow.__path__[0], quiet=1)  # as pip does, and did for the peer

    def run(*arguments):
        return lambda _: subprocess.run(
            [sys.executable, *arguments], check=True, capture_output=True
        )

    sides = {
        "fastbow": run("-m", "fastbow", *command.split()),
        "scikit-learn script": run("-c", READ + script),
    }
    race.in_turn(work, sides, texts, rounds=2, prepare=len)


@pytest.mark.parametrize("operation", COMMANDS)
def test_vectorize(race, texts, operation, tmp_path):
    if operation == "transform":
        peer = CountVectorizer(ngram_range=(1, 2), max_features=20_000).fit(texts)
        terms = list(peer.get_feature_names_out())
        fastbow.Vectorizer(tokenizer="sklearn", ngrams=2, vocabulary=terms).save("saved")
        (tmp_path / "pickled").write_bytes(pickle.dumps(peer))
    flags, call = COMMANDS[operation]
    command = f"vectorize texts.parquet -o ours.npz {flags}"
    race_processes(race, f"fastbow vectorize: {operation}", command, VECTORIZE.format(call), texts)
    ours, theirs = (scipy.sparse.load_npz(f"{who}.npz") for who in ("ours", "theirs"))
    assert (ours.sum(axis=1) == theirs.sum(axis=1).A1).all()


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_predict(race, texts, tmp_path):
    """The two models differ, so only their rows are compared."""
    some = texts[:3000]
    labels = [f"class {len(text) % 3}" for text in some]
    fastbow.TextClassifier().fit(some, labels).save("saved")
    (tmp_path / "pickled").write_bytes(pickle.dumps(sklearn_pipeline().fit(some, labels)))
    command = "predict saved texts.parquet --keep-all -o ours.parquet"
    race_processes(race, "fastbow predict: Parquet", command, PREDICT, texts)
    assert pd.read_parquet("ours.parquet")["text"].tolist() == texts


@pytest.mark.parametrize("rows", [64, None], ids=["64 texts", "corpus"])
@pytest.mark.parametrize("format", WRITERS)
def test_read(race, texts, format, rows, tmp_path):
    texts, path = texts[:rows], tmp_path / f"texts.{format}"
    labels = [f"class{row % 5}" for row in range(len(texts))]
    WRITERS[format](pd.DataFrame({"text": texts, "label": labels}), path)
    sides = {
        "fastbow": lambda _: fastbow.read_corpus(path).texts,
        "pandas": lambda _: PANDAS[format](path)["text"].tolist(),
    }
    work = f"read_corpus: {format}, {f'{rows} texts' if rows else 'corpus'}"
    results = race.in_turn(work, sides, texts, rounds=5, prepare=len)
    assert list(results["fastbow"]) == results["pandas"] == texts
