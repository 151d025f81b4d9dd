"""Arrow columns as CSV cells and as JSON values, a whole column at a time."""

import base64
import json
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import types

from fastbow._bulk.casting import cast_inside

TEXT = pa.large_string()

# Arrow matches with RE2, whose time is linear in any cell.
_FORMULA = r"^([\s\pZ\v\x1c-\x1f\x85]*[-=+@]|[\t\r])"
_NUMBER = r"^[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?$"
_NEEDS_ESCAPE = r"[^ !#-\[\]-~]"


def _described(value: Any) -> str:
    """What JSON has no type for: bytes in Base64, and the rest, such as decimals, as they print."""
    return base64.b64encode(value).decode() if isinstance(value, bytes) else str(value)


_encode = json.JSONEncoder(default=_described).encode


def concatenated(*pieces: Any, between: str = "") -> Any:
    """Join columns of `TEXT`, and constant strings, row by row."""
    columns = (pa.scalar(p, TEXT) if isinstance(p, str) else p for p in (*pieces, between))
    return pc.binary_join_element_wise(*columns)


def json_values(column: Any) -> Any:
    """Null stays null."""
    kind = (column := _plain(column)).type
    if kind == pa.json_():
        return _storage(column)
    if _is_number(kind) or types.is_boolean(kind):
        return _printed(column)
    if _is_text(kind) or _is_time(kind):
        column = _printed(column)
        if not _any_match(column, _NEEDS_ESCAPE):
            return concatenated('"', column, '"')
    if types.is_list(kind) and not types.is_nested(kind.value_type):
        return concatenated("[", joined_lists(column, json_values, ", ", "null"), "]")
    # Python's own types for times have no nanoseconds.
    values = cast_inside(column, lambda inner: TEXT if _is_time(inner) else inner).to_pylist()
    return pa.array([None if value is None else _encode(value) for value in values], TEXT)


def csv_cells(column: Any, delimiter: str) -> Any:
    """A spreadsheet takes a cell that starts with an apostrophe for text, never for a formula."""
    kind = (column := _plain(column)).type
    cells = printed(column).fill_null("")
    if _is_number(kind):
        return cells
    if pc.any(risky := pc.match_substring_regex(cells, _FORMULA)).as_py():
        risky = pc.and_not(risky, pc.match_substring_regex(cells, _NUMBER))
        cells = pc.if_else(risky, concatenated("'", cells), cells)
    if pc.any(marked := pc.match_substring_regex(cells, f'["\r\n{delimiter}]')).as_py():
        quoted = concatenated('"', pc.replace_substring(cells, '"', '""'), '"')
        cells = pc.if_else(marked, quoted, cells)
    return cells


def printed(column: Any) -> Any:
    """Text as it is, and lists and records as JSON."""
    kind = (column := _plain(column)).type
    if _is_text(kind) or _is_number(kind) or _is_time(kind):
        return _printed(column)
    if types.is_nested(kind) or types.is_boolean(kind) or kind == pa.json_():
        return json_values(column)
    return pa.array([None if v is None else _described(v) for v in column.to_pylist()], TEXT)


def joined_lists(column: Any, spell: Any, between: str, null: str = "") -> Any:
    """Each list's items, spelled by `spell`, as one text."""
    lists = column.combine_chunks() if isinstance(column, pa.ChunkedArray) else column
    lists = pa.concat_arrays([lists])  # a slice would still hold all the items
    items = spell(lists.values).fill_null(null)
    spelled = pa.ListArray.from_arrays(lists.offsets, items, mask=lists.is_null())
    return pc.binary_join(spelled, pa.scalar(between, TEXT))


def _printed(column: Any) -> Any:
    text = column.cast(TEXT)
    if not types.is_floating(column.type):
        return text
    if pc.all(pc.is_finite(column.cast(pa.float64()))).as_py() is False:
        for arrows, pythons in (("-nan", "nan"), ("nan", "NaN"), ("inf", "Infinity")):
            text = pc.replace_substring(text, arrows, pythons)
    # Else 1.0 would come back as a whole number.
    is_whole = pc.ascii_is_decimal(pc.ascii_ltrim(text, "-"))
    return pc.if_else(is_whole, concatenated(text, ".0"), text)


def _plain(column: Any) -> Any:
    return column.cast(column.type.value_type) if types.is_dictionary(column.type) else column


def _storage(column: Any) -> Any:
    """A JSON column's text, on one line: there, a line break can only be spacing."""
    return pc.replace_substring_regex(
        column.cast(column.type.storage_type).cast(TEXT), "[\r\n]", " "
    )


def _is_text(kind: pa.DataType) -> bool:
    return kind in (pa.string(), TEXT, pa.null())


def _is_time(kind: pa.DataType) -> bool:
    return types.is_temporal(kind) and not types.is_interval(kind)


def _is_number(kind: pa.DataType) -> bool:
    return types.is_integer(kind) or types.is_floating(kind) or types.is_decimal(kind)


def _any_match(column: Any, pattern: str) -> bool:
    return bool(pc.any(pc.match_substring_regex(column, pattern)).as_py())
