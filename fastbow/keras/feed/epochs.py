"""The order of the rows in each epoch, and their features."""

import itertools
import random
import sys
from collections.abc import Iterator
from typing import Any

import numpy as np
from scipy import sparse

from fastbow._engine import Documents
from fastbow.keras.feed.in_memory import Key, Rows
from fastbow.keras.feed.sources import Stream

_CHUNK_BYTES = 2**21  # Enough text to keep every core busy.
_WINDOW_BYTES = 2**26  # A stream is shuffled within this much.
_PASSES_KEPT = 4  # Keras peeks and abandons a pass, while tf.data may still be reading ahead in it.


class Feed:
    """The rows behind `batches` and `tf_dataset`, whose docstrings describe the arguments."""

    def __init__(
        self,
        vectorizers: dict[Key, Any],
        source: Rows | Stream,
        num_texts: int | None,
        batch_size: int,
        shuffle: bool,
        seed: int | None,
    ) -> None:
        self._vectorizers, self._source, self.shuffle = vectorizers, source, shuffle
        self.batch_size, self.is_stream = batch_size, isinstance(source, Stream)
        # Python's generator is the one that `keras.utils.set_random_seed` seeds.
        self._seed = random.getrandbits(63) if seed is None else seed
        self._passes: dict[int, Any] = {}  # By epoch: an order of rows, or a stream's batches.
        self._chunked_passes = 0
        if isinstance(source, Rows):
            first, num_texts, ranges = source, source.length, [source.label_range]
        else:
            first = next(self._windows(_CHUNK_BYTES), Rows({("", None): np.empty(0)}))
            ranges = [first.label_range]
            if num_texts is None and not source.is_endless:
                counted = [(part.length, part.label_range) for part in source.parts()]
                num_texts, ranges = sum(rows for rows, _ in counted), [ends for _, ends in counted]
        if first.length == 0:
            raise ValueError("There are no texts to make batches of.")
        self._first, self._num_texts = first, num_texts
        if num_texts is not None:
            self._check_count(first.length, is_final=False)
            self.batch_size = min(batch_size, num_texts)
        self.num_batches: Any = None if num_texts is None else -(-num_texts // self.batch_size)
        ends = sorted(itertools.chain(*ranges))
        self.label_range = (*ends[:1], *ends[-1:])
        self.example = self.sample(1)

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_passes": {}}

    def sample(self, size: int) -> Rows:
        """Up to `size` rows, from all over those in memory or the start of a stream."""
        rows = self._first.length
        chosen = np.linspace(0, rows - 1, min(rows, size), dtype=int)
        return self.vectorized(self._first.take(chosen))

    def batch(self, epoch: int, index: int) -> Rows:
        """Threads may ask at once for rows in memory. A stream gives its epoch's next batch."""
        state: Any = self._passes.get(epoch)
        if state is None:
            state = self._order(self._first, epoch, 0)
            if self.is_stream:
                state = itertools.islice(self.runs(epoch, 0), index, None)
            self._passes = dict([*self._passes.items(), (epoch, state)][-_PASSES_KEPT:])
        if not self.is_stream:
            start = index * self.batch_size
            return self.vectorized(self._first.take(state[start : start + self.batch_size]))
        rows = next(state)
        if index + 1 == self.num_batches:
            next(state, None)  # Checks the count, and lets the window go.
        return self.vectorized(rows)

    def chunks(self) -> Iterator[Rows]:
        """A new epoch, many batches at a time. Only the last chunk may end in a short batch."""
        self._chunked_passes += 1
        return map(self.vectorized, self.runs(self._chunked_passes - 1, _CHUNK_BYTES))

    def vectorized(self, rows: Rows) -> Rows:
        columns = dict(rows.columns)
        for key, vectorizer in self._vectorizers.items():
            if isinstance(columns[key], Documents):
                columns[key] = vectorizer.transform(columns[key])
                if not sparse.issparse(columns[key]):
                    raise ValueError(
                        'Sparse batches need an output_mode such as "multi_hot", "count" or '
                        '"tf_idf". Id sequences can go straight to `model.fit`, as an array.'
                    )
        return Rows(columns)

    def _order(self, rows: Rows, *epoch_and_window: int) -> Any:
        if not self.shuffle:
            return np.arange(rows.length)
        return np.random.default_rng([self._seed, *epoch_and_window]).permutation(rows.length)

    def runs(self, epoch: int, size: int, most_batches: int = sys.maxsize) -> Iterator[Rows]:
        """One pass over the rows, in runs of about `size` bytes, and of at least one batch."""
        count, limit = 0, _WINDOW_BYTES if self.shuffle else _CHUNK_BYTES
        for number, window in enumerate(self._windows(limit)):
            count += window.length
            self._check_count(count, is_final=False)
            order = self._order(window, epoch, number)
            batches = size * window.length // window.size // self.batch_size
            step = self.batch_size * min(max(batches, 1), most_batches)
            for start in range(0, len(order), step):
                yield window.take(order[start : start + step])
        self._check_count(count, is_final=True)

    def _check_count(self, count: int, *, is_final: bool) -> None:
        expected = self._num_texts
        if expected is not None and (count > expected or (is_final and count < expected)):
            raise ValueError(
                f"The stream was to have {expected:,} texts, and has given {count:,}. It must "
                "start anew each time that it is read, and agree with `num_texts`."
            )

    def _windows(self, limit: int) -> Iterator[Rows]:
        """Join a stream's parts into windows of whole batches, and one of what is left."""
        if isinstance(self._source, Rows):
            yield self._source
            return
        parts: list[Rows] = []
        size = length = 0
        for part in self._source.parts():
            parts.append(part)
            size += part.size
            length += part.length
            if size >= limit and length >= self.batch_size:
                window, whole = Rows.joined(parts), length - length % self.batch_size
                parts = [window.take(np.arange(whole, length)).detached()]
                size, length = 0, length - whole
                yield window.take(np.arange(whole))
        if length:
            yield Rows.joined(parts)
