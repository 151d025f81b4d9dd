"""A dense head whose wide first layer reads sparse batches."""

from collections.abc import Sequence
from typing import Any

import keras
from keras import ops

from fastbow.keras import blocks
from fastbow.keras.adam import FusedAdam
from fastbow.keras.model import SIGMOID_LOSS, SOFTMAX_LOSS, DenseHead


def sparse_input(num_features: int) -> tuple[keras.KerasTensor, ...]:
    """The `keras.Input` of a functional model that is fed by `batches`."""
    return (
        keras.Input((num_features, 0), dtype="int32"),
        keras.Input((), dtype="int32"),
        keras.Input((blocks.BLOCK,), dtype="int32"),
        keras.Input((blocks.BLOCK,), dtype="float32"),
    )


@keras.saving.register_keras_serializable(package="fastbow")
class SparseDense(keras.layers.Dense):
    """`keras.layers.Dense`, with the same arguments and weights, for the input of `batches`.

    It runs on every backend, with or without XLA. It also takes what `Dense` takes.
    """

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.input_spec = None
        self.supports_masking = False

    def build(self, input_shape: Any) -> None:
        super().build(_matrix_shape(input_shape))
        self.input_spec = None

    def compute_output_shape(self, input_shape: Any) -> tuple[int | None, ...]:
        return super().compute_output_shape(_matrix_shape(input_shape))

    def call(self, inputs: Any, training: bool | None = None) -> Any:
        is_blocks = isinstance(inputs, tuple | list)
        width = inputs[0].shape[1] if is_blocks else inputs.shape[-1]
        if width != self.kernel.shape[0]:
            raise ValueError(
                f"This layer was built for {self.kernel.shape[0]} features, and the batch has "
                f"{width}. Build the model with the `num_features` of the same vectorizer."
            )
        if not is_blocks:
            _refuse_compiled_sparse_tensor(inputs)
            return super().call(inputs)
        outputs = blocks.multiply(inputs, self.kernel)
        return self.activation(outputs if self.bias is None else ops.add(outputs, self.bias))


def _matrix_shape(input_shape: Any) -> tuple[int | None, ...]:
    is_blocks = isinstance(input_shape[0], tuple | list)
    return tuple(input_shape[0][:2] if is_blocks else input_shape)


def _refuse_compiled_sparse_tensor(inputs: Any) -> None:
    if keras.backend.backend() == "tensorflow":
        import tensorflow as tf

        is_compiled = tf.__internal__.get_enclosing_xla_context() is not None
        refused = is_compiled and isinstance(inputs, tf.SparseTensor)
    else:
        refused = hasattr(inputs, "nse")  # JAX's sparse arrays.
    if refused:
        raise ValueError(
            "XLA would compile again for each sparse tensor. Feed this model with "
            "`fastbow.keras.batches`, which takes the same arguments as `tf_dataset`."
        )


def dense_head(
    num_features: int,
    num_classes: int,
    *,
    units: int | Sequence[int] = 64,
    dropout: float = 0.5,
    activation: Any = "relu",
    multi_label: bool = False,
    learning_rate: Any = 0.001,
    kernel_regularizer: Any = None,
    metrics: Sequence[Any] | None = None,
    seed: int | None = None,
) -> keras.Model:
    """Return a built and compiled classifier for `model.fit(batches(...))`.

    Args:
        num_features: the vectorizer's `num_features`.
        num_classes: the width of the output. Labels are class numbers from 0, and the output is a
            softmax. With 1, labels are 0 or 1 and the output is a sigmoid.
        units: the width of the hidden layer, or of each of several. `()` gives a linear model.
        dropout: the rate after each hidden layer.
        activation: that of the hidden layers.
        multi_label: labels are rows of `num_classes` zeros and ones, with a sigmoid for each.
        learning_rate: Adam's rate, or a schedule.
        kernel_regularizer: that of every layer.
        metrics: by default, accuracy (of each label, with `multi_label`).
        seed: fixes the first weights and the dropout.
    """
    if num_features < 1 or num_classes < 1:
        raise ValueError(
            f"num_features and num_classes must be at least 1, not {num_features}, {num_classes}."
        )
    is_sigmoid = multi_label or num_classes == 1
    hidden = list(units) if isinstance(units, Sequence) else [units]
    layers: list[keras.Layer] = []

    def next_seed() -> int | None:
        return None if seed is None else seed + len(layers)

    def add_dense(width: int, activation: Any) -> None:
        layers.append(
            (keras.layers.Dense if layers else SparseDense)(
                width,
                activation,
                kernel_initializer=keras.initializers.GlorotUniform(seed=next_seed()),
                kernel_regularizer=kernel_regularizer,
            )
        )

    for width in hidden:
        add_dense(width, activation)
        layers.append(keras.layers.Dropout(dropout, seed=next_seed()))
    add_dense(num_classes, "sigmoid" if is_sigmoid else "softmax")

    # A `Sequential` builds its layers only for a single input, so they are built here.
    inputs = outputs = sparse_input(num_features)
    for layer in layers:
        outputs = layer(outputs)
    model = DenseHead(layers, name="dense_head")
    model(inputs)
    accuracy = keras.metrics.BinaryAccuracy(name="accuracy") if is_sigmoid else "accuracy"
    model.compile(
        optimizer=FusedAdam(learning_rate),
        loss=SIGMOID_LOSS if is_sigmoid else SOFTMAX_LOSS,
        metrics=[accuracy] if metrics is None else list(metrics),
        # "auto" leaves XLA off on TensorFlow's CPU, where it halves the time of a step.
        jit_compile=True if keras.backend.backend() == "tensorflow" else "auto",
    )
    return model
