"""One file, of any format, as a table."""

import io
import itertools
import re
import zipfile
from collections.abc import Iterator
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet

from fastbow.corpus._cells import SAMPLE_ROWS, Block, Column, NoRowsError, Roles, Table, filled
from fastbow.corpus._delimited import delimited_table
from fastbow.corpus._dialects import check_unambiguous, find_dialect, holds_a_table
from fastbow.corpus._json_layouts import as_json_lines
from fastbow.corpus._json_records import json_table
from fastbow.corpus._lines import check_untagged, lines_table
from fastbow.corpus._names import TABLE_SUFFIXES, is_clutter, suffix
from fastbow.corpus._read_options import Options, blaming, note_skipped, shown
from fastbow.corpus._streams import (
    BLOCK_BYTES,
    SAMPLE_BYTES,
    NotTextError,
    decompressed,
    in_blocks,
    read_whole,
    utf8_pieces,
)
from fastbow.corpus._workbooks import workbook_table
from fastbow.errors import CorpusError

_MAGIC = {
    b"PAR1": "parquet",
    b"ARROW1\0": "arrow",
    b"\xff\xff\xff\xff": "arrow",
    b"PK\x03\x04": "zip",
    b"\xd0\xcf\x11\xe0": "excel",
}
_JSON_START = re.compile(r'\s*(\[\s*)?\{\s*"')
_MARKUP = {
    r"(?im)^@relation\b.*(\n.*){0,50}\n@attribute\b": "an ARFF file. Save the rows below @data",
    r"(?i)\A\s*<(\?xml|!doctype html)\b": "XML or HTML. Save its records",
    r"\A\|.*\n\|[ :]*---": "a Markdown table. Save it",
}


def file_table(source: Any, name: str, options: Options) -> Table:
    stream = source if _magic(source) else decompressed(source)
    format = _magic(stream) or options.format or TABLE_SUFFIXES.get(suffix(name))
    if format in ("parquet", "arrow", "excel", "zip"):
        # These keep their index at the end, which a pipe or compressed file cannot seek to.
        is_plain = stream is source and isinstance(source, io.BufferedReader) and source.seekable()
        return _binary_table(stream if is_plain else io.BytesIO(stream.read()), format, options)
    sample, pieces = _sampled(utf8_pieces(stream, options))
    format = format or _format_of(sample)
    if format == "json":
        return json_table(as_json_lines(pieces, sample), options)
    for pattern, advice in () if format else _MARKUP.items():
        if re.search(pattern, sample):
            raise CorpusError(
                f"this is {advice} as CSV, or to read each line, pass --format lines."
            )
    if format in (None, "csv"):
        promised = {".csv": ",", ".tsv": "\t", ".tab": "\t"}.get(suffix(name), "," * bool(format))
        dialect = find_dialect(sample, options, promised)
        said_so = options.delimiter or options.header is not None or options.text or options.label
        if format or said_so or holds_a_table(sample, dialect, options):
            check_unambiguous(dialect, sample, options)
            return delimited_table(pieces, dialect, options)
        if options.label is not False and not (options.label_file or options.label_from_name):
            check_untagged(sample)
    return lines_table(pieces, format or "lines", options)


def first_lines(file: Any, options: Options) -> tuple[bool, list[str]]:
    """Whether a file that could be a document holds rows instead, and its first lines."""
    with file.open() as source:
        if _magic(source) in ("parquet", "arrow"):
            return True, []
        try:
            sample = _sampled(utf8_pieces(decompressed(source), options))[0]
        except NotTextError:
            return False, []
    lines = [line.strip() for line in sample.strip().splitlines()]
    is_table = len(lines) > 2 and holds_a_table(sample, find_dialect(sample, options, ""), options)
    return is_table or bool(_format_of(sample)), lines


def documents_table(files: list[Any], options: Options) -> Table:
    keys = ("text", "label", "split", "file")

    def rows() -> Iterator[tuple[Any, ...]]:
        binary = []
        for file in files:
            try:
                with file.open() as stream, blaming(file.name):
                    data = read_whole(utf8_pieces(decompressed(stream), options), "the file")
                    text = data.decode().replace("\r\n", "\n")
                yield text, None if file.is_unlabelled else file.label, file.split, file.name
            except NotTextError:
                binary.append(file.name)
        note_skipped(binary, "that are not text")

    def blocks(_: Roles) -> Iterator[Block]:
        numbers = itertools.count(1)
        for some in in_blocks(rows(), lambda row: len(row[0])):
            columns = map(list, zip(*some, strict=True))
            yield Block(np.fromiter(numbers, int, len(some)), dict(zip(keys, columns, strict=True)))

    return Table([Column(key, key) for key in keys], blocks, "none")


def zip_members(archive: zipfile.ZipFile) -> list[str]:
    """The visible files, if all can be unpacked."""
    methods = (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED, zipfile.ZIP_BZIP2, zipfile.ZIP_LZMA)
    if any(
        i.flag_bits & 1 or i.compress_type not in methods or i.header_offset < 0
        for i in archive.infolist()
    ):
        raise zipfile.BadZipFile("or else it has a password, or an unknown compression")
    names = archive.namelist()
    return [n for n in names if not n.endswith("/") and not any(map(is_clutter, n.split("/")))]


def _magic(stream: Any) -> str | None:
    start = stream.peek(8)
    return next((format for magic, format in _MAGIC.items() if start.startswith(magic)), None)


def _sampled(pieces: Iterator[bytes]) -> tuple[str, Iterator[bytes]]:
    """The first whole lines, and all the pieces again."""
    head = next(pieces)
    end = head.rfind(b"\n", 0, SAMPLE_BYTES) + 1 if len(head) > SAMPLE_BYTES else 0
    return head[: end or SAMPLE_BYTES].decode(errors="replace"), itertools.chain([head], pieces)


def _format_of(sample: str) -> str | None:
    if _JSON_START.match(sample):
        return "json"
    is_tagged = (
        re.search("(?m)^__label__", sample) or sample.count("__label__") > sample.count("\n") / 2
    )
    return "fasttext" if is_tagged else None


def _binary_table(file: Any, format: str, options: Options) -> Table:
    if format == "zip":
        archive = zipfile.ZipFile(file)
        members = zip_members(archive)
        if not {"[Content_Types].xml", "mimetype"} & set(members):
            if len(members) != 1:
                raise CorpusError(f"this archive holds [{shown(members)}]. Unpack it first.")
            return file_table(archive.open(members[0]), members[0], options)
    if format in ("zip", "excel"):
        return workbook_table(file, options)
    if format == "parquet":
        parquet = pyarrow.parquet.ParquetFile(file, buffer_size=1 << 20, pre_buffer=False)
        groups = map(parquet.metadata.row_group, range(parquet.num_row_groups))
        size = max((g.total_byte_size // g.num_rows for g in groups if g.num_rows), default=0)
        head = next(parquet.iter_batches(min(_rows_for(size), SAMPLE_ROWS)), None)
        rows = _rows_for(max(size, head.nbytes // len(head) if head else 0))
        return _arrow_table(head, lambda keys: parquet.iter_batches(rows, columns=keys))
    is_stream = file.read(1) == b"\xff"
    file.seek(0)
    reader = (pa.ipc.open_stream if is_stream else pa.ipc.open_file)(file)
    batches = filter(
        len, reader if is_stream else map(reader.get_batch, range(reader.num_record_batches))
    )
    head = next(batches, None)
    return _arrow_table(head, lambda _: itertools.chain([head], batches))


def _rows_for(row_bytes: int) -> int:
    return 1 + BLOCK_BYTES // max(row_bytes, 64)


def _arrow_table(head: pa.RecordBatch | None, batches: Any) -> Table:
    if not head:
        raise NoRowsError("there are no rows.")

    def sample(cells: pa.Array) -> list[Any]:
        """Python has no value for some dates, and no date is a text or a label."""
        is_dated = re.search(r"\b(timestamp|date\d+|time\d+|duration)\[", str(cells.type))
        if is_dated and pa.types.is_struct(cells.type):
            fields = zip(cells.type, cells.flatten(), strict=True)
            return [{field.name: cell} for field, inner in fields for cell in sample(inner)]
        return [] if is_dated else filled(cells.to_pylist())

    def blocks(roles: Roles) -> Iterator[Block]:
        used, first = {column.key for column in roles.used}, 1
        keys = [key for key in head.schema.names if key in used]
        for batch in batches(keys):
            yield Block(np.arange(first, first + len(batch)), {key: batch[key] for key in keys})
            first += len(batch)

    return Table([Column(k, k, sample(head[k][:SAMPLE_ROWS])) for k in head.schema.names], blocks)
