"""Rows of cells to a table: titles, the header, empty rows, and rows of the wrong width."""

import itertools
import statistics
from collections.abc import Iterator, Sequence
from typing import Any

from fastbow.corpus.columns import (
    SAMPLE_ROWS,
    USUAL_NAMES,
    Columns,
    Row,
    Table,
    filled_cells,
    is_empty,
    is_number_or_date,
    plain_name,
    repeats,
)
from fastbow.corpus.options import CorpusError, Options, flag, note

_MAX_TITLE_ROWS = 20
_MAX_NAME_WORDS = 3
_MAX_NAME_LENGTH = 40

Cells = Sequence[Any]


def grid_table(rows: Iterator[Row], options: Options, delimiter: str | None = None) -> Table:
    """Find the table in a sheet, or in a text file whose cells were cut at `delimiter`."""
    rows = (row for row in rows if filled_width(row[1]) or (options.keep_empty and row[1]))
    head = list(itertools.islice(rows, SAMPLE_ROWS))
    filled = [row for row in head if filled_width(row[1])]
    if not filled:
        raise CorpusError("there are no rows.")
    header, start = _locate(filled, options)
    sample = [cells for number, cells in filled if number >= start]
    if header is None:
        width = _usual_width(sample)
        names = [str(index + 1) for index in range(width)]
    else:
        width = filled_width(header)
        names = [
            str(index + 1) if is_empty(cell) else str(cell).strip()
            for index, cell in enumerate(header[:width])
        ]
        if len(sample) > 1 and all(filled_width(cells) > width for cells in sample):
            raise CorpusError(
                f"the header names {width} columns, and every row has more. Name them all, or "
                f"check {flag('delimiter')}."
            )
    body = (row for row in itertools.chain(head, rows) if row[0] >= start)
    return Table(names, sample, lambda columns: _fitted(body, width, columns, delimiter))


def filled_width(cells: Cells) -> int:
    """The number of cells up to the last one that holds something."""
    width = len(cells)
    while width and is_empty(cells[width - 1]):
        width -= 1
    return width


def named_header(rows: Sequence[Cells], options: Options) -> int | None:
    """The index of the row that holds column names known to us or given by the user."""
    given = [name for name in options.named_columns if not name.isdecimal()]
    known = {plain_name(name) for name in (*USUAL_NAMES["text"], *USUAL_NAMES["label"], *given)}
    for index, cells in enumerate(rows[:_MAX_TITLE_ROWS]):
        below = rows[index + 1 :]
        # "question" is also a fine label: a name is a value that does not come again below.
        names = sum(
            plain_name(cell) in known and cell not in filled_cells(below, column)
            for column, cell in enumerate(cells)
        )
        if names > 1 or (
            names
            and not any(map(_is_sentence, cells))
            and all(_count(above) < _count(cells) for above in rows[:index])
            and (_count(cells) > 1 or _usual_width(below) == filled_width(cells))
        ):
            return index
    return None


def _locate(rows: list[Row], options: Options) -> tuple[Cells | None, int]:
    """The header's cells, if there is one, and the number of the row where the data starts."""
    if options.header == 0:
        return None, 1
    if options.header is not None:
        if options.header not in dict(rows):
            raise CorpusError(f"row {options.header:d} is empty, so it cannot be the header.")
        return dict(rows)[options.header], options.header + 1
    grid = [cells for _, cells in rows]
    named = named_header(grid, options)
    top = _title_rows(grid) if named is None else named
    number, cells = rows[top]
    if top:
        note(f"Skipped what stands above row {number} as a title. See {flag('header')}.")
    if named is not None:
        return cells, number + 1
    verdict = _is_header(grid[top:])
    if verdict is False:
        return None, number if top else 1
    if verdict is None or _is_header(grid[top + 1 :]):
        raise CorpusError(
            f"row {number} ({_shown(cells)}) could be the header, a title or data. Give the "
            f"header's row number with {flag('header')}, or 0 if there is none."
        )
    note(f"Took row {number} ({_shown(cells)}) for the header. If it is data, pass --header 0.")
    return cells, number + 1


def _title_rows(rows: list[Cells]) -> int:
    if _usual_width(rows) == 1 or statistics.mode(map(_count, rows)) == 1:
        return 0
    return next(
        index
        for index, cells in enumerate(rows)
        if _count(cells) > 1 or cells[0] in filled_cells(rows[index + 1 :], 0)
    )


def _is_header(rows: list[Cells]) -> bool | None:
    """Whether the first row stands out from the rest as names do. None if nothing tells."""
    if not rows:
        return None
    first, rest = rows[0], rows[1:]
    names = [(column, cell) for column, cell in enumerate(first) if not is_empty(cell)]
    if len(names) > 1 and [cell for _, cell in names] == list(map(str, range(len(names)))):
        return True  # pandas numbers the columns that have no names.
    stands_out = False
    for column, cell in names:
        below = filled_cells(rest, column)
        if cell in below or _is_sentence(cell) or is_number_or_date(cell):
            return False
        if len(names) == 1:
            stands_out = (
                bool(below) and str(cell).isidentifier() and all(" " in str(c) for c in below)
            )
        elif below and (repeats(below) or all(map(is_number_or_date, below))):
            stands_out = True
    return stands_out or None


def _is_sentence(cell: object) -> bool:
    return len(str(cell)) > _MAX_NAME_LENGTH or len(str(cell).split()) > _MAX_NAME_WORDS


def _count(cells: Cells) -> int:
    return sum(not is_empty(cell) for cell in cells)


def _usual_width(rows: Sequence[Cells]) -> int:
    return max(statistics.multimode(map(filled_width, rows)), default=1)


def _shown(cells: Cells) -> str:
    return ", ".join(repr(str(cell)[:_MAX_NAME_LENGTH]) for cell in cells[: filled_width(cells)])


def _fitted(
    rows: Iterator[Row], width: int, columns: Columns, delimiter: str | None
) -> Iterator[Row]:
    """Refuse rows whose cells may have shifted. Only a last column of text can overflow safely."""
    rejoined = 0
    for number, cells in rows:
        used = filled_width(cells)
        if not used:
            cells = [""] * width
        elif used > width and delimiter and width - 1 in columns.text:
            cells = [*cells[: width - 1], delimiter.join(cells[width - 1 : used])]
            rejoined += 1
        elif len(cells) < width or (used > width and delimiter):
            raise CorpusError(
                f"row {number} has {max(used, min(len(cells), width))} cells where the table has "
                f"{width}: {_shown(cells)}. A text that holds {delimiter!r} or a line break needs "
                f"quotes around it. If the file is sound, check {flag('delimiter')}, --quotes "
                "and --header, or pass --format lines."
            )
        yield number, cells
    if rejoined:
        note(f"In {rejoined:,} rows the text ran on into unnamed columns, and was joined again.")
