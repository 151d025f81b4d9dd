"""Arrays that wait on disk."""

import functools
import tempfile
import threading
import weakref
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from fastbow._support.atomic import naming_the_temporary_folder


class Spool:
    """A file with no name, so that even a killed process leaves nothing behind."""

    def __init__(self) -> None:
        self._file = tempfile.TemporaryFile(prefix="fastbow-")  # noqa: SIM115
        weakref.finalize(self, self._file.close)
        self._lock = threading.Lock()

    def put(self, arrays: Sequence[np.ndarray]) -> Callable[[], list[np.ndarray]]:
        """Write flat arrays, and return what reads them again."""
        with self._lock, naming_the_temporary_folder("The training data"):
            position = self._file.seek(0, 2)
            self._file.writelines(array.data for array in arrays)
            self._file.flush()
        return functools.partial(self._read, position, [(len(a), a.dtype) for a in arrays])

    def _read(self, position: int, kinds: list[tuple[int, Any]]) -> list[np.ndarray]:
        arrays = [np.empty(*kind) for kind in kinds]
        with self._lock:
            self._file.seek(position)
            for array in arrays:
                self._file.readinto(array.data)
        return arrays
