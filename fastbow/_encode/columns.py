"""The three ways from n-grams to columns: a vocabulary, fastbow's hash, and scikit-learn's."""

from typing import Protocol

import numpy as np

from fastbow._input.documents import Documents
from fastbow._input.terms import Terms
from fastbow._support.allocation import release_freed_memory
from fastbow._support.workspace import Program, borrow_workspace
from fastbow._tokenize.ngram_table import NgramTable
from fastbow._tokenize.scanner import Scanner
from fastbow.kernels.hashing import hash_columns
from fastbow.kernels.lookup import ADD_ALL, ADD_NONE, ids_to_columns
from fastbow.kernels.murmur import join_words, murmur_columns
from fastbow.kernels.steps import Step

_MANY_TERMS = 500_000


class Columns(Protocol):
    size: int  # the number of columns, reserved ones included
    oov: bool  # whether the last reserved column takes unknown n-grams
    signed: bool  # whether the matrix holds twice the column, plus one to count as -1
    steps: list[Step]  # from words to a column matrix; threads may share them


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
        table = NgramTable(len(terms) + len(terms) // 2 + 2)
        ids = [np.empty(0, np.uint32)]
        for block in terms.documents().cut(scanner.python_block_bytes) if len(terms) else ():
            ids.append(_add_terms(table, block, scanner))
            if not learned:
                ids[-1] *= _are_spelled(table, ids[-1], Terms.copy_of(block), scanner.gap)
        table.put_first(np.concatenate(ids))
        finding = table.finding(scanner.longest, ADD_NONE)
        self.steps = [finding, ids_to_columns(len(terms), reserved), *scanner.after_matrix]
        if len(terms) >= _MANY_TERMS:
            del ids
            release_freed_memory()  # what counting took would add to the first matrix


def _add_terms(table: NgramTable, terms: Documents, scanner: Scanner) -> np.ndarray:
    """The id of each term; 0 if it has no units, or too many."""
    program = Program([*scanner.parsing_steps(), table.finding(scanner.longest, ADD_ALL)])
    with borrow_workspace() as workspace:
        workspace.run(program, terms.spans)
        ids, ends = workspace["matrix"], workspace["words"].document_ends
        widths = np.diff(ends, prepend=0)
        possible = np.flatnonzero((widths > 0) & (widths <= scanner.longest))
        term_ids = np.zeros(len(widths), np.uint32)
        term_ids[possible] = ids[widths[possible] - 1, (ends - widths)[possible]]
    return term_ids


def _are_spelled(table: NgramTable, ids: np.ndarray, terms: Terms, gap: int) -> np.ndarray | bool:
    """A given term such as "a  b" parses as an n-gram, but no text can produce it."""
    spelled = table.spell(ids, gap)
    if all(map(np.array_equal, (spelled.offsets, spelled.content), (terms.offsets, terms.content))):
        return True
    return np.array(list(map(str.__eq__, spelled.to_list(), terms.to_list())))


class HashColumns:
    oov = signed = False

    def __init__(self, scanner: Scanner, bins: int, reserved: int = 0) -> None:
        self.size = reserved + bins
        self.steps = [hash_columns(scanner.longest, bins, reserved), *scanner.after_matrix]


class MurmurColumns:
    oov = False

    def __init__(self, scanner: Scanner, bins: int, signed: bool) -> None:
        self.size, self.signed = bins, signed
        widths = scanner.widths
        if scanner.after_matrix:  # it takes short words from the narrower rows
            widths = np.arange(min(widths[0], len(" a ")), scanner.longest + 1)
        joining = [join_words(scanner.gap)] if scanner.longest > 1 else []
        hashing = murmur_columns(scanner.longest, widths, bins, signed)
        self.steps = [*joining, hashing, *scanner.after_matrix]
