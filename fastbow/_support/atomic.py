"""Output files and folders that appear whole or not at all."""

import os
import shutil
import tempfile
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

StrPath = str | os.PathLike[str]


def _target(path: StrPath) -> Path:
    target = Path(path).resolve()
    if not target.parent.is_dir():
        raise FileNotFoundError(f"Cannot write {path}: the folder {target.parent} does not exist.")
    return target


def file_target(path: StrPath) -> Path:
    """The full path, if a file can be put there."""
    target = _target(path)
    if os.path.exists(path) and not os.path.isfile(path):  # A pipe's full path leads nowhere.
        raise IsADirectoryError(f"Cannot write {path}: it is a folder or a device.")
    return target


def folder_target(path: StrPath) -> Path:
    """The full path, if a folder can be put there with nothing lost."""
    target = _target(path)
    if target.exists() and (not target.is_dir() or any(target.iterdir())):
        raise FileExistsError(f"{path} exists, and is not an empty folder. Choose a new folder.")
    return target


@contextmanager
def replacing(path: StrPath) -> Iterator[Path]:
    """Yield a temporary path, which takes the place of `path` if the block succeeds."""
    target = file_target(path)
    draft = target.with_name(f".{uuid.uuid4().hex}{target.suffix}")
    try:
        yield draft
        with draft.open("rb+") as file:
            os.fsync(file.fileno())
        if target.exists():
            shutil.copymode(target, draft)
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)


@contextmanager
def new_folder(path: StrPath) -> Iterator[Path]:
    """Yield a temporary folder, which becomes `path` if the block succeeds."""
    target = folder_target(path)
    draft = target.with_name(f".{target.name}.{uuid.uuid4().hex}")
    draft.mkdir()
    try:
        yield draft
        if target.exists():
            target.rmdir()  # Windows cannot rename onto a folder; this fails if it has been filled
        draft.rename(target)
    finally:
        shutil.rmtree(draft, ignore_errors=True)


@contextmanager
def naming_the_temporary_folder(what: str) -> Iterator[None]:
    """Say where a write failed, and what to do. A nameless file's own error says neither."""
    try:
        yield
    except OSError as error:
        raise OSError(
            error.errno,
            f"{what} could not be written to the temporary folder {tempfile.gettempdir()}: "
            f"{error.strerror}. Free space there, set TMPDIR to another folder, or raise "
            "memory_limit.",
        ) from error
