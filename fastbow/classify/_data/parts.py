"""Texts with their labels and weights, and what can be wrong with them, said plainly."""

import hashlib
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np

from fastbow.classify._data.labels import Labels, Targets, joined, read_labels
from fastbow.classify._data.notes import examples, warn
from fastbow.classify._data.text_store import Collector, TextStore

_NEARLY_ALL = 0.9
_MIN_ROWS_TO_SUSPECT_IDS = 20


class Part(NamedTuple):
    """Rows to train, validate or test on."""

    texts: TextStore
    targets: Targets
    weights: np.ndarray

    @property
    def rows(self) -> int:
        return self.texts.rows

    def take(self, rows: np.ndarray) -> "Part":
        """`rows` rise."""
        return Part(self.texts.take(rows), self.targets[rows], self.weights[rows])

    def costs(self, class_weights: np.ndarray) -> np.ndarray:
        """What an error in each row costs. Several labels weigh as much as they do on average."""
        if self.targets.ndim == 1:
            return self.weights * class_weights[self.targets]
        count = np.diff(self.targets.indptr)
        return self.weights * np.where(count, self.targets @ class_weights / count.clip(1), 1)


def read_part(data: tuple[Any, ...], memory: int) -> tuple[Labels, Part]:
    """From (X, y, sample_weight). Without `y`, `X` is a stream, or a function that gives one."""
    X, y, weights = data
    if y is None and (callable(X) or isinstance(X, Iterator)):
        texts, (labels, targets) = _read_stream(X() if callable(X) else X, memory)
    else:
        labels, targets = read_labels(y)
        texts = TextStore.of(X)
    if texts.rows != targets.shape[0] or not texts.rows:
        raise ValueError(f"There are {texts.rows:,} texts and {targets.shape[0]:,} labels.")
    return labels, Part(texts, targets, _sample_weights(weights, texts.rows))


def _read_stream(batches: Any, memory: int) -> tuple[TextStore, tuple[Labels, Targets]]:
    collector, labelled = Collector(memory), []
    for number, batch in enumerate(batches):
        if not (isinstance(batch, tuple | list) and len(batch) == 2):
            raise ValueError("Labels are needed: give y, or a stream of pairs (texts, labels).")
        before = collector.rows
        try:
            collector.add(batch[0])
            labels, targets = read_labels(batch[1])
            if (rows := collector.rows - before) != targets.shape[0]:
                raise ValueError(f"There are {rows:,} texts and {targets.shape[0]:,} labels.")
        except (TypeError, ValueError) as error:
            error.args = (
                f"In batch {number} of the stream, which starts at row {before:,}: {error}",
            )
            raise
        if rows:
            labelled.append((labels, targets))
    if not labelled:
        raise ValueError("The stream has no texts.")
    return collector.finish(), joined(labelled)


def _sample_weights(given: Any, rows: int) -> np.ndarray:
    if given is None:
        return np.ones(rows)
    weights = np.array(given, dtype=float)
    if weights.shape != (rows,):
        raise ValueError(f"sample_weight must have shape ({rows},), not {weights.shape}.")
    if not (sound := np.isfinite(weights) & (weights >= 0)).all():
        row = sound.argmin()
        raise ValueError(f"The sample_weight of row {row} is {weights[row]}, not 0 or more.")
    if not weights.any():
        raise ValueError("Every sample_weight is zero.")
    return weights


def read_matched(labels: Labels, data: tuple[Any, ...], memory: int) -> tuple[Labels, Part]:
    """New rows by a model's `labels`, which are followed by any that it lacks."""
    given, part = read_part(data, memory)
    labels, targets = labels.matched(given, part.targets)
    return labels, part._replace(targets=targets)


def class_weights(labels: Labels, training: Part, class_weight: Any) -> np.ndarray:
    if class_weight is None:
        return np.ones(len(labels.classes))
    if isinstance(class_weight, Mapping):
        if unknown := set(class_weight).difference(labels.names):
            listed = examples(sorted(unknown, key=repr))
            raise ValueError(f"class_weight has labels that the data lacks: {listed}.")
        weights = np.array([class_weight.get(name, 1) for name in labels.names], dtype=float)
        if not (np.isfinite(weights) & (weights > 0)).all():
            raise ValueError("Class weights must be positive.")
        return weights
    if class_weight != "balanced":
        raise ValueError(f"class_weight must be 'balanced' or a dict, not {class_weight!r}.")
    if labels.multi_label:
        totals = training.targets.T @ training.weights
    else:
        totals = np.bincount(training.targets, training.weights, len(labels.classes))
    return totals.mean() / np.where(totals > 0, totals, 1)


def check_classes(labels: Labels, part: Part) -> None:
    counts = labels.counts(part.targets)
    present = labels.names if labels.multi_label else labels.classes[counts > 0].tolist()
    if len(present) < 2:
        raise ValueError(
            f"There is only one class, {examples(present)}. A classifier needs two or more."
            if present
            else "No text has a label."
        )
    lone = labels.classes[counts == 1].tolist()
    if not labels.multi_label and len(lone) > max(
        _NEARLY_ALL * part.rows, _MIN_ROWS_TO_SUSPECT_IDS
    ):
        raise ValueError(
            f"Nearly every row has a label of its own, such as {lone[0]!r:.60}. "
            "These look like ids, measurements or texts, not classes."
        )
    if lone:
        warn(f"These classes have one row each, too few to learn or validate: {examples(lone)}.")


class Seen(NamedTuple):
    """What is known of the training texts. Only the digest of them all ever leaves the process."""

    digest: str
    prints: np.ndarray | None = None

    @classmethod
    def of(cls, prints: np.ndarray) -> "Seen":
        distinct = np.unique(prints).astype("<u8")
        return cls(hashlib.sha256(distinct.tobytes()).hexdigest(), distinct)

    def __reduce__(self) -> tuple[Any, ...]:
        return Seen, (self.digest,)

    def among(self, prints: np.ndarray, which: str) -> int | None:
        """How many of these texts were trained on, if that can be told."""
        if self.prints is not None:
            seen = int(np.isin(prints, self.prints).sum())
        elif Seen.of(prints).digest == self.digest:
            seen = len(prints)
        else:
            return None
        if seen:
            warn(
                f"{seen:,} of the {len(prints):,} {which} texts are also among the training "
                "texts, which flatters the model."
            )
        return seen
