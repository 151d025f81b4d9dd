"""TF-IDF n-grams into one hidden layer, trained with Keras."""

from dataclasses import dataclass, field
from typing import Any, ClassVar, Self

import numpy as np
from scipy.sparse import csr_array

from fastbow._engine import Engine
from fastbow._support.archive import State
from fastbow.classify.model import Part, Recipe, inner, known_terms, nested
from fastbow.classify.training import BATCH_SIZE, listed_weights, named_weights, train_network
from fastbow.vectorizer import Vectorizer, engine_of, vectorizer_of

_MAX_TOKENS = 100_000
_LEARNING_RATE = 0.002


@dataclass
class DenseModel:
    stops_early: ClassVar[bool] = True

    vectorizer: Vectorizer
    weights: list[np.ndarray]
    facts: dict[str, Any] = field(default_factory=dict)

    @classmethod
    def train(cls, recipe: Recipe, training: Part, validation: Part | None) -> Self:
        from fastbow.keras import batches, dense_head

        vectorizer = recipe.tf_idf(max_tokens=recipe.max_tokens or _MAX_TOKENS)
        vectorizer.fit(training.texts)

        def feed(part: Part, shuffle: bool) -> Any:
            return batches(
                None,
                vectorizer.transform(part.texts),
                part.targets,
                sample_weight=part.weights,
                batch_size=BATCH_SIZE,
                shuffle=shuffle,
                seed=recipe.seed,
            )

        head = dense_head(
            vectorizer.num_features,
            recipe.outputs,
            multi_label=training.targets.ndim == 2,
            learning_rate=_LEARNING_RATE,
            metrics=[],
            seed=recipe.seed,
        )
        held_out = None if validation is None else feed(validation, False)
        return cls(vectorizer, *train_network(head, recipe, feed(training, True), held_out))

    # Two matrix products need no Keras, which would take longer to start one than they take.
    def scores(self, texts: Any) -> np.ndarray:
        return self._output(self._hidden(self.vectorizer.transform(texts)))

    def _hidden(self, features: csr_array) -> np.ndarray:
        return features @ self.weights[0] + self.weights[1]

    def _output(self, hidden: np.ndarray) -> np.ndarray:
        return np.maximum(hidden, 0) @ self.weights[2] + self.weights[3]

    def contributions(self, text: str) -> tuple[list[str], np.ndarray]:
        """What the scores lose when each term is left out."""
        terms, row = known_terms(self.vectorizer, text)
        hidden = self._hidden(row)
        without = hidden - row.data[:, None] * self.weights[0][row.indices]
        return terms, self._output(hidden) - self._output(without)

    def to_state(self) -> State:
        own = State({}, named_weights(self.weights))
        return nested(own, {"vectorizer": engine_of(self.vectorizer).to_state()})

    @classmethod
    def from_state(cls, state: State) -> Self:
        return cls(
            vectorizer_of(Engine.from_state(inner(state, "vectorizer"))),
            listed_weights(state.arrays),
        )
