"""TF-IDF n-grams into one hidden layer, trained with Keras."""

from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np
from scipy.sparse import csr_array

from fastbow._engine import Documents
from fastbow._support.archive import State
from fastbow.classify._data.labels import dense
from fastbow.classify._data.parts import Part
from fastbow.classify._fitting.calibration import HeldOut
from fastbow.classify._fitting.keras_loop import (
    BATCH_SIZE,
    for_one_thread,
    shared_vocabulary,
    train_network,
)
from fastbow.classify._fitting.recipe import Recipe, Split
from fastbow.classify._models.loading import network_state, saved_vectorizer, saved_weights
from fastbow.classify._models.protocol import Result, WithVocabulary
from fastbow.vectorizer import Vectorizer

_MAX_TOKENS = 100_000
_LEARNING_RATE = 0.002
_TF_IDF = {"output_mode": "tf_idf", "idf": "sklearn", "sublinear_tf": True, "norm": "l2"}


def train(recipe: Recipe, split: Split) -> Result:
    from fastbow.keras import batches, dense_head

    split, validation = split.first_round()
    options = {"ngrams": recipe.ngrams or 2, "max_tokens": recipe.max_tokens or _MAX_TOKENS}
    vectorizer = shared_vocabulary(recipe, split, oov=False, **options, **_TF_IDF)
    if not vectorizer.num_features:  # Keras needs a column.
        vectorizer = shared_vocabulary(recipe, split, oov=True, **options, **_TF_IDF)

    def feed(part: Part, shuffle: bool) -> Any:
        return batches(
            None,
            vectorizer.transform(part.texts.whole()),
            dense(part.targets),
            sample_weight=part.costs(recipe.class_weights),
            batch_size=BATCH_SIZE,
            shuffle=shuffle,
            seed=recipe.seed,
        )

    head = dense_head(
        vectorizer.num_features,
        recipe.outputs,
        multi_label=validation.targets.ndim == 2,
        learning_rate=_LEARNING_RATE,
        metrics=[],
        seed=recipe.seed,
    )
    held = feed(validation, False) if validation.rows else None
    weights, facts = train_network(head, recipe, feed(split.training, True), held)
    model = DenseModel(for_one_thread(vectorizer), weights)
    held_out = HeldOut(model.scores(validation.texts.whole()), *validation[1:])
    return Result(model, held_out, {"features": vectorizer.num_features, **facts})


@dataclass
class DenseModel(WithVocabulary):
    """Two matrix products need no Keras, which would take longer to start one than they take."""

    thread_safe: ClassVar[bool] = True

    vectorizer: Vectorizer
    weights: list[np.ndarray]

    def scores(self, texts: Documents) -> np.ndarray:
        return self._output(self._hidden(self.vectorizer.transform(texts)))

    def _hidden(self, features: csr_array) -> np.ndarray:
        return features @ self.weights[0] + self.weights[1]

    def _output(self, hidden: np.ndarray) -> np.ndarray:
        return np.maximum(hidden, 0) @ self.weights[2] + self.weights[3]

    def contributions(self, text: str) -> tuple[list[str], np.ndarray]:
        """What the scores lose when each term is left out."""
        terms, row = self.known_terms(text)
        hidden = self._hidden(row)
        without = hidden - row.data[:, None] * self.weights[0][row.indices]
        return terms, self._output(hidden) - self._output(without)

    def to_state(self) -> State:
        return network_state({}, self.weights, self.vectorizer)

    @classmethod
    def from_state(cls, state: State, outputs: int) -> Self:
        vectorizer = saved_vectorizer(state, "vectorizer", "tf_idf")
        units = len(state.arrays["weights-1"])
        shapes = (vectorizer.num_features, units), (units,), (units, outputs), (outputs,)
        return cls(vectorizer, saved_weights(state, shapes))
