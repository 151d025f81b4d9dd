"""What to know about a corpus before training on it."""

from typing import Any

import numpy as np

from fastbow._engine import Documents, located
from fastbow.classify._data.folds import fingerprints
from fastbow.classify._data.labels import Labels, Targets, as_matrix, combinations, read_labels
from fastbow.classify._data.text_store import TextStore
from fastbow.vectorizer import Vectorizer

_VOCABULARY_SIZES = (100, 1000, 5000, 20_000, 100_000)
_MAX_TERMS = 100_000
_GIVEAWAY_PRECISION = 0.98
_GIVEAWAY_RECALL = 0.5
_GIVEAWAY_MIN_TEXTS = 5


def inspect(texts: Any, y: Any = None, splits: list[str | None] | None = None) -> dict[str, Any]:
    """Lengths, vocabulary coverage, duplicates, and with labels `y`, classes and giveaways."""
    texts = located(texts)
    vectorizer = Vectorizer(oov=False).fit(texts)
    statistics = vectorizer.statistics(texts)
    prints = fingerprints(TextStore.of(texts))
    found: dict[str, Any] = {
        "rows": texts.rows,
        "length_percentiles": statistics.length_percentiles,
        "distinct_words": vectorizer.num_features,
        "coverage": {
            n: share for n, share in statistics.coverage.items() if n in _VOCABULARY_SIZES
        },
        "duplicates": len(prints) - len(np.unique(prints)),
    }
    if splits is not None:
        names, counts = np.unique(list(map(str, splits)), return_counts=True)
        found["splits"] = dict(zip(names.tolist(), counts.tolist(), strict=True))
        found["texts_in_several_splits"] = _disagreeing(prints, splits)
    if y is not None:
        labels, targets = read_labels(y)
        sizes = labels.counts(targets)
        found["texts_with_conflicting_labels"] = _disagreeing(prints, combinations(targets))
        found["classes"] = [
            {"label": labels.names[i], "rows": int(sizes[i])}
            for i in np.argsort(-sizes, kind="stable")
        ]
        found["giveaways"] = _giveaways(texts, labels, targets)
    return found


def _disagreeing(prints: np.ndarray, values: list[Any]) -> int:
    """The number of distinct texts whose copies differ in their value."""
    pairs = set(zip(prints.tolist(), values, strict=True))
    copies = np.unique(
        np.array([text for text, _ in pairs], dtype=prints.dtype), return_counts=True
    )[1]
    return int((copies > 1).sum())


def _giveaways(texts: Documents, labels: Labels, targets: Targets) -> list[dict[str, Any]]:
    """For each class, the best term that is in most of its texts and in hardly any others."""
    vectorizer = Vectorizer(ngrams=2, max_tokens=_MAX_TERMS, output_mode="multi_hot", oov=False)
    present = vectorizer.fit_transform(texts)
    together = (as_matrix(targets, len(labels.classes)).T.astype(np.float32) @ present).tocoo()
    holders, class_sizes = present.sum(axis=0)[together.col], labels.counts(targets)[together.row]
    precision, recall = together.data / holders, together.data / class_sizes
    # In a class that is nearly everything, every common word would qualify.
    recall_elsewhere = (holders - together.data) / np.maximum(texts.rows - class_sizes, 1)
    telling = np.flatnonzero(
        (precision >= _GIVEAWAY_PRECISION)
        & (recall >= _GIVEAWAY_RECALL)
        & (recall_elsewhere <= 1 - _GIVEAWAY_PRECISION)
        & (together.data >= _GIVEAWAY_MIN_TEXTS)
    )
    vocabulary, names = vectorizer.get_vocabulary(), labels.names
    best: dict[int, dict[str, Any]] = {}
    for i in sorted(
        telling, key=lambda i: (-precision[i] * recall[i], -len(vocabulary[together.col[i]]))
    ):
        entry = {"label": names[together.row[i]], "term": vocabulary[together.col[i]]}
        best.setdefault(
            together.row[i], entry | {"precision": float(precision[i]), "recall": float(recall[i])}
        )
    return list(best.values())
