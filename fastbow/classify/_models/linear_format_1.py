"""The linear model of files in format 1, which has vocabularies and a weight for every class."""

from dataclasses import dataclass
from typing import ClassVar, Self

import numpy as np
from scipy.sparse import csr_array

from fastbow._engine import Documents
from fastbow._support.archive import State
from fastbow.classify._data.states import checked, nested
from fastbow.classify._models.linear import credit_words
from fastbow.classify._models.loading import saved_vectorizer
from fastbow.classify._models.protocol import WithVocabulary
from fastbow.vectorizer import Vectorizer, engine_of


@dataclass
class Format1Model(WithVocabulary):
    """scores = TF-IDF @ weights + bias, plus for two classes, scaled presence @ ratio_weights."""

    thread_safe: ClassVar[bool] = True

    vectorizer: Vectorizer
    characters: Vectorizer | None
    weights: np.ndarray  # (word terms + character terms, outputs)
    bias: np.ndarray
    ratios: np.ndarray | None = None
    ratio_weights: np.ndarray | None = None

    def scores(self, texts: Documents) -> np.ndarray:
        words = self.vectorizer.transform(texts)
        scores = words @ self.weights[: words.shape[1]] + self.bias
        if self.characters:
            scores += self.characters.transform(texts) @ self.weights[words.shape[1] :]
        if self.ratios is not None:
            scores += _scaled_presence(words, self.ratios) @ self.ratio_weights
        return scores

    def contributions(self, text: str) -> tuple[list[str], np.ndarray]:
        terms, words = self.known_terms(text)
        found = words.data[:, None] * self.weights[words.indices]
        if self.ratios is not None and self.ratio_weights is not None:
            presence = _scaled_presence(words, self.ratios).data
            found += presence[:, None] * self.ratio_weights[words.indices]
        pushes = dict(zip(terms, found, strict=True))
        if self.characters:
            spell, weights = self.characters.transform, self.weights[words.shape[1] :]
            credit_words(pushes, text, self.tokenizer, spell, weights)
        return list(pushes), np.reshape(list(pushes.values()), (-1, len(self.bias)))

    def to_state(self) -> State:
        parts = vars(self).items()
        return nested(
            State({}, {name: part for name, part in parts if isinstance(part, np.ndarray)}),
            {
                name: engine_of(part).to_state()
                for name, part in parts
                if isinstance(part, Vectorizer)
            },
        )

    @classmethod
    def from_state(cls, state: State, outputs: int) -> Self:
        vectorizer, characters = saved_vectorizer(state, "vectorizer", "tf_idf"), None
        terms = words = vectorizer.num_features
        if "characters" in state.settings:
            characters = saved_vectorizer(state, "characters", "tf_idf")
            terms += characters.num_features
        shapes = {"weights": (terms, outputs), "bias": (outputs,)}
        if outputs == 1:
            shapes |= {"ratios": (words,), "ratio_weights": (words, 1)}
        arrays = (
            checked(state.arrays[name], np.floating, *shape) for name, shape in shapes.items()
        )
        return cls(vectorizer, characters, *arrays)


def _scaled_presence(words: csr_array, ratios: np.ndarray) -> csr_array:
    """Each term's ratio, in rows of length 1."""
    scaled = csr_array((ratios[words.indices], words.indices, words.indptr), words.shape)
    lengths = np.sqrt(scaled.astype(np.float64).power(2).sum(axis=1))
    scaled.data /= np.where(lengths, lengths, 1).repeat(np.diff(words.indptr))
    return scaled
