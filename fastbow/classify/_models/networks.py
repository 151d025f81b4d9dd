"""The Keras side of the sequence models, of stock layers."""

import itertools
from typing import Any

from fastbow._support.extras import require

require("keras", extra="train")

import keras  # noqa: E402
from keras import layers  # noqa: E402

_UNITS = 64
_FILTERS = 128
_FILTER_WORDS = 3
_DROPOUT = 0.5
_LEARNING_RATE = 0.003


def build(kind: str, shape: tuple[int, ...], outputs: int, seed: int = 0) -> keras.Model:
    """Word ids to logits. `shape` is that of the embedding: (words, dimensions)."""
    seeds = itertools.count(seed)

    def kernel() -> dict[str, Any]:
        return {"kernel_initializer": keras.initializers.GlorotUniform(seed=next(seeds))}

    start = keras.initializers.RandomUniform(seed=next(seeds))
    stack = [layers.Embedding(*shape, start, mask_zero=kind == "embedding")]
    if kind == "embedding":
        stack.append(layers.GlobalAveragePooling1D())
    elif kind == "conv":
        stack.append(
            layers.Conv1D(_FILTERS, _FILTER_WORDS, padding="same", activation="relu", **kernel())
        )
    else:
        recurrent = {"lstm": layers.LSTM, "gru": layers.GRU}[kind]
        loop = keras.initializers.Orthogonal(seed=next(seeds))
        stack.append(
            recurrent(_UNITS, return_sequences=True, recurrent_initializer=loop, **kernel())
        )
    if kind != "embedding":
        stack.append(layers.GlobalMaxPooling1D())
    stack += [layers.Dropout(_DROPOUT, seed=next(seeds)), layers.Dense(outputs, **kernel())]
    return keras.Sequential([keras.Input((None,), dtype="int32"), *stack], name=kind)


def compile_for(network: keras.Model, multi_label: bool) -> None:
    sigmoids = multi_label or network.output_shape[-1] == 1
    loss = (
        keras.losses.BinaryCrossentropy if sigmoids else keras.losses.SparseCategoricalCrossentropy
    )
    network.compile(keras.optimizers.Adam(_LEARNING_RATE), loss(from_logits=True))
