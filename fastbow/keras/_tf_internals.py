"""All that fastbow uses of TensorFlow's private names. Each has a test."""

from typing import Any

import tensorflow as tf
from tensorflow.python.eager.context import anonymous_name
from tensorflow.python.saved_model.save_context import in_save_context

__all__ = ["bare_variable", "forbid_saving", "in_save_context", "in_xla"]


def in_xla() -> bool:
    return tf.__internal__.get_enclosing_xla_context() is not None


def bare_variable(dtype: Any) -> Any:
    """A handle to a scalar. A distribution strategy would take charge of a `tf.Variable`."""
    return tf.raw_ops.VarHandleOp(dtype=dtype, shape=(), shared_name=anonymous_name())


def forbid_saving(reason: str) -> None:
    """Make `tf.saved_model.save` refuse the function that is being traced."""
    graph: Any = tf.compat.v1.get_default_graph()
    if hasattr(graph, "mark_as_unsaveable"):
        graph.mark_as_unsaveable(reason)
