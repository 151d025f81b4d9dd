"""The feed: texts and labels, in memory or streamed, as the batches that `model.fit` takes."""

from fastbow.keras.feed.datasets import batches, tf_dataset
from fastbow.keras.feed.delivery import keras_input
from fastbow.keras.feed.epochs import Feed
from fastbow.keras.feed.in_memory import INPUT, LABELS, WEIGHTS
from fastbow.keras.feed.sparse_forms import BLOCK, PIECE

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
