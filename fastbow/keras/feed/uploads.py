"""Batches that are on the GPU before the model asks for them. On TensorFlow, tf.data does this.

A GPU's step is shorter than the Python that makes and sends one batch. So threads make many batches
at once, and send them as one set of arrays, which the device cuts up.
"""

import functools
import itertools
from collections import deque
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any

import keras
import numpy as np

from fastbow._support.threads import ForkSafeLock
from fastbow.keras import _backends as backends
from fastbow.keras.feed.delivery import Make
from fastbow.keras.feed.epochs import Feed
from fastbow.keras.feed.in_memory import Key, Rows
from fastbow.keras.feed.sparse_forms import BlockLayout

_GROUP_BYTES, _GROUP_BATCHES = 2**23, 32
_GROUPS_AHEAD = 3


def has_one_gpu() -> bool:
    is_plain = backends.BACKEND in ("jax", "torch") and not backends.is_distributed()
    return is_plain and not backends.has_only_cpus()


class Uploads:
    """A `Make` that works ahead while it is asked in order, and otherwise calls `make`."""

    def __init__(self, feed: Feed, layouts: dict[Key, BlockLayout], make: Make) -> None:
        self._feed, self._layouts, self._make = feed, layouts, make
        self._expected: tuple[int, int] | None = None
        self._batches: Iterator[Any] = iter(())
        self._lock = ForkSafeLock()

    def __reduce__(self) -> tuple[Any, ...]:
        return Uploads, (self._feed, self._layouts, self._make)

    def __call__(self, epoch: int, index: int) -> tuple[Any, ...]:
        with self._lock:
            if (epoch, index) != self._expected:
                if index:
                    return self._make(epoch, index)
                self._batches = _batches(self._feed, self._layouts, epoch)
            self._expected, batch = None, next(self._batches)
            if index + 1 != self._feed.num_batches:
                self._expected = epoch, index + 1
            elif self._feed.is_stream:
                next(self._batches, None)  # Checks the count.
            else:
                self._expected = epoch + 1, 0
            return batch


def _batches(feed: Feed, layouts: dict[Key, BlockLayout], first_epoch: int) -> Iterator[Any]:
    """Rows in memory go on into later epochs. A stream is not opened before it is asked for."""
    epochs = [first_epoch] if feed.is_stream else itertools.count(first_epoch)
    runs = (run for epoch in epochs for run in feed.runs(epoch, _GROUP_BYTES, _GROUP_BATCHES))

    def upload(read: Future[Rows | None]) -> list[Any]:
        run = read.result()
        parts = [] if run is None else _of_equal_batches(run, feed.batch_size)
        return [batch for part in parts for batch in _on_device(_stacked(feed, layouts, part))]

    # Their threads end when this generator is dropped.
    reader, workers = ThreadPoolExecutor(1), ThreadPoolExecutor(_GROUPS_AHEAD)
    groups = (workers.submit(upload, reader.submit(next, runs, None)) for _ in itertools.count())
    ahead = deque(itertools.islice(groups, _GROUPS_AHEAD))
    while group := ahead.popleft().result():
        ahead.append(next(groups))
        yield from group


def _of_equal_batches(run: Rows, batch_size: int) -> list[Rows]:
    whole = run.length - run.length % batch_size
    is_mixed = 0 < whole < run.length
    return list(map(run.take, np.split(np.arange(run.length), [whole]))) if is_mixed else [run]


def _stacked(feed: Feed, layouts: dict[Key, BlockLayout], rows: Rows) -> tuple[Any, ...]:
    count = -(-rows.length // feed.batch_size)

    def stack(key: Key, column: Any) -> Any:
        if key in layouts:
            return layouts[key].stacked(column, count)
        return column.reshape(count, rows.length // count, *column.shape[1:])

    columns = feed.vectorized(rows).columns
    return Rows({key: stack(key, column) for key, column in columns.items()}).nested()


def _unstacked(stack: Any) -> list[Any]:
    arrays = map(keras.ops.convert_to_tensor, keras.tree.flatten(stack))
    return [keras.tree.pack_sequence_as(stack, batch) for batch in zip(*arrays, strict=True)]


@functools.cache
def _compiled_unstacked() -> Any:
    import jax

    return jax.jit(_unstacked)


def _on_device(stack: Any) -> list[Any]:
    return (_compiled_unstacked() if backends.BACKEND == "jax" else _unstacked)(stack)
