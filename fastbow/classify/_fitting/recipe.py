"""What a model is to be trained by, and on which rows."""

from typing import Any, NamedTuple

import numpy as np

from fastbow._support.atomic import StrPath
from fastbow.classify._data.folds import NEVER
from fastbow.classify._data.labels import as_matrix
from fastbow.classify._data.parts import Part
from fastbow.classify._data.rows import Resources
from fastbow.classify._data.text_store import TextStore
from fastbow.tokenizer import Tokenizer


class Recipe(NamedTuple):
    """`TextClassifier`'s arguments, checked, and the number of scores."""

    model: str
    tokenizer: Tokenizer
    ngrams: int | tuple[int, ...] | None
    characters: bool | tuple[int, ...] | None
    phrase_weight: float | None
    max_tokens: int | None
    C: float | None
    epochs: int
    sequence_length: int | None
    embeddings: StrPath | None
    freeze_embeddings: bool
    seed: int
    class_weights: np.ndarray
    outputs: int
    resources: Resources


class Split(NamedTuple):
    """The training rows, and either `folds` of them or `validation` rows that the user brought."""

    training: Part
    prints: np.ndarray
    folds: np.ndarray
    validation: Part | None

    def first_round(self) -> tuple["Split", Part]:
        """For a model that is trained once: the rows to train on, and to validate on, if any."""
        if self.validation is not None:
            return self, self.validation
        # A class that only the held rows have, such as the newest, would never be learned.
        targets, is_held = self.training.targets, self.folds == 0
        members = as_matrix(targets, targets.shape[1] if targets.ndim == 2 else targets.max() + 1)
        is_held &= ~(members @ ~(members.T @ ~is_held))
        rest, held = np.flatnonzero(~is_held), np.flatnonzero(is_held)
        kept = Split(self.training.take(rest), self.prints[rest], np.full(len(rest), NEVER), None)
        return kept, self.training.take(held)

    def distinct_texts(self) -> TextStore:
        """A word that is in two of these is no one text's secret."""
        first: Any = np.unique(self.prints, return_index=True)[1]
        return self.training.texts.take(np.sort(first))
