"""What every model takes and gives, so that all share one path to train, evaluate and save."""

from typing import Any, ClassVar, NamedTuple, Protocol, Self

import numpy as np

from fastbow._engine import Documents
from fastbow._support.archive import State
from fastbow.classify._fitting.calibration import HeldOut
from fastbow.tokenizer import Tokenizer
from fastbow.vectorizer import Vectorizer, engine_of

COMMON_TERMS = 5000


class Model(Protocol):
    """Texts to scores."""

    thread_safe: ClassVar[bool]
    """Whether threads should score blocks at once."""

    @property
    def tokenizer(self) -> Tokenizer: ...

    def scores(self, texts: Documents) -> np.ndarray:
        """Float32, shape (texts, outputs). Takes one thread."""

    def contributions(self, text: str) -> tuple[list[str], np.ndarray]:
        """The words and phrases of a text, and what each adds to its scores: (terms, outputs)."""

    def common_terms(self) -> list[str]:
        """Frequent words and phrases of the training texts."""

    def unknown_share(self, texts: Documents) -> float:
        """The share of the texts' terms that the model has not learned."""

    def to_state(self) -> State: ...

    @classmethod
    def from_state(cls, state: State, outputs: int) -> Self:
        """Raises `ValueError` unless all arrays fit together."""


class Result(NamedTuple):
    """What a model's `train(recipe, split)` returns."""

    model: Model
    held_out: HeldOut
    facts: dict[str, Any]  # what a report may tell of the training, as JSON values


class WithVocabulary:
    """The part of `Model` that a vectorizer with a vocabulary answers."""

    vectorizer: Vectorizer

    @property
    def tokenizer(self) -> Tokenizer:
        return engine_of(self.vectorizer).settings.tokenizer

    def common_terms(self) -> list[str]:
        reserved = engine_of(self.vectorizer).settings.reserved
        return self.vectorizer.get_vocabulary()[len(reserved) : COMMON_TERMS]

    def unknown_share(self, texts: Documents) -> float:
        return float(self.vectorizer.statistics(texts).oov_rate)

    def known_terms(self, text: str) -> tuple[list[str], Any]:
        """The terms that a text has, in column order, and its row of features."""
        row, vocabulary = self.vectorizer.transform([text]), self.vectorizer.get_vocabulary()
        return [vocabulary[column] for column in row.indices], row
