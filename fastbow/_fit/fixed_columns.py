"""All that there is to learn when the columns are given: in how many documents each occurs."""

import operator
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from fastbow._encode.encoder import Encoder
from fastbow._encode.joining import Piece
from fastbow._encode.weighting import Weighting
from fastbow._fit.term_counts import Extent
from fastbow._input.documents import Documents
from fastbow._support.threads import run_in_order


class ColumnCounts(NamedTuple):
    frequencies: np.ndarray
    extent: Extent

    @classmethod
    def of(cls, blocks: Iterable[Documents], encoder: Encoder) -> "ColumnCounts":
        frequencies = np.zeros(encoder.columns.size, np.int64)
        extents = []

        def add(piece: Piece) -> None:
            np.add.at(frequencies, piece.indices, 1)
            extents.append(Extent(len(piece.row_splits) - 1, piece.workspace["ngrams"]))
            piece.workspace.release()

        run_in_order(encoder.job(Weighting(binary=True)), blocks, add, encoder.threads)
        return cls(frequencies, sum(extents, Extent()))

    def merged(self, other: "ColumnCounts") -> "ColumnCounts":
        return ColumnCounts(*map(operator.add, self, other))
