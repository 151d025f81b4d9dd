"""An optional stage before standardizing: blank out HTML tags."""

import numpy as np

from fastbow.kernels.intrinsics import bytes_in, copy_from_address, trailing_zeros
from fastbow.kernels.jit import inline, kernel
from fastbow.kernels.layout import SPACE
from fastbow.kernels.vectors import LANES

_OPEN, _CLOSE, _AMPERSAND = b"<>&"
_TAG_STARTS = np.array([bytes([byte]).isalpha() or byte in b"/!?" for byte in range(256)])


@inline
def _find(text: np.ndarray, start: int, end: int, first: int, second: int) -> int:
    """The first place of either byte, or `end`."""
    for block in range(start, end, LANES):
        found = bytes_in(text, block, (first, first, second, second))
        if found:
            return min(block + trailing_zeros(found), end)
    return end


@kernel
def blank_tags(spans: np.ndarray, text: np.ndarray, has_ampersand: np.ndarray) -> None:
    """Copy documents end to end into `text`, with spaces in place of `<[A-Za-z/!?][^<>]*>`."""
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
