"""The head: a wide first layer for sparse batches, its optimizers, and a model made of them."""

from fastbow.keras.head.adam import FusedAdam, LazyAdam
from fastbow.keras.head.model import DenseHead, dense_head
from fastbow.keras.head.sparse_dense import SparseDense, sparse_input

__all__ = ["DenseHead", "FusedAdam", "LazyAdam", "SparseDense", "dense_head", "sparse_input"]
