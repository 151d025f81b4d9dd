"""A plain head as NumPy arrays: its forward pass, and a step of training.

On a CPU a backend spends longer compiling and dispatching a step than its arithmetic takes.
"""

from collections.abc import Callable
from typing import Any

import keras
import numpy as np
from scipy import special

from fastbow._support.threads import run_in_order, thread_count
from fastbow.keras import _backends as backends
from fastbow.keras._keras_internals import adam_moments, compile_arguments
from fastbow.keras.head.adam import FusedAdam, LazyAdam, extras_of, last_steps_of
from fastbow.keras.head.sparse_dense import SparseDense
from fastbow.kernels import dense_head as kernels

SOFTMAX_LOSS, SIGMOID_LOSS = "sparse_categorical_crossentropy", "binary_crossentropy"
SQUARED_LOSS = "mean_squared_error"
_WEIGHTS_A_THREAD = 2**18  # Fewer take about as long as waking it.


def _relu(x: np.ndarray) -> tuple[np.ndarray, Any]:
    return np.maximum(x, 0), x > 0


def _tanh(x: np.ndarray) -> tuple[np.ndarray, Any]:
    y = np.tanh(x)
    return y, 1 - y * y


def _gelu(x: np.ndarray) -> tuple[np.ndarray, Any]:
    below = special.ndtr(x)
    return x * below, below + x * np.exp(-0.5 * x * x) * (2 * np.pi) ** -0.5


def _softmax(logits: np.ndarray) -> np.ndarray:
    powers = np.exp(logits - logits.max(axis=1, keepdims=True))
    return powers / powers.sum(axis=1, keepdims=True)


def _softmax_loss(logits: np.ndarray, outputs: np.ndarray, labels: np.ndarray) -> Any:
    right, slopes = (np.arange(len(labels)), labels[:, 0].astype(np.intp)), outputs.copy()
    slopes[right] -= 1
    return logits.max(axis=1) - logits[right] - np.log(outputs.max(axis=1)), slopes


def _sigmoid_loss(logits: np.ndarray, outputs: np.ndarray, labels: np.ndarray) -> Any:
    losses = np.maximum(logits, 0) + np.log1p(np.exp(-np.abs(logits))) - logits * labels
    return losses.mean(axis=1), (outputs - labels) / labels.shape[1]


def _squared_loss(logits: np.ndarray, outputs: np.ndarray, labels: np.ndarray) -> Any:
    return np.square(outputs - labels).mean(axis=1), (outputs - labels) * (2 / labels.shape[1])


# Each gives its values and its slopes.
_HIDDEN = {
    keras.activations.relu: _relu,
    keras.activations.tanh: _tanh,
    keras.activations.gelu: _gelu,
}
# For an output's activation: its function, and its usual loss, by name and as (losses, slopes).
_OUTPUTS: dict[Any, tuple[Any, str, Any]] = {
    keras.activations.softmax: (_softmax, SOFTMAX_LOSS, _softmax_loss),
    keras.activations.sigmoid: (special.expit, SIGMOID_LOSS, _sigmoid_loss),
    keras.activations.linear: (np.asarray, SQUARED_LOSS, _squared_loss),
}
_DENSE_EXTRAS = (
    *("bias_regularizer", "activity_regularizer", "kernel_constraint", "bias_constraint"),
    "lora_enabled",
)
_PENALTIES = (type(None), keras.regularizers.L1, keras.regularizers.L2, keras.regularizers.L1L2)


def can_predict(model: keras.Sequential) -> bool:
    """Whether the model is as `dense_head` makes it, in ways that `Network` knows, on a CPU."""
    dense, dropouts = model.layers[::2], model.layers[1::2]
    kinds = [SparseDense, *[keras.layers.Dropout, keras.layers.Dense] * len(dropouts)]
    return (
        [type(layer) for layer in model.layers] == kinds
        and all(layer.dtype_policy.name == "float32" for layer in model.layers)
        and all(layer.use_bias for layer in dense)
        and not any(getattr(layer, extra) for layer in dense for extra in _DENSE_EXTRAS)
        and all(type(layer.kernel_regularizer) in _PENALTIES for layer in dense)
        and all(layer.noise_shape is None for layer in dropouts)
        and all(layer.activation in _HIDDEN for layer in dense[:-1])
        and dense[-1].activation in _OUTPUTS
        and not (model.run_eagerly or backends.is_distributed(model))
        and backends.has_only_cpus()
    )


def can_evaluate(model: keras.Sequential) -> bool:
    return (
        can_predict(model)
        and model.compiled
        and model.loss == _OUTPUTS[model.layers[-1].activation][1]
        and compile_arguments(model)["loss_weights"] is None
    )


def can_fit(model: keras.Sequential) -> bool:
    return (
        can_evaluate(model)
        and not model.non_trainable_weights
        and type(model.optimizer) in (FusedAdam, LazyAdam, type(keras.optimizers.Adam()))
        and not extras_of(model.optimizer)
    )


class Network:
    """Reads the model's weights where they lie."""

    def __init__(self, model: keras.Sequential) -> None:
        self._dense = dense = model.layers[::2]
        self._activations = [_HIDDEN[layer.activation] for layer in dense[:-1]]
        self._output, _, self._loss = _OUTPUTS[dense[-1].activation]
        self._dropouts = [layer.rate for layer in model.layers[1::2]]
        self._penalties = [
            tuple(float(getattr(layer.kernel_regularizer, name, 0)) for name in ("l1", "l2"))
            for layer in dense
        ]
        self._kernels = [backends.read_only(layer.kernel) for layer in dense]
        self._biases = [backends.read_only(layer.bias) for layer in dense]

    def _multiply(self, batch: kernels.Entries) -> np.ndarray:
        sums = np.zeros((len(batch.row_splits) - 1, len(self._biases[0])), np.float32)
        kernels.multiply(batch, self._kernels[0], sums)
        return sums

    def predict(self, batch: kernels.Entries) -> np.ndarray:
        return self._output(self._forward(batch, None)[0])

    def evaluate(self, batch: kernels.Entries, labels: Any, weights: Any) -> tuple[Any, float]:
        """The outputs, and the batch's loss."""
        return self._judge(self._forward(batch, None)[0], labels, weights)[:2]

    def _forward(self, batch: kernels.Entries, random: Any) -> tuple[np.ndarray, list[Any]]:
        """The logits, and each hidden layer's values and slopes. `random` turns dropout on."""
        sums, hidden = self._multiply(batch) + self._biases[0], []
        for number, activation in enumerate(self._activations):
            values, slopes = activation(sums)
            if random and (rate := self._dropouts[number]):
                kept = (random.random(sums.shape, np.float32) >= rate) * np.float32(1 / (1 - rate))
                values, slopes = values * kept, slopes * kept
            hidden.append((values, slopes))
            sums = values @ self._kernels[number + 1] + self._biases[number + 1]
        return sums, hidden

    def _judge(self, logits: np.ndarray, labels: Any, weights: Any) -> tuple[Any, float, Any]:
        """The outputs, the batch's loss, and its gradient for the logits."""
        outputs = self._output(logits)
        losses, slopes = self._loss(logits, outputs, labels)
        shares = weights / len(weights)
        loss = float(losses @ shares)
        for kernel, (l1, l2) in zip(self._kernels, self._penalties, strict=True):
            loss += float(l1 and l1 * np.abs(kernel).sum())
            loss += float(l2 and l2 * np.vdot(kernel, kernel))
        return outputs, loss, slopes * shares[:, None]


class Learner(Network):
    """Trains the weights and moments in place, for one epoch. `publish` gives them back."""

    def __init__(self, model: keras.Sequential) -> None:
        adam = self._adam = model.optimizer
        if not adam.built:
            adam.build(model.trainable_variables)
        self._owned: list[tuple[keras.Variable, np.ndarray]] = []
        self._states = [
            kernels.Weights(*map(self._own, (variable, *adam_moments(adam, variable))))
            for layer in model.layers[::2]
            for variable in (layer.kernel, layer.bias)
        ]
        super().__init__(model)
        self._kernels = [state.values.view() for state in self._states[::2]]
        self._biases = [state.values for state in self._states[1::2]]
        self._kernels[0].flags.writeable = False
        self._flat = [kernels.Weights(*(a.reshape(1, -1) for a in state)) for state in self._states]
        is_lazy = isinstance(adam, LazyAdam) and model.layers[0].kernel_regularizer is None
        steps = last_steps_of(adam, model.layers[0].kernel) if is_lazy else None
        self._last_steps = None if steps is None else self._own(steps)
        self._parts: list[kernels.Part] = []
        self._due: tuple[np.ndarray, np.ndarray] | None = None
        self._step, rate = int(adam.iterations.numpy()), adam.learning_rate
        self._rate = float(rate.numpy()) if isinstance(rate, keras.Variable) else None
        generators = [layer.seed_generator for layer in model.layers[1::2] if layer.rate]
        seeds = [keras.ops.convert_to_numpy(each.next()).astype(np.uint32) for each in generators]
        self._random = np.random.default_rng(np.concatenate(seeds)) if seeds else None

    def _own(self, variable: keras.Variable) -> np.ndarray:
        self._owned.append((variable, backends.take_over(variable)))
        return self._owned[-1][1]

    def _scheduled_rate(self) -> float:
        self._adam.iterations.assign(self._step)
        return float(self._adam.learning_rate)

    def publish(self) -> None:
        self._on_each_part()
        self._adam.iterations.assign(self._step)
        for variable, array in self._owned:
            backends.hand_over(variable, array)

    def learn(self, batch: kernels.Entries, labels: Any, weights: Any) -> tuple[Any, float]:
        """Take a step. Return the outputs and the loss from before it."""
        logits, hidden = self._forward(batch, self._random)
        outputs, loss, upstream = self._judge(logits, labels, weights)
        adam, step = self._adam, self._step + 1
        rate = self._scheduled_rate() if self._rate is None else self._rate
        rate *= (1 - adam.beta_2**step) ** 0.5 / (1 - adam.beta_1**step)

        def rule(l1: Any = 0, l2: Any = 0) -> np.ndarray:
            numbers = rate, adam.beta_1, adam.beta_2, adam.epsilon, l1, l2, 1, adam.beta_2
            return np.array(numbers, np.float32)

        def update(index: int, gradient: np.ndarray, rule: np.ndarray) -> None:
            kernels.update(self._flat[index], gradient.reshape(1, -1), rule)

        for layer in range(len(hidden), 0, -1):
            values, slopes = hidden[layer - 1]
            below = (upstream @ self._kernels[layer].T) * slopes
            update(2 * layer, values.T @ upstream, rule(*self._penalties[layer]))
            update(2 * layer + 1, upstream.sum(axis=0), rule())
            upstream = below
        update(1, upstream.sum(axis=0), rule())
        self._step, self._due = step, (upstream, rule(*self._penalties[0]))
        return outputs, loss

    def _multiply(self, batch: kernels.Entries) -> np.ndarray:
        entries, rows = int(batch.row_splits[-1] - batch.row_splits[0]), len(batch.row_splits) - 1
        features, units = self._kernels[0].shape
        room = self._parts[0].entries if self._parts else None
        if room is None or entries >= len(room.columns) or rows >= len(room.row_splits):
            self._on_each_part()
            weights = units * (features if self._last_steps is None else entries)
            threads = max(min(weights // _WEIGHTS_A_THREAD, thread_count(None)), 1)
            count = 1 << (threads.bit_length() - 1)
            self._parts = _parts(count, 2 * entries + 1, rows, features, units)
        sums = np.zeros((len(self._parts), rows, units), np.float32)
        self._on_each_part(
            lambda part: kernels.multiply_part(batch, self._kernels[0], part, sums[part.number])
        )
        return sums.sum(axis=0)

    def _on_each_part(self, work: Callable[[kernels.Part], object] = bool) -> None:
        """The last step's update of the first weights runs first, so threads wake once a step."""
        due, self._due = self._due, None

        def run(part: kernels.Part) -> None:
            if due:
                given = self._states[0], due[0], part, due[1].copy()
                if self._last_steps is None:
                    kernels.update_all(*given)
                else:
                    kernels.update_touched(*given, self._step, self._last_steps)
            work(part)

        run_in_order(run, self._parts, bool, len(self._parts))


def _parts(count: int, entries: int, rows: int, features: int, units: int) -> list[kernels.Part]:
    zeros, room = backends.aligned_zeros, min(entries, features) + 2
    slots = zeros((features,), np.int32)

    def part(number: int) -> kernels.Part:
        own = (
            zeros((entries,), np.int32),
            zeros((entries,), np.float32),
            zeros((rows + 1,), np.int64),
        )
        gradient = zeros((room,), np.int32), zeros((room, units), np.float32)
        return kernels.Part(number, count, kernels.Entries(*own), slots, *gradient)

    return list(map(part, range(count)))
