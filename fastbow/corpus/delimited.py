"""CSV, TSV and their kin."""

import csv
import io
import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from fastbow._support.extras import require
from fastbow.corpus.columns import USUAL_NAMES, Row, Table, filled_cells, plain_name, repeats
from fastbow.corpus.grid import filled_width, grid_table, named_header
from fastbow.corpus.options import CorpusError, Options, flag

_DELIMITERS = [",", ";", "\t", "|"]
_MAX_CELL_CHARACTERS = 2**31 - 1
_QUOTED_CELL = re.compile(r'"(?:[^"]|"")++"')


class Dialect(NamedTuple):
    """The arguments of `csv.reader` that differ between files."""

    delimiter: str
    quoting: int
    skipinitialspace: bool


def find_dialect(sample: str, options: Options, usual_delimiter: str) -> Dialect:
    """`usual_delimiter` is what the file's name promises; it serves where the rows are silent."""
    first_line = next(io.StringIO(sample.lstrip(), newline=""), "")
    one_column = plain_name(first_line) in USUAL_NAMES["text"]
    given = options.delimiter or (usual_delimiter if one_column else None)
    sniffer = require("clevercsv", extra="files").Sniffer()
    found = sniffer.sniff(sample.replace("\0", ""), delimiters=[given] if given else _DELIMITERS)
    delimiter = given or (found and found.delimiter) or usual_delimiter
    quotes = options.quotes
    if quotes is None:
        # CSV has a standard, which quotes. Tab-separated files come in both kinds.
        quotes = delimiter != "\t" or bool(found and found.quotechar == '"')
    spaced = f"{delimiter} " in first_line and not re.search(
        rf"{re.escape(delimiter)}\S", first_line
    )
    return Dialect(delimiter, csv.QUOTE_MINIMAL if quotes else csv.QUOTE_NONE, spaced)


def delimited_table(lines: Iterable[str], dialect: Dialect, options: Options) -> Table:
    rows = _rows(lines, dialect)
    if dialect.quoting == csv.QUOTE_NONE and options.quotes is None:
        rows = _without_late_quotes(rows)
    return grid_table(rows, options, dialect.delimiter)


def holds_a_table(sample: str, dialect: Dialect, options: Options) -> bool:
    """Whether a file whose name says nothing has columns, and not just commas in its sentences."""
    reader = csv.reader(io.StringIO(sample, newline=""), **dialect._asdict())
    rows = [cells for cells in reader if filled_width(cells)]
    header = named_header(rows, options)
    if header is not None and len(rows[header]) > 1:
        return True
    if dialect.delimiter != "\t" and options.label is False:
        return False
    split_rows = [cells for cells in rows if len(cells) > 1]
    if len(split_rows) <= len(rows) / 2:
        return False
    return dialect.delimiter == "\t" or any(repeats(filled_cells(rows, i)) for i in (0, 1))


def _rows(lines: Iterable[str], dialect: Dialect) -> Iterator[Row]:
    number = 0
    try:
        for number, cells in enumerate(csv.reader(lines, strict=True, **dialect._asdict()), 1):
            yield number, cells
    except csv.Error as error:
        raise CorpusError(
            f"row {number + 1} has a quotation mark that is not closed at the end of its cell "
            f"({error}). If quotation marks are plain text in this file, pass --no-quotes "
            f"(quotes=False in Python); otherwise check {flag('delimiter')}."
        ) from error


def _without_late_quotes(rows: Iterator[Row]) -> Iterator[Row]:
    """The start of the file showed no quoting. Writers quote only the cells that need it."""
    for number, cells in rows:
        if any('""' in cell and _QUOTED_CELL.fullmatch(cell) for cell in cells):
            raise CorpusError(
                f"row {number} has a cell in quotation marks, unlike the start of the file. Pass "
                "--quotes if they enclose cells, or --no-quotes if they are text (quotes=True or "
                "False in Python)."
            )
        yield number, cells


# The limit is one for the whole process, and its default is less than a long document.
csv.field_size_limit(_MAX_CELL_CHARACTERS)
