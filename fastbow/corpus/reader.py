"""`read_corpus`, and the stream of batches underneath it."""

import io
import sys
import unicodedata
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, fields
from gzip import BadGzipFile
from pathlib import Path
from typing import Any, Literal, cast

import pyarrow

from fastbow._support.atomic import StrPath
from fastbow._support.progress import bar
from fastbow.corpus.columns import Table, find_columns, is_empty
from fastbow.corpus.files import FastTextLabels, file_table
from fastbow.corpus.folders import SPLITS, documents_table, folder_contents, split_of
from fastbow.corpus.options import CorpusError, Options, note
from fastbow.corpus.spelling import respelled

_BATCH_CHARACTERS = 1 << 24

Document = tuple[Any, ...]
"""One value for each field of `Corpus`, in order."""


@dataclass(frozen=True, repr=False)
class Corpus:
    """Parallel lists, one item for each document. A list that the data lacks is None.

    `rows` says where each document came from: its row or line number, or its file in a folder.
    """

    texts: list[str]
    rows: list[int | str]
    labels: list[Any] | None = None
    splits: list[str | None] | None = None
    groups: list[Any] | None = None
    times: list[Any] | None = None

    def __len__(self) -> int:
        return len(self.texts)

    def __repr__(self) -> str:
        present = [field.name for field in fields(self) if getattr(self, field.name) is not None]
        return f"<Corpus of {len(self):,} documents with {', '.join(present)}>"

    def take(self, indices: Sequence[int]) -> "Corpus":
        """The documents at these positions."""
        lists: list[Any] = [getattr(self, field.name) for field in fields(self)]
        return Corpus(*[values and [values[i] for i in indices] for values in lists])

    def part(self, split: str) -> "Corpus":
        """The documents of one split: "train", "validation" or "test"."""
        return self.take([i for i, name in enumerate(self.splits or ()) if name == split])


def read_corpus(
    path: StrPath,
    text: str | Sequence[str] | None = None,
    label: str | Literal[False] | None = None,
    *,
    similar_labels: Literal["merge", "keep"] | None = None,
    **options: Any,
) -> Corpus:
    """Read a file, a folder, or standard input ("-").

    Whatever is not given is worked out from the data. Where that could go two ways,
    `CorpusError` names the argument to pass.

    Args:
        text: The text's column, by name in any letter case or by number from "1". Several
            columns are joined with line breaks.
        label: The label's column, or False to read none.
        similar_labels: What to do about labels such as Spam and spam.
        split, group, time: Further columns. `split=False` ignores the data's own split.
        label_separator: Cuts a cell into several labels.
        format: "csv" (any delimiter), "json" (or JSON Lines), "parquet", "excel", "fasttext"
            or "lines".
        encoding, delimiter: Of a text file.
        quotes: Whether quotation marks enclose cells, or are plain text.
        header: The header's row number, or 0 (False) if there is none.
        sheet: A workbook's sheet.
        keep_empty: Keep empty lines and rows of empty cells, as empty texts.
        preferred: Columns to use if the data has them, such as `{"text": ["title", "body"]}`.
    """
    stream = _documents(path, Options(text=text, label=label, **options))
    documents = list(bar("Reading", stream, unit=" texts"))
    if not documents:
        raise CorpusError(f"{path}: there are no rows.")
    corpus = _gathered(documents)
    if corpus.labels:
        given = [label for label in corpus.labels if label is not None]
        if all(isinstance(label, FastTextLabels) and len(label) == 1 for label in given):
            corpus.labels[:] = [label and label[0] for label in corpus.labels]
        corpus.labels[:] = respelled(corpus.labels, corpus.rows, similar_labels)
    empty = [row for row, text in zip(corpus.rows, corpus.texts, strict=True) if not text]
    if empty:
        note(f"Empty texts: {len(empty):,}. The first is in row {empty[0]}.")
    return corpus


def read_batches(path: StrPath, *, batch_size: int = 10_000, **options: Any) -> Iterator[Corpus]:
    """Read in bounded memory: at most `batch_size` documents, or about 16 MB, at a time.

    The options are those of `read_corpus`, less `similar_labels`. fastText labels are always
    lists, since a later line may have several.
    """
    batch: list[Document] = []
    characters = 0
    for document in _documents(path, Options(**options)):
        batch.append(document)
        characters += len(document[0])
        if len(batch) >= batch_size or characters >= _BATCH_CHARACTERS:
            yield _gathered(batch)
            batch, characters = [], 0
    if batch:
        yield _gathered(batch)


def _gathered(documents: list[Document]) -> Corpus:
    texts, rows, *others = map(list, zip(*documents, strict=True))
    return Corpus(texts, rows, *(v if v.count(None) < len(v) else None for v in others))


def _documents(path: StrPath, options: Options) -> Iterator[Document]:
    root = Path(path)
    if str(path) == "-":
        with _blaming("standard input"):
            stream = cast(io.BufferedReader, sys.stdin.buffer)
            yield from _table_documents(file_table(stream, "", options), options)
    elif not root.is_dir():
        yield from _file_documents(root, options)
    else:
        files, are_tables = folder_contents(root)
        if not are_tables:
            with _blaming(root):
                table = documents_table(root, files, options)
                for text, number, *others in _table_documents(table, options):
                    yield text, files[number - 1].as_posix(), *others
            return
        for file in files:
            named_split = None if options.split is False else split_of(file)
            for text, number, label, split, *others in _file_documents(root / file, options):
                yield text, f"{file.as_posix()}:{number}", label, split or named_split, *others


def _file_documents(path: Path, options: Options) -> Iterator[Document]:
    with open(path, "rb") as stream, _blaming(path):
        yield from _table_documents(file_table(stream, path.name, options), options)


@contextmanager
def _blaming(source: object) -> Iterator[None]:
    try:
        yield
    except CorpusError as error:
        raise CorpusError(f"{source}: {error}") from error
    except (BadGzipFile, EOFError, zlib.error, pyarrow.ArrowException) as error:
        raise CorpusError(f"{source} is damaged or cut short: {error}") from error


def _table_documents(table: Table, options: Options) -> Iterator[Document]:
    columns = find_columns(table, options)
    text_at, label_at, split_at, group_at, time_at = columns
    for number, cells in table.rows(columns):
        label = None if label_at is None else _label(cells[label_at], number, options)
        split = None if split_at is None else _split(cells[split_at])
        group = None if group_at is None else _value(cells[group_at])
        time = None if time_at is None else _value(cells[time_at])
        text = cells[text_at[0]]
        if len(text_at) > 1 or type(text) is not str:
            text = "\n".join(filter(None, (_text(cells[i], number) for i in text_at)))
        yield text, number, label, split, group, time


def _label(cell: object, number: int, options: Options) -> Any:
    label = _value(cell)
    if options.label_separator and label is not None and not isinstance(label, list):
        return _value(str(label).split(options.label_separator))
    if isinstance(label, dict) or (
        isinstance(label, list) and any(isinstance(name, list | dict) for name in label)
    ):
        raise CorpusError(f"the label in row {number} is nested: {label!r:.60}")
    return label


def _split(cell: object) -> str | None:
    name = _value(cell)
    return None if name is None else SPLITS.get(str(name).lower(), str(name))


def _text(cell: object, number: int) -> str:
    if isinstance(cell, str):
        return cell
    if isinstance(cell, list | dict):
        raise CorpusError(f"the text in row {number} is not a string: {cell!r:.60}")
    if isinstance(cell, bytes):
        try:
            return cell.decode()
        except UnicodeDecodeError as error:
            raise CorpusError(f"the text in row {number} is not valid UTF-8.") from error
    return "" if is_empty(cell) else str(cell)


def _value(cell: Any) -> Any:
    """A label, or the like, without the differences that nobody can see."""
    if isinstance(cell, str):
        return unicodedata.normalize("NFC", cell.strip()) or None
    if isinstance(cell, list):
        return type(cell)(_value(item) for item in cell if not is_empty(item))
    return None if is_empty(cell) else cell
