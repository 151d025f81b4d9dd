"""Stated limits (see docs/limits.md), and checks of arguments against them."""

from collections.abc import Collection
from numbers import Integral
from typing import Any

MAX_DOCUMENT_BYTES = 10**9  # positions in standardized text, up to 3 times longer, fit uint32
MAX_WIDTH = 64
MAX_FEATURES = 2**31 - 2
MAX_TABLE_ENTRIES = 2**30
MAX_SEQUENCE_LENGTH = 2**30
MAX_THREADS = 1024
MIN_MEMORY_LIMIT = 16_000_000


def whole_number(name: str, value: Any, low: int, high: int) -> int:
    if isinstance(value, bool) or not isinstance(value, Integral):
        raise TypeError(f"{name} must be a whole number, not {value!r}.")
    if not low <= int(value) <= high:
        raise ValueError(f"{name} must be from {low:,} to {high:,}, not {int(value):,}.")
    return int(value)


def one_of(name: str, value: Any, choices: Collection[Any]) -> None:
    if value not in tuple(choices):
        raise ValueError(f"{name} must be one of {', '.join(map(repr, choices))}; not {value!r}.")
