"""An optional stage after splitting: break words into characters."""

import numpy as np
from numpy import int64, uint32, uint64

from fastbow.kernels.jit import inline
from fastbow.kernels.layout import PADDING_AT, REPLACEMENT_AT, Words
from fastbow.kernels.steps import step
from fastbow.kernels.views import part
from fastbow.kernels.word_bounds import total_size
from fastbow.kernels.work import Work, take

# Where spaces go.
UNSPACED = 0
BETWEEN_WORDS = 1
AROUND_WORDS = 2  # each padded word is then a run of its own
FOR_WHITESPACE_RUNS = 3  # in place of two or more ASCII whitespace characters

_WHITESPACE = np.array([byte < 0x80 and chr(byte).isspace() for byte in range(256)])


@inline
def _measure(text: np.ndarray, index: int, end: int) -> tuple[int, bool]:
    """The size of a character that is not ASCII, or of the longest valid start of one."""
    first = text[index]
    if not 0xC2 <= first <= 0xF4:
        return 1, False
    size = 2 + (first >= 0xE0) + (first >= 0xF0)
    low = 0xA0 if first == 0xE0 else 0x90 if first == 0xF0 else 0x80
    high = 0x9F if first == 0xED else 0x8F if first == 0xF4 else 0xBF
    for offset in range(1, size):
        if index + offset == end or not low <= text[index + offset] <= high:
            return offset, False
        low, high = 0x80, 0xBF
    return size, True


@inline
def _append(characters: Words, count: int, start: int, size: int) -> int:
    characters.starts[uint64(count)] = start
    characters.ends[uint64(count)] = start + size
    return count + 1


@inline
def _append_word(characters: Words, count: int, index: int, end: int, collapse: bool) -> int:
    text = characters.text
    while index < end:
        size = 1
        if text[uint64(index)] >= 0x80:
            size, valid = _measure(text, index, end)
            start, spelled = (index, size) if valid else (REPLACEMENT_AT, 3)
            count = _append(characters, count, start, spelled)
        else:
            if collapse and _WHITESPACE[text[index]]:
                while index + size < end and _WHITESPACE[text[index + size]]:
                    size += 1
            count = _append(characters, count, index if size == 1 else PADDING_AT, 1)
        index += size
    return count


@step
def split_characters(work: Work, spacing: int) -> None:
    words = work.words
    most = total_size(words) + 2 * len(words.starts)
    starts, ends = take(work, most, uint32), take(work, most, uint32)
    word_ends = part(take(work, len(words.starts), int64), 0, len(words.starts))
    characters = Words(words.text, starts, ends, words.document_ends, word_ends)
    count = last = 0
    for document in range(len(words.document_ends)):
        first, last = last, words.document_ends[document]
        for word in range(first, last):
            if spacing == AROUND_WORDS or (spacing == BETWEEN_WORDS and word > first):
                count = _append(characters, count, PADDING_AT, 1)
            start, end = int64(words.starts[word]), int64(words.ends[word])
            count = _append_word(characters, count, start, end, spacing == FOR_WHITESPACE_RUNS)
            if spacing == AROUND_WORDS:
                count = _append(characters, count, PADDING_AT, 1)
            characters.run_ends[word] = count
        characters.document_ends[document] = count
    run_ends = word_ends if spacing == AROUND_WORDS else words.document_ends
    starts, ends = part(starts, 0, count), part(ends, 0, count)
    work.words = Words(words.text, starts, ends, words.document_ends, run_ends)


@step
def promote_short_runs(work: Work, width: int) -> None:
    """Let a whole run of fewer than `width` units count as one n-gram of that width."""
    matrix, start = work.matrix, 0
    for end in work.words.run_ends:
        if 0 < end - start < width:
            matrix[width - 1, start] = matrix[end - start - 1, start]
        start = end
