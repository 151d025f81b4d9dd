"""`read_corpus` and `read_batches`: from paths, through tables, to a `Corpus`."""

import itertools
import lzma
import zipfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, nullcontext, suppress
from dataclasses import replace
from typing import Any, Literal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fastbow._support.atomic import StrPath
from fastbow._support.progress import bar
from fastbow.corpus import _cells as cells
from fastbow.corpus._cells import Block, Column, NoRowsError, Roles, Table
from fastbow.corpus._folders import DataFile, data_files, note_skipped
from fastbow.corpus._formats import file_table
from fastbow.corpus._label_checks import checked
from fastbow.corpus._label_files import LABEL_KEY, labels_in, with_labels
from fastbow.corpus._names import SPLITS
from fastbow.corpus._read_options import Options, flag, note, shown
from fastbow.corpus._result import Corpus, Reading, class_counts, counted, joined, sliced
from fastbow.corpus._roles import ColumnError, find_roles, is_number_or_date
from fastbow.corpus._streams import BLOCK_BYTES, NotTextError, decompressed, read_whole, utf8_pieces
from fastbow.errors import CorpusError

_BATCH_BYTES = 2 * BLOCK_BYTES


def read_corpus(
    path: StrPath | Sequence[StrPath],
    text: str | Sequence[str] | None = None,
    label: str | Sequence[str] | Literal[False] | None = None,
    **options: Any,
) -> Corpus:
    """Read a file, a folder, standard input ("-"), or a list of those.

    Whatever is not given is worked out from the data. Where that could go two ways,
    `CorpusError` names the argument to pass.

    Args:
        text: The text's column, by name in any letter case or by number from "1". A dot reaches
            into a record. Several columns are joined with line breaks.
        label: The label's column, or False to read none. Several columns are several labels.
        split, group, time: Further columns. `split=False` ignores the data's own split.
        keep: Columns to return in `fields`, or True for all.
        raw_json: With `keep=True`, return JSON Lines records as written, in `json_lines`.
        saved_columns: An earlier `reading.columns`. Data that has columns must have these.
        label_separator: Cuts a cell into several labels; "" keeps every cell whole.
        label_file: A file of labels: one a line, or a table of ids or file names and labels.
        label_from_name: Take each file's class from its name.
        similar_labels: "merge" or "keep" labels such as Spam and spam.
        format: "csv" (any delimiter), "json" (or JSON Lines), "parquet", "arrow", "excel",
            "fasttext", "label-first", "label-last", "lines" or "documents".
        encoding, delimiter, quote_char, escape_char: Of a text file.
        quotes: Whether quotation marks enclose cells, or are plain text.
        header: The header's row number, or 0 (False) if there is none.
        sheet: A workbook's sheet.
        keep_empty: Keep empty lines and rows of empty cells, as empty texts.
        on_bad_line: A function that is given the bytes of each malformed line, which is then
            left out and counted.
    """
    return read_all(path, Options(text=text, label=label, **options))


def read_all(path: Any, options: Options, keep_texts: Callable[[Any], Any] | None = None) -> Corpus:
    """`read_corpus`. If `keep_texts` takes the texts as they come, the corpus has none."""
    parts, empty = [], []
    with bar("Reading", unit=" texts", unit_scale=True) as progress:
        for part in _parts(path, options):
            empty.append(part.row_array.filter(pc.equal(pc.binary_length(part.text_array), 0)))
            if keep_texts:
                keep_texts(part.text_array)
                part = replace(part, text_array=cells.chunked(pa.nulls(len(part))))
            parts.append(part)
            progress.update(len(part))
    with _blaming(path):
        if not parts:
            raise CorpusError("there are no rows.")
        whole = joined(parts)
        classes = class_counts(whole.labels)
        corpus = checked(whole, classes, options)
    if count := sum(map(len, empty)):
        note(f"Empty texts: {count:,}. The first is in row {next(filter(len, empty))[0]}.")
    return counted(corpus, classes if corpus.labels is whole.labels else None)


def read_batches(
    path: StrPath | Sequence[StrPath], *, batch_size: int = 10_000, **options: Any
) -> Iterator[Corpus]:
    """Read in bounded memory: at most `batch_size` documents, or about 8 MB, at a time.

    The options are those of `read_corpus`. The checks that need all the labels are left out, and
    labels that can be several, such as fastText's, are always lists.
    """
    waiting: list[Corpus] = []
    for part in _parts(path, Options(batch_size=batch_size, **options)):
        waiting.append(part)
        # Kept fields can change their types from one part to the next.
        count, is_alone = sum(map(len, waiting)), options.get("keep")
        if (
            is_alone
            or count >= batch_size
            or sum(p.text_array.nbytes for p in waiting) >= _BATCH_BYTES
        ):
            whole, end = joined(waiting), count if is_alone else count - count % batch_size or count
            for start in range(0, end, batch_size):
                yield counted(sliced(whole, slice(start, start + batch_size)))
            waiting = [sliced(whole, slice(end, None))] * (end < count)
    if waiting:
        yield counted(joined(waiting))


def _parts(path: Any, options: Options) -> Iterator[Corpus]:
    reading = Reading()
    if set_aside := options.on_bad_line:

        def count(line: bytes) -> None:
            reading.bad_lines += 1
            set_aside(line)

        options = replace(options, on_bad_line=count)
    files = data_files(path, options)
    sources = [
        source
        for is_document, run in itertools.groupby(files, lambda file: file.is_document)
        for source in ([list(run)] if is_document else ([file] for file in run))
    ]
    # The training file decides the columns, since a test file may lack some. An empty one cannot.
    with ExitStack() as stack:
        for main in sorted(sources, key=lambda source: source[0].split != "train"):
            with suppress(NoRowsError) if main[0].name else nullcontext():
                first = stack.enter_context(_opened(main, options, reading, None))
                break
        else:
            return
        for source in sources:
            file, like = source[0], reading.columns
            # A table beside the splits is data only if it has their text.
            is_stray = main[0].split and not file.split and not isinstance(path, list)
            asked = replace(options, text=like.get("text")) if is_stray else options
            opening = (
                nullcontext(first) if source is main else _opened(source, asked, reading, like)
            )
            try:
                with opening as (table, roles), _blaming(file if len(source) == 1 else path):
                    yield from _table_parts(source, table, roles, options, reading)
            except NoRowsError:
                note(f"Skipped {file}, which is empty.")
            except ColumnError:
                if not is_stray:
                    raise
                note(f"Skipped {file}, which lacks the columns of the splits.")


@contextmanager
def _opened(
    source: list[DataFile], options: Options, reading: Reading, like: Any
) -> Iterator[tuple[Table, Roles]]:
    """One file's table, or a table of documents, and the columns to take from it."""
    file = source[0]
    has_own = not (file.label_file or (options.label_from_name and not file.is_document))
    asked = options if has_own else replace(options, label=False)
    asked = replace(asked, raw_json=False) if file.partitions else asked  # They are not in it.
    with file.open() as stream:
        with _blaming(file):
            if file.is_document:
                table = _documents_table(source, options)
            else:
                table = _with_partitions(file_table(stream, file.path.name, asked), file.partitions)
            try:
                roles, left_out = find_roles(table, asked, like)
            except ColumnError:
                if like is None or not (file.split == "test" or file.is_unlabelled):
                    raise
                roles, left_out = find_roles(table, replace(options, label=False), like)
        named = {"text": roles.text, "label": roles.label} if table.names != "none" else {}
        names = {role: list(dict.fromkeys(c.name for c in v)) for role, v in named.items() if v}
        if like is None:
            reading.columns, reading.left_out = names, left_out
        elif any(like.get(role) != names[role] for role in names):
            note(f"Read {file} by other columns: {shown([n for v in names.values() for n in v])}.")
        if file.label_file and options.label is not False:
            with _blaming(file.label_file), file.label_file.open() as own:
                plain = Options(encoding=options.encoding, label_file=file.label_file)
                labels = labels_in(file_table(own, file.label_file.path.name, plain), options)
            with _blaming(file):
                table = with_labels(table, *labels)
            roles = roles._replace(label=[Column("label", LABEL_KEY)])
        yield table, roles


def _with_partitions(table: Table, partitions: dict[str, str | None]) -> Table:
    """Folders named key=value are columns that the files do not store."""
    added = {k: v for k, v in partitions.items() if k not in [c.key for c in table.columns]}

    def blocks(roles: Roles) -> Iterator[Block]:
        own = Roles(*([column for column in role if column.key not in added] for role in roles))
        for block in table.blocks(own):
            rows = len(block.numbers)
            more = {key: pa.repeat(pa.scalar(v, pa.string()), rows) for key, v in added.items()}
            yield block._replace(cells=block.cells | more)

    columns = [Column(k, k, [] if is_number_or_date(v) else [v, v]) for k, v in added.items()]
    return table._replace(columns=table.columns + columns, blocks=blocks)


def _documents_table(files: list[DataFile], options: Options) -> Table:
    keys = ("text", "label", "split", "file")

    def blocks(_: Roles) -> Iterator[Block]:
        rows, size, binary = [], 0, []
        for number, file in enumerate(files, 1):
            try:
                with _blaming(file.name), file.open() as stream:
                    data = read_whole(utf8_pieces(decompressed(stream), options), "the file")
                    text = data.decode().replace("\r\n", "\n")
                rows.append(
                    (text, None if file.is_unlabelled else file.label, file.split, file.name)
                )
                size += len(data)
            except NotTextError:
                binary.append(file.name)
            if rows and (size >= BLOCK_BYTES or number == len(files)):
                columns = dict(zip(keys, map(list, zip(*rows, strict=True)), strict=True))
                yield Block(np.arange(number - len(rows), number) + 1, columns)
                rows, size = [], 0
        note_skipped(binary, "that are not text")

    return Table([Column(key, key) for key in keys], blocks, "none")


def _table_parts(
    source: list[DataFile], table: Table, roles: Roles, options: Options, reading: Reading
) -> Iterator[Corpus]:
    file = source[0]
    unseen = [column for column in roles.used if column.depth < 0]
    for block in table.blocks(roles):
        if not (count := len(block.numbers)):
            continue
        unseen = [
            c for c in unseen if all(map(cells.is_empty, cells.as_list(cells.cells_of(block, c))))
        ]
        labels = roles.label and cells.labels_of(block, roles.label, options.label_separator)
        splits = roles.split and cells.values_of(block, roles.split[0], _split)
        rows = pa.array(block.cells["file"] if file.is_document else block.numbers)
        if not file.is_document:
            if options.label is not False:
                labels = [] if file.is_unlabelled else labels or [file.label] * count
            if file.split and options.split is not False:
                splits = [split or file.split for split in splits or [None] * count]
            if file.name:
                rows = pc.binary_join_element_wise(file.name, rows.cast(pa.string()), ":")
        groups, times = (c and cells.values_of(block, c[0]) for c in (roles.group, roles.time))
        yield Corpus(
            cells.texts_of(block, roles.text),
            cells.chunked(rows),
            labels or None,
            splits or None,
            groups or None,
            times or None,
            fields=_fields(block, roles, options) if block.json_lines is None else None,
            json_lines=None if block.json_lines is None else cells.chunked(block.json_lines),
            reading=reading,
        )
    if unseen:
        raise CorpusError(f"no record has {shown([column.name for column in unseen])}.")


def _fields(block: Block, roles: Roles, options: Options) -> pa.Table | None:
    if options.keep is True:
        kept = {key: values for key, values in block.cells.items() if key != LABEL_KEY}
    else:
        kept = {c.name if c.path else c.key: cells.cells_of(block, c) for c in roles.keep}
    return pa.table({name: cells.as_arrow(v) for name, v in kept.items()}) if kept else None


def _split(cell: object) -> str | None:
    name = cells.clean(cell)
    return None if name is None else SPLITS.get(str(name).lower(), str(name))


@contextmanager
def _blaming(source: object) -> Iterator[None]:
    try:
        yield
    except CorpusError as error:
        raise type(error)(f"{source}: {error}") from error
    except UnicodeError as error:
        raise CorpusError(f"{source}: {error}. Name its {flag('encoding')}.") from error
    except RecursionError:
        raise CorpusError(f"{source}: the records are nested too deeply.") from None
    except Exception as error:
        # Each decompressor has an error of its own; an OSError without a number is one of them.
        is_packed = type(error).__name__ in ("ZstdError", "IsalError", "error")
        damaged = (EOFError, OverflowError, lzma.LZMAError, zipfile.BadZipFile, pa.ArrowException)
        if (
            is_packed
            or isinstance(error, damaged)
            or (isinstance(error, OSError) and not error.errno)
        ):
            raise CorpusError(f"{source} is damaged or cut short: {error!s:.200}") from error
        raise
