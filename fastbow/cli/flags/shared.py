"""Flags and kinds of value that several commands take."""

import argparse
from typing import Any


def word_flags(add: Any) -> None:
    add("--tokenizer", choices=["unicode", "keras", "sklearn"])
    add("--ngrams", type=positive, metavar="N", help="use runs of 1 to N words")
    add("--max-tokens", type=positive, metavar="N", help="keep the N commonest terms")


def positive(text: str) -> int:
    if not text.isdecimal() or not int(text):
        raise argparse.ArgumentTypeError(f"{text!r} is not a whole number above 0")
    return int(text)


def given(arguments: argparse.Namespace, *names: str) -> dict[str, Any]:
    """Those of the named options that the user gave, as keyword arguments."""
    return {n: value for n in names if (value := getattr(arguments, n, None)) is not None}
