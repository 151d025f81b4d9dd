"""The feed: texts and labels, in memory or streamed, as the batches that `model.fit` takes."""

from fastbow.keras.feed.datasets import batches, tf_dataset
from fastbow.keras.feed.delivery import keras_input
from fastbow.keras.feed.epochs import Feed
from fastbow.keras.feed.layouts import BLOCK, PIECE
from fastbow.keras.feed.rows import INPUT, LABELS, WEIGHTS

__all__ = [
    "BLOCK",
    "INPUT",
    "LABELS",
    "PIECE",
    "WEIGHTS",
    "Feed",
    "batches",
    "keras_input",
    "tf_dataset",
]
