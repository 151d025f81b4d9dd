"""`fit`, `evaluate` and `predict` around a `Network`, with Keras's callbacks and metrics."""

import functools
import inspect
from collections.abc import Callable, Iterator
from typing import Any

import keras
import numpy as np
from scipy import sparse

from fastbow.keras.feed import INPUT, LABELS, WEIGHTS, Feed
from fastbow.keras.head import cpu_network
from fastbow.keras.head.cpu_network import Learner, Network
from fastbow.kernels.dense_head import Entries
from fastbow.kernels.layout import for_kernel

_OUTPUTS_HELD = 2**20  # A call to the metrics costs as much as several steps.
_BATCH_HOOKS = [name for name in dir(keras.callbacks.Callback) if "_batch_" in name]


def loop_for(task: str, model: Any, feed: Feed, given: dict[str, Any]) -> Callable[[], Any] | None:
    """The loop, if it would do all that Keras's method of this name does with these arguments."""
    loop, is_known = _LOOPS[task]
    given = given | given.pop("kwargs", {})
    given = {name: value for name, value in given.items() if value is not None}
    # These mean nothing for batches, and `shuffle` nothing more for shuffled ones.
    given.pop("batch_size", None)
    if feed.shuffle or not given.get("shuffle"):
        given.pop("shuffle", None)
    callbacks = getattr(given.get("callbacks"), "callbacks", given.get("callbacks", []))
    if (
        given.keys() <= inspect.signature(loop).parameters.keys()
        and not any(map(_needs_every_batch, keras.tree.flatten(callbacks)))
        and feed.num_batches is not None
        and is_known(model)
        and _fits(model, feed.example.columns, task, "class_weight" in given)
    ):
        return functools.partial(loop, model, feed, **given)
    return None


def _needs_every_batch(callback: Any) -> bool:
    if type(callback) is keras.callbacks.ModelCheckpoint:
        return callback.save_freq != "epoch"
    if type(callback) in (keras.callbacks.ProgbarLogger, keras.callbacks.TerminateOnNaN):
        return False
    return getattr(callback, "needs_every_batch", True) and any(
        getattr(getattr(callback, hook), "__func__", None)
        is not getattr(keras.callbacks.Callback, hook)
        for hook in _BATCH_HOOKS
    )


def _fits(model: Any, columns: dict[Any, Any], task: str, has_class_weight: bool) -> bool:
    """Whether the batches have the usual shapes. Keras handles or explains all others."""
    features, last = model.layers[0].kernel.shape[0], model.layers[-1]
    if not sparse.issparse(columns.get(INPUT)) or columns[INPUT].shape[1] != features:
        return False
    if task == "predict":
        return True
    width = 1 if model.loss == cpu_network.SOFTMAX_LOSS else last.units
    shapes = {key: column.shape[1:] for key, column in columns.items() if key != INPUT}
    if not has_class_weight and shapes.get(WEIGHTS) == ():
        del shapes[WEIGHTS]
    return shapes == {LABELS: (width,)} or (width == 1 and shapes == {LABELS: ()})


def _fit(
    model: Any,
    feed: Feed,
    epochs: int = 1,
    verbose: Any = "auto",
    callbacks: Any = None,
    validation_data: Any = None,
    class_weight: Any = None,
    initial_epoch: int = 0,
    validation_freq: Any = 1,
) -> Any:
    hooks = _hooks(model, feed, callbacks, verbose, epochs=epochs, add_history=True)
    model.stop_training, logs = False, {}
    hooks.on_train_begin()
    for epoch in range(initial_epoch, epochs):
        hooks.on_epoch_begin(epoch)
        learner = Learner(model)
        try:
            logs = _one_pass(model, feed, learner.learn, hooks, "train", class_weight)
        finally:
            learner.publish()
        is_list = isinstance(validation_freq, list)
        is_due = epoch + 1 in validation_freq if is_list else (epoch + 1) % validation_freq == 0
        if validation_data is not None and is_due:
            x, y, weights = keras.utils.unpack_x_y_sample_weight(validation_data)
            found = model.evaluate(x, y, sample_weight=weights, callbacks=hooks, return_dict=True)
            logs |= {f"val_{name}": value for name, value in found.items()}
        hooks.on_epoch_end(epoch, logs)
        if model.stop_training:
            break
    hooks.on_train_end(logs)
    return model.history


def _evaluate(
    model: Any, feed: Feed, verbose: Any = "auto", callbacks: Any = None, return_dict: bool = False
) -> Any:
    hooks = _hooks(model, feed, callbacks, verbose, epochs=1)
    model.stop_evaluating = False
    hooks.on_test_begin()
    logs = _one_pass(model, feed, Network(model).evaluate, hooks, "test")
    hooks.on_test_end(logs)
    return logs if return_dict else list(logs.values()) if len(logs) > 1 else logs["loss"]


def _predict(model: Any, feed: Feed, verbose: Any = "auto", callbacks: Any = None) -> Any:
    hooks, network = _hooks(model, feed, callbacks, verbose, epochs=1), Network(model)
    outputs: list[np.ndarray] = []
    hooks.on_predict_begin()
    for chunk in feed.chunks():
        outputs += (network.predict(batch) for batch, _ in _batches(chunk.columns[INPUT], feed))
        hooks.on_predict_batch_end(len(outputs) - 1, {"outputs": outputs[-1]})
    hooks.on_predict_end()
    return np.concatenate(outputs)


def _hooks(model: Any, feed: Feed, callbacks: Any, verbose: Any, **options: Any) -> Any:
    if isinstance(callbacks, keras.callbacks.CallbackList):
        return callbacks
    options |= {"add_progbar": verbose != 0, "verbose": verbose, "steps": feed.num_batches}
    return keras.callbacks.CallbackList(callbacks, model=model, **options)


def _one_pass(
    model: Any, feed: Feed, step: Any, hooks: Any, stage: str, class_weight: Any = None
) -> dict[str, Any]:
    """Run `step` on each batch, and return the loss and the metrics."""
    model.reset_metrics()
    held: list[tuple[Any, ...]] = []
    logs: dict[str, Any] = {}
    total, rows, batches = 0.0, 0, 0
    for chunk in feed.chunks():
        labels, weights = chunk.columns[LABELS], chunk.columns.get(WEIGHTS)
        table, outputs = labels.reshape(len(labels), -1).astype(np.float32), []
        if class_weight:
            weights = _by_class(table, class_weight)
        each = np.ones(len(labels), np.float32) if weights is None else weights
        for batch, span in _batches(chunk.columns[INPUT], feed):
            output, loss = step(batch, table[span], each[span])
            outputs.append(output)
            total += loss * len(output)
        held.append((labels, np.concatenate(outputs), each))
        rows, batches = rows + len(labels), batches + len(outputs)
        is_stopped = model.stop_training if stage == "train" else model.stop_evaluating
        is_last = is_stopped or batches == feed.num_batches
        if is_last or sum(output.size for _, output, _ in held) > _OUTPUTS_HELD:
            joined = map(keras.ops.convert_to_tensor, map(np.concatenate, zip(*held, strict=True)))
            found, held = model.compute_metrics(None, *joined), []
            logs = {name: keras.ops.convert_to_numpy(v)[()] for name, v in found.items()}
        logs = {"loss": None} | logs | {"loss": total / rows}
        getattr(hooks, f"on_{stage}_batch_end")(batches - 1, logs)
        if is_stopped:
            break
    return {name: value if np.ndim(value) else float(value) for name, value in logs.items()}


def _by_class(labels: np.ndarray, class_weight: Any) -> np.ndarray:
    classes = labels.argmax(axis=1) if labels.shape[1] > 1 else labels[:, 0].round()
    weights = np.ones(len(classes), np.float32)
    for number, weight in class_weight.items():
        weights[classes == int(number)] = weight
    return weights


def _batches(matrix: Any, feed: Feed) -> Iterator[tuple[Entries, slice]]:
    columns, values = for_kernel(matrix.indices, np.int32), for_kernel(matrix.data, np.float32)
    row_splits, size = for_kernel(matrix.indptr, np.int64), feed.batch_size
    for start in range(0, matrix.shape[0], size):
        batch = Entries(columns, values, row_splits[start : start + size + 1])
        yield batch, slice(start, start + size)


_LOOPS: dict[str, tuple[Any, Callable[[Any], bool]]] = {
    "fit": (_fit, cpu_network.can_fit),
    "evaluate": (_evaluate, cpu_network.can_evaluate),
    "predict": (_predict, cpu_network.can_predict),
}
