"""A plain head as NumPy arrays: its forward pass, and a step of training.

On a CPU a backend spends longer compiling and dispatching a step than its arithmetic takes.
"""

from collections.abc import Callable
from typing import Any

import keras
import numpy as np
from scipy import special

from fastbow.keras._keras_internals import adam_moments
from fastbow.keras.head import backends
from fastbow.keras.head.adam import PLAIN_ADAM, FusedAdam, LazyAdam
from fastbow.keras.head.sparse_dense import SparseDense
from fastbow.kernels import dense_head as kernels

SOFTMAX_LOSS, SIGMOID_LOSS = "sparse_categorical_crossentropy", "binary_crossentropy"
SQUARED_LOSS = "mean_squared_error"
_ALIGNMENT = 64  # Backends take such an array without a copy.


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
_PLAIN_DENSE = (
    *("name", "trainable", "dtype", "units", "activation", "use_bias", "sparse_gradient"),
    *("kernel_initializer", "bias_initializer", "kernel_regularizer"),
)
_PENALTIES = (type(None), keras.regularizers.L1, keras.regularizers.L2, keras.regularizers.L1L2)


def _sets_only(thing: Any, names: tuple[str, ...]) -> bool:
    return not any(value for name, value in thing.get_config().items() if name not in names)


def can_predict(model: keras.Sequential) -> bool:
    """Whether the model is as `dense_head` makes it, in ways that `Network` knows, on a CPU."""
    dense, dropouts = model.layers[::2], model.layers[1::2]
    kinds = [SparseDense, *[keras.layers.Dropout, keras.layers.Dense] * len(dropouts)]
    return (
        [type(layer) for layer in model.layers] == kinds
        and all(layer.dtype_policy.name == "float32" for layer in model.layers)
        and all(layer.use_bias and _sets_only(layer, _PLAIN_DENSE) for layer in dense)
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
        and model.get_compile_config()["loss_weights"] is None
    )


def can_fit(model: keras.Sequential) -> bool:
    return (
        can_evaluate(model)
        and not model.non_trainable_weights
        and type(model.optimizer) in (FusedAdam, LazyAdam, type(keras.optimizers.Adam()))
        and _sets_only(model.optimizer, PLAIN_ADAM)
    )


class Network:
    """Reads the model's weights where they lie."""

    def __init__(self, model: keras.Sequential) -> None:
        self._dense = dense = model.layers[::2]
        self._activations = [_HIDDEN[layer.activation] for layer in dense[:-1]]
        self._output, _, self._loss = _OUTPUTS[dense[-1].activation]
        self._dropouts = [layer.rate for layer in model.layers[1::2]]
        self._penalties = [
            tuple(np.float32(getattr(layer.kernel_regularizer, name, 0)) for name in ("l1", "l2"))
            for layer in dense
        ]
        self._kernels = [backends.read_only(layer.kernel) for layer in dense]
        self._biases = [backends.read_only(layer.bias) for layer in dense]

    def predict(self, batch: kernels.Entries) -> np.ndarray:
        return self._output(self._forward(batch, None)[0])

    def evaluate(self, batch: kernels.Entries, labels: Any, weights: Any) -> tuple[Any, float]:
        """The outputs, and the batch's loss."""
        return self._judge(self._forward(batch, None)[0], labels, weights)[:2]

    def _forward(self, batch: kernels.Entries, random: Any) -> tuple[np.ndarray, list[Any]]:
        """The logits, and each hidden layer's values and slopes. `random` turns dropout on."""
        sums, hidden = np.empty((len(batch.row_splits) - 1, len(self._biases[0])), np.float32), []
        sums[:] = self._biases[0]
        kernels.multiply(batch, self._kernels[0], sums)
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
    """Trains copies of the weights and moments in place. `publish` gives them to the model."""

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
        steps = adam.last_steps(model.layers[0].kernel) if is_lazy else None
        self._last_steps = np.empty(0, np.int32) if steps is None else self._own(steps)
        self._heads = np.full(len(self._kernels[0]), kernels.NO_ENTRY, np.int32)
        self._step, self._rate = int(adam.iterations.numpy()), self._rates()
        generators = [layer.seed_generator for layer in model.layers[1::2] if layer.rate]
        seeds = [keras.ops.convert_to_numpy(each.next()).astype(np.uint32) for each in generators]
        self._random = np.random.default_rng(np.concatenate(seeds)) if seeds else None

    def _own(self, variable: keras.Variable) -> np.ndarray:
        """A copy, since TensorFlow and JAX may share a variable's memory with other tensors."""
        value = backends.read_only(variable)
        memory = np.empty(value.nbytes + _ALIGNMENT, np.uint8)
        start = -memory.ctypes.data % _ALIGNMENT
        array = memory[start : start + value.nbytes].view(value.dtype).reshape(value.shape)
        array[...] = value
        backends.hand_over(variable, array)  # Frees the original.
        self._owned.append((variable, array))
        return array

    def _rates(self) -> Callable[[], float]:
        adam = self._adam
        if isinstance(adam.learning_rate, keras.Variable):
            rate = float(adam.learning_rate.numpy())
            return lambda: rate

        def scheduled() -> float:
            adam.iterations.assign(self._step)
            return float(adam.learning_rate)

        return scheduled

    def publish(self) -> None:
        self._adam.iterations.assign(self._step)
        for variable, array in self._owned:
            backends.hand_over(variable, array)

    def learn(self, batch: kernels.Entries, labels: Any, weights: Any) -> tuple[Any, float]:
        """Take a step. Return the outputs and the loss from before it."""
        logits, hidden = self._forward(batch, self._random)
        outputs, loss, upstream = self._judge(logits, labels, weights)
        adam, rate, step = self._adam, self._rate(), self._step + 1
        rate *= (1 - adam.beta_2**step) ** 0.5 / (1 - adam.beta_1**step)
        plain = kernels.Rule(*np.array([rate, adam.beta_1, adam.beta_2, adam.epsilon, 0, 0], "f4"))
        rules = [plain._replace(l1=l1, l2=l2) for l1, l2 in self._penalties]
        for layer in range(len(hidden), 0, -1):
            values, slopes = hidden[layer - 1]
            gradient, below = values.T @ upstream, (upstream @ self._kernels[layer].T) * slopes
            kernels.update(self._flat[2 * layer], gradient.ravel(), rules[layer])
            kernels.update(self._flat[2 * layer + 1], upstream.sum(axis=0), plain)
            upstream = below
        kernels.update(self._flat[1], upstream.sum(axis=0), plain)
        entries = batch.row_splits[-1] - batch.row_splits[0]
        chains = kernels.Chains(self._heads, *np.empty((3, entries), np.int32))
        scratch = np.empty_like(upstream[0])
        kernels.update_first(
            self._states[0], batch, upstream, rules[0], step, self._last_steps, chains, scratch
        )
        self._step = step
        return outputs, loss
