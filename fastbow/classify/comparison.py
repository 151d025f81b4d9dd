"""Models side by side, on the same validation rows."""

import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from fastbow._support.extras import require
from fastbow.classify.classifier import TextClassifier
from fastbow.classify.evaluation import accuracy_interval, hits, majority
from fastbow.classify.labels import Labels
from fastbow.corpus import Corpus


@dataclass(frozen=True)
class Standing:
    """One model's line in a comparison. What does not apply to it is None."""

    model: str
    accuracy: float
    accuracy_interval: tuple[float, float]
    training_seconds: float | None = None
    documents_per_second: float | None = None
    size_bytes: int | None = None


def baseline(training: Corpus, validation: Corpus) -> Standing:
    labels = Labels.of(training.labels)
    commonest = labels.plain(majority(labels.encode(training.labels)))
    return Standing("majority baseline", *_accuracy(validation, [commonest] * len(validation)))


def trained(
    name: str, classifier: TextClassifier, training: Corpus, validation: Corpus
) -> Standing:
    """The classifier holds out rows of its own, so it is never tuned on `validation`."""
    if classifier.model != "linear":
        require("keras", extra="train")  # Importing is not training.
    start = time.perf_counter()
    classifier.fit(training.texts, training.labels, groups=training.groups, times=training.times)
    seconds = time.perf_counter() - start
    with tempfile.TemporaryDirectory() as folder:
        classifier.save(path := Path(folder, "model"))
        size = path.stat().st_size
    return predicting(name, classifier.predict, validation, seconds, size)


def predicting(
    name: str,
    predict: Callable[[list[str]], Any],
    validation: Corpus,
    training_seconds: float | None,
    size_bytes: int,
) -> Standing:
    start = time.perf_counter()
    predicted = predict(validation.texts)
    rate = len(validation) / (time.perf_counter() - start)
    return Standing(name, *_accuracy(validation, predicted), training_seconds, rate, size_bytes)


def _accuracy(validation: Corpus, predicted: Any) -> tuple[float, tuple[float, float]]:
    labels = Labels.of(validation.labels).including(predicted)
    right = hits(labels.encode(validation.labels), labels.encode(predicted))
    return float(right.mean()), accuracy_interval(right)
