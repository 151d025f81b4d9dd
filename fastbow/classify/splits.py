"""Holding rows out, so that nothing in them was seen in training."""

import datetime
import hashlib
import itertools
import math
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import scipy.sparse
from scipy.sparse.csgraph import connected_components
from sklearn.model_selection import ShuffleSplit, StratifiedShuffleSplit

from fastbow.classify.labels import as_list, is_missing
from fastbow.vectorizer import Vectorizer

_WORD_HASH_BINS = 2**30
_MAX_REPEATS = 5


def fingerprints(texts: pa.Array) -> np.ndarray:
    """A number for each text, equal where texts differ only in case, spacing or punctuation."""
    hasher = Vectorizer(output_mode="int", ragged=True, hash_bins=_WORD_HASH_BINS)
    ids, bounds = hasher.transform(texts)
    words = ids.astype("<i4", copy=False).data  # A memoryview is quicker to slice.
    ends = bounds.tolist()
    digests = (
        # A text with no words, such as ":-)", equals only itself.
        hashlib.sha256(words[start:end] if end > start else texts[row].as_py()).digest()[:8]
        for row, (start, end) in enumerate(itertools.pairwise(ends))
    )
    return np.frombuffer(b"".join(digests), dtype="<u8")


def holdouts(
    prints: np.ndarray,
    targets: np.ndarray,
    fraction: float,
    *,
    groups: Any = None,
    times: Any = None,
    seed: int,
) -> Iterator[np.ndarray]:
    """Yield masks of rows to hold out: a few random ones, one by time, or none if rows are too few.

    Duplicates, and the rows of one group, form a unit, which is never divided.
    """
    if not 0 < fraction < 1:
        raise ValueError(f"The share of rows to hold out must be between 0 and 1, not {fraction}.")
    units = _units(prints, groups)
    if times is not None:
        yield _latest(units, moments(times, range(len(units))), fraction)
        return
    strata = _strata(targets)[np.unique(units, return_index=True)[1]]
    # A class's only unit stays in training.
    movable = np.flatnonzero(np.bincount(strata)[strata] > 1)
    if not len(movable):
        return
    size = math.ceil(fraction * len(movable))
    size = min(size, len(movable) - 1)
    can_stratify = min(size, len(movable) - size) >= len(np.unique(strata[movable]))
    splitter = StratifiedShuffleSplit if can_stratify else ShuffleSplit
    for _, held in splitter(_MAX_REPEATS, test_size=size, random_state=seed).split(
        movable, strata[movable]
    ):
        yield np.isin(units, movable[held])


def _units(prints: np.ndarray, groups: Any) -> np.ndarray:
    duplicates = np.unique(prints, return_inverse=True)[1]
    if groups is None:
        return duplicates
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


def _strata(targets: np.ndarray) -> np.ndarray:
    """Each row's class. Of several labels, the rarest is the one that needs spreading."""
    if targets.ndim == 1:
        return targets
    by_rarity = np.argsort(targets.sum(axis=0), kind="stable")
    return np.where(targets.any(axis=1), targets[:, by_rarity].argmax(axis=1), len(by_rarity))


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
