"""The wide first layer, which reads sparse batches."""

from typing import Any

import keras
from keras import ops

from fastbow.keras.feed import BLOCK
from fastbow.keras.head import product


def sparse_input(num_features: int) -> tuple[keras.KerasTensor, ...]:
    """The `keras.Input` of a functional model that is fed by `batches`."""
    return (
        keras.Input((num_features, 0), dtype="int32"),
        keras.Input((), dtype="int32"),
        keras.Input((BLOCK,), dtype="int32"),
        keras.Input((BLOCK,), dtype="float32"),
    )


@keras.saving.register_keras_serializable(package="fastbow")
class SparseDense(keras.layers.Dense):
    """`keras.layers.Dense`, with the same arguments and weights, for the input of `batches`.

    It runs on every backend, with or without XLA. It also takes what `Dense` takes.

    With `sparse_gradient=True` and the optimizer `LazyAdam`, a step's time follows the batch's
    entries and not the width. A kernel regularizer makes the gradient dense again.
    """

    def __init__(self, *args: Any, sparse_gradient: bool = False, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.sparse_gradient = sparse_gradient
        self.input_spec = None
        self.supports_masking = False

    def add_weight(self, *args: Any, **kwargs: Any) -> Any:
        # Mixed precision would cast the whole kernel at each step, and sum its gradient in 16 bits.
        return super().add_weight(*args, **kwargs | {"autocast": False})

    def get_config(self) -> dict[str, Any]:
        return super().get_config() | {"sparse_gradient": self.sparse_gradient}

    def build(self, input_shape: Any) -> None:
        super().build(_matrix_shape(input_shape))
        self.input_spec = None

    def compute_output_shape(self, input_shape: Any) -> tuple[int | None, ...]:
        return super().compute_output_shape(_matrix_shape(input_shape))

    def call(self, inputs: Any, training: bool | None = None) -> Any:
        is_blocks, kernel = isinstance(inputs, tuple | list), self.kernel
        width = inputs[0].shape[1] if is_blocks else inputs.shape[-1]
        if width != kernel.shape[0]:
            raise ValueError(
                f"This layer was built for {kernel.shape[0]} features, and the batch has "
                f"{width}. Build the model with the `num_features` of the same vectorizer."
            )
        if is_blocks:
            is_plain = isinstance(kernel, keras.Variable) and kernel.dtype == "float32"
            by_rows = self.sparse_gradient and is_plain and self.kernel_regularizer is None
            outputs = product.multiply(inputs, kernel, by_rows)
        else:
            _refuse_compiled_sparse_tensor(inputs)
            outputs = ops.matmul(inputs, kernel)
        outputs = outputs if self.bias is None else ops.add(outputs, self.bias)
        return self.activation(ops.cast(outputs, self.compute_dtype))


def _matrix_shape(input_shape: Any) -> tuple[int | None, ...]:
    is_blocks = isinstance(input_shape[0], tuple | list)
    return tuple(input_shape[0][:2] if is_blocks else input_shape)


def _refuse_compiled_sparse_tensor(inputs: Any) -> None:
    if keras.backend.backend() == "tensorflow":
        import tensorflow as tf

        from fastbow.keras._tf_internals import in_xla

        refused = isinstance(inputs, tf.SparseTensor) and in_xla()
    else:
        refused = hasattr(inputs, "nse")  # JAX's sparse arrays.
    if refused:
        raise ValueError(
            "XLA would compile again for each sparse tensor. Feed this model with "
            "`fastbow.keras.batches`, which takes the same arguments as `tf_dataset`."
        )
