"""Stage 5 of fitting: count n-grams by id."""

import numpy as np
from numpy import uint64

from fastbow.kernels.jit import kernel

# The columns of a tally.
OCCURRENCES, DOCUMENTS, LAST_DOCUMENT = range(3)


@kernel
def tally_ngrams(
    ids: np.ndarray, widths: np.ndarray, document_ends: np.ndarray, seen: int, tally: np.ndarray
) -> None:
    """Add `ids` to `tally`, uint32 (entries, 3), which has counted `seen` documents so far."""
    last = 0
    for document in range(len(document_ends)):
        first, last = last, document_ends[document]
        number = seen + document + 1
        for width in widths:
            row = ids[width - 1]
            for word in range(uint64(first), uint64(last)):
                entry = row[word]
                tally[entry, OCCURRENCES] += 1
                tally[entry, DOCUMENTS] += tally[entry, LAST_DOCUMENT] != number
                tally[entry, LAST_DOCUMENT] = number


@kernel
def take_counted(tally: np.ndarray, ids: np.ndarray, counts: np.ndarray) -> int:
    """List the ids past 0 that occurred, with their `counts`, int64 (n, 2). Returns how many."""
    at = uint64(0)
    for entry in range(1, len(ids)):
        ids[at] = entry
        counts[at, 0], counts[at, 1] = tally[entry, OCCURRENCES], tally[entry, DOCUMENTS]
        at += uint64(tally[entry, OCCURRENCES] != 0)
    return int(np.int64(at))
