"""What a user can say about a file, and how the readers answer."""

import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

from fastbow.errors import CorpusError as CorpusError
from fastbow.errors import CorpusNote

FORMATS = ("csv", "json", "parquet", "excel", "fasttext", "lines")


def note(message: str) -> None:
    warnings.warn(message, CorpusNote, stacklevel=2)


def flag(name: str) -> str:
    """Name an option for users of the command and of Python alike."""
    return f"--{name.replace('_', '-')} ({name}= in Python)"


@dataclass(frozen=True, kw_only=True)
class Options:
    """The keyword arguments of `read_corpus`, which describes them."""

    text: str | Sequence[str] | None = None
    label: str | Literal[False] | None = None
    split: str | Literal[False] | None = None
    group: str | None = None
    time: str | None = None
    label_separator: str | None = None
    format: str | None = None
    encoding: str | None = None
    delimiter: str | None = None
    quotes: bool | None = None
    header: int | None = None
    sheet: str | None = None
    keep_empty: bool = False
    preferred: Mapping[str, Any] = field(default_factory=dict)

    def __post_init__(self) -> None:
        if self.format not in (None, *FORMATS):
            raise CorpusError(f"The format {self.format!r} is not one of {', '.join(FORMATS)}.")
        if self.delimiter is not None and len(self.delimiter) != 1:
            raise CorpusError(f"The delimiter must be one character, not {self.delimiter!r}.")
        if self.header is not None and self.header < 0:
            raise CorpusError(f"The header is a row number, or 0 for none, not {self.header}.")

    @property
    def text_columns(self) -> list[str]:
        return [self.text] if isinstance(self.text, str) else list(self.text or ())

    @property
    def named_columns(self) -> list[str]:
        others = (self.label, self.split, self.group, self.time)
        return self.text_columns + [name for name in others if name]
