"""Stage 5 of transforming: turn a column matrix into sparse rows or id sequences."""

import numpy as np
from numpy import int32, int64, uint16, uint32, uint64

from fastbow.kernels.intrinsics import count_bits, smaller
from fastbow.kernels.jit import inline, kernel
from fastbow.kernels.layout import NO_NGRAM, SLACK, UNKNOWN, Rows, low_bits
from fastbow.kernels.sorting_network import copy_keys, copy_places, keys_below, run_ends, sort_keys
from fastbow.kernels.steps import step
from fastbow.kernels.vectors import FEW_LANES, LANES
from fastbow.kernels.views import part
from fastbow.kernels.work import ResultFullError, Work, take

# Counts are not needed, are for the next step only, or are part of the job's result.
NO_COUNTS, PASS_COUNTS, KEEP_COUNTS = range(3)
_SHORT_KEYS = 2**16


@inline
def _count_by_sorting(keys: np.ndarray, count: int, rows: Rows, at: int, counted: bool) -> int:
    sort_keys(keys, count)
    start = at
    for block in range(0, count, FEW_LANES):
        ends = run_ends(keys, block)
        copy_keys(rows.indices, at, keys, block, ends)
        if counted:
            copy_places(rows.counts, at, block, ends)
        at += count_bits(ends)
    if counted:  # from where each run of equal keys ends, to its length; in whole vectors
        counts, previous = part(rows.counts, start, (at - start + LANES - 1) & -LANES), int32(-1)
        for index in range(len(counts)):
            counts[index], previous = counts[index] - previous, counts[index]
    return at


@inline
def _count_by_histogram(keys: np.ndarray, count: int, key_range: int, rows: Rows, at: int) -> int:
    histogram = part(keys, count, key_range)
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
) -> tuple[int, int]:
    """Copy the true columns of the words `first` to `last` into `keys`.

    Returns how many, and how many n-grams there are in all.
    """
    known = length = 0
    for width in widths:
        start, word = (width - 1) * columns.shape[1], first
        while word < last and start + word + FEW_LANES <= columns.size:
            lanes = low_bits(last - word)
            chosen = keys_below(columns, start + word, UNKNOWN) & lanes
            length += count_bits(keys_below(columns, start + word, NO_NGRAM) & lanes)
            copy_keys(keys, known, columns, start + word, chosen)
            known += count_bits(chosen)
            word += FEW_LANES
        for index in range(word, last):  # only at the very end of the matrix
            keys[known] = column = columns[width - 1, index]
            known += column < UNKNOWN
            length += column < NO_NGRAM
    return known, length


@inline
def _room_for(work: Work, entries: int) -> int:
    """Make sure that the job's result can take them. Returns their number with SLACK."""
    work.needed = work.entries + entries + SLACK
    if work.needed > len(work.indices):
        raise ResultFullError
    return entries + SLACK


@step
def emit_rows(
    work: Work, widths: np.ndarray, key_range: int, oov: bool, signed: bool, counting: int
) -> None:
    """Count each document's columns, in rising order, and add them to the job's result.

    With `oov`, unknown n-grams count in column 0. They are always part of `work.lengths`.
    """
    columns, document_ends = work.matrix, work.words.document_ends
    documents, most = len(document_ends), len(widths) * columns.shape[1]
    room = _room_for(work, most + documents)
    keys, short_keys = take(work, 3 * most, uint32), take(work, most, uint16)
    counts = (
        part(work.counts, work.entries, room)
        if counting == KEEP_COUNTS
        else take(work, room, int32)
    )
    counted = counting != NO_COUNTS or signed != 0
    splits = part(take(work, documents, int64), 0, documents + 1)
    work.rows = rows = Rows(part(work.indices, work.entries, room), counts, splits)
    work.lengths = lengths = take(work, documents, int64)
    rows.splits[0] = at = last = 0
    for document in range(len(document_ends)):
        first, last = last, document_ends[document]
        known, length = _gather_known(columns, widths, first, last, keys)
        rows.indices[at] = 0
        rows.counts[at] = length - known
        start = at = at + (oov & (length > known))
        if 2 * known >= key_range:
            at = _count_by_histogram(keys, known, key_range, rows, at)
        elif key_range < _SHORT_KEYS:
            for index in range(known + -known % LANES):  # half as wide, they sort twice as fast
                short_keys[index] = keys[index]
            at = _count_by_sorting(short_keys, known, rows, at, counted)
        else:
            at = _count_by_sorting(keys, known, rows, at, counted)
        if signed:
            at = _apply_signs(rows, start, at)
        rows.splits[document + 1], lengths[document] = at, length
        work.row_splits[document + 1] = work.entries + at
        work.ngrams += length
    work.entries += at


@step
def emit_sequences(work: Work, widths: np.ndarray, oov_id: int, longest: int) -> None:
    """Add each document's first `longest` ids to the job's result, by width and then by place.

    Unknown n-grams become `oov_id`, or are left out if that is 0.
    """
    columns, document_ends = work.matrix, work.words.document_ends
    _room_for(work, len(widths) * columns.shape[1])
    limit = NO_NGRAM if oov_id else UNKNOWN
    ids, at, last = work.indices, work.entries, 0
    for document in range(len(document_ends)):
        first, last = last, document_ends[document]
        start = at
        for width in widths:
            row = columns[width - 1]
            for word in range(uint64(first), uint64(last)):
                ids[uint64(at)] = oov_id if row[word] == UNKNOWN else row[word]
                at += row[word] < limit
        at = start + smaller(at - start, longest)
        work.row_splits[document + 1] = at
    work.entries = at


@kernel
def pad_sequences(ids: np.ndarray, row_splits: np.ndarray, padded: np.ndarray) -> None:
    """Copy as much of each sequence as fits into the zeroed rows of `padded`."""
    for document in range(len(padded)):
        row, sequence = padded[document], ids[row_splits[document] : row_splits[document + 1]]
        for index in range(smaller(len(row), len(sequence))):
            row[index] = sequence[index]
