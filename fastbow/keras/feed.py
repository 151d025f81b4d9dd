"""Texts and labels, in memory or streamed, as shuffled chunks of vectorized rows."""

import random
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
from scipy import sparse

from fastbow.keras.inputs import holds_texts, is_tf_dataset, to_texts
from fastbow.texts import as_arrow

# Enough to repay the cost of a generator's step, and little enough to stay in the cache.
_CHUNK_BYTES = 2**21
_CHUNK_BATCHES = 256
_SAMPLE_ROWS = 256
# A stream is shuffled within windows of this much text.
_WINDOW_BYTES = 2**26


class Chunk(NamedTuple):
    """Consecutive batches: their features, and their labels and weights where there are any."""

    matrix: sparse.csr_array
    targets: tuple[np.ndarray, ...]


class Table(NamedTuple):
    """Rows in memory. `documents` is an array of texts, or a matrix of their features."""

    documents: Any
    targets: tuple[np.ndarray, ...]

    @property
    def num_rows(self) -> int:
        return self.documents.shape[0] if sparse.issparse(self.documents) else len(self.documents)

    def take(self, rows: np.ndarray) -> "Table":
        is_arrow = isinstance(self.documents, pa.Array)
        documents = self.documents.take(rows) if is_arrow else self.documents[rows]
        return Table(documents, tuple(target[rows] for target in self.targets))


class Feed:
    """The rows behind `batches` and `tf_dataset`, whose docstrings describe the arguments."""

    def __init__(
        self,
        vectorizer: Any,
        texts: Any,
        labels: Any,
        sample_weight: Any,
        batch_size: int,
        shuffle: bool,
        seed: int | None,
        num_texts: int | None,
    ) -> None:
        if not isinstance(batch_size, int | np.integer) or batch_size < 1:
            raise ValueError(f"batch_size must be a positive integer, not {batch_size!r}.")
        self.batch_size = int(batch_size)
        self._vectorizer, self._shuffle = vectorizer, shuffle
        # Python's generator is the one that `keras.utils.set_random_seed` seeds.
        self._seed = random.getrandbits(63) if seed is None else seed
        self.table: Table | None = None
        if sparse.issparse(texts) or holds_texts(texts):
            self.table = first = _table(texts, labels, sample_weight)
            num_texts = first.num_rows
        elif labels is not None or sample_weight is not None:
            raise ValueError(
                "A stream brings its own labels: each of its batches is (texts, labels) or "
                "(texts, labels, weights). For separate labels, pass the texts as a list."
            )
        else:
            self._read = _reader(texts)
            first = next(self._windows(_CHUNK_BYTES), _table([]))
            if num_texts is None and not _is_endless(texts):
                num_texts = sum(part.num_rows for part in self._parts())
        if first.num_rows == 0:
            raise ValueError("There are no texts to make batches of.")
        if num_texts is not None:
            self.batch_size = min(self.batch_size, num_texts)
        self.num_batches = None if num_texts is None else -(-num_texts // self.batch_size)
        spread = np.linspace(0, first.num_rows - 1, min(first.num_rows, _SAMPLE_ROWS), dtype=int)
        self.sample = self.vectorize(first.take(spread))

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

    def order(self, num_rows: int, *epoch_and_window: int) -> np.ndarray:
        if not self._shuffle:
            return np.arange(num_rows)
        return np.random.default_rng([self._seed, *epoch_and_window]).permutation(num_rows)

    def chunks(self, epoch: int) -> Iterator[Chunk]:
        """One pass over the rows. Only the last chunk may end in a short batch."""
        limit = _WINDOW_BYTES if self._shuffle else _CHUNK_BYTES
        windows = self._windows(limit) if self.table is None else [self.table]
        for number, window in enumerate(windows):
            order = self.order(window.num_rows, epoch, number)
            batch_bytes = _bytes_per_row(window.documents) * self.batch_size
            step = self.batch_size * int(np.clip(_CHUNK_BYTES // batch_bytes, 1, _CHUNK_BATCHES))
            for start in range(0, len(order), step):
                yield self.vectorize(window.take(order[start : start + step]))

    def _parts(self) -> Iterator[Table]:
        for number, part in enumerate(self._read()):
            is_tuple = isinstance(part, tuple) and not isinstance(part[0], str | bytes)
            texts, *targets = part if is_tuple else (part,)
            try:
                table = _table(as_arrow(to_texts(texts)), *targets)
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
            size += part.documents.nbytes + sum(target.nbytes for target in part.targets)
            rows += part.num_rows
            if size >= limit and rows >= self.batch_size:
                window = _joined(parts)
                whole = rows - rows % self.batch_size
                parts, size, rows = [window.take(np.arange(whole, rows))], 0, rows - whole
                yield Table(window.documents[:whole], window.targets)
        if rows:
            yield _joined(parts)


def _table(texts: Any, labels: Any = None, weights: Any = None) -> Table:
    if labels is None and weights is not None:
        raise ValueError("sample_weight needs labels.")
    named = {"labels": labels, "sample_weight": weights}
    targets = {name: _numbers(name, value) for name, value in named.items() if value is not None}
    table = Table(_documents(texts), tuple(targets.values()))
    for name, target in targets.items():
        if len(target) != table.num_rows:
            raise ValueError(f"There are {table.num_rows} texts, but {len(target)} {name}.")
    return table


def _documents(texts: Any) -> Any:
    if sparse.issparse(texts):
        return sparse.csr_array(texts, dtype=np.float32)
    texts = to_texts(texts)
    if isinstance(texts, list | tuple | np.ndarray) and set(map(type, texts)) <= {str, bytes}:
        return np.array(texts, dtype=object)  # References only, where Arrow would copy the text.
    return as_arrow(texts)


def _numbers(name: str, values: Any) -> np.ndarray:
    array = np.atleast_1d(values.toarray() if sparse.issparse(values) else values)
    if array.dtype == object:
        array = np.array(array.tolist())
    if array.dtype.kind not in "biuf":
        raise ValueError(
            f"{name} must be numbers, not {array[:3].tolist()}. For class names, use "
            "`classes, labels = numpy.unique(names, return_inverse=True)`."
        )
    missing = np.argwhere(~np.isfinite(array))
    if len(missing):
        raise ValueError(f"Row {missing[0, 0]} of {name} is {array[tuple(missing[0])]}.")
    is_class = name == "labels" and array.dtype.kind != "f"
    return array.astype(np.int32 if is_class else np.float32)


def _bytes_per_row(documents: Any) -> float:
    if sparse.issparse(documents):
        return 1 + 2 * documents.data.nbytes / documents.shape[0]
    size = documents.nbytes if isinstance(documents, pa.Array) else sum(map(len, documents))
    return 1 + size / max(len(documents), 1)


def _joined(tables: Sequence[Table]) -> Table:
    targets = zip(*(table.targets for table in tables), strict=True)
    return Table(
        pa.concat_arrays([table.documents for table in tables]), tuple(map(np.concatenate, targets))
    )


def _reader(stream: Any) -> Callable[[], Iterable[Any]]:
    if is_tf_dataset(stream):
        import tensorflow as tf

        # A step of a dataset's iterator costs more than vectorizing a small batch.
        if tf.nest.flatten(stream.element_spec)[0].shape.rank != 0:
            stream = stream.unbatch()
        return stream.batch(1024).prefetch(1).as_numpy_iterator
    if isinstance(stream, Iterator):
        raise ValueError(
            "An iterator can be read only once, and each epoch reads the texts again. "
            "Pass a list of texts, or a function that returns a new iterator of batches."
        )
    return stream if callable(stream) else lambda: stream


def _is_endless(stream: Any) -> bool:
    return is_tf_dataset(stream) and stream.cardinality() == -1
