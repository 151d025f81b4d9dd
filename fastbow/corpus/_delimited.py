"""CSV, TSV and their kin. Arrow parses the regular blocks, and the `csv` module the others."""

import functools
import importlib.util
import io
import itertools
import re
import statistics
from collections import deque
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from fastbow._support import limits
from fastbow.corpus._cells import SAMPLE_ROWS, Block, Roles, Table
from fastbow.corpus._header import Layout, filled_cells, filled_width, named_header
from fastbow.corpus._read_options import Options, flag
from fastbow.corpus._roles import is_sentence, repeats
from fastbow.corpus._streams import SAMPLE_BYTES, arrow_stream, not_utf8, whole_lines
from fastbow.errors import CorpusError

_DELIMITERS = "\t,;|"
_JUDGED_ROWS = 200


def _own_csv_module() -> Any:
    """A second instance of the module, since the first one's limit is the whole process's."""
    spec: Any = importlib.util.find_spec("_csv")
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    module.field_size_limit(limits.MAX_DOCUMENT_BYTES)
    return module


_csv = _own_csv_module()


class Dialect(NamedTuple):
    delimiter: str
    quote: str | None = '"'
    escape: str | None = None
    spaced: bool = False

    def reader(self, lines: Iterable[str], strict: bool = False) -> Any:
        if self.escape:  # Before any other character it is text, as in C:\temp.
            special = f"{self.delimiter}{self.quote}{self.escape}\r\n"
            pair = re.compile(f"{re.escape(self.escape)}(.)", re.DOTALL)
            guard = functools.partial(
                pair.sub, lambda m: m[0] if m[1] in special else m[0][0] + m[0]
            )
            lines = map(guard, lines)
        return _csv.reader(
            lines,
            delimiter=self.delimiter,
            quotechar=self.quote,
            quoting=_csv.QUOTE_MINIMAL if self.quote else _csv.QUOTE_NONE,
            escapechar=self.escape,
            skipinitialspace=self.spaced,
            strict=strict,
        )

    def rows(self, sample: str) -> list[list[str]]:
        return list(filter(filled_width, self.reader(io.StringIO(sample, newline=""))))


def find_dialect(sample: str, options: Options, promised: str) -> Dialect:
    """The delimiter that makes the best table. The file's name may have `promised` one."""

    def merit(dialect: Dialect) -> tuple[Any, ...]:
        rows, mark = dialect.rows(sample)[:_JUDGED_ROWS], dialect.delimiter
        header = named_header(rows, options)
        is_named = header is not None and (len(rows[header]) > 1 or mark == promised)
        width, evenness = _shape(rows[header or 0 :])
        has_classes = _has_classes(rows)
        in_prose = not dialect.spaced and 2 * sample.count(f"{mark} ") > sample.count(mark)
        if mark != promised and (width == 1 or (in_prose and not has_classes and not is_named)):
            evenness = 0
        is_table = width > 1 and evenness > 0.5
        fits = round(evenness, 1)
        return is_named and is_table, is_named, is_table, fits, has_classes, not in_prose

    marks = options.delimiter or dict.fromkeys(promised + _DELIMITERS)
    present = [mark for mark in marks if mark in sample or mark == promised] or list(marks)[:1]
    return _unambiguous(
        max((_quoting(sample, m, options) for m in present), key=merit), sample, options
    )


def _unambiguous(dialect: Dialect, sample: str, options: Options) -> Dialect:
    """Two stray quotes in a file that does no quoting look like one cell of several rows."""
    if dialect.delimiter == "\t" and dialect.quote and options.quotes is None:
        rows, raw = dialect.rows(sample), dialect._replace(quote=None).rows(sample)
        if len(rows) < len(raw) and _shape(raw) == (max(_shape(rows)[0], 2), 1):
            raise CorpusError(
                "a pair of quotation marks spans what could be several rows. Pass --quotes if they "
                "enclose a cell, or --no-quotes if they are text (quotes=True or False in Python)."
            )
    return dialect


def _has_classes(rows: list[list[str]]) -> bool:
    width = _shape(rows)[0]
    columns = (filled_cells(rows, i) for i in range(min(width, _JUDGED_ROWS)))
    return width > 1 and any(repeats(c) and not all(map(is_sentence, c)) for c in columns)


def _shape(rows: list[list[str]]) -> tuple[int, float]:
    """The usual number of cells, and the share of the rows that have it."""
    width = max(statistics.multimode(map(len, rows)), default=1)
    return width, sum(len(row) == width for row in rows) / max(len(rows), 1)


def _quoting(sample: str, delimiter: str, options: Options) -> Dialect:
    """RFC 4180, or for tabs no quoting, unless the sample shows that a writer did otherwise."""
    first_line = next(io.StringIO(sample.lstrip(), newline=""), "")
    spaced = first_line.count(delimiter) == first_line.count(f"{delimiter} ") > 0
    usual = Dialect(delimiter, options.quote_char or '"', options.escape_char, spaced)
    if options.quotes is False:
        return usual._replace(quote=None)
    is_open = options.quotes is None and options.quote_char is None
    rivals = [usual._replace(quote=None)] * (is_open and delimiter == "\t") + [usual]
    if not usual.escape and (f"\\{usual.quote}" in sample or f"\\{delimiter}" in sample):
        rivals.append(usual._replace(escape="\\"))
    if not options.quote_char and re.search(f"(?m)(^|{re.escape(delimiter)}) ?'", sample):
        rivals += [dialect._replace(quote="'") for dialect in rivals if dialect.quote]
        rivals += [usual._replace(quote="'", escape="\\")] * ("\\'" in sample)

    def merit(dialect: Dialect) -> tuple[float, bool, bool]:
        is_tidy, is_shown = _quoting_signs(sample, dialect)
        if dialect not in (rivals[0], usual) and not is_tidy:
            return -1, False, False
        return _shape(dialect.rows(sample))[1], is_shown and is_tidy, is_shown

    return max(rivals, key=merit) if len(rivals) > 1 else usual


def _quoting_signs(sample: str, dialect: Dialect) -> tuple[bool, bool]:
    """Whether quotes stand only where a writer puts them, and whether a writer had cause to."""
    if not dialect.quote:
        return True, False
    q, d = re.escape(dialect.quote), re.escape(dialect.delimiter)
    if dialect.escape:
        sample = re.sub(f"(?s){re.escape(dialect.escape)}[{q}{d}\\\\\r\n]", "\1", sample)
    cell = f"(?<![^{d}\r\n]) {{0,{dialect.spaced:d}}}{q}((?:[^{q}]|{q}{q})*+)"
    is_cut = len(sample) > SAMPLE_BYTES // 8
    rest = re.split(cell + f"(?:{q}(?![^{d}\r\n])" + r"|\Z" * is_cut + ")", sample)
    quoted, is_tidy = rest[1::2], dialect.quote not in "".join(rest[::2])
    needs = re.compile(f"[{q}{d}\r\n]" + "|^$" * (dialect.quote == '"'))
    is_shown = any(map(needs.search, quoted)) or len(quoted) >= max(sample.count("\n") - 1, 2)
    return is_tidy, is_shown or (dialect.escape is not None and f"\\{dialect.quote}" not in sample)


def holds_a_table(sample: str, dialect: Dialect, options: Options) -> bool:
    """Whether a file whose name says nothing has columns, and not just commas in its sentences."""
    rows = dialect.rows(sample)[:_JUDGED_ROWS]
    header = named_header(rows, options)
    if header is not None and len(rows[header]) > 1:
        return True
    if dialect.delimiter != "\t" and options.label is False:
        return False
    if sum(sum(map(bool, row)) > 1 for row in rows) <= len(rows) / 2:
        return False
    return dialect.delimiter == "\t" or _has_classes(rows)


def delimited_table(pieces: Iterable[bytes], dialect: Dialect, options: Options) -> Table:
    blocks = whole_lines(pieces)
    first = b"".join(itertools.islice(blocks, 2))  # A last line with no end comes by itself.
    lines = (line.decode("utf-8-sig", "replace") for line in _lines_of(first))
    head = list(itertools.islice(enumerate(dialect.reader(lines), 1), SAMPLE_ROWS))
    layout = Layout(head, options, dialect.delimiter)
    width = max(_shape([row for _, row in head if row])[0], layout.width)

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
            # Writers quote only the cells that need it, so the first quote may come late.
            if not is_settled and (at := block.find(b'"')) >= 0:
                is_settled = True
                if (self.number or at > SAMPLE_BYTES // 2) and self.dialect.quote != "'":
                    self._settle(block[block.rfind(b"\n", 0, at) + 1 :][:SAMPLE_BYTES])
            end = _regular_end(block, self.dialect) if fresh else 0
            parsed = end and self._in_arrow(memoryview(block)[:end])
            rest = block[end:] if parsed else b""
            yield parsed or self._in_python(block)

    def _settle(self, data: bytes) -> None:
        sample = data.decode(errors="replace")
        found = _quoting(sample, self.dialect.delimiter, self.options)
        self.dialect = _unambiguous(
            found._replace(spaced=self.dialect.spaced), sample, self.options
        )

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
            except _csv.Error as error:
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
