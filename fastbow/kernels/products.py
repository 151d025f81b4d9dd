"""Sparse rows times weights: whole, or without those that matter least.

A table has `width` float32, one for each machine, for each row or feature. It is flat, with 16 to
spare, since loads and stores take 16 numbers whatever the width.
"""

from typing import Any

import numpy as np
from numpy import int64, uint64

from fastbow.kernels.feature_index import SparseRows
from fastbow.kernels.intrinsics import address_of, prefetch, smaller, trailing_zeros
from fastbow.kernels.jit import inline, kernel
from fastbow.kernels.lanes import (
    WIDTH,
    Lanes,
    absolute,
    if_positive,
    load,
    multiply_add,
    nonzero_bits,
    store,
    zeros,
)


@inline
def row_times_table(rows: SparseRows, row: int, table: np.ndarray, width: int, zero: Any) -> Lanes:
    features, values = rows.columns, rows.values
    entry, last = uint64(rows.splits[row]), uint64(rows.splits[row + 1])
    even = odd = zero  # Two sums, so that neither waits for its last addition.
    while entry + uint64(1) < last:
        after = entry + uint64(1)
        even = multiply_add(load(table, features[entry] * width, zero), values[entry], even)
        odd = multiply_add(load(table, features[after] * width, zero), values[after], odd)
        entry += uint64(2)
    if entry < last:
        even = multiply_add(load(table, features[entry] * width, zero), values[entry], even)
    return even + odd


@kernel
def times_table(rows: SparseRows, table: np.ndarray, width: int, scores: np.ndarray) -> None:
    """Fill the table `scores`. Any width will do."""
    count = len(rows.splits) - 1
    for row in range(count):
        coming = rows.splits[row + 1], rows.splits[smaller(row + 2, count)]
        for entry in range(uint64(coming[0]), uint64(coming[1])):
            prefetch(address_of(table) + 4 * width * rows.columns[entry])
        for lane in range(0, width, WIDTH):
            found = row_times_table(rows, row, table[lane:], width, zeros())
            store(scores, row * width + lane, found)


@kernel
def times_sparse(rows: SparseRows, weights: SparseRows, scores: np.ndarray) -> None:
    """Add to `scores`, (rows, machines). `weights` has a row for each feature."""
    for row in range(len(scores)):
        for entry in range(uint64(rows.splits[row]), uint64(rows.splits[row + 1])):
            feature, value = rows.columns[entry], rows.values[entry]
            for at in range(uint64(weights.splits[feature]), uint64(weights.splits[feature + 1])):
                scores[row, uint64(weights.columns[at])] += value * weights.values[at]


@inline
def _above(table: np.ndarray, width: int, reach: np.ndarray, feature: int, cut: float) -> Lanes:
    weights = load(table, feature * width, zeros())
    return if_positive(absolute(weights) * reach[uint64(feature)] - cut, weights, 0)


@kernel
def times_pruned(
    rows: SparseRows,
    table: np.ndarray,
    width: int,
    reach: np.ndarray,
    cuts: np.ndarray,
    scores: np.ndarray,
) -> None:
    """Fill `scores`, (rows, cuts, 16), by the weights whose size times `reach` is above a cut."""
    for row in range(len(scores)):
        for level, cut in enumerate(cuts):
            total = zeros()
            for entry in range(uint64(rows.splits[row]), uint64(rows.splits[row + 1])):
                kept = _above(table, width, reach, rows.columns[entry], cut)
                total = total + kept * rows.values[entry]
            store(scores, (row * len(cuts) + level) * WIDTH, total)


@kernel
def list_pruned(
    table: np.ndarray, width: int, count: int, reach: np.ndarray, cut: float, kept: SparseRows
) -> int:
    """Fill `kept` with those of the first `count` lanes, in a row for each feature.

    Returns how many there are.
    """
    at = uint64(0)
    for feature in range(len(reach)):
        kept.splits[feature] = at
        lanes = nonzero_bits(_above(table, width, reach, feature, cut)) & (1 << count) - 1
        while lanes:
            lane = trailing_zeros(lanes)
            kept.columns[at], kept.values[at] = lane, table[uint64(feature * width + lane)]
            lanes, at = lanes & lanes - 1, at + uint64(1)
    kept.splits[len(reach)] = at
    return int(int64(at))
