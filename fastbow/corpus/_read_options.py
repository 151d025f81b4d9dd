"""What a user can say about a file, and how the readers answer."""

import lzma
import warnings
import zipfile
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any, Literal

import pyarrow as pa

from fastbow._support.atomic import StrPath
from fastbow.errors import CorpusError, CorpusNote

FORMATS = (
    *("csv", "json", "parquet", "arrow", "excel"),
    *("fasttext", "label-first", "label-last", "lines", "documents"),
)
ROLES = ("text", "label", "split", "group", "time")
_SHOWN_ITEMS, _SHOWN_CHARACTERS = 12, 50
_DAMAGED = (EOFError, OverflowError, lzma.LZMAError, zipfile.BadZipFile, pa.ArrowException)


def note(message: str) -> None:
    warnings.warn(message, CorpusNote, stacklevel=2)


def note_skipped(names: list[str], reason: str) -> None:
    if names:
        note(f"Skipped {len(names):,} files {reason}, such as {min(names)!r}.")


def flag(name: str) -> str:
    """Name an option for users of the command and of Python alike."""
    return f"--{name.replace('_', '-')} ({name}= in Python)"


def shown(values: Collection[Any]) -> str:
    """Values for a message, which stays short whatever the data holds."""
    items = [repr(str(v)[:_SHOWN_CHARACTERS]) for v in list(values)[:_SHOWN_ITEMS]]
    more = len(values) - len(items)
    return ", ".join(items) + (f" and {more:,} more" if more else "")


@contextmanager
def blaming(source: object) -> Iterator[None]:
    """Name the file in what goes wrong, and turn the libraries' errors into ours."""
    try:
        yield
    except CorpusError as error:
        raise type(error)(f"{source}: {error}") from error
    except UnicodeError as error:
        raise CorpusError(f"{source}: {error}. Name its {flag('encoding')}.") from error
    except RecursionError:
        raise CorpusError(f"{source}: the records are nested too deeply.") from None
    except Exception as error:
        # Each decompressor has an error of its own; an OSError without a number is one of them.
        is_packed = type(error).__name__ in ("ZstdError", "IsalError", "error")
        if is_packed or isinstance(error, _DAMAGED) or getattr(error, "errno", 0) is None:
            raise CorpusError(f"{source} is damaged or cut short: {error!s:.200}") from error
        raise


def listed(names: Any) -> list[str]:
    """The columns that an option names: one, several, or none."""
    return [names] if isinstance(names, str) else [] if names is True else list(names or ())


@dataclass(frozen=True, kw_only=True)
class Options:
    """The keyword arguments of `read_corpus`, which describes them."""

    text: str | Sequence[str] | None = None
    label: str | Sequence[str] | Literal[False] | None = None
    split: str | Literal[False] | None = None
    group: str | None = None
    time: str | None = None
    keep: str | Sequence[str] | bool = False
    raw_json: bool = False
    saved_columns: Mapping[str, Any] = field(default_factory=dict)
    label_separator: str | None = None
    label_file: StrPath | None = None
    label_from_name: bool = False
    similar_labels: str | None = None
    format: str | None = None
    encoding: str | None = None
    delimiter: str | None = None
    quotes: bool | None = None
    quote_char: str | None = None
    escape_char: str | None = None
    header: int | None = None
    sheet: str | None = None
    keep_empty: bool = False
    on_bad_line: Callable[[bytes], object] | None = None
    batch_size: int = 10_000

    def __post_init__(self) -> None:
        for name, choices in (("format", FORMATS), ("similar_labels", ("merge", "keep"))):
            if (value := getattr(self, name)) not in (None, *choices):
                raise CorpusError(f"The {name} {value!r} is not one of {', '.join(choices)}.")
        for name in ("delimiter", "quote_char", "escape_char"):
            value = getattr(self, name)
            if value is not None and len(value) != 1 and (value or name != "escape_char"):
                raise CorpusError(f"The {name} must be one character, not {value!r}.")
        if self.header is not None and self.header < 0:
            raise CorpusError(f"The header is a row number, or 0 for none, not {self.header}.")
        if self.batch_size < 1:
            raise CorpusError(f"The batch size must be at least 1, not {self.batch_size}.")
        try:
            "".encode(self.encoding or "utf-8")  # Also refuses codecs such as "zip".
        except LookupError:
            raise CorpusError(f"{self.encoding!r} is not the name of a text encoding.") from None

    @property
    def named_columns(self) -> list[str]:
        return [name for role in (*ROLES, "keep") for name in listed(getattr(self, role))]

    def reject(self, line: bytes, problem: str) -> None:
        """Set a malformed line aside if the user asked for that, and otherwise stop."""
        if self.on_bad_line is None:
            raise CorpusError(
                f"{problem} To set such lines aside, pass --bad-lines (on_bad_line= in Python)."
            )
        self.on_bad_line(line)
