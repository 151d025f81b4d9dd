"""Number the hash bins that are in use, so that weights are needed for those alone.

An index has a uint64 for every 32 bins. Its low half says which of them are features, and its high
half how many features come before. While it is made, that half says which bins were met twice.
"""

from typing import NamedTuple

import numpy as np
from numpy import int64, uint64

from fastbow.kernels.intrinsics import address_of, count_bits, prefetch, smaller, trailing_zeros
from fastbow.kernels.jit import inline, kernel

BINS_IN_A_WORD = 32
_HALF, _LOW_HALF, _ONE = uint64(32), uint64(0xFFFFFFFF), uint64(1)
_AHEAD = 96


class SparseRows(NamedTuple):
    columns: np.ndarray  # int32: bins, or features
    values: np.ndarray  # float32
    splits: np.ndarray  # int64, (rows + 1,)


@inline
def _word_and_bit(index: np.ndarray, bins: np.ndarray, entry: uint64) -> tuple[uint64, uint64]:
    coming = bins[uint64(smaller(int64(entry) + _AHEAD, len(bins) - 1))]
    prefetch(address_of(index) + 8 * (coming >> 5))
    return uint64(bins[entry] >> 5), _ONE << uint64(bins[entry] & 31)


@kernel
def mark_bins(index: np.ndarray, bins: np.ndarray) -> None:
    for entry in range(uint64(len(bins))):
        word, bit = _word_and_bit(index, bins, entry)
        index[word] |= bit | (index[word] & bit) << _HALF


@kernel
def number_bins(index: np.ndarray, first: int, last: int) -> int:
    """Finish the index; from word `first` to `last`, with only the bins that were met twice.

    Returns the number of features.
    """
    count = 0
    for word in range(len(index)):
        bits = index[word] >> _HALF if first <= word < last else index[word] & _LOW_HALF
        index[word] = bits | uint64(count) << _HALF
        count += count_bits(bits)
    return count


@kernel
def list_bins(index: np.ndarray, bins: np.ndarray) -> None:
    for word in range(len(index)):
        bits, feature = index[word] & _LOW_HALF, index[word] >> _HALF
        while bits:
            bins[feature] = BINS_IN_A_WORD * word + trailing_zeros(bits)
            bits, feature = bits & bits - _ONE, feature + _ONE


@kernel
def bins_to_features(index: np.ndarray, hashed: SparseRows, rows: SparseRows) -> None:
    """`hashed` has each row in one or more parts. Join them, less the bins that are no feature."""
    count, at = len(rows.splits) - 1, uint64(0)
    for row in range(count):
        rows.splits[row] = at
        for part in range(row, len(hashed.splits) - 1, count):
            for entry in range(uint64(hashed.splits[part]), uint64(hashed.splits[part + 1])):
                word, bit = _word_and_bit(index, hashed.columns, entry)
                rows.columns[at] = int64(index[word] >> _HALF) + count_bits(
                    index[word] & bit - _ONE
                )
                rows.values[at] = hashed.values[entry]
                at += uint64(index[word] & bit != 0)
    rows.splits[count] = at


@kernel
def tally_features(rows: SparseRows, kinds: np.ndarray, tally: np.ndarray) -> None:
    """Add to `tally`, float32: in column 0 the squared values, and the rows in their kind's."""
    for row in range(len(kinds)):
        kind = uint64(kinds[row])
        for entry in range(uint64(rows.splits[row]), uint64(rows.splits[row + 1])):
            coming = rows.columns[uint64(smaller(int64(entry) + _AHEAD, len(rows.columns) - 1))]
            prefetch(address_of(tally) + 4 * tally.shape[1] * coming)
            feature, value = uint64(rows.columns[entry]), rows.values[entry]
            tally[feature, 0] += value * value
            tally[feature, kind] += np.float32(kind > 0)
