"""Holding rows out, so that nothing in them was seen in training."""

import datetime
import functools
import hashlib
import itertools
from collections.abc import Sequence
from typing import Any

import numpy as np
import scipy.sparse

from fastbow._engine import Documents, Ragged
from fastbow._support.threads import run_in_order
from fastbow.classify._data.labels import Targets, as_list, is_missing
from fastbow.classify._data.text_store import TextStore
from fastbow.vectorizer import Vectorizer

NEVER = -1
_WORD_HASH_BINS = 2**30
_MOST_FOLDS = 5


@functools.cache
def _hasher() -> Vectorizer:
    return Vectorizer(
        output_mode="int", ragged=True, hash_bins=_WORD_HASH_BINS, threads=1, progress=False
    )


def fingerprints(texts: TextStore, threads: int | None = None) -> np.ndarray:
    """A number for each text, equal where texts differ only in case, spacing or punctuation."""

    digests: list[bytes] = []

    def digest(found: tuple[Documents, Ragged]) -> None:
        block, (ids, bounds) = found
        words = ids.astype("<i4", copy=False).data  # A memoryview is quicker to slice.
        of_rows = [
            # A text with no words, such as ":-)", equals only itself.
            hashlib.sha256(words[start:end] if end > start else block.read(row)).digest()[:8]
            for row, (start, end) in enumerate(itertools.pairwise(bounds.tolist()))
        ]
        digests.append(b"".join(of_rows))

    run_in_order(lambda block: (block, _hasher().transform(block)), texts.blocks(), digest, threads)
    return np.frombuffer(b"".join(digests), dtype="<u8")


def folds(
    prints: np.ndarray,
    targets: Targets,
    share: float,
    *,
    groups: Any = None,
    times: Any = None,
    seed: int,
) -> np.ndarray:
    """For each row, the one of up to five rounds that holds it out, from 0; or NEVER.

    Each round holds out `share` of the rows: of every class alike, or in a single round the latest.
    Duplicates, and the rows of one group, form a unit, which is never divided.
    """
    if not 0 < share < 1:
        raise ValueError(f"The share of rows to hold out must be between 0 and 1, not {share}.")
    units = _units(prints, groups)
    if times is not None:
        return np.where(_latest(units, moments(times, range(len(units))), share), 0, NEVER)
    strata = np.empty(units.max() + 1, np.int64)
    strata[units] = _strata(targets)
    # A class's only unit stays in training.
    random = np.random.default_rng(seed)
    movable = random.permutation(np.flatnonzero(np.bincount(strata)[strata] > 1))
    movable = movable[strata[movable].argsort(kind="stable")]
    # Class by class, the units go round a circle in steps of `share`. A round is an arc that long.
    places = (np.arange(len(movable)) + 0.5) * share % 1
    rounds = np.full(len(strata), NEVER)
    rounds[movable] = np.where(
        places < share * min(_MOST_FOLDS, int(1 / share)), places // share, NEVER
    )
    if len(movable) and not rounds[movable].any():
        rounds[movable[-1]] = NEVER
    return rounds[units]


def _units(prints: np.ndarray, groups: Any) -> np.ndarray:
    duplicates = np.unique(prints, return_inverse=True)[1]
    if groups is None:
        return duplicates
    from scipy.sparse.csgraph import connected_components  # slow to import, and seldom needed

    rows = len(prints)
    numbers: dict[object, int] = {}
    group = [
        numbers.setdefault(name, len(numbers)) for name in complete(groups, "group", range(rows))
    ]
    links = (np.ones(rows, dtype=bool), (duplicates, rows + np.array(group)))
    graph = scipy.sparse.coo_array(links, shape=(2 * rows, 2 * rows))
    components = connected_components(graph, directed=False)[1]
    units = np.unique(components[duplicates], return_inverse=True)[1]
    if not units.any():
        raise ValueError(
            "All rows are in one group, or in groups that share texts: none can be held out."
        )
    return units


def _strata(targets: Targets) -> np.ndarray:
    """Each row's class. Of several labels, the rarest is the one that needs spreading."""
    if targets.ndim == 1:
        return targets
    by_size = np.argsort(-targets.sum(axis=0), kind="stable")
    ranks = targets.multiply(by_size.argsort() + 1)
    return ranks.max(axis=1).toarray().ravel()


def _latest(units: np.ndarray, times: np.ndarray, fraction: float) -> np.ndarray:
    first_seen = np.full(units.max() + 1, np.inf)
    np.minimum.at(first_seen, units, times)
    times = first_seen[units]
    later = times[times > times.min()]
    if not len(later):
        raise ValueError("All rows have the same time, so there are no latest rows to hold out.")
    return times >= max(np.quantile(times, 1 - fraction, method="higher"), later.min())


def complete(values: Any, what: str, rows: Sequence[object]) -> list[Any]:
    """One value for each of `rows`, which are the rows' names in messages."""
    values = as_list(values)
    if len(values) != len(rows):
        raise ValueError(f"There are {len(rows):,} texts and {len(values):,} {what}s.")
    for row, value in zip(rows, values, strict=True):
        if is_missing(value):
            raise ValueError(f"The {what} of row {row} is missing.")
    return values


def moments(times: Any, rows: Sequence[object]) -> np.ndarray:
    """Times as numbers in the same order."""
    times = complete(times, "time", rows)
    try:
        return np.array(times, dtype=float)
    except (TypeError, ValueError):
        return np.array(list(map(_seconds, times, rows)))


def _seconds(time: object, row: object) -> float:
    try:
        moment = datetime.datetime.fromisoformat(str(time).replace("/", "-"))
    except ValueError:
        raise ValueError(
            f"The time of row {row}, {time!r}, could be read in more than one way. Write all times "
            "as numbers, or all with the year first, as in 2024-01-31 or 2024-01-31 14:30."
        ) from None
    return moment.replace(tzinfo=moment.tzinfo or datetime.UTC).timestamp()
