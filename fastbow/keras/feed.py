"""Texts and labels, in memory or streamed, as shuffled chunks of vectorized rows."""

import itertools
import random
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from fastbow.keras.inputs import STEP_TEXTS, has_labels, holds_texts, is_tf
from fastbow.keras.table import Table

# Enough to repay the cost of a generator's step.
_CHUNK_BYTES = 2**21
_CHUNK_BATCHES = 256
_FEW_BATCHES, _LARGE_BATCH_BYTES = 200, 2**17
# A stream is shuffled within windows of this much text.
_WINDOW_BYTES = 2**26


class Chunk(NamedTuple):
    """Consecutive batches: their features, and their labels and weights where there are any."""

    matrix: sparse.csr_array
    targets: tuple[np.ndarray, ...]


class Feed:
    """The rows behind `batches` and `tf_dataset`, whose docstrings describe the arguments."""

    def __init__(
        self,
        vectorizer: Any,
        texts: Any,
        labels: Any,
        sample_weight: Any,
        classes: Sequence[Any] | None,
        batch_size: int,
        shuffle: bool,
        seed: int | None,
        num_texts: int | None,
    ) -> None:
        if not isinstance(batch_size, int | np.integer) or batch_size < 1:
            raise ValueError(f"batch_size must be a positive integer, not {batch_size!r}.")
        self.batch_size = int(batch_size)
        self._vectorizer, self._classes, self.shuffle = vectorizer, classes, shuffle
        # Python's generator is the one that `keras.utils.set_random_seed` seeds.
        self._seed = random.getrandbits(63) if seed is None else seed
        self._last_order = -1, np.arange(0)
        self.table: Any = None  # For rows in memory.
        if sparse.issparse(texts) or holds_texts(texts):
            self.table = first = Table.of(texts, labels, sample_weight, classes=classes)
            num_texts, ranges = first.num_rows, [first.label_range]
        elif labels is not None or sample_weight is not None:
            raise ValueError(
                "A stream brings its own labels: each of its batches is (texts, labels) or "
                "(texts, labels, weights). For separate labels, pass the texts as a list."
            )
        else:
            self._read = _reader(texts)
            first = next(self._windows(_CHUNK_BYTES), Table.of([]))
            ranges = [first.label_range]
            if num_texts is None and not _is_endless(texts):
                counted = [(part.num_rows, part.label_range) for part in self._parts()]
                num_texts, ranges = sum(rows for rows, _ in counted), [ends for _, ends in counted]
        if first.num_rows == 0:
            raise ValueError("There are no texts to make batches of.")
        self._num_texts = num_texts
        if num_texts is not None:
            self._check_count(first.num_rows, is_final=False)
            self.batch_size = min(self.batch_size, num_texts)
        self.num_batches: Any = None if num_texts is None else -(-num_texts // self.batch_size)
        ends = sorted(itertools.chain(*ranges))
        self.label_range = (*ends[:1], *ends[-1:])
        self._first = first
        self.example = self.sample(1)

    def sample(self, size: int) -> Chunk:
        """Up to `size` rows, from all over those in memory or the start of a stream."""
        rows = self._first.num_rows
        return self.vectorize(
            self._first.take(np.linspace(0, rows - 1, min(rows, size), dtype=int))
        )

    def vectorize(self, table: Table) -> Chunk:
        if sparse.issparse(table.documents):
            return Chunk(table.documents, table.targets)
        if self._vectorizer is None:
            raise ValueError("Texts need a vectorizer. Only a SciPy sparse matrix goes with None.")
        matrix = self._vectorizer.transform(table.documents)
        if not sparse.issparse(matrix):
            raise ValueError(
                'Sparse batches need output_mode "multi_hot", "count" or "tf_idf". '
                "For id sequences, pass `vectorizer.transform(texts)` straight to `model.fit`."
            )
        return Chunk(matrix, table.targets)

    @property
    def suits_single_batches(self) -> bool:
        """Whether batches can be made one by one, and are few or large enough to repay a call."""
        if self.table is None:
            return False
        return self.num_batches <= max(_FEW_BATCHES, self.table.size // _LARGE_BATCH_BYTES)

    def batch(self, epoch: int, index: int) -> Chunk:
        """One batch of the rows in memory. Threads may ask at once."""
        known_epoch, order = self._last_order
        if epoch != known_epoch:
            order = self._order(self.table.num_rows, epoch, 0)
            self._last_order = epoch, order
        start = range(0, len(order), self.batch_size)[index]
        return self.vectorize(self.table.take(order[start : start + self.batch_size]))

    def _order(self, num_rows: int, *epoch_and_window: int) -> np.ndarray:
        if not self.shuffle:
            return np.arange(num_rows)
        return np.random.default_rng([self._seed, *epoch_and_window]).permutation(num_rows)

    def chunks(self, epoch: int) -> Iterator[Chunk]:
        """One pass over the rows. Only the last chunk may end in a short batch."""
        limit = _WINDOW_BYTES if self.shuffle else _CHUNK_BYTES
        windows = self._windows(limit) if self.table is None else [self.table]
        count = 0
        for number, window in enumerate(windows):
            count += window.num_rows
            self._check_count(count, is_final=False)
            order = self._order(window.num_rows, epoch, number)
            batch_bytes = window.size * self.batch_size / window.num_rows
            step = self.batch_size * int(np.clip(_CHUNK_BYTES // batch_bytes, 1, _CHUNK_BATCHES))
            for start in range(0, len(order), step):
                yield self.vectorize(window.take(order[start : start + step]))
        self._check_count(count, is_final=True)

    def _check_count(self, count: int, *, is_final: bool) -> None:
        expected = self._num_texts
        if expected is not None and (count > expected or (is_final and count < expected)):
            raise ValueError(
                f"The stream was to have {expected:,} texts, and has given {count:,}. It must "
                "start anew each time that it is read, and agree with `num_texts`."
            )

    def _parts(self) -> Iterator[Table]:
        for number, part in enumerate(self._read()):
            if hasattr(part, "texts"):  # A batch of `fastbow.corpus.read_batches`.
                part = (part.texts, part.labels)
            try:
                table = Table.of(*part if has_labels(part) else [part], classes=self._classes)
            except (TypeError, ValueError) as error:
                raise ValueError(f"In batch {number} of the stream: {error}") from error
            if table.num_rows:
                yield table

    def _windows(self, limit: int) -> Iterator[Table]:
        """Join a stream's batches into tables of whole batches, and one of what is left."""
        parts: list[Table] = []
        size = rows = 0
        for part in self._parts():
            parts.append(part)
            size += part.size
            rows += part.num_rows
            if size >= limit and rows >= self.batch_size:
                window = Table.joined(parts)
                whole = rows - rows % self.batch_size
                # A copy of the rest, as pointers would keep every earlier window alive.
                rest = window.take(np.arange(whole, rows))
                parts = [Table.of(rest.documents.read_all())._replace(targets=rest.targets)]
                size, rows = 0, rest.num_rows
                yield window.take(np.arange(whole))
        if rows:
            yield Table.joined(parts)


def _reader(stream: Any) -> Callable[[], Iterable[Any]]:
    if is_tf(stream, "data.Dataset"):
        import tensorflow as tf

        is_batched = tf.nest.flatten(stream.element_spec)[0].shape.rank != 0
        regroup = stream.rebatch if is_batched else stream.batch
        return regroup(STEP_TEXTS).prefetch(1).as_numpy_iterator
    if isinstance(stream, Iterator):
        raise ValueError(
            "An iterator can be read only once, and each epoch reads the texts again. "
            "Pass a list of texts, or a function that returns a new iterator of batches."
        )
    return stream if callable(stream) else lambda: stream


def _is_endless(stream: Any) -> bool:
    return is_tf(stream, "data.Dataset") and stream.cardinality() == -1
