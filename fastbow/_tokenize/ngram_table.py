"""A growing table of ids for words and n-grams."""

import os

import numpy as np

from fastbow._input.terms import Terms
from fastbow._support.limits import MAX_TABLE_ENTRIES, MAX_WIDTH
from fastbow.kernels import lookup as kernels
from fastbow.kernels.steps import Step

_GROWTH = 4
_CACHED_HEADS = 2**18  # up to here, more heads save more in short chains than they cost in cache
_FIRST_SPELLINGS = 2**12
_EMPTY_STATE = np.array([1, 0, 0], np.int64).tobytes()  # entry 0 stands for what is not there
_NO_KEYS = np.zeros((1, 2), np.uint64)


def resized(array: np.ndarray, length: int) -> np.ndarray:
    """A copy, filled up with zeros, which take no memory until they are written."""
    new = np.zeros((length, *array.shape[1:]), array.dtype)
    new[: len(array)] = array
    return new


class NgramTable:
    """Any number of threads may find n-grams, as long as none adds any."""

    def __init__(self, capacity: int = 2**10) -> None:
        # Random seeds keep chains short on any input. Ids and results do not depend on them.
        state = np.frombuffer(_EMPTY_STATE + os.urandom(16), np.int64).copy()
        self._arrays = _allocate(capacity, _NO_KEYS, np.zeros(_FIRST_SPELLINGS, np.uint8), state)

    def __len__(self) -> int:
        """One more than the highest id."""
        return int(self._arrays.state[kernels.ENTRIES])

    @property
    def capacity(self) -> int:
        return len(self._arrays.links)

    @property
    def spelled(self) -> int:
        """The bytes that long words take."""
        return int(self._arrays.state[kernels.SPELLED])

    @property
    def ids_given(self) -> np.ndarray:
        """`len(self)` as an array of one, which steps can watch."""
        return self._arrays.state[kernels.ENTRIES :][:1]

    def finding(self, longest: int, add: int) -> Step:
        """The step that gives n-grams of up to `longest` words ids: 0 if new and not added.

        Only the latest may be used, since it alone follows the table as it grows.
        """
        if add == kernels.ADD_NONE:
            return kernels.find_ngrams(self._arrays, longest, add)
        return kernels.find_ngrams(
            self._arrays, longest, add, help=lambda _: (self._grown(), longest, add)
        )

    def put_first(self, ids: np.ndarray) -> None:
        """Renumber the entries, so that the distinct `ids` become 1, 2, 3... A 0 leaves a gap."""
        new_ids = np.zeros(len(self), np.uint32)
        new_ids[ids] = np.arange(1, len(ids) + 1, dtype=np.uint32)
        others = (new_ids[1:] == 0).nonzero()[0] + 1
        entries = 1 + len(ids) + len(others)
        new_ids[others] = np.arange(1 + len(ids), entries)
        keys, spellings, state = self._arrays.keys, self._arrays.spellings, self._arrays.state
        del self._arrays  # its chains' memory is needed
        self._arrays = _allocate(entries, _NO_KEYS, spellings, state)
        state[kernels.ENTRIES] = entries
        kernels.renumber(keys, new_ids, self._arrays.keys)
        del keys
        kernels.rechain(self._arrays)

    def spell(self, ids: np.ndarray, gap: int) -> Terms:
        ids = np.ascontiguousarray(ids, np.uint32)
        offsets = np.empty(len(ids) + 1, np.int64)
        kernels.measure_terms(self._arrays, ids, gap, offsets)
        terms = Terms.allocate(offsets)
        parts = np.empty(MAX_WIDTH, np.uint32)
        kernels.spell_terms(self._arrays, ids, gap, offsets, parts, terms.text)
        return terms

    def _grown(self) -> kernels.Table:
        _, keys, _, spellings, state = self._arrays
        if state[kernels.NEEDED] > len(spellings):
            spellings = resized(spellings[: self.spelled], _GROWTH * state[kernels.NEEDED])
            self._arrays = self._arrays._replace(spellings=spellings)
        elif len(self) >= MAX_TABLE_ENTRIES:
            raise ValueError(f"There are over {MAX_TABLE_ENTRIES:,} distinct n-grams, the limit.")
        else:
            self._arrays = _allocate(_GROWTH * len(keys), keys, spellings, state)
            kernels.rechain(self._arrays)
        return self._arrays


def _allocate(
    entries: int, keys: np.ndarray, spellings: np.ndarray, state: np.ndarray
) -> kernels.Table:
    capacity = min(1 << (entries - 1).bit_length(), MAX_TABLE_ENTRIES)
    heads = np.zeros(max(2 * capacity, min(8 * capacity, _CACHED_HEADS)), np.uint32)
    links = np.zeros(capacity, np.uint32)
    return kernels.Table(heads, resized(keys, capacity), links, spellings, state)
