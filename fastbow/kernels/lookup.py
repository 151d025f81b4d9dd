"""Stage 4: give words and n-grams ids, in one chained hash table.

An entry's key is two uint64. The top byte of the second says what it holds:

- 0 to 15, a word of that many bytes: the word itself, so equal keys are equal words;
- LONG, a longer word: its hash, and where `spellings` has its size and bytes;
- from 0x80 on, an n-gram: the second alone holds the ids of its prefix and of its last word.

Id 0 means "not in the table". Chains are in the order of ids, so frequent entries are found at
the head, by a loop with no branches; a second loop settles the few that this leaves unsure.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy import int32, int64, uint8, uint32, uint64

from fastbow.kernels.hashing import hash_bytes
from fastbow.kernels.intrinsics import (
    bytes_in,
    load_8,
    smaller,
    store_8,
    trailing_zeros,
)
from fastbow.kernels.jit import direct_kernel, inline, kernel
from fastbow.kernels.keys import LONG_SIZE, SIZE_SHIFT, Seeds, hash_key, hash_pair, key_words
from fastbow.kernels.layout import (
    BATCH,
    NO_NGRAM,
    SLACK,
    SPACE,
    UNKNOWN,
    Batch,
    Words,
    copy_bytes,
    end_runs,
    load_16,
    low_bits,
)
from fastbow.kernels.steps import step
from fastbow.kernels.vectors import LANES
from fastbow.kernels.views import as_array_of, part
from fastbow.kernels.work import NeedsPythonError, Work, take, take_batch

_LONG = uint64(0x10 << 56)
_PAIR = uint64(0x80 << 56)
_NEVER, _PERHAPS, _SURELY = range(3)  # whether a key's chain must be walked
_HALF = uint64(32)
_ID = 0x7FFFFFFF
_CHAINED = 0x80000000  # set in a head that has entries behind it

# Which unknown n-grams get an id.
ADD_NONE, ADD_ALL, ADD_WANTED = range(3)

# The places in `Table.state`.
ENTRIES, SPELLED, NEEDED, SEED, SECOND_SEED = range(5)


class Table(NamedTuple):
    heads: np.ndarray  # uint32, a power of two long
    keys: np.ndarray  # uint64, (capacity, 2)
    links: np.ndarray  # uint32, (capacity,): the next id in the chain
    spellings: np.ndarray  # uint8, with SLACK
    state: np.ndarray  # int64, (5,)


@inline
def _seeds(table: Table) -> Seeds:
    return table.state[SEED], table.state[SECOND_SEED]


@inline
def _slot(table: Table, hashed: uint32) -> uint32:
    return uint32(hashed & len(table.heads) - 1)


@inline
def _pair(prefix: uint32, word: uint32) -> uint64:
    return _PAIR | uint64(prefix) << _HALF | uint64(word)


@inline
def _parts(pair: uint64) -> tuple[uint32, uint32]:
    return uint32(pair >> _HALF & uint64(_ID)), uint32(pair)


@inline
def _is_long(high: uint64) -> bool:
    return high >> SIZE_SHIFT == uint64(LONG_SIZE)


@inline
def _spells(table: Table, entry: uint64, text: np.ndarray, start: int, size: int) -> bool:
    at = int64(table.keys[entry, 1] ^ _LONG)
    if not _is_long(table.keys[entry, 1]) or int64(load_8(table.spellings, at)) != size:
        return False
    for offset in range(0, size, 16):
        known = load_16(table.spellings, at + 8 + offset, size - offset)
        given = load_16(text, start + offset, size - offset)
        if known[0] ^ given[0] | known[1] ^ given[1]:
            return False
    return True


@inline
def _settle(table: Table, batch: Batch, index: uint64, words: Words, word: int, add: bool) -> Any:
    """Walk a chain to find an entry, or add it."""
    high = batch.highs[index]
    low = batch.lows[index] if high < _PAIR else uint64(0)
    slot = uint64(_slot(table, batch.hashes[index]))
    start = size = int64(0)
    if _is_long(high):
        start, size = int64(words.starts[word]), int64(words.ends[word] - words.starts[word])
        low, high = hash_bytes(words.text, start, size, uint64(table.state[SEED])), _LONG
        slot = uint64(_slot(table, hash_key(_seeds(table), low, high)))
    last = uint64(0)
    entry = uint64(table.heads[slot] & _ID)
    while entry:
        if table.keys[entry, 0] == low and (
            _spells(table, entry, words.text, start, size) if size else table.keys[entry, 1] == high
        ):
            return int64(entry)
        last, entry = entry, uint64(table.links[entry])
    if not add:
        return 0
    new = table.state[ENTRIES]
    spelled = table.state[SPELLED] + 8 + size
    if new == len(table.links) or spelled + SLACK > len(table.spellings):
        table.state[NEEDED] = spelled + SLACK
        raise NeedsPythonError
    table.state[ENTRIES] = new + 1
    if size:
        at = table.state[SPELLED]
        store_8(table.spellings, at, size)
        copy_bytes(table.spellings, at + 8, words.text, start, size)
        table.state[SPELLED] = spelled
        high |= uint64(at)
    table.keys[new, 0] = low
    table.keys[new, 1] = high
    table.links[new] = 0
    if last:
        table.links[last] = new
    table.heads[slot] |= _CHAINED if last else new
    return new


@inline
def _load_heads(table: Table, batch: Batch, count: int) -> None:
    for index in range(count):
        batch.heads[index] = table.heads[_slot(table, batch.hashes[index])]


@inline
def _key_of(table: Table, head: uint32) -> tuple[uint64, uint64]:
    halves, at = as_array_of(table.keys, uint64), uint64(uint32(head + head))  # drops _CHAINED
    return halves[at], halves[at + uint64(1)]


@inline
def _take_matches(batch: Batch, add: np.ndarray, ids: np.ndarray) -> None:
    """Give ids where the head matched. `batch.doubts` says how far to trust the rest."""
    _, _, _, heads, matches, doubts = batch
    for index in range(len(ids)):
        head, matched = heads[index], (matches[index] != 0) & (doubts[index] != _SURELY)
        ids[index] = head & _ID if matched else 0
        unsure = (not matched) & ((head >= _CHAINED) | (add[index] != 0))
        doubts[index] = uint8(doubts[index] + unsure) >= _SURELY


@inline
def _try_words(table: Table, batch: Batch, words: Words, first: int, size: int) -> None:
    """Short loops with no branches: some vectorize, and the others overlap their cache misses."""
    lows, highs, hashes, heads, matches, doubts = batch
    key_words(words, first, _seeds(table), batch, part(hashes, 0, size))
    starts, ends = part(words.starts, first, size), part(words.ends, first, size)
    for index in range(len(starts)):
        doubts[index] = _PERHAPS + (uint32(ends[index] - starts[index]) >= uint32(LONG_SIZE))
    _load_heads(table, batch, len(starts))
    for index in range(len(starts)):
        low, high = _key_of(table, heads[index])
        matches[index] = not low ^ lows[index] | high ^ highs[index]


@inline
def _try_pairs(table: Table, batch: Batch, prefixes: np.ndarray, last_words: np.ndarray) -> None:
    """No entry has an unknown part. Such pairs share a slot, to spare the cache."""
    _, highs, hashes, heads, matches, doubts = batch
    seeds = _seeds(table)
    for index in range(len(prefixes)):
        prefix, word = prefixes[index], last_words[index]
        doubts[index] = possible = smaller(prefix, word) != 0  # _NEVER or _PERHAPS
        hashes[index] = hash_pair(seeds, prefix, word) & -int32(possible)
    for index in range(len(prefixes)):
        highs[index] = _pair(prefixes[index], last_words[index])
    _load_heads(table, batch, len(prefixes))
    for index in range(len(prefixes)):
        matches[index] = _key_of(table, heads[index])[1] == highs[index]


@step
def find_ngrams(work: Work, table: Table, levels: int, add: int) -> None:
    """Make `work.matrix` the n-grams' ids. If the table fills up, Python must grow it."""
    words, count = work.words, len(work.words.starts)
    ids, batch = take(work, (levels, count), uint32), take_batch(work)
    alike = take(work, BATCH, uint8)
    for index in range(BATCH):
        alike[index] = add
    for level in range(levels):
        row = ids[level]
        if level:
            for word in range(count):
                row[word] = ids[uint64(level - 1), word]
            if add == ADD_WANTED:  # the table has no others
                wanted = work.wanted[level]
                for word in range(count):
                    row[word] &= -int32(wanted[word])
            end_runs(row, words.run_ends, level + 1, 0)
        for first in range(0, count - level, BATCH):
            size = smaller(BATCH, count - level - first)
            found = part(row, first, size)
            if level:
                _try_pairs(table, batch, found, part(ids[0], first + level, size))
            else:
                _try_words(table, batch, words, first, size)
            adding = part(work.wanted[level], first, size) if add == ADD_WANTED else alike
            _take_matches(batch, adding, found)
            for block in range(0, size, LANES):
                doubts = bytes_in(batch.doubts, block, (1, 1)) & low_bits(size - block)
                while doubts:
                    word = block + trailing_zeros(doubts)
                    doubts &= doubts - uint64(1)
                    lane = uint64(word)
                    found[lane] = _settle(table, batch, lane, words, first + word, adding[lane])
    work.matrix = ids


@step
def ids_to_columns(work: Work, terms: int, first_column: int) -> None:
    """Make the ids a true column matrix, where the ids 1 to `terms` have columns, in order."""
    ids = work.matrix
    for level in range(len(ids)):
        row = ids[level]
        for word in range(len(row)):
            place = uint32(row[word] - 1)
            row[word] = place + first_column if place < uint32(terms) else UNKNOWN
        end_runs(row, work.words.run_ends, level + 1, NO_NGRAM)


@kernel
def renumber(keys: np.ndarray, new_ids: np.ndarray, new_keys: np.ndarray) -> None:
    """Move each entry to its new id, in the zeroed `new_keys`."""
    for entry in range(1, len(new_ids)):
        low, high = keys[entry, 0], keys[entry, 1]
        if high >= _PAIR:
            prefix, word = _parts(high)
            high = _pair(new_ids[prefix], new_ids[word])
        new_keys[new_ids[entry], 0], new_keys[new_ids[entry], 1] = low, high


@direct_kernel
def rechain(table: Table) -> None:
    """Link all entries into new `heads`."""
    seeds = _seeds(table)
    for entry in range(table.state[ENTRIES] - 1, 0, -1):
        low, high = table.keys[entry, 0], table.keys[entry, 1]
        if not high:
            continue
        if high >= _PAIR:
            slot = _slot(table, hash_pair(seeds, *_parts(high)))
        else:
            slot = _slot(table, hash_key(seeds, low, _LONG if _is_long(high) else high))
        head = table.heads[slot]
        table.links[entry] = head & _ID
        table.heads[slot] = entry | (head != 0) << 31


@inline
def _word_size(table: Table, entry: uint64) -> int64:
    high = table.keys[entry, 1]
    return int64(load_8(table.spellings, high ^ _LONG) if _is_long(high) else high >> SIZE_SHIFT)


@inline
def _take_last_word(table: Table, entry: uint64) -> tuple[uint64, uint64]:
    """The ids of an entry's prefix (0 for a word) and of its last word."""
    if table.keys[entry, 1] < _PAIR:
        return uint64(0), entry
    prefix, word = _parts(table.keys[entry, 1])
    return uint64(prefix), uint64(word)


@direct_kernel
def measure_terms(table: Table, ids: np.ndarray, gap: int, offsets: np.ndarray) -> None:
    """Fill `offsets`, int64 (ids + 1,), for `spell_terms`."""
    offsets[0] = end = int64(0)
    for index in range(len(ids)):
        entry = uint64(ids[index])
        while entry:
            entry, word = _take_last_word(table, entry)
            end += _word_size(table, word) + (gap if entry else 0)
        offsets[index + 1] = end


@direct_kernel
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
        for place in range(count - 1, -1, -1):
            word = uint64(parts[place])
            size, high = _word_size(table, word), table.keys[word, 1]
            if _is_long(high):
                copy_bytes(text, at, table.spellings, int64(high ^ _LONG) + 8, size)
            else:
                store_8(text, at, table.keys[word, 0])
                store_8(text, at + 8, high)
            text[at + size] = SPACE
            at += size + gap
