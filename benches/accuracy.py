"""Test accuracy, time and size of each model on Parquet corpora, as a Markdown table.

    python -m benches.accuracy imdb.parquet banking77.parquet --models linear sklearn fasttext

A corpus with no `split` column is split 80/20, stratified, with seed 0. "sklearn" is the
baseline: TF-IDF of words and bigrams into `LinearSVC`, one against the rest for several labels.
"fasttext" has its tutorial's settings: bigrams, 25 epochs, 50 dimensions and a rate of 0.5; for
several labels 0.3, where its training can end in NaN. It needs `pip install fasttext`.
The models take turns for the same number of rounds, and each one's quickest counts.
"""

import argparse
import os
import re
import subprocess
import sys
import tempfile
import time
import warnings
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
    *("Training", "Texts a second", "Both", "Against sklearn", "File"),
)
RELOAD = """
import sys, numpy, fastbow
folder = sys.argv[1]
texts = numpy.load(f"{folder}/texts.npy").tolist()
model = fastbow.TextClassifier.load(f"{folder}/model")
numpy.save(f"{folder}/again.npy", model.predict_proba(texts))
"""


def split(corpus, separator=None, first=None):
    """Training texts, test texts, training labels, test labels. `first` rows train, if given."""
    labels = [label.split(separator) for label in corpus.labels] if separator else corpus.labels
    if first:
        return corpus.texts[:first], corpus.texts[first:], labels[:first], labels[first:]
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


class FastText:
    """Its times include putting the texts in lower case, with marks apart, and into a file."""

    def fit(self, texts, y):
        import fasttext

        self.multi_label = np.ndim(y) == 2
        if self.multi_label:
            self.classes, numbers = np.arange(y.shape[1]), map(np.flatnonzero, y)
        else:
            self.classes, numbers = np.unique(y, return_inverse=True)
            numbers = numbers[:, None]
        lines = [
            f"{''.join(f'__label__{n} ' for n in row)}{text}\n"
            for row, text in zip(numbers, self.spaced(texts), strict=True)
        ]
        with tempfile.NamedTemporaryFile("w", encoding="utf-8") as file:
            file.writelines(lines[i] for i in np.random.default_rng(0).permutation(len(lines)))
            file.flush()
            options = {"wordNgrams": 2, "epoch": 25, "dim": 50, "bucket": 200_000}
            loss, rate = ("ova", 0.3) if self.multi_label else ("softmax", 0.5)
            self.model = fasttext.train_supervised(
                file.name, loss=loss, lr=rate, thread=os.cpu_count(), verbose=0, **options
            )
        return self

    def spaced(self, texts):
        return [re.sub(r"[.!?,'/()\n\u3000-\u9fff]", self.apart, text.lower()) for text in texts]

    @staticmethod
    def apart(match):
        return f" {match[0].strip()} "

    def decision_function(self, texts, top=10):
        scores = np.zeros((len(texts), len(self.classes)))
        for row, names, shares in zip(
            scores, *self.model.predict(self.spaced(texts), top), strict=True
        ):
            row[[int(name.removeprefix("__label__")) for name in names]] = shares
        return scores

    def predict(self, texts):
        if self.multi_label:
            return self.decision_function(texts) > 0.5
        return self.classes[self.decision_function(texts, 1).argmax(axis=1)]


def saved_size(classifier, texts):
    """The size of the file, after checking that a new process predicts the same from it."""
    with tempfile.TemporaryDirectory() as folder:
        classifier.save(Path(folder, "model"))
        np.save(Path(folder, "texts.npy"), texts)
        subprocess.run([sys.executable, "-c", RELOAD, folder], check=True, capture_output=True)
        again = np.load(Path(folder, "again.npy"))
        np.testing.assert_array_equal(again, classifier.predict_proba(texts))
        return Path(folder, "model").stat().st_size


def make(name, epochs, multi_label):
    if name in ("sklearn", "fasttext"):
        return sklearn_pipeline(multi_label) if name == "sklearn" else FastText()
    model, _, embeddings = name.partition("+")
    return TextClassifier(model, embeddings=embeddings or None, epochs=epochs)


def run(classifier, train_texts, test_texts, train_labels):
    """The seconds in all and for training, the classifier, and its answers."""
    train_texts, test_texts = map(corpora.fresh, (train_texts, test_texts))
    start = time.perf_counter()
    classifier.fit(train_texts, train_labels)
    trained = time.perf_counter()
    predicted = classifier.predict(test_texts)
    return time.perf_counter() - start, trained - start, classifier, predicted


def figures(both, training, classifier, predicted, baseline, texts, labels, learned):
    """For several labels, the accuracy is that of the likeliest: the precision at one."""
    if np.ndim(labels) == 2:
        # scikit-learn scores a label that it never saw 0, above many that it learned.
        scores = np.where(learned.any(axis=0), classifier.decision_function(texts), -np.inf)
        accuracy = labels[np.arange(len(texts)), scores.argmax(axis=1)].mean()
    else:
        accuracy = accuracy_score(labels, predicted)
    macro, micro = (
        f"{f1_score(labels, predicted, average=average, zero_division=np.nan):.3f}"
        for average in ("macro", "micro")
    )
    calibration = size = ""
    if isinstance(classifier, TextClassifier):
        calibration = f"{classifier.evaluate(texts, labels).calibration_error:.1%}"
        size = f"{saved_size(classifier, texts[:200]) / 1e6:.1f} MB"
    times = f"{training:.3g} s", f"{len(texts) / (both - training):,.0f}", f"{both:.3g} s"
    ratio = f"{baseline / both:.1f}×" if baseline else ""
    return f"{accuracy:.2%}", macro, micro, calibration, *times, ratio, size


def compare(corpus, arguments):
    texts, test_texts, labels, test_labels = split(
        corpus, arguments.label_separator, arguments.first
    )
    if arguments.rows:
        rows = np.random.default_rng(0).permutation(len(texts))[: arguments.rows]
        texts, labels = ([column[row] for row in rows] for column in (texts, labels))
    if multi_label := bool(arguments.label_separator):
        binarizer = MultiLabelBinarizer().fit(labels + test_labels)
        labels, test_labels = map(binarizer.transform, (labels, test_labels))
    best, few = {}, [f"{word} {n}" for n in range(20) for word in ("aa", "bb")]
    for name in arguments.models:  # Imports and kernels.
        make(name, 1, False).fit(few, [0, 1] * 20).predict(few)
    for name in arguments.models * arguments.rounds:
        result = run(make(name, arguments.epochs, multi_label), texts, test_texts, labels)
        best[name] = min(best.get(name, result), result, key=lambda each: each[0])
    for name, result in best.items():
        line = figures(*result, best.get("sklearn", [None])[0], test_texts, test_labels, labels)
        print(f"| {' | '.join([corpus.name, name, *line])} |", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("corpora", nargs="*", metavar="PARQUET", help="default: the movie reviews")
    add("--models", nargs="+", default=["linear", "sklearn"], help="as in lstm+cbow")
    add("--label-separator", help="for several labels in a cell")
    add("--first", type=int, metavar="N", help="train on the first N rows, and test on the rest")
    add("--rows", type=int, metavar="N", help="train on a sample of N training rows")
    add("--rounds", type=int, default=1)
    add("--epochs", type=int, default=TextClassifier().epochs, help="the most")
    arguments = parser.parse_args()
    warnings.simplefilter("ignore", UserWarning)
    print(f"| {' | '.join(COLUMNS)} |\n{'| --- ' * len(COLUMNS)}|")
    for corpus in map(corpora.load, arguments.corpora or [None]):
        compare(corpus, arguments)


if __name__ == "__main__":
    main()
