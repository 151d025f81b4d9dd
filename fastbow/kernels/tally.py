"""Stage 5 of fitting: count n-grams by id."""

import numpy as np
from numpy import uint32, uint64

from fastbow.kernels.intrinsics import choose, larger
from fastbow.kernels.jit import kernel
from fastbow.kernels.steps import step
from fastbow.kernels.work import NeedsPythonError, Work

# A tally is uint64, two for each id: its occurrences and documents, in one number so that one
# addition counts both, and the last document that had it.
_HALF = uint64(32)
_ONE, _IN_A_NEW_DOCUMENT = uint64(1), 2**32 + 1


@step
def tally_ngrams(
    work: Work, widths: np.ndarray, ids_given: np.ndarray, seen: np.ndarray, tally: np.ndarray
) -> None:
    """Add the ids to `tally`, which has counted `seen[0]` documents so far.

    Python must extend it while it is shorter than `ids_given[0]`.
    """
    if len(tally) < 2 * ids_given[0]:
        raise NeedsPythonError
    ids, (_, _, _, document_ends, run_ends) = work.matrix, work.words
    last = 0
    for end in run_ends:
        for width in widths:
            work.ngrams += larger(end - last - width + 1, 0)
        last = end
    last = 0
    for document in range(len(document_ends)):
        first, last = last, document_ends[document]
        seen[0] += 1
        number = uint64(seen[0])
        for width in widths:
            row = ids[width - 1]
            for word in range(uint64(first), uint64(last)):
                at = uint64(row[word]) << _ONE
                tally[at] += uint64(choose(tally[at + _ONE] != number, _IN_A_NEW_DOCUMENT, 1))
                tally[at + _ONE] = number


@kernel
def take_counted(tally: np.ndarray, ids: np.ndarray, counts: np.ndarray) -> np.int64:
    """List the ids past 0 that occurred, with their `counts`, int64 (n, 2). Returns how many."""
    at = uint64(0)
    for entry in range(1, len(ids)):
        ids[at] = entry
        counts[at, 0], counts[at, 1] = uint32(tally[2 * entry]), tally[2 * entry] >> _HALF
        at += uint64(tally[2 * entry] != 0)
    return np.int64(at)
