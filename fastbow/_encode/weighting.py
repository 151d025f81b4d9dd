"""From counts to the values of a matrix."""

from dataclasses import dataclass, field, fields

import numpy as np

from fastbow._support.threads import lazy
from fastbow.kernels import weigh
from fastbow.kernels.layout import for_kernel
from fastbow.kernels.steps import Step

NORMS = {None: weigh.NO_NORM, "l1": weigh.L1_NORM, "l2": weigh.L2_NORM}
IDF_FORMULAS = {
    "keras": lambda total, having: np.log(1 + total / (1 + having)),
    "sklearn": lambda total, having: np.log((1 + total) / (1 + having)) + 1,
    "textbook": lambda total, having: np.log(max(total, 1) / np.maximum(having, 1)),
}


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

    def __getstate__(self) -> dict[str, object]:
        return {
            each.name: getattr(self, each.name) for each in fields(self)
        }  # steps hold addresses

    @lazy
    def source(self) -> str | None:
        """Which of a job's results has the values; None if all are 1."""
        return "values" if self.steps else None if self.binary else "counts"

    @lazy
    def steps(self) -> list[Step]:
        if not (self.sublinear or self.by_length or self.norm or len(self.idf)):
            return []
        tf = weigh.PRESENCE if self.binary else weigh.LOGARITHM if self.sublinear else weigh.COUNT
        tf, saturation = (weigh.SATURATED, self.saturation) if self.saturation else (tf, (0.0, 0.0))
        idf = for_kernel(self.idf, np.float64)
        return [weigh.weigh_rows(tf, saturation, self.by_length, idf, NORMS[self.norm])]
