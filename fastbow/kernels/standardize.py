"""Stage 2: copy documents into one buffer, in the form that their words will have."""

import numpy as np
from numpy import int64, uint8

from fastbow.kernels.intrinsics import (
    bytes_in,
    compress_block,
    copy_block,
    copy_from_address,
    count_bits,
    prefetch,
    smaller,
    store_8,
)
from fastbow.kernels.jit import inline
from fastbow.kernels.layout import FIRST_BYTE, PREAMBLE, low_bits
from fastbow.kernels.steps import step
from fastbow.kernels.vectors import LANES
from fastbow.kernels.views import part
from fastbow.kernels.work import Work, take

_PREAMBLE = int.from_bytes(PREAMBLE, "little")
_PUNCTUATION = tuple(b"!/:@[`{~")


@inline
def start_text(work: Work, growth: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Room to stage a document; and `work.text` and `work.text_ends`, to be filled."""
    staged, text = take(work, work.size, uint8), take(work, FIRST_BYTE + growth * work.size, uint8)
    text_ends = part(take(work, len(work.spans), int64), 0, len(work.spans))
    store_8(text, 0, _PREAMBLE)
    work.text, work.text_ends = text, text_ends
    return staged, text, text_ends


@inline
def stage(spans: np.ndarray, document: int, staged: np.ndarray) -> tuple[int, int]:
    """Copy a document to where wide loads may pass its end.

    Returns its size, and the address of the next, to be fetched while this one is worked on.
    """
    size = spans[document, 1]
    copy_from_address(staged, 0, spans[document, 0], size)
    store_8(staged, size, 0)
    return size, spans[smaller(document + 1, len(spans) - 1), 0]


@step
def copy_bytes_as_keras(work: Work, lower: bool, delete_punctuation: bool) -> None:
    """Standardize documents byte by byte: only ASCII is lowered or deleted."""
    spans = work.spans
    staged, text, text_ends = start_text(work, 1)
    at = FIRST_BYTE
    for document in range(len(spans)):
        size, upcoming = stage(spans, document, staged)
        for block in range(0, size, LANES):
            prefetch(upcoming + block)
            length = smaller(size - block, LANES)
            if delete_punctuation:
                kept = ~bytes_in(staged, block, _PUNCTUATION) & low_bits(length)
                compress_block(text, at, staged, block, lower, kept)
                at += count_bits(kept)
            else:
                copy_block(text, at, staged, block, lower)
                at += length
        text_ends[document] = at
