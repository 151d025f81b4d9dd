"""CSV, TSV and their kin. Arrow parses the regular blocks, and the `csv` module the others."""

import io
import itertools
from collections import deque
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from fastbow.corpus._cells import SAMPLE_ROWS, Block, Roles, Table
from fastbow.corpus._dialects import Dialect, own_csv, shape_of, with_late_quotes
from fastbow.corpus._header import Layout
from fastbow.corpus._read_options import Options, flag
from fastbow.corpus._streams import SAMPLE_BYTES, arrow_stream, not_utf8, whole_lines
from fastbow.errors import CorpusError


def delimited_table(pieces: Iterable[bytes], dialect: Dialect, options: Options) -> Table:
    blocks = whole_lines(pieces)
    first = b"".join(itertools.islice(blocks, 2))  # A last line with no end comes by itself.
    lines = (line.decode("utf-8-sig", "replace") for line in _lines_of(first))
    head = list(itertools.islice(enumerate(dialect.reader(lines), 1), SAMPLE_ROWS))
    layout = Layout(head, options, dialect.delimiter)
    width = max(shape_of([row for _, row in head if row])[0], layout.width)

    def read(roles: Roles) -> Iterator[Block]:
        text_is_last = layout.columns[-1].key in [column.key for column in roles.text]
        parser = _Parser(itertools.chain([first], blocks), dialect, layout, width, text_is_last)
        for numbers, cells in parser:
            yield Block(numbers, {c.key: v for c, v in zip(layout.columns, cells, strict=False)})

    return Table(layout.columns, read, "own" if layout.header else "numbers", layout.start)


def _lines_of(block: bytes) -> Iterator[bytes]:
    return (part for line in io.BytesIO(block) for part in line.splitlines(keepends=True))


class _Parser:
    """Yields row numbers and columns of strings."""

    def __init__(
        self, blocks: Iterator[bytes], dialect: Dialect, layout: Layout, width: int, last: bool
    ) -> None:
        self.blocks, self.dialect, self.layout, self.options = (
            blocks,
            dialect,
            layout,
            layout.options,
        )
        self.names, self.text_is_last = list(map(str, range(width))), last
        self.number, self.returned = 0, b""

    def _next_block(self) -> bytes:
        block, self.returned = self.returned or next(self.blocks, b""), b""
        return block

    def __iter__(self) -> Iterator[tuple[np.ndarray, list[Any]]]:
        rest, is_settled = b"", False
        while block := rest + (fresh := self._next_block()):
            if not is_settled and (at := block.find(b'"')) >= 0:
                is_settled = True
                if (self.number or at > SAMPLE_BYTES // 2) and self.dialect.quote != "'":
                    start = block.rfind(b"\n", 0, at) + 1
                    self.dialect = with_late_quotes(self.dialect, block[start:], self.options)
            end = _regular_end(block, self.dialect) if fresh else 0
            parsed = end and self._in_arrow(memoryview(block)[:end])
            rest = block[end:] if parsed else b""
            yield parsed or self._in_python(block)

    def _in_arrow(self, block: memoryview) -> tuple[np.ndarray, list[Any]] | None:
        layout = self.layout
        try:
            table = pyarrow.csv.read_csv(
                arrow_stream(block),
                pyarrow.csv.ReadOptions(column_names=self.names),
                pyarrow.csv.ParseOptions(
                    delimiter=self.dialect.delimiter,
                    quote_char=self.dialect.quote or False,
                    newlines_in_values=True,
                    ignore_empty_lines=False,
                ),
                pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(self.names, "large_string")),
            )
        except pa.ArrowInvalid:
            return None
        if any(pc.max(pc.binary_length(c)).as_py() for c in table.columns[layout.width :]):
            return None
        numbers = np.arange(len(table)) + self.number + 1
        # The layout judges the few rows that may not be data.
        is_odd = _are_blank(table.columns[: layout.width])
        if self.options.keep_empty and is_odd.any():
            return None  # Arrow does not tell an empty line from a row of empty cells.
        is_odd |= numbers < layout.start
        if len(layout.header) > 1:
            is_odd |= pc.equal(table[layout.width - 1], layout.header[-1]).to_numpy()
        is_data = ~is_odd
        for i in np.flatnonzero(is_odd):
            row = [column[i].as_py() for column in table.columns]
            is_data[i] = layout.fit(numbers[i], row, self.text_is_last) is not None
        self.number += len(table)
        top = int(is_data.argmax())
        table = table[top:] if is_data[top:].all() else table.filter(is_data)
        return numbers[is_data], table.columns

    def _in_python(self, block: bytes) -> tuple[np.ndarray, list[Any]]:
        waiting, taken = deque(block.splitlines(keepends=True)), list[bytes]()

        def next_line() -> bytes:
            if not waiting:  # The last record goes on in the next block.
                waiting.extend(self._next_block().splitlines(keepends=True))
            taken.append(waiting.popleft() if waiting else b"")
            return taken[-1]

        numbers, rows, stop = [], [], len(waiting)
        reader = self.dialect.reader(map(bytes.decode, iter(next_line, b"")), strict=True)
        while waiting and stop > 0:
            self.number += 1
            try:
                row = self.layout.fit(self.number, next(reader), self.text_is_last)
                if row is not None:
                    numbers.append(self.number)
                    rows.append(row)
            except own_csv.Error as error:
                self.options.reject(taken[0], _unclosed(self.number, error))
                waiting.extendleft(filter(None, reversed(taken[1:])))
                del taken[1:]
                reader = self.dialect.reader(map(bytes.decode, iter(next_line, b"")), strict=True)
            except CorpusError:
                raise
            except ValueError as error:
                is_bytes = isinstance(error, UnicodeError)
                problem = not_utf8(f"row {self.number}") if is_bytes else str(error)
                self.options.reject(b"".join(taken), problem)
            stop -= len(taken)
            taken.clear()
        self.returned = b"".join(waiting)
        columns = ([row[i] for row in rows] for i in range(self.layout.width))
        return np.array(numbers, int), [pa.array(c, pa.large_string()) for c in columns]


def _unclosed(number: int, error: Exception) -> str:
    return (
        f"row {number} has a quotation mark that is not closed at the end of its cell ({error}). "
        "If quotation marks are plain text in this file, pass --no-quotes (quotes=False in "
        f"Python); otherwise check {flag('escape_char')} and --delimiter."
    )


def _are_blank(columns: list[Any]) -> np.ndarray:
    blank = np.ones(len(columns[0]), bool)
    for cells in columns:
        if blank.any():
            blank &= pc.utf8_is_space(cells).to_numpy() | (pc.binary_length(cells).to_numpy() == 0)
    return blank


def _regular_end(block: bytes, dialect: Dialect) -> int:
    """Where the last whole record ends, or 0 if Arrow could misread the block.

    Arrow takes a stray quote without a word, and the rows after it with it.
    """
    marks = f"{dialect.delimiter}{dialect.quote or ''}\r\n"
    if (
        dialect.spaced
        or not marks.isascii()
        or (dialect.escape and dialect.escape.encode() in block)
    ):
        return 0
    if not dialect.quote:
        return len(block)
    data = np.frombuffer(block, np.uint8)
    quotes = np.flatnonzero(data == ord(dialect.quote))
    is_mark = np.isin(np.arange(256), list(marks.encode()))
    outside = np.concatenate([quotes[::2] - 1, quotes[1::2] + 1])
    if not is_mark[data.take(outside, mode="clip")].all():
        return 0
    end = len(block)
    while (before := int(quotes.searchsorted(end))) % 2:
        end = block.rfind(b"\n", 0, quotes[before - 1]) + 1
    return end
