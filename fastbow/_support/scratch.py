"""Working arrays that are reused, so that they stay mapped and in the cache."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from fastbow._support.threads import Lender
from fastbow.kernels.layout import SLACK, new_batch

Kind = tuple[int, Any]  # the elements that an array needs for each item, and their type

_KEPT_BYTES = 2**23
_NOTHING: tuple[int, list[np.ndarray]] = -1, []


class Scratch:
    def __init__(self, home: Lender["Scratch"]) -> None:
        self._home = home
        self._kept: dict[str, tuple[int, list[np.ndarray]]] = {}
        self.batch = new_batch()

    def get_arrays(self, name: str, count: int, kinds: Sequence[Kind]) -> list[np.ndarray]:
        """Arrays for `count` items, with SLACK. They are valid until `name` is asked for again."""
        room, arrays = self._kept.get(name, _NOTHING)
        if count > room:
            room = count + count // 4
            arrays = [np.empty(room * elements + SLACK, dtype) for elements, dtype in kinds]
            if all(array.nbytes <= _KEPT_BYTES for array in arrays):
                self._kept[name] = room, arrays
        return arrays

    def get_array(self, name: str, count: int, dtype: Any) -> np.ndarray:
        return self.get_arrays(name, count, ((1, dtype),))[0]

    def get_matrix(self, name: str, rows: int, columns: int, dtype: Any) -> np.ndarray:
        size = rows * columns
        return self.get_arrays(name, size, ((1, dtype),))[0][:size].reshape(rows, columns)

    def release(self, *_: object) -> None:
        self._home.give_back(self)

    def __enter__(self) -> "Scratch":
        return self

    __exit__ = release


# Not thread-local: TensorFlow gives each callback a new thread state. Results have their own list,
# so that the few that wait to be joined do not rotate through the working arrays.
_working: Lender[Scratch] = Lender(lambda: Scratch(_working))
_outputs: Lender[Scratch] = Lender(lambda: Scratch(_outputs))
borrow_scratch = _working.take  # for the length of a `with` block
borrow_output_scratch = _outputs.take  # for a result, which any thread may release
