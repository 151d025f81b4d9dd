"""Turn the containers that users pass into blocks of documents."""

import itertools
import sys
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from fastbow._input.documents import Documents, concatenate, is_missing, locate, not_text
from fastbow._input.terms import Terms

if TYPE_CHECKING:
    import pyarrow as pa

Texts = Iterable[Any]
"""`str` or `bytes` in any iterable, NumPy array, Series or Arrow array; or an iterable of those."""

_FIRST_SLICE_ROWS, _MOST_AT_ONCE = 128, 4096
_LARGE_BLOCK_BYTES = 2**24
_FEW_ROWS, _FEW_BYTES = 64, 2**13
_SEQUENCES, _TEXT_TYPES = (list, tuple), (str, bytes)
_NOTHING = object()


def _is_arrow(texts: Any) -> bool:
    return hasattr(texts, "__arrow_c_array__") or hasattr(texts, "__arrow_c_stream__")


def _is_pandas(texts: Any) -> bool:
    pandas = sys.modules.get("pandas")
    return pandas is not None and isinstance(texts, (pandas.Series, pandas.Index))


def _is_column(texts: Any) -> bool:
    return _is_pandas(texts) or isinstance(texts, np.ndarray) or _is_arrow(texts)


def count_in_memory(texts: Texts) -> int | None:
    """The number of texts in a container that holds them all; None for a stream."""
    if isinstance(texts, Documents):
        return texts.rows
    if isinstance(texts, list | tuple):
        return None if texts and not isinstance(texts[0], str | bytes | list) else len(texts)
    return len(texts) if _is_column(texts) and getattr(texts, "shape", 1) else None  # type: ignore[arg-type]


class Reading(NamedTuple):
    part_bytes: int  # about how much to read at a time
    tokenized: bool = False  # documents are lists of words
    fill_missing: bool = False  # None, NaN and null are empty documents


def blocks(texts: Texts, reading: Reading) -> Iterable[Documents]:
    """Read `texts` in parts: lazily, unless they are few."""
    block_bytes, tokenized, fill_missing = reading
    if type(texts) is Documents:
        return texts.cut(block_bytes) if texts.rows else []
    if tokenized:
        return _read_lazily(unwrapped(texts), reading)
    few: Any = texts
    if type(texts) not in _SEQUENCES:
        texts = unwrapped(texts)
        few = _listed_if_few(texts)
    rows = len(few)
    few_texts = 0 < rows <= _MOST_AT_ONCE and isinstance(few[0], _TEXT_TYPES)
    if few_texts and (rows <= _FIRST_SLICE_ROWS or rows * len(few[0]) <= block_bytes):
        return locate(tuple(few), 0, None, fill_missing).cut(block_bytes)
    return _read_lazily(texts, reading)


def _read_lazily(texts: Texts, reading: Reading) -> Iterator[Documents]:
    row = 0
    for column in _columns(texts, reading.tokenized):
        for documents in _slices(column, row, reading):
            yield from documents.cut(reading.part_bytes, row)
            row += documents.rows


def _listed_if_few(column: Any) -> Sequence[Any]:
    """The items of a short column, for which making strings is the quickest way in; else none."""
    if type(column) is np.ndarray:
        most = _MOST_AT_ONCE if column.dtype == object else _FEW_ROWS  # else strings must be made
        return column.tolist() if column.ndim == 1 and len(column) <= most else ()
    arrow = sys.modules.get("pyarrow")
    if arrow and isinstance(column, (arrow.Array, arrow.ChunkedArray)) and len(column) <= _FEW_ROWS:
        try:
            column.validate()
            if column.get_total_buffer_size() <= _FEW_BYTES or column.nbytes <= _FEW_BYTES:
                column.validate(full=True)
                return column.to_pylist()
        except arrow.ArrowException:  # not UTF-8, which kernels accept; or for them to refuse
            pass
    return ()


def unwrapped(column: Any) -> Any:
    """The Arrow or NumPy array behind a pandas column; anything else as it is."""
    if not _is_pandas(column):
        return column
    in_arrow = getattr(column.dtype, "storage", None) == "pyarrow"
    return column.array.__arrow_array__() if in_arrow else column.to_numpy(object)


def items_of(column: Any) -> list[Any]:
    """`list(column)`, but with Python's values in place of Arrow's scalars."""
    return column.to_pylist() if hasattr(column, "to_pylist") else list(column)


def located(texts: Texts) -> Documents:
    """Point at all of `texts` where they lie, with the same checks as `blocks`."""
    return concatenate(list(blocks(texts, Reading(_LARGE_BLOCK_BYTES))))


def as_arrow(texts: Texts) -> "pa.LargeBinaryArray":
    """Copy `texts` into one Arrow array, with the same checks as `blocks`."""
    return Terms.copy_of(located(texts)).to_arrow()


def _columns(texts: Any, tokenized: bool) -> Iterable[Any]:
    """`texts` itself, or its items if they are batches."""
    if type(texts) is list and texts and type(texts[0]) is str:
        return (texts,)
    _check_container(texts)
    if _is_column(texts):
        return (texts,)
    items = iter(texts)
    first = next(items, _NOTHING)
    if first is _NOTHING:
        return ()
    items = itertools.chain([first], items)
    if isinstance(first, np.ndarray) and not tokenized:
        # Batches from tf.data are often too small to be blocks.
        return (itertools.chain.from_iterable(_check_container(batch).tolist() for batch in items),)
    if _is_arrow(first) if tokenized else _is_column(first):
        return map(_check_container, items)
    return (items,)


def _check_container(texts: Any) -> Any:
    kind = type(texts).__name__
    if isinstance(texts, str | bytes):
        raise TypeError(f"Expected many texts, not one {kind}. Put it in a list: [text].")
    if isinstance(texts, Mapping) or hasattr(type(texts), "columns"):
        raise TypeError(f'Expected one column of texts, not a {kind}. Pick it: data["text"].')
    if isinstance(texts, np.ndarray) and texts.ndim != 1:
        raise TypeError(f"Expected a flat array of texts, not shape {texts.shape}. Use ravel().")
    if not (_is_arrow(texts) or isinstance(texts, Iterable)):
        raise TypeError(f"Expected a list, column or iterator of texts, not {kind}.")
    return texts


def _slices(column: Any, row: int, reading: Reading) -> Iterator[Documents]:
    if _is_arrow(column := unwrapped(column)):
        from fastbow._input.arrow import arrow_slices

        return arrow_slices(column, row, reading.tokenized, reading.fill_missing)
    return _python_slices(column, row, reading)


def _python_slices(texts: Any, row: int, reading: Reading) -> Iterator[Documents]:
    # An iterator may make huge texts on demand, so it starts with one.
    wanted = _FIRST_SLICE_ROWS if isinstance(texts, list | np.ndarray) else 1
    iterator = iter(texts)
    taken = 0
    while True:
        if isinstance(texts, np.ndarray):
            items = tuple(texts[taken : taken + wanted].tolist())
        elif type(texts) is list:  # a slice fetches many strings from memory at once
            items = tuple(texts[taken : taken + wanted])
        else:
            items = tuple(itertools.islice(iterator, wanted))
        if not items:
            return
        find = locate_tokens if reading.tokenized else locate
        documents = find(items, row + taken, fill_missing=reading.fill_missing)
        yield documents
        if len(items) < wanted:
            return
        taken += wanted
        wanted = max(1, min(8 * wanted, wanted * reading.part_bytes // documents.cost))


def locate_tokens(
    rows: tuple[Any, ...], first_row: int = 0, fill_missing: bool = False
) -> Documents:
    """Point at documents that are lists of words."""
    if fill_missing:
        rows = tuple(() if is_missing(row) else row for row in rows)
    for number, row in enumerate(rows, first_row):
        if isinstance(row, str | bytes):
            raise TypeError(
                f'Row {number} is one text, but split="tokenized" takes lists of words.'
            )
        if not isinstance(row, list | tuple | np.ndarray):
            raise not_text(row, number)
    token_ends = np.fromiter(map(len, rows), np.int64, len(rows)).cumsum()
    return locate(tuple(itertools.chain.from_iterable(rows)), first_row, token_ends, fill_missing)
