"""Which column holds the text, which the label, and so on."""

import re
import unicodedata
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from fastbow.corpus.options import CorpusError, Options, flag

SAMPLE_ROWS = 1000

Row = tuple[int, Sequence[Any]]
"""A row's number, as its user would count it, and its cells."""

# The first name of each role wins over the others.
USUAL_NAMES = {
    "text": (
        *("text", "texts", "body", "comment", "comment text", "content", "description"),
        *("document", "lyrics", "message", "query", "question", "review", "review text"),
        *("sentence", "sms", "tweet", "utterance"),
    ),
    "label": (
        *("label", "labels", "category", "class", "genre", "intent", "sentiment"),
        *("tag", "tags", "target", "topic"),
    ),
    "split": ("split",),
    "group": ("group", "artist", "author"),
    "time": ("time", "date", "timestamp"),
}

_NUMBER_OR_DATE = re.compile(r"[-+]?\d[\d\s.,:/TZ+-]*")


class Columns(NamedTuple):
    """The position of each role's column, or None where the data has none."""

    text: list[int]
    label: int | None
    split: int | None
    group: int | None
    time: int | None

    @property
    def used(self) -> list[int]:
        return [*self.text, *(index for index in self[1:] if index is not None)]


class Table(NamedTuple):
    """What every format boils down to. `rows` need only fill the columns that are used."""

    names: list[str]
    sample: Sequence[Sequence[Any]]
    rows: Callable[[Columns], Iterator[Row]]


def is_empty(cell: object) -> bool:
    if isinstance(cell, str):
        return not cell or cell.isspace()
    return cell is None or cell != cell  # NaN


def is_number_or_date(cell: object) -> bool:
    if isinstance(cell, str):
        return bool(_NUMBER_OR_DATE.fullmatch(cell.strip()))
    return not isinstance(cell, bytes | list | dict)


def plain_name(name: object) -> str:
    """A name without the differences that people do not mean: case, spacing, underscores."""
    return " ".join(unicodedata.normalize("NFKC", str(name)).casefold().replace("_", " ").split())


def filled_cells(rows: Sequence[Sequence[Any]], index: int) -> list[Any]:
    return [row[index] for row in rows if index < len(row) and not is_empty(row[index])]


def repeats(cells: Sequence[Any]) -> bool:
    """Whether the cells look like classes: a few values, used again and again."""
    return bool(cells) and len(set(map(str, cells))) <= len(cells) / 2


def find_columns(table: Table, options: Options) -> Columns:
    """Take the columns that the user named, and the others where only one can be meant."""
    present = set(map(plain_name, table.names))
    for role, wish in options.preferred.items():
        names = [wish] if isinstance(wish, str) else wish
        if getattr(options, role) is None and present.issuperset(map(plain_name, names)):
            options = replace(options, **{role: wish})
    taken = [_position(table, name) for name in options.named_columns]

    def candidates(role: str, looks_right: Callable[[list[Any]], bool] | None = None) -> list[int]:
        free = {i: plain_name(name) for i, name in enumerate(table.names) if i not in taken}
        usual = USUAL_NAMES[role]
        found = [i for i in free if free[i] == usual[0]] or [i for i in free if free[i] in usual]
        if not found and looks_right:
            return [i for i in free if looks_right(filled_cells(table.sample, i))]
        return found

    def settle(role: str, looks_right: Callable[[list[Any]], bool] | None = None) -> int | None:
        name = getattr(options, role)
        if name is not None:
            return None if name is False else _position(table, name)
        found = candidates(role, looks_right)
        if len(found) == 1:
            taken.append(found[0])
            return found[0]
        if found and looks_right:
            raise _unclear(table, role, f"{_listed(table, found)} could each be the {role}")
        return None

    split = settle("split")
    text = taken[: len(options.text_columns)]
    if not text:
        only = 0 if len(table.names) == 1 else settle("text", _is_prose)
        if only is None:
            raise _unclear(table, "text", "no column is clearly the text")
        text = [only]
        taken.append(only)
    return Columns(text, settle("label", repeats), split, settle("group"), settle("time"))


def _is_prose(cells: list[Any]) -> bool:
    phrases = {
        cell
        for cell in cells
        if isinstance(cell, str | bytes)
        and not is_number_or_date(cell)
        and (len(cell.split(maxsplit=1)) > 1 or not cell.isascii())
    }
    return len(phrases) > len(cells) / 2


def _position(table: Table, name: str) -> int:
    """Find a column by its exact name, its name in any letter case, or its number from 1."""
    matches = [i for i, other in enumerate(table.names) if other == name] or [
        i for i, other in enumerate(table.names) if plain_name(other) == plain_name(name)
    ]
    if len(matches) == 1:
        return matches[0]
    if not matches and name.isdecimal() and 1 <= int(name) <= len(table.names):
        return int(name) - 1
    problem = "several columns are" if matches else "no column is"
    raise CorpusError(
        f"{problem} named {name!r}. The columns are {_listed(table)}. Give a name, or a number "
        "from 1."
    )


def _listed(table: Table, indices: Sequence[int] | None = None) -> str:
    return ", ".join(repr(table.names[i]) for i in indices or range(len(table.names)))


def _unclear(table: Table, role: str, problem: str) -> CorpusError:
    return CorpusError(f"{problem}. The columns are {_listed(table)}. Choose with {flag(role)}.")
