"""Figures about a corpus that help to choose settings."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from fastbow._encode.encoder import Encoder
from fastbow._input.documents import Documents
from fastbow._support.threads import run_in_order
from fastbow._support.workspace import borrow_workspace
from fastbow.kernels.layout import NO_NGRAM, UNKNOWN

_PERCENTILES = np.array([50, 90, 95, 99, 100])
_VOCABULARY_SIZES = np.outer(10 ** np.arange(2, 9), [1, 2, 5]).ravel()


class Statistics(NamedTuple):
    documents: int
    words: int
    length_percentiles: dict[int, int]
    """{p: n}: at least p% of the documents have n words or fewer."""
    oov_rate: float
    """The share of n-gram occurrences that have no column."""
    coverage: dict[int, float]
    """{n: share}: the share of n-gram occurrences that the first n columns hold."""


def measure(blocks: Iterable[Documents], encoder: Encoder) -> Statistics:
    scanner, columns, threads = encoder.scanner, encoder.columns, encoder.threads
    run = scanner.runner(columns.steps, whole=True)
    sizes = np.append(_VOCABULARY_SIZES[columns.size > _VOCABULARY_SIZES], columns.size)
    edges = np.append(sizes, [UNKNOWN, NO_NGRAM]).astype(np.uint32)

    def measure_block(block: Documents) -> tuple[np.ndarray, np.ndarray]:
        with borrow_workspace() as workspace:
            run(block, workspace)
            found = np.sort(workspace["matrix"][scanner.widths - 1], axis=None)
            return np.diff(workspace["words"].document_ends, prepend=0), found.searchsorted(edges)

    parts = [(np.empty(0, np.int64), np.zeros(len(edges), np.int64))]
    smaller = (part for block in blocks for part in block.cut(scanner.python_block_bytes))
    run_in_order(measure_block, smaller, parts.append, threads)
    lengths = np.sort(np.concatenate([part[0] for part in parts]))
    *covered, known, total = np.sum([part[1] for part in parts], axis=0).tolist()
    ranks = -(-_PERCENTILES * len(lengths) // 100)
    return Statistics(
        documents=len(lengths),
        words=int(lengths.sum()),
        length_percentiles=dict(
            zip(_PERCENTILES.tolist(), np.append(0, lengths)[ranks].tolist(), strict=True)
        ),
        oov_rate=(total - known) / max(total, 1),
        coverage={n: part / max(total, 1) for n, part in zip(sizes.tolist(), covered, strict=True)},
    )
