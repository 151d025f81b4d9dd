"""Adam in one pass over the weights, and Adam over only the rows that a batch touches."""

from typing import Any

import keras
from keras import ops

from fastbow.keras import _backends as backends
from fastbow.keras._keras_internals import adam_moments, place_of
from fastbow.keras.head.product import rows_of

_EXTRAS = (
    *("amsgrad", "weight_decay", "clipnorm", "clipvalue", "global_clipnorm", "use_ema"),
    *("loss_scale_factor", "gradient_accumulation_steps"),
)
_ROWS_AT_ONCE = 1024  # On a CPU: as many as stay in its cache.


@keras.saving.register_keras_serializable(package="fastbow")
class FusedAdam(keras.optimizers.Adam):
    """`keras.optimizers.Adam`, with the same arguments and numbers, in one operation a variable.

    Keras writes the update as a dozen operations, and outside XLA each one makes a new array the
    size of the kernel. TensorFlow and PyTorch have a fused operation for it. JAX needs none.
    """

    def update_step(self, gradient: Any, variable: Any, learning_rate: Any) -> None:
        update = _FUSED_UPDATES.get(backends.BACKEND)
        is_slices = hasattr(gradient, "dense_shape")  # An embedding's gradient on TensorFlow.
        if update is None or is_slices or self.amsgrad:
            super().update_step(gradient, variable, learning_rate)
            return
        mean, square = (moment.value for moment in adam_moments(self, variable))
        gradient, step, rate = (
            ops.cast(value, variable.dtype)
            for value in (gradient, self.iterations + 1, learning_rate)
        )
        update(self, variable, gradient, mean, square, step, rate)


@keras.saving.register_keras_serializable(package="fastbow")
class LazyAdam(FusedAdam):
    """Adam that updates only the rows which a batch touches, so that the width costs no time.

    It is for `SparseDense(sparse_gradient=True)`. Variables with a dense gradient get Adam itself,
    and so does a row that every batch touches. Adam would keep moving any other row while it is
    absent. Here a row that returns after k steps makes k steps' worth of that move at once, and
    its moments age by k steps.

    The arguments are Adam's `learning_rate`, `beta_1`, `beta_2` and `epsilon`.
    """

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        if others := extras_of(self):
            raise ValueError(f"{', '.join(others)} would touch every row. Use FusedAdam for that.")

    def build(self, var_list: Any) -> None:
        if self.built:
            return
        super().build(var_list)
        self._last_steps = [
            self.add_variable(v.shape[:1], dtype="int32", name=f"last_step_{number}")
            for number, v in enumerate(var_list)
        ]

    def update_step(self, gradient: Any, variable: Any, learning_rate: Any) -> None:
        last_steps, step = last_steps_of(self, variable), ops.cast(self.iterations + 1, "int32")
        sparse = rows_of(gradient, variable)
        if sparse is None:
            super().update_step(gradient, variable, learning_rate)
            self.assign(last_steps, ops.broadcast_to(step, last_steps.shape))
            return
        ids, slopes, count = _summed_by_id(*sparse, variable.shape[0])
        piece = _ROWS_AT_ONCE if backends.has_only_cpus() else ops.shape(ids)[0]
        dtype, beta_1, beta_2 = slopes.dtype, self.beta_1, self.beta_2
        rate, power = ops.cast(learning_rate, dtype), ops.cast(step, dtype)
        rate = rate * ops.sqrt(1 - beta_2**power) / (1 - beta_1**power)

        def change(number: Any, tables: Any) -> Any:
            places = ops.minimum(ops.arange(piece, dtype="int32") + number * piece, count - 1)
            rows, slope = (backends.take_rows(array, places) for array in (ids, slopes))
            value, mean, square, last = (backends.take_rows(table, rows) for table in tables)
            steps = ops.cast(step - last, dtype)[:, None]
            kept = beta_1 ** (steps - 1)
            new_mean = beta_1 * mean + (1 - beta_1) * slope
            new_square = beta_2**steps * square + (1 - beta_2) * slope * slope
            row_rate = rate * (1 - kept * beta_1) / (1 - beta_1)
            moved = value - row_rate * new_mean / (ops.sqrt(new_square) + self.epsilon)
            is_touched = ops.any(slope != 0, axis=1)  # Padding has a row, and no gradient.
            pairs = (moved, value), (new_mean * kept, mean), (new_square, square)
            changed = [ops.where(is_touched[:, None], new, old) for new, old in pairs]
            return rows, [*changed, ops.where(is_touched, step, last)]

        variables = variable, *adam_moments(self, variable), last_steps
        backends.update_rows(variables, (count + piece - 1) // piece, change)


def last_steps_of(adam: LazyAdam, variable: Any) -> Any:
    """For each of the variable's rows, the step that last updated it."""
    return adam._last_steps[place_of(adam, variable)]


def extras_of(adam: keras.optimizers.Adam) -> list[str]:
    """The options that are set, and make it more than plain Adam."""
    return [name for name in _EXTRAS if getattr(adam, name)]


def _summed_by_id(ids: Any, rows: Any, width: int) -> tuple[Any, Any, Any]:
    """The distinct ids, the sum of each one's rows, and how many there are. The rest is padding.

    The entries of an id all write their place to one cell, and then read whose write stayed. That
    is quicker than sorting, and keeps the shapes fixed.
    """
    size = ops.shape(ids)[0]
    if backends.BACKEND == "torch":  # It has summed them.
        return ids, rows, size
    places = ops.arange(size, dtype="int32")
    cells = ops.scatter_update(ops.zeros((width,), "int32"), ids[:, None], places)
    winners = backends.take_rows(cells, ids)
    has_won = ops.cast(winners == places, "int32")
    slots = backends.take_rows(ops.cumsum(has_won) - 1, winners)
    distinct = ops.scatter_update(ops.zeros_like(ids), slots[:, None], ids)
    return distinct, ops.segment_sum(rows, slots, size), ops.sum(has_won)


def _update_on_tensorflow(
    adam: FusedAdam, variable: Any, gradient: Any, mean: Any, square: Any, step: Any, rate: Any
) -> None:
    import tensorflow as tf

    tf.raw_ops.ResourceApplyAdam(
        var=variable.handle,
        m=mean.handle,
        v=square.handle,
        beta1_power=adam.beta_1**step,
        beta2_power=adam.beta_2**step,
        lr=rate,
        beta1=adam.beta_1,
        beta2=adam.beta_2,
        epsilon=adam.epsilon,
        grad=gradient,
    )


def _update_on_torch(
    adam: FusedAdam, variable: Any, gradient: Any, mean: Any, square: Any, step: Any, rate: Any
) -> None:
    import torch
    from torch.optim.adam import adam as torch_adam

    with torch.no_grad():
        torch_adam(
            [variable.value],
            [gradient.contiguous()],
            [mean],
            [square],
            max_exp_avg_sqs=[],
            state_steps=[(step - 1).float()],
            fused=True,
            amsgrad=False,
            maximize=False,
            beta1=adam.beta_1,
            beta2=adam.beta_2,
            lr=float(rate),
            weight_decay=0.0,
            # PyTorch adds epsilon after the bias correction, and Keras before it.
            eps=adam.epsilon / (1 - adam.beta_2 ** float(step)) ** 0.5,
        )


_FUSED_UPDATES = {"tensorflow": _update_on_tensorflow, "torch": _update_on_torch}
