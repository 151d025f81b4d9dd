"""Stage 5 of transforming: turn a column matrix into sparse rows or id sequences."""

from typing import NamedTuple

import numpy as np
from numpy import int32, int64, uint64

from fastbow.kernels.jit import direct_kernel, inline, kernel
from fastbow.kernels.layout import NO_NGRAM, UNKNOWN, low_bits
from fastbow.kernels.sorting_network import copy_keys_below, copy_run_ends, sort_keys
from fastbow.kernels.vectors import FEW_LANES, LANES

_SHORT_KEYS = 2**16


class Rows(NamedTuple):
    indices: np.ndarray  # int32
    counts: np.ndarray  # int32
    splits: np.ndarray  # int64, (documents + 1,)


@inline
def _count_by_sorting(keys: np.ndarray, count: int, rows: Rows, at: int) -> int:
    sort_keys(keys, count)
    indices, counts = rows.indices[at:], rows.counts[at:]
    distinct = 0
    for block in range(0, count, FEW_LANES):
        distinct += copy_run_ends(indices, counts, distinct, keys, block)
    previous = int32(-1)
    for index in range(distinct):  # from where each run of equal keys ends, to its length
        counts[index], previous = counts[index] - previous, counts[index]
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
def _gather_known(
    columns: np.ndarray, widths: np.ndarray, first: int, last: int, keys: np.ndarray
) -> int:
    """Copy the true columns of the words `first` to `last` into `keys`. Returns how many."""
    count = 0
    for width in widths:
        start, word = (width - 1) * columns.shape[1], first
        while word < last and start + word + FEW_LANES <= columns.size:
            lanes = low_bits(last - word)
            count += copy_keys_below(keys, count, columns, start + word, lanes, UNKNOWN)
            word += FEW_LANES
        for column in columns[width - 1][word:last]:  # only at the very end of the matrix
            keys[count] = column
            count += column < UNKNOWN
    return count


@inline
def _count_ngrams(columns: np.ndarray, widths: np.ndarray, first: int, last: int) -> int:
    count = 0
    for width in widths:
        row, of_width = columns[width - 1], int32(0)  # 32 bits, for twice the lanes
        for word in range(uint64(first), uint64(last)):
            of_width = int32(of_width + (row[word] != NO_NGRAM))
        count += int(of_width)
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
    short_keys: np.ndarray,
    rows: Rows,
    lengths: np.ndarray,
) -> int:
    """Count each document's columns, in rising order. Returns the number of entries.

    With `oov`, unknown n-grams count in column 0. `lengths`, int64, gets the number of each
    document's n-grams, the unknown included. For each n-gram, the scratch `keys` has three uint32
    and `short_keys` one uint16.
    """
    rows.splits[0] = at = last = 0
    for document in range(len(document_ends)):
        first, last = last, document_ends[document]
        length = _count_ngrams(columns, widths, first, last)
        known = _gather_known(columns, widths, first, last, keys)
        rows.indices[at] = 0
        rows.counts[at] = length - known
        start = at = at + (oov & (length > known))
        if 2 * known >= key_range:
            at = _count_by_histogram(keys, known, key_range, rows, at)
        elif key_range < _SHORT_KEYS:
            for index in range(known + -known % LANES):  # half as wide, they sort twice as fast
                short_keys[index] = keys[index]
            at = _count_by_sorting(short_keys, known, rows, at)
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
