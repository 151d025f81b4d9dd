"""Stage 2 for the rules that know Unicode: standardize character by character, from a table."""

from typing import NamedTuple

import numpy as np
from numpy import int32, int64, uint8, uint32, uint64

from fastbow.kernels.intrinsics import (
    bytes_in,
    choose,
    copy_block,
    prefetch,
    smaller,
    store_8,
    trailing_zeros,
)
from fastbow.kernels.jit import inline
from fastbow.kernels.layout import FIRST_BYTE, SIZE_BY_FIRST_BYTE, SPACE, low_bits
from fastbow.kernels.standardize import stage, start_text
from fastbow.kernels.steps import step
from fastbow.kernels.vectors import LANES
from fastbow.kernels.views import part
from fastbow.kernels.work import NeedsPythonError, Work, take

# An entry is an int64: up to 6 bytes to write, a weight, the number of those bytes, and a kind.
# A MARK has 4 bytes and then a limit. If the character before it weighs more than that, the two
# might compose or change places, and Python must normalize the text.
LIMIT_SHIFT, WEIGHT_SHIFT, SIZE_SHIFT, KIND_SHIFT = 40, 48, 56, 59
NO_LIMIT, MAY_COMPOSE = 255, 1
MAX_GROWTH = 3  # a character of two bytes can become six
TABLE_SIZE = 0x110001  # the last entry stands for invalid UTF-8

UNSEEN = 0  # not worked out yet
PLAIN = 1
ALONE = 2  # a word by itself: written between spaces, as emoji and flag halves are
MARK = 3  # belongs to the character before it
CONTEXTUAL = 4  # its form depends on its neighbours, in a way that only Python knows
EMOJI = 5
FLAG_HALF = 6
JOINER = 7  # writes nothing, but makes one word of the emoji around it
KEYCAP = 8  # makes a word with the digit, # or * before it
TAG = 9  # belongs to an emoji, as in Scotland's flag; elsewhere it is dropped
SIGMA = 10  # becomes σ, or at the end of a word ς

UNCASED, CASED, CASE_IGNORABLE = range(3)
FOLDED = 0x80  # in `work.marks`, beside the troubles 1 << UNSEEN and 1 << CONTEXTUAL

_NOT_ASCII, _CONTINUATION = (0x80, 0xFF), (0x80, 0xBF)
_JOINER_BYTES = int.from_bytes("\N{ZERO WIDTH JOINER}".encode(), "little")
_TO_FINAL_SIGMA = 1 << 8
_ON_KEYS = np.array([byte in b"0123456789#*" for byte in range(256)])
_INVALID = TABLE_SIZE - 1


class Characters(NamedTuple):
    """Tables by code point."""

    as_given: np.ndarray  # int64 entries
    folded: np.ndarray  # the same, for texts that Python has folded
    casing: np.ndarray  # uint8


class _Cursor(NamedTuple):
    at: int  # in the text being written
    previous: int  # the kind of the word that ends there
    weight: int  # of the last character
    troubles: int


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
        codes[lane] = smaller(of_four, int32(_INVALID)) if is_four else code
        size = uint8((first < 0x80) + 2 * is_two + 3 * is_three + 4 * is_four)
        taken = uint8(taken + (size if uint8(lane) < uint8(length) else uint8(0)))
    return int32(taken)


@inline
def _touches_cased(document: np.ndarray, index: int, direction: int, casing: np.ndarray) -> bool:
    """Whether the nearest character on one side, of those that case does not ignore, is cased."""
    index += direction
    while 0 <= index < len(document):
        if document[index] & 0xC0 != 0x80:
            size = int64(SIZE_BY_FIRST_BYTE[document[index]])
            code = document[index] & 0xFF >> size
            for place in range(index + 1, smaller(index + size, len(document))):
                code = code << 6 | document[place] & 63
            if casing[smaller(code, _INVALID)] != CASE_IGNORABLE:
                return casing[smaller(code, _INVALID)] == CASED
        index += direction
    return False


@inline
def _write(text: np.ndarray, at: int, entry: int) -> int:
    store_8(text, at, entry)
    return at + (entry >> SIZE_SHIFT & 7)


@inline
def _write_inside(text: np.ndarray, at: int, entry: int, inside: int) -> int:
    """With `inside`, write before the space that closes a lone word."""
    at = _write(text, at - inside, entry)
    text[uint64(at)] = SPACE
    return at + inside


@inline
def _write_emoji_part(
    text: np.ndarray, start: int, at: int, entry: int, previous: int
) -> tuple[int, int]:
    """Returns `at` and `previous`. The document begins at `start`."""
    kind = entry >> KIND_SHIFT
    if kind == JOINER:
        return at, JOINER if previous == EMOJI else previous
    if kind == TAG and previous != EMOJI and previous != JOINER:
        return at, previous
    if kind == KEYCAP and at > start and _ON_KEYS[text[at - 1]]:
        text[at - 1], text[at] = SPACE, text[at - 1]
        return _write_inside(text, at + 2, entry, 1), ALONE
    if kind >= KEYCAP:
        return _write_inside(text, at, entry, int64(previous != PLAIN)), previous
    unspaced = entry >> 8 & 0xFFFFFFFFFF | (entry >> SIZE_SHIFT & 7) - 1 << SIZE_SHIFT
    if kind == FLAG_HALF and previous == FLAG_HALF:
        return _write(text, at - 1, unspaced), ALONE
    if kind == EMOJI and previous == JOINER:
        store_8(text, at - 1, _JOINER_BYTES)
        return _write(text, at + 2, unspaced), EMOJI
    return _write(text, at, entry), kind


@inline
def _rewrite_block(
    document: np.ndarray,
    block: int,
    codes: np.ndarray,
    firsts: uint64,
    tables: tuple[np.ndarray, np.ndarray],
    text: np.ndarray,
    start: int,
    cursor: _Cursor,
) -> _Cursor:
    """Write the characters that start at the bits `firsts`."""
    table, casing = tables
    at, previous, weight, troubles = cursor
    while firsts:  # most text needs no more than this loop
        entry = table[codes[uint64(trailing_zeros(firsts))]]
        if uint64((entry >> KIND_SHIFT) - PLAIN) > uint64(ALONE - PLAIN):
            break
        at, previous = _write(text, at, entry), entry >> KIND_SHIFT
        weight = entry >> WEIGHT_SHIFT & 0xFF
        firsts &= firsts - uint64(1)
    while firsts:
        entry = table[codes[uint64(trailing_zeros(firsts))]]
        kind = entry >> KIND_SHIFT
        if uint64(kind - PLAIN) <= uint64(MARK - PLAIN):  # no branch can predict the marks
            is_mark = int64(kind == MARK)
            troubles |= (is_mark & (weight > entry >> LIMIT_SHIFT & 0xFF)) << CONTEXTUAL
            at = _write_inside(text, at, entry, is_mark & (previous != PLAIN))
            previous = choose(is_mark, previous, kind)
        elif kind == SIGMA:
            index = block + trailing_zeros(firsts)
            is_final = _touches_cased(document, index, int64(-1), casing)
            is_final &= not _touches_cased(document, index, int64(1), casing)
            at, previous = _write(text, at, entry - is_final * _TO_FINAL_SIGMA), PLAIN
        elif kind > CONTEXTUAL:
            at, previous = _write_emoji_part(text, start, at, entry, previous)
        else:
            troubles |= 1 << kind
        weight = entry >> WEIGHT_SHIFT & 0xFF
        firsts &= firsts - uint64(1)
    return _Cursor(at, previous, weight, troubles)


@step
def rewrite_characters(work: Work, characters: Characters, lower: bool) -> None:
    """Standardize UTF-8 documents. Python must settle those that get marked with a trouble."""
    spans = work.spans
    staged, text, text_ends = start_text(work, MAX_GROWTH)
    codes = take(work, 0, uint32)
    if not work.is_marked:
        work.marks = take(work, len(spans), uint8)
    marks, end, troubled = work.marks, FIRST_BYTE, 0
    for row in range(len(spans)):
        size, upcoming = stage(spans, row, staged)
        folded = marks[row] & FOLDED if work.is_marked else 0
        tables = characters.folded if folded else characters.as_given, characters.casing
        cursor, decoded = _Cursor(end, PLAIN, 0, 0), 0
        for block in range(0, size, LANES):
            prefetch(upcoming + block)
            length = smaller(size - block, LANES)
            if bytes_in(staged, block, _NOT_ASCII) & low_bits(length):
                decoded += _decode_block(part(staged, block, 2 * LANES), length, codes)
                firsts = ~bytes_in(staged, block, _CONTINUATION) & low_bits(length)
                document = part(staged, 0, size)
                cursor = _rewrite_block(document, block, codes, firsts, tables, text, end, cursor)
            else:
                copy_block(text, cursor.at, staged, block, lower != 0 and not folded)
                cursor = _Cursor(cursor.at + length, PLAIN, MAY_COMPOSE, cursor.troubles)
                decoded += length
        troubles = cursor.troubles | (decoded != size) << CONTEXTUAL
        text_ends[row] = end = cursor.at
        marks[row] = folded | troubles
        troubled |= troubles
    if troubled:
        raise NeedsPythonError
