"""Fit, transform and predict on a Dask cluster, with the results of one process.

`texts` is a Dask Series, a Dask DataFrame, a Bag of texts, or the paths of files and folders, which
are read as `read_corpus` reads them. For a DataFrame or files, `column` names the texts. `client`
is a `distributed.Client`; by default Dask's current scheduler does the work.
"""

import copy
import dataclasses
import functools
import glob
import operator
import os
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import scipy.sparse

from fastbow._bulk.answers import Answerer, fields_of
from fastbow._bulk.portions import Portion, portions_of
from fastbow._bulk.tasks import map_parts
from fastbow._engine import Engine, Extent, NgramCounts, Settings, TermCounts, Vocabulary, ranked
from fastbow._support.atomic import StrPath, new_folder
from fastbow._support.extras import require
from fastbow.corpus._cells import Block, Column, texts_of
from fastbow.corpus._names import natural_key
from fastbow.vectorizer import Vectorizer, engine_of

__all__ = ["fit", "predict", "transform", "write_shards"]

dask = require("dask", extra="dask")
frames = require("dask.dataframe", extra="dask")

_BUCKETS_PER_PARTITION = 4
_MOST_BUCKETS = 2**16
_BUCKET_SEED = 3

Share = tuple[int, Extent, TermCounts]  # a bucket, how much was counted, and the bucket's terms
Shortlist = tuple[Extent, TermCounts]  # the whole corpus's extent, and the best of some terms


def fit(
    vectorizer: Vectorizer, texts: Any, *, column: str = "text", client: Any = None
) -> Vectorizer:
    """Fit `vectorizer`, and return it.

    Each partition is counted and split into buckets by a hash of the term. Each bucket is summed
    on one worker and cut down to its best terms, so nobody ever holds all the counts.
    """
    engine = engine_of(vectorizer)
    if not engine.can_learn:
        return vectorizer
    worker, settings, parts = _for_workers(vectorizer), engine.settings, _partitions(texts, column)
    if engine.fixed_columns:
        fitted = map_parts(_fit_columns, worker, parts).fold(_merge).compute(scheduler=client)
        engine.adopt(fitted.vocabulary)
        return vectorizer
    buckets = min(_BUCKETS_PER_PARTITION * len(parts), _MOST_BUCKETS)
    shortlists = (
        map_parts(functools.partial(_count, buckets), worker, parts)
        .groupby(operator.itemgetter(0), shuffle="tasks")
        .map(_shortlist, worker.settings)
    )
    combine = functools.partial(_combine, settings)
    extent, chosen = shortlists.fold(combine).compute(scheduler=client)
    engine.adopt(Vocabulary.learned(ranked(chosen), extent, settings))
    return vectorizer


def transform(vectorizer: Vectorizer, texts: Any, *, column: str = "text") -> Any:
    """A lazy Bag with one `vectorizer.transform` result for each partition, in order."""
    return map_parts(_transform, _for_workers(vectorizer, fitted=True), _partitions(texts, column))


def write_shards(
    vectorizer: Vectorizer, texts: Any, folder: StrPath, *, column: str = "text", client: Any = None
) -> list[Path]:
    """Write a SciPy `.npz` file for each partition, and return their paths in order.

    `folder` must be new or empty, on a file system that the workers share. It appears complete
    or not at all.
    """
    if engine_of(vectorizer).settings.output_mode == "int":
        raise ValueError('Shards are sparse matrices: use another output_mode than "int".')
    worker, parts = _for_workers(vectorizer, fitted=True), _partitions(texts, column)
    with new_folder(folder) as draft:
        names = map_parts(functools.partial(_write, draft), worker, parts).compute(scheduler=client)
    return [Path(folder, name).resolve() for name in names]


def predict(
    classifier: Any,
    data: Any,
    *,
    column: str | Sequence[str] | None = None,
    top: int | None = None,
    min_probability: float = 0.0,
    probabilities: bool = False,
    prefix: str | None = None,
) -> Any:
    """A lazy Dask DataFrame: the columns of `data`, then "label" and "probability".

    `classifier` is a fitted `TextClassifier`. The texts are in `column`, or in several joined; by
    default in those that `fastbow train` used, or else in "text". A missing text counts as empty.
    The other options are those of `fastbow predict`, and name their columns as it does.
    """
    answerer = Answerer(
        classifier, top, min_probability, probabilities=probabilities, prefix=prefix
    ).on_one_thread()
    saved = classifier.training_.get("columns", {})
    if paths := _local_paths(data):
        portions, first = portions_of(paths, text=column, saved_columns=saved, keep=True)
        answerer = answerer.beside(fields_of(first))
        schema = answerer.batch(first.take([])).to_table().schema
        parts = [dask.delayed(portion, traverse=False) for portion in portions]
        return _frame_of(_answer_portion, parts, answerer, schema, _as_frame(schema.empty_table()))
    columns = [column] if isinstance(column, str) else list(column or saved.get("text", ["text"]))
    if not dask.is_dask_collection(data):
        data = frames.read_parquet(data)
    elif isinstance(data, frames.Series):
        columns = [data.name or "text"]
        data = data.to_frame(columns[0])
    elif not isinstance(data, frames.DataFrame):
        data, columns = data.to_dataframe(meta={"text": object}), ["text"]
    _check_columns(data, columns)
    answerer = answerer.beside(data.columns)
    meta = _answer_frame(frames.utils.make_meta(data), answerer, columns)
    divisions = data.divisions if data.known_divisions else None
    return _frame_of(_answer_frame, data.to_delayed(), answerer, columns, meta, divisions)


def _frame_of(
    answer: Any, parts: list[Any], answerer: Answerer, detail: Any, meta: Any, divisions: Any = None
) -> Any:
    """A DataFrame of `answer(part, answerer, detail)`. Each worker is sent the model once."""
    shared, task = dask.delayed(answerer, traverse=False), dask.delayed(answer)
    with dask.config.set({"dataframe.convert-string": False}):
        return frames.from_delayed([task(part, shared, detail) for part in parts], meta, divisions)


def _for_workers(vectorizer: Vectorizer, *, fitted: bool = False) -> Engine:
    """A copy without counts, on one thread: Dask decides how many tasks share a machine."""
    engine = engine_of(vectorizer)
    settings = dataclasses.replace(engine.settings, threads=1, progress=False)
    keeps_columns = fitted or engine.fixed_columns
    return Engine(settings, engine.vocabulary if keeps_columns else None, engine.fixed_columns)


def _partitions(texts: Any, column: str) -> list[Any]:
    if isinstance(texts, list) and texts and isinstance(texts[0], Portion):
        return texts
    if paths := _local_paths(texts):
        return portions_of(paths, text=column)[0]
    if not dask.is_dask_collection(texts):
        texts = frames.read_parquet(texts)
    if isinstance(texts, frames.DataFrame):
        _check_columns(texts, [column])
        texts = texts[column]
    return texts.to_delayed()


def _local_paths(data: Any) -> Any:
    """Paths with their patterns expanded; None for a collection, and for URLs, which Dask reads."""
    if dask.is_dask_collection(data):
        return None
    given = list(map(os.fspath, data if isinstance(data, list | tuple) else [data]))
    if any("://" in path for path in given):
        return None
    matches = ([] if Path(path).exists() else glob.glob(path, recursive=True) for path in given)
    paths = [
        each
        for path, found in zip(given, matches, strict=True)
        for each in sorted(found, key=natural_key) or [path]
    ]
    return paths[0] if len(paths) == 1 else paths


def _check_columns(frame: Any, columns: Iterable[str]) -> None:
    for column in columns:
        if column not in frame.columns:
            raise ValueError(f"There is no column {column!r}. Pass one of {list(frame.columns)}.")


def _count(buckets: int, worker: Engine, texts: Any, name: str) -> Iterator[Share]:
    counts = worker.count(texts)
    extent = counts.extent
    for part in list(counts.parts()) or [TermCounts.concatenate([])]:
        for bucket, terms in enumerate(part.partition(buckets, _BUCKET_SEED)):
            yield bucket, extent, terms
        extent = Extent()


def _shortlist(group: tuple[int, list[Share]], settings: Settings) -> Shortlist:
    counts = NgramCounts(settings.memory)
    for _, extent, terms in group[1]:
        counts.extent += extent
        counts.add(terms)
    return counts.extent, settings.selection.best(counts, settings.threads)


def _combine(settings: Settings, left: Shortlist, right: Shortlist) -> Shortlist:
    return left[0], settings.selection.combine([left[1], right[1]], left[0].documents)


def _fit_columns(worker: Engine, texts: Any, name: str) -> Iterator[Engine]:
    worker = copy.copy(worker)
    worker.fit(texts)
    yield worker


def _merge(left: Engine, right: Engine) -> Engine:
    merged = copy.copy(left)
    merged.merge(right)
    return merged


def _transform(worker: Engine, texts: Any, name: str) -> Iterator[Any]:
    yield worker.transform(texts)


def _write(folder: Path, worker: Engine, texts: Any, name: str) -> Iterator[str]:
    scipy.sparse.save_npz(folder / f"{name}.npz", worker.transform(texts), compressed=False)
    yield f"{name}.npz"


def _answer_frame(frame: Any, answerer: Answerer, columns: list[str]) -> Any:
    cells = {name: pa.array(frame[name]) for name in columns}
    texts = texts_of(Block(np.arange(len(frame)), cells), [Column(name, name) for name in columns])
    answers = _as_frame(answerer.rows(texts, dict.fromkeys(frame.columns)).answers)
    return frame.assign(**{name: answers[name].array for name in answers})


def _answer_portion(portion: Portion, answerer: Answerer, schema: pa.Schema) -> Any:
    tables = [answerer.batch(batch).to_table() for batch in portion.batches()]
    table = pa.concat_tables([schema.empty_table(), *tables], promote_options="permissive")
    if table.schema != schema:
        raise ValueError(
            f"{portion.files[0]} has other fields or types than the first rows of the data. Pass a "
            "Dask DataFrame, or use the command, which takes any."
        )
    return _as_frame(table)


def _as_frame(columns: Any) -> Any:
    """Arrow's types, in which whole numbers stay whole beside nulls."""
    return pa.table(columns).to_pandas(types_mapper=require("pandas", extra="dask").ArrowDtype)


# Workers spill to disk by these sizes.
require("dask.sizeof", extra="dask").sizeof.register(TermCounts, operator.attrgetter("nbytes"))
