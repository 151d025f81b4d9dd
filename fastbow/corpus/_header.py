"""Rows of cells to a table: titles, the header, empty rows, and rows of the wrong width."""

import itertools
import statistics
from collections import Counter
from collections.abc import Sequence
from typing import Any

from fastbow.corpus._cells import Column, NoRowsError, filled, is_empty
from fastbow.corpus._read_options import Options, flag, listed, note, shown
from fastbow.corpus._roles import (
    JUDGED_ROWS,
    USUAL_NAMES,
    is_number_or_date,
    is_sentence,
    plain_name,
    repeats,
)
from fastbow.errors import CorpusError

_MAX_TITLE_ROWS = 20
_MAX_HEADER_ROWS = 3
_MANY_ROWS = 100
_MAX_IDEOGRAPHS = 4
_NO_NUMBER = ("-", "?", "n/a", "na", "nan", "none", "null", "unknown")

Row = Sequence[Any]


class RaggedRowError(Exception):
    """A row's cells may have shifted."""


class Layout:
    """Where the table lies in a sheet or a delimited file, judged by its first numbered rows."""

    def __init__(self, head: list[tuple[int, Any]], options: Options, delimiter: str = "") -> None:
        self.options, self.delimiter = options, delimiter
        head = [(number, row) for number, row in head if filled_width(row)]
        if not head:
            raise NoRowsError("there are no rows.")
        header, self.start = _locate(head, options)
        self.header = list(header[: filled_width(header)])
        rows = [row for number, row in head if number >= self.start and not self.is_header(row)]
        self.width = len(self.header) or _usual_width(rows)
        if header and len(rows) > 1 and all(filled_width(row) > self.width for row in rows):
            raise CorpusError(
                f"the header names {self.width} columns, and every row has more. Name them all, "
                f"or check {flag('delimiter')}."
            )
        self.columns: list[Column] = []
        copies: Counter[str] = Counter()
        for index, cell in enumerate(self.header or [None] * self.width):
            name = str(index + 1) if is_empty(cell) else str(cell).strip()
            key = f"{name} ({copies[name] + 1})" if copies[name] else name
            self.columns.append(Column(name, key, filled_cells(rows, index)))
            copies[name] += 1

    def is_header(self, row: Row) -> bool:
        """Exports that were joined end to end repeat it, each with its byte-order mark."""
        if len(self.header) < 2 or list(row[1 : len(self.header)]) != self.header[1:]:
            return False
        return str(row[0]).strip('\ufeff"') == str(self.header[0])

    def fit(self, number: int, row: Row, text_is_last: bool = False) -> Row | None:
        """The row's cells, or None if it is not data."""
        used, width = filled_width(row), self.width
        if number < self.start or not (used or (self.options.keep_empty and (row or width == 1))):
            return None
        if self.is_header(row):
            note("The header comes again among the rows, and was passed over there.")
            return None
        if not used and len(row) < width:
            return [""] * width
        if used > width and self.delimiter and text_is_last:
            note("In some rows the text ran on into unnamed columns, and was joined again.")
            return [*row[: width - 1], self.delimiter.join(row[width - 1 : used])]
        if len(row) < width or (used > width and self.delimiter):
            raise RaggedRowError(
                f"row {number} has {max(used, min(len(row), width))} cells where the table has "
                f"{width}: {shown(row[:used])}. A text that holds {self.delimiter!r} or a line "
                f"break needs quotes around it. If the file is sound, check {flag('delimiter')}, "
                "--quote-char, --escape-char and --header, or pass --format lines."
            )
        return row


def filled_width(row: Row) -> int:
    """The number of cells up to the last one that holds something."""
    width = len(row)
    while width and is_empty(row[width - 1]):
        width -= 1
    return width


def filled_cells(rows: Sequence[Row], index: int) -> list[Any]:
    return filled([row[index] for row in rows if index < len(row)])


def named_header(rows: Sequence[Row], options: Options) -> int | None:
    """The index of the row that holds column names known to us or given by the user."""
    saved = (name for names in options.saved_columns.values() for name in listed(names))
    given = [name for name in (*options.named_columns, *saved) if not name.isdecimal()]
    known = {plain_name(name) for name in (*USUAL_NAMES["text"], *USUAL_NAMES["label"], *given)}
    for index, row in enumerate(rows[:_MAX_TITLE_ROWS]):
        found = [column for column, cell in enumerate(row) if plain_name(cell) in known]
        if not found:
            continue
        below = _without_copies(row, rows[index + 1 :])
        # "question" is also a fine label: a name is a value that does not come again below.
        names = sum(all(row[i : i + 1] != other[i : i + 1] for other in below) for i in found)
        is_first = all(_count(above) < _count(row) for above in rows[:index])
        if (len(found) > 1 and (names or index == 0)) or (
            names
            and is_first
            and not any(map(is_sentence, row))
            and (_count(row) > 1 or _usual_width(below) == filled_width(row))
        ):
            return index
    return None


def _without_copies(row: Row, below: Sequence[Row]) -> Sequence[Row]:
    """Copies of a header are not data. Where all rows have copies, those tell nothing."""
    others = [other for other in below if other != row]
    is_special = len(others) < len(below) and _count(row) > 1 and others and not repeats(others)
    return others if is_special else below


def _locate(head: list[tuple[int, Row]], options: Options) -> tuple[Row, int]:
    """The header's cells, if there is one, and the number of the row where the data starts.

    The header is the row of known names, or else the first full row if it is unlike the rest.
    """
    if options.header == 0:
        return [], 1
    if options.header is not None:
        if options.header not in dict(head):
            raise CorpusError(f"row {options.header:d} is empty, so it cannot be the header.")
        return dict(head)[options.header], options.header + 1
    rows = [row for _, row in head]
    named = named_header(rows, options)
    top = _title_rows(rows) if named is None else named
    number, row = head[top]
    is_header = named is not None or _is_header(rows[top:])
    if named and any(
        _count(above) > 1 and _recurs(above, rows[i + 1 :]) for i, above in enumerate(rows[:top])
    ):
        return row, 1  # Sorting the lines has moved the header down.
    # A title is told from data by the header or the gap below it, or by its missing cells.
    for (above, title), (following, _) in itertools.pairwise(head[: top + 1]):
        is_like_data = len(title) >= len(row) and following == above + 1 and title[0] != "sep="
        if is_like_data and not is_header:
            raise _unclear(above, title)
    if is_header is None:
        raise _unclear(number, row)
    if top:
        note(f"Skipped what stands above row {number} as a title. See {flag('header')}.")
    if not is_header:
        return [], number if top else 1
    last = top + _further_header_rows(rows[top + 1 :])
    if named is None and _count(row) > 1 and last == top and _is_header(rows[top + 1 :]):
        raise _unclear(number, row)
    if named is None or last > top:
        taken = f"rows {number} to {head[last][0]}" if last > top else f"row {number}"
        note(f"Took {taken} ({shown(row)}) for the header. If that is data, see {flag('header')}.")
    return row, head[last][0] + 1


def _unclear(number: int, row: Row) -> CorpusError:
    return CorpusError(
        f"row {number} ({shown(row[: filled_width(row)])}) could be the header, a title or data. "
        f"Give the header's row number with {flag('header')}, or 0 if there is none."
    )


def _title_rows(rows: list[Row]) -> int:
    if _usual_width(rows) == 1 or statistics.mode(map(_count, rows)) == 1:
        return 0
    return next(i for i, row in enumerate(rows) if _count(row) > 1 or _recurs(row, rows[i + 1 :]))


def _recurs(row: Row, below: Sequence[Row]) -> bool:
    return any(cell in filled_cells(below, column) for column, cell in enumerate(row))


def _oddities(row: Row, below: Sequence[Row]) -> tuple[list[Any], list[Any]] | None:
    """The row's words above numbers, and its strangers above classes. None if it is data."""
    above_numbers, above_classes = [], []
    for column, cell in enumerate(row):
        cells = filled_cells(below, column)
        if is_empty(cell) or not cells:
            continue
        if cell in cells or is_number_or_date(cell):
            return None
        if all(map(is_number_or_date, cells)):
            above_numbers += [cell] * (plain_name(cell) not in _NO_NUMBER)
        elif repeats(cells) and not (is_sentence(cell) and any(map(is_sentence, cells))):
            above_classes.append(cell)
    return above_numbers, above_classes


def _is_header(rows: list[Row]) -> bool | None:
    """Whether the first row stands out from the rest as names do. None if nothing tells."""
    if not rows:
        return None
    row, below = rows[0], _without_copies(rows[0], rows[1:])
    names = [cell for cell in row if not is_empty(cell)]
    if len(names) > 1 and names == list(map(str, range(len(names)))):
        return True  # pandas numbers the columns that have no names.
    if (odd := _oddities(row, below)) is None:
        return False
    above_numbers, above_classes = odd
    if len(names) > 1 and (above_numbers or any(_asks(c) or is_sentence(c) for c in above_classes)):
        return True
    if any(map(is_sentence, names)):
        return None if any(len(str(cell).split()) > 2 for cell in above_classes) else False
    if len(names) == 1:
        is_word = str(names[0]).isidentifier()
        return (is_word and bool(below) and all(" " in "".join(map(str, r)) for r in below)) or None
    # A short text of a rare class stands out too. Names are written alike, or classes not rare.
    spelled = [str(name).strip() for name in names]
    are_alike = all(map(str.istitle, spelled)) or all(
        _is_word(name) and name[0].isupper() == spelled[0][0].isupper() for name in spelled
    )
    for column, cell in enumerate(row):
        if cell in above_classes:
            counts = Counter(map(str, filled_cells(below, column)))
            is_unlike = all(name[0].isupper() != str(cell)[0].isupper() for name in counts)
            if are_alike or (min(counts.values()) > 1 and (is_unlike or len(below) >= _MANY_ROWS)):
                return True
    return None


def _further_header_rows(rows: list[Row]) -> int:
    """Survey tools put questions and codes below the names: rows unlike the data twice over."""
    for count, row in enumerate(rows[: _MAX_HEADER_ROWS - 1]):
        odd = _oddities(row, rows[_MAX_HEADER_ROWS - 1 : JUDGED_ROWS])
        if not odd or not odd[0] or len(odd[0] + odd[1]) < 2:
            return count
    return min(len(rows), _MAX_HEADER_ROWS - 1)


def _is_word(name: str) -> bool:
    """In a script without spaces or capitals, a whole sentence is an identifier too."""
    return name.isidentifier() and (name.lower() != name.upper() or len(name) <= _MAX_IDEOGRAPHS)


def _asks(cell: object) -> bool:
    return str(cell).rstrip().endswith(("?", "？", ":"))


def _count(row: Row) -> int:
    return sum(not is_empty(cell) for cell in row)


def _usual_width(rows: Sequence[Row]) -> int:
    return max(statistics.multimode(map(filled_width, rows)), default=1)
