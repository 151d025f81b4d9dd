"""JSON and JSON Lines. Arrow parses the regular blocks of lines, and `json` all else."""

import codecs
import itertools
import json
import re
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.json

from fastbow.corpus._cells import (
    MAX_FIELDS,
    SAMPLE_ROWS,
    Block,
    Column,
    NoRowsError,
    Roles,
    Table,
    as_arrow,
    by_key,
    cells_of,
    reach,
)
from fastbow.corpus._names import splits_among
from fastbow.corpus._read_options import Options, flag, shown
from fastbow.corpus._roles import USUAL_NAMES, plain_name
from fastbow.corpus._streams import (
    BLOCK_BYTES,
    arrow_stream,
    check_size,
    numbered_lines,
    read_whole,
    whole_lines,
)
from fastbow.errors import CorpusError

Record = dict[str, Any]
_BLOCK_RECORDS = 2000
_GAP = re.compile(r"\s*")
_ARRAY_A_LINE = re.compile(r"\s*\[.*\][ \t]*[\r\n]\s*\[")
# The first line ends a value and more follows, or it is broken and the next starts a record.
_VALUE_A_LINE = re.compile(rb'\s*+[^\r\n]*([}\]"] *[\r\n]\s*\S|[^\[\s] *[\r\n]+\{)')
_LONGEST_TOKEN = 32


def json_table(pieces: Iterator[bytes], sample: str, options: Options) -> Table:
    """Read a record a line, an array of records, or one object that holds records or columns."""
    if sample.lstrip().startswith("[") and not _ARRAY_A_LINE.match(sample):
        values: Iterable[Any] = _array_items(pieces)
    else:
        pieces = whole_lines(pieces)
        start = b"".join(itertools.islice(pieces, 2))
        pieces = itertools.chain([start], pieces)
        if not start.strip() or _VALUE_A_LINE.match(start):
            return _lines_table(pieces, options)
        try:
            values = _unwrapped(json.loads(read_whole(pieces, "JSON that is one object")))
        except json.JSONDecodeError as error:
            raise CorpusError(f"line {error.lineno} is not valid JSON: {error.msg}.") from error
    records = enumerate(map(_record, values), 1)
    head = list(itertools.islice(records, SAMPLE_ROWS))
    columns = _columns([record for _, record in head])

    def blocks(roles: Roles) -> Iterator[Block]:
        fields, numbered = _Fields(columns, roles, options), itertools.chain(head, records)
        while batch := list(itertools.islice(numbered, _BLOCK_RECORDS)):
            yield fields.block([(n, record) for n, record in batch if fields.accepts(n, record)])

    return Table(columns, blocks, may_grow=len(head) == SAMPLE_ROWS)


def _record(value: Any) -> Record:
    if isinstance(value, list):
        return {str(number): cell for number, cell in enumerate(value, 1)}
    return value if isinstance(value, dict) else {"text": value} if isinstance(value, str) else {}


def _columns(records: list[Record]) -> list[Column]:
    if not records:
        raise NoRowsError("there are no rows.")
    return [Column(key, key, cells) for key, cells in by_key(records).items()]


class _Fields:
    """Takes the columns in use out of records."""

    def __init__(self, columns: list[Column], roles: Roles, options: Options) -> None:
        self.roles, self.options = roles, options
        self.keeps_all = options.keep is True
        self.keys = dict.fromkeys(column.key for column in roles.used)
        self.text_keys = [column.key for column in roles.text]
        self.text_paths = [(column.key, *column.path) for column in roles.text]
        # The columns were chosen by the first records. These keys would have changed the choice.
        known = {column.key for column in columns}
        self.late = {
            key: role
            for role in ("label", "split")
            if getattr(options, role) is None and not getattr(roles, role)
            for name in USUAL_NAMES[role]
            for key in {name, name.title()} - known
        }

    def accepts(self, number: int, record: Record, line: str | None = None) -> bool:
        for key in self.late.keys() & record.keys():
            if record[key] is not None:
                raise CorpusError(
                    f"{key!r} first appears in record {number}. To read it, name it with "
                    f"{flag(self.late[key])}."
                )
        if record.keys().isdisjoint(self.text_keys):
            problem = f"record {number} has no {shown(self.text_keys)}, only [{shown(record)}]."
        elif any(type(reach(record, path)) in (list, dict) for path in self.text_paths):
            problem = f"the text in row {number} is not a string. A dot in --text reaches inside."
        else:
            return True
        self.options.reject(f"{line or json.dumps(record)}\n".encode(), problem)
        return False

    def block(self, records: list[tuple[int, Record]]) -> Block:
        if self.keeps_all:
            self.keys.update(dict.fromkeys(key for _, record in records for key in record))
            if len(self.keys) > MAX_FIELDS:
                raise CorpusError(
                    f"the records have over {MAX_FIELDS:,} different keys, which is the limit "
                    f"for keeping all. Name some with {flag('keep')}."
                )
        cells = {key: [record.get(key) for _, record in records] for key in self.keys}
        return Block(np.array([number for number, _ in records], int), cells)


def _lines_table(pieces: Iterable[bytes], options: Options) -> Table:
    chunks = (chunk for chunk in numbered_lines(pieces, options, False) if len(chunk[0]))
    first = list(itertools.islice(chunks, 2))  # A last line with no end comes by itself.
    head = (pair for numbers, lines, _ in first for pair in zip(numbers, lines, strict=True))
    parsed = [_parsed(n, line.as_py()) for n, line in itertools.islice(head, SAMPLE_ROWS)]
    sample = [record for record in parsed if isinstance(record, dict)]
    if parsed and not sample:
        raise CorpusError(str(parsed[0]))
    columns = _columns(sample)
    is_raw = options.raw_json and options.keep is True

    def blocks(roles: Roles) -> Iterator[Block]:
        fields = _Fields(columns, roles._replace(keep=[]) if is_raw else roles, options)
        fields.keeps_all &= not is_raw
        parsing = _parse_options(sample, fields)
        for numbers, lines, data in itertools.chain(first, chunks):
            block = parsing and _in_arrow(numbers, lines, data, parsing, fields)
            if not block:
                block, records = _in_python(numbers, lines, fields)
                parsing = _parse_options(records, fields)
            yield block if is_raw else block._replace(json_lines=None)

    return Table(columns, blocks, may_grow=len(parsed) == SAMPLE_ROWS or len(first) > 1)


def _parsed(number: int, line: str) -> Record | str:
    """The record, or what is wrong with the line."""
    try:
        return _record(json.loads(line))
    except RecursionError:
        return f"line {number} is nested too deeply."
    except ValueError as error:
        return f"line {number} is not valid JSON: {getattr(error, 'msg', error)}."


def _in_python(numbers: np.ndarray, lines: pa.Array, fields: _Fields) -> tuple[Block, list[Record]]:
    records, raw = [], []
    for number, line in zip(numbers.tolist(), lines.to_numpy(zero_copy_only=False), strict=True):
        record = _parsed(number, line)
        if isinstance(record, str):
            fields.options.reject(f"{line}\n".encode(), record)
        elif fields.accepts(number, record, line):
            records.append((number, record))
            raw.append(line if line.startswith("{") else json.dumps(record))
    block = fields.block(records)._replace(json_lines=pa.array(raw, pa.large_string()))
    return block, [record for _, record in records]


def _parse_options(records: list[Record], fields: _Fields) -> Any:
    """Arrow is told every type: its own guesses turn strings into dates, and can take any time."""
    wanted = [c for c in fields.roles.used if not fields.keeps_all]
    tree: dict[str, Any] = {key: pa.null() for key in fields.late}
    for column in wanted or [Column(key, key) for key in fields.keys]:
        *parents, last = path = (column.key, *column.path)
        cells = [reach(record, path) for record in records]
        kind = as_arrow([None if cell != cell else cell for cell in cells]).type
        branch = tree
        for parent in parents:
            if not isinstance(branch := branch.setdefault(parent, {}), dict):
                return None
        # Keys that Arrow is not told of must be errors, or a record's new ones would be lost.
        if "extension" in str(kind) or ("struct" in str(kind) and not fields.keeps_all):
            return None
        branch[last] = kind

    def typed(branch: Any) -> Any:
        is_record = isinstance(branch, dict)
        return pa.struct({key: typed(v) for key, v in branch.items()}) if is_record else branch

    return pyarrow.json.ParseOptions(
        pa.schema(typed(tree)), unexpected_field_behavior="error" if fields.keeps_all else "ignore"
    )


def _in_arrow(
    numbers: np.ndarray, lines: pa.Array, data: bytes, parsing: Any, fields: _Fields
) -> Block | None:
    if not pc.all(pc.starts_with(lines, "{")).as_py():
        return None
    try:
        table = pyarrow.json.read_json(arrow_stream(data), parse_options=parsing)
        table.validate(full=True)
    except pa.ArrowException:
        return None
    floats = (column for column in table.columns if column.type == pa.float64())
    if len(table) != len(lines) or any((pc.max(pc.abs(c)).as_py() or 0) >= 2**53 for c in floats):
        return None  # The numbers may have been integers that a float does not hold.
    block = Block(numbers, {key: table[key] for key in fields.keys}, lines)
    # To Arrow, a record without the text's key is one whose text is null.
    texts = as_arrow(cells_of(block, fields.roles.text[0]))
    empty = lines.filter(np.asarray(texts.is_null())).to_pylist() if texts.null_count else []
    records = (_parsed(0, line) for line in empty)
    is_whole = all(isinstance(r, dict) and r.keys() & fields.text_keys for r in records)
    return block if is_whole else None


def _array_items(pieces: Iterable[bytes]) -> Iterator[Any]:
    """The items of one array, in bounded memory."""
    texts, decode = codecs.iterdecode(pieces, "utf-8"), json.JSONDecoder().raw_decode
    text, at, count, expected, has_more = "", 0, 0, "[", True
    while True:
        try:
            mark = _GAP.match(text, at).end()  # type: ignore[union-attr]
            if expected == "," and text.startswith("]", mark):
                if (text[mark + 1 :] + next(texts, "")).strip():
                    raise CorpusError(f"there is more after the JSON array's {count:,} records.")
                return
            if not text.startswith(expected, mark):
                raise json.JSONDecodeError(f"Expecting {expected!r}", text, mark)
            start = _GAP.match(text, mark + 1).end()  # type: ignore[union-attr]
            if text.startswith("]", start):
                at, expected = start, ","
                continue
            item, at = decode(text, start)
        except json.JSONDecodeError as error:
            is_cut = error.pos > len(text) - _LONGEST_TOKEN or error.msg.startswith("Unterminated")
            if not (is_cut and has_more):
                problem = f"the JSON is not valid after record {count}: {error.msg}."
                raise CorpusError(problem) from error
            check_size(len(text) - at, f"record {count + 1}")
            # Doubling keeps the time linear in the size of one long record.
            more = list(itertools.islice(texts, 1 + (len(text) - at) // BLOCK_BYTES))
            text, at, has_more = "".join([text[at:], *more]), 0, bool(more)
            continue
        count, expected = count + 1, ","
        yield item


def _unwrapped(document: Any) -> Iterable[Any]:
    """The records in an object: under one key, under each split's, by column, or by row name."""
    if not isinstance(document, dict):
        return [document]
    values = list(document.values())
    lists = {k: v for k, v in document.items() if isinstance(v, list) and v}
    rows = {k: v for k, v in lists.items() if isinstance(v[0], dict | list)}
    has_text = any(plain_name(key) in USUAL_NAMES["text"] for key in document)
    if rows.keys() == {"data"} and "columns" in lists:
        return (dict(zip(map(str, lists["columns"]), row, strict=False)) for row in rows["data"])
    splits = splits_among(rows or lists, are_files=False)
    if splits and len(splits) == len(rows or lists):
        return (_record(r) | {"split": splits[key]} for key in rows or lists for r in lists[key])
    if rows and not has_text:
        if len(rows) > 1:
            raise CorpusError(f"there are several lists of records: {shown(rows)}. Keep one.")
        return next(iter(rows.values()))
    if values and all(isinstance(value, dict) for value in values):
        names = values[0].keys()
        if not (has_text or all(map(str.isdecimal, names))):
            return values
        if any(column.keys() != names for column in values):
            raise CorpusError(f"the columns {shown(document)} do not name the same rows.")
        return ({key: column[name] for key, column in document.items()} for name in names)
    if all(isinstance(value, list) for value in values):
        if len(set(map(len, values))) > 1:
            raise CorpusError(f"the lists {shown(document)} are not the columns of one table.")
        return (dict(zip(document, cells, strict=True)) for cells in zip(*values, strict=True))
    return [document]
