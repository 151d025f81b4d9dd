"""Inputs, labels and weights, checked and held in memory as columns of one length."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from fastbow._engine import Documents, concatenate, items_of, located
from fastbow.keras._interop import to_array, without_last_axis

# A role, and a name where there are several of that role: a dict's key or a tuple's index.
Key = tuple[str, str | int | None]
INPUT, LABELS, WEIGHTS = ("texts", None), ("labels", None), ("sample_weight", None)
_COLLECTIONS = (list, tuple, set, np.ndarray)


class Rows(NamedTuple):
    # `Documents` that point at the texts where they lie, CSR matrices and arrays.
    columns: dict[Key, Any]

    @classmethod
    def of(
        cls, vectorizers: dict[Key, Any], classes: Any, texts: Any, labels: Any, weights: Any
    ) -> "Rows":
        if labels is None and weights is not None:
            raise ValueError("sample_weight needs labels.")
        columns = {key: _input(key, _member(key, texts), each) for key, each in vectorizers.items()}
        if isinstance(labels, Mapping) and not isinstance(classes, Mapping | None):
            raise ValueError("For a dict of labels, `classes` is a dict too, of those with names.")
        for key, column in _keyed(LABELS, labels).items():
            names = classes.get(key[1]) if isinstance(classes, Mapping) else classes
            columns[key] = _numbers(key, column if names is None else _numbered(column, names))
        columns |= {key: _numbers(key, column) for key, column in _keyed(WEIGHTS, weights).items()}
        rows, first = cls(columns), _title(next(iter(columns)))
        for key, column in columns.items():
            if (length := _length(column)) != rows.length:
                raise ValueError(f"There are {rows.length} {first}, but {length} {_title(key)}.")
        return rows

    @classmethod
    def joined(cls, parts: Sequence["Rows"]) -> "Rows":
        def join(columns: list[Any]) -> Any:
            if isinstance(columns[0], Documents):
                return concatenate(columns)
            return (sparse.vstack if sparse.issparse(columns[0]) else np.concatenate)(columns)

        return cls({key: join([part.columns[key] for part in parts]) for key in parts[0].columns})

    @property
    def length(self) -> int:
        return _length(next(iter(self.columns.values())))

    @property
    def label_range(self) -> tuple[float, ...]:
        labels = self.columns.get(LABELS, np.empty(0))
        return (labels.min(), labels.max()) if labels.size else ()

    @property
    def size(self) -> int:
        """Roughly the bytes of the rows."""
        return self.length + sum(map(_size, self.columns.values()))

    def take(self, rows: np.ndarray) -> "Rows":
        return Rows(
            {
                key: column.take(rows) if isinstance(column, Documents) else column[rows]
                for key, column in self.columns.items()
            }
        )

    def detached(self) -> "Rows":
        """With texts of its own, as pointers keep all that they were taken from alive."""
        texts = {k: c for k, c in self.columns.items() if isinstance(c, Documents)}
        return Rows(self.columns | {key: located(c.read_all()) for key, c in texts.items()})

    def nested(self) -> tuple[Any, ...]:
        """`(x, y, weights)`, or fewer, each with the structure that it was given in."""
        roles: dict[str, dict[Any, Any]] = {}
        for (role, name), column in self.columns.items():
            roles.setdefault(role, {})[name] = column
        return tuple(
            named[None] if None in named else tuple(named.values()) if 0 in named else named
            for named in roles.values()
        )


def _keyed(single: Key, data: Any) -> dict[Key, Any]:
    if isinstance(data, Mapping):
        return {(single[0], name): column for name, column in data.items()}
    return {} if data is None else {single: data}


def _title(key: Key) -> str:
    return key[0] if key[1] is None else f"{key[0]}[{key[1]!r}]"


def _length(column: Any) -> int:
    return column.rows if isinstance(column, Documents) else column.shape[0]


def _size(column: Any) -> int:
    if isinstance(column, Documents):
        return column.cost
    return 2 * column.data.nbytes if sparse.issparse(column) else column.nbytes


def _member(key: Key, texts: Any) -> Any:
    try:
        return texts if key == INPUT else texts[key[1]]
    except (LookupError, TypeError):
        raise ValueError(f"The vectorizers ask for {_title(key)}, which is missing.") from None


def _input(key: Key, column: Any, vectorizer: Any) -> Any:
    if sparse.issparse(column):
        matrix = sparse.csr_array(column, dtype=np.float32, copy=True)
        matrix.check_format(full_check=True)  # Kernels trust its indices.
        matrix.sum_duplicates()
        for entry in np.flatnonzero(~np.isfinite(matrix.data))[:1]:
            raise _not_finite(key, np.searchsorted(matrix.indptr, entry, "right") - 1)
        return matrix
    if vectorizer is None:
        numbers = _numbers(key, column)
        return numbers[:, None] if numbers.ndim == 1 else numbers
    is_string = isinstance(column, str | bytes)  # The engine explains that mistake.
    return located(column if is_string else without_last_axis(to_array(column)))


def _numbered(labels: Any, classes: Sequence[Any]) -> np.ndarray:
    if hasattr(labels, "columns"):
        return _by_column_name(labels, list(classes))
    numbers = {name: number for number, name in enumerate(classes)}

    def number(row: int, name: Any) -> int:
        name = name.decode() if isinstance(name, bytes) and name not in numbers else name
        if name not in numbers:
            raise ValueError(f"Row {row} has the label {name!r}, which is not among `classes`.")
        return numbers[name]

    labels = items_of(labels)
    if not any(isinstance(label, _COLLECTIONS) for label in labels):
        return np.array([number(row, name) for row, name in enumerate(labels)], np.int32)
    matrix = np.zeros((len(labels), len(classes)), np.int32)
    for row, label in enumerate(labels):
        names = label if isinstance(label, _COLLECTIONS) else [label]
        matrix[row, [number(row, name) for name in names]] = 1
    return matrix


def _by_column_name(table: Any, classes: list[Any]) -> np.ndarray:
    names = list(getattr(table, "column_names", table.columns))
    if missing := [name for name in classes if name not in names]:
        raise ValueError(f"The table of labels has no column for the classes {missing}.")
    return np.column_stack([np.asarray(table[name]) for name in classes])


def _numbers(key: Key, values: Any) -> np.ndarray:
    array = np.atleast_1d(values.toarray() if sparse.issparse(values) else values)
    if array.dtype == object:
        items = [np.nan if value is None else value for value in array.ravel().tolist()]
        array = np.array(items).reshape(*array.shape, *np.shape(items[:1])[1:])
    if array.dtype.kind not in "biuf":
        mend = "Texts need a vectorizer."
        if key[0] != INPUT[0]:
            mend = "For names, pass their list as `classes`."
        raise ValueError(f"{_title(key)} must be numbers, not {array[:3].tolist()}. {mend}")
    is_class = key[0] == LABELS[0] and array.dtype.kind != "f"
    if is_class and (array.astype(np.int32) == array).all():
        return array.astype(np.int32)
    with np.errstate(over="ignore"):
        array = array.astype(np.float32)
    for row, *_ in np.argwhere(~np.isfinite(array))[:1]:
        raise _not_finite(key, row)
    return array


def _not_finite(key: Key, row: Any) -> ValueError:
    return ValueError(f"Row {row} of {_title(key)} is missing or infinite.")
