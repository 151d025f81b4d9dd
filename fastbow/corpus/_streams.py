"""Files to blocks of UTF-8, and those to lines."""

import codecs
import itertools
import re
from collections.abc import Callable, Iterable, Iterator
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
_LEAD_BYTES = 64  # More ASCII before the first other byte would drown it.
_UNICODE = ("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be")
_LIVE_ROWS = 1000  # Who asks for smaller batches wants a pipe's rows as they arrive.


class NotTextError(CorpusError):
    """The bytes are text in no encoding."""


def decompressed(stream: Any) -> Any:
    return require("xopen", extra="files").xopen(stream, "rb", threads=0)


def utf8_pieces(stream: Any, options: Options) -> Iterator[bytes]:
    """The text of a stream, without a byte-order mark. UTF-8 is passed on unchecked."""
    is_live = options.batch_size < _LIVE_ROWS
    read = stream.read1 if is_live else stream.read
    is_sampled = is_live and options.format != "lines"
    head = stream.read(SAMPLE_BYTES) if is_sampled else read(BLOCK_BYTES)
    pieces: Iterator[bytes] = itertools.chain([head], iter(lambda: read(BLOCK_BYTES), b""))
    encoding = options.encoding
    for piece in pieces:
        if not encoding and _is_ascii(piece):  # which says nothing of what follows
            yield piece
            continue
        if not piece.endswith(b"\n"):
            piece += stream.readline(SAMPLE_BYTES)
        encoding = codecs.lookup(encoding or _encoding_of(piece, options)).name
        pieces = itertools.chain([piece], pieces)
        if not encoding.startswith("utf-8"):
            pieces = codecs.iterencode(codecs.iterdecode(pieces, encoding), "utf-8")
        yield next(pieces, b"").removeprefix(codecs.BOM_UTF8)
        yield from pieces
        return


def _is_ascii(data: bytes) -> bool:
    """UTF-16 and ISO-2022 can get by with seven bits too."""
    return data.isascii() and b"\0" not in data and not (b"\x1b" in data and b"\x1b$" in data)


def _encoding_of(piece: bytes, options: Options) -> str:
    chardet = require("chardet", extra="files")
    first = re.search(rb"[\0\x80-\xff]", piece)
    evidence = piece[max(first.start() - _LEAD_BYTES, 0) if first else 0 :]
    encoding = chardet.detect(
        evidence,
        encoding_era=chardet.EncodingEra.MODERN_WEB,
        prefer_superset=True,
        # Where bad lines are expected, a bad byte is one of them, and no sign of a code page.
        include_encodings=_UNICODE if options.on_bad_line else None,
        no_match_encoding="utf-8",
    )["encoding"]
    if not encoding and b"\0" in evidence:
        raise NotTextError(f"this is not text. Unpack an archive, or name its {flag('encoding')}.")
    if not encoding or encoding.lower().startswith("utf"):
        return encoding or "utf-8"
    # One bad byte makes chardet name a code page, which would garble every other letter.
    text = evidence.decode(errors="replace")
    if 0 < 2 * text.count("\ufffd") <= len(text) - len(text.encode("ascii", "ignore")):
        raise CorpusError(
            f"this is mostly UTF-8, but not near {text[: text.index('\ufffd') + 9][-40:]!r}. Mend "
            f"it there, set such lines aside with --bad-lines, or name the {flag('encoding')}."
        )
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


def in_blocks[T](items: Iterable[T], size_of: Callable[[T], int]) -> Iterator[list[T]]:
    block, size = [], 0
    for item in items:
        block.append(item)
        if (size := size + size_of(item)) >= BLOCK_BYTES:
            yield block
            block, size = [], 0
    if block:
        yield block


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
