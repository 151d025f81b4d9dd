"""Files to blocks of UTF-8, and those to lines."""

import codecs
import itertools
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fastbow._support import limits
from fastbow._support.extras import require
from fastbow.corpus._read_options import Options, flag, note
from fastbow.errors import CorpusError

BLOCK_BYTES = 1 << 22
SAMPLE_BYTES = 1 << 17
_UNICODE = ("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be")
_LIVE_ROWS = 1000  # Who asks for smaller batches wants a pipe's rows as they arrive.


class NotTextError(CorpusError):
    """The bytes are text in no encoding."""


def decompressed(stream: Any) -> Any:
    return require("xopen", extra="files").xopen(stream, "rb", threads=0)


def utf8_pieces(stream: Any, options: Options) -> Iterator[bytes]:
    """The text of a stream, without a byte-order mark. UTF-8 is passed on unchecked."""
    is_live = options.batch_size < _LIVE_ROWS
    read = stream.read1 if is_live else stream.read
    head = (read if options.format == "lines" else stream.read)(
        SAMPLE_BYTES if is_live else BLOCK_BYTES
    )
    encoding = codecs.lookup(options.encoding or _encoding_of(head, options)).name
    pieces: Iterator[bytes] = itertools.chain([head], iter(lambda: read(BLOCK_BYTES), b""))
    if encoding not in ("utf-8", "utf-8-sig"):
        pieces = codecs.iterencode(codecs.iterdecode(pieces, encoding), "utf-8")
    return itertools.chain([next(pieces, b"").removeprefix(codecs.BOM_UTF8)], pieces)


def _encoding_of(head: bytes, options: Options) -> str:
    chardet = require("chardet", extra="files")
    found = chardet.detect(
        head,
        max_bytes=BLOCK_BYTES,
        encoding_era=chardet.EncodingEra.MODERN_WEB,
        prefer_superset=False,
        # Where bad lines are expected, a bad byte is one of them, and no sign of a code page.
        include_encodings=_UNICODE if options.on_bad_line else None,
        no_match_encoding="utf-8",
    )
    encoding = found["encoding"] or "ascii"
    if not found["encoding"] and b"\0" in head:
        raise NotTextError(f"this is not text. Unpack an archive, or name its {flag('encoding')}.")
    if encoding == "ascii" or (encoding.startswith("Windows") and head.isascii()):
        return "utf-8"  # for what follows the head
    if not encoding.lower().startswith("utf"):
        note(f"Read as {encoding}. If letters look wrong, pass {flag('encoding')}.")
    return encoding


def check_size(size: int, what: str) -> None:
    if size > limits.MAX_DOCUMENT_BYTES:
        raise CorpusError(f"{what} is past the limit of {limits.MAX_DOCUMENT_BYTES:,} bytes.")


def read_whole(pieces: Iterable[bytes], what: str) -> bytearray:
    whole = bytearray()
    for piece in pieces:
        whole += piece
        check_size(len(whole), what)
    return whole


def whole_lines(pieces: Iterable[bytes]) -> Iterator[bytes]:
    """Cut the pieces anew, after LF, CRLF or CR. Unicode's other separators are text."""
    unfinished: list[Any] = []
    size = 0
    for piece in pieces:
        # A CR at the very end may be the first half of a CRLF.
        cut = max(cut := piece.rfind(b"\n") + 1, piece.rfind(b"\r", cut, -1) + 1)
        if cut:
            yield b"".join([*unfinished, memoryview(piece)[:cut]])
            unfinished, size = [], 0
        unfinished.append(piece[cut:])
        size += len(piece) - cut
        check_size(size, "a line")
    if size:
        yield b"".join(unfinished)


def arrow_stream(block: Any) -> pa.BufferReader:
    """A copy: to let go of Python's memory, Arrow's threads would take the GIL at any time."""
    copy = pa.allocate_buffer(len(block))
    memoryview(copy).cast("B")[:] = block
    return pa.BufferReader(copy)


def not_utf8(place: str) -> str:
    return f"{place} is not valid utf-8. Name the file's {flag('encoding')}."


def numbered_lines(
    pieces: Iterable[bytes], options: Options, keep_empty: bool
) -> Iterator[tuple[np.ndarray, pa.Array, bytes]]:
    """For each block, the numbers of its lines, the lines without outer spaces, and its bytes."""
    first = 1
    for block in whole_lines(pieces):
        if b"\r" in block:
            block = block.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
        ends = np.flatnonzero(np.frombuffer(block, np.uint8)[:-1] == ord("\n")) + 1
        buffers = map(pa.py_buffer, (np.concatenate([[0], ends, [len(block)]]), block))
        lines = pa.LargeStringArray.from_buffers(len(ends) + 1, *buffers)
        numbers = np.arange(first, first + len(lines))
        first += len(lines)
        try:
            lines.validate(full=True)
        except pa.ArrowInvalid:
            raw = enumerate(block.splitlines(keepends=True))
            valid = [i for i, line in raw if _is_utf8(line, numbers[i], options)]
            numbers, lines = numbers[valid], lines.take(pa.array(valid, pa.int64()))
        lines = pc.utf8_trim_whitespace(lines)
        filled = pc.binary_length(lines).to_numpy() > 0
        if not (keep_empty or filled.all()):
            numbers, lines = numbers[filled], lines.filter(filled)
        yield numbers, lines, block


def _is_utf8(line: bytes, number: int, options: Options) -> bool:
    with suppress(UnicodeDecodeError):
        return bool(line.decode())
    options.reject(line, not_utf8(f"line {number}"))
    return False
