"""Keras's own layer: reading one, making one, and standing in for ours."""

import functools
from typing import Any

import keras
import numpy as np

from fastbow._engine import encode, reserved_tokens
from fastbow._support.extras import require
from fastbow.keras.outputs import Format, one_hot


def config_of(layer: keras.layers.TextVectorization) -> dict[str, Any]:
    """A stock layer's arguments, with its vocabulary whether given or learned."""
    lookup = layer._lookup_layer
    config = layer.get_config() | {"has_input_vocabulary": layer._has_input_vocabulary}
    if lookup.lookup_table.size() == 0:
        return config
    # `get_vocabulary` drops trailing NULs, and fails on invalid UTF-8.
    terms, ids = (tensor.numpy() for tensor in lookup.lookup_table.export())
    config["vocabulary"] = [*reserved_tokens(lookup.output_mode), *terms[np.argsort(ids)]]
    if lookup.output_mode == "tf_idf":
        config["idf_weights"] = lookup.idf_weights.numpy()[: len(config["vocabulary"])]
    return config


def from_config(config: dict[str, Any]) -> keras.layers.TextVectorization:
    require("tensorflow", extra="train")
    # Keras's sparse output fails in these modes.
    config = config | {
        "sparse": config["sparse"] and config["output_mode"] not in ("tf_idf", "one_hot")
    }
    del config["has_input_vocabulary"]
    if config["vocabulary"] is not None:
        # An object array, because NumPy's own strings drop trailing NULs.
        config["vocabulary"] = np.array([_exact(term) for term in config["vocabulary"]], object)
    return keras.layers.TextVectorization(**config)


def _exact(term: str) -> str | bytes:
    encoded = encode(term)
    return term if encoded.decode(errors="replace") == term else encoded


def is_exporting() -> bool:
    if keras.backend.backend() != "tensorflow":
        return False
    from tensorflow.python.saved_model.save_context import in_save_context

    return in_save_context()


class Twin:
    """Does the layer's work in TensorFlow operations, for a graph that has no use for a callback.

    It is a plain object so that Keras does not find the stock layer and write it to `.keras` files.
    """

    def __init__(self, config: dict[str, Any]) -> None:
        self._config = config
        if config["output_mode"] == "one_hot":
            # Keras's one-hot rows fail on lengths that a graph does not know, so it gives ids.
            self._config = config | {
                "output_mode": "int",
                "vocabulary": ["", *config["vocabulary"]],
                "max_tokens": None,
                "pad_to_max_tokens": False,
                "ragged": not config["sparse"],
                "sparse": False,
            }

    @functools.cached_property
    def _layer(self) -> keras.layers.TextVectorization:
        import tensorflow as tf

        with tf.init_scope():
            return from_config(self._config)

    def table(self) -> Any:
        return self._layer._lookup_layer.lookup_table

    def __call__(self, inputs: Any, form: Format) -> Any:
        import tensorflow as tf

        outputs = self._layer.call(inputs)
        if form.mode == "one_hot":
            return one_hot(
                outputs[..., 0] if form.one_term and outputs.shape.rank else outputs, form
            )
        outputs = tf.cast(outputs, form.dtype)
        return tf.sparse.from_dense(outputs) if form.sparse and form.mode == "tf_idf" else outputs
