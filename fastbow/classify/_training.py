"""The one path by which every model is trained: check, split, train, calibrate."""

import functools
import importlib.metadata
from numbers import Real
from typing import Any

import numpy as np

from fastbow._support.limits import MAX_FEATURES, MAX_THREADS, one_of, whole_number
from fastbow._support.resources import default_limit, parse_size
from fastbow.classify._data import parts
from fastbow.classify._data.folds import NEVER, complete, fingerprints, folds
from fastbow.classify._data.labels import Labels, majority
from fastbow.classify._data.notes import examples
from fastbow.classify._data.parts import Part, Seen
from fastbow.classify._data.rows import Resources
from fastbow.classify._fitting.calibration import decide
from fastbow.classify._fitting.decision import check_threshold
from fastbow.classify._fitting.recipe import Recipe, Split
from fastbow.classify._fitting.search import ENOUGH_ROWS
from fastbow.classify._models.sequence import SEQUENCE_MODELS
from fastbow.classify._scorer import MODELS, Trained
from fastbow.tokenizer import Tokenizer

_version_of = functools.cache(importlib.metadata.version)
_MODELS_THAT_USE = {
    "ngrams": ("linear", "dense"),
    "characters": ("linear",),
    "phrase_weight": ("linear",),
    "sequence_length": SEQUENCE_MODELS,
    "embeddings": SEQUENCE_MODELS,
}
# With this many rows, trials on half of them choose and calibrate as well, in half the time.
_PLENTY_FOR_A_CLASS = 5000
_RESOURCES = ("memory_limit", "threads")


def resources_of(parameters: dict[str, Any]) -> Resources:
    limit, threads = map(parameters.get, _RESOURCES)
    return Resources(
        default_limit() if limit is None else parse_size(limit),
        None if threads is None else whole_number("threads", threads, 1, MAX_THREADS),
        bool(parameters["progress"]),
    )


def train(
    parameters: dict[str, Any], data: tuple[Any, Any, Any], groups: Any, times: Any, validation: Any
) -> Trained:
    """`data` has the texts, the labels and the sample weights."""
    _check_parameters(parameters)
    name, resources = parameters["model"], resources_of(parameters)
    labels, training = parts.read_part(data, resources.memory)
    if not training.weights.all():
        every, kept = range(training.rows), np.flatnonzero(training.weights)
        groups, times = (
            None if values is None else list(map(complete(values, what, every).__getitem__, kept))
            for what, values in (("group", groups), ("time", times))
        )
        training = training.take(kept)
    parts.check_classes(labels, training)
    check_threshold(parameters["threshold"], labels)
    tokenizer = parameters["tokenizer"] or Tokenizer(punctuation=True)
    arguments: dict[str, Any] = parameters | {
        "tokenizer": tokenizer if isinstance(tokenizer, Tokenizer) else Tokenizer(rule=tokenizer),
        "class_weights": parts.class_weights(labels, training, parameters["class_weight"]),
        "outputs": labels.outputs,
        "resources": resources,
    }

    seen = Seen.of(prints := fingerprints(training.texts, resources.threads))
    if validation is None:
        share = parameters["holdout"]
        share = _usual_share(name, labels, training) if share is None else share
        rounds = folds(
            prints, training.targets, share, groups=groups, times=times, seed=parameters["seed"]
        )
    else:
        wider, validation = parts.read_matched(labels, (*validation, None), resources.memory)
        if unseen := wider.names[len(labels.classes) :]:
            raise ValueError(f"These labels are not in the training rows: {examples(unseen)}.")
        seen.among(fingerprints(validation.texts, resources.threads), "validation")
        rounds = np.full(training.rows, NEVER)
    recipe = Recipe(*(arguments[field] for field in Recipe._fields))
    model, held_out, facts = MODELS[name][0](recipe, Split(training, prints, rounds, validation))

    libraries = ("fastbow", "numba" if name == "linear" else "keras")
    facts = {
        "model": name,
        "rows": training.rows,
        "duplicates": training.rows - len(np.unique(prints)),
        "validation_rows": len(held_out.scores),
        **facts,
        "versions": {library: _version_of(library) for library in libraries},
    }
    saved = {key: value for key, value in parameters.items() if key not in _RESOURCES}
    decision = decide(training.targets, held_out)
    return Trained(model, labels, decision, majority(training.targets), seen, saved, facts)


def _check_parameters(parameters: dict[str, Any]) -> None:
    one_of("model", model := parameters["model"], MODELS)
    for name, models in _MODELS_THAT_USE.items():
        if model not in models and parameters[name] is not None and parameters[name] is not False:
            raise ValueError(f"The {model} model has no use for {name}.")
    if parameters["freeze_embeddings"] and parameters["embeddings"] is None:
        raise ValueError("freeze_embeddings needs embeddings to start from.")
    for name in ("C", "phrase_weight", "epochs", "sequence_length"):
        value = parameters[name]
        if value is not None and not (isinstance(value, Real) and 0 < float(value) < np.inf):
            raise ValueError(f"{name} must be positive and finite, not {value!r}.")
    if parameters["max_tokens"] is not None:
        whole_number("max_tokens", parameters["max_tokens"], 1, MAX_FEATURES)


def _usual_share(model: str, labels: Labels, training: Part) -> float:
    if model != "linear":
        return 0.1
    if training.rows >= _PLENTY_FOR_A_CLASS * len(labels.classes):
        return 0.5
    # A class that a fold lacks would have the advantage in it, so tiny classes get fewer folds.
    usual_size = np.median(labels.counts(training.targets))
    if training.rows < ENOUGH_ROWS and not labels.multi_label:
        return 1 / int(np.clip(usual_size, 2, 5))
    # Up to a fifth spares further folds. The tenth more allows for duplicates, which count once.
    return float(np.clip(1.1 * ENOUGH_ROWS / training.rows, 0.1, 0.2))
