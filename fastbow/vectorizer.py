"""Texts to bag-of-n-gram matrices or id sequences."""

import copy
import dataclasses
import inspect
from collections.abc import Iterable, Iterator, Sequence
from typing import TYPE_CHECKING, Any, Literal, Self, TypedDict, Unpack, overload

import numpy as np

from fastbow._engine import Engine, Settings, Texts, Vocabulary, checked_tokens, starts_with_oov
from fastbow._engine import Ragged as Ragged
from fastbow._engine import Statistics as Statistics
from fastbow._support import archive
from fastbow._support.atomic import StrPath
from fastbow._support.extras import require
from fastbow._support.limits import whole_number
from fastbow.tokenizer import Tokenizer

if TYPE_CHECKING:
    import pyarrow as pa
    from scipy.sparse import csr_array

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
    oov: bool | None
    norm: str | None
    sublinear_tf: bool
    idf: str
    k1: float
    b: float
    missing: str
    threads: int | None
    memory_limit: int | str | None
    progress: bool


class Vectorizer[Features]:  # what `transform` returns follows from `output_mode`
    """Turns texts into sparse rows of n-gram counts, or into sequences of ids.

    1. `tokenizer` finds the words: "unicode", "keras", "sklearn" or a `Tokenizer`.
    2. `ngrams` joins them: 3 means the widths 1, 2 and 3; a tuple lists widths and is no range.
    3. Each n-gram gets a column. `fit` ranks terms by occurrences, keeps those within `min_df`
       and `max_df` (an int counts documents, a float is a share), and stops at `max_tokens`
       columns, reserved ones included. With `oov`, unknown n-grams share the column "[UNK]":
       by default only for "int", for the "keras" rule, and if `vocabulary` starts with it.
       A `vocabulary` (with `idf_weights`, for tf-idf) or `hash_bins` takes the place of `fit`.
    4. `output_mode` "count", "multi_hot" and "tf_idf" give a float32 `csr_array`. `idf` is
       "keras", ln(1 + N / (1 + df)); "sklearn", ln((1 + N) / (1 + df)) + 1; or "textbook",
       ln(N / df), with counts divided by the document's length. `sublinear_tf` turns a count
       into 1 + ln(count), and `norm` is "l1" or "l2".
       "bm25" gives Lucene's weights, with `k1` and `b`: a query's score is the sum of its columns.
       "int" gives int32 ids, cut and padded with 0 to `output_sequence_length`, or `ragged`.

    None, NaN and null are errors that name the row, or with `missing="empty"` empty texts.
    `threads` (by default the cores that the process may use), `memory_limit` (for fitting, such as
    "500MB") and `progress` (a bar on a terminal, for long work) change no result, and are not
    saved. Threads may share a vectorizer. It works in scikit-learn's pipelines and searches.
    """

    @overload
    def __init__(
        self: "Vectorizer[csr_array]",
        *,
        output_mode: Literal["count", "multi_hot", "tf_idf", "bm25"] = ...,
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
        oov: bool | None = None,
        norm: str | None = None,
        sublinear_tf: bool = False,
        idf: str = "keras",
        k1: float = 1.5,
        b: float = 0.75,
        missing: str = "error",
        threads: int | None = None,
        memory_limit: int | str | None = None,
        progress: bool = True,
    ) -> None:
        passed = locals()
        # As they were passed, which `sklearn.clone` checks; but an iterator lasts only once.
        self._arguments = {name: passed[name] for name in _ARGUMENTS}
        for name in ("ngrams", "vocabulary"):
            if hasattr(passed[name], "__next__"):
                self._arguments[name] = list(passed[name])
        given = dict(self._arguments)
        tokens, weights = given.pop("vocabulary"), given.pop("idf_weights")
        if tokens is not None:
            tokens = checked_tokens(tokens)
            if oov is None and starts_with_oov(tokens):
                given["oov"] = True
        settings = Settings.of(**given)
        fixed = any(columns is not None for columns in (tokens, weights, hash_bins))
        self._engine = Engine(
            settings, Vocabulary.given(tokens, weights, settings) if fixed else None, fixed
        )

    def fit(self, texts: Texts, y: object = None) -> Self:
        """Learn the vocabulary and idf anew. With fixed columns, only the idf. `y` is unused."""
        self._engine.fit(texts)
        return self

    def fit_transform(self, texts: Texts, y: object = None) -> Features:
        """`fit`, then `transform`. The texts of an iterator are held in memory."""
        return self._engine.fit_transform(texts)

    def partial_fit(self, texts: Texts, y: object = None) -> Self:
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

    def transform_arrow(self, texts: Texts) -> "pa.Array":
        """`transform` as a struct array of the lists "indices" and "values", with no copy.

        For "int", an array of lists of ids. Past 2^31 entries, the lists are large lists.
        """
        return self._engine.to_arrow(texts)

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

    def get_feature_names_out(self, input_features: object = None) -> np.ndarray:
        """The columns' names, as scikit-learn asks for them: the terms, or "bin0", "bin1"..."""
        settings = self._engine.settings
        if settings.output_mode == "int":
            raise ValueError('With output_mode="int", columns are places. Use get_vocabulary().')
        bins = range(settings.hash_bins or 0)
        return np.array([f"bin{n}" for n in bins] or self.get_vocabulary(), object)

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """The arguments. With `deep`, also those of a `Tokenizer`, as "tokenizer__stemmer"."""
        arguments = dict(self._arguments or _arguments_of(self._engine))
        if deep and isinstance(tokenizer := arguments["tokenizer"], Tokenizer):
            arguments |= {f"tokenizer__{name}": value for name, value in vars(tokenizer).items()}
        return arguments

    def set_params(self, **changes: Any) -> Self:
        """Change arguments. If results would differ, what was learned is forgotten."""
        arguments = self.get_params(deep=False)
        nested = [name for name in changes if name.startswith("tokenizer__")]
        options = {name.removeprefix("tokenizer__"): changes.pop(name) for name in nested}
        if unknown := changes.keys() - arguments.keys():
            raise ValueError(f"A Vectorizer has no {min(unknown)!r}, only {', '.join(arguments)}.")
        arguments |= changes
        if options:
            given = arguments["tokenizer"]
            tokenizer = given if isinstance(given, Tokenizer) else Tokenizer(rule=given)
            arguments["tokenizer"] = dataclasses.replace(tokenizer, **options)
        new = Vectorizer(**arguments)
        settings, old = new._engine.settings, self._engine
        alike = settings.result_arguments() == old.settings.result_arguments()
        kept = alike and changes.keys().isdisjoint(("vocabulary", "idf_weights"))
        self._engine, self._arguments = old.tuned(settings) if kept else new._engine, new._arguments
        return self

    def __sklearn_is_fitted__(self) -> bool:
        engine = self._engine
        needs_idf = engine.has_columns and engine.settings.has_idf
        return engine.vocabulary.idf is not None if needs_idf else engine.has_columns

    def __sklearn_tags__(self) -> Any:
        utils = require("sklearn.utils", extra="sklearn")  # only scikit-learn itself asks
        return utils.Tags(
            estimator_type=None,
            target_tags=utils.TargetTags(required=False),
            transformer_tags=utils.TransformerTags(preserves_dtype=[]),
            input_tags=utils.InputTags(two_d_array=False, string=True),
            requires_fit=self._engine.can_learn,
        )

    @property
    def num_features(self) -> int:
        """The number of columns, or of distinct ids."""
        return self._engine.vocabulary.size(self._engine.settings)

    @property
    def idf_weights(self) -> np.ndarray | None:
        """For "tf_idf" and "bm25", each column's idf. That of "[UNK]" is the mean of the others."""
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
    def _around(cls, engine: Engine, arguments: dict[str, Any] | None = None) -> Self:
        vectorizer = object.__new__(cls)
        vectorizer._engine, vectorizer._arguments = engine, arguments or {}
        return vectorizer

    def __copy__(self) -> Self:
        return self._around(copy.copy(self._engine), self._arguments)

    def __repr__(self) -> str:
        defaults, ours = (each._engine.settings.arguments() for each in (Vectorizer(), self))
        return f"Vectorizer({', '.join(f'{k}={v!r}' for k, v in ours.items() if v != defaults[k])})"


def engine_of(vectorizer: Vectorizer) -> Engine:
    """For adapters: the engine behind a user's vectorizer."""
    return vectorizer._engine


def vectorizer_of(engine: Engine) -> Vectorizer:
    """For adapters: the public face of an engine."""
    return Vectorizer._around(engine)


_ARGUMENTS = tuple(inspect.signature(Vectorizer.__init__).parameters)[1:]


def _arguments_of(engine: Engine) -> dict[str, Any]:
    """Arguments that give the settings and the fixed columns of a loaded engine."""
    given = engine.vocabulary if engine.fixed_columns else Vocabulary(None)
    tokens = None if given.terms is None else engine.settings.reserved + given.terms.to_list()
    idf = given.idf if given.document_frequencies is None else None
    return {**engine.settings.arguments(), "vocabulary": tokens, "idf_weights": idf}


def _copy(array: np.ndarray | None) -> np.ndarray | None:
    return None if array is None else array.copy()
