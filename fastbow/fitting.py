"""What fitting gathers from texts, and how that becomes a vocabulary."""

import itertools
from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from fastbow.counting import Sieve, count_ngrams
from fastbow.counts import NgramCounts
from fastbow.documents import Documents
from fastbow.encoder import Encoder
from fastbow.output import Piece
from fastbow.progress import with_progress
from fastbow.pruning import choose_with_pruning, is_worth_pruning
from fastbow.scanner import Scanner
from fastbow.settings import Settings
from fastbow.terms import TermCounts
from fastbow.texts import Texts
from fastbow.threads import run_in_order
from fastbow.vocabulary import Vocabulary
from fastbow.weighting import Weighting

_MOST_HELD_BYTES = 2**27
_STRING_OVERHEAD = 80  # a Python string's header, its place in a tuple, and its span


class ColumnCounts(NamedTuple):
    """Document frequencies of columns that are fixed: all that tf-idf needs to learn then."""

    frequencies: np.ndarray
    documents: int

    @classmethod
    def of(cls, blocks: Iterable[Documents], encoder: Encoder) -> "ColumnCounts":
        frequencies = np.zeros(encoder.columns.size, np.int64)
        rows = []

        def add(piece: Piece) -> None:
            np.add.at(frequencies, piece.indices, 1)
            rows.append(len(piece.row_splits) - 1)
            piece.scratch.release()

        run_in_order(
            lambda block: encoder.count_block(block, Weighting()), blocks, add, encoder.threads
        )
        return cls(frequencies, sum(rows))

    def merged(self, other: "ColumnCounts") -> "ColumnCounts":
        return ColumnCounts(self.frequencies + other.frequencies, self.documents + other.documents)


def count_terms(
    blocks: Iterable[Documents], scanner: Scanner, settings: Settings, sieve: Sieve | None = None
) -> NgramCounts:
    return count_ngrams(blocks, scanner, settings.memory, settings.threads, sieve)


def choose_vocabulary(counts: NgramCounts, settings: Settings) -> Vocabulary:
    chosen = settings.selection.choose(counts, settings.threads)
    return Vocabulary.learned(chosen, counts.documents, settings)


@dataclass
class Reread:
    """Blocks that are read anew for each pass, since holding them could mean copying the texts."""

    scanner: Scanner
    texts: Texts

    def __iter__(self) -> Iterator[Documents]:
        return iter(self.scanner.blocks(self.texts))


def held_if_short(blocks: Iterable[Documents], settings: Settings) -> Iterable[Documents]:
    """A list, which can be pruned, if the stream ends soon; else the same stream."""
    room = min(settings.memory // 8, _MOST_HELD_BYTES)
    held: deque[Documents] = deque()
    blocks = iter(blocks)
    for block in blocks:
        held.append(block)
        room -= block.size + _STRING_OVERHEAD * len(block.spans)
        if room < 0:
            return itertools.chain((held.popleft() for _ in range(len(held))), blocks)
    return list(held)


def fit_in_memory(
    blocks: Iterable[Documents], scanner: Scanner, settings: Settings
) -> Vocabulary | None:
    """The vocabulary, if pruning is the quicker way to it. Reads `blocks` several times."""
    terms, threads = settings.selection.most_terms or 0, settings.threads
    first, size, rows = None, 0, 0
    for block in blocks:
        first, size, rows = first or block, size + block.size, rows + block.rows
    if not (first and is_worth_pruning(first, size, scanner, terms, settings.memory, threads)):
        return None

    def shown(task: str) -> Iterable[Documents]:
        return with_progress(blocks, task, rows, settings.progress)

    def choose(sieve: Sieve) -> TermCounts:
        counts = count_terms(shown("counting"), scanner, settings, sieve)
        return settings.selection.choose(counts, threads)

    chosen = choose_with_pruning(shown("surveying"), scanner, terms, threads, choose)
    return Vocabulary.learned(chosen, rows, settings)
