"""What the readers return."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from itertools import chain
from typing import Any

import numpy as np
import pyarrow as pa

from fastbow._support.threads import lazy
from fastbow.corpus._read_options import shown

_LISTS = ("labels", "splits", "groups", "times")
_ARRAYS = ("text_array", "row_array", "fields", "json_lines")


@dataclass
class Reading:
    """What was read. `str(reading)` says it in a line or two.

    Attributes:
        columns: The names of the "text" and "label" columns, if the data has columns. A model
            saves them, and they come back as `saved_columns`.
        left_out: Other columns that hold text.
        rows, bad_lines: How many rows were read, and how many lines set aside.
        splits, classes: The number of rows of each.
    """

    columns: dict[str, list[str]] = field(default_factory=dict)
    left_out: list[str] = field(default_factory=list)
    rows: int = 0
    bad_lines: int = 0
    splits: Counter[Any] = field(default_factory=Counter)
    classes: Counter[Any] = field(default_factory=Counter)

    def __str__(self) -> str:
        parts = [f"{role} from {shown(names)}" for role, names in self.columns.items()]
        for name, counts in (("classes", self.classes), ("splits", self.splits)):
            parts += [f"{name} ({len(counts):,}): {shown(counts)}"] * bool(counts)
        parts += [f"bad lines set aside: {self.bad_lines:,}"] * bool(self.bad_lines)
        summary = "; ".join([f"Read {self.rows:,} row{'s' * (self.rows != 1)}", *parts]) + "."
        if self.left_out:
            summary += f"\nLeft out the text in {shown(self.left_out)}. See --text."
        return summary


@dataclass(frozen=True, repr=False)
class Corpus:
    """Parallel columns, with one item for each document. One that the data lacks is None.

    Attributes:
        text_array: `texts` as an Arrow column, which vectorizers and classifiers read in place.
        row_array: `rows` as an Arrow column.
        labels, splits, groups, times: Lists.
        fields: An Arrow table of the columns that `keep` asked for.
        json_lines: With `raw_json`, each JSON record as it was written, in place of `fields`.
        reading: What was read. The batches of a stream share one, which counts up.
    """

    text_array: pa.ChunkedArray
    row_array: pa.ChunkedArray
    labels: list[Any] | None = None
    splits: list[str | None] | None = None
    groups: list[Any] | None = None
    times: list[Any] | None = None
    fields: pa.Table | None = None
    json_lines: pa.ChunkedArray | None = None
    reading: Reading = field(default_factory=Reading, compare=False)

    @lazy
    def texts(self) -> list[str]:
        """The documents."""
        return self.text_array.to_numpy().tolist()

    @lazy
    def rows(self) -> list[int | str]:
        """Where each document came from: its row or line number, its file, or "file:number"."""
        return self.row_array.to_numpy().tolist()

    def __len__(self) -> int:
        return len(self.row_array)

    def __repr__(self) -> str:
        present = [name for name in (*_LISTS, "fields") if getattr(self, name) is not None]
        return f"<Corpus of {len(self):,} documents with {', '.join(['texts', 'rows', *present])}>"

    def take(self, indices: Sequence[int]) -> "Corpus":
        """The documents at these positions."""
        positions = np.arange(len(self))[np.asarray(indices, np.int64)]
        return _each(self, lambda a: a.take(positions), lambda v: [v[i] for i in indices])

    def part(self, split: str) -> "Corpus":
        """The documents of one split: "train", "validation" or "test"."""
        return self.take([i for i, name in enumerate(self.splits or ()) if name == split])


def _each(corpus: Corpus, of_array: Any, of_list: Any) -> Corpus:
    changes = {
        name: (of_list if name in _LISTS else of_array)(column)
        for name in (*_ARRAYS, *_LISTS)
        if (column := getattr(corpus, name)) is not None
    }
    return replace(corpus, **changes)


def sliced(corpus: Corpus, rows: slice) -> Corpus:
    return _each(corpus, lambda array: array[rows], lambda values: values[rows])


def joined(parts: Sequence[Corpus]) -> Corpus:
    """One corpus, without a copy of the texts."""
    columns: dict[str, Any] = {}
    for name in (*_ARRAYS, *_LISTS):
        pieces = [getattr(part, name) for part in parts]
        if all(piece is None for piece in pieces):
            continue
        if name in _LISTS:
            filled = (piece or [None] * len(p) for piece, p in zip(pieces, parts, strict=True))
            columns[name] = list(chain.from_iterable(filled))
        elif name == "fields":
            columns[name] = pa.concat_tables(pieces, promote_options="permissive")
        else:
            columns[name] = pa.chunked_array([chunk for piece in pieces for chunk in piece.chunks])
    return replace(parts[0], **columns)


def class_counts(labels: list[Any] | None) -> Counter[Any]:
    try:
        counts = Counter(labels or ())
    except TypeError:  # some are lists
        counts = Counter(chain.from_iterable(map(names_in, labels or ())))
    del counts[None]
    return counts


def names_in(label: Any) -> Sequence[Any]:
    return label if isinstance(label, list) else (label,)


def counted(corpus: Corpus, classes: Counter[Any] | None = None) -> Corpus:
    """Add the corpus to its `reading`."""
    corpus.reading.rows += len(corpus)
    corpus.reading.classes += classes or class_counts(corpus.labels)
    corpus.reading.splits += class_counts(corpus.splits)
    return corpus
