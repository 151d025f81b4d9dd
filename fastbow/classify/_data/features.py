"""The linear model's features: hashed n-grams, so that it holds no word of the training texts."""

import itertools
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Any, Self

import numpy as np
from scipy.sparse import csr_array

from fastbow._engine import Documents, Engine, Ragged, Texts
from fastbow._support.archive import State
from fastbow.classify._data.states import checked, inner, nested
from fastbow.kernels.damped_counts import SLOTS_FOR_A_TERM, Scratch, count_by_view
from fastbow.kernels.feature_index import (
    BINS_IN_A_WORD,
    SparseRows,
    bins_to_features,
    list_bins,
    mark_bins,
    number_bins,
)
from fastbow.kernels.layout import SLACK, for_kernel
from fastbow.tokenizer import Tokenizer
from fastbow.vectorizer import Vectorizer, engine_of

_FEWEST_BINS, _MOST_BINS = 2**20, 2**25
_BINS_FOR_A_BYTE = 4
_MOST_KEYS = 2**31
_MOST_SPARE_SLOTS = 2**20
_ENGINES = "words", "characters"
CHARACTERS = "characters_within_words"


def _used(rows: SparseRows) -> SparseRows:
    return SparseRows(rows.columns[: rows.splits[-1]], rows.values[: rows.splits[-1]], rows.splits)


def empty_rows(count: int, entries: int) -> SparseRows:
    columns, values = np.empty(entries, np.int32), np.empty(entries, np.float32)
    return SparseRows(columns, values, np.empty(count + 1, np.int64))


def word_views(tokenizer: Tokenizer, ngrams: tuple[int, ...]) -> tuple[int, ...]:
    """The width of each view. Within words, a text's length does not tell the widths apart."""
    return (1,) if tokenizer.split == CHARACTERS else ngrams


class Views:
    """Ways to see a text: its n-grams of each width, and perhaps those of its characters.

    In each, a text is its damped counts, scaled to length 1. Unknown terms count towards that
    length, so leaving a feature out changes no other. View v has the keys from `v * bins` on.
    """

    def __init__(self, engines: list[Engine]) -> None:
        """One of words, and perhaps one of characters. They give sequences of hashed ids."""
        self.engines, self.bins = engines, engines[0].settings.hash_bins or 0
        self._widths = [word_views(e.settings.tokenizer, e.settings.ngrams) for e in engines]
        self.count = sum(map(len, self._widths))

    @classmethod
    def of(cls, kinds: Sequence[tuple[Tokenizer, tuple[int, ...]]], size: int, memory: int) -> Self:
        """For `size` bytes of text."""
        count = sum(len(word_views(*kind)) for kind in kinds)
        wanted = np.clip(_BINS_FOR_A_BYTE * size, _FEWEST_BINS, _MOST_BINS)
        room = min(memory // 2, _MOST_KEYS - 1) // count  # an index of an eighth of the memory
        bins = 1 << int(min(wanted, room)).bit_length() - 1
        options: Any = {"output_mode": "int", "ragged": True, "threads": 1, "progress": False}
        return cls(
            [
                engine_of(Vectorizer(tokenizer=tokenizer, ngrams=widths, hash_bins=bins, **options))
                for tokenizer, widths in kinds
            ]
        )

    def by_engine(self) -> Iterable[tuple[int, int]]:
        """The first view of each, and the one after its last."""
        return itertools.pairwise([0, *itertools.accumulate(map(len, self._widths))])

    def hashed(self, texts: Texts) -> SparseRows:
        """All rows of the words, and then all of the characters."""
        return self.counted({n: engine.transform(texts) for n, engine in enumerate(self.engines)})

    def counted(self, sequences: dict[int, Ragged]) -> SparseRows:
        """The rows of some engines' sequences, whose ids become keys."""
        count = len(next(iter(sequences.values())).row_splits) - 1
        terms = sum(len(ids) for ids, _ in sequences.values())
        rows = empty_rows(len(sequences) * count, terms + SLACK)
        rows.splits[0] = 0
        for place, (number, (ids, splits)) in enumerate(sequences.items()):
            longest = int((splits[1:] - splits[:-1]).max(initial=0))
            room = min(SLOTS_FOR_A_TERM * longest, longest + _MOST_SPARE_SLOTS)
            slots, widths = np.empty(1 << room.bit_length(), np.uint32), self._widths
            scratch = Scratch(slots, *np.empty((4, longest + SLACK), np.uint32))
            offset = number * len(widths[0]) * self.bins - 1  # The id 0 is for padding.
            part = rows._replace(splits=rows.splits[place * count :])
            count_by_view(ids, splits, np.array(widths[number]), offset, self.bins, scratch, part)
        return _used(rows)

    def blank_index(self) -> np.ndarray:
        return np.zeros(self.count * self.bins // BINS_IN_A_WORD, np.uint64)


class Features:
    """The keys that have a weight, numbered in rising order."""

    def __init__(self, views: Views, marked: np.ndarray, only_repeated: range = range(0)) -> None:
        """In the views numbered `only_repeated`, a key that was marked once is left out."""
        words = views.bins // BINS_IN_A_WORD
        self.views, self._index = views, marked
        self.count: int = number_bins(
            marked, words * only_repeated.start, words * only_repeated.stop
        )

    @classmethod
    def of_keys(cls, views: Views, keys: np.ndarray) -> Self:
        mark_bins(index := views.blank_index(), for_kernel(keys, np.int32))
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
        bins_to_features(self._index, hashed, rows)
        return _used(rows)

    def only(self, chosen: np.ndarray, phrases: bool) -> "Features":
        """The `chosen` features. Without `phrases`, no view of words but the first has any."""
        keys, views = self.keys()[chosen], self.views
        if not phrases:
            words, *others = views.engines
            views = Views([words.copy(ngrams=words.settings.ngrams[:1]), *others])
            keys[keys >= views.bins] -= (self.views.count - views.count) * views.bins
        return Features.of_keys(views, keys)

    def of_characters(self, texts: Texts) -> csr_array:
        """The rows, with nothing of the words."""
        hashed = self.views.counted({1: self.views.engines[1].transform(texts)})
        return self.matrix(self.renumbered(hashed, len(hashed.splits) - 1))

    def of_terms(self, text: str) -> tuple[list[str], csr_array]:
        """A text's known words and phrases, and a row for each that together make the text's."""
        words = self.views.engines[0]
        sequence = words.transform([text])
        hashed = self.views.counted({0: sequence})
        values = dict(zip(hashed.columns.tolist(), hashed.values, strict=True))
        keys = dict(zip(words.scanner.spell(text), sequence.values.tolist(), strict=True))
        sharing, each = Counter(keys.values()), empty_rows(len(keys), len(keys))
        each.columns[:], each.splits[:] = list(keys.values()), range(len(keys) + 1)
        each.values[:] = [values[key] / sharing[key] for key in keys.values()]
        rows = self.matrix(self.renumbered(each, len(keys)))
        is_known = np.diff(rows.indptr) > 0
        return list(itertools.compress(keys, is_known)), rows[np.flatnonzero(is_known)]

    def unknown_share(self, texts: Documents) -> float:
        """Of each text's distinct terms in the first view."""
        hashed = self.views.counted({0: self.views.engines[0].transform(texts)})
        total = np.count_nonzero(hashed.columns < self.views.bins)
        known = np.count_nonzero(self.renumbered(hashed, texts.rows).columns < self.edges()[1])
        return float(1 - known / total) if total else 0.0

    def matrix(self, rows: SparseRows) -> csr_array:
        return csr_array(
            (rows.values, rows.columns, rows.splits), (len(rows.splits) - 1, self.count)
        )

    def to_state(self) -> State:
        engines = zip(_ENGINES, self.views.engines, strict=False)
        return nested(State({}, {"keys": self.keys()}), {k: v.to_state() for k, v in engines})

    @classmethod
    def from_state(cls, state: State) -> Self:
        saved = (Engine.from_state(inner(state, n)) for n in _ENGINES if n in state.settings)
        views = Views([engine.copy(threads=1, progress=False) for engine in saved])
        bins, end, widths = views.bins, views.count * views.bins, views.engines[0].settings.ngrams
        kinds = {(e.settings.hash_bins, e.settings.ragged) for e in views.engines}
        in_range = not bins % BINS_IN_A_WORD and bins <= _MOST_BINS and end < _MOST_KEYS
        if kinds != {(bins, True)} or not in_range or (np.diff(widths) <= 0).any():
            raise ValueError("the views do not hash alike")
        if any(e.settings.tokenizer.split != CHARACTERS for e in views.engines[1:]):
            raise ValueError("the view of characters has words")
        keys = checked(state.arrays["keys"], np.int32, None)
        if (np.diff(keys, prepend=-1, append=end) <= 0).any():
            raise ValueError("the features' keys do not rise")
        return cls.of_keys(views, keys)
