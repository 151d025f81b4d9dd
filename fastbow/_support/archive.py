"""The saved file: a zip of one JSON header and plain NumPy arrays. See docs/saved-files.md."""

import json
import math
import os
import zipfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any, NamedTuple

import numpy as np

from fastbow._support.atomic import StrPath, replacing
from fastbow.errors import SavedFileError

FORMAT_VERSION = 2
_HEADER = "fastbow.json"
_FROM_WRONG_VALUES = (ValueError, TypeError, LookupError, AttributeError, ArithmeticError)


class State(NamedTuple):
    """All that an object needs to come back: JSON values, and numeric arrays by name."""

    settings: dict[str, Any]
    arrays: Mapping[str, np.ndarray]
    version: int = FORMAT_VERSION  # of the file that it came from


def write(path: StrPath, kind: str, state: State) -> None:
    """Save `state` atomically, marked as a `kind` such as "vectorizer"."""
    # A zip's directory has no checksum, so damage there could hide a member. The header has one.
    header = {
        "kind": kind,
        "version": FORMAT_VERSION,
        "arrays": list(state.arrays),
        "settings": state.settings,
    }
    with replacing(path) as draft, zipfile.ZipFile(draft, "w") as archive:
        archive.writestr(zipfile.ZipInfo(_HEADER), json.dumps(header, indent=1))
        for name, array in state.arrays.items():
            with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                np.lib.format.write_array(member, array, version=(1, 0), allow_pickle=False)


@contextmanager
def reading(path: StrPath, kind: str) -> Iterator[State]:
    """Yield the state in a file. In the block, only what wrong values raise counts as damage."""
    with open(path, "rb") as file, _as_damage(Exception, path, kind):
        with zipfile.ZipFile(file) as archive:
            _refuse_expansion(archive, os.fstat(file.fileno()).st_size)
            header = json.loads(archive.read(_HEADER))
            _check_header(header, path, kind)
            arrays = {name: _read_array(archive, f"{name}.npy") for name in set(header["arrays"])}
        state = State(header["settings"], arrays, header["version"])
    with _as_damage(_FROM_WRONG_VALUES, path, kind):
        yield state


@contextmanager
def _as_damage(errors: Any, path: StrPath, kind: str) -> Iterator[None]:
    try:
        yield
    except (SavedFileError, MemoryError):
        raise
    except errors as error:
        raise SavedFileError(
            f"{path} is damaged or is not a fastbow {kind} file: {error!r}"
        ) from error


def _refuse_expansion(archive: zipfile.ZipFile, file_size: int) -> None:
    # Members are stored uncompressed, so loading never takes more memory than the file's size.
    if sum(member.file_size for member in archive.infolist()) > file_size:
        raise ValueError("its contents would expand beyond the size of the file")


def _check_header(header: dict[str, Any], path: StrPath, kind: str) -> None:
    if header["version"] > FORMAT_VERSION:
        raise SavedFileError(
            f"{path} has format version {header['version']}, and this fastbow reads up to "
            f"{FORMAT_VERSION}. Upgrade fastbow."
        )
    if header["kind"] != kind:
        raise SavedFileError(f"{path} holds a {header['kind']}, not a {kind}.")


def _read_array(archive: zipfile.ZipFile, name: str) -> np.ndarray:
    with archive.open(name) as member:
        np.lib.format.read_magic(member)
        shape, _, dtype = np.lib.format.read_array_header_1_0(member)
        if member.tell() + math.prod(shape) * dtype.itemsize != archive.getinfo(name).file_size:
            raise ValueError(f"{name} does not have the size that it declares")
        member.seek(0)
        return np.lib.format.read_array(member, allow_pickle=False)
