"""Keras on any backend: a drop-in text layer, a feed of sparse batches and a fast dense head."""

from fastbow._support.extras import require

require("keras", extra="train")

from fastbow.keras.feed import batches, tf_dataset  # noqa: E402
from fastbow.keras.head import (  # noqa: E402
    DenseHead,
    FusedAdam,
    LazyAdam,
    SparseDense,
    dense_head,
    sparse_input,
)
from fastbow.keras.layer import TextVectorization  # noqa: E402

__all__ = [
    "DenseHead",
    "FusedAdam",
    "LazyAdam",
    "SparseDense",
    "TextVectorization",
    "batches",
    "dense_head",
    "sparse_input",
    "tf_dataset",
]

for _name in __all__:  # Pickles and saved models name this module, wherever the code moves.
    globals()[_name].__module__ = __name__
