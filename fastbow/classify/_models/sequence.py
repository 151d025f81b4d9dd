"""Models that read words in order: "embedding", "conv", "lstm" and "gru"."""

import functools
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np

from fastbow._engine import Documents, Ragged
from fastbow._support.archive import State
from fastbow._support.limits import MAX_SEQUENCE_LENGTH, one_of, whole_number
from fastbow._support.threads import lazy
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
from fastbow.classify._models.embeddings import starting_vectors
from fastbow.classify._models.loading import network_state, saved_vectorizer, saved_weights
from fastbow.classify._models.protocol import Result, WithVocabulary
from fastbow.vectorizer import Vectorizer

SEQUENCE_MODELS = ("embedding", "conv", "lstm", "gru")
_MAX_TOKENS = 20_000
_DIMENSIONS = 64
_LENGTH_PERCENTILE = 95
_MIN_DEFAULT_LENGTH = 64
_PREDICTION_BATCH_SIZE = 256
_UNKNOWN = 1
# 8, 12, 16, 24, 32, ...: few shapes for a backend to compile, and at most a third is padding.
_WIDTHS = np.sort(np.outer([8, 12], 2 ** np.arange(40)).ravel())


def train(recipe: Recipe, split: Split) -> Result:
    from fastbow.classify._models import networks
    from fastbow.keras.feed import keras_input

    split, validation = split.first_round()
    most = recipe.max_tokens or _MAX_TOKENS
    vectorizer = shared_vocabulary(recipe, split, max_tokens=most, output_mode="int", ragged=True)
    ids = vectorizer.transform(split.training.texts.whole())
    usual = int(np.percentile(np.diff(ids.row_splits), _LENGTH_PERCENTILE, method="higher"))
    length = int(recipe.sequence_length or max(usual, _MIN_DEFAULT_LENGTH))
    facts: dict[str, Any] = {"features": vectorizer.num_features, "sequence_length": length}

    vectors = None
    if recipe.embeddings is not None:
        vectors, facts["embedding_coverage"] = starting_vectors(
            recipe.embeddings, vectorizer, ids, recipe.seed
        )
    shape = (vectorizer.num_features, _DIMENSIONS) if vectors is None else vectors.shape
    network = networks.build(recipe.model, shape, recipe.outputs, recipe.seed)
    if vectors is not None:
        network.layers[0].set_weights([vectors])
        network.layers[0].trainable = not recipe.freeze_embeddings
    networks.compile_for(network, validation.targets.ndim == 2)

    def feed(part: Part, ids: Ragged) -> Any:
        columns = [
            each.astype("f") for each in (dense(part.targets), part.costs(recipe.class_weights))
        ]
        epoch = functools.lru_cache(2)(lambda n: _epoch(ids, columns, length, [recipe.seed, n]))
        return keras_input(len(epoch(0)), lambda n, index: epoch(n)[index], free_axes=2)

    held_texts = validation.texts.whole()
    held = feed(validation, vectorizer.transform(held_texts)) if validation.rows else None
    weights, curves = train_network(network, recipe, feed(split.training, ids), held)
    model = SequenceModel(for_one_thread(vectorizer), recipe.model, length, weights)
    return Result(model, HeldOut(model.scores(held_texts), *validation[1:]), facts | curves)


@dataclass
class SequenceModel(WithVocabulary):
    thread_safe: ClassVar[bool] = False  # Keras has threads of its own.

    vectorizer: Vectorizer
    kind: str
    length: int
    weights: list[np.ndarray]

    @lazy
    def _network(self) -> Any:
        from fastbow.classify._models import networks

        network = networks.build(self.kind, self.weights[0].shape, len(self.weights[-1]))
        network.set_weights(self.weights)
        return network

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_network"}

    def scores(self, texts: Documents) -> np.ndarray:
        return self._scores(self.vectorizer.transform(texts))

    def _scores(self, ids: Ragged) -> np.ndarray:
        order = np.arange(len(ids.row_splits) - 1)
        scores = np.empty((len(order), len(self.weights[-1])), dtype=np.float32)
        for rows, padded in _by_length(ids, self.length, order, _PREDICTION_BATCH_SIZE):
            scores[rows] = self._network.predict_on_batch(padded)
        return scores

    def cut_share(self, texts: Documents) -> float:
        """The share of words that lie past the length."""
        lengths = np.diff(self.vectorizer.transform(texts).row_splits)
        return float((lengths - self.length).clip(0).sum() / max(lengths.sum(), 1))

    def contributions(self, text: str) -> tuple[list[str], np.ndarray]:
        """What the scores lose when each word is left out."""
        ids = self.vectorizer.transform([text]).values[: self.length]
        words = np.unique(ids[ids != _UNKNOWN])
        variants = [ids, *(ids[ids != word] for word in words)]
        scores = self._scores(Ragged(np.concatenate(variants), np.cumsum([0, *map(len, variants)])))
        vocabulary = self.vectorizer.get_vocabulary()
        return [vocabulary[word] for word in words], scores[:1] - scores[1:]

    def to_state(self) -> State:
        return network_state(
            {"kind": self.kind, "length": self.length}, self.weights, self.vectorizer
        )

    @classmethod
    def from_state(cls, state: State, outputs: int) -> Self:
        vectorizer, kind = saved_vectorizer(state, "vectorizer", "int"), state.settings["kind"]
        one_of("the kind", kind, SEQUENCE_MODELS)
        length = whole_number("the length", state.settings["length"], 1, MAX_SEQUENCE_LENGTH)
        count = sum(name.startswith("weights-") for name in state.arrays)
        between = [state.arrays[f"weights-{index}"].shape for index in range(1, count - 1)]
        shapes = (vectorizer.num_features, None), *between, (outputs,)
        self = cls(vectorizer, kind, length, saved_weights(state, shapes))
        self._network  # noqa: B018  Keras checks the shapes between.
        return self


def _by_length(
    ids: Ragged, length: int, order: np.ndarray, batch_size: int
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Yield rows of like length, and their ids cut and padded.

    A text's padding depends on its own length alone, so its neighbours cannot change its scores.
    """
    lengths = np.minimum(np.diff(ids.row_splits), length)
    widths = np.minimum(_WIDTHS[np.searchsorted(_WIDTHS, lengths)], length)
    for width in np.unique(widths):
        alike = order[widths[order] == width]
        for rows in np.array_split(alike, -(-len(alike) // batch_size)):
            present = np.arange(width) < lengths[rows, None]
            padded = np.zeros(present.shape, dtype=np.int32)
            padded[:, 0] = _UNKNOWN  # For an empty text: the mean of no words is not a number.
            padded[present] = ids.values[(ids.row_splits[rows, None] + np.arange(width))[present]]
            yield rows, padded


def _epoch(ids: Ragged, columns: list[np.ndarray], length: int, seed: list[int]) -> list[Any]:
    random = np.random.default_rng(seed)
    batches = [
        (padded, *(column[rows] for column in columns))
        for rows, padded in _by_length(ids, length, random.permutation(len(columns[0])), BATCH_SIZE)
    ]
    return [batches[index] for index in random.permutation(len(batches))]
