"""Labels that are kept in a file of their own."""

import os
from collections.abc import Iterator
from typing import Any

from fastbow.corpus._cells import Block, Column, Roles, Table, is_indicator, labels_of, values_of
from fastbow.corpus._read_options import Options, flag, listed, shown
from fastbow.corpus._roles import USUAL_NAMES, plain_name
from fastbow.errors import CorpusError

LABEL_KEY = "\0label"


def labels_in(table: Table, options: Options) -> tuple[str | None, dict[Any, Any]]:
    """The name of the first of several columns, and the labels by its cells or else by place."""
    wanted = set(map(plain_name, listed(options.label)))
    key, *others = table.columns
    if others and plain_name(key.name) in (*wanted, *USUAL_NAMES["label"]):
        key, *others = table.columns[::-1]
    usual = [c for c in others if plain_name(c.name) in (wanted or USUAL_NAMES["label"])]
    is_clear = len(usual) == 1 or (usual and wanted) or all(map(is_indicator, usual or others))
    if len(others) > 1 and not is_clear:
        raise CorpusError(f"choose among {shown([c.name for c in others])} with {flag('label')}.")
    columns, labels = usual or others or [key], dict[Any, Any]()
    for block in table.blocks(Roles([key], columns, [], [], [], [])):
        keys = map(str, values_of(block, key)) if others else (block.numbers - table.start).tolist()
        for name, label in zip(
            keys, labels_of(block, columns, options.label_separator), strict=True
        ):
            if labels.setdefault(name, label) != label:
                raise CorpusError(f"{shown([name])} has two different labels.")
    is_named = not others and plain_name(labels.get(0)) in USUAL_NAMES["label"]
    if is_named and list(labels.values()).count(labels[0]) == 1:
        labels = {place - 1: label for place, label in labels.items() if place}
    return key.name if others else None, labels


def with_labels(table: Table, key: str | None, labels: dict[Any, Any]) -> Table:
    """Add the labels as a column: by a column that both have, by file name, or line by line."""
    shared = [c for c in table.columns if key and c.name == key and table.names == "own"]
    shared = shared or [c for c in table.columns if key and c.name == "file"]
    if key and not shared:
        raise CorpusError(f"there is no column {shown([key])} to match the file of labels by.")

    def find(cell: Any) -> Any:
        base = os.path.basename(name := str(cell))
        spellings = (name, base, os.path.splitext(base)[0])[: 3 if table.names == "none" else 1]
        return next((labels[spelling] for spelling in spellings if spelling in labels), None)

    def blocks(roles: Roles) -> Iterator[Block]:
        last, matched = -1, False
        for block in table.blocks(roles._replace(label=shared)):
            places = (block.numbers - table.start).tolist()
            cells = values_of(block, shared[0], find) if shared else list(map(labels.get, places))
            last, matched = max([last, *places]), matched or cells.count(None) < len(cells)
            yield block._replace(cells=block.cells | {LABEL_KEY: cells})
        if shared and not matched:
            raise CorpusError(f"the file of labels names no row's {shown([shared[0].name])}.")
        if not shared and last != max(labels, default=-1):
            count = max(labels, default=-1) + 1
            raise CorpusError(f"there are {last + 1:,} rows, and {count:,} in the file of labels.")

    return table._replace(columns=[*table.columns, Column(LABEL_KEY, LABEL_KEY)], blocks=blocks)
