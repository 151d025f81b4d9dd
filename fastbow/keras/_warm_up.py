"""For `fastbow.warm_up`."""

from scipy.sparse import csr_array

from fastbow.keras._interop import coordinates_of
from fastbow.keras.feed import batches
from fastbow.keras.head import dense_head


def warm_up() -> None:
    """Run each of this package's kernels once."""
    matrix = csr_array([[1.0]])
    coordinates_of(matrix)
    data = batches(None, matrix, [0], seed=0)
    for lazy in (False, True):
        dense_head(1, units=1, lazy=lazy, seed=0).fit(data, validation_data=data, verbose=0)
