"""Where each class's own texts rank among all, without holding every probability at once."""

import numpy as np

from fastbow.kernels.jit import kernel


@kernel
def count_ranks(
    probabilities: np.ndarray, marks: np.ndarray, splits: np.ndarray, counts: np.ndarray
) -> None:
    """Class k has the sorted `marks[splits[k]:splits[k + 1]]`. For each of its probabilities, add
    1 to `counts[0]` at the last mark that it reaches, and to `counts[1]` at the last it passes.
    """
    for row in probabilities:
        for column, probability in enumerate(row):
            first = splits[column]
            for strictly in range(2):
                low, high = first, splits[column + 1]
                while low < high:
                    middle = (low + high) // 2
                    if marks[middle] > probability or (strictly and marks[middle] == probability):
                        high = middle
                    else:
                        low = middle + 1
                if low == first:
                    break
                counts[strictly, low - 1] += 1
