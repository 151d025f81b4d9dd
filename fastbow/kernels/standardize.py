"""Stage 2: copy documents into one buffer, in the form that their words will have."""

import numpy as np
from numpy import int32, uint8, uint64

from fastbow.kernels.intrinsics import (
    bytes_in,
    can_compress_bytes,
    compress_block,
    copy_block,
    copy_from_address,
    count_bits,
    prefetch,
    store_8,
    trailing_zeros,
)
from fastbow.kernels.jit import inline, kernel
from fastbow.kernels.layout import FIRST_BYTE, PREAMBLE, SPACE, low_bits
from fastbow.kernels.vectors import LANES

_PREAMBLE = int.from_bytes(PREAMBLE, "little")
_PUNCTUATION = tuple(b"!/:@[`{~")
_NOT_ASCII = (0x80, 0xFF)
_CONTINUATION = (0x80, 0xBF)

# A character table has an int64 for each code point: up to 6 bytes to write, their count, a kind.
SIZE_SHIFT = 48
KIND_SHIFT = 56
TABLE_SIZE = 0x110001  # the last entry stands for invalid UTF-8
UNSEEN = 0  # not worked out yet
PLAIN = 1
ALONE = 2  # a word by itself: written between spaces, as emoji and flag halves are
CONTEXTUAL = 3  # its form depends on its neighbours
EMOJI = 4
FLAG_HALF = 5
MARK = 6  # belongs to the character before it
JOINER = 7  # writes nothing, but makes one word of the emoji around it
_JOINER_BYTES = int.from_bytes("\N{ZERO WIDTH JOINER}".encode(), "little")
FOLDED = 0x80
MAX_GROWTH = 3  # a character of two bytes can become six

_INVALID = TABLE_SIZE - 1


@inline
def _decode_block(source: np.ndarray, length: int, codes: np.ndarray) -> int32:
    """Decode at each of 64 bytes at once, as if a character started there.

    Returns how many bytes the valid characters that start in the first `length` take.
    """
    taken = uint8(0)  # numbers are kept narrow, for more lanes
    for lane in range(LANES):
        first, second = source[lane], uint8(source[lane + 1] ^ 0x80)
        third, fourth = uint8(source[lane + 2] ^ 0x80), uint8(source[lane + 3] ^ 0x80)
        of_two = int32((first & 0x1F) << 6 | second)
        of_three = int32((of_two & 0x3FF) << 6 | third)
        of_four = int32((of_three & 0x7FFF) << 6 | fourth)
        is_two = (first >= 0xC2) & (first < 0xE0) & (second < 64)
        is_three = (first >= 0xE0) & (first < 0xF0) & (second < 64) & (third < 64)
        is_four = (first >= 0xF0) & (first < 0xF8) & (second < 64) & (third < 64) & (fourth < 64)
        is_three &= (first > 0xE0) | (second >= 0x20)  # else the spelling is longer than it may be
        is_four &= (first > 0xF0) | (second >= 0x10)
        code = int32(first) if first < 0x80 else int32(_INVALID)
        code = of_two if is_two else of_three if is_three else code
        codes[lane] = min(of_four, int32(_INVALID)) if is_four else code
        size = uint8((first < 0x80) + 2 * is_two + 3 * is_three + 4 * is_four)
        taken = uint8(taken + (size if uint8(lane) < uint8(length) else uint8(0)))
    return int32(taken)


@inline
def _write(text: np.ndarray, at: int, entry: int) -> int:
    store_8(text, at, entry)
    return at + (entry >> SIZE_SHIFT & 0xFF)


@inline
def _attach(text: np.ndarray, at: int, entry: int, previous: int) -> tuple[int, int]:
    """Write a character that may extend the lone word before it. Returns `at` and `previous`."""
    kind = entry >> KIND_SHIFT
    if kind == JOINER:
        return at, JOINER if previous == EMOJI else previous
    if kind == MARK and previous != PLAIN:
        at = _write(text, at - 1, entry)
        text[at] = SPACE
        return at + 1, previous
    unspaced = entry >> 8 & 0xFFFFFFFFFF | (entry >> SIZE_SHIFT & 0xFF) - 1 << SIZE_SHIFT
    if kind == FLAG_HALF and previous == FLAG_HALF:
        return _write(text, at - 1, unspaced), ALONE
    if kind == EMOJI and previous == JOINER:
        store_8(text, at - 1, _JOINER_BYTES)
        return _write(text, at + 2, unspaced), EMOJI
    return _write(text, at, entry), PLAIN if kind == MARK else kind


@inline
def _rewrite_block(
    codes: np.ndarray, firsts: uint64, table: np.ndarray, text: np.ndarray, at: int, previous: int
) -> tuple[int, int, int]:
    """Write the characters that start at the bits `firsts`. Returns `at`, `previous`, troubles."""
    troubles = 0
    while firsts:
        entry = table[codes[uint64(trailing_zeros(firsts))]]
        firsts &= firsts - uint64(1)
        kind = entry >> KIND_SHIFT
        if uint64(kind - PLAIN) <= uint64(ALONE - PLAIN):
            at, previous = _write(text, at, entry), kind
        elif kind > CONTEXTUAL:
            at, previous = _attach(text, at, entry, previous)
        else:
            troubles |= 1 << kind
    return at, previous, troubles


@inline
def _stage(spans: np.ndarray, document: int, staged: np.ndarray) -> tuple[int, int]:
    """Copy a document to where wide loads may pass its end.

    Returns its size, and the address of the next, to be fetched while this one is worked on.
    """
    size = spans[document, 1]
    copy_from_address(staged, 0, spans[document, 0], size)
    store_8(staged, size, 0)
    return size, spans[min(document + 1, len(spans) - 1), 0]


@kernel
def rewrite_characters(
    spans: np.ndarray,
    tables: np.ndarray,
    lower: bool,
    marks: np.ndarray,
    codes: np.ndarray,
    staged: np.ndarray,
    text: np.ndarray,
    text_ends: np.ndarray,
) -> bool:
    """Standardize UTF-8 documents into `text`, which needs MAX_GROWTH times their size.

    `tables`, int64 (2, TABLE_SIZE), has a character table for documents as given and one for
    those whose `marks` (uint8) have the bit FOLDED. Returns whether any document has been marked
    with a trouble: `1 << UNSEEN` or `1 << CONTEXTUAL`. `codes` (uint32) and `staged` are scratch.
    """
    store_8(text, 0, _PREAMBLE)
    at = FIRST_BYTE
    troubled = False
    for document in range(len(spans)):
        size, upcoming = _stage(spans, document, staged)
        folded = marks[document] & FOLDED
        table = tables[int(folded != 0)]
        previous = PLAIN
        trouble = decoded = 0
        for block in range(0, size, LANES):
            prefetch(upcoming + block)
            length = min(size - block, LANES)
            if bytes_in(staged, block, _NOT_ASCII) & low_bits(length):
                decoded += _decode_block(staged[block:], length, codes)
                firsts = ~bytes_in(staged, block, _CONTINUATION) & low_bits(length)
                at, previous, met = _rewrite_block(codes, firsts, table, text, at, previous)
                trouble |= met
            else:
                copy_block(text, at, staged, block, lower and not folded)
                at, decoded, previous = at + length, decoded + length, PLAIN
        trouble |= (decoded != size) << CONTEXTUAL
        text_ends[document] = at
        marks[document] = folded | trouble
        troubled |= trouble != 0
    return troubled


@inline
def _copy_without(
    source: np.ndarray, block: int, doomed: uint64, lower: bool, text: np.ndarray, at: int
) -> None:
    """Copy 64 bytes, less the bits `doomed`."""
    if can_compress_bytes():
        compress_block(text, at, source, block, lower, ~doomed)
        return
    # Close each gap by copying what follows it one place further back.
    copy_block(text, at, source, block, lower)
    while True:
        for _ in range(4):  # a fixed count keeps the branch predictable; spare copies are harmless
            gap = trailing_zeros(doomed)
            copy_block(text, at + gap, source, block + gap + 1, lower)
            at -= doomed != 0
            doomed &= doomed - uint64(1)
        if doomed == 0:
            return


@kernel
def copy_bytes_as_keras(
    spans: np.ndarray,
    lower: bool,
    delete_punctuation: bool,
    staged: np.ndarray,
    text: np.ndarray,
    text_ends: np.ndarray,
) -> None:
    """Standardize documents byte by byte: only ASCII is lowered or deleted."""
    store_8(text, 0, _PREAMBLE)
    at = FIRST_BYTE
    for document in range(len(spans)):
        size, upcoming = _stage(spans, document, staged)
        for block in range(0, size, LANES):
            prefetch(upcoming + block)
            length = min(size - block, LANES)
            if delete_punctuation:
                doomed = bytes_in(staged, block, _PUNCTUATION) & low_bits(length)
                _copy_without(staged, block, doomed, lower, text, at)
                at -= count_bits(doomed)
            else:
                copy_block(text, at, staged, block, lower)
            at += length
        text_ends[document] = at
