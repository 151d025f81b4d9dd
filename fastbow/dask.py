"""Fit and transform on a Dask cluster, with the results of one process.

`texts` is a Dask Series, a Dask DataFrame, a Bag of texts, or Parquet paths. For a DataFrame or
Parquet files, `column` names the texts. `client` is a `distributed.Client`; by default Dask's
current scheduler does the work.
"""

import copy
import dataclasses
import functools
import operator
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any

import scipy.sparse

from fastbow._engine import Engine, Extent, NgramCounts, Settings, TermCounts, Vocabulary, ranked
from fastbow._support.atomic import StrPath, new_folder
from fastbow._support.extras import require
from fastbow.vectorizer import Vectorizer, engine_of

dask = require("dask", extra="dask")
bags = require("dask.bag", extra="dask")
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
    worker, settings = _for_workers(vectorizer), engine.settings
    if engine.fixed_columns:
        fitted = _map(_fit_columns, worker, texts, column).fold(_merge).compute(scheduler=client)
        engine.adopt(fitted.vocabulary)
        return vectorizer
    shortlists = (
        _map(_count, worker, texts, column)
        .groupby(operator.itemgetter(0), shuffle="tasks")
        .map(_shortlist, worker.settings)
    )
    combine = functools.partial(_combine, settings)
    extent, chosen = shortlists.fold(combine).compute(scheduler=client)
    engine.adopt(Vocabulary.learned(ranked(chosen), extent, settings))
    return vectorizer


def transform(vectorizer: Vectorizer, texts: Any, *, column: str = "text") -> Any:
    """A lazy Bag with one `vectorizer.transform` result for each partition, in order."""
    return _map(_transform, _for_workers(vectorizer, fitted=True), texts, column)


def write_shards(
    vectorizer: Vectorizer, texts: Any, folder: StrPath, *, column: str = "text", client: Any = None
) -> list[Path]:
    """Write a SciPy `.npz` file for each partition, and return their paths in order.

    `folder` must be new or empty, on a file system that the workers share. It appears complete
    or not at all.
    """
    if engine_of(vectorizer).settings.output_mode == "int":
        raise ValueError('Shards are sparse matrices: use another output_mode than "int".')
    worker = _for_workers(vectorizer, fitted=True)
    with new_folder(folder) as draft:
        names = _map(functools.partial(_write, draft), worker, texts, column).compute(
            scheduler=client
        )
    return [Path(folder, name).resolve() for name in names]


def _for_workers(vectorizer: Vectorizer, *, fitted: bool = False) -> Engine:
    """A copy without counts, on one thread: Dask decides how many tasks share a machine."""
    engine = engine_of(vectorizer)
    settings = dataclasses.replace(engine.settings, threads=1, progress=False)
    keeps_columns = fitted or engine.fixed_columns
    return Engine(settings, engine.vocabulary if keeps_columns else None, engine.fixed_columns)


@dataclasses.dataclass(frozen=True)
class _Place:
    number: int
    partitions: int


def _map(task: Callable[..., Iterable[Any]], worker: Engine, texts: Any, column: str) -> Any:
    """A Bag of what `task(worker, partition, place)` yields."""
    if not dask.is_dask_collection(texts):
        texts = frames.read_parquet(texts)
    if isinstance(texts, frames.DataFrame):
        if column not in texts.columns:
            raise ValueError(f"There is no column {column!r}. Pass one of {list(texts.columns)}.")
        texts = texts[column]
    partitions = texts.to_delayed()
    shared, run = dask.delayed(worker, traverse=False), dask.delayed(_run)
    places = (_Place(number, len(partitions)) for number in range(len(partitions)))
    return bags.from_delayed(
        [run(task, shared, part, place) for part, place in zip(partitions, places, strict=True)]
    )


def _run(task: Callable[..., Iterable[Any]], worker: Engine, texts: Any, place: _Place) -> list:
    try:
        return list(task(worker, texts, place))
    except (TypeError, ValueError) as error:
        raise type(error)(f"In partition {place.number}: {error}") from error


def _count(worker: Engine, texts: Any, place: _Place) -> Iterator[Share]:
    counts = worker.count(texts)
    buckets = min(_BUCKETS_PER_PARTITION * place.partitions, _MOST_BUCKETS)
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


def _fit_columns(worker: Engine, texts: Any, place: _Place) -> Iterator[Engine]:
    worker = copy.copy(worker)
    worker.fit(texts)
    yield worker


def _merge(left: Engine, right: Engine) -> Engine:
    merged = copy.copy(left)
    merged.merge(right)
    return merged


def _transform(worker: Engine, texts: Any, place: _Place) -> Iterator[Any]:
    yield worker.transform(texts)


def _write(folder: Path, worker: Engine, texts: Any, place: _Place) -> Iterator[str]:
    name = f"part-{place.number:0{max(len(str(place.partitions)), 5)}}.npz"
    scipy.sparse.save_npz(folder / name, worker.transform(texts), compressed=False)
    yield name


# Workers spill to disk by these sizes.
require("dask.sizeof", extra="dask").sizeof.register(TermCounts, operator.attrgetter("nbytes"))
