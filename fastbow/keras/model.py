"""The model that `dense_head` returns: a `Sequential` that knows what `batches` holds."""

from typing import Any

import keras

SIGMOID_LOSS, SOFTMAX_LOSS = "binary_crossentropy", "sparse_categorical_crossentropy"
_STEPS_A_CALL = 16
_FEWEST_BATCHES = 100  # With fewer, compiling the loop takes longer than it saves.
_BATCH_HOOKS = ("on_batch_begin", "on_batch_end", "on_train_batch_begin", "on_train_batch_end")


@keras.saving.register_keras_serializable(package="fastbow")
class DenseHead(keras.Sequential):
    """Checks labels, which a compiled loss cannot, and takes several training steps in each call.

    Python's share of a step is as large as the arithmetic. `steps_per_execution` removes it, but
    would skip batch callbacks and overrun `steps_per_epoch`, so it is on only where neither is.
    """

    train_function: Any
    _looped_function: Any = None

    def fit(self, x: Any = None, *args: Any, **kwargs: Any) -> Any:
        if args or not hasattr(x, "fastbow_feed"):
            return super().fit(x, *args, **kwargs)
        self._check_labels(x)
        kwargs.setdefault("shuffle", False)  # The order is that of `batches`.
        if not self._can_loop(x.fastbow_feed.num_batches, **kwargs):
            return super().fit(x, **kwargs)
        # `fit` lays out its input by this setting. Then it goes back to 1, so that validation,
        # and callbacks that predict or save, find the model as it was compiled.
        restore = keras.callbacks.LambdaCallback(on_train_begin=lambda logs: self._set_steps(1))
        kwargs["callbacks"] = [restore, *(kwargs.get("callbacks") or [])]
        single_function, self.train_function = self.train_function, self._take_steps
        self._set_steps(_STEPS_A_CALL)
        try:
            return super().fit(x, **kwargs)
        finally:
            self.train_function = single_function
            self._set_steps(1)

    def _set_steps(self, steps: int) -> None:
        self.steps_per_execution = steps

    def _take_steps(self, *args: Any) -> Any:
        self._set_steps(_STEPS_A_CALL)
        # Each `compile` makes a new loss tracker. Keras would not reload an overridden `compile`.
        if getattr(self._looped_function, "tracker", None) is not self._loss_tracker:
            self.make_train_function(force=True)
            self._looped_function, self.train_function = self.train_function, self._take_steps
            self._looped_function.tracker = self._loss_tracker
        try:
            return self._looped_function(*args)
        finally:
            self._set_steps(1)

    def evaluate(self, x: Any = None, *args: Any, **kwargs: Any) -> Any:
        if hasattr(x, "fastbow_feed"):
            self._check_labels(x)
        return super().evaluate(x, *args, **kwargs)

    def _can_loop(
        self, num_batches: int | None, callbacks: Any = None, steps_per_epoch: Any = None, **_: Any
    ) -> bool:
        return (
            self.compiled
            and self.jit_compile
            and self.steps_per_execution == 1
            and (num_batches or 0) >= _FEWEST_BATCHES
            and steps_per_epoch is None
            and isinstance(callbacks, list | tuple | None)
            and not any(map(_watches_batches, callbacks or ()))
        )

    def _check_labels(self, data: Any) -> None:
        loss = getattr(self, "loss", None)
        if loss not in (SOFTMAX_LOSS, SIGMOID_LOSS):
            return
        highest = self.layers[-1].units - 1 if loss == SOFTMAX_LOSS else 1
        for label in data.fastbow_feed.label_range:
            if not 0 <= label <= highest:
                raise ValueError(
                    f"The data has the label {label}, and this model takes 0 to {highest}. "
                    "Check `num_classes`, or number the labels with `batches(..., classes=...)`."
                )


def _watches_batches(callback: Any) -> bool:
    if type(callback) is keras.callbacks.ModelCheckpoint and callback.save_freq == "epoch":
        return False
    return any(
        getattr(getattr(callback, hook), "__func__", None)
        is not getattr(keras.callbacks.Callback, hook)
        for hook in _BATCH_HOOKS
    )
