"""The linear model's rows, from sequences of hashed n-grams. Their entries need no order."""

import math

import numpy as np
from numpy import int64, uint64

from fastbow.kernels.feature_index import SparseRows
from fastbow.kernels.intrinsics import choose, larger, leading_zeros, smaller
from fastbow.kernels.jit import inline, kernel
from fastbow.kernels.weigh import damped

SLOTS_FOR_A_TERM = 4


@inline
def _words_in(terms: int, widths: np.ndarray) -> int:
    """How many words have that many n-grams of the rising `widths`."""
    words = 0
    for used in range(len(widths)):
        terms += widths[used] - 1
        words = choose(terms >= (used + 1) * widths[used], terms // (used + 1), words)
    return words


@inline
def _count(
    keys: np.ndarray, first: int, last: int, slots: np.ndarray, rows: SparseRows, at: int
) -> int:
    """Append the distinct keys and their counts. A slot is free unless it points past `at`."""
    mask = smaller(len(slots), 1 << 64 - leading_zeros(SLOTS_FOR_A_TERM * (last - first))) - 1
    start, columns, counts = at, rows.columns, rows.values
    for term in range(uint64(first), uint64(last)):
        key = keys[term]
        columns[uint64(at)], counts[uint64(at)], slot = key, 0, key & mask
        while True:
            entry = choose(slots[uint64(slot)] > start, slots[uint64(slot)] - 1, at)
            if columns[uint64(entry)] == key:
                break
            slot = slot + 1 & mask
        slots[uint64(slot)] = entry + 1
        counts[uint64(entry)] += np.float32(1)
        at += entry == at
    return at


@inline
def _damp_and_scale(values: np.ndarray, first: int, last: int) -> None:
    total = 0.0
    for entry in range(uint64(first), uint64(last)):
        values[entry] = value = damped(int64(values[entry]))
        total += value * value
    scale = np.float32(1 / math.sqrt(total))
    for entry in range(uint64(first), uint64(last)):
        values[entry] *= scale


@kernel
def count_by_view(
    ids: np.ndarray,
    id_splits: np.ndarray,
    widths: np.ndarray,
    offset: int,
    bins: int,
    slots: np.ndarray,
    rows: SparseRows,
) -> None:
    """Fill `rows`, from entry `rows.splits[0]` on, with counts that have length 1 in each view.

    A text's `ids` come width by width, and each width is a view. They become keys: `offset` is
    added, and `bins` more for each view. `slots` are zeros: a power of two, above any count.
    """
    at = rows.splits[0]
    for row in range(len(id_splits) - 1):
        last = id_splits[row]
        words = _words_in(id_splits[row + 1] - last, widths)
        for view in range(len(widths)):
            first, last, start = last, last + larger(words - widths[view] + 1, 0), at
            for term in range(uint64(first), uint64(last)):
                ids[term] += offset + view * bins
            at = _count(ids, first, last, slots, rows, at)
            _damp_and_scale(rows.values, start, at)
        rows.splits[row + 1] = at
