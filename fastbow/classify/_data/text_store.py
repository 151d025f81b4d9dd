"""Texts that can be read any number of times: from the user's memory, from ours, or from disk."""

import functools
import itertools
import math
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np

from fastbow._engine import Documents, Terms, concatenate, located
from fastbow.classify._data.spool import Spool

BLOCK_BYTES = 2**18
_PIECE_BYTES = 2**22
_SHARE_OF_MEMORY = 1 / 16


class Piece(NamedTuple):
    rows: int
    read: Callable[[], Documents]


class TextStore(NamedTuple):
    pieces: list[Piece]
    sizes: np.ndarray  # each text's bytes

    @classmethod
    def of(cls, texts: Any) -> "TextStore":
        """Points at `texts` where they lie."""
        if isinstance(texts, TextStore):
            return texts
        documents = located(texts)
        return cls([Piece(documents.rows, lambda: documents)], documents.spans[:, 1])

    @property
    def rows(self) -> int:
        return len(self.sizes)

    def blocks(self, most_rows: int = 2**31, size: int = BLOCK_BYTES) -> Iterator[Documents]:
        """The texts in order, in jobs for one thread."""
        for piece in self.pieces:
            for block in piece.read().cut(size) if piece.rows else ():
                for first in range(0, block.rows, most_rows):
                    whole = block.rows <= most_rows
                    yield block if whole else block.slice(first, first + most_rows)

    def take(self, rows: np.ndarray) -> "TextStore":
        """The texts at rising `rows`. Nothing is read or copied."""
        if len(rows) == self.rows:
            return self
        starts = [0, *itertools.accumulate(piece.rows for piece in self.pieces)]
        shares = np.split(rows, rows.searchsorted(starts[1:-1]))
        pieces = [
            Piece(len(share), functools.partial(_taken, piece, share - start))
            for piece, share, start in zip(self.pieces, shares, starts, strict=False)
            if len(share)
        ]
        return TextStore(pieces, self.sizes[rows])

    def sample(self, most_rows: int, most_bytes: int) -> np.ndarray:
        """Rising rows, drawn at random but always the same, of about that size at most."""
        share = min(most_rows / self.rows, most_bytes / max(self.sizes.sum(), 1))
        if share >= 1:
            return np.arange(self.rows)
        count = math.ceil(share * self.rows)
        return np.sort(np.random.default_rng(0).choice(self.rows, count, replace=False))

    def whole(self) -> Documents:
        """All of the texts, in memory."""
        if len(self.pieces) == 1:
            return self.pieces[0].read()
        # Copies let go of the pieces, of which few texts may have been taken.
        return concatenate([Terms.copy_of(piece.read()).documents() for piece in self.pieces])


def _taken(piece: Piece, rows: np.ndarray) -> Documents:
    return piece.read().take(rows)


class Collector:
    """Copies batches of texts into a `TextStore`: to disk, once they pass a share of `memory`."""

    def __init__(self, memory: int) -> None:
        self.rows = 0
        self._room = _SHARE_OF_MEMORY * memory
        self._piece_bytes = min(_PIECE_BYTES, int(self._room))
        self._spool = functools.cache(Spool)
        self._pieces: list[Piece] = []
        self._sizes = [np.empty(0, np.int64)]
        self._waiting: list[Documents] = []
        self._waiting_cost = 0

    def add(self, texts: Any) -> None:
        for block in located(texts).cut(self._piece_bytes):
            self._waiting.append(Terms.copy_of(block).documents())  # The caller may reuse its own.
            self._waiting_cost += block.cost
            self.rows += block.rows
            if self._waiting_cost >= self._piece_bytes:
                self._keep()

    def finish(self) -> TextStore:
        self._keep()
        return TextStore(self._pieces, np.concatenate(self._sizes))

    def _keep(self) -> None:
        texts = Terms.copy_of(concatenate(self._waiting))
        self._room -= self._waiting_cost
        self._waiting, self._waiting_cost = [], 0
        self._sizes.append(np.diff(texts.offsets))
        if self._room >= 0:
            self._pieces.append(Piece(len(texts), texts.documents))
        else:
            read = self._spool().put([texts.text, texts.offsets])
            self._pieces.append(Piece(len(texts), lambda: Terms(*read()).documents()))
