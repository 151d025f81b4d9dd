"""Adam with its update in one pass over the weights."""

from typing import Any

import keras
from keras import ops


@keras.saving.register_keras_serializable(package="fastbow")
class FusedAdam(keras.optimizers.Adam):
    """`keras.optimizers.Adam`, with the same arguments and numbers, in one operation a variable.

    Keras writes the update as a dozen operations, and outside XLA each one makes a new array the
    size of the kernel. TensorFlow and PyTorch have a fused operation for it. JAX needs none.
    """

    def update_step(self, gradient: Any, variable: Any, learning_rate: Any) -> None:
        update = _FUSED_UPDATES.get(keras.backend.backend())
        is_slices = hasattr(gradient, "dense_shape")  # An embedding's gradient on TensorFlow.
        if update is None or is_slices or self.amsgrad:
            super().update_step(gradient, variable, learning_rate)
            return
        index = self._get_variable_index(variable)
        moments = self._momentums[index].value, self._velocities[index].value
        gradient, step, rate = (
            ops.cast(value, variable.dtype)
            for value in (gradient, self.iterations + 1, learning_rate)
        )
        update(self, variable, gradient, *moments, step, rate)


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
