"""Users' labels to targets and back."""

import datetime
import itertools
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Literal

import numpy as np
import scipy.sparse
from scipy.sparse import csr_array

from fastbow._engine import items_of, offsets_of
from fastbow._support.archive import State
from fastbow.classify._data.notes import examples

Targets = Any
"""Class numbers, (texts,); or for multi-label data a `csr_array` of bool, (texts, classes)."""

_FORMS = ("single", "lists", "matrix")
_COLLECTIONS = (list, tuple, set, frozenset, np.ndarray)
_NEVER_MISSING = {str, int, bool}


@dataclass(frozen=True)
class Labels:
    """The classes, in column order, and the form in which labels were given."""

    classes: np.ndarray
    form: Literal["single", "lists", "matrix"]
    unnamed: bool = field(default=False, kw_only=True)  # a matrix whose columns had no names

    @property
    def multi_label(self) -> bool:
        return self.form != "single"

    @property
    def names(self) -> list[Any]:
        """The classes as plain Python values."""
        return self.classes.tolist()

    @property
    def outputs(self) -> int:
        """How many scores a model gives: one serves two classes."""
        return 1 if len(self.classes) == 2 and not self.multi_label else len(self.classes)

    def matched(self, given: "Labels", targets: Targets) -> tuple["Labels", Targets]:
        """These classes followed by those that only `given` has, and its targets by those."""
        if (given.multi_label and not self.multi_label) or self.form == "matrix" != given.form:
            raise ValueError("These labels do not have the form of the training labels.")
        number = {name: index for index, name in enumerate(self.classes)}
        if given.form == "matrix" and (given.unnamed or set(given.classes) != set(number)):
            self._check_positions_match(given)
            return self, targets
        new = [name for name in given.classes if name not in number]
        number |= zip(new, itertools.count(len(number)))
        wider = replace(self, classes=_typed([*self.classes, *new])) if new else self
        numbers = np.array([number[name] for name in given.classes], np.int32)
        if not self.multi_label:
            return wider, numbers[targets]
        cells = as_matrix(targets, len(numbers))
        return wider, _matrix(numbers[cells.indices], cells.indptr, len(number))

    def _check_positions_match(self, given: "Labels") -> None:
        """Columns are taken by position only where one side has nothing but numbers for names."""
        numbered = list(range(len(self.classes)))
        if len(given.classes) != len(numbered) or numbered not in (self.names, given.names):
            raise ValueError(
                f"The table of labels has the columns {examples(given.names)}, and the classes "
                f"are {examples(self.names)}."
            )

    def decode(self, chosen: np.ndarray) -> Any:
        """Class numbers, or a dense matrix of bool, in the form that labels were given."""
        if self.form == "single":
            return self.classes[chosen]
        if self.form == "matrix":
            return chosen.astype(np.int8)
        return [self.classes[row].tolist() for row in chosen]

    def plain(self, targets: Targets, row: int) -> Any:
        """One row's label, or list of labels, as plain Python values."""
        if self.multi_label:
            return self.classes[targets[[row]].indices].tolist()
        return self.classes[[targets[row]]].tolist()[0]

    def counts(self, targets: Targets) -> np.ndarray:
        """The number of rows in each class."""
        numbers = targets.indices if self.multi_label else targets
        return np.bincount(numbers, minlength=len(self.classes))

    def to_state(self) -> State:
        if self.classes.dtype != object:
            return State({"form": self.form}, {"classes": self.classes})
        return State({"form": self.form, "classes": [to_json(name) for name in self.classes]}, {})

    @classmethod
    def from_state(cls, state: State) -> "Labels":
        classes = state.arrays.get("classes")
        if classes is None:
            classes = _typed(list(map(from_json, state.settings["classes"])))
        distinct = classes.ndim == 1 and len(set(classes)) == len(classes)
        if not distinct or any(map(is_missing, classes)) or state.settings["form"] not in _FORMS:
            raise ValueError("the labels are not a list of classes")
        return cls(classes, state.settings["form"])


def read_labels(y: Any) -> tuple[Labels, Targets]:
    """The classes that `y` has, sorted unless they are a table's columns, and its targets."""
    if y is None or isinstance(y, str | bytes):
        raise ValueError("Labels are needed: one for each text.")
    if hasattr(y, "__array__") and not hasattr(y, "__len__"):
        y = np.asarray(y)
    if len(getattr(y, "shape", ())) == 2:
        return _read_table(y)
    rows = as_list(y)
    kinds = set(map(type, rows))
    if kinds == {list} and _NEVER_MISSING.issuperset(
        map(type, itertools.chain.from_iterable(rows))
    ):
        return _read_lists(rows)
    if not kinds <= _NEVER_MISSING:
        several = [isinstance(label, _COLLECTIONS) for label in rows]
        for number, label in enumerate(rows):
            if any(map(is_missing, label)) if several[number] else is_missing(label):
                raise ValueError(f"The label of row {number} is missing.")
        if any(several):
            return _read_lists(
                [as_list(r) if s else [r] for r, s in zip(rows, several, strict=True)]
            )
    classes, numbers = _numbered(rows)
    return Labels(classes, "single"), numbers


def _read_lists(rows: list[list[Any]]) -> tuple[Labels, Targets]:
    classes, numbers = _numbered(list(itertools.chain.from_iterable(rows)))
    widths = np.fromiter(map(len, rows), np.int64, len(rows))
    # Equally long lists of zeros and ones are a matrix: as label sets they would say nothing.
    if widths.min() == widths.max() > 1 and set(classes) <= {0, 1}:
        return _read_table(np.array(rows))
    return Labels(classes, "lists"), _matrix(numbers, offsets_of([widths]), len(classes))


def _read_table(y: Any) -> tuple[Labels, Targets]:
    is_sparse = scipy.sparse.issparse(y)
    cells: Any = csr_array(y) if is_sparse else np.asarray(y)
    if cells.shape[1] == 1:
        return read_labels((cells.toarray() if is_sparse else cells)[:, 0])
    values: Any = cells.data if is_sparse else cells
    if not ((values == 0) | (values == 1)).all():
        raise ValueError("A table of labels holds only 0 and 1, in one column for each class.")
    columns = getattr(y, "column_names", getattr(y, "columns", None))
    names = list(range(cells.shape[1]) if columns is None else columns)
    if len(set(names)) < len(names):
        raise ValueError(f"The table of labels repeats {Counter(names).most_common(1)[0][0]!r}.")
    return Labels(_typed(names), "matrix", unnamed=columns is None), csr_array(cells != 0)


def joined(batches: Sequence[tuple[Labels, Targets]]) -> tuple[Labels, Targets]:
    """The results of `read_labels` for a stream's batches, as if it had been given all at once."""
    labels = next((each for each, _ in batches if each.multi_label), batches[0][0])
    if labels.form != "matrix":
        labels = Labels(_numbered([n for each, _ in batches for n in each.classes])[0], labels.form)
    # Matching takes time for each class, so single labels are looked up directly.
    if not labels.multi_label:
        number = {name: index for index, name in enumerate(labels.classes)}
        parts = [np.array([number[n] for n in each.classes], np.int32)[t] for each, t in batches]
        return labels, np.concatenate(parts)
    return labels, scipy.sparse.vstack([labels.matched(*each)[1] for each in batches], "csr")


def _numbered(names: list[Any]) -> tuple[np.ndarray, np.ndarray]:
    distinct = set(names)
    try:
        ordered = sorted(distinct)
    except TypeError:
        ordered = sorted(distinct, key=repr)
    number = dict(zip(ordered, itertools.count()))
    return _typed(ordered), np.fromiter(map(number.__getitem__, names), np.int32, len(names))


def _matrix(numbers: np.ndarray, splits: np.ndarray, classes: int) -> csr_array:
    shape = len(splits) - 1, classes
    matrix = csr_array((np.ones(len(numbers), bool), numbers, splits), shape, copy=True)
    matrix.sum_duplicates()
    return matrix


def as_matrix(targets: Targets, classes: int) -> csr_array:
    """Targets of either kind, with a column for each class."""
    if targets.ndim == 1:
        return _matrix(targets, np.arange(len(targets) + 1), classes)
    return _matrix(targets.indices, targets.indptr, classes)


def dense(targets: Targets) -> np.ndarray:
    return targets if targets.ndim == 1 else targets.toarray()


def hits(targets: Targets, predicted: Targets) -> np.ndarray:
    """Whether each row is right, in all of its labels."""
    return (
        targets == predicted if targets.ndim == 1 else np.diff((targets != predicted).indptr) == 0
    )


def combinations(targets: Targets) -> list[Any]:
    """For each row, a value that is equal where the labels are."""
    if targets.ndim == 1:
        return targets.tolist()
    numbers = targets.indices.tolist()
    return [tuple(numbers[a:b]) for a, b in itertools.pairwise(targets.indptr.tolist())]


def majority(targets: Targets) -> np.ndarray:
    """The commonest class, or the commonest set of labels as a bool for each class."""
    if targets.ndim == 1:
        return np.asarray(np.bincount(targets).argmax())
    return np.isin(np.arange(targets.shape[1]), Counter(combinations(targets)).most_common(1)[0][0])


def is_majority(targets: Targets, commonest: np.ndarray) -> np.ndarray:
    key = tuple(np.flatnonzero(commonest).tolist()) if commonest.ndim else commonest.item()
    return np.array([each == key for each in combinations(targets)])


def to_json(label: Any) -> Any:
    if isinstance(label, np.generic):
        label = label.item()
    if isinstance(label, datetime.date):
        return {"datetime" if isinstance(label, datetime.datetime) else "date": label.isoformat()}
    if isinstance(label, bytes):
        return {"bytes": label.hex()}
    if type(label) not in (str, int, float, bool):
        raise TypeError(
            f"The label {label!r} cannot be saved without code. Use strings, numbers or dates."
        )
    return label


def from_json(value: Any) -> Any:
    if not isinstance(value, dict):
        return value
    [(kind, text)] = value.items()
    types = {"date": datetime.date, "datetime": datetime.datetime}
    return bytes.fromhex(text) if kind == "bytes" else types[kind].fromisoformat(text)


def is_missing(value: object) -> bool:
    try:
        return value is None or bool(value != value)
    except TypeError:  # pandas.NA has no truth value.
        return True


def as_list(values: Any) -> list[Any]:
    """The items of a list, or of a column of NumPy, pandas, Polars or Arrow, by position."""
    if isinstance(values, np.ndarray) and values.dtype.kind not in "mM":
        return values.tolist()
    return items_of(values)


def _typed(names: list[Any]) -> np.ndarray:
    """An array that gives the names back unchanged: NumPy would turn [1, "a"] into strings."""
    names = [n.item() if isinstance(n, np.number | np.bool_ | np.str_) else n for n in names]
    if set(map(type, names)) in ({bool}, {int}, {float}, {np.datetime64}):
        return np.array(names)
    return np.fromiter(names, dtype=object, count=len(names))
