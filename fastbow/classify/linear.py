"""The default model: linear support vector machines on n-grams.

One machine sees TF-IDF of word n-grams and, within a size budget, of character n-grams. For two
classes its scores are averaged with those of a second, which sees the word n-grams that are
present, each scaled by its naive Bayes log-count ratio (Wang and Manning 2012).
"""

from dataclasses import dataclass, field, replace
from typing import Any, ClassVar, Self

import numpy as np
import scipy.sparse
from scipy.sparse import csr_array
from sklearn.utils.sparsefuncs_fast import inplace_csr_row_normalize_l2

from fastbow._engine import Engine
from fastbow._support.allocation import release_freed_memory
from fastbow._support.archive import State
from fastbow.classify.machines import fit_machines
from fastbow.classify.model import Part, Recipe, inner, known_terms, nested
from fastbow.tokenizer import Tokenizer
from fastbow.vectorizer import Vectorizer, engine_of, vectorizer_of

# Past this much text, characters cost more time than they add accuracy.
_CHARACTER_BUDGET_BYTES = 4_000_000
_CHARACTER_NGRAMS = (2, 4)  # On validation rows, width 3 adds nothing to these.
_MIN_ROWS_TO_DROP_RARE_TERMS = 1000
_MAX_WEIGHTS = 2**25  # For each vectorizer: many classes leave room for fewer terms.
_LARGE_BYTES = 8_000_000  # From here on, memory is worth the time of freeing it.
_FEW_LONG_WORDS = 0.1


@dataclass
class LinearModel:
    """scores = TF-IDF @ weights + bias, plus for two classes, scaled presence @ ratio_weights."""

    stops_early: ClassVar[bool] = False

    vectorizer: Vectorizer
    characters: Vectorizer | None
    weights: np.ndarray
    """Shape (word terms + character terms, outputs)."""
    bias: np.ndarray
    ratios: np.ndarray | None = None
    ratio_weights: np.ndarray | None = None
    facts: dict[str, Any] = field(default_factory=dict)

    @classmethod
    def train(cls, recipe: Recipe, training: Part, validation: Part | None) -> Self:
        texts, targets, row_weights = training
        room = _MAX_WEIGHTS // recipe.outputs
        min_df = 2 if recipe.rows >= _MIN_ROWS_TO_DROP_RARE_TERMS else 1
        vectorizer = recipe.tf_idf(min_df=min_df, max_tokens=recipe.max_tokens or room)
        is_large = recipe.text_bytes > _LARGE_BYTES
        if is_large:
            release_freed_memory()
        features = words = vectorizer.fit_transform(texts)
        if not words.nnz:
            raise ValueError("The training texts have no words to learn from.")
        if is_large:
            vectorizer = _without_tables(vectorizer)
        tokenizer, characters = engine_of(vectorizer).settings.tokenizer, None
        affordable = tokenizer.split == "words" and recipe.text_bytes <= _CHARACTER_BUDGET_BYTES
        if affordable and _has_long_words(tokenizer, recipe.sample):
            characters = recipe.tf_idf(
                tokenizer=replace(tokenizer, split="characters_within_words"),
                ngrams=_CHARACTER_NGRAMS,
                min_df=min_df,
                max_tokens=recipe.max_tokens or room,
            )
            features = scipy.sparse.hstack([words, characters.fit_transform(texts)], format="csr")

        # Rows of words and characters have twice the squared length, so half the C fits alike.
        C = recipe.C / 2 if characters else recipe.C
        weights, bias = fit_machines(features, targets, row_weights, C, recipe)
        if recipe.outputs > 1:
            return cls(vectorizer, characters, weights, bias)
        words.data[:] = 1
        ratios = _log_count_ratios(words, targets)
        _scale_presence(words, ratios)
        ratio_weights, ratio_bias = fit_machines(words, targets, row_weights, recipe.C, recipe)
        return cls(vectorizer, characters, weights, bias + ratio_bias, ratios, ratio_weights)

    def scores(self, texts: Any) -> np.ndarray:
        words = self.vectorizer.transform(texts)
        scores = words @ self.weights[: words.shape[1]] + self.bias
        if self.characters:
            scores += self.characters.transform(texts) @ self.weights[words.shape[1] :]
        if self.ratios is not None:
            _scale_presence(words, self.ratios)
            scores += words @ self.ratio_weights
        return scores

    def contributions(self, text: str) -> tuple[list[str], np.ndarray]:
        """These add up, with the bias, to the scores."""
        terms, words = known_terms(self.vectorizer, text)
        pushes = words.data[:, None] * self.weights[words.indices]
        if self.ratios is not None and self.ratio_weights is not None:
            _scale_presence(words, self.ratios)
            pushes += words.data[:, None] * self.ratio_weights[words.indices]
        by_term = dict(zip(terms, pushes, strict=True))
        if self.characters:
            # A character n-gram's push is shared among the words that hold it.
            spelled = sorted(set(engine_of(self.vectorizer).settings.tokenizer.tokenize(text)))
            holds = (self.characters.transform(spelled) != 0).astype(np.float32)
            shares = self.characters.transform([text]).toarray() / holds.sum(axis=0).clip(1)
            word_pushes = holds.multiply(shares) @ self.weights[words.shape[1] :]
            for word, push in zip(spelled, word_pushes, strict=True):
                by_term[word] = by_term.get(word, 0) + push
        return list(by_term), np.reshape(list(by_term.values()), (-1, len(self.bias)))

    def to_state(self) -> State:
        arrays = {
            name: value for name, value in vars(self).items() if isinstance(value, np.ndarray)
        }
        vectorizers = {"vectorizer": self.vectorizer, "characters": self.characters}
        return nested(
            State({}, arrays), {k: engine_of(v).to_state() for k, v in vectorizers.items() if v}
        )

    @classmethod
    def from_state(cls, state: State) -> Self:
        vectorizer, characters = (
            vectorizer_of(Engine.from_state(inner(state, name))) if name in state.settings else None
            for name in ("vectorizer", "characters")
        )
        if vectorizer is None:
            raise ValueError("the vectorizer is missing")
        arrays = state.arrays
        ratios = (arrays["ratios"], arrays["ratio_weights"]) if "ratios" in arrays else (None, None)
        return cls(vectorizer, characters, arrays["weights"], arrays["bias"], *ratios)


def _has_long_words(tokenizer: Tokenizer, sample: list[bytes]) -> bool:
    """Where each character is a word, as in Chinese, character n-grams only repeat the words."""
    words = tokenizer.tokenize(b" ".join(sample))
    return sum(len(word) > 1 for word in words) >= _FEW_LONG_WORDS * len(words)


def _without_tables(vectorizer: Vectorizer) -> Vectorizer:
    """The same vocabulary. Its lookup tables are built again once the solver's memory is free."""
    return vectorizer_of(engine_of(vectorizer).copy())


def _log_count_ratios(present: csr_array, targets: np.ndarray) -> np.ndarray:
    first, second = (present.T @ (targets == side) + 1 for side in (0, 1))
    return np.log((second / second.sum()) / (first / first.sum())).astype(np.float32)


def _scale_presence(words: csr_array, ratios: np.ndarray) -> None:
    """Overwrite each value with its term's ratio, in rows of length 1."""
    words.data[:] = ratios.take(words.indices)
    inplace_csr_row_normalize_l2(words)
