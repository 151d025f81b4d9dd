"""From counts to the values of a matrix."""

from dataclasses import dataclass, field

import numpy as np

from fastbow._support.scratch import Scratch
from fastbow.kernels import weigh
from fastbow.kernels.emit import Rows

NORMS = {None: weigh.NO_NORM, "l1": weigh.L1_NORM, "l2": weigh.L2_NORM}
IDF_FORMULAS = {
    "keras": lambda total, having: np.log(1 + total / (1 + having)),
    "sklearn": lambda total, having: np.log((1 + total) / (1 + having)) + 1,
    "textbook": lambda total, having: np.log(max(total, 1) / np.maximum(having, 1)),
}
_NO_LENGTHS = np.empty(0, np.int64)


def bm25_idf(total: int, having: np.ndarray) -> np.ndarray:
    """Lucene's, which is never negative."""
    return np.log(1 + (total - having + 0.5) / (having + 0.5))


@dataclass(frozen=True, kw_only=True)
class Weighting:
    binary: bool = False
    sublinear: bool = False
    by_length: bool = False
    idf: np.ndarray = field(default_factory=lambda: np.empty(0))  # float64, one for each column
    norm: str | None = None
    saturation: tuple[float, float] | None = None  # BM25's count / (count + [0] + [1] × length)

    def values(
        self, rows: Rows, lengths: np.ndarray, count: int, scratch: Scratch
    ) -> np.ndarray | None:
        """The values of the first `count` entries; None if all are 1."""
        if not (self.sublinear or self.by_length or self.norm or len(self.idf)):
            return None if self.binary else rows.counts[:count]
        tf = weigh.PRESENCE if self.binary else weigh.LOGARITHM if self.sublinear else weigh.COUNT
        values = scratch.get_array("values", count, np.float64)[:count]
        lengths = lengths if self.by_length or self.saturation else _NO_LENGTHS
        tf, saturation = (weigh.SATURATED, self.saturation) if self.saturation else (tf, (0.0, 0.0))
        weigh.weigh_rows(rows, tf, lengths, self.idf, NORMS[self.norm], saturation, values)
        return values
