"""For `fastbow.warm_up`."""

import numpy as np

from fastbow.classify._data.features import empty_rows
from fastbow.classify.classifier import TextClassifier
from fastbow.kernels.products import times_sparse


def warm_up() -> None:
    """Run each of the classifier's kernels once."""
    texts, labels = [f"{word} {n}" for n in range(20) for word in ("good", "bad")], [0, 1] * 20
    TextClassifier(progress=False).fit(texts, labels).evaluate(["good", "bad"], [0, 1])
    times_sparse(empty_rows(0, 0), empty_rows(0, 0), np.empty((0, 2), np.float32))
