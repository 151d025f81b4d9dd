"""One file, of any format, as a table."""

import io
import itertools
import re
from collections.abc import Iterable, Iterator
from pathlib import PurePath

import pyarrow.parquet

from fastbow._support.extras import require
from fastbow.corpus.columns import SAMPLE_ROWS, Columns, Row, Table
from fastbow.corpus.decoding import decode, decompressed, split_lines
from fastbow.corpus.delimited import delimited_table, find_dialect, holds_a_table
from fastbow.corpus.grid import grid_table, named_header
from fastbow.corpus.options import CorpusError, Options, flag, note
from fastbow.corpus.records import json_table

TABLE_SUFFIXES = {
    **dict.fromkeys([".csv", ".tsv", ".tab"], "csv"),
    **dict.fromkeys([".json", ".jsonl", ".ndjson"], "json"),
    **dict.fromkeys([".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"], "excel"),
    ".parquet": "parquet",
}
_MAGIC = {b"PAR1": "parquet", b"PK\x03\x04": "excel", b"\xd0\xcf\x11\xe0": "excel"}
_SAMPLE_CHARACTERS = 1 << 17
_JSON_START = re.compile(r'\s*(\[\s*)?\{\s*"')
_FASTTEXT_LABEL = re.compile(r"__label__(\S+)[ \t]*")


class FastTextLabels(list[str]):
    """A line's labels. Only the whole file shows whether a text can have several."""


def suffix(name: str) -> str:
    return PurePath(name.lower().removesuffix(".gz")).suffix


def file_table(source: io.BufferedReader, name: str, options: Options) -> Table:
    stream = decompressed(source)
    format = options.format or _MAGIC.get(stream.peek(4)[:4]) or TABLE_SUFFIXES.get(suffix(name))
    if format in ("parquet", "excel"):
        # Both keep their index at the end, which a pipe or gzip cannot seek to.
        whole = stream if stream is source and source.seekable() else io.BytesIO(stream.read())
        return _parquet_table(whole) if format == "parquet" else _excel_table(whole, options)
    pieces = decode(stream, options.encoding)
    if format == "lines":
        return _lines_table(split_lines(pieces), options)
    sample, pieces = _sampled(pieces)
    if format == "json" or (not format and _JSON_START.match(sample)):
        return json_table(pieces, sample)
    lines = split_lines(pieces)
    if format == "fasttext" or (not format and _FASTTEXT_LABEL.search(sample)):
        return _fasttext_table(lines, options)
    dialect = find_dialect(sample, options, "\t" if suffix(name) in (".tsv", ".tab") else ",")
    said_so = options.delimiter or options.header is not None or options.named_columns
    if format or said_so or holds_a_table(sample, dialect, options):
        return delimited_table(lines, dialect, options)
    return _lines_table(lines, options)


def _sampled(pieces: Iterator[str]) -> tuple[str, Iterator[str]]:
    """The first whole lines, and all the pieces again."""
    head = ""
    for piece in pieces:
        head += piece
        if len(head) > _SAMPLE_CHARACTERS:
            end = head.rfind("\n", 0, _SAMPLE_CHARACTERS) + 1 or _SAMPLE_CHARACTERS
            return head[:end], itertools.chain([head], pieces)
    return head, iter([head])


def _numbered(lines: Iterable[str], options: Options) -> Iterator[tuple[int, str]]:
    stripped = enumerate((line.strip() for line in lines), 1)
    return ((number, line) for number, line in stripped if line or options.keep_empty)


def _lines_table(lines: Iterable[str], options: Options) -> Table:
    return Table(["text"], [], lambda _: ((n, [line]) for n, line in _numbered(lines, options)))


def _fasttext_table(lines: Iterable[str], options: Options) -> Table:
    def rows(_: Columns) -> Iterator[Row]:
        for number, line in _numbered(lines, options):
            labels = FastTextLabels(_FASTTEXT_LABEL.findall(line))
            yield number, [_FASTTEXT_LABEL.sub("", line).strip(), labels or None]

    return Table(["text", "label"], [], rows)


def _parquet_table(file: io.BufferedIOBase) -> Table:
    parquet = pyarrow.parquet.ParquetFile(file, buffer_size=1 << 20, pre_buffer=False)
    names = parquet.schema_arrow.names
    head = itertools.islice(parquet.iter_batches(SAMPLE_ROWS), 1)
    sample = [list(record.values()) for batch in head for record in batch.to_pylist()]

    def cells(columns: Columns) -> Iterator[tuple[object, ...]]:
        used = {names[index] for index in columns.used}
        for batch in parquet.iter_batches(SAMPLE_ROWS, columns=list(used)):
            unused = [None] * len(batch)
            yield from zip(
                *(batch[name].to_pylist() if name in used else unused for name in names),
                strict=True,
            )

    return Table(names, sample, lambda columns: enumerate(cells(columns), 1))


def _excel_table(file: io.BufferedIOBase, options: Options) -> Table:
    calamine = require("python_calamine", extra="files")
    try:
        book = calamine.CalamineWorkbook.from_filelike(file)
        if options.sheet not in (None, *book.sheet_names):
            raise CorpusError(f"no sheet is named {options.sheet!r}. There are {book.sheet_names}.")
        sheets = {
            name: book.get_sheet_by_name(name, load_merged_cells=False).to_python(
                skip_empty_area=False
            )
            for name in ([options.sheet] if options.sheet else book.sheet_names)
        }
    except calamine.CalamineError as error:
        raise CorpusError(f"this is not a workbook that can be read: {error}") from error
    filled = [name for name, rows in sheets.items() if rows] or list(sheets)[:1]
    headed = [n for n in filled if named_header(sheets[n][:SAMPLE_ROWS], options) is not None]
    chosen, *rivals = headed or filled
    if rivals:
        raise CorpusError(f"the sheets {filled} hold data. Choose with {flag('sheet')}.")
    if len(filled) > 1:
        note(f"Read the sheet {chosen!r}, of {filled}. Choose another with {flag('sheet')}.")
    # A workbook stores every number as a float, and shows 3.0 as 3.
    rows = (
        [int(cell) if isinstance(cell, float) and cell.is_integer() else cell for cell in cells]
        for cells in sheets[chosen]
    )
    return grid_table(enumerate(rows, 1), options)
