"""All that fastbow uses of TensorFlow's private names. Each has a test."""

from typing import Any

import tensorflow as tf
from tensorflow.python.saved_model.save_context import in_save_context

__all__ = ["forbid_saving", "in_save_context", "in_xla"]


def in_xla() -> bool:
    return tf.__internal__.get_enclosing_xla_context() is not None


def forbid_saving(reason: str) -> None:
    """Make `tf.saved_model.save` refuse the function that is being traced."""
    graph: Any = tf.compat.v1.get_default_graph()
    if hasattr(graph, "mark_as_unsaveable"):
        graph.mark_as_unsaveable(reason)
