"""What can be wrong with a classifier's arguments and data, said plainly."""

import numbers
from collections.abc import Collection, Mapping
from typing import Any

import numpy as np
import pyarrow as pa

from fastbow._engine import Documents, Texts, as_arrow, located
from fastbow._support.limits import one_of
from fastbow.classify.labels import Labels
from fastbow.classify.model import Part, Recipe
from fastbow.classify.notes import examples, warn
from fastbow.classify.sequence import SEQUENCE_MODELS
from fastbow.tokenizer import Tokenizer
from fastbow.vectorizer import Vectorizer

_MOST, _NEARLY_ALL = 0.7, 0.9
_GLANCE, _TEXTS_TO_CHECK = 8, 200
_SAMPLE, _SAMPLED_BYTES = 50, 200
_MIN_ROWS_TO_SUSPECT_IDS = 20


def recipe(
    parameters: dict[str, Any], labels: Labels, texts: pa.Array, models: Collection[str]
) -> Recipe:
    model, threshold = parameters["model"], parameters["threshold"]
    one_of("model", model, models)
    unused = ["ngrams"] if model in SEQUENCE_MODELS else ["sequence_length", "embeddings"]
    for name in unused:
        if parameters[name] is not None:
            raise ValueError(f"The {model} model has no use for {name}.")
    if parameters["freeze_embeddings"] and parameters["embeddings"] is None:
        raise ValueError("freeze_embeddings needs embeddings to start from.")
    for name in ("C", "epochs", "sequence_length"):
        if parameters[name] is not None and not 0 < parameters[name] < np.inf:
            raise ValueError(f"{name} must be positive and finite, not {parameters[name]!r}.")
    binary = len(labels.classes) == 2 and not labels.multi_label
    if threshold is not None and not (binary or labels.multi_label):
        raise ValueError("A threshold needs two classes, or several labels for each text.")
    if threshold not in (None, "f1") and not (
        isinstance(threshold, numbers.Real) and 0 < float(threshold) < 1
    ):
        raise ValueError(f"threshold must be 'f1' or between 0 and 1, not {threshold!r}.")
    arguments = {
        **parameters,
        "tokenizer": parameters["tokenizer"] or Tokenizer(punctuation=True),
        "rows": len(texts),
        "text_bytes": texts.nbytes,
        "sample": [text[:_SAMPLED_BYTES] for text in _spread(located(texts), _SAMPLE).read_all()],
        "outputs": 1 if binary else len(labels.classes),
    }
    return Recipe(*(arguments[name] for name in Recipe._fields))


def part(X: Any, y: Any, labels: Labels, class_weight: Any = None) -> Part:
    """Texts and labels, checked against each other, with a weight for each row."""
    if unseen := labels.including(y).names[len(labels.classes) :]:
        raise ValueError(f"These labels are not in the training rows: {examples(unseen)}.")
    texts, targets = as_arrow(X), labels.encode(y)
    if len(texts) != len(targets) or not len(texts):
        raise ValueError(f"There are {len(texts):,} texts and {len(targets):,} labels.")
    return Part(texts, targets, _row_weights(targets, labels, class_weight))


def _row_weights(targets: np.ndarray, labels: Labels, class_weight: Any) -> np.ndarray:
    """A text with several labels weighs as much as they do on average."""
    if class_weight is None:
        return np.ones(len(targets))
    if isinstance(class_weight, Mapping):
        if unknown := [name for name in class_weight if name not in labels.names]:
            raise ValueError(f"class_weight has labels that the data lacks: {examples(unknown)}.")
        weights = np.array([class_weight.get(name, 1) for name in labels.names], dtype=float)
        if not (np.isfinite(weights) & (weights > 0)).all():
            raise ValueError("Class weights must be positive.")
    elif class_weight == "balanced":
        counts = labels.counts(targets)
        weights = counts.mean() / np.maximum(counts, 1)
    else:
        raise ValueError(f"class_weight must be 'balanced' or a dict, not {class_weight!r}.")
    if not labels.multi_label:
        return weights[targets]
    return np.where(targets.any(axis=1), targets @ weights / targets.sum(axis=1).clip(1), 1)


def check_classes(labels: Labels, targets: np.ndarray) -> None:
    if len(labels.classes) < 2:
        raise ValueError(
            f"There is only one class, {examples(labels.names)}. A classifier needs two or more."
            if len(labels.classes)
            else "No text has a label."
        )
    lone = labels.classes[labels.counts(targets) == 1].tolist()
    if not labels.multi_label and len(lone) > max(
        _NEARLY_ALL * len(targets), _MIN_ROWS_TO_SUSPECT_IDS
    ):
        raise ValueError(
            f"Nearly every row has a label of its own, such as {lone[0]!r:.60}. "
            "These look like ids, measurements or texts, not classes."
        )
    if lone:
        warn(f"These classes have one row each, too few to learn or validate: {examples(lone)}.")


def count_seen(prints: np.ndarray, training_prints: np.ndarray, which: str) -> int:
    seen = int(np.isin(prints, training_prints).sum())
    if seen:
        warn(
            f"{seen:,} of the {len(prints):,} {which} texts are also among the training texts, "
            "which flatters the model."
        )
    return seen


def _spread(texts: Documents, most: int) -> Documents:
    return texts if texts.rows <= most else texts.take(slice(0, None, texts.rows // most + 1))


def unknown_share(vectorizer: Vectorizer, texts: Texts) -> float:
    return float(vectorizer.statistics(texts).oov_rate)


def check_words_are_known(vectorizer: Vectorizer, texts: Documents) -> None:
    """A glance at a few texts settles the usual case."""
    if texts.rows > _GLANCE and unknown_share(vectorizer, _spread(texts, _GLANCE)) < _MOST:
        return
    if unknown_share(vectorizer, _spread(texts, _TEXTS_TO_CHECK)) >= _NEARLY_ALL:
        warn(
            "Nearly all of these words are unknown to the model, so its answers are guesses. "
            "Is this the right column, language and encoding?"
        )
