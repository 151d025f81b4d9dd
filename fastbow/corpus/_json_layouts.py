"""JSON of any layout as JSON Lines."""

import codecs
import itertools
import json
import re
from collections.abc import Iterable, Iterator
from typing import Any

from fastbow.corpus._names import splits_among
from fastbow.corpus._read_options import shown
from fastbow.corpus._roles import USUAL_NAMES, plain_name
from fastbow.corpus._streams import BLOCK_BYTES, check_size, in_blocks, read_whole, whole_lines
from fastbow.errors import CorpusError

type Record = dict[str, Any]

_MARK: Any = re.compile(r"\s*(\[\s*\]|,\s*\]|.?)\s*")  # before an array's next item
_INDENT = re.compile(r"[\r\n]\s*")
_ARRAY_A_LINE = re.compile(r"\s*\[.*\][ \t]*[\r\n]\s*\[")
# The first line ends a value and more follows, or it is broken and the next starts a record.
_VALUE_A_LINE = re.compile(rb'\s*+[^\r\n]*([}\]"] *[\r\n]\s*\S|[^\[\s] *[\r\n]+\{)')
_LONGEST_TOKEN = 32


def as_json_lines(pieces: Iterator[bytes], sample: str) -> Iterable[bytes]:
    """Take a record a line, an array of records, or one object that holds records or columns."""
    if sample.lstrip().startswith("[") and not _ARRAY_A_LINE.match(sample):
        lines = _array_items(pieces)
    else:
        pieces = whole_lines(pieces)
        start = b"".join(itertools.islice(pieces, 2))
        pieces = itertools.chain([start], pieces)
        if not start.strip() or _VALUE_A_LINE.match(start):
            return pieces
        try:
            document = json.loads(read_whole(pieces, "JSON that is one object"))
        except json.JSONDecodeError as error:
            raise CorpusError(f"line {error.lineno} is not valid JSON: {error.msg}.") from error
        lines = map(json.dumps, _unwrapped(document))
    return ("\n".join([*block, ""]).encode() for block in in_blocks(lines, len))


def as_record(value: Any) -> Record:
    if isinstance(value, list):
        return {str(number): cell for number, cell in enumerate(value, 1)}
    return value if isinstance(value, dict) else {"text": value} if isinstance(value, str) else {}


def _array_items(pieces: Iterable[bytes]) -> Iterator[str]:
    """The items of one array, each as written but on one line, in bounded memory."""
    texts, decode = codecs.iterdecode(pieces, "utf-8"), json.JSONDecoder().raw_decode
    text, at, count = "", 0, 0
    while not (mark := _MARK.match(text, at))[1].endswith("]"):
        try:
            if mark[1] != ("," if count else "["):
                raise json.JSONDecodeError("Expecting a comma", text, mark.start(1))
            at, count = decode(text, mark.end())[1], count + 1
            yield _INDENT.sub("", text[mark.end() : at])
        except json.JSONDecodeError as error:
            check_size(len(text) - at, f"record {count + 1}")
            is_cut = error.pos > len(text) - _LONGEST_TOKEN or error.msg.startswith("Unterminated")
            # Doubling keeps the time linear in the size of one long record.
            more = list(itertools.islice(texts, 1 + (len(text) - at) // BLOCK_BYTES))
            if not (is_cut and more):
                problem = f"the JSON is not valid after record {count}: {error.msg}."
                raise CorpusError(problem) from error
            text, at = "".join([text[at:], *more]), 0
    if (text[mark.end() :] + next(texts, "")).strip():
        raise CorpusError(f"there is more after the JSON array's {count:,} records.")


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
        return (as_record(r) | {"split": splits[key]} for key in rows or lists for r in lists[key])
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
