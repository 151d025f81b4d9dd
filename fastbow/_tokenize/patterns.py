"""The regular expressions that kernels can match: one character class, repeated."""

import functools
import itertools
import re
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from fastbow.errors import UnsupportedPatternError
from fastbow.kernels.word_bounds import MAX_RANGES, MAX_SHORTEST_WORD

DEFAULT_PATTERN = r"(?u)\b\w\w+\b"
FOREIGN = "\udcff"  # the byte 0xFF, which no text has: stands for a \w that is not in the class

_REPEATED_CLASS = re.compile(
    r"""(?:\(\?u\))?
    (?P<opening>\\b)?
    (?P<letter> \\[wSd] | \[\^?(?:[^\[\]\\]|\\.)+\] )
    (?P<copies>(?P=letter)*)
    (?: \+ | \{(?P<least>[1-9]),\} )
    (?P<closing>\\b)?""",
    re.VERBOSE,
)


class WordPattern(NamedTuple):
    is_letter: Callable[[str], object]
    byte_ranges: tuple[int, ...]
    shortest: int
    foreign_ranges: tuple[int, ...] = ()  # between \b: the bytes that keep a word from matching


def byte_ranges(is_letter: Callable[[str], object], lowest_high: int = 0x80) -> tuple[int, ...]:
    """The bytes that words are made of, as `split_words` takes them; longer if they do not fit.

    Bytes from `lowest_high` up count: other characters that end words are spaces by then.
    """
    bounds: list[int] = []

    def counts(byte: int) -> bool:
        return bool(is_letter(chr(byte))) if byte < 0x80 else byte >= lowest_high

    for inside, run in itertools.groupby(range(256), counts):
        if inside:
            members = list(run)
            bounds += members[0], members[-1]
    return (*bounds, *bounds[:2] * (MAX_RANGES - len(bounds) // 2))


@functools.lru_cache
def parse_pattern(pattern: str) -> WordPattern:
    if parts := _REPEATED_CLASS.fullmatch(pattern):
        letter = parts["letter"]
        is_letter = re.compile(letter).match
        shortest = len(parts["copies"]) // len(letter) + int(parts["least"] or 1)
        found = None
        if letter == r"\w" or not (parts["opening"] or parts["closing"]):
            found = WordPattern(is_letter, byte_ranges(is_letter), shortest)
        elif parts["opening"] and parts["closing"] and _is_within_words(letter):
            # It matches the runs of \w that hold nothing but the class.
            foreign = byte_ranges(re.compile(rf"(?!{letter})\w").match, 0xFF)
            found = WordPattern(is_letter, byte_ranges(re.compile(r"\w").match), shortest, foreign)
        fits = found and max(len(found.byte_ranges), len(found.foreign_ranges)) == 2 * MAX_RANGES
        if found and fits and shortest <= MAX_SHORTEST_WORD and not is_letter(" "):
            return found
    raise UnsupportedPatternError(
        f"The pattern {pattern!r} is not one repeated character class, such as "
        r'r"\w+", r"\S+" or r"[a-z]{3,}". Split the texts yourself, and use split="tokenized".'
    )


def _is_within_words(letter: str) -> bool:
    everything = np.arange(0x110000, dtype="<u4").tobytes().decode("utf-32-le", "surrogatepass")
    return re.search(rf"{letter}(?<=\W)", everything) is None
