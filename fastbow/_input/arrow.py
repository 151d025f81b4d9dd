"""Point at the texts of Arrow arrays, without copying them."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pyarrow as pa

from fastbow._input.documents import Documents, not_text, row_of, spans_between

_SLICE_ROWS = 2**15
_INLINE_VIEW_BYTES = 12
_MISSING = -1

# Kernels take any bytes, so strings are read as binary, whose validation skips the UTF-8 check.
_AS_BINARY = {
    pa.string(): pa.binary(),
    pa.large_string(): pa.large_binary(),
    pa.string_view(): pa.binary_view(),
}
_OFFSET_TYPES = {pa.binary(): np.int32, pa.large_binary(): np.int64}


def arrow_slices(
    texts: Any, first_row: int, tokenized: bool, fill_missing: bool
) -> Iterator[Documents]:
    """Take anything with Arrow's PyCapsule interface."""
    if not isinstance(texts, pa.Array | pa.ChunkedArray):
        texts = pa.chunked_array(texts) if hasattr(texts, "__arrow_c_stream__") else pa.array(texts)
    for chunk in getattr(texts, "chunks", [texts]):
        try:
            chunk.validate()
            for start in range(0, len(chunk), _SLICE_ROWS):
                part = chunk.slice(start, _SLICE_ROWS)
                yield _locate(part, first_row + start, tokenized, fill_missing)
        except (pa.ArrowInvalid, pa.ArrowIndexError) as error:
            raise ValueError(
                f"The Arrow array that starts at row {first_row} is malformed: {error}"
            ) from error
        first_row += len(chunk)


def _locate(array: pa.Array, first_row: int, tokenized: bool, fill_missing: bool) -> Documents:
    token_ends = None
    if tokenized:
        if not hasattr(array, "value_lengths"):
            raise TypeError(f"Row {first_row} is of type {array.type}, not a list of words.")
        array.validate(full=True)
        if array.null_count and not fill_missing:
            raise not_text(None, first_row + array.is_null().index(True).as_py())
        token_ends = array.value_lengths().fill_null(0).to_numpy().cumsum(dtype=np.int64)
        array = array.flatten()
    spans = _spans(array, first_row)
    sizes = spans[:, 1]
    if fill_missing:
        sizes.clip(0, out=sizes)
    elif len(sizes) and sizes.min() == _MISSING:
        raise not_text(None, first_row + row_of(int(sizes.argmin()), token_ends))
    return Documents(spans, int(sizes.sum()), array, token_ends)


def _spans(array: pa.Array, first_row: int) -> np.ndarray:
    if isinstance(array, pa.ExtensionArray):
        return _spans(array.storage, first_row)
    if array.type in _AS_BINARY:
        array = array.view(_AS_BINARY[array.type])
    array.validate(full=True)
    if array.null_count == len(array):
        return np.full((len(array), 2), _MISSING, np.int64)
    rows = slice(array.offset, array.offset + len(array))
    if array.type in _OFFSET_TYPES:
        _, offsets, text = array.buffers()
        offsets = np.frombuffer(offsets, _OFFSET_TYPES[array.type], rows.stop + 1)
        spans = spans_between(text.address if text else 0, offsets[rows.start :])
    elif array.type == pa.binary_view():
        spans = _view_spans(array, rows)
    elif pa.types.is_dictionary(array.type):
        spans = _spans(array.dictionary, first_row)[array.indices.fill_null(0).to_numpy()]
    elif pa.types.is_run_end_encoded(array.type):
        runs = array.run_ends.to_numpy().searchsorted(np.arange(rows.start, rows.stop), "right")
        spans = _spans(array.values, first_row)[runs]
    elif pa.types.is_fixed_size_binary(array.type):
        offsets = array.type.byte_width * np.arange(rows.start, rows.stop + 1)
        spans = spans_between(array.buffers()[1].address, offsets)
    else:
        raise not_text(
            array.drop_null()[0].as_py(), first_row + array.is_valid().index(True).as_py()
        )
    if array.null_count:
        spans[array.is_null().to_numpy(zero_copy_only=False), 1] = _MISSING
    return spans


def _view_spans(array: pa.Array, rows: slice) -> np.ndarray:
    """A view is four int32: a size, then the text itself or a prefix, a buffer and an offset."""
    _, views, *buffers = array.buffers()
    sizes, _, numbers, offsets = (
        np.frombuffer(views, np.int32, 4 * rows.stop).reshape(-1, 4)[rows].T
    )
    bases = np.array([*(buffer.address if buffer else 0 for buffer in buffers), 0], np.int64)
    inline = views.address + 4 + 16 * np.arange(rows.start, rows.stop, dtype=np.int64)
    apart = bases.take(numbers, mode="clip") + offsets
    return np.stack([np.where(sizes <= _INLINE_VIEW_BYTES, inline, apart), sizes], axis=1)
