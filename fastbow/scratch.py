"""Working arrays that are reused, so that they stay mapped and in the cache."""

from typing import Any

import numpy as np

from fastbow.kernels.layout import SLACK, Words
from fastbow.kernels.table import new_batch
from fastbow.threads import Lender

_KEPT_BYTES = 2**23


class Scratch(dict[str, np.ndarray]):
    def __init__(self, home: Lender["Scratch"]) -> None:
        self._home = home
        self.batch = new_batch()

    def get_array(self, name: str, count: int, dtype: Any) -> np.ndarray:
        """At least `count` + SLACK elements, valid until `name` is asked for again."""
        array = self.get(name)
        if array is None or len(array) < count + SLACK:
            array = np.empty(count + count // 4 + SLACK, dtype)
            if array.nbytes <= _KEPT_BYTES:
                self[name] = array
        return array

    def get_matrix(self, name: str, rows: int, columns: int, dtype: Any) -> np.ndarray:
        size = rows * columns
        return self.get_array(name, size, dtype)[:size].reshape(rows, columns)

    def release(self, *_: object) -> None:
        self._home.give_back(self)

    def __enter__(self) -> "Scratch":
        return self

    __exit__ = release


# Not thread-local: TensorFlow gives each callback a new thread state. Results have their own list,
# so that the few that wait to be joined do not rotate through the working arrays.
_working: Lender[Scratch] = Lender(lambda: Scratch(_working))
_outputs: Lender[Scratch] = Lender(lambda: Scratch(_outputs))


def borrow_scratch() -> Scratch:
    """Scratch for the length of a `with` block."""
    return _working.take()


def borrow_output_scratch() -> Scratch:
    """Scratch for a result, which any thread may release."""
    return _outputs.take()


def total_size(words: Words) -> int:
    """The bytes of all words, for sizing the arrays of a later stage."""
    return int((words.ends - words.starts).sum(dtype=np.int64))
