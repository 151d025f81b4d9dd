"""A classifier's answers as Arrow columns, beside the fields that a user keeps."""

import copy
import itertools
import json
import re
from collections import deque
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fastbow._bulk.casting import cast_inside
from fastbow._support.limits import whole_number
from fastbow.corpus import Corpus

_DIGITS = 6
_PREFIX = "predicted_"
_BATCHES_AHEAD = 4  # enough work for as long as a Parquet row group takes to write


class Answered(NamedTuple):
    """Rows to write. Where there are `json_lines`, they stand for the kept fields."""

    kept: dict[str, Any]
    answers: dict[str, Any]
    json_lines: pa.ChunkedArray | None = None

    def to_table(self) -> pa.Table:
        return pa.table(self.kept | self.answers)


@dataclass(frozen=True)
class Answerer:
    """The options are those of `fastbow predict`."""

    classifier: Any
    top: int | None = None
    min_probability: float = 0.0
    only: Sequence[Any] = ()
    probabilities: bool = False
    with_text: bool = False
    with_row: bool = False
    prefix: str | None = None

    def __post_init__(self) -> None:
        if self.top is not None:
            whole_number("top", self.top, 1, 2**31)
        if not 0 <= self.min_probability <= 1:
            raise ValueError(f"min_probability must be from 0 to 1, not {self.min_probability}.")
        classes = self._class_names
        for label in map(str, self.only):
            if label not in classes:
                raise ValueError(f"{label!r} is not one of the classes: {classes!s:.300}")

    @property
    def _class_names(self) -> list[str]:
        return list(map(str, self.classifier.classes_.tolist()))

    @property
    def names(self) -> list[str]:
        """The names of the answers' columns."""
        names = ["label", "probability", *["top_labels", "top_probabilities"] * bool(self.top)]
        if self.probabilities:
            names += [f"p({name})" for name in self._class_names]
        return [f"{self.prefix or ''}{name}" for name in names + ["text"] * self.with_text]

    def beside(self, kept: Collection[str], json_lines: Any = None) -> "Answerer":
        """Settle the prefix, unless the user has: none, if the kept fields leave the names free."""
        if self.prefix is not None:
            return self
        settled = replace(self, prefix="")
        while _shared_name(settled.names, kept, json_lines):
            settled = replace(settled, prefix=f"{_PREFIX}{settled.prefix}")
        return settled

    def on_one_thread(self) -> "Answerer":
        """For a cluster, where Dask decides how many tasks share a machine."""
        return replace(self, classifier=copy.deepcopy(self.classifier).set_params(threads=1))

    def stream(self, batches: Iterator[Corpus], *, overlap: bool = False) -> Iterator[Answered]:
        """At least one batch, so that even no rows make a file with columns.

        With `overlap`, they are answered while the caller writes earlier ones and reads on.
        """
        first = next(batches, None)
        if first is None:
            first = Corpus(pa.chunked_array([], pa.string()), pa.chunked_array([], pa.int64()))
        settled = self.beside(fields_of(first), first.json_lines)
        return (_behind if overlap else map)(settled.batch, itertools.chain([first], batches))

    def batch(self, batch: Corpus) -> Answered:
        kept = {"row": batch.row_array} if self.with_row else {}
        return self.rows(batch.text_array, kept | fields_of(batch), batch.json_lines)

    def rows(self, texts: Any, kept: dict[str, Any], json_lines: Any = None) -> Answered:
        names = self.names
        if name := _shared_name(names, kept, json_lines):
            raise ValueError(
                f"A kept field is named {name!r}, as is an answer. Name the answers apart, with "
                f"--prefix {_PREFIX} (prefix= in Python)."
            )
        columns, wanted = self._columns(texts)
        answered = Answered(kept, dict(zip(names, columns, strict=True)), json_lines)
        if wanted is None:
            return answered
        kept, answers = ({n: c.filter(wanted) for n, c in part.items()} for part in answered[:2])
        return Answered(kept, answers, json_lines and json_lines.filter(wanted))

    def _columns(self, texts: Any) -> tuple[list[Any], np.ndarray | None]:
        """The answers, and which rows have a label of `only`."""
        classifier, count = self.classifier, len(texts)
        classes = _labels_as_arrow(classifier.classes_.tolist())
        exact = classifier.predict_proba(texts) if count else np.empty((0, len(classes)))
        chosen = classifier.chosen(exact)
        rows, numbers = chosen.nonzero() if chosen.ndim == 2 else (np.arange(count), chosen)
        shares = exact[rows, numbers].round(_DIGITS)
        sure = shares >= self.min_probability
        if chosen.ndim == 2:
            sizes = np.bincount(rows[sure], minlength=count)
            columns = _lists(sizes, classes.take(numbers[sure]), shares[sure])
        else:
            columns = [classes.take(pa.array(numbers, mask=~sure)), pa.array(shares)]
        if self.top:
            best = _likeliest(exact, self.top)
            best_shares = np.take_along_axis(exact, best, 1).round(_DIGITS).ravel()
            columns += _lists(
                np.full(count, best.shape[1]), classes.take(best.ravel()), best_shares
            )
        if self.probabilities:
            columns += map(pa.array, exact.T.round(_DIGITS))
        if self.with_text:
            columns.append(texts)
        if not self.only:
            return columns, None
        asked = np.isin(self._class_names, list(map(str, self.only)))
        return columns, np.bincount(rows[sure & asked[numbers]], minlength=count) > 0


def fields_of(batch: Corpus) -> dict[str, Any]:
    if (fields := batch.fields) is None:
        return {}
    columns = zip(fields.column_names, fields.columns, strict=True)
    return {name: cast_inside(column, _without_views) for name, column in columns}


def _without_views(kind: pa.DataType) -> pa.DataType:
    """Polars writes views of strings. Arrow can neither filter nor decode them."""
    if pa.types.is_binary_view(kind):
        return pa.large_binary()
    return pa.large_string() if pa.types.is_string_view(kind) else kind


def _behind(work: Callable[[Any], Any], items: Iterable[Any]) -> Iterator[Any]:
    """`map`, on another thread. Only this one touches files, so an interruption ends it soon."""
    helper, jobs = ThreadPoolExecutor(1), deque[Future]()
    try:
        for item in items:
            jobs.append(helper.submit(work, item))
            while jobs and (len(jobs) > _BATCHES_AHEAD or jobs[0].done()):
                yield jobs.popleft().result()
        yield from map(Future.result, jobs)
    finally:
        helper.shutdown(cancel_futures=True)


def _labels_as_arrow(labels: list[Any]) -> pa.Array:
    """Labels keep their type, if they share one."""
    return pa.array(labels if len(set(map(type, labels))) == 1 else list(map(str, labels)))


def _lists(sizes: np.ndarray, *contents: Any) -> list[pa.Array]:
    offsets = np.append(0, sizes.cumsum()).astype(np.int32)
    return [pa.ListArray.from_arrays(offsets, content) for content in contents]


def _likeliest(probabilities: np.ndarray, top: int) -> np.ndarray:
    """Each row's `top` classes, likeliest first."""
    top = min(top, probabilities.shape[1])
    best = np.sort(np.argpartition(-probabilities, top - 1)[:, :top])
    order = np.argsort(-np.take_along_axis(probabilities, best, 1), kind="stable")
    return np.take_along_axis(best, order, 1)


def _shared_name(names: list[str], kept: Collection[str], json_lines: Any) -> str | None:
    """One of `names` that a kept field has too. Only JSON lines that spell one are parsed."""
    taken = set(kept)
    if json_lines is not None:
        spellings = (json.dumps(name, ensure_ascii=False)[1:] for name in names)
        found = pc.match_substring_regex(json_lines, f'"(?:{"|".join(map(re.escape, spellings))})')
        for line in json_lines.filter(found).to_pylist():
            taken.update(json.loads(line))
    return next((name for name in names if name in taken), None)
