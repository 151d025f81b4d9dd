"""Test accuracy, time and size of each model on Parquet corpora, as a Markdown table.

    python -m benches.accuracy imdb.parquet banking77.parquet --models linear dense sklearn

A corpus with no `split` column is split 80/20, stratified, with seed 0. "sklearn" is the
baseline: TF-IDF of words and bigrams into `LinearSVC`, one against the rest for several labels.
"""

import argparse
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.metrics import accuracy_score, f1_score
from sklearn.model_selection import train_test_split
from sklearn.multiclass import OneVsRestClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MultiLabelBinarizer
from sklearn.svm import LinearSVC

from benches import corpora
from fastbow import TextClassifier

COLUMNS = (
    *("Corpus", "Model", "Accuracy", "Macro F1", "Micro F1", "Calibration error"),
    *("Training", "Texts a second", "File"),
)
RELOAD = """
import sys, numpy, fastbow
folder = sys.argv[1]
texts = numpy.load(f"{folder}/texts.npy").tolist()
model = fastbow.TextClassifier.load(f"{folder}/model")
numpy.save(f"{folder}/again.npy", model.predict_proba(texts))
"""


def split(corpus, separator=None):
    """Training texts, test texts, training labels, test labels."""
    labels = [label.split(separator) for label in corpus.labels] if separator else corpus.labels
    if not any(corpus.splits or ()):
        strata = None if separator else labels
        return train_test_split(
            corpus.texts, labels, test_size=0.2, random_state=0, stratify=strata
        )
    return [
        [value for value, name in zip(values, corpus.splits, strict=True) if name == part]
        for values in (corpus.texts, labels)
        for part in ("train", "test")
    ]


def sklearn_pipeline(multi_label=False):
    machine = OneVsRestClassifier(LinearSVC()) if multi_label else LinearSVC()
    return make_pipeline(TfidfVectorizer(ngram_range=(1, 2)), machine)


def saved_size(classifier, texts):
    """The size of the file, after checking that a new process predicts the same from it."""
    with tempfile.TemporaryDirectory() as folder:
        classifier.save(Path(folder, "model"))
        np.save(Path(folder, "texts.npy"), texts)
        subprocess.run([sys.executable, "-c", RELOAD, folder], check=True, capture_output=True)
        again = np.load(Path(folder, "again.npy"))
        np.testing.assert_array_equal(again, classifier.predict_proba(texts))
        return Path(folder, "model").stat().st_size


def measure(name, epochs, train_texts, test_texts, train_labels, test_labels):
    multi_label = isinstance(train_labels[0], list)
    if multi_label:
        binarizer = MultiLabelBinarizer().fit(train_labels + test_labels)
        train_labels, test_labels = map(binarizer.transform, (train_labels, test_labels))
    model, _, embeddings = name.partition("+")
    if name == "sklearn":
        classifier = sklearn_pipeline(multi_label)
    else:
        classifier = TextClassifier(model, embeddings=embeddings or None, epochs=epochs)
        TextClassifier(model, epochs=1).fit(["a b", "c d"], [0, 1])  # Imports and kernels.
    start = time.perf_counter()
    classifier.fit(train_texts, train_labels)
    trained = time.perf_counter()
    predicted = classifier.predict(test_texts)
    rate = len(test_texts) / (time.perf_counter() - trained)
    calibration = size = ""
    if name != "sklearn":
        calibration = f"{classifier.evaluate(test_texts, test_labels).calibration_error:.1%}"
        size = f"{saved_size(classifier, test_texts[:200]) / 1e6:.1f} MB"
    macro, micro = (
        f"{f1_score(test_labels, predicted, average=average, zero_division=np.nan):.3f}"
        for average in ("macro", "micro")
    )
    accuracy = f"{accuracy_score(test_labels, predicted):.2%}"
    return accuracy, macro, micro, calibration, f"{trained - start:.1f} s", f"{rate:,.0f}", size


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpora", nargs="*", metavar="PARQUET", help="default: the movie reviews")
    parser.add_argument(
        "--models", nargs="+", default=["linear", "sklearn"], help="as in lstm+cbow"
    )
    parser.add_argument("--label-separator", help="for several labels in a cell")
    parser.add_argument("--epochs", type=int, default=TextClassifier().epochs, help="the most")
    arguments = parser.parse_args()
    print(f"| {' | '.join(COLUMNS)} |\n{'| --- ' * len(COLUMNS)}|")
    for corpus in map(corpora.load, arguments.corpora or [None]):
        parts = split(corpus, arguments.label_separator)
        for name in arguments.models:
            figures = measure(name, arguments.epochs, *parts)
            print(f"| {' | '.join([corpus.name, name, *figures])} |", flush=True)


if __name__ == "__main__":
    main()
