"""The three ways from n-grams to columns: a vocabulary, fastbow's hash, and scikit-learn's."""

from typing import Protocol

import numpy as np

from fastbow._input.terms import Terms
from fastbow._support.allocation import release_freed_memory
from fastbow._support.scratch import Scratch, borrow_scratch
from fastbow._tokenize.ngram_table import NgramTable
from fastbow._tokenize.scanner import Scanner
from fastbow.kernels.hashing import hash_columns
from fastbow.kernels.layout import Words
from fastbow.kernels.lookup import ids_to_columns
from fastbow.kernels.murmur import join_words, murmur_columns
from fastbow.kernels.word_bounds import total_size

_MANY_TERMS = 500_000


class Columns(Protocol):
    size: int  # the number of columns, reserved ones included
    oov: bool  # whether the last reserved column takes unknown n-grams
    signed: bool  # whether the matrix holds twice the column, plus one to count as -1

    def find(self, words: Words, scratch: Scratch) -> np.ndarray:
        """A column matrix, in `scratch`."""


class VocabularyColumns:
    signed = False

    def __init__(
        self,
        scanner: Scanner,
        terms: Terms,
        *,
        reserved: int = 0,
        oov: bool = False,
        learned: bool = False,
    ) -> None:
        """`learned` terms came from texts, through the same scanner."""
        self.size, self.oov = reserved + len(terms), oov
        self._longest, self._reserved = scanner.longest, reserved
        self._table = NgramTable(len(terms) + len(terms) // 2 + 2)
        ids = [np.empty(0, np.uint32)]
        with borrow_scratch() as scratch:
            for block in terms.documents().cut(scanner.block_bytes):
                units = scanner.parse(block, scratch)
                ids.append(self._add(units, scratch))
                if not learned:
                    ids[-1] *= self._are_spelled(ids[-1], Terms.copy_of(block), scanner.gap)
        self._table.put_first(np.concatenate(ids))
        if len(terms) >= _MANY_TERMS:
            del ids
            release_freed_memory()  # what counting took would add to the first matrix

    def find(self, words: Words, scratch: Scratch) -> np.ndarray:
        ids = self._table.look_up(words, self._longest, scratch)
        ids_to_columns(ids, words.run_ends, self.size - self._reserved, self._reserved)
        return ids

    def _add(self, units: Words, scratch: Scratch) -> np.ndarray:
        """The id of each term; 0 if it has no units, or too many."""
        ids = self._table.add(units, self._longest, scratch)
        widths = np.diff(units.document_ends, prepend=0)
        possible = np.flatnonzero((widths > 0) & (widths <= self._longest))
        term_ids = np.zeros(len(widths), np.uint32)
        term_ids[possible] = ids[widths[possible] - 1, (units.document_ends - widths)[possible]]
        return term_ids

    def _are_spelled(self, ids: np.ndarray, terms: Terms, gap: int) -> np.ndarray | bool:
        """A given term such as "a  b" parses as an n-gram, but no text can produce it."""
        spelled = self._table.spell(ids, gap)
        if all(
            map(np.array_equal, (spelled.offsets, spelled.content), (terms.offsets, terms.content))
        ):
            return True
        return np.array(list(map(str.__eq__, spelled.to_list(), terms.to_list())))


class HashColumns:
    oov = signed = False

    def __init__(self, scanner: Scanner, bins: int, reserved: int = 0) -> None:
        self.size = reserved + bins
        self._longest, self._bins, self._reserved = scanner.longest, bins, reserved

    def find(self, words: Words, scratch: Scratch) -> np.ndarray:
        count = len(words.starts)
        hashes = scratch.get_matrix("hashes", 2, count, np.uint64)
        columns = scratch.get_matrix("hashed", self._longest, count, np.uint32)
        hash_columns(words, self._bins, self._reserved, hashes, columns)
        return columns


class MurmurColumns:
    oov = False

    def __init__(self, scanner: Scanner, bins: int, signed: bool) -> None:
        self.size, self.signed = bins, signed
        self._scanner = scanner

    def find(self, words: Words, scratch: Scratch) -> np.ndarray:
        scanner, count = self._scanner, len(words.starts)
        if scanner.longest > 1:
            size = total_size(words.starts, words.ends) + count
            starts, ends = scratch.get_matrix("joined bounds", 2, count, np.uint32)
            text = scratch.get_array("joined", size, np.uint8)
            apart, words = words, words._replace(text=text, starts=starts, ends=ends)
            join_words(apart, scanner.gap, words)
        columns = scratch.get_matrix("hashed", scanner.longest, count, np.uint32)
        murmur_columns(words, scanner.widths, self.size, self.signed, scratch.batch, columns)
        return columns
