"""Excel and OpenDocument workbooks."""

import io
import re
import zipfile
from collections.abc import Iterator
from typing import Any

import numpy as np

from fastbow._support.extras import require
from fastbow.corpus._cells import SAMPLE_ROWS, Block, Roles, Table
from fastbow.corpus._header import Layout, named_header
from fastbow.corpus._read_options import Options, flag, note, shown
from fastbow.corpus._streams import BLOCK_BYTES
from fastbow.errors import CorpusError

MAX_EMPTY_CELLS = 5_000_000
_FILLED_CELL = re.compile(rb'<(?:\w+:)?c [^<>]*?\br="([A-Z]+)(\d+)"[^<>]*(?<!/)>(?!</)')


def workbook_table(file: io.BufferedIOBase, options: Options) -> Table:
    calamine = require("python_calamine", extra="files")
    _check_extent(file)
    try:
        book = calamine.CalamineWorkbook.from_filelike(file)
        if options.sheet not in (None, *book.sheet_names):
            raise CorpusError(
                f"no sheet is named {options.sheet!r}. There are {shown(book.sheet_names)}."
            )
        names = [options.sheet] if options.sheet else book.sheet_names
        sheets = {name: _rows(calamine, book, name) for name in names}
    except calamine.CalamineError as error:
        raise CorpusError(f"this is not a workbook that can be read: {error}") from error
    filled = [name for name, rows in sheets.items() if rows] or list(sheets)[:1]
    heads = {name: [row for _, row in sheets[name][:SAMPLE_ROWS]] for name in filled}
    chosen, *rivals = [n for n in filled if named_header(heads[n], options) is not None] or filled
    if rivals:
        raise CorpusError(f"the sheets {shown(filled)} hold data. Choose with {flag('sheet')}.")
    if len(filled) > 1:
        note(f"Read the sheet {chosen!r}, of {shown(filled)}. Choose another with {flag('sheet')}.")
    layout = Layout(sheets[chosen][:SAMPLE_ROWS], options)

    def blocks(_: Roles) -> Iterator[Block]:
        rows = {number: row for number, row in sheets[chosen] if layout.fit(number, row)}
        cells = {c.key: [row[i] for row in rows.values()] for i, c in enumerate(layout.columns)}
        yield Block(np.array(list(rows), int), cells)

    return Table(layout.columns, blocks, "own" if layout.header else "numbers", layout.start)


def _rows(calamine: Any, book: Any, name: str) -> list[tuple[int, list[Any]]]:
    """The numbered rows that hold something. A cell merged downwards is in each of its rows."""
    try:
        sheet = book.get_sheet_by_name(name, load_merged_cells=True)
        merged = sheet.merged_cell_ranges
    except calamine.MergedCellsNotSupported:
        sheet, merged = book.get_sheet_by_name(name, load_merged_cells=False), []
    if not sheet.start:
        return []
    margin = [""] * sheet.start[1]
    # A workbook stores every number as a float, and shows 3.0 as 3.
    rows = {
        index: margin + [int(c) if isinstance(c, float) and c.is_integer() else c for c in row]
        for index, row in enumerate(sheet.iter_rows())
        if row.count("") < len(row)
    }
    for (top, left), (bottom, _) in merged:
        if top in rows and left < len(rows[top]):
            for index in filter(rows.__contains__, range(top + 1, bottom + 1)):
                rows[index][left] = rows[top][left]
    return [(index + 1, row) for index, row in rows.items()]


def _check_extent(file: io.BufferedIOBase) -> None:
    """Calamine takes memory for every cell of the rectangle around a sheet's filled ones."""
    archive = zipfile.ZipFile(file) if zipfile.is_zipfile(file) else None
    for name in archive.namelist() if archive else ():
        if not (archive and name.startswith("xl/worksheets/") and name.endswith(".xml")):
            continue
        filled, height, letters = 0, 0, b""
        with archive.open(name) as sheet:
            while piece := sheet.read(BLOCK_BYTES):
                cells = _FILLED_CELL.findall(piece + sheet.readline(1000))
                filled += len(cells)
                height = max([height, *(int(row) for _, row in cells)])
                letters = max(
                    {letters, *(column for column, _ in cells)}, key=lambda c: (len(c), c)
                )
        width = sum((letter - 64) * 26**place for place, letter in enumerate(letters[::-1]))
        if width * height > MAX_EMPTY_CELLS + 10 * filled:
            raise CorpusError(
                f"a sheet reaches to column {letters.decode()} and row {height}, with {filled:,} "
                f"cells filled. The limit is {MAX_EMPTY_CELLS:,} empty cells, plus ten for each "
                "filled one. Delete the stray cells, or save the sheet as CSV."
            )
    file.seek(0)
