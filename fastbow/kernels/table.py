"""Stage 4: give words and n-grams ids, in one chained hash table.

An entry's key is two uint64. The top byte of the second says what it holds:

- 0 to 15, a word of that many bytes: the word itself, so equal keys are equal words;
- LONG, a longer word: its hash, and where `spellings` has its size and bytes;
- PAIR, an n-gram: the ids of its prefix and of its last word.

Id 0 means "not in the table". Chains keep the order of arrival, so frequent entries are found at
the head, by a loop with no branches; a second loop settles the few that this leaves unsure.
"""

from typing import NamedTuple

import numpy as np
from numpy import int64, uint64

from fastbow.kernels.hashing import hash_bytes
from fastbow.kernels.intrinsics import choose, folded_product, load_8, store_8
from fastbow.kernels.jit import inline, kernel
from fastbow.kernels.layout import NO_NGRAM, SPACE, Words, copy_bytes, end_runs, load_16

_TAG_SHIFT = uint64(56)
_LONGEST_KEY = 15
_LONG = uint64(0x10 << 56)
_PAIR = uint64(0x20 << 56)
_HALF = uint64(32)
_ID = 0x7FFFFFFF
_CHAINED = 0x80000000  # set in a head that has entries behind it
_FULL = -1

# The places in `Table.state`.
ENTRIES, SPELLED, SEED, SECOND_SEED = range(4)


class Table(NamedTuple):
    heads: np.ndarray  # uint32, a power of two long
    keys: np.ndarray  # uint64, (capacity, 2)
    links: np.ndarray  # uint32, (capacity,): the next id in the chain
    spellings: np.ndarray  # uint8, with room for the long words to come
    state: np.ndarray  # int64, (4,)


@inline
def _slot(table: Table, seeds: tuple[uint64, uint64], low: uint64, high: uint64) -> uint64:
    return folded_product(low ^ seeds[0], high ^ seeds[1]) & uint64(len(table.heads) - 1)


@inline
def _seeds(table: Table) -> tuple[uint64, uint64]:
    return uint64(table.state[SEED]), uint64(table.state[SECOND_SEED])


@inline
def _peek(table: Table, slot: uint64, low: uint64, high: uint64) -> tuple[int, int]:
    """The id at the head of a chain if it has this key, else 0; and whether more entries follow."""
    head = table.heads[slot]
    entry = uint64(head & _ID)
    differences = table.keys[entry, 0] ^ low | table.keys[entry, 1] ^ high
    return choose(differences == 0, entry, 0), head >> 31


@inline
def _spells(table: Table, entry: uint64, text: np.ndarray, start: int, size: int) -> bool:
    at = int64(table.keys[entry, 1] ^ _LONG)
    if table.keys[entry, 1] & _LONG == 0 or int64(load_8(table.spellings, at)) != size:
        return False
    for offset in range(0, size, 16):
        known = load_16(table.spellings, at + 8 + offset, size - offset)
        given = load_16(text, start + offset, size - offset)
        if known[0] ^ given[0] | known[1] ^ given[1]:
            return False
    return True


@inline
def _settle(
    table: Table, low: uint64, high: uint64, text: np.ndarray, start: int, size: int, add: bool
) -> int:
    """Walk a chain to find an entry, or add it. Only a long word needs its text."""
    slot = _slot(table, _seeds(table), low, high)
    last = uint64(0)
    entry = uint64(table.heads[slot] & _ID)
    while entry:
        if table.keys[entry, 0] == low and (
            _spells(table, entry, text, start, size)
            if high == _LONG
            else table.keys[entry, 1] == high
        ):
            return int64(entry)
        last, entry = entry, uint64(table.links[entry])
    if not add:
        return 0
    new = table.state[ENTRIES]
    if new == len(table.links):
        return _FULL
    table.state[ENTRIES] = new + 1
    if high == _LONG:
        at = table.state[SPELLED]
        store_8(table.spellings, at, size)
        copy_bytes(table.spellings, at + 8, text, start, size)
        table.state[SPELLED] = at + 8 + size
        high |= uint64(at)
    table.keys[new, 0] = low
    table.keys[new, 1] = high
    table.links[new] = 0
    if last:
        table.links[last] = new
    table.heads[slot] |= _CHAINED if last else new
    return new


@inline
def _word_key(text: np.ndarray, start: int, size: int) -> tuple[uint64, uint64]:
    """The key of a short word. That of a long word matches no entry."""
    low, high = load_16(text, start, size)
    return low, high | uint64(choose(size > _LONGEST_KEY, 0xFF, size)) << _TAG_SHIFT


@inline
def _find_words(
    table: Table, words: Words, add: np.ndarray, step: int, ids: np.ndarray, unsure: np.ndarray
) -> bool:
    text, starts, ends = words.text, words.starts, words.ends
    seeds = _seeds(table)
    count = uint64(0)
    for word in range(len(starts)):
        size = int64(ends[word] - starts[word])
        low, high = _word_key(text, starts[word], size)
        found, chained = _peek(table, _slot(table, seeds, low, high), low, high)
        ids[word] = found
        unsure[count] = word
        count += uint64((found == 0) & (chained | add[uint64(word * step)] | (size > _LONGEST_KEY)))
    for index in range(count):
        word = unsure[index]
        start, size = int64(starts[word]), int64(ends[word] - starts[word])
        low, high = _word_key(text, start, size)
        if size > _LONGEST_KEY:
            low, high = hash_bytes(text, start, size, seeds[0]), _LONG
        found = _settle(table, low, high, text, start, size, add[uint64(word * step)])
        if found == _FULL:
            return False
        ids[word] = found
    return True


@inline
def _pair_key(prefix: int, word: int) -> uint64:
    return uint64(prefix) << _HALF | uint64(word)


@inline
def _find_pairs(
    table: Table,
    last_words: np.ndarray,
    add: np.ndarray,
    step: int,
    ids: np.ndarray,
    unsure: np.ndarray,
) -> bool:
    """Replace each prefix in `ids` by its extension with a last word."""
    seeds = _seeds(table)
    count = uint64(0)
    for word in range(len(last_words)):
        prefix = ids[word]
        low = _pair_key(prefix, last_words[word])
        found, chained = _peek(table, _slot(table, seeds, low, _PAIR), low, _PAIR)
        possible = (prefix != 0) & (last_words[word] != 0)
        doubt = (found == 0) & possible & (chained | add[uint64(word * step)])
        ids[word] = choose(doubt, prefix, found)
        unsure[count] = word
        count += uint64(doubt)
    for index in range(count):
        word = unsure[index]
        low = _pair_key(ids[word], last_words[word])
        found = _settle(table, low, _PAIR, table.spellings, 0, 0, add[uint64(word * step)])
        if found == _FULL:
            return False
        ids[word] = found
    return True


@kernel
def find_ngrams(
    table: Table,
    words: Words,
    add: np.ndarray,
    columns: np.ndarray,
    unsure: np.ndarray,
    ids: np.ndarray,
) -> bool:
    """Fill `ids`, shaped as a column matrix. Returns False if the table must grow first.

    `add` is uint8 and says which unknown n-grams to add: shaped as `ids`, or (1, 1) for all alike.
    If `columns` is not empty, `ids` becomes a true column matrix: each id is looked up in it.
    """
    levels, count = ids.shape
    step = int64(add.size > 1)
    if not _find_words(table, words, add[0], step, ids[0], unsure):
        return False
    for level in range(1, levels):
        prefixes, row = ids[level - 1], ids[level]
        for word in range(count):
            row[word] = prefixes[word]
        end_runs(row, words.run_ends, level + 1, 0)
        if not _find_pairs(table, ids[0][level:], add[level * step], step, row, unsure):
            return False
    for level in range(levels if len(columns) else 0):
        row = ids[level]
        for word in range(count):
            row[word] = columns[row[word]]
        end_runs(row, words.run_ends, level + 1, NO_NGRAM)
    return True


@kernel
def rechain(table: Table) -> None:
    """Link all entries into zeroed `heads`."""
    seeds = _seeds(table)
    for entry in range(table.state[ENTRIES] - 1, 0, -1):
        low, high = table.keys[entry, 0], table.keys[entry, 1]
        slot = _slot(table, seeds, low, _LONG if high & _LONG else high)
        head = table.heads[slot]
        table.links[entry] = head & _ID
        table.heads[slot] = entry | (head != 0) << 31


@inline
def _word_size(table: Table, entry: uint64) -> int:
    high = table.keys[entry, 1]
    return int64(load_8(table.spellings, high ^ _LONG) if high & _LONG else high >> _TAG_SHIFT)


@inline
def _take_last_word(table: Table, entry: uint64) -> tuple[uint64, uint64]:
    """The ids of an entry's prefix (0 for a word) and of its last word."""
    if table.keys[entry, 1] != _PAIR:
        return uint64(0), entry
    return table.keys[entry, 0] >> _HALF, table.keys[entry, 0] & uint64(_ID)


@kernel
def measure_terms(table: Table, ids: np.ndarray, gap: int, offsets: np.ndarray) -> None:
    """Fill `offsets`, int64 (ids + 1,), for `spell_terms`."""
    offsets[0] = end = 0
    for index in range(len(ids)):
        entry = uint64(ids[index])
        while entry:
            entry, word = _take_last_word(table, entry)
            end += _word_size(table, word) + (gap if entry else 0)
        offsets[index + 1] = end


@kernel
def spell_terms(
    table: Table,
    ids: np.ndarray,
    gap: int,
    offsets: np.ndarray,
    parts: np.ndarray,
    text: np.ndarray,
) -> None:
    """Write out entries with `gap` spaces (0 or 1) between words. `parts` is scratch for ids."""
    for index in range(len(ids)):
        entry = uint64(ids[index])
        count = 0
        while entry:
            entry, parts[count] = _take_last_word(table, entry)
            count += 1
        at = offsets[index]
        for part in range(count - 1, -1, -1):
            word = uint64(parts[part])
            size, high = _word_size(table, word), table.keys[word, 1]
            if high & _LONG:
                copy_bytes(text, at, table.spellings, int64(high ^ _LONG) + 8, size)
            else:
                store_8(text, at, table.keys[word, 0])
                store_8(text, at + 8, high)
            text[at + size] = SPACE
            at += size + gap
