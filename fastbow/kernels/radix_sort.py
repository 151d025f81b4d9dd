"""Stage 6 of fitting: sort, merge and partition counted terms.

Term i is `text[offsets[i]:offsets[i + 1]]`, and `text` has SLACK.
"""

import numpy as np
from numpy import int64, uint64

from fastbow.kernels.hashing import hash_bytes
from fastbow.kernels.intrinsics import (
    address_of,
    larger,
    leading_zeros,
    load_8,
    prefetch,
    smaller,
    swap_bytes,
)
from fastbow.kernels.jit import inline, kernel
from fastbow.kernels.layout import copy_bytes, low_bits

RADIX = 256
_KEY_BYTES = 7
_GOES_ON = _KEY_BYTES + 1
_SMALL_GROUP = 32
_LOW_BYTE = uint64(0xFF)


@inline
def _sort_key(text: np.ndarray, start: int, end: int) -> uint64:
    """Seven bytes, then how many there were: so a term sorts before its extensions."""
    size = smaller(end - start, _GOES_ON)
    bits = load_8(text, start) & low_bits(8 * smaller(size, _KEY_BYTES))
    return swap_bytes(bits) | uint64(size)


@inline
def _insertion_sort(items: np.ndarray, low: int, high: int) -> None:
    for index in range(low + 1, high):
        key, term = items[index, 0], items[index, 1]
        at = uint64(index)
        while at > low and items[at - uint64(1), 0] > key:
            items[at, 0], items[at, 1] = items[at - uint64(1), 0], items[at - uint64(1), 1]
            at -= uint64(1)
        items[at, 0], items[at, 1] = key, term


@inline
def _distribute(
    items: np.ndarray, low: int, high: int, shift: uint64, spare: np.ndarray, places: np.ndarray
) -> None:
    """Sort by the eight bits of the key from `shift` up."""
    for digit in range(RADIX):
        places[digit] = 0
    for index in range(uint64(low), uint64(high)):
        places[items[index, 0] >> shift & _LOW_BYTE] += 1
        spare[index, 0], spare[index, 1] = items[index, 0], items[index, 1]
    place = low
    for digit in range(RADIX):
        places[digit], place = place, place + places[digit]
    for index in range(uint64(low), uint64(high)):
        digit = spare[index, 0] >> shift & _LOW_BYTE
        at = uint64(places[digit])
        places[digit] += 1
        items[at, 0], items[at, 1] = spare[index, 0], spare[index, 1]


@inline
def _push(stack: np.ndarray, height: int, low: int, high: int, depth: int) -> int:
    stack[height, 0], stack[height, 1], stack[height, 2] = low, high, depth
    return height + (high - low > 1)


def unsorted_group(count: int) -> tuple[np.ndarray, np.ndarray]:
    """The `items` and `groups` with which a sort of `count` terms starts."""
    items = np.empty((count, 2), np.uint64)
    items[:, 0], items[:, 1] = _GOES_ON, np.arange(count)
    return items, np.array([[0, count, -_KEY_BYTES]], np.int64)[: count > 1]


@kernel
def sort_terms(
    text: np.ndarray,
    offsets: np.ndarray,
    items: np.ndarray,
    repeats: np.ndarray,
    stack: np.ndarray,
    height: int,
    smallest: int,
    spare: np.ndarray,
    places: np.ndarray,
) -> int:
    """Sort terms by their bytes, with a radix sort from the front.

    `items`, uint64 (n, 2), holds a key and a term's number. The first `height` rows of `stack`,
    int64 (n // 2 + 2, 3), are groups to sort: two bounds in `items`, and the bytes that the keys
    start at. Sets `repeats` where a term equals the one before it.

    Groups of fewer than `smallest` are left, for other threads, at the top end of `stack`.
    Returns how many. `spare` is scratch like `items`; `places` is int64 (RADIX,).
    """
    left = 0
    while height:
        height -= 1
        low, high, depth = stack[height, 0], stack[height, 1], stack[height, 2]
        if high - low < smallest:
            left += 1
            _push(stack, len(stack) - left, low, high, depth)
            continue
        differences = uint64(0)
        for index in range(uint64(low), uint64(high)):
            differences |= items[index, 0] ^ items[low, 0]
        if differences:
            shift = uint64(0)
            if high - low <= _SMALL_GROUP:
                _insertion_sort(items, low, high)
            else:
                shift = uint64(larger(56 - leading_zeros(differences), 0))
                _distribute(items, low, high, shift, spare, places)
            for index in range(low + 1, high):
                if items[index, 0] >> shift != items[low, 0] >> shift:
                    height, low = _push(stack, height, low, index, depth), index
            height = _push(stack, height, low, high, depth)
        elif items[low, 0] & _LOW_BYTE == _GOES_ON:
            depth += _KEY_BYTES
            for index in range(uint64(low), uint64(high)):
                term = int64(items[index, 1])
                items[index, 0] = _sort_key(text, offsets[term] + depth, offsets[term + 1])
            height = _push(stack, height, low, high, depth)
        else:
            for index in range(low + 1, high):
                repeats[index] = True
    return left


@kernel
def gather_terms(
    text: np.ndarray,
    offsets: np.ndarray,
    counts: np.ndarray,
    order: np.ndarray,
    repeats: np.ndarray,
    new_text: np.ndarray,
    new_offsets: np.ndarray,
    new_counts: np.ndarray,
) -> None:
    """Copy the terms in `order`. A repeat only adds its counts, int64 (n, 2), to the zeroed new."""
    at = end = 0
    new_offsets[0] = 0
    for index in range(len(order)):
        # Terms come in no order, so fetch ahead: first where one is, and later its text.
        far, near = (
            order[smaller(index + 32, len(order) - 1)],
            order[smaller(index + 16, len(order) - 1)],
        )
        prefetch(address_of(offsets) + 8 * far)
        prefetch(address_of(counts) + 16 * far)
        prefetch(address_of(text) + offsets[uint64(near)])
        term = uint64(order[index])
        start = offsets[term]
        size = (offsets[term + uint64(1)] - start) * (not repeats[index])
        copy_bytes(new_text, end, text, start, size)
        end += size
        at += not repeats[index]
        new_offsets[uint64(at)] = end
        new_counts[uint64(at - 1), 0] += counts[term, 0]
        new_counts[uint64(at - 1), 1] += counts[term, 1]


@kernel
def assign_partitions(
    text: np.ndarray, offsets: np.ndarray, count: int, seed: int, partitions: np.ndarray
) -> None:
    """Give each term one of `count` partitions (uint16), the same in every process."""
    for term in range(len(partitions)):
        start = offsets[term]
        state = hash_bytes(text, start, offsets[term + 1] - start, uint64(seed))
        partitions[term] = (state >> uint64(32)) * uint64(count) >> uint64(32)
