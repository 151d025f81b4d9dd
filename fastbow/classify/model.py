"""What every model takes and gives, so that all share one path to train, evaluate and save."""

from collections.abc import Mapping
from typing import Any, ClassVar, NamedTuple, Protocol, Self

import numpy as np
import pyarrow as pa

from fastbow._support.archive import State
from fastbow._support.atomic import StrPath
from fastbow.vectorizer import Vectorizer


class Part(NamedTuple):
    """Rows to train or to validate on."""

    texts: pa.Array
    targets: np.ndarray
    weights: np.ndarray

    def where(self, mask: np.ndarray) -> "Part":
        return Part(self.texts.filter(mask), self.targets[mask], self.weights[mask])


class Recipe(NamedTuple):
    """The number of scores, the data's size and a sample of it, and `TextClassifier`'s arguments.

    Both are of all the rows, so that a model trained on a part makes the same choices.
    """

    outputs: int
    rows: int
    text_bytes: int
    sample: list[bytes]
    model: str
    tokenizer: Any
    ngrams: int | tuple[int, ...] | None
    max_tokens: int | None
    C: float
    epochs: int
    sequence_length: int | None
    embeddings: StrPath | None
    freeze_embeddings: bool
    seed: int
    progress: bool

    def tf_idf(self, **options: Any) -> Vectorizer:
        """Damped counts times idf, in rows of length 1. Unknown terms have no column."""
        usual = {"tokenizer": self.tokenizer, "ngrams": self.ngrams or 2, "progress": self.progress}
        weighting = {"output_mode": "tf_idf", "idf": "sklearn", "sublinear_tf": True, "norm": "l2"}
        return Vectorizer(**{**usual, **weighting, "oov": False, **options})


class Model(Protocol):
    """A vectorizer for words, and what turns its output into scores."""

    stops_early: ClassVar[bool]
    """Whether training itself needs the validation rows, so that they cannot be trained on."""

    vectorizer: Vectorizer
    facts: dict[str, Any]
    """What a report may tell of the training, as JSON values."""

    @classmethod
    def train(cls, recipe: Recipe, training: Part, validation: Part | None) -> Self: ...

    def scores(self, texts: Any) -> np.ndarray:
        """Logits, shape (texts, outputs)."""

    def contributions(self, text: str) -> tuple[list[str], np.ndarray]:
        """The words and phrases of a text, and what each adds to its scores: (terms, outputs)."""

    def to_state(self) -> State: ...

    @classmethod
    def from_state(cls, state: State) -> Self: ...


def nested(own: State, parts: Mapping[str, State]) -> State:
    """One state that holds others, which `inner` takes out again."""
    arrays = {
        f"{name}/{key}": array for name, part in parts.items() for key, array in part.arrays.items()
    }
    settings = {name: part.settings for name, part in parts.items()}
    return State({**own.settings, **settings}, {**own.arrays, **arrays})


def inner(state: State, name: str) -> State:
    prefix = f"{name}/"
    arrays = {k.removeprefix(prefix): v for k, v in state.arrays.items() if k.startswith(prefix)}
    return State(state.settings[name], arrays)


def known_terms(vectorizer: Vectorizer, text: str) -> tuple[list[str], Any]:
    """The terms that a text has, in column order, and its row of features."""
    row = vectorizer.transform([text])
    vocabulary = vectorizer.get_vocabulary()
    return [vocabulary[column] for column in row.indices], row
