"""A block of documents, as kernels read them: the address and size of each."""

import ctypes
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from fastbow._support.allocation import allocate
from fastbow._support.limits import MAX_DOCUMENT_BYTES
from fastbow.kernels.layout import SLACK
from fastbow.kernels.locate import WORK_BYTES, encode_strings, locate_strings
from fastbow.kernels.steps import ROW_COST

_SMALL_BYTES = 2**18
_JOBS_FOR_EACH_THREAD = 4


class Documents(NamedTuple):
    spans: np.ndarray  # int64, (texts, 2): address and size
    size: int
    owner: Any  # keeps the addresses alive
    token_ends: np.ndarray | None = None  # if each span is a token: where each document's end

    @property
    def rows(self) -> int:
        return len(self.spans if self.token_ends is None else self.token_ends)

    @property
    def cost(self) -> int:
        return self.size + ROW_COST * self.rows

    def __reduce__(self) -> tuple[Any, ...]:
        """Addresses mean nothing in another process, so the texts travel."""
        return locate, (tuple(self.read_all()), 0, self.token_ends)

    def read(self, index: int) -> bytes:
        return ctypes.string_at(*self.spans[index].tolist())

    def read_all(self) -> list[bytes]:
        return [ctypes.string_at(address, size) for address, size in self.spans.tolist()]

    def replace(self, indices: Sequence[int], texts: Sequence[str | bytes]) -> "Documents":
        new = locate(tuple(texts))
        spans = self.spans.copy()
        spans[indices] = new.spans
        return Documents(spans, int(spans[:, 1].sum()), (self.owner, new.owner), self.token_ends)

    def slice(self, first: int, last: int) -> "Documents":
        token_ends = self.token_ends
        if token_ends is not None:
            start = token_ends[first - 1] if first else 0
            token_ends, first, last = token_ends[first:last] - start, start, token_ends[last - 1]
        spans = self.spans[first:last]
        return Documents(spans, int(spans[:, 1].sum()), self.owner, token_ends)

    def take(self, rows: Any) -> "Documents":
        """The whole texts at an array or slice of rows."""
        spans = np.ascontiguousarray(self.spans[rows])
        return Documents(spans, int(spans[:, 1].sum()), self.owner)

    def cut(self, block_bytes: int, first_row: int = 0) -> list["Documents"]:
        """Blocks that cost about `block_bytes`, refusing documents past the limit."""
        if 2 * self.cost <= 3 * block_bytes:
            return [self]
        totals = np.concatenate([[0], self.spans[:, 1].cumsum()])
        sizes = np.diff(totals if self.token_ends is None else totals[np.r_[0, self.token_ends]])
        if sizes.max() > MAX_DOCUMENT_BYTES:
            raise ValueError(
                f"Row {first_row + sizes.argmax()} has {sizes.max():,} bytes, and the limit for "
                f"one document is {MAX_DOCUMENT_BYTES:,}. Split it into several."
            )
        numbers = (sizes + ROW_COST).cumsum() // block_bytes
        edges = [0, *(np.flatnonzero(np.diff(numbers)) + 1).tolist(), len(sizes)]
        return list(map(self.slice, edges, edges[1:]))


def locate(
    texts: tuple[Any, ...],
    first_row: int = 0,
    token_ends: np.ndarray | None = None,
    fill_missing: bool = False,
) -> Documents:
    """Point at Python strings. `first_row` is for error messages."""
    spans = np.empty((len(texts), 2), np.int64)
    size, room = locate_strings(id(texts), spans)
    encoded = None
    if room:
        encoded = allocate(WORK_BYTES + room + SLACK, np.uint8)
        written = encode_strings(spans, encoded)
        size = written if written < 0 else size + written
    if size < 0 and fill_missing:
        filled = ["" if type(text) is not str and is_missing(text) else text for text in texts]
        return locate(tuple(filled), first_row, token_ends)
    if size < 0:
        raise not_text(texts[~size], first_row + row_of(~size, token_ends))
    return Documents(spans, size, (texts, encoded), token_ends)


def concatenate(parts: Sequence[Documents]) -> Documents:
    """Blocks of whole texts as one."""
    if len(parts) == 1:
        return parts[0]
    spans = np.concatenate([np.empty((0, 2), np.int64), *(part.spans for part in parts)])
    return Documents(spans, sum(part.size for part in parts), [part.owner for part in parts])


def only_block(blocks: Iterable[Documents], most_bytes: int = _SMALL_BYTES) -> Documents | None:
    """The block, if it is known to be the only one and too small to be worth threads."""
    is_alone = type(blocks) is list and len(blocks) == 1
    return blocks[0] if is_alone and blocks[0].size <= most_bytes else None  # type: ignore[index]


def as_jobs(blocks: Iterable[Documents], threads: int, least_bytes: int) -> Iterator[Documents]:
    """Cut the first and last blocks finer, so that all threads start soon and finish together."""
    blocks = iter(blocks)
    if threads == 1:
        yield from blocks
        return
    for first in blocks:
        yield from first.cut(max(first.cost // (_JOBS_FOR_EACH_THREAD * threads), least_bytes))
        break
    held: deque[Documents] = deque()
    for block in blocks:
        held.append(block)
        if len(held) >= threads:
            yield held.popleft()
    while held:
        left = sum(block.cost for block in held)
        yield from held.popleft().cut(max(left // (_JOBS_FOR_EACH_THREAD * threads), least_bytes))


def in_batches(blocks: Iterable[Documents], batch_size: int) -> Iterator[list[Documents]]:
    """Regroup blocks into lists of `batch_size` rows; the last may have fewer."""
    batch, room = [], batch_size
    for block in blocks:
        first = 0
        while first < block.rows:
            last = min(first + room, block.rows)
            batch.append(block.slice(first, last))
            room, first = room - (last - first), last
            if not room:
                yield batch
                batch, room = [], batch_size
    if batch:
        yield batch


def spans_between(address: int, offsets: np.ndarray) -> np.ndarray:
    """The spans of texts that lie end to end."""
    spans = np.empty((len(offsets) - 1, 2), np.int64)
    np.add(offsets[:-1], address, out=spans[:, 0], dtype=np.int64)
    np.subtract(offsets[1:], offsets[:-1], out=spans[:, 1])
    return spans


def row_of(span: int, token_ends: np.ndarray | None) -> int:
    return span if token_ends is None else int(np.searchsorted(token_ends, span, "right"))


def is_missing(value: Any) -> bool:
    is_nan = isinstance(value, float | np.floating) and value != value
    return value is None or is_nan or type(value).__name__ in ("NAType", "NaTType")


def not_text(value: Any, row: int) -> Exception:
    """The error for a value that stands where a text should."""
    if isinstance(value, str):
        return ValueError(
            f"Row {row} has a lone surrogate, which is not valid Unicode. "
            'Mend it with text.encode("utf-8", "replace").decode().'
        )
    if is_missing(value):
        return ValueError(
            f'Row {row} is missing ({value}). Drop such rows, or fill them with "": '
            'series.fillna("") in pandas, series.fill_null("") in Polars and Arrow, '
            'or missing="empty" in a Vectorizer.'
        )
    mend = "Convert it with str(), or check that this is the text column."
    if isinstance(value, list | tuple | np.ndarray):
        mend = 'For lists of words, use fastbow.Tokenizer(split="tokenized").'
    return TypeError(f"Row {row} is of type {type(value).__name__}, not str or bytes. {mend}")
