"""Texts or their features, with labels and weights, checked and held in memory."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from fastbow._engine import concatenate, located
from fastbow.keras.inputs import to_array, without_last_axis

_COLLECTIONS = (list, tuple, set, np.ndarray)


class Table(NamedTuple):
    documents: Any  # A CSR matrix, or `Documents` that point at the texts where they lie.
    targets: tuple[np.ndarray, ...]  # The labels and then the weights, where there are any.

    @classmethod
    def of(
        cls,
        texts: Any,
        labels: Any = None,
        weights: Any = None,
        *,
        classes: Sequence[Any] | None = None,
    ) -> "Table":
        if labels is None and weights is not None:
            raise ValueError("sample_weight needs labels.")
        if labels is not None and classes is not None:
            labels = _numbered(labels, classes)
        named = {"labels": labels, "sample_weight": weights}
        targets = {name: _numbers(name, data) for name, data in named.items() if data is not None}
        table = cls(_documents(texts), tuple(targets.values()))
        for name, target in targets.items():
            if len(target) != table.num_rows:
                raise ValueError(f"There are {table.num_rows} texts, but {len(target)} {name}.")
        return table

    @classmethod
    def joined(cls, tables: Sequence["Table"]) -> "Table":
        documents = concatenate([table.documents for table in tables])
        targets = zip(*(table.targets for table in tables), strict=True)
        return cls(documents, tuple(map(np.concatenate, targets)))

    @property
    def num_rows(self) -> int:
        return self.documents.shape[0] if sparse.issparse(self.documents) else self.documents.rows

    @property
    def label_range(self) -> tuple[float, ...]:
        if not self.targets or not self.targets[0].size:
            return ()
        return self.targets[0].min(), self.targets[0].max()

    @property
    def size(self) -> int:
        """Roughly the bytes of the rows."""
        documents = self.documents
        size = 2 * documents.data.nbytes if sparse.issparse(documents) else documents.cost
        return size + self.num_rows + sum(target.nbytes for target in self.targets)

    def take(self, rows: np.ndarray) -> "Table":
        documents = self.documents
        documents = documents[rows] if sparse.issparse(documents) else documents.take(rows)
        return Table(documents, tuple(target[rows] for target in self.targets))


def _documents(texts: Any) -> Any:
    if sparse.issparse(texts):
        return sparse.csr_array(texts, dtype=np.float32)
    if not isinstance(texts, str | bytes):
        texts = without_last_axis(to_array(texts))
    return located(texts)


def _numbered(labels: Any, classes: Sequence[Any]) -> np.ndarray:
    numbers = {name: number for number, name in enumerate(classes)}

    def number(row: int, name: Any) -> int:
        name = name.decode() if isinstance(name, bytes) and name not in numbers else name
        if name not in numbers:
            raise ValueError(f"Row {row} has the label {name!r}, which is not among `classes`.")
        return numbers[name]

    labels = labels.to_pylist() if hasattr(labels, "to_pylist") else list(labels)
    if not any(isinstance(label, _COLLECTIONS) for label in labels):
        return np.array([number(row, name) for row, name in enumerate(labels)], np.int32)
    matrix = np.zeros((len(labels), len(numbers)), np.int32)
    for row, label in enumerate(labels):
        names = label if isinstance(label, _COLLECTIONS) else [label]
        matrix[row, [number(row, name) for name in names]] = 1
    return matrix


def _numbers(name: str, values: Any) -> np.ndarray:
    array = np.atleast_1d(values.toarray() if sparse.issparse(values) else values)
    if array.dtype == object:
        array = np.array([np.nan if value is None else value for value in array.tolist()])
    if array.dtype.kind not in "biuf":
        raise ValueError(
            f"{name} must be numbers, not {array[:3].tolist()}. "
            "For names, pass their list as `classes`."
        )
    missing = np.argwhere(~np.isfinite(array))
    if len(missing):
        raise ValueError(f"Row {missing[0, 0]} of {name} is missing or infinite.")
    is_class = name == "labels" and array.dtype.kind != "f"
    return array.astype(np.int32 if is_class else np.float32)
