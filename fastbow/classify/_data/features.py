"""The linear model's features: hashed n-grams, so that it holds no word of the training texts."""

from collections.abc import Sequence
from typing import Any, NamedTuple, Self

import numpy as np
from scipy.sparse import csr_array

from fastbow._engine import Documents, Engine, Texts
from fastbow._support.archive import State
from fastbow.classify._data.states import checked, inner, nested
from fastbow.kernels.feature_index import (
    BINS_IN_A_WORD,
    SparseRows,
    bins_to_features,
    list_bins,
    mark_bins,
    number_bins,
)
from fastbow.tokenizer import Tokenizer
from fastbow.vectorizer import Vectorizer, engine_of

_FEWEST_BINS, _MOST_BINS = 2**20, 2**25
_BINS_FOR_A_BYTE = 4
_MOST_KEYS = 2**31


def empty_rows(count: int, entries: int) -> SparseRows:
    columns, values = np.empty(entries, np.int32), np.empty(entries, np.float32)
    return SparseRows(columns, values, np.empty(count + 1, np.int64))


class Views(NamedTuple):
    """Ways to see a text: its n-grams of one width, or those of its characters.

    In each, a text is its damped counts, scaled to length 1. Unknown terms count towards that
    length, so leaving a feature out changes no other. View v has the keys from `v * bins` on.
    """

    engines: list[Engine]

    @classmethod
    def of(cls, kinds: Sequence[tuple[Tokenizer, tuple[int, ...]]], size: int, memory: int) -> Self:
        """For `size` bytes of text."""
        wanted = np.clip(_BINS_FOR_A_BYTE * size, _FEWEST_BINS, _MOST_BINS)
        room = min(memory // 2, _MOST_KEYS - 1) // len(kinds)  # an index of an eighth of the memory
        bins = 1 << int(min(wanted, room)).bit_length() - 1
        options: Any = {"sublinear_tf": True, "norm": "l2", "threads": 1, "progress": False}
        return cls(
            [
                engine_of(Vectorizer(tokenizer=tokenizer, ngrams=widths, hash_bins=bins, **options))
                for tokenizer, widths in kinds
            ]
        )

    @property
    def bins(self) -> int:
        return self.engines[0].settings.hash_bins or 0

    def hashed(self, texts: Texts) -> SparseRows:
        """All rows of the first view, then all of the second, and so on."""
        keys, values, splits, entries = [], [], [np.zeros(1, np.int64)], 0
        for number, engine in enumerate(self.engines):
            columns, weights, ends = engine.entries(texts)
            keys.append(columns + number * self.bins)
            values.append(weights)
            splits.append(ends[1:] + entries)
            entries += len(columns)
        return SparseRows(*map(np.concatenate, (keys, values, splits)))

    def blank_index(self) -> np.ndarray:
        return np.zeros(len(self.engines) * self.bins // BINS_IN_A_WORD, np.uint64)


class Features:
    """The keys that have a weight, numbered in rising order."""

    def __init__(self, views: Views, marked: np.ndarray, only_repeated: bool = False) -> None:
        self.views, self._index = views, marked
        self.count: int = number_bins(marked, only_repeated)

    @classmethod
    def of_keys(cls, views: Views, keys: np.ndarray) -> Self:
        mark_bins(index := views.blank_index(), keys)
        return cls(views, index)

    def __reduce__(self) -> tuple[Any, ...]:
        return Features.of_keys, (self.views, self.keys())

    def keys(self) -> np.ndarray:
        list_bins(self._index, keys := np.empty(self.count, np.int32))
        return keys

    def edges(self) -> list[int]:
        """The first feature of each view, and the end of the last."""
        return [*(self._index[:: self.views.bins // BINS_IN_A_WORD] >> 32).tolist(), self.count]

    def rows(self, texts: Documents) -> SparseRows:
        return self.renumbered(self.views.hashed(texts), texts.rows)

    def renumbered(self, hashed: SparseRows, count: int) -> SparseRows:
        """`count` rows from those that the views give."""
        rows = empty_rows(count, len(hashed.columns))
        entries = bins_to_features(self._index, hashed, rows)
        return SparseRows(rows.columns[:entries], rows.values[:entries], rows.splits)

    def only(self, chosen: np.ndarray, views: np.ndarray) -> "Features":
        """The `chosen` features, which all lie in those `views`."""
        keys, engines, bins = self.keys()[chosen], self.views.engines, self.views.bins
        if len(views) < len(engines):
            keys = (views.searchsorted(keys // bins) * bins + keys % bins).astype(np.int32)
        return Features.of_keys(Views([engines[view] for view in views]), keys)

    def _known(self, view: int, bins: np.ndarray, values: Any, splits: np.ndarray) -> SparseRows:
        hashed = SparseRows(bins + view * self.views.bins, values, splits)
        return self.renumbered(hashed, len(splits) - 1)

    def of_view(self, view: int, texts: Texts) -> csr_array:
        """The rows, with nothing of the other views."""
        return self.matrix(self._known(view, *self.views.engines[view].entries(texts)))

    def of_terms(self, view: int, text: str) -> tuple[list[str], np.ndarray]:
        """The distinct known terms of a text in one view, and their features."""
        engine = self.views.engines[view]
        ids = engine.copy(output_mode="int", ragged=True, norm=None, sublinear_tf=False)
        bins = ids.transform([text]).values - len(ids.settings.reserved)
        terms, first = np.unique(np.array(engine.scanner.spell(text), object), return_index=True)
        each = np.ones(len(first), np.float32), np.arange(len(first) + 1)
        known = self._known(view, bins[first], *each)
        return terms[np.diff(known.splits) > 0].tolist(), known.columns

    def unknown_share(self, texts: Documents) -> float:
        """Of each text's distinct terms in the first view."""
        bins, *rest = self.views.engines[0].entries(texts)
        return 1 - len(self._known(0, bins, *rest).columns) / len(bins) if len(bins) else 0.0

    def matrix(self, rows: SparseRows) -> csr_array:
        return csr_array(
            (rows.values, rows.columns, rows.splits), (len(rows.splits) - 1, self.count)
        )

    def to_state(self) -> State:
        views = {f"view-{n}": engine.to_state() for n, engine in enumerate(self.views.engines)}
        return nested(State({"views": len(views)}, {"keys": self.keys()}), views)

    @classmethod
    def from_state(cls, state: State) -> Self:
        names = (f"view-{number}" for number in range(state.settings["views"]))
        views = Views(
            [
                Engine.from_state(inner(state, name)).copy(threads=1, progress=False)
                for name in names
            ]
        )
        bins, end = views.bins, len(views.engines) * views.bins
        kinds = {(each.settings.hash_bins, each.settings.output_mode) for each in views.engines}
        if (
            kinds != {(bins, "count")}
            or bins % BINS_IN_A_WORD
            or bins > _MOST_BINS
            or end >= _MOST_KEYS
        ):
            raise ValueError("the views do not hash alike")
        keys = checked(state.arrays["keys"], np.int32, None)
        if (np.diff(keys, prepend=-1, append=end) <= 0).any():
            raise ValueError("the features' keys do not rise")
        return cls.of_keys(views, keys)
