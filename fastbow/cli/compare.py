"""`fastbow compare`."""

import importlib.util
import random
from argparse import Namespace
from dataclasses import asdict

from fastbow._engine import as_arrow
from fastbow._support.progress import bar
from fastbow.classify import TextClassifier, comparison
from fastbow.classify.checks import count_seen
from fastbow.classify.labels import Labels
from fastbow.classify.sequence import SEQUENCE_MODELS
from fastbow.classify.splits import fingerprints
from fastbow.classify.yardstick import Yardstick
from fastbow.cli.parts import hold_out, read_parts
from fastbow.cli.terminal import print_json, print_table
from fastbow.corpus._read_options import note

_VALIDATION_SHARE = 0.2
_YARDSTICK_SAMPLE = 500


def run(arguments: Namespace) -> None:
    training, validation, _ = read_parts(arguments)
    if validation is None:
        training, validation = hold_out(training, _VALIDATION_SHARE, arguments.seed)
    if validation is None:
        raise ValueError("There are too few rows, or groups, of each class to validate on.")
    sample = arguments.sample or (_YARDSTICK_SAMPLE if arguments.yardstick else len(validation))
    rows = range(len(validation))
    validation = validation.take(random.Random(arguments.seed).sample(rows, min(sample, len(rows))))
    count_seen(
        fingerprints(as_arrow(validation.texts)),
        fingerprints(as_arrow(training.texts)),
        "validation",
    )

    # Loaded first, so that a wrong name or label costs no training time.
    yardstick = _yardstick(arguments, Labels.of(training.labels)) if arguments.yardstick else None
    standings = [comparison.baseline(training, validation)]
    for name, classifier in bar("Comparing", _candidates(arguments).items()):
        standings.append(comparison.trained(name, classifier, training, validation))
    if yardstick:
        standings.append(
            comparison.predicting(
                arguments.yardstick, yardstick.predict, validation, None, yardstick.size_bytes
            )
        )

    if arguments.json:
        print_json({"validation_rows": len(validation), "models": list(map(asdict, standings))})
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
    candidates = {}
    for model in models:
        widths = {"": None} if model in SEQUENCE_MODELS else {", unigrams": 1, ", bigrams": 2}
        for suffix, ngrams in widths.items():
            candidates[model + suffix] = TextClassifier(model, ngrams=ngrams, seed=arguments.seed)
    return candidates


def _yardstick(arguments: Namespace, labels: Labels) -> Yardstick:
    if labels.multi_label:
        raise ValueError("A yardstick gives one label for each text, and this data has several.")
    meanings = dict(pair.partition("=")[::2] for pair in arguments.yardstick_labels)
    return Yardstick(arguments.yardstick, labels.names, meanings)
