"""Keras's own layer: reading one, and making one."""

from typing import Any

import keras
import numpy as np

from fastbow._engine import encode, reserved_tokens
from fastbow._support.extras import require
from fastbow.keras._keras_internals import lookup_of, was_given_vocabulary


def config_of(layer: keras.layers.TextVectorization) -> dict[str, Any]:
    """A stock layer's arguments, with its vocabulary whether given or learned."""
    table, idf = lookup_of(layer)
    config = layer.get_config() | {"has_input_vocabulary": was_given_vocabulary(layer)}
    if table.size() == 0:
        return config
    # `get_vocabulary` drops trailing NULs, and fails on invalid UTF-8.
    terms, ids = (tensor.numpy() for tensor in table.export())
    config["vocabulary"] = [*reserved_tokens(config["output_mode"]), *terms[np.argsort(ids)]]
    if config["output_mode"] == "tf_idf":
        config["idf_weights"] = idf.numpy()[: len(config["vocabulary"])]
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
