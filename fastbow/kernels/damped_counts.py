"""The linear model's rows, from sequences of hashed n-grams. Their entries need no order."""

import math
from typing import NamedTuple

import numpy as np
from numpy import int64, uint32, uint64

from fastbow.kernels.feature_index import SparseRows
from fastbow.kernels.intrinsics import choose, count_bits, larger, leading_zeros, smaller
from fastbow.kernels.jit import inline, kernel
from fastbow.kernels.layout import low_bits
from fastbow.kernels.sorting_network import copy_keys, copy_places, keys_below
from fastbow.kernels.vectors import FEW_LANES
from fastbow.kernels.views import part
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


class Scratch(NamedTuple):
    """All are uint32. All but the slots have room for a text's terms, and SLACK."""

    slots: np.ndarray  # a power of two
    firsts: np.ndarray  # for each term, the place of the first that equals it
    counts: np.ndarray
    waiting: np.ndarray
    keys: np.ndarray


@inline
def _find_firsts(keys: np.ndarray, scratch: Scratch) -> None:
    """Terms write their places to slots, and then read whose stayed. Those that lost try again.

    No loop waits for what it has just stored, as one that probes a table would.
    """
    slots, firsts, _, waiting, _ = scratch
    mask = uint32(smaller(len(slots), 1 << 64 - leading_zeros(SLOTS_FOR_A_TERM * len(keys))) - 1)
    for back in range(len(keys)):
        place = uint64(len(keys) - 1 - back)
        slots[keys[place] & mask] = place
    for term in range(len(keys)):
        firsts[term] = first = slots[keys[term] & mask]
        waiting[term] = keys[first] == keys[term]
    left = 0
    for block in range(0, len(keys), FEW_LANES):
        lost = keys_below(waiting, block, 1) & low_bits(len(keys) - block)
        copy_places(waiting, left, block, lost)
        left += count_bits(lost)
    while left:
        for back in range(left):
            loser = waiting[uint64(left - 1 - back)]
            slots[keys[loser] & mask] = loser
        tried, left = left, 0
        for number in range(tried):
            loser = waiting[uint64(left)] = waiting[number]
            firsts[loser] = first = slots[keys[loser] & mask]
            left += keys[first] != keys[loser]


@inline
def _append_counted(keys: np.ndarray, scratch: Scratch, rows: SparseRows, at: int) -> int:
    """Append the distinct keys, with their damped counts scaled to length 1."""
    _find_firsts(keys, scratch)
    _, firsts, counts, _, _ = scratch
    for term in range(len(keys)):
        counts[term] = 0
    for term in range(len(keys)):
        counts[firsts[term]] += 1
    size = 0
    for block in range(0, len(keys), FEW_LANES):
        distinct = ~keys_below(counts, block, 1) & low_bits(smaller(len(keys) - block, FEW_LANES))
        copy_keys(rows.columns, at + size, scratch.keys, block, distinct)
        copy_keys(firsts, size, counts, block, distinct)
        size += count_bits(distinct)
    values, total = part(rows.values, at, size), 0.0
    for entry in range(size):
        values[entry] = value = damped(int64(firsts[entry]))
        total += value * value
    scale = np.float32(1 / math.sqrt(total))
    for entry in range(size):
        values[entry] *= scale
    return at + size


@kernel
def count_by_view(
    ids: np.ndarray,
    id_splits: np.ndarray,
    widths: np.ndarray,
    offset: int,
    bins: int,
    scratch: Scratch,
    rows: SparseRows,
) -> None:
    """Fill `rows`, from entry `rows.splits[0]` on, with counts that have length 1 in each view.

    A text's `ids` come width by width, and each width is a view. They become keys: `offset` is
    added, and `bins` more for each view. `rows` needs SLACK.
    """
    at = rows.splits[0]
    for row in range(len(id_splits) - 1):
        last = id_splits[row]
        words = _words_in(id_splits[row + 1] - last, widths)
        for view in range(len(widths)):
            first, last = last, last + larger(words - widths[view] + 1, 0)
            keys = part(scratch.keys, 0, last - first)
            for term in range(len(keys)):
                ids[uint64(first + term)] += offset + view * bins
                keys[term] = ids[uint64(first + term)]
            at = _append_counted(keys, scratch, rows, at)
        rows.splits[row + 1] = at
