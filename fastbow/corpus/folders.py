"""Folders: one file a document, or one table for each split."""

import os
import re
from collections.abc import Iterator
from pathlib import Path

from fastbow.corpus.columns import Columns, Row, Table
from fastbow.corpus.decoding import NotTextError, decode, decompressed
from fastbow.corpus.files import TABLE_SUFFIXES, suffix
from fastbow.corpus.options import CorpusError, Options, note

SPLITS = {
    **dict.fromkeys(["train", "training"], "train"),
    **dict.fromkeys(["validation", "valid", "val", "dev"], "validation"),
    **dict.fromkeys(["test", "testing"], "test"),
}
_CLUTTER = {"__macosx", "__pycache__", "_success", "desktop.ini", "thumbs.db"}


def folder_contents(root: Path) -> tuple[list[Path], bool]:
    """The files that hold the data, in order, and whether they are tables or documents."""
    files = list(_visible_files(root))
    tables = [file for file in files if suffix(file.name) in TABLE_SUFFIXES]
    top = {file.parts[0] for file in files if len(file.parts) > 1}
    split_depth = 1 if any(name.lower() in SPLITS for name in top) else 0
    documents = sorted(set(files) - set(tables))
    if split_depth:
        documents = [file for file in documents if file.parts[0].lower() in SPLITS]
    in_classes = [file for file in documents if len(file.parts) > split_depth + 1]
    are_tables = bool(tables) and not in_classes
    if are_tables:
        kept = tables
    elif in_classes:
        # A split with no class folders, as competitions give out, holds unlabelled documents.
        labelled = {file.parts[:split_depth] for file in in_classes}
        kept = in_classes + [file for file in documents if file.parts[:split_depth] not in labelled]
    else:
        kept = documents
    if not kept:
        raise CorpusError(f"{root}: there are no files to read.")
    _note_skipped(sorted(set(files) - set(kept)), "that lie outside the data")
    return kept, are_tables


def split_of(table_file: Path) -> str | None:
    """The split that a path such as `train.csv` or `test/part-0.parquet` names."""
    words = re.split(r"[^a-z]+", str(table_file).lower())
    return next((SPLITS[word] for word in words if word in SPLITS), None)


def documents_table(root: Path, files: list[Path], options: Options) -> Table:
    def rows(_: Columns) -> Iterator[Row]:
        binary = []
        for number, file in enumerate(files, 1):
            folders = list(file.parts[:-1])
            split = folders.pop(0) if folders and folders[0].lower() in SPLITS else None
            try:
                with open(root / file, "rb") as stream:
                    text = "".join(decode(decompressed(stream), options.encoding))
            except NotTextError:
                binary.append(file)
                continue
            except CorpusError as error:
                raise CorpusError(f"{file}: {error}") from error
            label = folders[0] if folders else None
            yield number, [text.replace("\r\n", "\n"), label, split, file.as_posix()]
        _note_skipped(binary, "that are not text")

    return Table(["text", "label", "split", "file"], [], rows)


def _visible_files(root: Path) -> Iterator[Path]:
    def visible(names: list[str]) -> list[str]:
        return sorted(
            n for n in names if not n.startswith((".", "~$")) and n.lower() not in _CLUTTER
        )

    def fail(error: OSError) -> None:
        raise error

    seen = set()
    for folder, subfolders, names in os.walk(root, onerror=fail, followlinks=True):
        if (real := os.path.realpath(folder)) in seen:
            subfolders.clear()
            continue
        seen.add(real)
        subfolders[:] = visible(subfolders)
        relative = Path(folder).relative_to(root)
        yield from (relative / name for name in visible(names))


def _note_skipped(files: list[Path], reason: str) -> None:
    if files:
        note(f"Skipped {len(files):,} files {reason}, such as {files[0].as_posix()!r}.")
