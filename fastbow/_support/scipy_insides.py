"""All that fastbow takes from SciPy's private parts."""

import functools
from typing import Any

import numpy as np


def unchecked_csr(
    kind: str, values: np.ndarray, indices: np.ndarray, row_splits: np.ndarray, columns: int
) -> Any:
    """A canonical "csr_array" or "csr_matrix". Checking it would outlast vectorizing a text."""
    empty = _empty_matrix(kind)
    matrix = object.__new__(type(empty))
    matrix.__dict__ = vars(empty).copy()
    matrix._shape = len(row_splits) - 1, columns
    matrix.data, matrix.indices, matrix.indptr = values, indices, row_splits
    return matrix


@functools.cache
def _empty_matrix(kind: str) -> Any:
    import scipy.sparse

    matrix = getattr(scipy.sparse, kind)((0, 0))
    matrix.has_canonical_format = True
    return matrix
