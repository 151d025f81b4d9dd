"""The regular expressions that kernels can match: one character class, repeated."""

import functools
import itertools
import re
from collections.abc import Callable
from typing import NamedTuple

from fastbow.errors import UnsupportedPatternError
from fastbow.kernels.word_bounds import MAX_RANGES, MAX_SHORTEST_WORD

DEFAULT_PATTERN = r"(?u)\b\w\w+\b"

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


def byte_ranges(is_letter: Callable[[str], object]) -> tuple[int, ...]:
    """The bytes that words are made of, as `split_words` takes them; longer if they do not fit.

    Bytes past ASCII always count: other characters that end words have become spaces by then.
    """
    bounds: list[int] = []
    for inside, run in itertools.groupby(range(256), lambda b: b > 127 or bool(is_letter(chr(b)))):
        if inside:
            members = list(run)
            bounds += members[0], members[-1]
    return (*bounds, *bounds[:2] * (MAX_RANGES - len(bounds) // 2))


@functools.lru_cache
def parse_pattern(pattern: str) -> WordPattern:
    if parts := _REPEATED_CLASS.fullmatch(pattern):
        letter = parts["letter"]
        is_letter = re.compile(letter).match
        ranges = byte_ranges(is_letter)
        shortest = len(parts["copies"]) // len(letter) + int(parts["least"] or 1)
        # Only a run of \w is sure to lie between word boundaries.
        plain_edges = letter == r"\w" or not (parts["opening"] or parts["closing"])
        fits = len(ranges) == 2 * MAX_RANGES and shortest <= MAX_SHORTEST_WORD
        if plain_edges and fits and not is_letter(" "):
            return WordPattern(is_letter, ranges, shortest)
    raise UnsupportedPatternError(
        f"The pattern {pattern!r} is not one repeated character class, such as "
        r'r"\w+", r"\S+" or r"[a-z]{3,}". Split the texts yourself, and use split="tokenized".'
    )
