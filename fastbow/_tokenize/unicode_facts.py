"""What the rules need to know of Unicode."""

import bisect
import functools
import re
import unicodedata
from pathlib import Path

_CLASSES = Path(__file__).with_name("unicode-18.0.0.txt")  # made by ci/unicode_classes.py
_LAST_COMPOSITE = 0x1FFFF
_HANGUL_FIRSTS, _HANGUL_SECONDS = range(0x1100, 0x1113), range(0x1161, 0x11C3)


@functools.cache
def _edges() -> dict[str, list[int]]:
    lines = map(str.split, _CLASSES.read_text("ascii").splitlines())
    return {name: [int(edge, 16) for edge in edges] for name, *edges in lines}


def is_in(name: str, character: str) -> bool:
    """The classes are frozen in the package, so that no upgrade changes a saved model's words."""
    return bisect.bisect(_edges()[name], ord(character)) % 2 == 1


@functools.cache
def pattern_of(name: str) -> re.Pattern[str]:
    edges = _edges()[name]
    ranges = zip(edges[::2], edges[1::2], strict=True)
    return re.compile(f"[{''.join(f'{chr(start)}-{chr(stop - 1)}' for start, stop in ranges)}]")


@functools.cache
def _composing() -> tuple[set[int], set[int]]:
    """The first and the second characters of the pairs that Python's NFC joins."""
    firsts, seconds = set(_HANGUL_FIRSTS), set(_HANGUL_SECONDS)
    for character in filter(unicodedata.decomposition, map(chr, range(_LAST_COMPOSITE))):
        parts = unicodedata.decomposition(character)
        if "<" not in parts and unicodedata.is_normalized("NFC", character):
            first, *_, second = (int(part, 16) for part in parts.split())  # Hangul can have three
            firsts.add(first)
            seconds.add(second)
    return firsts, seconds


def may_compose_with_next(character: str) -> bool:
    return ord(character) in _composing()[0] or not unicodedata.is_normalized("NFD", character)


def may_compose_with_previous(character: str) -> bool:
    return ord(unicodedata.normalize("NFD", character)[0]) in _composing()[1]
