"""Stage 5 of transforming: turn a column matrix into sparse rows or id sequences."""

from typing import NamedTuple

import numpy as np
from numpy import int64, uint64

from fastbow.kernels.intrinsics import (
    FEW_LANES,
    LANES,
    copy_keys_below,
    keys_change,
    order_blocks,
    order_mirrored_blocks,
    sort_bitonic_block,
    sort_block,
    sort_few,
)
from fastbow.kernels.jit import direct_kernel, inline, kernel
from fastbow.kernels.layout import NO_NGRAM, UNKNOWN, append_positions, low_bits


class Rows(NamedTuple):
    indices: np.ndarray  # int32
    counts: np.ndarray  # int32
    splits: np.ndarray  # int64, (documents + 1,)


@inline
def _sort(keys: np.ndarray, count: int) -> None:
    """A bitonic network, with no branch on the data. Fills the next 64 keys with NO_NGRAM."""
    for lane in range(LANES):
        keys[uint64(count + lane)] = NO_NGRAM
    if count <= FEW_LANES:
        sort_few(keys, 0)
        return
    for block in range(0, count, LANES):
        sort_block(keys, block)
    span = LANES
    while span < count:
        # Blocks past the end would hold the largest keys and never move, so they are left out.
        for block in range(span, count, LANES):
            if block & span:
                order_mirrored_blocks(keys, block ^ (2 * span - LANES), block)
        distance = span // 2
        while distance >= LANES:
            for block in range(distance, count, LANES):
                if block & distance:
                    order_blocks(keys, block - distance, block)
            distance //= 2
        for block in range(0, count, LANES):
            sort_bitonic_block(keys, block)
        span *= 2


@inline
def _count_by_sorting(keys: np.ndarray, count: int, rows: Rows, at: int) -> int:
    _sort(keys, count)
    lasts, indices, counts = keys[count + LANES :], rows.indices[at:], rows.counts[at:]
    # Where each run of equal keys ends; the keys and their counts follow from that.
    distinct = 0
    for block in range(0, count, LANES):
        changes = keys_change(keys, block) & low_bits(count - block)
        distinct = append_positions(changes, block, lasts, distinct)
    for index in range(distinct):
        indices[index] = keys[lasts[index]]
    counts[0] = lasts[0] + 1
    for index in range(distinct - 1):
        counts[index + 1] = lasts[index + 1] - lasts[index]
    return at + distinct


@inline
def _count_by_histogram(keys: np.ndarray, count: int, key_range: int, rows: Rows, at: int) -> int:
    histogram = keys[count:]
    for key in range(key_range):
        histogram[key] = 0
    for index in range(count):
        histogram[keys[index]] += 1
    for key in range(key_range):
        rows.indices[uint64(at)] = key
        rows.counts[uint64(at)] = histogram[key]
        at += histogram[key] != 0
    return at


@inline
def _apply_signs(rows: Rows, first: int, last: int) -> int:
    """Fold the keys 2c and 2c + 1 into column c, the second counting against it."""
    at = first - 1
    previous = int64(-1)
    total = 0
    for index in range(uint64(first), uint64(last)):
        key = int64(np.uint32(rows.indices[index]))
        new = key >> 1 != previous
        total = total * (not new) + rows.counts[index] * (1 - 2 * (key & 1))
        previous = key >> 1
        at += new
        rows.indices[uint64(at)] = previous
        rows.counts[uint64(at)] = total
    return at + 1


@inline
def _append_known(
    columns: np.ndarray, level: int, first: int, last: int, keys: np.ndarray, count: int
) -> int:
    """Append those of `columns[level, first:last]` that are true columns to `count` keys."""
    start = level * columns.shape[1]
    while first < last and start + first + FEW_LANES <= columns.size:
        lanes = low_bits(last - first)
        count += copy_keys_below(keys, count, columns, start + first, lanes, UNKNOWN)
        first += FEW_LANES
    for word in range(first, last):  # only at the very end of the matrix
        keys[count] = columns[level, word]
        count += columns[level, word] < UNKNOWN
    return count


@direct_kernel
def emit_rows(
    columns: np.ndarray,
    widths: np.ndarray,
    document_ends: np.ndarray,
    key_range: int,
    oov: bool,
    signed: bool,
    keys: np.ndarray,
    rows: Rows,
    lengths: np.ndarray,
) -> int:
    """Count each document's columns, in rising order. Returns the number of entries.

    With `oov`, unknown n-grams count in column 0. `keys` is uint32 scratch, three for each n-gram.
    `lengths`, int64, gets the number of each document's n-grams, the unknown included.
    """
    rows.splits[0] = at = last = 0
    for document in range(len(document_ends)):
        first, last = last, document_ends[document]
        known = length = 0
        for width in widths:
            known = _append_known(columns, width - 1, first, last, keys, known)
            row = columns[width - 1]
            for word in range(uint64(first), uint64(last)):
                length += row[word] != NO_NGRAM
        rows.indices[at] = 0
        rows.counts[at] = length - known
        start = at = at + (oov & (length > known))
        if 2 * known >= key_range:
            at = _count_by_histogram(keys, known, key_range, rows, at)
        else:
            at = _count_by_sorting(keys, known, rows, at)
        if signed:
            at = _apply_signs(rows, start, at)
        rows.splits[document + 1] = at
        lengths[document] = length
    return at


@kernel
def emit_sequences(
    columns: np.ndarray,
    widths: np.ndarray,
    document_ends: np.ndarray,
    oov_id: int,
    longest: int,
    ids: np.ndarray,
    row_splits: np.ndarray,
) -> int:
    """List each document's first `longest` ids, by width and then by place. Returns their number.

    Unknown n-grams become `oov_id`, or are left out if that is 0.
    """
    limit = NO_NGRAM if oov_id else UNKNOWN
    row_splits[0] = at = last = 0
    for document in range(len(document_ends)):
        first, last = last, document_ends[document]
        start = at
        for width in widths:
            row = columns[width - 1]
            for word in range(uint64(first), uint64(last)):
                ids[uint64(at)] = oov_id if row[word] == UNKNOWN else row[word]
                at += row[word] < limit
        at = start + min(at - start, longest)
        row_splits[document + 1] = at
    return at


@kernel
def pad_sequences(ids: np.ndarray, row_splits: np.ndarray, padded: np.ndarray) -> None:
    """Copy as much of each sequence as fits into the zeroed rows of `padded`."""
    for document in range(len(padded)):
        row, sequence = padded[document], ids[row_splits[document] : row_splits[document + 1]]
        for index in range(min(len(row), len(sequence))):
            row[index] = sequence[index]


@kernel
def list_coordinates(
    indices: np.ndarray, row_splits: np.ndarray, batch_size: int, coordinates: np.ndarray
) -> None:
    """Fill `coordinates`, int64 (entries, 2), with rows, from 0 in each batch, and columns."""
    for row in range(len(row_splits) - 1):
        place = row % batch_size
        for entry in range(uint64(row_splits[row]), uint64(row_splits[row + 1])):
            coordinates[entry, 0], coordinates[entry, 1] = place, indices[entry]
