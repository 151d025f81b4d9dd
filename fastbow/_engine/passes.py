"""The passes that fitting makes over texts: one to count, and for a cap one before it."""

import itertools
from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from fastbow._engine.settings import Settings
from fastbow._engine.vocabulary import Vocabulary
from fastbow._fit.counter import Sieve, count_ngrams
from fastbow._fit.ngram_counts import NgramCounts
from fastbow._fit.pruning import choose_with_pruning, is_worth_pruning
from fastbow._fit.term_counts import Extent, TermCounts
from fastbow._input.containers import Texts
from fastbow._input.documents import Documents, only_block
from fastbow._support.progress import with_progress
from fastbow._tokenize.scanner import Scanner

_MOST_HELD_BYTES = 2**27
_STRING_OVERHEAD = 80  # a Python string's header, its place in a tuple, and its span


def shown(
    blocks: Iterable[Documents], task: str, rows: int | None, settings: Settings
) -> Iterable[Documents]:
    """The blocks, behind a progress bar if one is wanted."""
    wanted = settings.progress and not only_block(blocks)
    return with_progress(blocks, task, rows) if wanted else blocks


def count_terms(
    blocks: Iterable[Documents], scanner: Scanner, settings: Settings, sieve: Sieve | None = None
) -> NgramCounts:
    return count_ngrams(blocks, scanner, settings.memory, settings.threads, sieve)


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
    first, size, rows, extent = None, 0, 0, Extent()
    for block in blocks:
        first, size, rows = first or block, size + block.size, rows + block.rows
    if not (first and is_worth_pruning(first, size, scanner, terms, settings.memory, threads)):
        return None

    def read(task: str) -> Iterable[Documents]:
        return shown(blocks, task, rows, settings)

    def choose(sieve: Sieve) -> TermCounts:
        nonlocal extent
        counts = count_terms(read("counting"), scanner, settings, sieve)
        extent = counts.extent
        return settings.selection.choose(counts, threads)

    chosen = choose_with_pruning(read("surveying"), scanner, terms, threads, choose)
    return Vocabulary.learned(chosen, extent, settings)
