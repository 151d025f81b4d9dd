"""Texts to bag-of-n-gram matrices or id sequences."""

import copy
from collections.abc import Iterable, Iterator, Sequence
from typing import TYPE_CHECKING, Any, Generic, Literal, Self, TypedDict, TypeVar, Unpack, overload

import numpy as np

from fastbow._engine import Engine, Settings, Texts, Vocabulary
from fastbow._engine import Ragged as Ragged
from fastbow._engine import Statistics as Statistics
from fastbow._support import archive
from fastbow._support.atomic import StrPath
from fastbow._support.limits import whole_number
from fastbow.tokenizer import Tokenizer

if TYPE_CHECKING:
    from scipy.sparse import csr_array

Features = TypeVar("Features")  # what `transform` returns, which follows from `output_mode`
Ragged.__module__ = Statistics.__module__ = __name__


class _Options(TypedDict, total=False):
    """For type checkers: the arguments that leave the type of `Features` alone."""

    tokenizer: str | Tokenizer
    ngrams: int | Iterable[int] | None
    max_tokens: int | None
    output_sequence_length: int | None
    vocabulary: Iterable[str | bytes] | None
    idf_weights: Sequence[float] | np.ndarray | None
    hash_bins: int | None
    min_df: int | float
    max_df: int | float
    oov: bool
    norm: str | None
    sublinear_tf: bool
    idf: str
    threads: int | None
    memory_limit: int | str | None
    progress: bool


class Vectorizer(Generic[Features]):
    """Turns texts into sparse rows of n-gram counts, or into sequences of ids.

    1. `tokenizer` finds the words: "unicode", "keras", "sklearn" or a `Tokenizer`.
    2. `ngrams` joins them: 3 means the widths 1, 2 and 3; a tuple lists widths and is no range.
    3. Each n-gram gets a column. `fit` ranks terms by occurrences, keeps those within `min_df`
       and `max_df` (an int counts documents, a float is a share), and stops at `max_tokens`
       columns, reserved ones included. With `oov`, unknown n-grams share the column "[UNK]".
       A `vocabulary` (with `idf_weights`, for tf-idf) or `hash_bins` takes the place of `fit`.
    4. `output_mode` "count", "multi_hot" and "tf_idf" give a float32 `csr_array`. `idf` is
       "keras", ln(1 + N / (1 + df)); "sklearn", ln((1 + N) / (1 + df)) + 1; or "textbook",
       ln(N / df), with counts divided by the document's length. `sublinear_tf` turns a count
       into 1 + ln(count), and `norm` is "l1" or "l2".
       "int" gives int32 ids, cut and padded with 0 to `output_sequence_length`, or `ragged`.

    `threads` (all cores by default), `memory_limit` (for fitting, such as "500MB") and `progress`
    (a bar on a terminal, for long work) change no result, and are not saved. Any number of threads
    may transform with one vectorizer at once.
    """

    @overload
    def __init__(
        self: "Vectorizer[csr_array]",
        *,
        output_mode: Literal["count", "multi_hot", "tf_idf"] = ...,
        **options: Unpack[_Options],
    ) -> None: ...
    @overload
    def __init__(
        self: "Vectorizer[np.ndarray]", *, output_mode: Literal["int"], **options: Unpack[_Options]
    ) -> None: ...
    @overload
    def __init__(
        self: "Vectorizer[Ragged]",
        *,
        output_mode: Literal["int"],
        ragged: Literal[True],
        **options: Unpack[_Options],
    ) -> None: ...
    @overload
    def __init__(
        self: "Vectorizer[Any]",
        *,
        output_mode: str = ...,
        ragged: bool = ...,
        **options: Unpack[_Options],
    ) -> None: ...
    def __init__(
        self,
        *,
        tokenizer: str | Tokenizer = "unicode",
        ngrams: int | Iterable[int] | None = None,
        max_tokens: int | None = None,
        output_mode: str = "count",
        output_sequence_length: int | None = None,
        ragged: bool = False,
        vocabulary: Iterable[str | bytes] | None = None,
        idf_weights: Sequence[float] | np.ndarray | None = None,
        hash_bins: int | None = None,
        min_df: int | float = 1,
        max_df: int | float = 1.0,
        oov: bool = True,
        norm: str | None = None,
        sublinear_tf: bool = False,
        idf: str = "keras",
        threads: int | None = None,
        memory_limit: int | str | None = None,
        progress: bool = True,
    ) -> None:
        settings = Settings.of(
            tokenizer=tokenizer,
            ngrams=ngrams,
            max_tokens=max_tokens,
            output_mode=output_mode,
            output_sequence_length=output_sequence_length,
            ragged=ragged,
            hash_bins=hash_bins,
            min_df=min_df,
            max_df=max_df,
            oov=oov,
            norm=norm,
            sublinear_tf=sublinear_tf,
            idf=idf,
            threads=threads,
            memory_limit=memory_limit,
            progress=progress,
        )
        fixed = any(given is not None for given in (vocabulary, idf_weights, hash_bins))
        columns = Vocabulary.given(vocabulary, idf_weights, settings) if fixed else None
        self._engine = Engine(settings, columns, fixed)

    def fit(self, texts: Texts) -> Self:
        """Learn the vocabulary and idf anew. With fixed columns, only the idf is learned."""
        self._engine.fit(texts)
        return self

    def fit_transform(self, texts: Texts) -> Features:
        """`fit`, then `transform`. The texts of an iterator are held in memory."""
        return self._engine.fit_transform(texts)

    def partial_fit(self, texts: Texts) -> Self:
        """Add texts. However they are chunked, the result is that of one `fit` on them all."""
        self._engine.partial_fit(texts)
        return self

    def merge(self, other: "Vectorizer") -> Self:
        """Add the texts that `other`, which has the same settings, has seen by `partial_fit`."""
        self._engine.merge(other._engine)
        return self

    def transform(self, texts: Texts) -> Features:
        """A `csr_array` of shape (texts, num_features); for "int", an array or a `Ragged`."""
        return self._engine.transform(texts)

    def transform_batches(self, texts: Texts, *, batch_size: int = 4096) -> Iterator[Features]:
        """`transform` for `batch_size` texts at a time, in constant memory."""
        return self._engine.transform_batches(
            texts, whole_number("batch_size", batch_size, 1, 2**31)
        )

    def tokenize(self, text: Any) -> list[str]:
        """The words and n-grams that one text becomes, by width and then by place."""
        return self._engine.scanner.spell(text)

    def statistics(self, texts: Texts) -> Statistics:
        """Document lengths, OOV rate and coverage. Before `fit`, for the texts' own vocabulary."""
        return self._engine.statistics(texts)

    def get_vocabulary(self) -> list[str]:
        """The terms in column order. Bytes that are not UTF-8 appear as lone surrogates."""
        terms = self._engine.vocabulary.terms
        if terms is None:
            raise ValueError("A vectorizer with hash_bins has no vocabulary.")
        return self._engine.settings.reserved + terms.to_list()

    @property
    def num_features(self) -> int:
        """The number of columns, or of distinct ids."""
        return self._engine.vocabulary.size(self._engine.settings)

    @property
    def idf_weights(self) -> np.ndarray | None:
        """For "tf_idf", each column's idf. That of "[UNK]" is the mean of the others."""
        return _copy(self._engine.vocabulary.idf)

    @property
    def document_frequencies(self) -> np.ndarray | None:
        """In how many of the fitted texts each column's term occurs."""
        return _copy(self._engine.vocabulary.document_frequencies)

    def save(self, path: StrPath) -> None:
        """Write one file, atomically, with the settings, vocabulary and idf."""
        archive.write(path, "vectorizer", self._engine.to_state())

    @classmethod
    def load(cls, path: StrPath, *, threads: int | None = None) -> Self:
        """Read a file that `save` wrote, in this release or an earlier one."""
        with archive.reading(path, "vectorizer") as state:
            return cls._around(Engine.from_state(state, threads=threads))

    @classmethod
    def _around(cls, engine: Engine) -> Self:
        vectorizer = object.__new__(cls)
        vectorizer._engine = engine
        return vectorizer

    def __copy__(self) -> Self:
        return self._around(copy.copy(self._engine))

    def __repr__(self) -> str:
        defaults, ours = (each._engine.settings.arguments() for each in (Vectorizer(), self))
        return f"Vectorizer({', '.join(f'{k}={v!r}' for k, v in ours.items() if v != defaults[k])})"


def engine_of(vectorizer: Vectorizer) -> Engine:
    """For adapters: the engine behind a user's vectorizer."""
    return vectorizer._engine


def vectorizer_of(engine: Engine) -> Vectorizer:
    """For adapters: the public face of an engine."""
    return Vectorizer._around(engine)


def _copy(array: np.ndarray | None) -> np.ndarray | None:
    return None if array is None else array.copy()
