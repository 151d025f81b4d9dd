"""An optional stage before standardizing: blank out HTML tags."""

import numpy as np

from fastbow.kernels.intrinsics import (
    address_of,
    bytes_in,
    copy_from_address,
    smaller,
    trailing_zeros,
)
from fastbow.kernels.jit import inline
from fastbow.kernels.layout import SPACE
from fastbow.kernels.steps import step
from fastbow.kernels.vectors import LANES
from fastbow.kernels.work import NeedsPythonError, Work, take

_OPEN, _CLOSE, _AMPERSAND = b"<>&"
_TAG_STARTS = np.array([bytes([byte]).isalpha() or byte in b"/!?" for byte in range(256)])


@inline
def _find(text: np.ndarray, start: int, end: int, first: int, second: int) -> int:
    """The first place of either byte, or `end`."""
    for block in range(start, end, LANES):
        found = bytes_in(text, block, (first, first, second, second))
        if found:
            return smaller(block + trailing_zeros(found), end)
    return end


@step
def blank_tags(work: Work) -> None:
    """Copy documents, with spaces in place of `<[A-Za-z/!?][^<>]*>`, and mark those with a "&"."""
    spans, text = work.spans, take(work, work.size, np.uint8)
    copies, has_ampersand = take(work, (len(spans), 2), np.int64), take(work, len(spans), np.uint8)
    end = 0
    for document in range(len(spans)):
        start, end = end, end + spans[document, 1]
        copy_from_address(text, start, spans[document, 0], end - start)
        opening = _find(text, start, end, _OPEN, _OPEN)
        while opening < end:
            closing = _find(text, opening + 1, end, _OPEN, _CLOSE)
            if closing < end and text[closing] == _CLOSE and _TAG_STARTS[text[opening + 1]]:
                for index in range(opening, closing + 1):
                    text[index] = SPACE
            opening = _find(text, closing, end, _OPEN, _OPEN)
        has_ampersand[document] = _find(text, start, end, _AMPERSAND, _AMPERSAND) < end
        copies[document, 0], copies[document, 1] = address_of(text) + start, end - start
    work.spans, work.marks = copies, has_ampersand


@step
def await_marked(work: Work) -> None:
    """Python must clear the marks."""
    for document in range(len(work.spans)):
        if work.marks[document]:
            raise NeedsPythonError
