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
