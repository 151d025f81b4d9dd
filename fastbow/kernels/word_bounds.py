"""Stage 3: find where words start and end in standardized text."""

import numpy as np
from numpy import int64, uint32, uint64

from fastbow.kernels.intrinsics import append_positions, bytes_in
from fastbow.kernels.jit import inline
from fastbow.kernels.layout import (
    FIRST_BYTE,
    SIZE_BY_FIRST_BYTE,
    SPACE,
    Words,
    low_bits,
)
from fastbow.kernels.steps import step
from fastbow.kernels.vectors import LANES
from fastbow.kernels.views import part
from fastbow.kernels.work import NeedsPythonError, Work, take

MAX_RANGES = 7
MAX_SHORTEST_WORD = 32  # characters: skipping that many stays within SLACK

_APOSTROPHE = tuple(b"''")
_VISIBLE_ASCII = tuple(b"!~")
_KEY_SIGNS = tuple(b"##**")
_KEYCAP = tuple((byte, byte) for byte in "\N{COMBINING ENCLOSING KEYCAP}".encode())
_UNDERSCORE = ord("_")
_ONE = uint64(1)
_LAST_BIT = uint64(63)


@inline
def _keep_first(work: Work, words: Words, count: int) -> None:
    starts, ends = part(words.starts, 0, count), part(words.ends, 0, count)
    work.words = Words(words.text, starts, ends, words.document_ends, words.document_ends)


@inline
def _letters_in(text: np.ndarray, block: int, ranges: tuple[int, ...]) -> uint64:
    """Most rules need only the first four ranges, and fill up the rest with the first."""
    found = bytes_in(text, block, ranges[:8])
    return found if ranges[8] == ranges[0] else found | bytes_in(text, block, ranges[8:])


@inline
def _signs_on_keycaps(text: np.ndarray, block: int, end: int) -> uint64:
    found = bytes_in(text, block + 3, _KEYCAP[2]) & low_bits(end - block - 3)
    if found:
        found &= bytes_in(text, block + 2, _KEYCAP[1]) & bytes_in(text, block + 1, _KEYCAP[0])
        found &= bytes_in(text, block, _KEY_SIGNS)
    return found


@step
def split_words(
    work: Work,
    letters: tuple[int, ...],
    inner_apostrophes: bool,
    punctuation_words: bool,
    keycaps: bool,
) -> None:
    """Words are runs of bytes in the MAX_RANGES ranges `letters`."""
    text, document_ends = work.text, work.text_ends  # counted in bytes, and then in words
    most = document_ends[len(document_ends) - 1]
    most = most if punctuation_words else (most + len(document_ends)) // 2
    starts, ends = take(work, most, uint32), take(work, most, uint32)
    started = ended = 0
    end = FIRST_BYTE
    for document in range(len(document_ends)):
        start, end = end, document_ends[document]
        letter_carry = joined_carry = alone_carry = uint64(0)
        upcoming = _letters_in(text, start, letters) & low_bits(end - start)
        for block in range(start, end + 1, LANES):
            inside = low_bits(end - block)
            joined = letter = upcoming
            upcoming = _letters_in(text, block + LANES, letters) & low_bits(end - block - LANES)
            if inner_apostrophes:
                before = letter << _ONE | letter_carry
                after = letter >> _ONE | upcoming << _LAST_BIT
                joined |= bytes_in(text, block, _APOSTROPHE) & before & after
            if keycaps:
                joined |= _signs_on_keycaps(text, block, end)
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
    _keep_first(work, Words(text, starts, ends, document_ends, document_ends), ended)


@step
def take_whole_texts(work: Work, hide_spaces: bool) -> None:
    """Make a word of each text that is not empty. `hide_spaces` turns spaces into "_"."""
    text, text_ends, token_ends = work.text, work.text_ends, work.token_ends
    starts, ends = take(work, len(text_ends), uint32), take(work, len(text_ends), uint32)
    documents = len(token_ends) if len(token_ends) else len(text_ends)
    document_ends = part(take(work, documents, int64), 0, documents)
    count, last, end = 0, 0, FIRST_BYTE
    for document in range(documents):
        first, last = last, token_ends[document] if len(token_ends) else document + 1
        for index in range(first, last):
            start, end = end, text_ends[index]
            starts[count], ends[count] = start, end
            count += end > start
        document_ends[document] = count
    for index in range(uint64(FIRST_BYTE), uint64(end if hide_spaces else 0)):
        text[index] = _UNDERSCORE if text[index] == SPACE else text[index]
    _keep_first(work, Words(text, starts, ends, document_ends, document_ends), count)


@step
def empty_words_with(work: Work, foreign: tuple[int, ...]) -> None:
    """Cut to nothing each word that has a byte in the MAX_RANGES ranges `foreign`."""
    text, starts, ends, _, _ = work.words
    for word in range(len(starts)):
        start, end, found = int64(starts[word]), int64(ends[word]), uint64(0)
        for block in range(start, end, LANES):
            found |= bytes_in(text, block, foreign) & low_bits(end - block)
        ends[word] = start if found else end


@step
def drop_short_words(work: Work, shortest: int) -> None:
    """Keep the words of `shortest` characters or more."""
    text, starts, ends, document_ends, _ = work.words
    kept = last = 0
    for document in range(len(document_ends)):
        first, last = last, document_ends[document]
        for word in range(uint64(first), uint64(last)):
            start, end = starts[word], ends[word]
            at = uint64(start)
            for _ in range(shortest - 1):
                at += SIZE_BY_FIRST_BYTE[text[at]]
            starts[uint64(kept)] = start
            ends[uint64(kept)] = end
            kept += at < end
        document_ends[document] = kept
    _keep_first(work, work.words, kept)


@step
def replace_words(
    work: Work, ids_given: np.ndarray, text: np.ndarray, replacements: np.ndarray
) -> None:
    """Give each word, by its id, new bounds in `text`; or drop it if they are equal.

    `replacements[id]` is a uint64: the start in its low half, and the end in its high half.
    Python must extend them while they are fewer than `ids_given[0]`.
    """
    if len(replacements) < ids_given[0]:
        raise NeedsPythonError
    ids, (_, starts, ends, document_ends, _) = work.matrix[0], work.words
    kept, last = uint64(0), 0
    for document in range(len(document_ends)):
        first, last = last, document_ends[document]
        for word in range(uint64(first), uint64(last)):
            bounds = replacements[ids[word]]
            start, end = uint32(bounds), uint32(bounds >> uint64(32))
            starts[kept], ends[kept] = start, end
            kept += uint64(start != end)
        document_ends[document] = kept
    _keep_first(work, Words(text, starts, ends, document_ends, document_ends), int64(kept))


@inline
def total_size(words: Words) -> int64:
    """The bytes of all words, for sizing the arrays of a later stage."""
    total = int64(0)
    for word in range(len(words.starts)):
        total += int64(uint32(words.ends[word] - words.starts[word]))
    return total
