"""Casting the values of a column that lie inside lists, records and maps."""

from collections.abc import Callable
from typing import Any

import pyarrow as pa
from pyarrow import types

Change = Callable[[pa.DataType], pa.DataType]


def cast_inside(column: Any, change: Change) -> Any:
    """The column, with `change(type)` for the type of each plain value, at any depth."""
    return column.cast(_changed(column.type, change))


def _changed(kind: pa.DataType, change: Change) -> pa.DataType:
    if types.is_dictionary(kind):
        return pa.dictionary(kind.index_type, _changed(kind.value_type, change), kind.ordered)
    if types.is_struct(kind):
        return pa.struct(field.with_type(_changed(field.type, change)) for field in kind)
    if types.is_map(kind):
        old = [kind.key_type, kind.item_type]
        new = [_changed(each, change) for each in old]
        return kind if new == old else pa.map_(*new)
    if types.is_list(kind) or types.is_large_list(kind) or types.is_fixed_size_list(kind):
        items = _changed(kind.value_type, change)
        return kind if items == kind.value_type else pa.large_list(items)
    return change(kind)
