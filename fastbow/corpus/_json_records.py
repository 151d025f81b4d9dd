"""JSON Lines. Arrow parses the regular blocks, and the `json` module the others."""

import itertools
import json
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.json

from fastbow.corpus import _cells as cells
from fastbow.corpus._cells import MAX_FIELDS, SAMPLE_ROWS, Block, Column, NoRowsError, Roles, Table
from fastbow.corpus._json_layouts import Record, as_record
from fastbow.corpus._read_options import Options, flag, shown
from fastbow.corpus._roles import JUDGED_ROWS, USUAL_NAMES
from fastbow.corpus._streams import arrow_stream, numbered_lines
from fastbow.errors import CorpusError


def json_table(pieces: Iterable[bytes], options: Options) -> Table:
    chunks = (chunk for chunk in numbered_lines(pieces, options, False) if len(chunk[0]))
    first = list(itertools.islice(chunks, 2))  # A last line with no end comes by itself.
    head = (pair for numbers, lines, _ in first for pair in zip(numbers, lines, strict=True))
    parsed = [_parsed(n, line.as_py()) for n, line in itertools.islice(head, SAMPLE_ROWS)]
    if not (sample := [record for record in parsed if isinstance(record, dict)]):
        raise CorpusError(parsed[0]) if parsed else NoRowsError("there are no rows.")

    def blocks(roles: Roles) -> Iterator[Block]:
        return itertools.starmap(
            _Parser(sample, roles, options).parse, itertools.chain(first, chunks)
        )

    columns = [Column(key, key, values) for key, values in cells.by_key(sample).items()]
    return Table(columns, blocks, may_grow=len(parsed) == SAMPLE_ROWS or len(first) > 1)


def _parsed(number: int, line: str) -> Record | str:
    """The record, or what is wrong with the line."""
    try:
        return as_record(json.loads(line))
    except RecursionError:
        return f"line {number} is nested too deeply."
    except ValueError as error:
        return f"line {number} is not valid JSON: {getattr(error, 'msg', error)}."


class _Parser:
    def __init__(self, sample: list[Record], roles: Roles, options: Options) -> None:
        self.options, self.text = options, roles.text
        self.text_keys = [column.key for column in roles.text]
        self.is_raw = options.raw_json and options.keep is True
        self.keeps_all = options.keep is True and not self.is_raw
        self.used = (roles._replace(keep=[]) if self.is_raw else roles).used
        in_order = itertools.chain(*sample) if self.keeps_all else ()
        self.keys = dict.fromkeys([*in_order, *(column.key for column in self.used)])
        # The columns were chosen by the first records. These keys would have changed the choice.
        self.late = {
            key: role
            for role in ("label", "split")
            if getattr(options, role) is None and not getattr(roles, role)
            for name in USUAL_NAMES[role]
            for key in {name, name.title()}.difference(*sample)
        }
        self.schema = self._schema_of(sample[:JUDGED_ROWS])

    def parse(self, numbers: np.ndarray, lines: pa.Array, data: bytes) -> Block:
        block = self._in_arrow(numbers, lines, data) or self._in_python(numbers, lines)
        return block if self.is_raw else block._replace(json_lines=None)

    def _schema_of(self, records: list[Record]) -> pa.Schema | None:
        """Arrow is told every type: its guesses turn strings into dates, and can take any time."""
        schemas = [pa.schema(dict.fromkeys(self.late, pa.null()))]
        for column in [Column(key, key) for key in self.keys] if self.keeps_all else self.used:
            path = (column.key, *column.path)
            values = (cells.reach(record, path) for record in records)
            kind = cells.as_arrow([None if value != value else value for value in values]).type
            # Keys that Arrow is not told of must be errors, or a record's new ones would be lost.
            if "extension" in str(kind) or ("struct" in str(kind) and not self.keeps_all):
                return None
            for key in reversed(path):
                kind = pa.struct({key: kind})
            schemas.append(pa.schema(kind))
        try:
            return pa.unify_schemas(schemas)
        except pa.ArrowException:
            return None

    def _in_arrow(self, numbers: np.ndarray, lines: pa.Array, data: bytes) -> Block | None:
        if self.schema is None or not pc.all(pc.starts_with(lines, "{")).as_py():
            return None
        others = "error" if self.keeps_all else "ignore"
        parsing = pyarrow.json.ParseOptions(self.schema, unexpected_field_behavior=others)
        try:
            table = pyarrow.json.read_json(arrow_stream(data), parse_options=parsing)
            table.validate(full=True)
        except pa.ArrowException:
            return None
        floats = (pc.max(pc.abs(c)).as_py() or 0 for c in table.columns if c.type == pa.float64())
        if len(table) != len(lines) or max(floats, default=0) >= 2**53:
            return None  # The numbers may have been integers that a float does not hold.
        block = Block(numbers, {key: table[key] for key in self.keys}, lines)
        # To Arrow, a record without the text's key is one whose text is null.
        is_null = np.asarray(cells.as_arrow(cells.cells_of(block, self.text[0])).is_null())
        suspects = lines.filter(is_null).to_pylist()
        return None if any(self._problem(0, _parsed(0, line)) for line in suspects) else block

    def _in_python(self, numbers: np.ndarray, lines: pa.Array) -> Block:
        records, raw = dict[int, Any](), []
        for number, line in zip(numbers.tolist(), lines.to_pylist(), strict=True):
            if problem := self._problem(number, record := _parsed(number, line)):
                self.options.reject(f"{line}\n".encode(), problem)
                continue
            records[number] = record
            raw.append(line if line.startswith("{") else json.dumps(record))
        if self.keeps_all:
            self.keys |= dict.fromkeys(itertools.chain.from_iterable(records.values()))
            if len(self.keys) > MAX_FIELDS:
                raise CorpusError(
                    f"the records have over {MAX_FIELDS:,} different keys, which is the limit "
                    f"for keeping all. Name some with {flag('keep')}."
                )
        self.schema = self._schema_of(list(records.values()))
        columns = {key: [record.get(key) for record in records.values()] for key in self.keys}
        return Block(np.array(list(records), int), columns, pa.array(raw, pa.large_string()))

    def _problem(self, number: int, record: Record | str) -> str | None:
        """What makes this a bad line."""
        if isinstance(record, str):
            return record
        for key in self.late.keys() & record.keys():
            if record[key] is not None:
                raise CorpusError(
                    f"{key!r} first appears in record {number}. To read it, name it with "
                    f"{flag(self.late[key])}."
                )
        if record.keys().isdisjoint(self.text_keys):
            return f"record {number} has no {shown(self.text_keys)}, only [{shown(record)}]."
        if any(type(cells.reach(record.get(c.key), c.path)) in (list, dict) for c in self.text):
            return f"the text in row {number} is not a string. A dot in --text reaches inside."
        return None
