"""Labels that are kept in a file of their own."""

import os
from collections.abc import Iterator
from typing import Any

from fastbow.corpus._cells import Block, Roles, Table, is_indicator, labels_of, values_of
from fastbow.corpus._read_options import Options, flag, listed, shown
from fastbow.corpus._roles import USUAL_NAMES, plain_name
from fastbow.errors import CorpusError


class LabelFile:
    """Labels by the cells of a `key` column, or if that is None, by their places."""

    def __init__(self, table: Table, options: Options) -> None:
        wanted = set(map(plain_name, listed(options.label)))
        key, *others = table.columns
        if others and plain_name(key.name) in (*wanted, *USUAL_NAMES["label"]):
            key, *others = table.columns[::-1]
        usual = [c for c in others if plain_name(c.name) in (wanted or USUAL_NAMES["label"])]
        columns = usual or others or [key]
        if len(columns) > 1 and not (usual and wanted) and not all(map(is_indicator, columns)):
            raise CorpusError(
                f"choose among {shown([c.name for c in others])} with {flag('label')}."
            )
        self.key, self.labels = key.name if others else None, dict[Any, Any]()
        for block in table.blocks(Roles([key], columns)):
            keys = map(str, values_of(block, key)) if others else _places(block, table)
            for name, label in zip(keys, labels_of(block, columns, options), strict=True):
                if self.labels.setdefault(name, label) != label:
                    raise CorpusError(f"{shown([name])} has two different labels.")
        first = self.labels.get(0)
        if plain_name(first) in USUAL_NAMES["label"] and [*self.labels.values()].count(first) == 1:
            self.labels = {place - 1: label for place, label in self.labels.items() if place}

    def beside(self, table: Table, roles: Roles) -> Iterator[tuple[Block, list[Any]]]:
        """The blocks and their labels: by a column that both have, by file name, or by place."""
        shared = [c for c in table.columns if c.name == self.key and table.names == "own"]
        shared = shared or [c for c in table.columns if self.key and c.name == "file"]
        if self.key and not shared:
            raise CorpusError(f"there is no column {shown([self.key])} to match the labels by.")

        def spelled(cell: Any) -> str | None:
            base = os.path.basename(name := str(cell))
            spellings = (name, base, os.path.splitext(base)[0]) if table.names == "none" else [name]
            return next(filter(self.labels.__contains__, spellings), None)

        rows, is_matched = 0, False
        for block in table.blocks(roles._replace(label=shared)):
            places = _places(block, table)
            keys = values_of(block, shared[0], spelled) if shared else places
            rows, is_matched = max(places, default=rows - 1) + 1, is_matched or any(keys)
            yield block, list(map(self.labels.get, keys))
        if shared and not is_matched:
            raise CorpusError(f"the file of labels names no row's {shown([shared[0].name])}.")
        if not shared and rows != (count := max(self.labels, default=-1) + 1):
            raise CorpusError(f"there are {rows:,} rows, and {count:,} in the file of labels.")


def _places(block: Block, table: Table) -> list[Any]:
    return (block.numbers - table.start).tolist()
