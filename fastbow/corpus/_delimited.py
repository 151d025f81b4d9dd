"""CSV, TSV and their kin. Arrow parses the regular blocks, and the `csv` module the others."""

import io
import itertools
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from fastbow._support.threads import run_in_order
from fastbow.corpus._cells import SAMPLE_ROWS, Block, Roles, Table
from fastbow.corpus._dialects import Dialect, check_unambiguous, find_quoting, own_csv, shape_of
from fastbow.corpus._header import Layout, RaggedRowError
from fastbow.corpus._read_options import Options, flag
from fastbow.corpus._streams import BLOCK_BYTES, SAMPLE_BYTES, arrow_stream, not_utf8, whole_lines

_SHARES = 4

type Parsed = tuple[np.ndarray, list[Any], int]  # row numbers, columns, and the bytes used up


def delimited_table(pieces: Iterable[bytes], dialect: Dialect, options: Options) -> Table:
    blocks = whole_lines(pieces)
    first = b"".join(itertools.islice(blocks, 2))  # A last line with no end comes by itself.
    lines = (line.decode(errors="replace").removeprefix("\ufeff") for line in _lines_of(first))
    head = list(itertools.islice(enumerate(dialect.reader(lines), 1), SAMPLE_ROWS))
    layout = Layout(head, options, dialect.delimiter)
    width = max(shape_of([row for _, row in head if row])[0], layout.width)

    def read(roles: Roles) -> Iterator[Block]:
        text_is_last = layout.columns[-1] in roles.text
        return _Parser(dialect, layout, width, text_is_last).read(itertools.chain([first], blocks))

    return Table(layout.columns, read, "own" if layout.header else "numbers", layout.start)


def _lines_of(block: bytes) -> Iterator[bytes]:
    return (part for line in io.BytesIO(block) for part in line.splitlines(keepends=True))


@dataclass
class _Parser:
    dialect: Dialect
    layout: Layout
    width: int  # with any empty cells at the ends of the rows
    text_is_last: bool
    number: int = 0  # of the last row that was parsed

    def read(self, blocks: Iterator[bytes]) -> Iterator[Block]:
        rest, has_seen_quotes = b"", False
        # An unfinished record is parsed again with as much more, which keeps the time linear.
        while (more := list(itertools.islice(blocks, 1 + len(rest) // BLOCK_BYTES))) or rest:
            block = b"".join([rest, *more] if rest else more)
            if not has_seen_quotes and (at := block.find(b'"')) >= 0:
                has_seen_quotes = True
                if (self.number or at > SAMPLE_BYTES // 2) and self.dialect.quote != "'":
                    self._judge_late_quotes(block[block.rfind(b"\n", 0, at) + 1 :])
            numbers, columns, end = self._in_arrow(block) or self._in_python(block, not more)
            rest, keys = block[end:], (column.key for column in self.layout.columns)
            yield Block(numbers, dict(zip(keys, columns, strict=False)))

    def _judge_late_quotes(self, data: bytes) -> None:
        """Writers quote only the cells that need it, which may first come after the sample."""
        sample, options = data[:SAMPLE_BYTES].decode(errors="replace"), self.layout.options
        found = find_quoting(sample, self.dialect.delimiter, options)
        self.dialect = found._replace(spaced=self.dialect.spaced)
        check_unambiguous(self.dialect, sample, options)

    def _arrow_table(self, records: memoryview) -> pa.Table:
        names = list(map(str, range(self.width)))
        return pyarrow.csv.read_csv(
            arrow_stream(records),
            # Arrow's own threads would wait for one of them to find where the records end.
            pyarrow.csv.ReadOptions(use_threads=False, block_size=len(records), column_names=names),
            pyarrow.csv.ParseOptions(
                delimiter=self.dialect.delimiter,
                quote_char=self.dialect.quote or False,
                newlines_in_values=True,
                ignore_empty_lines=False,
            ),
            pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(names, "large_string")),
        )

    def _in_arrow(self, block: bytes) -> Parsed | None:
        layout, cuts, tables = self.layout, _record_ends(block, self.dialect), list[pa.Table]()
        shares = [memoryview(block)[start:end] for start, end in itertools.pairwise(cuts)]
        try:
            run_in_order(self._arrow_table, shares, tables.append, None)
            table = pa.concat_tables(tables)  # which also refuses none at all
        except pa.ArrowInvalid:
            return None
        is_blank = _are_blank(table.columns[: layout.width], len(table))
        # Arrow does not tell an empty line from a row of empty cells.
        is_unclear = layout.options.keep_empty and is_blank.any()
        if is_unclear or not _are_blank(table.columns[layout.width :], len(table)).all():
            return None
        numbers = np.arange(len(table)) + self.number + 1
        self.number += len(table)
        is_data = ~is_blank & (numbers >= layout.start)
        if len(layout.header) > 1:
            for i in np.flatnonzero(is_data & pc.equal(table[1], layout.header[1]).to_numpy()):
                is_data[i] = bool(layout.fit(numbers[i], [c[i].as_py() for c in table.columns]))
        top = int(is_data.argmax())
        table = table[top:] if is_data[top:].all() else table.filter(is_data)
        return numbers[is_data], table.columns, cuts[-1]

    def _in_python(self, block: bytes, is_last: bool) -> Parsed:
        lines, done = block.splitlines(keepends=True), 0
        rows, reject = {}, self.layout.options.reject
        while done < len(lines):  # Once for the block, and again after each bad line.
            start, waiting = done, (lines[i].decode() for i in range(done, len(lines)))
            reader = self.dialect.reader(waiting, strict=True)
            try:
                for row in reader:
                    if fitted := self.layout.fit(self.number + 1, row, self.text_is_last):
                        rows[self.number + 1] = fitted
                    self.number, done = self.number + 1, start + reader.line_num
                break
            except own_csv.Error as error:
                if "end of data" in str(error) and not is_last:
                    break
                end, problem = done + 1, _unclosed(self.number + 1, error)
            except UnicodeError:
                end, problem = start + reader.line_num + 1, not_utf8(f"row {self.number + 1}")
            except RaggedRowError as error:
                end, problem = start + reader.line_num, str(error)
            reject(b"".join(lines[done:end]), problem)
            self.number, done = self.number + 1, end
        columns = ([row[i] for row in rows.values()] for i in range(self.layout.width))
        arrays = [pa.array(cells, pa.large_string()) for cells in columns]
        return np.array(list(rows), int), arrays, sum(map(len, lines[:done]))


def _unclosed(number: int, error: Exception) -> str:
    return (
        f"row {number} has a quotation mark that is not closed at the end of its cell ({error}). "
        "If quotation marks are plain text in this file, pass --no-quotes (quotes=False in "
        f"Python); otherwise check {flag('escape_char')} and --delimiter."
    )


def _are_blank(columns: list[Any], rows: int) -> np.ndarray:
    blank = np.ones(rows, bool)
    for cells in columns:
        if blank.any():
            blank &= pc.utf8_is_space(cells).to_numpy() | (pc.binary_length(cells).to_numpy() == 0)
    return blank


def _record_ends(block: bytes, dialect: Dialect) -> list[int]:
    """Where to cut the whole records into shares for threads: nowhere if Arrow could err.

    Arrow takes a stray quote without a word, and the rows after it with it.
    """
    marks = f"{dialect.delimiter}{dialect.quote or ''}\r\n"
    is_escaped = dialect.escape and dialect.escape.encode() in block
    if dialect.spaced or is_escaped or not marks.isascii():
        return []
    data = np.frombuffer(block, np.uint8)
    quotes = np.flatnonzero(data == ord(dialect.quote)) if dialect.quote else np.empty(0, int)
    outside = data.take(np.concatenate([quotes[::2] - 1, quotes[1::2] + 1]), mode="clip")
    if outside.tobytes().translate(None, marks.encode()):
        return []

    def record_end(end: int) -> int:
        while (before := int(quotes.searchsorted(end))) % 2:
            end = block.rfind(b"\n", 0, quotes[before - 1]) + 1
        return end

    share = max(len(block) // _SHARES + 1, SAMPLE_BYTES)
    line_ends = (block.rfind(b"\n", 0, at) + 1 for at in range(0, len(block), share))
    return sorted(set(map(record_end, [*line_ends, len(block)])))
