"""Stage 3: find where words start and end in standardized text."""

import numpy as np
from numpy import uint64

from fastbow.kernels.intrinsics import bytes_in
from fastbow.kernels.jit import kernel
from fastbow.kernels.layout import FIRST_BYTE, append_positions, low_bits
from fastbow.kernels.vectors import LANES

MAX_RANGES = 7
MAX_SHORTEST_WORD = 32  # characters: skipping that many stays within SLACK

_APOSTROPHE = tuple(b"''")
_VISIBLE_ASCII = tuple(b"!~")
_ONE = uint64(1)
_LAST_BIT = uint64(63)
_SIZE_BY_FIRST_BYTE = np.repeat(np.arange(1, 5, dtype=uint64), [0xC0, 0x20, 0x10, 0x10])


@kernel
def split_words(
    text: np.ndarray,
    letters: tuple[int, ...],
    inner_apostrophes: bool,
    punctuation_words: bool,
    starts: np.ndarray,
    ends: np.ndarray,
    document_ends: np.ndarray,
) -> int:
    """Words are runs of bytes in the MAX_RANGES ranges `letters`. Returns their number.

    `document_ends` comes in counted in bytes, and goes out counted in words.
    """
    started = ended = 0
    end = FIRST_BYTE
    for document in range(len(document_ends)):
        start, end = end, document_ends[document]
        letter_carry = joined_carry = alone_carry = uint64(0)
        upcoming = bytes_in(text, start, letters) & low_bits(end - start)
        for block in range(start, end + 1, LANES):
            inside = low_bits(end - block)
            joined = letter = upcoming
            upcoming = bytes_in(text, block + LANES, letters) & low_bits(end - block - LANES)
            if inner_apostrophes:
                before = letter << _ONE | letter_carry
                after = letter >> _ONE | upcoming << _LAST_BIT
                joined |= bytes_in(text, block, _APOSTROPHE) & before & after
            alone = uint64(0)
            if punctuation_words:
                alone = bytes_in(text, block, _VISIBLE_ASCII) & inside & ~joined
            after_joined = joined << _ONE | joined_carry
            after_alone = alone << _ONE | alone_carry
            started = append_positions(joined & ~after_joined | alone, block, starts, started)
            ended = append_positions(after_joined & ~joined | after_alone, block, ends, ended)
            letter_carry = letter >> _LAST_BIT
            joined_carry = joined >> _LAST_BIT
            alone_carry = alone >> _LAST_BIT
        document_ends[document] = ended
    return ended


@kernel
def drop_short_words(
    text: np.ndarray, starts: np.ndarray, ends: np.ndarray, document_ends: np.ndarray, shortest: int
) -> int:
    """Keep, in place, the words of `shortest` characters or more. Returns their number."""
    kept = last = 0
    for document in range(len(document_ends)):
        first, last = last, document_ends[document]
        for word in range(uint64(first), uint64(last)):
            start, end = starts[word], ends[word]
            at = uint64(start)
            for _ in range(shortest - 1):
                at += _SIZE_BY_FIRST_BYTE[text[at]]
            starts[uint64(kept)] = start
            ends[uint64(kept)] = end
            kept += at < end
        document_ends[document] = kept
    return kept


@kernel
def replace_words(
    ids: np.ndarray,
    replacements: np.ndarray,
    starts: np.ndarray,
    ends: np.ndarray,
    document_ends: np.ndarray,
) -> int:
    """Give each word new bounds in place, or drop it if they are equal. Returns the words kept.

    `replacements[id]` is a uint64: the start in its low half, and the end in its high half.
    """
    kept, last = uint64(0), 0
    for document in range(len(document_ends)):
        first, last = last, document_ends[document]
        for word in range(uint64(first), uint64(last)):
            bounds = replacements[ids[word]]
            start, end = np.uint32(bounds), np.uint32(bounds >> uint64(32))
            starts[kept], ends[kept] = start, end
            kept += uint64(start != end)
        document_ends[document] = kept
    return int(np.int64(kept))


@kernel
def total_size(starts: np.ndarray, ends: np.ndarray) -> int:
    """The bytes of all words, for sizing the arrays of a later stage."""
    total = np.int64(0)
    for word in range(len(starts)):
        total += np.int64(np.uint32(ends[word] - starts[word]))
    return int(total)
