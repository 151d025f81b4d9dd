"""Stage 2: copy documents into one buffer, in the form that their words will have."""

import numpy as np
from numpy import int64, uint64

from fastbow.kernels.intrinsics import (
    LANES,
    bytes_in,
    copy_block,
    copy_from_address,
    count_bits,
    load_8,
    store_8,
    swap_bytes,
    trailing_zeros,
)
from fastbow.kernels.jit import inline, kernel
from fastbow.kernels.layout import PREAMBLE, SPACE, low_bits

_FIRST_BYTE = len(PREAMBLE)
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
MAX_GROWTH = 3  # a character of two bytes can become six

# By a character's first byte: its size, or 1 where no character starts that way.
_SIZES = np.repeat(np.uint8([1, 2, 3, 4, 1]), [0xC0, 0x20, 0x10, 0x08, 0x08])
# By size: the bits that a character's bytes must have, as a mask and a value; its lowest code.
_FORMS = np.int64(
    [
        [0, 0, 0],
        [0x80, 0x00, 0],
        [0xE0C0, 0xC080, 0x80],
        [0xF0C0C0, 0xE08080, 0x800],
        [0xF8C0C0C0, 0xF0808080, 0x10000],
    ]
)


@inline
def _decode(text: np.ndarray, index: int) -> tuple[uint64, int64]:
    """The table row of the character at `index`, and its size in bytes. Takes no branch."""
    size = _SIZES[text[uint64(index)]]
    spelled = int64(swap_bytes(load_8(text, index)) >> uint64(64 - 8 * size))
    bits = spelled ^ _FORMS[size, 1]
    code = bits & 0x7F | bits >> 2 & 0xFC0 | bits >> 4 & 0x3F000 | bits >> 6 & 0x1C0000
    invalid = (bits & _FORMS[size, 0] != 0) | (code < _FORMS[size, 2])
    return uint64(min(code | invalid << 21, TABLE_SIZE - 1)), int64(size)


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
def _rewrite(
    source: np.ndarray, size: int, table: np.ndarray, lower: bool, text: np.ndarray, at: int
) -> tuple[int, int]:
    """Write each character as `table` says. Returns the new end, and the troubles met."""
    previous = PLAIN
    troubles = decoded = 0
    for block in range(0, size, LANES):
        length = min(size - block, LANES)
        if bytes_in(source, block, _NOT_ASCII) & low_bits(length) == 0:
            copy_block(text, at, source, block, lower)
            at += length
            decoded += length
            previous = PLAIN
            continue
        firsts = ~bytes_in(source, block, _CONTINUATION) & low_bits(length)
        while firsts:
            code, character_size = _decode(source, block + trailing_zeros(firsts))
            firsts &= firsts - uint64(1)
            decoded += character_size
            entry = table[code]
            kind = entry >> KIND_SHIFT
            if uint64(kind - PLAIN) <= uint64(ALONE - PLAIN):
                at, previous = _write(text, at, entry), kind
            elif kind > CONTEXTUAL:
                at, previous = _attach(text, at, entry, previous)
            else:
                troubles |= 1 << kind
    return at, troubles | (decoded != size) << CONTEXTUAL


@inline
def _stage(spans: np.ndarray, document: int, staged: np.ndarray) -> int:
    """Copy a document to where wide loads may pass its end. Returns its size."""
    size = spans[document, 1]
    copy_from_address(staged, 0, spans[document, 0], size)
    store_8(staged, size, 0)
    return size


@kernel
def rewrite_characters(
    spans: np.ndarray,
    tables: np.ndarray,
    folded: np.ndarray,
    lower: bool,
    staged: np.ndarray,
    text: np.ndarray,
    text_ends: np.ndarray,
    troubles: np.ndarray,
) -> bool:
    """Standardize UTF-8 documents into `text`, which needs MAX_GROWTH times their size.

    `tables`, int64 (2, TABLE_SIZE), has a character table for documents as given and one for
    those marked as `folded`. Returns whether any document has `troubles`: the bits `1 << UNSEEN`
    and `1 << CONTEXTUAL`.
    """
    at = _FIRST_BYTE
    troubled = False
    for document in range(len(spans)):
        size, is_folded = _stage(spans, document, staged), folded[document]
        at, trouble = _rewrite(staged, size, tables[is_folded], lower and not is_folded, text, at)
        text_ends[document] = at
        troubles[document] = trouble
        troubled |= trouble != 0
    return troubled


@inline
def _copy_without(
    source: np.ndarray, block: int, doomed: uint64, lower: bool, text: np.ndarray, at: int
) -> None:
    """Copy 64 bytes, then close each gap by copying what follows it one place further back."""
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
    at = _FIRST_BYTE
    for document in range(len(spans)):
        size = _stage(spans, document, staged)
        for block in range(0, size, LANES):
            length = min(size - block, LANES)
            if delete_punctuation:
                doomed = bytes_in(staged, block, _PUNCTUATION) & low_bits(length)
                _copy_without(staged, block, doomed, lower, text, at)
                at -= count_bits(doomed)
            else:
                copy_block(text, at, staged, block, lower)
            at += length
        text_ends[document] = at
