"""Keys and quick, seeded hashes of words and n-grams, in loops that vectorize.

These hashes never reach a result, so unlike those of `hashing` they may change.
"""

import numpy as np
from numpy import uint32, uint64

from fastbow.kernels.intrinsics import short_product, smaller
from fastbow.kernels.jit import inline
from fastbow.kernels.layout import Batch, Words, cut_to, load_uncut
from fastbow.kernels.views import part

type Seeds = tuple[int, int]
"""Two random numbers of 64 bits."""

LONG_SIZE, SIZE_SHIFT = 16, uint64(56)
_BELOW_SIZE = uint64(2**56 - 1)
_HALF = uint64(32)
_MIXER = 0x9E3779B1  # 2^32 over the golden ratio


@inline
def _product_of_halves(bits: uint64) -> uint64:
    return (bits >> _HALF) * uint64(uint32(bits))


@inline
def hash_key(seeds: Seeds, low: uint64, high: uint64) -> uint32:
    """The NH hash of UMAC, folded. Without AVX-512, only products of 32 bits are quick."""
    mixed = _product_of_halves(low + uint64(seeds[0])) + _product_of_halves(high + uint64(seeds[1]))
    return uint32(mixed ^ mixed >> _HALF)


@inline
def hash_pair(seeds: Seeds, prefix: uint32, word: uint32) -> uint32:
    mixed = uint32(short_product(prefix, seeds[0] | 1) + short_product(word, seeds[1] | 1))
    mixed = short_product(mixed ^ mixed >> uint32(15), _MIXER)
    return uint32(mixed ^ mixed >> uint32(15))


@inline
def key_words(words: Words, first: int, seeds: Seeds, batch: Batch, hashes: np.ndarray) -> None:
    """Hash words from `first` on, and leave their keys in `batch`.

    A key is the first 15 bytes, filled up with zeros, and then the size, or LONG_SIZE if more.
    """
    starts, ends = part(words.starts, first, len(hashes)), part(words.ends, first, len(hashes))
    load_uncut(words.text, starts, batch)
    lows, highs = batch.lows, batch.highs
    for index in range(len(hashes)):
        size = uint64(smaller(uint32(ends[index] - starts[index]), uint32(LONG_SIZE)))
        low, high = cut_to(size, lows[index], highs[index])
        lows[index], highs[index] = low, high & _BELOW_SIZE | size << SIZE_SHIFT
    for index in range(len(hashes)):
        hashes[index] = hash_key(seeds, lows[index], highs[index])
