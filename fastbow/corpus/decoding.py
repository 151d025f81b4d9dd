"""Bytes to text, a piece at a time."""

import codecs
import gzip
import io
import re
from collections.abc import Iterable, Iterator
from typing import cast

from fastbow._support.extras import require
from fastbow.corpus.options import CorpusError, flag, note

_CHUNK_BYTES = 1 << 20
_EVIDENCE_BYTES = 1 << 16
_GZIP_MAGIC = b"\x1f\x8b"
_BEYOND_ASCII = re.compile(rb"[\0\x80-\xff]")


class NotTextError(CorpusError):
    """The bytes are text in no encoding."""


def decompressed(stream: io.BufferedReader) -> io.BufferedReader:
    if stream.peek(len(_GZIP_MAGIC)).startswith(_GZIP_MAGIC):
        return io.BufferedReader(cast(io.RawIOBase, gzip.GzipFile(fileobj=stream)), _CHUNK_BYTES)
    return stream


def decode(stream: io.BufferedReader, encoding: str | None) -> Iterator[str]:
    """Yield the text of a stream in pieces, without a byte-order mark.

    ASCII says nothing about an encoding, so detection waits for the first other byte. That works
    on a pipe too, and however far down the first accent comes.
    """
    decoder = _decoder(encoding) if encoding else None
    line = 1
    while True:
        chunk = stream.read1(_CHUNK_BYTES)
        if decoder is None and (not chunk.isascii() or b"\0" in chunk):
            chunk += stream.read(_EVIDENCE_BYTES)
            encoding = _detect(chunk)
            decoder = _decoder(encoding)
        try:
            text = decoder.decode(chunk, final=not chunk) if decoder else chunk.decode("ascii")
        except UnicodeError as error:
            line += chunk.count(b"\n", 0, getattr(error, "start", 0))
            raise CorpusError(
                f"line {line} is not valid {encoding}. Name the encoding with {flag('encoding')}."
            ) from error
        yield text.removeprefix("\ufeff") if line == 1 else text
        if not chunk:
            return
        line += text.count("\n")


def split_lines(pieces: Iterable[str]) -> Iterator[str]:
    """Yield lines with their ends: LF, CRLF or CR, and none of Unicode's other separators."""
    unfinished: list[str] = []
    for piece in pieces:
        # A CR at the very end may be the first half of a CRLF.
        cut = max(piece.rfind("\n"), piece.rfind("\r", 0, -1)) + 1
        if cut:
            yield from io.StringIO("".join([*unfinished, piece[:cut]]), newline="")
            unfinished = []
        unfinished.append(piece[cut:])
    yield from io.StringIO("".join(unfinished), newline="")


def _detect(chunk: bytes) -> str:
    chardet = require("chardet", extra="files")
    first = next(_BEYOND_ASCII.finditer(chunk)).start()
    evidence = chunk[chunk.rfind(b"\n", 0, first) + 1 :] if first > _EVIDENCE_BYTES else chunk
    encoding = chardet.detect(
        evidence,
        max_bytes=len(evidence),
        encoding_era=chardet.EncodingEra.MODERN_WEB,
        prefer_superset=True,
    )["encoding"]
    if encoding is None:
        raise NotTextError(
            f"this is not text. If it is, name its encoding with {flag('encoding')}."
        )
    if not encoding.lower().startswith("utf"):
        note(f"Read as {encoding}. If letters look wrong, pass {flag('encoding')}.")
    return encoding


def _decoder(encoding: str) -> codecs.IncrementalDecoder:
    try:
        "".encode(encoding)  # Also refuses codecs that are not for text, such as "zip".
    except LookupError:
        raise CorpusError(f"{encoding!r} is not the name of a text encoding.") from None
    return codecs.getincrementaldecoder(encoding)()
