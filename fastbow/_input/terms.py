"""Many byte strings in one buffer."""

import bisect
import itertools
from collections.abc import Iterable
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from fastbow._input.documents import Documents, locate, spans_between
from fastbow.kernels.layout import SLACK
from fastbow.kernels.locate import copy_spans

if TYPE_CHECKING:
    import pyarrow as pa


def encode(term: str | bytes) -> bytes:
    """Bytes that are not UTF-8 travel in a `str` as lone surrogates, as in file names."""
    return term.encode("utf-8", "surrogateescape") if isinstance(term, str) else term


def decode(term: bytes) -> str:
    return term.decode("utf-8", "surrogateescape")


def offsets_of(sizes: Iterable[np.ndarray]) -> np.ndarray:
    offsets = np.concatenate([np.zeros(1, np.int64), *sizes])
    return offsets.cumsum(out=offsets)


@dataclass(frozen=True)
class Terms:
    text: np.ndarray  # uint8, with SLACK
    offsets: np.ndarray  # int64, (terms + 1,), from 0

    @classmethod
    def allocate(cls, offsets: np.ndarray) -> "Terms":
        return cls(np.zeros(offsets[-1] + SLACK, np.uint8), offsets)

    @classmethod
    def copy_of(cls, documents: Documents) -> "Terms":
        terms = cls.allocate(offsets_of([documents.spans[:, 1]]))
        copy_spans(documents.spans, terms.text)
        return terms

    @classmethod
    def of(cls, strings: Iterable[str | bytes]) -> "Terms":
        return cls.copy_of(locate(tuple(map(encode, strings))))

    @classmethod
    def checked(cls, text: np.ndarray, offsets: np.ndarray) -> "Terms":
        """Copy arrays that come from outside."""
        if (text.dtype, text.ndim, offsets.dtype, offsets.ndim) != (np.uint8, 1, np.int64, 1):
            raise ValueError("the terms have the wrong type or shape")
        if offsets[0] != 0 or offsets[-1] != len(text) or (offsets[1:] <= offsets[:-1]).any():
            raise ValueError("the terms' offsets do not rise from 0 to the end of their text")
        terms = cls.allocate(offsets.copy())
        terms.content[:] = text
        return terms

    def __len__(self) -> int:
        return len(self.offsets) - 1

    def __reduce__(self) -> tuple[object, ...]:
        # Unpickled arrays can be read-only or mapped; kernels get fresh ones.
        return Terms.checked, (self.content, self.offsets)

    @property
    def content(self) -> np.ndarray:
        return self.text[: self.offsets[-1]]

    def documents(self) -> Documents:
        spans = spans_between(self.text.ctypes.data, self.offsets)
        return Documents(spans, int(self.offsets[-1]), self.text)

    def to_arrow(self) -> "pa.LargeBinaryArray":
        import pyarrow as pa

        buffers = [None, pa.py_buffer(self.offsets), pa.py_buffer(self.text)]
        return pa.LargeBinaryArray.from_buffers(pa.large_binary(), len(self), buffers)

    def to_bytes(self) -> list[bytes]:
        if self.content.all():
            return self._zero_terminated().split(b"\0")[:-1]
        content = self.content.tobytes()
        return [content[start:end] for start, end in itertools.pairwise(self.offsets.tolist())]

    def to_list(self) -> list[str]:
        if self.content.all():
            return decode(self._zero_terminated()).split("\0")[:-1]
        return list(map(decode, self.to_bytes()))

    def _zero_terminated(self) -> bytes:
        return np.insert(self.content, self.offsets[1:], 0).tobytes()

    def find(self, term: bytes) -> int:
        """The index of `term` among sorted terms, or -1."""
        index = bisect.bisect_left(range(len(self)), term, key=self._bytes_of)
        return index if index < len(self) and self._bytes_of(index) == term else -1

    def _bytes_of(self, index: int) -> bytes:
        return self.text[self.offsets[index] : self.offsets[index + 1]].tobytes()
