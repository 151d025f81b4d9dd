"""Printing. Whatever came from the user's data is shown, never obeyed."""

import json
import logging
import os
import re
import sys
import warnings
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

from fastbow._support.extras import require

# Control characters, and those that reverse the direction of the text after them.
_COMMANDS = re.compile("[\0-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069]")
_UNLIMITED_WIDTH = 10_000
_LOG_LEVEL, _ONLY_FATAL = "TF_CPP_MIN_LOG_LEVEL", "3"


def printable(value: object) -> str:
    """One line that a terminal shows as it is, in any encoding."""
    text = ", ".join(map(str, value)) if isinstance(value, list) else str(value)
    text = _COMMANDS.sub(lambda match: ascii(match[0])[1:-1], text)
    encoding = sys.stdout.encoding or "utf-8"
    return text.encode(encoding, "backslashreplace").decode(encoding)


def say(message: str) -> None:
    """Write a line to standard error, above any progress bar."""
    from tqdm import tqdm

    tqdm.write(printable(message), sys.stderr)


@contextmanager
def collecting_notes() -> Iterator[list[str]]:
    """Print each of fastbow's warnings once, as a note, and keep them for the report."""
    notes: list[str] = []

    def show(message: Warning | str, category: type[Warning], *where: Any, **more: Any) -> None:
        if category.__module__.startswith("fastbow") and str(message) not in notes:
            notes.append(str(message))
            say(f"note: {message}")

    with warnings.catch_warnings():
        warnings.simplefilter("always", UserWarning)
        warnings.showwarning = show
        yield notes


@contextmanager
def libraries_hushed() -> Iterator[None]:
    """Hide the logs of TensorFlow and its like, unless the user has chosen a level for them.

    Only log levels are set. What native code says as it crashes must still be seen.
    """
    if _LOG_LEVEL in os.environ:
        yield
        return
    os.environ[_LOG_LEVEL] = _ONLY_FATAL
    logging.disable(logging.WARNING)
    try:
        yield
    finally:
        logging.disable(logging.NOTSET)
        os.environ.pop(_LOG_LEVEL, None)


def print_json(value: object) -> None:
    print(json.dumps(value, indent=2, default=str))


def print_figures(title: str, figures: Mapping[str, object]) -> None:
    print_table(title, None, [(name, str(figure)) for name, figure in figures.items()], text=(0, 1))


def print_table(
    title: str,
    header: Sequence[object] | None,
    rows: Iterable[Sequence[object]],
    text: Sequence[int] = (0,),
) -> None:
    """The columns numbered in `text` are aligned left, and the rest, being numbers, right."""
    cells = [list(map(printable, row)) for row in rows]
    if not cells:
        return
    table = require("rich.table", extra="cli").Table(
        box=None, show_header=header is not None, padding=(0, 0, 0, 2)
    )
    for index, name in enumerate(header or cells[0]):
        table.add_column(
            printable(name), justify="left" if index in text else "right", overflow="fold"
        )
    for row in cells:
        table.add_row(*row)
    console = require("rich.console", extra="cli").Console(
        markup=False,
        emoji=False,
        highlight=False,
        width=None if sys.stdout.isatty() else _UNLIMITED_WIDTH,
    )
    console.print(printable(title), style="bold")
    console.print(table)
    console.print()
