"""Models that read words in order: "embedding", "conv", "lstm" and "gru"."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, ClassVar, Self

import numpy as np
import pyarrow as pa

from fastbow._engine import Engine, Ragged
from fastbow._support.archive import State
from fastbow._support.progress import bar
from fastbow.classify.embeddings import starting_vectors
from fastbow.classify.model import Model, Part, Recipe, inner, nested
from fastbow.classify.training import BATCH_SIZE, listed_weights, named_weights, train_network
from fastbow.vectorizer import Vectorizer, engine_of, vectorizer_of

SEQUENCE_MODELS = ("embedding", "conv", "lstm", "gru")
_MAX_TOKENS = 20_000
_DIMENSIONS = 64
_LENGTH_PERCENTILE = 95
_MIN_DEFAULT_LENGTH = 64
_PREDICTION_BATCH_SIZE = 256
_UNKNOWN = 1
# 8, 12, 16, 24, 32, ...: few shapes for a backend to compile, and at most a third is padding.
_WIDTHS = np.sort(np.outer([8, 12], 2 ** np.arange(40)).ravel())


@dataclass
class SequenceModel:
    stops_early: ClassVar[bool] = True

    vectorizer: Vectorizer
    kind: str
    length: int
    weights: list[np.ndarray]
    facts: dict[str, Any] = field(default_factory=dict)

    @classmethod
    def train(cls, recipe: Recipe, training: Part, validation: Part | None) -> Self:
        from fastbow.classify import networks

        vectorizer = Vectorizer(
            tokenizer=recipe.tokenizer,
            max_tokens=recipe.max_tokens or _MAX_TOKENS,
            output_mode="int",
            ragged=True,
            progress=recipe.progress,
        )
        ids = vectorizer.fit_transform(training.texts)
        usual = int(np.percentile(np.diff(ids.row_splits), _LENGTH_PERCENTILE, method="higher"))
        length = int(recipe.sequence_length or max(usual, _MIN_DEFAULT_LENGTH))
        facts: dict[str, Any] = {"sequence_length": length}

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
        networks.compile_for(network, training.targets)

        def feed(part: Part, ids: Ragged) -> Any:
            return networks.Batches(lambda epoch: _epoch(part, ids, length, [recipe.seed, epoch]))

        held_out = validation and feed(validation, vectorizer.transform(validation.texts))
        weights, curves = train_network(network, recipe, feed(training, ids), held_out)
        return cls(vectorizer, recipe.model, length, weights, facts | curves)

    @cached_property
    def _network(self) -> Any:
        from fastbow.classify import networks

        network = networks.build(self.kind, self.weights[0].shape, len(self.weights[-1]))
        network.set_weights(self.weights)
        return network

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_network"}

    def scores(self, texts: Any) -> np.ndarray:
        return self._scores(self.vectorizer.transform(texts))

    def _scores(self, ids: Ragged) -> np.ndarray:
        order = np.arange(len(ids.row_splits) - 1)
        scores = np.empty((len(order), len(self.weights[-1])), dtype=np.float32)
        with bar(
            "Scoring", total=len(order), wanted=engine_of(self.vectorizer).settings.progress
        ) as shown:
            for rows, padded in _by_length(ids, self.length, order, _PREDICTION_BATCH_SIZE):
                scores[rows] = self._network.predict_on_batch(padded)
                shown.update(len(rows))
        return scores

    def contributions(self, text: str) -> tuple[list[str], np.ndarray]:
        """What the scores lose when each word is left out."""
        ids = self.vectorizer.transform([text]).values[: self.length]
        words = np.unique(ids[ids != _UNKNOWN])
        variants = [ids, *(ids[ids != word] for word in words)]
        scores = self._scores(Ragged(np.concatenate(variants), np.cumsum([0, *map(len, variants)])))
        vocabulary = self.vectorizer.get_vocabulary()
        return [vocabulary[word] for word in words], scores[:1] - scores[1:]

    def to_state(self) -> State:
        own = State({"kind": self.kind, "length": self.length}, named_weights(self.weights))
        return nested(own, {"vectorizer": engine_of(self.vectorizer).to_state()})

    @classmethod
    def from_state(cls, state: State) -> Self:
        vectorizer = vectorizer_of(Engine.from_state(inner(state, "vectorizer")))
        settings = state.settings
        return cls(vectorizer, settings["kind"], settings["length"], listed_weights(state.arrays))


def cut_share(model: Model, texts: pa.Array) -> float | None:
    """The share of words that lie past a sequence model's length."""
    if not isinstance(model, SequenceModel):
        return None
    lengths = np.diff(model.vectorizer.transform(texts).row_splits)
    return float((lengths - model.length).clip(0).sum() / max(lengths.sum(), 1))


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


def _epoch(part: Part, ids: Ragged, length: int, seed: list[int]) -> list[tuple[np.ndarray, ...]]:
    random = np.random.default_rng(seed)
    batches = [
        (padded, part.targets[rows].astype(np.float32), part.weights[rows].astype(np.float32))
        for rows, padded in _by_length(ids, length, random.permutation(len(part.texts)), BATCH_SIZE)
    ]
    # Keras takes a width for fixed if the first two batches share it: start with the two extremes.
    extremes = batches[:: max(len(batches) - 1, 1)]
    return extremes + [batches[i] for i in random.permutation(np.arange(1, len(batches) - 1))]
