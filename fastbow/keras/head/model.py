"""`dense_head`, and the model that it returns."""

import inspect
from collections.abc import Sequence
from typing import Any

import keras

from fastbow.keras._backends import BACKEND, is_distributed
from fastbow.keras.head import cpu_loops
from fastbow.keras.head.adam import FusedAdam, LazyAdam
from fastbow.keras.head.cpu_network import SIGMOID_LOSS, SOFTMAX_LOSS, SQUARED_LOSS
from fastbow.keras.head.sparse_dense import SparseDense, sparse_input

_MOST_DENSE_FEATURES = 2**16  # Past this, Adam's pass over the kernel is nearly all of a step.


@keras.saving.register_keras_serializable(package="fastbow")
class DenseHead(keras.Sequential):
    """What `dense_head` returns: a `Sequential` that knows what `batches` holds.

    It checks labels, which a compiled loss cannot. On a CPU, `fit`, `evaluate` and `predict` run on
    fastbow's kernels wherever those do just what Keras would, and on the backend otherwise.
    """

    def fit(self, x: Any = None, *args: Any, **kwargs: Any) -> Any:
        if hasattr(x, "fastbow_feed") and len(args) < 8:
            if kwargs.get("validation_split"):
                raise ValueError(
                    "Give `validation_split` to `batches`, which then returns a pair. "
                    "Pass the second of them as `validation_data`."
                )
            kwargs.setdefault("shuffle", False)  # The order is that of `batches`.
        return self._run("fit", x, *args, **kwargs)

    def evaluate(self, x: Any = None, *args: Any, **kwargs: Any) -> Any:
        return self._run("evaluate", x, *args, **kwargs)

    def predict(self, x: Any, *args: Any, **kwargs: Any) -> Any:
        return self._run("predict", x, *args, **kwargs)

    def _run(self, task: str, x: Any, *args: Any, **kwargs: Any) -> Any:
        on_backend, feed = getattr(super(), task), getattr(x, "fastbow_feed", None)
        if feed is not None:
            if task != "predict":
                self._check_labels(feed.label_range)
            _, *given = inspect.signature(on_backend).bind(x, *args, **kwargs).arguments.items()
            if loop := cpu_loops.loop_for(task, self, feed, dict(given)):
                return loop()
        return on_backend(x, *args, **kwargs)

    def _check_labels(self, label_range: Sequence[float]) -> None:
        loss = getattr(self, "loss", None)
        if loss not in (SOFTMAX_LOSS, SIGMOID_LOSS):
            return
        highest = self.layers[-1].units - 1 if loss == SOFTMAX_LOSS else 1
        for label in label_range:
            if not 0 <= label <= highest:
                raise ValueError(
                    f"The data has the label {label}, and this model takes 0 to {highest}. "
                    "Check `num_classes`, or number the labels with `batches(..., classes=...)`."
                )

    def make_train_function(self, force: bool = False) -> Any:
        self.layers[0].sparse_gradient = isinstance(self.optimizer, LazyAdam)  # After `compile`.
        return super().make_train_function(force)

    def to_keras(self, sparse: bool = False) -> keras.Sequential:
        """The same model of stock layers, with a copy of the weights, for rows of features.

        Args:
            sparse: its input is a sparse tensor, as `tf_dataset` gives.
        """
        first, *rest = self.layers
        config = {k: v for k, v in first.get_config().items() if k != "sparse_gradient"}
        layers = [keras.layers.Dense.from_config(config)]
        layers += [type(layer).from_config(layer.get_config()) for layer in rest]
        inputs = keras.Input(first.kernel.shape[:1], sparse=sparse)
        model = keras.Sequential([inputs, *layers], name=self.name)
        model(inputs)  # The ONNX exporter refuses a model that has never been called.
        model.set_weights(self.get_weights())
        return model

    def export(self, filepath: Any, *args: Any, **kwargs: Any) -> None:
        """Export `to_keras()`, which takes dense rows of features."""
        self.to_keras().export(filepath, *args, **kwargs)


def dense_head(
    num_features: int,
    num_classes: int = 1,
    *,
    units: int | Sequence[int] = 64,
    dropout: float = 0.5,
    activation: Any = "relu",
    multi_label: bool = False,
    regression: bool = False,
    learning_rate: Any = 0.001,
    kernel_regularizer: Any = None,
    metrics: Sequence[Any] | None = None,
    lazy: bool | None = None,
    seed: int | None = None,
) -> DenseHead:
    """Return a built and compiled model for `model.fit(batches(...))`.

    Args:
        num_features: the vectorizer's `num_features`, or the layer's width.
        num_classes: the width of the output. Labels are class numbers from 0, and the output is a
            softmax. With 1, labels are 0 or 1 and the output is a sigmoid.
        units: the width of the hidden layer, or of each of several. `()` gives a linear model.
        dropout: the rate after each hidden layer.
        activation: that of the hidden layers.
        multi_label: labels are rows of `num_classes` zeros and ones, with a sigmoid for each.
        regression: labels are `num_classes` numbers, and the loss is the mean squared error.
        learning_rate: Adam's rate, or a schedule.
        kernel_regularizer: that of every layer.
        metrics: by default, accuracy (of each label, with `multi_label`) or the absolute error.
        lazy: train with `LazyAdam`, not Adam. By default, past 65,536 features if there is no
            regularizer.
        seed: fixes the first weights and the dropout.
    """
    if num_features < 1 or num_classes < 1:
        raise ValueError(
            f"num_features and num_classes must be at least 1, not {num_features}, {num_classes}."
        )
    if regression and multi_label:
        raise ValueError("Choose one of `regression` and `multi_label`.")
    if lazy and kernel_regularizer is not None:
        raise ValueError("A kernel_regularizer touches every row at every step: leave `lazy` out.")
    if lazy is None:
        lazy = num_features > _MOST_DENSE_FEATURES and kernel_regularizer is None
    metric: Any
    if regression:
        output, loss, metric = None, SQUARED_LOSS, "mean_absolute_error"
    elif multi_label or num_classes == 1:
        output, loss, metric = "sigmoid", SIGMOID_LOSS, keras.metrics.BinaryAccuracy("accuracy")
    else:
        output, loss, metric = "softmax", SOFTMAX_LOSS, "accuracy"
    layers: list[keras.Layer] = []

    def next_seed() -> int | None:
        return None if seed is None else seed + len(layers)

    def add_dense(width: int, activation: Any, **options: Any) -> None:
        layers.append(
            (keras.layers.Dense if layers else SparseDense)(
                width,
                activation,
                kernel_initializer=keras.initializers.GlorotUniform(seed=next_seed()),
                kernel_regularizer=kernel_regularizer,
                **options,
            )
        )

    for width in units if isinstance(units, Sequence) else [units]:
        add_dense(width, activation)
        layers.append(keras.layers.Dropout(dropout, seed=next_seed()))
    # Under mixed precision too, the probabilities keep their bits.
    add_dense(num_classes, output, dtype=keras.config.dtype_policy().variable_dtype)

    # A `Sequential` builds its layers only for a single input, so they are built here.
    inputs = outputs = sparse_input(num_features)
    for layer in layers:
        outputs = layer(outputs)
    model = DenseHead(layers, name="dense_head")
    model(inputs)
    is_xla_worthwhile = BACKEND == "tensorflow" and not is_distributed(model)
    model.compile(
        optimizer=(LazyAdam if lazy else FusedAdam)(learning_rate),
        loss=loss,
        metrics=[metric] if metrics is None else list(metrics),
        # "auto" leaves XLA off on TensorFlow's CPU, where it halves the time of a step.
        jit_compile=is_xla_worthwhile or "auto",
    )
    return model
