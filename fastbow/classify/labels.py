"""Users' labels to targets and back.

Targets are class numbers, shape (texts,), or for multi-label data booleans, (texts, classes).
"""

import datetime
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
import scipy.sparse

from fastbow._support.archive import State

Form = Literal["single", "lists", "matrix"]
_COLLECTIONS = (list, tuple, set, frozenset, np.ndarray)
_NEVER_MISSING = {str, int, bool}


@dataclass(frozen=True)
class Labels:
    """The classes, in column order, and the form in which labels were given."""

    classes: np.ndarray
    form: Form

    @classmethod
    def of(cls, y: Any) -> "Labels":
        form, rows = _read(y)
        if form == "matrix":
            return cls(_typed(list(getattr(y, "columns", range(rows.shape[1])))), form)
        names = set(rows) if form == "single" else set().union(*rows)
        try:
            ordered = sorted(names)
        except TypeError:
            ordered = sorted(names, key=repr)
        return cls(_typed(ordered), form)

    @property
    def multi_label(self) -> bool:
        return self.form != "single"

    @property
    def names(self) -> list[Any]:
        """The classes as plain Python values."""
        return self.classes.tolist()

    def including(self, y: Any) -> "Labels":
        """These classes, followed by those that only `y` has."""
        known = set(self.classes)
        new = [name for name in Labels.of(y).classes if name not in known]
        if not new or self.form == "matrix":
            return self
        return Labels(_typed([*self.classes, *new]), self.form)

    def widened(self, targets: np.ndarray) -> np.ndarray:
        """Targets from before `including`, as targets of these classes."""
        if not self.multi_label:
            return targets
        missing = len(self.classes) - targets.shape[-1]
        return np.pad(targets, [(0, 0)] * (targets.ndim - 1) + [(0, missing)])

    def encode(self, y: Any) -> np.ndarray:
        form, rows = _read(y)
        if form == "matrix" and self.multi_label and rows.shape[1] == len(self.classes):
            return rows
        if form == "matrix" or self.form == "matrix" or (form == "lists" and not self.multi_label):
            raise ValueError("These labels do not have the form of the training labels.")
        number = {name: index for index, name in enumerate(self.classes)}
        if not self.multi_label:
            return np.array([number[name] for name in rows], dtype=np.int32)
        targets = np.zeros((len(rows), len(number)), dtype=bool)
        for target, names in zip(targets, rows, strict=True):
            target[[number[name] for name in (names if form == "lists" else [names])]] = True
        return targets

    def decode(self, targets: np.ndarray) -> Any:
        if self.form == "single":
            return self.classes[targets]
        if self.form == "matrix":
            return targets.astype(np.int8)
        return [self.classes[target].tolist() for target in targets]

    def plain(self, target: np.ndarray) -> Any:
        """One row's label, or list of labels, as plain Python values."""
        return self.classes[target].tolist() if self.multi_label else self.names[target]

    def counts(self, targets: np.ndarray) -> np.ndarray:
        """The number of rows in each class."""
        if self.multi_label:
            return targets.sum(axis=0)
        return np.bincount(targets, minlength=len(self.classes))

    def to_state(self) -> State:
        if self.classes.dtype != object:
            return State({"form": self.form}, {"classes": self.classes})
        return State({"form": self.form, "classes": [to_json(name) for name in self.classes]}, {})

    @classmethod
    def from_state(cls, state: State) -> "Labels":
        if "classes" in state.arrays:
            return cls(state.arrays["classes"], state.settings["form"])
        return cls(_typed(list(map(from_json, state.settings["classes"]))), state.settings["form"])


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
    if hasattr(values, "to_pylist"):
        return values.to_pylist()
    if isinstance(values, np.ndarray) and values.dtype.kind not in "mM":
        return values.tolist()
    return list(values)


def _read(y: Any) -> tuple[Form, Any]:
    if y is None or isinstance(y, str | bytes):
        raise ValueError("Labels are needed: one for each text.")
    if len(getattr(y, "shape", ())) == 2:
        matrix = y.toarray() if scipy.sparse.issparse(y) else np.asarray(y)
        if matrix.shape[1] == 1:
            return _read(matrix[:, 0])
        if not np.isin(matrix, (0, 1)).all():
            raise ValueError("A table of labels holds only 0 and 1, in one column for each class.")
        return "matrix", matrix.astype(bool)
    rows = as_list(y)
    if _NEVER_MISSING.issuperset(map(type, rows)):
        return "single", rows
    several = [isinstance(label, _COLLECTIONS) for label in rows]
    for number, label in enumerate(rows):
        if any(map(is_missing, label)) if several[number] else is_missing(label):
            raise ValueError(f"The label of row {number} is missing.")
    if not any(several):
        return "single", rows
    rows = [as_list(row) if many else [row] for row, many in zip(rows, several, strict=True)]
    # Equally long lists of zeros and ones are a matrix: as label sets they would say nothing.
    widths = set(map(len, rows))
    if len(widths) == 1 and min(widths) > 1 and set().union(*rows) <= {0, 1}:
        return "matrix", np.array(rows, dtype=bool)
    return "lists", rows


def _typed(names: list[Any]) -> np.ndarray:
    """An array that gives the names back unchanged: NumPy would turn [1, "a"] into strings."""
    names = [n.item() if isinstance(n, np.number | np.bool_ | np.str_) else n for n in names]
    if set(map(type, names)) in ({bool}, {int}, {float}, {np.datetime64}):
        return np.array(names)
    return np.fromiter(names, dtype=object, count=len(names))
