"""All that fastbow uses of Keras's private names. Each has a test."""

import traceback
from typing import Any

import keras


class TextLayer(keras.layers.TextVectorization):
    """What Keras takes for its own layer, as in `FeatureSpace`, with none of that layer's parts."""

    def __init__(self, has_input_vocabulary: bool, **kwargs: Any) -> None:
        keras.layers.Layer.__init__(self, **kwargs)
        self._convert_input_args = False
        self._allow_non_tensor_positional_args = True
        self._has_input_vocabulary = has_input_vocabulary
        self.supports_jit = False

    def _lookup_tables(self) -> dict[str, Any]:
        """The tables that a SavedModel must hold."""
        raise NotImplementedError

    def _trackable_children(self, save_type: str = "checkpoint", **kwargs: Any) -> dict[str, Any]:
        # Older Keras looks for an export's tables among the children of a checkpoint.
        return {**super()._trackable_children(save_type, **kwargs), **self._lookup_tables()}

    def _stored_elsewhere(self, _: Any) -> None:
        """The config holds the vocabulary and the idf."""

    save_own_variables = load_own_variables = save_assets = load_assets = _stored_elsewhere


def was_given_vocabulary(layer: keras.layers.TextVectorization) -> bool:
    return layer._has_input_vocabulary


def lookup_of(layer: keras.layers.TextVectorization) -> tuple[Any, Any]:
    """A stock layer's table of terms, and the variable that holds its idf if it has one."""
    return layer._lookup_layer.lookup_table, getattr(layer._lookup_layer, "idf_weights", None)


def adam_moments(adam: keras.optimizers.Adam, variable: Any) -> tuple[Any, Any]:
    index = place_of(adam, variable)
    return adam._momentums[index], adam._velocities[index]


def place_of(optimizer: keras.optimizers.Optimizer, variable: Any) -> int:
    """Where `variable` stood in the list that the optimizer was built for."""
    return optimizer._get_variable_index(variable)


def compile_arguments(model: keras.Model) -> dict[str, Any]:
    """As `get_compile_config`, which on any backend takes seconds to import TensorFlow."""
    return model._compile_config.config


def is_exporting_to_onnx() -> bool:
    """That exporter traces as any caller would, so only the stack gives it away."""
    modules = (frame.f_globals.get("__name__", "") for frame, _ in traceback.walk_stack(None))
    return any(name.startswith(("keras.src.export.onnx", "tf2onnx.")) for name in modules)
