"""Stage 1: find the UTF-8 bytes of Python strings, without copying them."""

import numpy as np

from fastbow.kernels.intrinsics import copy_from_address, string_buffer
from fastbow.kernels.jit import kernel, kernel_with_gil


@kernel_with_gil
def locate_strings(tuple_id: int, spans: np.ndarray) -> int:
    """Fill `spans`, int64 (texts, 2), with the address and size of each text in a tuple.

    Returns the total size, or `~index` of the first item that is not text.
    """
    as_bytes = False
    total = 0
    for index in range(len(spans)):
        address, size = string_buffer(tuple_id, index, as_bytes)
        if address == 0:
            as_bytes = not as_bytes
            address, size = string_buffer(tuple_id, index, as_bytes)
            if address == 0:
                return ~index
        spans[index, 0] = address
        spans[index, 1] = size
        total += size
    return total


@kernel
def copy_spans(spans: np.ndarray, text: np.ndarray) -> None:
    """Copy texts end to end into `text`."""
    at = 0
    for index in range(len(spans)):
        copy_from_address(text, at, spans[index, 0], spans[index, 1])
        at += spans[index, 1]
