"""The table that every format boils down to, and its cells as texts, labels and kept fields."""

import json
import re
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from typing import Any, Literal, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fastbow.corpus._read_options import Options, flag, shown
from fastbow.errors import CorpusError

SAMPLE_ROWS = 1000
MAX_FIELDS = 2000
MAX_DEPTH = 32
_SURROGATE = re.compile("[\ud800-\udfff]")
_TRUTHS = {
    **dict.fromkeys(["1", "1.0", "true", "yes", "y", "t", "x"], True),
    **dict.fromkeys(["0", "0.0", "false", "no", "n", "f"], False),
}

Cells = Any
"""A column's cells: an Arrow array, or a list where Python did the parsing."""


class NoRowsError(CorpusError):
    """A file is empty, which in a folder of shards is no fault."""


class Column(NamedTuple):
    name: str
    key: str  # of the table's own column that holds it
    sample: Sequence[Any] = ()  # the first cells that are not empty
    path: tuple[str, ...] = ()  # the way into a record
    depth: int = 0  # The shallowest of several candidates wins.
    is_unseen: bool = False  # It was asked for, and only later records can have it.


class Roles(NamedTuple):
    text: list[Column]
    label: Sequence[Column] = ()
    split: Sequence[Column] = ()
    group: Sequence[Column] = ()
    time: Sequence[Column] = ()
    keep: Sequence[Column] = ()

    @property
    def used(self) -> list[Column]:
        return [column for columns in self for column in columns]


class Block(NamedTuple):
    """Some rows: their numbers as a user counts them, and the columns in use, by key."""

    numbers: np.ndarray
    cells: dict[str, Cells]
    json_lines: pa.Array | None = None


class Table(NamedTuple):
    columns: list[Column]
    blocks: Callable[[Roles], Iterator[Block]]
    names: Literal["own", "numbers", "none"] = "own"
    start: int = 1  # the number of the first row of data
    may_grow: bool = False  # Later records can bring new columns.


class Tags(list[Any]):
    """A row's labels, where only the whole data shows whether a text can have several."""


def is_empty(cell: object) -> bool:
    if isinstance(cell, str):
        return not cell or cell.isspace()
    return cell is None or cell != cell  # NaN


def filled(cells: Iterable[Any]) -> list[Any]:
    """Those that are not `is_empty`, without a call for each."""
    return [c for c in cells if (c.strip() if type(c) is str else c is not None and c == c)]


def truth(cell: object) -> bool | None:
    return _TRUTHS.get(str(cell).strip().lower())


def are_flags(cells: Iterable[Any]) -> bool:
    return all(truth(cell) is not None for cell in cells)


def is_indicator(column: Column) -> bool:
    """Whether the cells say yes or no, or -1 where the answer is withheld."""
    return bool(column.sample) and are_flags(cell for cell in column.sample if str(cell) != "-1")


def by_key(values: Iterable[Any]) -> dict[str, list[Any]]:
    """The filled fields of the records among the values, or in their lists."""
    found: dict[str, list[Any]] = defaultdict(list)
    for value in values:
        for record in value if isinstance(value, list) else [value]:
            for key, cell in record.items() if isinstance(record, dict) else ():
                found[key].append(cell)
    return {key: filled(cells) for key, cells in found.items()}


def reach(value: Any, path: Sequence[str]) -> Any:
    """Follow a dotted path. In a list, a number takes that item and a name looks in all."""
    for step, key in enumerate(path):
        if isinstance(value, list) and not key.isdecimal():
            found = (reach(item, path[step:]) for item in value)
            return Tags(x for f in found for x in (f if isinstance(f, list) else [f])) or None
        if isinstance(value, list):
            value = value[int(key)] if int(key) < len(value) else None
        else:
            value = value.get(key) if isinstance(value, dict) else None
    return value


def cells_of(block: Block, column: Column) -> Cells:
    cells, path = block.cells[column.key], column.path
    while path and not isinstance(cells, list) and pa.types.is_struct(cells.type):
        if cells.type.get_field_index(path[0]) < 0:
            break
        cells, path = pc.struct_field(cells, [path[0]]), path[1:]
    return [reach(value, path) for value in as_list(cells)] if path else cells


def as_list(cells: Cells) -> list[Any]:
    return cells if isinstance(cells, list) else cells.to_pylist()


def chunked(array: Any) -> pa.ChunkedArray:
    return array if isinstance(array, pa.ChunkedArray) else pa.chunked_array([array])


def texts_of(block: Block, columns: list[Column]) -> pa.ChunkedArray:
    """The columns' texts, joined with line breaks."""
    texts, *others = (_strings(cells_of(block, column), block.numbers) for column in columns)
    for more in others:
        both = pc.and_(pc.not_equal(texts, ""), pc.not_equal(more, ""))
        breaks = pc.if_else(both, "\n", "").cast(pa.large_string())
        texts = pc.binary_join_element_wise(texts, more, breaks)
    return chunked(texts)


def _strings(cells: Cells, numbers: np.ndarray) -> Any:
    with suppress(pa.ArrowException, UnicodeError):
        array = pa.array(cells, pa.large_string()) if isinstance(cells, list) else cells
        if "string" in str(array.type) or "binary" in str(array.type):
            array = array.cast(pa.large_string())
            return array.fill_null("") if array.null_count else array
    return pa.array(map(_text, as_list(cells), numbers), pa.large_string())


def _text(cell: object, number: int) -> str:
    if isinstance(cell, Tags):
        return "\n".join(filter(None, (_text(item, number) for item in cell)))
    if isinstance(cell, list | dict):
        raise CorpusError(
            f"the text in row {number} is not a string: {shown([cell])}. A dot in "
            f"{flag('text')} reaches into a record."
        )
    if isinstance(cell, bytes):
        try:
            return cell.decode()
        except UnicodeDecodeError as error:
            raise CorpusError(f"the text in row {number} is not valid UTF-8.") from error
    return _whole_characters(cell) if isinstance(cell, str) else "" if is_empty(cell) else str(cell)


def _whole_characters(cell: Any) -> Any:
    """JSON can spell half of an emoji, and does where a service has cut a text short."""
    is_suspect = isinstance(cell, str) and not cell.isascii()
    return _SURROGATE.sub("\ufffd", cell) if is_suspect else cell


def clean(cell: Any) -> Any:
    """A label, or the like, without the differences that nobody can see."""
    if isinstance(cell, str):
        return unicodedata.normalize("NFC", _whole_characters(cell).strip()) or None
    if isinstance(cell, dict) and are_flags(v for v in cell.values() if v is not None):
        return Tags(clean(name) for name, value in cell.items() if truth(value))
    items = cell if isinstance(cell, list) else [cell]
    if any(isinstance(item, list | dict) for item in items):
        raise ValueError(f"is nested: {shown([cell])}. A dot in its name reaches into a record")
    if isinstance(cell, list):
        return type(cell)(clean(item) for item in cell if not is_empty(item))
    return None if is_empty(cell) else cell


def values_of(block: Block, column: Column, convert: Callable[[Any], Any] = clean) -> list[Any]:
    """Convert a column's cells, and in Arrow each distinct one just once."""
    cells = cells_of(block, column)
    places = np.arange(len(cells))
    if not isinstance(cells, list) and not pa.types.is_nested(cells.type):
        plain = cells.cast(cells.type.value_type) if pa.types.is_dictionary(cells.type) else cells
        encoded = chunked(plain).dictionary_encode(null_encoding="encode").combine_chunks()
        cells, places = encoded.dictionary, encoded.indices.fill_null(0).to_numpy()
    values = np.full(max(len(cells), 1), None, object)
    for index, cell in enumerate(as_list(cells)):
        try:
            values[index] = convert(cell)
        except ValueError as error:
            row = block.numbers[(places == index).argmax()]
            raise CorpusError(f"{shown([column.name])} in row {row} {error}.") from error
    return values[places].tolist()


def labels_of(block: Block, columns: Sequence[Column], options: Options) -> list[Any]:
    """One column's labels, or for several, each row's filled cells and the names of its ones."""

    def cut(cell: Any) -> Any:
        label = clean(cell)
        if options.label_separator and label is not None and not isinstance(label, list):
            return clean(str(label).split(options.label_separator))
        return label

    def named(column: Column) -> list[Any]:
        is_flag = is_indicator(column) and len({c.name for c in columns}) > 1

        def convert(cell: Any) -> Any:
            if is_empty(cell) or (is_flag and str(cell) == "-1"):
                return None
            if is_flag and truth(cell) is not None:
                return [column.name] * bool(truth(cell))
            if is_flag or re.fullmatch(r"0\.\d+", str(cell)):
                raise ValueError(f"holds {shown([cell])}, not 0 or 1. See {flag('label')}")
            label = cut(cell)
            return label if isinstance(label, list) else [label]

        return values_of(block, column, convert)

    if len(columns) == 1:
        return values_of(block, columns[0], cut)
    # Where a mark stands for yes and nothing for no, an empty row has none of the labels.
    marks = all(truth(cell) for column in columns for cell in column.sample)
    return [
        Tags(dict.fromkeys(name for names in row for name in names or ()))
        if marks or row.count(None) < len(row)
        else None
        for row in zip(*map(named, columns), strict=True)
    ]


def as_arrow(cells: Cells) -> Any:
    """A kept field: of Arrow's type for its values, or where none holds them all, as JSON."""
    if not isinstance(cells, list):
        return cells
    with suppress(pa.ArrowException, OverflowError, UnicodeError):
        if _is_regular(cells):
            return pa.array(list(map(_whole_characters, cells)))
    spelled = [None if cell is None else json.dumps(cell, default=str) for cell in cells]
    return pa.array(spelled, pa.string()).cast(pa.json_())


def _is_regular(values: list[Any], depth: int = 0) -> bool:
    """Whether the values are of one kind all the way down, and a record's keys not endless."""
    kinds = set(map(type, values)) - {type(None)}
    if depth > MAX_DEPTH or (len(kinds) > 1 and kinds != {int, float}):
        return False
    if kinds & {list, Tags}:
        return _is_regular([item for value in values for item in value or ()], depth + 1)
    fields = by_key(values) if dict in kinds else {}
    return len(fields) <= MAX_FIELDS and all(_is_regular(v, depth + 1) for v in fields.values())
