"""Sparse rows in the forms that Keras takes."""

import numpy as np
from numpy import uint64

from fastbow.kernels.jit import kernel


@kernel
def list_coordinates(indices: np.ndarray, row_splits: np.ndarray, coordinates: np.ndarray) -> None:
    """Fill `coordinates`, int64 (entries, 2), with rows and columns."""
    for row in range(len(row_splits) - 1):
        for entry in range(uint64(row_splits[row]), uint64(row_splits[row + 1])):
            coordinates[entry, 0], coordinates[entry, 1] = row, indices[entry]


@kernel
def fill_blocks(
    indices: np.ndarray,  # int32, (entries,)
    data: np.ndarray,  # float32, (entries,)
    row_splits: np.ndarray,  # int64
    edges: np.ndarray,  # int64, (parts + 1,): the rows at which the parts meet
    rows: np.ndarray,  # int32, (parts, blocks)
    columns: np.ndarray,  # int32, (parts, blocks, entries a block)
    values: np.ndarray,  # float32, the same
) -> None:
    """Give each row one block or more. Spare blocks count as padding of a part's last row."""
    for part in range(len(rows)):
        row, end_row = edges[part], edges[part + 1]
        entry = row_splits[row]
        for block in range(rows.shape[1]):
            rows[part, block] = min(row, end_row - 1)
            end = row_splits[min(row + 1, end_row)]
            for lane in range(columns.shape[2]):
                is_entry = entry < end
                columns[part, block, lane] = indices[uint64(entry)] if is_entry else -1
                values[part, block, lane] = data[uint64(entry)] if is_entry else 0
                entry += is_entry
            row += entry == end
