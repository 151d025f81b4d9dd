"""Reading a dataset or another iterable for `adapt`."""

import itertools
from collections.abc import Iterator, Sized
from typing import Any

import keras
import numpy as np

from fastbow.keras._interop import STEP_TEXTS, has_labels, is_tf


def batches_of_texts(stream: Any, steps: int | None) -> Iterator[Any]:
    """The texts of each step of a stream, less any labels. Lone texts are gathered in columns."""
    parts = (step[0] if has_labels(step) else step for step in _steps(stream, steps))
    for is_lone, run in itertools.groupby(parts, key=_is_lone):
        if not is_lone:
            yield from run
            continue
        while texts := list(itertools.islice(run, STEP_TEXTS)):
            yield np.array(texts, dtype=object)[:, None]


def _is_lone(step: Any) -> bool:
    return isinstance(step, str | bytes) or not isinstance(step, Sized)


def _steps(stream: Any, steps: int | None) -> Iterator[Any]:
    """The first `steps` of a stream, behind Keras's progress bar."""
    target = steps
    if is_tf(stream, "data.Dataset"):
        import tensorflow as tf

        stream = stream if steps is None else stream.take(steps)
        if tf.nest.flatten(stream.element_spec)[0].shape.rank == 0:
            stream = stream.batch(1).batch(STEP_TEXTS)
        if stream.cardinality() == tf.data.INFINITE_CARDINALITY:
            raise ValueError("This dataset repeats without end. Pass `steps`.")
        target = int(stream.cardinality()) if stream.cardinality() >= 0 else None
    bar, count = keras.utils.Progbar(target, unit_name="step"), 0
    for count, step in enumerate(itertools.islice(stream, steps), 1):
        yield step
        bar.update(count, finalize=False)
    bar.update(count, finalize=True)
