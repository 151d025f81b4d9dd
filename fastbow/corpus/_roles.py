"""Which column holds the text, which the label, and so on."""

import re
import unicodedata
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any

from fastbow.corpus._cells import (
    MAX_DEPTH,
    Column,
    Roles,
    Table,
    are_flags,
    by_key,
    filled,
    reach,
    truth,
)
from fastbow.corpus._read_options import ROLES, Options, flag, listed, shown
from fastbow.errors import CorpusError

# The first name of each role wins over the others.
USUAL_NAMES = {
    "text": (
        *("text", "texts", "body", "comment", "comment text", "content", "description"),
        *("document", "lyrics", "message", "query", "question", "review", "review text"),
        *("sentence", "sms", "tweet", "utterance"),
    ),
    "label": (
        *("label", "labels", "cats", "category", "class", "genre", "intent", "sentiment"),
        *("tag", "tags", "target", "topic"),
    ),
    "split": ("split",),
}
JUDGED_ROWS = 200  # enough to tell prose, or a table's shape
_MAX_NAME_WORDS, _MAX_NAME_LENGTH = 3, 40
VERDICTS = {"accept", "reject", "ignore"}
_NOT_CLASSES = ("author", "date", "time", "timestamp", "user")
_NUMBER_OR_DATE = re.compile(r"[-+]?\d[\d\s.,:/TZ+-]*( ?[AP]M)?( [A-Z]{3}[-+\d:]*)?")


class ColumnError(CorpusError):
    """The table lacks a column, or has several that could be meant."""


def is_number_or_date(cell: object) -> bool:
    if isinstance(cell, str):
        return len(cell) < 100 and bool(_NUMBER_OR_DATE.fullmatch(cell.strip()))
    return not isinstance(cell, bytes | list | dict)


def plain_name(name: object) -> str:
    """A name without the differences that people do not mean: case, spacing, underscores."""
    text = unicodedata.normalize("NFKC", str(name)[:1000])
    return " ".join(text.casefold().replace("_", " ").split())


def repeats(cells: Sequence[Any]) -> bool:
    """Whether the cells look like classes: a few values, used again and again."""
    return bool(cells) and len(set(map(str, cells))) <= len(cells) / 2


def is_sentence(cell: object) -> bool:
    """Whether the cell is too long to be a name."""
    return len(str(cell)) > _MAX_NAME_LENGTH or len(str(cell).split()) > _MAX_NAME_WORDS


def is_prose(cells: Sequence[Any]) -> bool:
    """Whether the cells look like texts: phrases, most of them different."""
    cells = [] if repeats(cells) else cells[:: 1 + len(cells) // JUDGED_ROWS]
    phrases = {
        cell
        for cell in cells
        if (isinstance(cell, str) or (isinstance(cell, bytes) and b"\0" not in cell))
        and (len(cell[:1000].split(maxsplit=1)) > 1 or not cell.isascii())
        and not is_number_or_date(cell)
    }
    return len(phrases) > len(cells) / 2


def find_roles(
    table: Table, options: Options, like: Mapping[str, list[str]]
) -> tuple[Roles, list[str]]:
    """Take the columns that the user named, and the others where only one can be meant.

    `like` has the columns of the data's main file. Also return the text columns left out.
    """
    chooser = _Chooser(table)
    roles: dict[str, list[Column]] = {}
    for role in ROLES:
        if (wish := getattr(options, role)) is not None:
            roles[role] = chooser.named(role, listed(wish))
    for wishes, is_firm in ((options.saved_columns, True), (like, False)):
        for role in ("text", "label") if chooser.applies(listed(wishes.get("text"))) else ():
            names = listed(wishes.get(role))
            if names and role not in roles and (is_firm or all(map(chooser.matches, names))):
                roles[role] = chooser.named(role, names, ", which the model was trained on")
    if "split" not in roles:
        roles["split"] = chooser.take(chooser.usual("split")[:1])
    if not roles.get("text"):
        roles["text"] = chooser.take(chooser.text())
    if "label" not in roles:
        # Beside a file that has labels, a test file's other columns are not labels.
        by_looks = "label" not in like or table.names == "numbers"
        roles["label"] = chooser.take(chooser.label(by_looks))
    left_out = [column.name for column in chooser.free() if is_prose(column.sample)]
    keep = table.columns if options.keep is True else chooser.named("keep", listed(options.keep))
    return Roles(keep=keep, **roles), left_out


def _leaves(columns: Iterable[Column]) -> Iterator[Column]:
    """The columns, with the fields of records in place of the records."""
    for column in columns:
        is_nested = not {list, dict}.isdisjoint(map(type, column.sample))
        fields = by_key(column.sample) if is_nested and len(column.path) < MAX_DEPTH else {}
        are_scores = all(map(are_flags, fields.values()))
        if not fields or (are_scores and isinstance(column.sample[0], dict)):
            yield column
            continue
        depth = column.depth + (MAX_DEPTH if isinstance(column.sample[0], list) else 1)
        yield from _leaves(
            Column(f"{column.name}.{key}", column.key, cells, (*column.path, key), depth)
            for key, cells in fields.items()
        )


def _last_name(column: Column) -> str:
    return plain_name(column.path[-1] if column.path else column.name)


def _shallowest(columns: list[Column]) -> list[Column]:
    least = min((column.depth for column in columns), default=0)
    return [column for column in columns if column.depth == least]


class _Chooser:
    def __init__(self, table: Table) -> None:
        self.table = table
        self.leaves = list(_leaves(table.columns))
        self.taken: set[tuple[str, tuple[str, ...]]] = set()

    def take(self, columns: list[Column]) -> list[Column]:
        self.taken.update((column.key, column.path) for column in columns)
        return columns

    def free(self, looks_right: Callable[[Sequence[Any]], bool] = lambda _: True) -> list[Column]:
        free = (column for column in self.leaves if (column.key, column.path) not in self.taken)
        return [column for column in free if looks_right(column.sample)]

    def matches(self, name: str) -> list[Column]:
        """Find by the exact name, the name in any letter case, a number from 1, or a path."""
        own = self.table.columns
        known = [*own, *(column for column in self.leaves if column.path)]
        found = [column for column in known if column.name == name] or [
            column for column in known if plain_name(column.name) == plain_name(name)
        ]
        if not found and name.isdecimal():
            return [own[int(name) - 1]] if 1 <= int(name) <= len(own) else []
        key, *path = name.split(".")
        for column in () if found or not path else self.matches(key):
            cells = filled(reach(value, path) for value in column.sample)
            found += [Column(name, column.key, cells, tuple(path))] * bool(cells)
        return found

    def applies(self, text: list[str]) -> bool:
        """Whether columns chosen for other data, with this text, have a meaning here."""
        kind = self.table.names
        if kind == "none" or (kind == "numbers" and len(self.leaves) == 1):
            return False
        if len(text) != 1 or not text[0].isdecimal():
            return True
        prose = [column.name for column in self.leaves if is_prose(column.sample)]
        return (kind == "numbers" or text[0] in prose) and text[0] in (prose or text)

    def named(self, role: str, names: list[str], why: str = "") -> list[Column]:
        columns = []
        for name in dict.fromkeys(names):
            found = self.matches(name)
            if not found and self.table.may_grow and role not in ("text", "keep"):
                key, *path = name.split(".")
                found = [Column(name, key, path=tuple(path), is_unseen=True)]
            if not found or (len(found) > 1 and role not in ("label", "keep")):
                problem = "several columns are" if found else "no column is"
                raise self.unclear(role, f"{problem} named {shown([name])}{why}")
            columns += found
        return self.take(columns)

    def usual(self, role: str) -> list[Column]:
        names = USUAL_NAMES[role]
        found = _shallowest([column for column in self.free() if _last_name(column) in names])
        return [column for column in found if _last_name(column) == names[0]] or found

    def text(self) -> list[Column]:
        if len(self.leaves) == 1:
            return self.leaves
        prose = _shallowest(self.free(is_prose))
        # A column of a few search words is not the text, even if it is called "query".
        found = [
            column
            for column in self.usual("text")
            if _last_name(column) == "text"
            or not prose
            or (column.sample and not repeats(column.sample) and column.depth <= prose[0].depth)
        ]
        found = found or [c for c in prose if "text" in _last_name(c).split()] or prose
        found = found or self.free(
            lambda c: sum(type(x) is str and is_sentence(x) for x in c) > len(c) / 2
        )
        if len(found) != 1:
            raise self.unclear("text", "no column is clearly the text", found)
        return found

    def label(self, by_looks: bool) -> list[Column]:
        found = self.usual("label")
        for column in self.free(lambda cells: bool(found) and "reject" in cells):
            if _last_name(column) == "answer" and VERDICTS.issuperset(map(str, column.sample)):
                raise self.unclear("label", "", [*found, column])
        if not found and by_looks:
            found = _shallowest(self.free(repeats))
            found = [c for c in found if _last_name(c) not in _NOT_CLASSES] or found
            flags = _shallowest(self.free(lambda cells: bool(cells) and are_flags(cells)))
            if _are_indicators(flags) and all(column in flags for column in found):
                return flags
        if len({column.name for column in found}) > 1 or any(c.depth >= MAX_DEPTH for c in found):
            raise self.unclear("label", "a list of records may hold the label", found)
        return found

    def unclear(self, role: str, problem: str, rivals: Sequence[Column] = ()) -> CorpusError:
        if len(rivals) > 1:
            problem = f"{shown([column.name for column in rivals])} could each be the {role}"
        several = ", which can be repeated to take several" * (role in ("text", "label"))
        return ColumnError(
            f"{problem}. The columns are {shown([column.name for column in self.leaves])}. "
            f"Choose by name or number with {flag(role)}{several}."
        )


def _are_indicators(flags: list[Column]) -> bool:
    """Two columns of yes and no may be a label and something else, unless they are opposites."""
    if len(flags) != 2:  # Keys that each come just once are no labels.
        return len(flags) > 2 and sum(len(column.sample) for column in flags) > len(flags)
    first, second = ([truth(cell) for cell in column.sample] for column in flags)
    return first == [not answer for answer in second]
