"""Stage 6 of transforming: turn counts into weights."""

import math

import numpy as np
from numpy import uint64

from fastbow.kernels.jit import inline
from fastbow.kernels.steps import step
from fastbow.kernels.views import part
from fastbow.kernels.work import Work

# What a count becomes before it is multiplied by the idf.
COUNT, PRESENCE, LOGARITHM, SATURATED = range(4)
NO_NORM, L1_NORM, L2_NORM = range(3)

_TABULATED = 256
_LOGARITHMS = 1 + np.log(np.maximum(np.arange(_TABULATED), 1))


@inline
def damped(count: int) -> float:
    return _LOGARITHMS[uint64(count)] if count < _TABULATED else 1 + math.log(count)


@step
def weigh_rows(
    work: Work,
    frequency: int,
    saturation: tuple[float, float],
    by_length: bool,
    idf: np.ndarray,
    norm: int,
) -> None:
    """Fill the block's part of `work.values`. An empty `idf` is left out."""
    rows, lengths = work.rows, work.lengths
    entries = rows.splits[len(rows.splits) - 1]
    values = part(work.values, work.entries - entries, entries)
    for document in range(len(rows.splits) - 1):
        first, last = rows.splits[document], rows.splits[document + 1]
        total = 0.0
        for index in range(uint64(first), uint64(last)):
            count = rows.counts[index]
            value = 1.0 if frequency == PRESENCE else float(count)
            if frequency == LOGARITHM:
                value = damped(count)
            if frequency == SATURATED:
                value /= value + saturation[0] + saturation[1] * lengths[document]
            if len(idf):
                value *= idf[uint64(rows.indices[index])]
            values[index] = value
            total += value * value if norm == L2_NORM else abs(value)
        divisor = float(lengths[document]) if by_length else 1.0
        if norm != NO_NORM:
            divisor = math.sqrt(total) if norm == L2_NORM else total
        if divisor != 0 and divisor != 1:
            for index in range(uint64(first), uint64(last)):
                values[index] /= divisor
