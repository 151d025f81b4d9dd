"""Keras on any backend: a drop-in text layer, sparse input pipelines and a fast dense head."""

from fastbow._support.extras import require

require("keras", extra="train")

from fastbow.keras.adam import FusedAdam  # noqa: E402
from fastbow.keras.datasets import batches, tf_dataset  # noqa: E402
from fastbow.keras.head import SparseDense, dense_head, sparse_input  # noqa: E402
from fastbow.keras.layer import TextVectorization  # noqa: E402

__all__ = [
    "FusedAdam",
    "SparseDense",
    "TextVectorization",
    "batches",
    "dense_head",
    "sparse_input",
    "tf_dataset",
]
