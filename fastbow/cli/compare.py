"""`fastbow compare`."""

import importlib.util
import tempfile
import time
from argparse import Namespace
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from fastbow._support.extras import require
from fastbow._support.progress import bar
from fastbow.classify import TextClassifier
from fastbow.classify._data.folds import fingerprints
from fastbow.classify._data.labels import Labels, as_matrix, hits, majority, read_labels
from fastbow.classify._data.parts import Seen
from fastbow.classify._exploring.yardstick import Yardstick
from fastbow.classify._models.sequence import SEQUENCE_MODELS
from fastbow.classify.evaluation import accuracy_interval
from fastbow.cli.flags.shared import given
from fastbow.cli.holding_out import Labelled, fitted, hold_out, read_parts
from fastbow.cli.terminal import print_json, print_table
from fastbow.corpus._read_options import note

_VALIDATION_SHARE = 0.2
_YARDSTICK_SAMPLE = 500


class Standing(NamedTuple):
    """One model's line in a comparison. What does not apply to it is None."""

    model: str
    accuracy: float
    accuracy_interval: tuple[float, float]
    training_seconds: float | None = None
    documents_per_second: float | None = None
    size_bytes: int | None = None


def run(arguments: Namespace) -> None:
    training, validation, _ = read_parts(arguments)
    if validation is None:
        training, validation = hold_out(training, _VALIDATION_SHARE, arguments)
    if validation is None:
        raise ValueError("There are too few rows, or groups, of each class to validate on.")
    sample = arguments.sample or (_YARDSTICK_SAMPLE if arguments.yardstick else len(validation))
    rows = np.random.default_rng(arguments.seed).permutation(len(validation))[:sample]
    validation = validation.take(np.sort(rows))
    Seen.of(fingerprints(training.texts)).among(fingerprints(validation.texts), "validation")

    labels, targets = read_labels(training.corpus.labels)
    # Loaded first, so that a wrong name or label costs no training time.
    yardstick = _yardstick(arguments, labels) if arguments.yardstick else None
    commonest = [labels.decode(majority(targets)[None])[0]] * len(validation)
    standings = [Standing("majority baseline", *_accuracy(validation, commonest))]
    for name, classifier in bar("Comparing", _candidates(arguments).items()):
        standings.append(_trained(name, classifier, training, validation))
    if yardstick:
        standing = _predicting(arguments.yardstick, yardstick.predict, validation)
        standings.append(standing._replace(size_bytes=yardstick.size_bytes))

    if arguments.json:
        print_json({"validation_rows": len(validation), "models": [s._asdict() for s in standings]})
        return
    print_table(
        f"Trained on {len(training):,} texts, validated on {len(validation):,}",
        ["model", "accuracy", "95% interval", "training", "texts/s", "size"],
        (
            [
                s.model,
                f"{s.accuracy:.1%}",
                "{:.1%} to {:.1%}".format(*s.accuracy_interval),
                f"{s.training_seconds:.1f} s" if s.training_seconds else "",
                f"{s.documents_per_second:,.0f}" if s.documents_per_second else "",
                f"{s.size_bytes / 1e6:.1f} MB" if s.size_bytes else "",
            ]
            for s in standings
        ),
    )


def _candidates(arguments: Namespace) -> dict[str, TextClassifier]:
    models = arguments.models or ["linear", "dense"]
    if not arguments.models and not importlib.util.find_spec("keras"):
        note('The dense model is left out. It needs Keras: pip install ".[train]"')
        models = ["linear"]
    options, candidates = given(arguments, "seed", "threads", "memory_limit"), {}
    for model in models:
        if model == "linear" or model in SEQUENCE_MODELS:
            candidates[model] = TextClassifier(model, **options)
        for ngrams, name in () if model in SEQUENCE_MODELS else ((1, "unigrams"), (2, "bigrams")):
            words_only = TextClassifier(model, ngrams=ngrams, characters=False, **options)
            candidates[f"{model}, {name}"] = words_only
    return candidates


def _trained(
    name: str, classifier: TextClassifier, training: Labelled, validation: Labelled
) -> Standing:
    """The classifier holds out rows of its own, so it is never tuned on `validation`."""
    if classifier.model != "linear":
        require("keras", extra="train")  # Importing is not training.
    start = time.perf_counter()
    fitted(classifier, training)
    seconds = time.perf_counter() - start
    with tempfile.TemporaryDirectory() as folder:
        classifier.save(path := Path(folder, "model"))
        size = path.stat().st_size
    standing = _predicting(name, classifier.predict, validation)
    return standing._replace(training_seconds=seconds, size_bytes=size)


def _predicting(name: str, predict: Callable[[Any], Any], validation: Labelled) -> Standing:
    texts, start = validation.texts.whole(), time.perf_counter()
    predicted = predict(texts)
    rate = len(validation) / (time.perf_counter() - start)
    return Standing(name, *_accuracy(validation, predicted), documents_per_second=rate)


def _accuracy(validation: Labelled, predicted: Any) -> tuple[float, tuple[float, float]]:
    labels, targets = read_labels([*validation.corpus.labels, *predicted])  # type: ignore[misc]
    members = as_matrix(targets, len(labels.classes))
    right = hits(members[: len(validation)], members[len(validation) :])
    return float(right.mean()), accuracy_interval(right)


def _yardstick(arguments: Namespace, labels: Labels) -> Yardstick:
    if labels.multi_label:
        raise ValueError("A yardstick gives one label for each text, and this data has several.")
    meanings = dict(pair.partition("=")[::2] for pair in arguments.yardstick_labels)
    return Yardstick(arguments.yardstick, labels.names, meanings)
