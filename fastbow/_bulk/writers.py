"""Batches of answered rows to CSV, JSON Lines or Parquet, in constant memory."""

import json
import shutil
import tempfile
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import IO, Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from fastbow._bulk.answers import Answered
from fastbow._bulk.cell_text import (
    TEXT,
    concatenated,
    csv_cells,
    joined_lists,
    json_values,
    printed,
)
from fastbow._support.extras import require
from fastbow.corpus._names import TABLE_SUFFIXES, suffix

_COMPRESSIONS = {".gz": "gz", ".bz2": "bz2", ".xz": "xz", ".zst": "zst"}
_ROW_GROUP_BYTES = 2**24


class Format(NamedTuple):
    kind: str  # "csv", "tsv", "jsonl" or "parquet"
    compression: str | None = None

    @classmethod
    def of(cls, name: str, usual: str = "csv", as_json: bool = False) -> "Format":
        """The format that a file's name asks for, or else the `usual` one."""
        ending, last = suffix(name), Path(name).suffix.lower()
        kind = "tsv" if ending in (".tsv", ".tab") else TABLE_SUFFIXES.get(ending, usual)
        if kind == "json" or (as_json and ending not in (".parquet", ".pq")):
            kind = "jsonl"
        is_packed = ending != last
        if kind in ("excel", "arrow") or last == ".zip" or (kind == "parquet" and is_packed):
            raise ValueError(
                f"Cannot write {name}. Name a .parquet, .csv, .tsv or .jsonl file; the last three "
                f"may go on with {', '.join(_COMPRESSIONS)}."
            )
        return cls(kind, _COMPRESSIONS.get(last))

    @property
    def ending(self) -> str:
        return "".join(f".{part}" for part in self if part)


def write_file(batches: Iterable[Answered], path: Path, format: Format) -> None:
    if format.kind == "parquet":
        _write_parquet((batch.to_table() for batch in batches), path)
        return
    with ExitStack() as stack:
        file: IO[bytes] = stack.enter_context(path.open("wb"))
        if format.compression:
            xopen = require("xopen", extra="files").xopen
            file = stack.enter_context(xopen(file, "wb", threads=0, format=format.compression))
        for lines in text_lines(batches, format.kind):
            write_lines(lines, file.write)


def text_lines(batches: Iterable[Answered], kind: str) -> Iterator[Any]:
    """Arrow columns of lines, each with its line end."""
    if kind == "jsonl":
        return map(_json_lines, batches)
    return _csv_lines(batches, "\t" if kind == "tsv" else ",")


def write_lines(lines: Any, write: Callable[[Any], object]) -> None:
    """The lines lie end to end in Arrow's buffer, as a file has them."""
    for chunk in filter(len, getattr(lines, "chunks", [lines])):
        _, offsets, text = chunk.buffers()
        start, end = np.frombuffer(offsets, np.int64)[[chunk.offset, chunk.offset + len(chunk)]]
        write(memoryview(text)[start:end])


def _json_lines(batch: Answered) -> Any:
    pieces: list[Any] = []
    for name, column in (batch.kept | batch.answers).items():
        pieces += ", ", f"{json.dumps(name)}: ", json_values(column).fill_null("null")
    if batch.json_lines is None:
        return concatenated("{", *pieces[1:], "}\n")
    # Each record stays as it was written, and gains the answers before its closing brace.
    opened = pc.utf8_slice_codeunits(batch.json_lines.cast(TEXT), 0, -1)
    return concatenated(opened, *pieces, "}\n")


def _csv_lines(batches: Iterable[Answered], delimiter: str) -> Iterator[Any]:
    def lines(columns: Iterable[Any]) -> Any:
        cells = (csv_cells(column, delimiter) for column in columns)
        return concatenated(concatenated(*cells, between=delimiter), "\r\n")

    header: list[str] = []
    for batch in batches:
        columns = batch.kept | {
            name: joined_lists(column, printed, "|") if pa.types.is_list(column.type) else column
            for name, column in batch.answers.items()
        }
        if not header:
            header = list(columns)
            yield lines(pa.array([name]) for name in header)
        if late := columns.keys() - header:
            raise ValueError(
                f"The field {min(late)!r} first appears after the CSV header was written. Name "
                "the fields with --keep, or write a .jsonl or .parquet file."
            )
        missing = pa.nulls(len(next(iter(columns.values()))))
        yield lines(columns.get(name, missing) for name in header)


def _write_parquet(tables: Iterable[pa.Table], path: Path) -> None:
    """A file has one schema, but later records can bring new fields or wider types.

    Then what has been written is put aside, and all is written once more at the end.
    """
    with ExitStack() as stack:
        aside: list[IO[bytes]] = []

        def put_aside() -> None:
            aside.append(stack.enter_context(tempfile.TemporaryFile(dir=path.parent)))
            with path.open("rb") as written:
                shutil.copyfileobj(written, aside[-1])

        tables = iter(tables)
        table = next(tables)
        schema = _widened(pa.schema([]), table.schema)
        while (table := _write_while_fitting(table, tables, schema, path)) is not None:
            put_aside()
            schema = _widened(schema, table.schema)
        if aside:
            put_aside()
            files = map(pq.ParquetFile, aside)
            groups = (file.read_row_group(n) for file in files for n in range(file.num_row_groups))
            _write_while_fitting(schema.empty_table(), groups, schema, path)


def _write_while_fitting(
    table: pa.Table | None, tables: Iterator[pa.Table], schema: pa.Schema, path: Path
) -> pa.Table | None:
    """Write `table` and those that follow. Returns the first that `schema` cannot hold."""
    waiting, size = [], 0
    with pq.ParquetWriter(path, schema, compression="zstd") as writer:
        while table is not None and _widened(schema, table.schema) == schema:
            waiting.append(_conformed(table, schema))
            if (size := size + table.nbytes) >= _ROW_GROUP_BYTES:
                writer.write_table(pa.concat_tables(waiting))
                waiting, size = [], 0
            table = next(tables, None)
        if waiting:
            writer.write_table(pa.concat_tables(waiting))
    return table


def _widened(schema: pa.Schema, other: pa.Schema) -> pa.Schema:
    """A schema for the rows of both. A field that no one type can hold becomes JSON."""
    kinds = dict(zip(schema.names, schema.types, strict=True))
    for name, kind in zip(other.names, other.types, strict=True):
        try:
            both = [pa.schema({name: each}) for each in (kinds.get(name, kind), kind)]
            kind = pa.unify_schemas(both, promote_options="permissive").types[0]
        except pa.ArrowException:
            kind = pa.json_()
        kinds[name] = pa.json_() if "struct<>" in str(kind) else kind  # which Parquet lacks
    return pa.schema(kinds)


def _conformed(table: pa.Table, schema: pa.Schema) -> pa.Table:
    for index, (name, kind) in enumerate(zip(table.column_names, table.schema.types, strict=True)):
        if schema.field(name).type == pa.json_() != kind:
            spelled = json_values(table[name]).cast(pa.string()).cast(pa.json_())
            table = table.set_column(index, name, spelled)
    if table.schema == schema:
        return table
    return pa.concat_tables([schema.empty_table(), table], promote_options="permissive")
