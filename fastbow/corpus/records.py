"""JSON and JSON Lines."""

import itertools
import json
import re
from collections.abc import Iterable, Iterator
from typing import Any

from fastbow._support.extras import require
from fastbow.corpus.columns import SAMPLE_ROWS, Columns, Row, Table
from fastbow.corpus.decoding import split_lines
from fastbow.corpus.options import CorpusError

Record = tuple[int, Any]
_SURROGATE = re.compile("[\ud800-\udfff]")


def json_table(pieces: Iterable[str], sample: str) -> Table:
    """Read an array of records, a record a line, or one object that holds records or columns."""
    if sample.lstrip().startswith("["):
        records = _array_records(pieces)
    else:
        records = _object_records(split_lines(pieces))
    records = ((number, _fields(number, record)) for number, record in records)
    head = list(itertools.islice(records, SAMPLE_ROWS))
    if not head:
        raise CorpusError("there are no rows.")
    names = list(dict.fromkeys(name for _, record in head for name in record))

    def rows(columns: Columns) -> Iterator[Row]:
        text_names = [names[index] for index in columns.text]
        for number, record in itertools.chain(head, records):
            if record.keys().isdisjoint(text_names):
                raise CorpusError(f"record {number} has no {text_names[0]!r}, only {list(record)}.")
            yield number, [_whole_characters(record.get(name)) for name in names]

    return Table(names, [[record.get(name) for name in names] for _, record in head], rows)


def _whole_characters(cell: Any) -> Any:
    """JSON can spell half of an emoji, and does where a service has cut a text short."""
    is_suspect = isinstance(cell, str) and not cell.isascii()
    return _SURROGATE.sub("\ufffd", cell) if is_suspect else cell


def _fields(number: int, record: object) -> dict[str, Any]:
    if isinstance(record, str):
        return {"text": record}
    if not isinstance(record, dict):
        raise CorpusError(f"record {number} is neither an object nor a string: {record!r:.60}")
    return record


def _array_records(pieces: Iterable[str]) -> Iterator[Record]:
    ijson = require("ijson", extra="files")
    source = ijson.from_iter(piece.encode() for piece in pieces if piece)
    number = 0
    try:
        for number, record in enumerate(ijson.items(source, "item", use_float=True), 1):
            yield number, record
    except ijson.JSONError as error:
        cause = str(error).splitlines()[0]
        raise CorpusError(f"the JSON is not valid after record {number}: {cause}") from error


def _object_records(lines: Iterator[str]) -> Iterator[Record]:
    numbered = ((number, line) for number, line in enumerate(lines, 1) if not line.isspace())
    head = list(itertools.islice(numbered, 2))
    if len(head) == 2 and head[0][1].rstrip().rstrip(",").endswith(("}", '"')):
        return ((n, _parsed(line, n)) for n, line in itertools.chain(head, numbered))
    if not head:
        return iter(())
    document = "".join(line for _, line in itertools.chain(head, numbered))
    return enumerate(_unwrapped(_parsed(document, head[0][0])), 1)


def _parsed(document: str, first_line: int) -> Any:
    try:
        return json.loads(document.rstrip())
    except json.JSONDecodeError as error:
        line = first_line + error.lineno - 1
        raise CorpusError(f"line {line} is not valid JSON: {error.msg}.") from error


def _unwrapped(document: Any) -> Iterable[Any]:
    """The records in `{"data": [records]}`, in an object of columns, or in a lone record."""
    if not isinstance(document, dict):
        return [document]
    values = list(document.values())
    lists = [v for v in values if isinstance(v, list) and v and isinstance(v[0], dict)]
    if len(lists) > 1:
        raise CorpusError(f"there are several lists of records, among {list(document)}. Keep one.")
    if lists:
        return lists[0]
    if all(isinstance(value, dict) for value in values):
        keys = dict.fromkeys(key for column in values for key in column)
        return [{name: column.get(key) for name, column in document.items()} for key in keys]
    if all(isinstance(value, list) for value in values):
        if len(set(map(len, values))) > 1:
            raise CorpusError(f"the lists {list(document)} differ in length.")
        return [dict(zip(document, cells, strict=True)) for cells in zip(*values, strict=True)]
    return [document]
