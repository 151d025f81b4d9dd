"""The files of a path as parts of one corpus, a block of rows at a time."""

import itertools
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from fastbow.corpus import _cells as cells
from fastbow.corpus._cells import Block, Column, NoRowsError, Roles, Table
from fastbow.corpus._folders import DataFile, data_files
from fastbow.corpus._formats import documents_table, file_table
from fastbow.corpus._label_files import LabelFile
from fastbow.corpus._names import SPLITS
from fastbow.corpus._read_options import Options, blaming, note, shown
from fastbow.corpus._result import Corpus, Reading
from fastbow.corpus._roles import ColumnError, find_roles, is_number_or_date
from fastbow.errors import CorpusError


def parts_of(path: Any, options: Options) -> Iterator[Corpus]:
    reading = Reading()
    if set_aside := options.on_bad_line:

        def count(line: bytes) -> None:
            reading.bad_lines += 1
            set_aside(line)

        options = replace(options, on_bad_line=count)
    files = data_files(path, options)
    # A test file may lack columns, so the training file chooses them, wherever it comes.
    training = [file for file in files if file.split == "train" and not file.is_document]
    for file in training if training[:1] != files[:1] else ():
        peeking = replace(options, on_bad_line=set_aside and len)  # Bad lines count just once.
        with suppress(NoRowsError), file.open() as stream, blaming(file):
            _choose(file, file_table(stream, file.path.name, peeking), options, reading)
            break
    for is_document, run in itertools.groupby(files, lambda file: file.is_document):
        if is_document:
            with blaming(path):
                first, *others = run
                yield from _parts(
                    first, documents_table([first, *others], options), options, reading
                )
            continue
        for file in run:
            # A table beside the splits is data only if it has their text.
            is_stray = training and not file.split and not isinstance(path, list)
            asked = replace(options, text=reading.columns.get("text")) if is_stray else options
            asked = replace(asked, raw_json=False) if file.partitions else asked  # not in records
            try:
                with file.open() as stream, blaming(file):
                    yield from _parts(
                        file, file_table(stream, file.path.name, asked), asked, reading
                    )
            except (NoRowsError, ColumnError) as error:
                if not (file.name if isinstance(error, NoRowsError) else is_stray):
                    raise
                note(f"Skipped {str(error).partition('. ')[0].rstrip('.')}.")


def _choose(file: DataFile, table: Table, options: Options, reading: Reading) -> Roles:
    """The columns to take. The first table's go into `reading`, and later ones follow them."""
    # Folders named key=value are columns that the files do not store.
    added = [Column(k, k, [] if is_number_or_date(v) else [v, v]) for k, v in _added(file, table)]
    table, like = table._replace(columns=table.columns + added), reading.columns
    unlabelled = replace(options, label=False)
    has_labels = not (file.label_file or (options.label_from_name and not file.is_document))
    try:
        roles, left_out = find_roles(table, options if has_labels else unlabelled, like)
    except ColumnError:
        if not (like and (file.split == "test" or file.is_unlabelled)):
            raise
        roles, left_out = find_roles(table, unlabelled, like)
    named = {"text": roles.text, "label": roles.label} if table.names != "none" else {}
    names = {role: list(dict.fromkeys(c.name for c in v)) for role, v in named.items() if v}
    if not like:
        reading.columns, reading.left_out = names, left_out
    elif any(like.get(role) != names[role] for role in names):
        note(f"Read {file} by other columns: {shown([n for v in names.values() for n in v])}.")
    return roles


def _added(file: DataFile, table: Table) -> list[tuple[str, str | None]]:
    own = {column.key for column in table.columns}
    return [(key, value) for key, value in file.partitions.items() if key not in own]


def _parts(file: DataFile, table: Table, options: Options, reading: Reading) -> Iterator[Corpus]:
    roles = _choose(file, table, options, reading)
    blocks: Iterator[tuple[Block, Any]] = zip(table.blocks(roles), itertools.repeat(None))
    if file.label_file and options.label is not False:
        with blaming(file.label_file), file.label_file.open() as stream:
            plain = Options(encoding=options.encoding, label_file=file.label_file)
            label_file = LabelFile(file_table(stream, file.label_file.path.name, plain), options)
        blocks = label_file.beside(table, roles)
    unseen = [column for column in roles.used if column.is_unseen]
    for block, labels in blocks:
        if not (count := len(block.numbers)):
            continue
        for key, value in _added(file, table):
            block.cells[key] = pa.repeat(pa.scalar(value, pa.string()), count)
        unseen = [c for c in unseen if all(cells.values_of(block, c, cells.is_empty))]
        if roles.label:
            labels = cells.labels_of(block, roles.label, options)
        splits: Any = roles.split and cells.values_of(block, roles.split[0], _split)
        rows = pa.array(block.cells["file"] if file.is_document else block.numbers)
        if not file.is_document:  # A table's place may say what its columns do not.
            if file.is_unlabelled or (file.label and options.label is not False):
                labels = None if file.is_unlabelled else labels or [file.label] * count
            if file.split and options.split is not False:
                splits = [split or file.split for split in splits or [None] * count]
            if file.name:
                rows = pc.binary_join_element_wise(file.name, rows.cast(pa.string()), ":")
        yield Corpus(
            text_array=cells.texts_of(block, roles.text),
            row_array=cells.chunked(rows),
            labels=labels if labels and any(label is not None for label in labels) else None,
            splits=splits if splits and any(splits) else None,
            groups=cells.values_of(block, roles.group[0]) if roles.group else None,
            times=cells.values_of(block, roles.time[0]) if roles.time else None,
            fields=_fields(block, roles, options) if block.json_lines is None else None,
            json_lines=block.json_lines and cells.chunked(block.json_lines),
            reading=reading,
        )
    if unseen:
        raise CorpusError(f"no record has {shown([column.name for column in unseen])}.")


def _fields(block: Block, roles: Roles, options: Options) -> pa.Table | None:
    named = {c.name if c.path else c.key: cells.cells_of(block, c) for c in roles.keep}
    kept = block.cells if options.keep is True else named
    return pa.table({name: cells.as_arrow(v) for name, v in kept.items()}) if kept else None


def _split(cell: object) -> str | None:
    name = cells.clean(cell)
    return None if name is None else SPLITS.get(str(name).lower(), str(name))
